/* An answer as a stream of events, in the order that every dialect has. */
#ifndef SERVER_STREAM_H
#define SERVER_STREAM_H

#include "answer.h"

/* Begins the stream, if one was asked for and has not begun. Not before a turn has been accepted, so that a request
 * that cannot run gets a plain error. */
void stream_open(model_answer *answer);
void stream_close(model_answer *answer);

/* ---- For dialects ---- */

/* Takes the event over. Its "type", if it has one, is its name too. */
void stream_send(model_answer *answer, json_object *event);

/* A dialect's `token`, if it tells of each part's beginning, pieces and end. */
void stream_parts(model_answer *answer, const ramet_token_event *event);

#endif
