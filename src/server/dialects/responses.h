/* OpenAI's Responses, in three files: reading, writing, and storing for previous_response_id.
 *
 * A request's dialect_state has:
 *     "tools"    from each name that the model sees to the tool as it was given: its "type", "name" and "namespace"
 *     "history"  its messages with those of the responses before it, and without any instructions */
#ifndef SERVER_DIALECTS_RESPONSES_H
#define SERVER_DIALECTS_RESPONSES_H

#include "openai.h"

void responses_read(field body, model_request *request);

/* Adds a list of input items to `messages`. Output items are input items too. */
void responses_read_items(field items, json_object *messages);

ramet_status responses_recall(http_exchange *exchange, model_request *request, ramet_error *err);
ramet_status responses_remember(model_answer *answer, ramet_error *err);

#endif
