/* What a chat template does with tools, found by showing it a small conversation. */
#ifndef RMT_TEXT_PARTS_HABITS_H
#define RMT_TEXT_PARTS_HABITS_H

#include "text/apply.h"
#include "text/parts/styles.h"

typedef struct {
    const rmt_call_style *style; /* NULL if the template writes calls in a way that no style describes. */
    bool needs_lesson;           /* It knows no tools, so definitions and results go into ordinary messages. */
    bool drops_calls;            /* Earlier calls have to be written into their messages' content. */
} rmt_habits;

/* All are about the variant that `messages` would get, and fail only without memory. */
ramet_status rmt_habits_find(const rmt_template *template, const ramet_messages *messages, rmt_habits *habits,
                             ramet_error *err);
ramet_status rmt_habits_takes_strings(const rmt_template *template, const ramet_messages *messages, bool *takes,
                                      ramet_error *err);

/* A bare tool is a name, with no description, no parameters and no "function" around it. */
ramet_status rmt_habits_takes_bare_tools(const rmt_template *template, const ramet_messages *messages, bool *takes,
                                         ramet_error *err);

#endif
