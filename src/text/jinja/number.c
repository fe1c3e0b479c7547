/* Text to numbers, as Python's int() and float() read it. */
#include "text/jinja/value.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The text without the white space around it and the underscores between its digits. NULL if it cannot be a number. */
static const char *bare_digits(jinja_context *context, jinja_string text) {
    text = rmt_jinja_strip(context, text, NULL, JINJA_BOTH);
    jinja_spend(context, 8 + text.size);
    char *digits = rmt_jinja_allocate(context, text.size + 1, 1), *end = digits;
    const unsigned char *bytes = (const unsigned char *)text.bytes;
    for (size_t i = 0; i < text.size; i++) {
        if (bytes[i] == '_' && i && i + 1 < text.size && isxdigit(bytes[i - 1]) && isxdigit(bytes[i + 1])) continue;
        if (!bytes[i]) return NULL;
        *end++ = text.bytes[i];
    }
    return text.size ? digits : NULL;
}

bool rmt_jinja_parse_integer(jinja_context *context, jinja_string text, int base, int64_t *integer) {
    const char *digits = bare_digits(context, text);
    if (!digits) return false;
    char *end = NULL;
    errno = 0;
    *integer = strtoll(digits, &end, base);
    rmt_jinja_refuse_overflow(context, !*end && errno == ERANGE);
    return !*end;
}

bool rmt_jinja_parse_real(jinja_context *context, jinja_string text, double *real) {
    const char *digits = bare_digits(context, text);
    if (!digits || strpbrk(digits, "xX(")) return false; /* C reads hexadecimal and nan(...) too. */
    char *end = NULL;
    *real = strtod(digits, &end);
    return !*end;
}

int64_t rmt_jinja_truncate(jinja_context *context, double real) {
    rmt_jinja_refuse_overflow(context, !(fabs(real) < 0x1p63));
    return (int64_t)real;
}

void rmt_jinja_refuse_overflow(jinja_context *context, bool overflowed) {
    if (overflowed) rmt_jinja_raise(context, RAMET_ERR_LIMIT, "an integer does not fit in 64 bits");
}
