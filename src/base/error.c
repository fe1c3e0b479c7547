#include "base/error.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

const char *ramet_status_name(ramet_status status) {
    static const char *const names[] = {
        [RAMET_OK] = "ok",
        [RAMET_ERR_ARGUMENT] = "argument",
        [RAMET_ERR_MEMORY] = "memory",
        [RAMET_ERR_IO] = "io",
        [RAMET_ERR_FORMAT] = "format",
        [RAMET_ERR_UNSUPPORTED] = "unsupported",
        [RAMET_ERR_NOT_FOUND] = "not_found",
        [RAMET_ERR_RANGE] = "range",
        [RAMET_ERR_CONTEXT] = "context",
        [RAMET_ERR_BUSY] = "busy",
        [RAMET_ERR_CANCELLED] = "cancelled",
        [RAMET_ERR_STALE] = "stale",
        [RAMET_ERR_LIMIT] = "limit",
        [RAMET_ERR_BACKEND] = "backend",
        [RAMET_ERR_ENDED] = "ended",
        [RAMET_ERR_FOREIGN] = "foreign",
        [RAMET_ERR_SHAPE] = "shape",
        [RAMET_ERR_DTYPE] = "dtype",
        [RAMET_ERR_NUMERIC] = "numeric",
        [RAMET_ERR_NO_DERIVATIVE] = "no_derivative",
        [RAMET_ERR_DEVICE] = "device",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown";
}

const char *ramet_version(void) { return RAMET_VERSION; }

/* Messages quote names from untrusted files, which must not break a log line or drive a terminal. */
static void make_printable(char *message) {
    for (utf8proc_ssize_t size = 0; *message; message += size) {
        utf8proc_int32_t code = 0;
        size = utf8proc_iterate((const uint8_t *)message, (utf8proc_ssize_t)strnlen(message, 4), &code);
        if (size < 0) {
            *message = '?';
            size = 1;
        } else if (utf8proc_category(code) == UTF8PROC_CATEGORY_CC) {
            memset(message, ' ', (size_t)size);
        }
    }
}

void rmt_error_write(ramet_error *err, const char *format, ...) {
    if (!err) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    make_printable(err->message);
}

void rmt_error_prefix(ramet_error *err, const char *format, ...) {
    if (!err) return;
    ramet_error cause = *err;
    char subject[sizeof err->message / 2]; /* A very long path leaves room for the cause. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    rmt_error_write(err, "%s: %s", subject, cause.message);
}

ramet_status rmt_options_copy(void *options, size_t size, const void *given, ramet_error *err) {
    enum { LARGEST = 4096 };
    if (!given) return RAMET_OK;
    uint32_t given_size = *(const uint32_t *)given;
    if (given_size < sizeof(uint64_t) || given_size % sizeof(uint64_t) || given_size > LARGEST)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "options have a struct_size of %u: start from the INIT macro",
                        given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "options set a field at byte %zu that Ramet %s does not know",
                            i, RAMET_VERSION);
    memcpy(options, given, given_size < size ? given_size : size);
    return RAMET_OK;
}

ramet_status rmt_flags_check(uint32_t flags, uint32_t known, ramet_error *err) {
    if (!(flags & ~known)) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "flags has %#x, which this call does not take", flags & ~known);
}
