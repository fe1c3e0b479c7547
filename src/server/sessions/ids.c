#include "ids.h"

#include <nettle/base16.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FAMILY_DIGITS = 8, SECRET_DIGITS = 32 };

unique_id id_create(const char *prefix, const unique_id *parent) {
    uint8_t bits[(FAMILY_DIGITS + SECRET_DIGITS) / 2];
    char digits[2 * sizeof bits];
    if (getentropy(bits, sizeof bits) != 0) abort(); /* Linux has always given so few bytes, since 3.17. */
    base16_encode_update(digits, sizeof bits, bits);
    unique_id id;
    snprintf(id.text, sizeof id.text, "%s_%.*s_%.*s", prefix, FAMILY_DIGITS,
             parent ? strchr(parent->text, '_') + 1 : digits, SECRET_DIGITS, digits + FAMILY_DIGITS);
    return id;
}

/* Passes an underscore and so many digits; NULL if they are not there. */
static const char *pass_digits(const char *text, size_t count) {
    return text && *text == '_' && strspn(text + 1, "0123456789abcdef") == count ? text + 1 + count : NULL;
}

bool id_read(const char *prefix, const char *text, unique_id *id) {
    if (strncmp(text, prefix, strlen(prefix)) != 0) return false;
    const char *end = pass_digits(pass_digits(text + strlen(prefix), FAMILY_DIGITS), SECRET_DIGITS);
    return end && !*end && snprintf(id->text, sizeof id->text, "%s", text) > 0;
}
