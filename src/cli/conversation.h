/* What `run` and the chat both do to a session. Its messages are kept in the session alone, so that whatever forks it,
 * rewinds it or saves it does the same to them. */
#ifndef CLI_CONVERSATION_H
#define CLI_CONVERSATION_H

#include "load.h"
#include "terms.h"

/* Loads the session in `path`, or makes a new one if that is NULL or names no file. You close it.
 * A path that cannot be written fails now, before there is a conversation to lose. */
ramet_status conversation_open(const loaded_model *loaded, const char *path, ramet_session *session, ramet_error *err);

/* The session's messages, which you free. A `system` that is not NULL replaces their system message; an empty one
 * removes it. Fails for a session that holds plain text, which a chat turn would discard. */
ramet_status conversation_messages(ramet_session session, const char *system, ramet_messages **messages,
                                   ramet_error *err);

/* Answers `messages`, or continues the history if that is NULL. With `stream`, the text goes to standard output as it
 * comes, and a newline after it; reasoning goes to standard error, and each call is a line of JSON. Ctrl-C ends the
 * turn early, which is no failure. */
ramet_status conversation_turn(ramet_session session, const ramet_messages *messages, const answer_terms *terms,
                               bool stream, ramet_result **result, ramet_error *err);

/* The calls that are whole, as an array of objects with an id, a name and arguments. You put it. */
json_object *conversation_calls(const ramet_result *result);

/* Two lines about a turn: its sizes, its rates and its seed. You free it. */
char *conversation_figures(const ramet_result *result);

#endif
