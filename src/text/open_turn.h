/* Renders a conversation whose last message the model is to go on with. */
#ifndef RMT_TEXT_OPEN_TURN_H
#define RMT_TEXT_OPEN_TURN_H

#include "text/template.h"

/* As rmt_template_render, but the text ends where the last message's content does. */
ramet_status rmt_template_render_open(const rmt_template *template, const ramet_messages *messages,
                                      rmt_jinja_output *output, ramet_error *err);

#endif
