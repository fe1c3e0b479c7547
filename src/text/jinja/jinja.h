/* Jinja as `transformers` sets it up for chat templates: sandboxed, with trim_blocks, lstrip_blocks and loop controls.
 * Every byte of the output remembers where it came from. context.h states the limits on an untrusted template. */
#ifndef RMT_TEXT_JINJA_JINJA_H
#define RMT_TEXT_JINJA_JINJA_H

#include "text/jinja/value.h"

/* A compiled template. Immutable, so threads may share it. */
typedef struct rmt_jinja rmt_jinja;

/* Copies what it needs of `source`. Errors begin with the line. */
ramet_status rmt_jinja_compile(const char *source, size_t size, rmt_jinja **out, ramet_error *err);
void rmt_jinja_free(rmt_jinja *compiled); /* Accepts NULL. */

/* Zeroed, it is empty. The runs cover the text in order, and neighbours differ in origin. */
typedef struct {
    rmt_bytes text;
    RMT_VECTOR(jinja_run) runs;
} rmt_jinja_output;
void rmt_jinja_output_free(rmt_jinja_output *output);

/* Builds the template's variables, as names and values in turn, with the calls of value.h. */
typedef jinja_list rmt_jinja_variables_fn(jinja_context *context, const void *user);

/* Fills an empty `output`, which you free also after a failure. The template's own raise_exception gives
 * RAMET_ERR_ARGUMENT, a limit RAMET_ERR_LIMIT, and any other fault of the template RAMET_ERR_FORMAT. */
ramet_status rmt_jinja_render(const rmt_jinja *compiled, rmt_jinja_variables_fn *variables, const void *user,
                              rmt_jinja_output *output, ramet_error *err);

#endif
