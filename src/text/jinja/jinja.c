#include "text/jinja/jinja.h"

#include "text/jinja/machine.h"
#include "text/utf8.h"

struct rmt_jinja {
    rmt_arena arena;
    jinja_program program;
};

typedef struct {
    const char *source;
    size_t size;
    jinja_program *program;
} compile_job;

static void compile(jinja_context *context, void *user) {
    const compile_job *job = user;
    *job->program = rmt_jinja_parse(context, job->source, job->size);
}

ramet_status rmt_jinja_compile(const char *source, size_t size, rmt_jinja **out, ramet_error *err) {
    *out = NULL;
    if (size > JINJA_MAX_SOURCE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "the template has %zu bytes; the limit is %d", size, JINJA_MAX_SOURCE);
    RMT_TRY(rmt_utf8_check(source, size, "the template", err));
    rmt_jinja *compiled = rmt_calloc(1, sizeof *compiled);
    if (!compiled) return rmt_fail_memory(err);
    ramet_status status =
        rmt_jinja_protect(&compiled->arena, compile, &(compile_job){source, size, &compiled->program}, err);
    if (status == RAMET_OK) *out = compiled;
    else rmt_jinja_free(compiled);
    return status;
}

void rmt_jinja_free(rmt_jinja *compiled) {
    if (!compiled) return;
    rmt_arena_free(&compiled->arena);
    rmt_free(compiled);
}

typedef struct {
    const jinja_program *program;
    rmt_jinja_variables_fn *variables;
    const void *user;
    rmt_jinja_output *output;
} render_job;

static void render(jinja_context *context, void *user) {
    const render_job *job = user;
    jinja_machine machine = {.output = jinja_literal("")};
    context->machine = &machine;
    rmt_jinja_define_globals(context, job->program->names, job->variables(context, job->user));
    rmt_jinja_execute(context, job->program->body);
    context->machine = NULL;

    jinja_string text = machine.output;
    bool stored = rmt_bytes_append(&job->output->text, text.bytes, text.size);
    for (size_t at = 0; stored && at < text.size;) {
        jinja_string piece = rmt_jinja_piece(text, at);
        at += piece.size;
        stored = rmt_vector_push(&job->output->runs, (jinja_run){(uint32_t)at, piece.origin});
    }
    if (!stored) rmt_jinja_raise(context, RAMET_ERR_MEMORY, "out of memory");
}

ramet_status rmt_jinja_render(const rmt_jinja *compiled, rmt_jinja_variables_fn *variables, const void *user,
                              rmt_jinja_output *output, ramet_error *err) {
    rmt_arena arena = {0};
    ramet_status status =
        rmt_jinja_protect(&arena, render, &(render_job){&compiled->program, variables, user, output}, err);
    rmt_arena_free(&arena);
    return status;
}

void rmt_jinja_output_free(rmt_jinja_output *output) {
    rmt_free(output->text.items);
    rmt_free(output->runs.items);
}
