/* Messages and tools in the one form that chat templates take, which is that of OpenAI's chat completions.
 * Every dialect builds its conversation with these. */
#ifndef SERVER_TRANSCRIPT_H
#define SERVER_TRANSCRIPT_H

#include "fields.h"

/* A string, or a list of parts that hold text, as one string. Parts are joined by newlines. Any other part, such as an
 * image, is refused. */
json_object *read_content(field content);

/* Adds a message, and gives it back borrowed. "developer" is "system". Takes over `content`; NULL is empty. */
json_object *add_message(json_object *messages, const char *role, json_object *content);

/* The last message if it has this role, or else a new one. */
json_object *continue_message(json_object *messages, const char *role);

/* Adds a line to a message's "content" or "reasoning_content", which is a list of pieces until join_texts.
 * Takes over `text`, which may be NULL. */
void extend_text(json_object *message, const char *key, json_object *text);
void join_texts(json_object *messages);

/* `arguments` is an object, or the JSON text of one. These take over the values that they are given. */
void add_call(json_object *message, const char *id, const char *name, json_object *arguments);
void add_call_result(json_object *messages, const char *id, json_object *content);

/* Adds a function to `tools`. `tool` has its "description", "strict" and "allowed_callers". */
void add_tool(json_object *tools, const char *name, field tool, json_object *parameters);

ramet_status transcript_of_session(ramet_session session, json_object **messages, ramet_error *err);

#endif
