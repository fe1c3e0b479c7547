#include "text/jinja/context.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Apart from its caller, whose variables a longjmp would leave indeterminate. */
__attribute__((noinline)) static void attempt(jinja_context *context, void (*work)(jinja_context *, void *),
                                              void *user) {
    if (!setjmp(context->exit)) work(context, user);
}

ramet_status rmt_jinja_protect(rmt_arena *arena, void (*work)(jinja_context *, void *), void *user, ramet_error *err) {
    /* Numbers and dates must not follow a locale that the host program has set. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return rmt_fail_memory(err);
    locale_t previous = uselocale(plain);
    jinja_context context = {.arena = arena, .err = err};
    attempt(&context, work, user);
    uselocale(previous);
    freelocale(plain);
    return context.status;
}

void rmt_jinja_raise(jinja_context *context, ramet_status status, const char *format, ...) {
    ramet_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    context->status = rmt_fail(context->err, status, "%s", cause.message);
    if (context->line) rmt_error_prefix(context->err, "line %u", context->line);
    longjmp(context->exit, 1);
}

void *rmt_jinja_allocate(jinja_context *context, size_t count, size_t size) {
    size_t bytes = 0;
    if (!rmt_mul(count, size, &bytes) || bytes > JINJA_MAX_MEMORY || context->arena->bytes + bytes > JINJA_MAX_MEMORY)
        rmt_jinja_raise(context, RAMET_ERR_LIMIT, "the template needs more than %d MiB of memory",
                        JINJA_MAX_MEMORY >> 20);
    void *memory = rmt_arena_alloc(context->arena, count, size);
    if (!memory) rmt_jinja_raise(context, RAMET_ERR_MEMORY, "out of memory");
    return memory;
}

void *rmt_jinja_grow(jinja_context *context, void *items, size_t count, size_t *capacity, size_t size) {
    if (count < *capacity) return items;
    *capacity = 2 * count + 2;
    void *larger = rmt_jinja_allocate(context, *capacity, size);
    return count ? memcpy(larger, items, count * size) : larger;
}
