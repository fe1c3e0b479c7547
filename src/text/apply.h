/* Hands a conversation to its template as apply_chat_template of `transformers` does. */
#ifndef RMT_TEXT_APPLY_H
#define RMT_TEXT_APPLY_H

#include "text/template.h"

/* May change the messages and the tools, which nothing else views yet, before the template sees them. */
typedef void rmt_adapt_fn(jinja_context *context, const void *user, jinja_list *messages, jinja_value *tools);

typedef struct {
    const rmt_template *template;
    const rmt_template_variant *variant;
    const ramet_messages *messages;
    bool generation_prompt;
    rmt_adapt_fn *adapt; /* Or NULL. */
    const void *user;
} rmt_application;

const rmt_template_variant *rmt_template_choose(const rmt_template *template, const ramet_messages *messages);

/* Fills an empty `output`, which you free also after a failure. */
ramet_status rmt_template_apply(const rmt_application *application, rmt_jinja_output *output, ramet_error *err);

/* A dict's member, which is none if it is missing. */
jinja_value rmt_field(jinja_context *context, jinja_list dict, const char *key);
void rmt_field_remove(jinja_context *context, jinja_list *dict, const char *key);

#endif
