/* Strings that know where each of their bytes came from.
 *
 * A string is an immutable view of valid UTF-8. An origin is a number that the interpreter only carries along; 0 is the
 * template itself. Appending writes in place when the string ends where its buffer does, which no other view can see,
 * so a template that grows one string over a whole conversation takes linear time and memory. */
#ifndef RMT_TEXT_JINJA_TEXT_H
#define RMT_TEXT_JINJA_TEXT_H

#include "text/jinja/context.h"

#include <stdint.h>
#include <string.h>

/* The bytes from the end of the run before up to `end` have one origin. */
typedef struct {
    uint32_t end, origin;
} jinja_run;

typedef struct {
    const char *bytes;
    struct jinja_buffer *buffer; /* Holds the origins. NULL for borrowed bytes, which all have `origin`. */
    uint32_t size, origin;
} jinja_string;

/* The arguments for "%.*s". */
#define JINJA_SHOW(string) (int)(string).size, (string).bytes

static inline jinja_string jinja_borrow(const char *bytes, size_t size, uint32_t origin) {
    return (jinja_string){bytes, NULL, (uint32_t)size, origin};
}
static inline jinja_string jinja_literal(const char *text) { return jinja_borrow(text, strlen(text), 0); }

static inline jinja_string jinja_cut(jinja_string string, size_t begin, size_t end) {
    string.bytes += begin;
    string.size = (uint32_t)(end - begin);
    return string;
}

static inline bool jinja_same_text(jinja_string a, jinja_string b) {
    return a.size == b.size && !memcmp(a.bytes, b.bytes, a.size);
}
static inline bool jinja_spells(jinja_string string, const char *text) {
    return jinja_same_text(string, jinja_literal(text));
}

/* The bytes from `at` on, for as long as they have one origin. */
jinja_string rmt_jinja_piece(jinja_string string, size_t at);

/* The origin for text that is computed from `string` as a whole: the template's only if all of it is. */
uint32_t rmt_jinja_origin(jinja_string string);

void rmt_jinja_append(jinja_context *context, jinja_string *string, jinja_string more);
void rmt_jinja_append_repeated(jinja_context *context, jinja_string *string, jinja_string more, int64_t times);
static inline void jinja_put(jinja_context *context, jinja_string *string, const char *literal) {
    rmt_jinja_append(context, string, jinja_literal(literal));
}
jinja_string rmt_jinja_printf(jinja_context *context, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *rmt_jinja_terminated(jinja_context *context, jinja_string string); /* A copy that ends in a NUL. */

/* Appends `source` a character at a time. The function writes a character's replacement, which takes over its origin,
 * and gives its size; or gives 0 to keep the character. */
enum { JINJA_MAX_REPLACEMENT = 16 };
typedef int jinja_translate_fn(int32_t code, char *replacement, void *state);
void rmt_jinja_translate(jinja_context *context, jinja_string *string, jinja_string source,
                         jinja_translate_fn *translate, void *state);

/* Python counts in characters, where these strings count in bytes. */
int32_t rmt_jinja_next_character(jinja_string string, size_t *at);
int32_t rmt_jinja_previous_character(jinja_string string, size_t *at);
size_t rmt_jinja_character_count(jinja_context *context, jinja_string string);
size_t rmt_jinja_character_offset(jinja_context *context, jinja_string string,
                                  size_t index); /* The size, if there are too few. */
bool rmt_jinja_is_space(int32_t code);

/* The offset of the first or the last match, or SIZE_MAX. */
size_t rmt_jinja_find(jinja_context *context, jinja_string string, jinja_string part, size_t from);
size_t rmt_jinja_find_last(jinja_context *context, jinja_string string, jinja_string part);

/* Without any of `characters`, or without white space if that is NULL, at the given ends. */
enum { JINJA_LEFT = 1, JINJA_RIGHT = 2, JINJA_BOTH = 3 };
jinja_string rmt_jinja_strip(jinja_context *context, jinja_string string, const jinja_string *characters, int ends);

/* ---- letters.c ---- */

typedef enum {
    JINJA_LOWER,
    JINJA_UPPER,
    JINJA_CAPITALIZED,
    JINJA_TITLE,       /* Python's, in which a word starts after anything but a letter. */
    JINJA_TITLE_FILTER /* Jinja's, in which it starts after white space, a hyphen or an opening bracket. */
} jinja_case;
jinja_string rmt_jinja_change_case(jinja_context *context, jinja_string string, jinja_case wanted);

/* Python's islower, isupper, isalpha, isdigit, isalnum and isspace. */
typedef enum {
    JINJA_ALL_LOWER,
    JINJA_ALL_UPPER,
    JINJA_ALL_LETTERS,
    JINJA_ALL_DIGITS,
    JINJA_ALL_ALPHANUMERIC,
    JINJA_ALL_SPACE
} jinja_class;
bool rmt_jinja_is_all(jinja_context *context, jinja_string string, jinja_class wanted);

#endif
