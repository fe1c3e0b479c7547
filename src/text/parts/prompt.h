/* Tools, calls and results, written into ordinary messages for a template that would drop them. The markers count as
 * the template's own text, and all that the caller gave stays the caller's. */
#ifndef RMT_TEXT_PARTS_PROMPT_H
#define RMT_TEXT_PARTS_PROMPT_H

#include "text/jinja/value.h"
#include "text/parts/styles.h"

/* The object that has a call's name and arguments: its "function", or else the call itself. */
jinja_list *rmt_prompt_function(jinja_context *context, jinja_value *call);

/* Moves a message's "tool_calls" to the end of its content. Each call has a name and arguments. */
void rmt_prompt_write_calls(jinja_context *context, const rmt_call_style *style, jinja_list *message);

/* Gives a tool what OpenAI's form has, where it lacks that: a "function" with a description and parameters. */
void rmt_prompt_complete_tool(jinja_context *context, jinja_value *tool);

/* Explains the tools in the first message, and makes their results the user's messages. */
void rmt_prompt_teach(jinja_context *context, jinja_value tools, jinja_list *messages);

#endif
