/* Walking over UTF-8. */
#ifndef RMT_TEXT_UTF8_H
#define RMT_TEXT_UTF8_H

#include "base/error.h"

#include <stdbool.h>
#include <utf8proc.h>

/* How many bytes at the start of the text are whole, valid characters. */
static inline size_t rmt_utf8_valid_size(const char *text, size_t size) {
    size_t at = 0;
    while (at < size) {
        int32_t code = 0;
        const uint8_t *next = (const uint8_t *)text + at;
        utf8proc_ssize_t length = *next < 0x80 ? 1 : utf8proc_iterate(next, (utf8proc_ssize_t)(size - at), &code);
        if (length < 0) break;
        at += (size_t)length;
    }
    return at;
}

static inline bool rmt_utf8_is_valid(const char *text, size_t size) { return rmt_utf8_valid_size(text, size) == size; }

/* `subject` names the text in the error. */
static inline ramet_status rmt_utf8_check(const char *text, size_t size, const char *subject, ramet_error *err) {
    size_t valid = rmt_utf8_valid_size(text, size);
    return valid == size ? RAMET_OK
                         : rmt_fail(err, RAMET_ERR_FORMAT, "%s has invalid UTF-8 at byte %zu", subject, valid);
}

/* The rest are for text that is known to be valid. */

/* The size of the character that starts with this byte. */
static inline size_t rmt_utf8_size(char first) {
    uint8_t byte = (uint8_t)first;
    return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

static inline size_t rmt_utf8_length(const char *text, size_t size) {
    size_t length = 0;
    for (size_t at = 0; at < size; at += rmt_utf8_size(text[at])) length++;
    return length;
}

static inline int32_t rmt_utf8_code(const char *character) {
    if ((uint8_t)*character < 0x80) return *character;
    int32_t code = 0;
    utf8proc_iterate((const uint8_t *)character, (utf8proc_ssize_t)rmt_utf8_size(*character), &code);
    return code;
}

/* Where the character before offset `at` starts. */
static inline size_t rmt_utf8_previous(const char *text, size_t at) {
    do at--;
    while (((uint8_t)text[at] & 0xC0) == 0x80);
    return at;
}

#endif
