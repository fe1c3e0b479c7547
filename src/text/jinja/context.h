/* What one compilation or one rendering runs in: its memory, its limits, and its way out.
 *
 * All memory comes from one arena, so a failure has nothing to undo and leaves by longjmp. Any function here that takes
 * a context may therefore not return, and must hold nothing that needs releasing. */
#ifndef RMT_TEXT_JINJA_CONTEXT_H
#define RMT_TEXT_JINJA_CONTEXT_H

#include "base/error.h"
#include "base/memory.h"

#include <setjmp.h>

enum {
    JINJA_MAX_SOURCE = 1 << 20,
    JINJA_MAX_NESTING = 100,      /* Of blocks and brackets in the source. */
    JINJA_MAX_DEPTH = 1000,       /* Of expressions, blocks and calls while they run, and of values inside values. */
    JINJA_MAX_STEPS = 100000000,  /* A step is a node of the syntax tree, an item visited, or a few bytes scanned. */
    JINJA_MAX_MEMORY = 256 << 20, /* Nothing is freed before the end, so this counts every value ever made. */
    JINJA_MAX_RANGE = 100000,     /* As in Jinja's sandbox. */
};

typedef struct {
    rmt_arena *arena;
    size_t steps;
    unsigned depth;
    unsigned line;                 /* For errors. 0 outside the template. */
    struct jinja_machine *machine; /* While rendering. */
    ramet_status status;
    ramet_error *err;
    jmp_buf exit;
} jinja_context;

/* Runs `work` in a new context, and in the C locale. Gives the status that it raised, if any. */
ramet_status rmt_jinja_protect(rmt_arena *arena, void (*work)(jinja_context *, void *), void *user, ramet_error *err);

_Noreturn void rmt_jinja_raise(jinja_context *context, ramet_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define jinja_fail(context, ...) rmt_jinja_raise((context), RAMET_ERR_FORMAT, __VA_ARGS__)

/* Zeroed. */
void *rmt_jinja_allocate(jinja_context *context, size_t count, size_t size) __attribute__((returns_nonnull));

/* An array of `count` items with room for one more: `items` itself, or a larger copy. */
void *rmt_jinja_grow(jinja_context *context, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

static inline void jinja_spend(jinja_context *context, size_t steps) {
    context->steps += steps;
    if (context->steps > JINJA_MAX_STEPS)
        rmt_jinja_raise(context, RAMET_ERR_LIMIT, "the template takes more than %d steps", JINJA_MAX_STEPS);
}

/* The price of a library call such as memcmp. */
static inline void jinja_spend_bytes(jinja_context *context, size_t size) { jinja_spend(context, 1 + size / 16); }

/* Every recursion passes through this pair, which keeps it within the C stack. */
static inline void jinja_enter(jinja_context *context) {
    jinja_spend(context, 1);
    if (++context->depth > JINJA_MAX_DEPTH)
        rmt_jinja_raise(context, RAMET_ERR_LIMIT, "the template recurses more than %d levels deep", JINJA_MAX_DEPTH);
}
static inline void jinja_leave(jinja_context *context) { context->depth--; }

#endif
