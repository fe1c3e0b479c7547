/* What reading a regular expression and reading GBNF have in common. */
#ifndef RMT_TEXT_GRAMMAR_SCANNER_H
#define RMT_TEXT_GRAMMAR_SCANNER_H

#include "text/grammar/characters.h"

/* Over valid UTF-8. After any failure of the pool, it is at its end. */
typedef struct {
    rmt_terms *pool;
    const char *subject; /* Names the text in errors. */
    const char *text;
    size_t size, at, nesting;
} rmt_scanner;

/* Fails for a text that is too long, or not UTF-8. */
rmt_scanner rmt_scanner_start(rmt_terms *pool, const char *subject, const char *text, size_t size);

/* Says what is wrong, and where. Gives RMT_NOTHING. */
rmt_term rmt_scan_fail(rmt_scanner *s, ramet_status status, const char *problem);

static inline bool rmt_scan_more(const rmt_scanner *s) { return s->at < s->size && rmt_terms_ok(s->pool); }

/* Whether the next character is one of these. */
bool rmt_scan_sees(const rmt_scanner *s, const char *characters);

/* Passes over `word` if that comes next. */
bool rmt_scan_take(rmt_scanner *s, const char *word);

uint32_t rmt_scan_character(rmt_scanner *s);

/* A number of at least `least` digits, and at most `most`, which is not above `limit`. */
uint32_t rmt_scan_number(rmt_scanner *s, uint32_t base, size_t least, size_t most, uint32_t limit);

/* Counts a group that was opened, and fails if they are too deep. Closing one reads its parenthesis. */
bool rmt_scan_open_group(rmt_scanner *s);
void rmt_scan_close_group(rmt_scanner *s);

/* Applies a `*`, `+`, `?` or `{m,n}` to *term, if one comes next. */
bool rmt_scan_quantifier(rmt_scanner *s, rmt_term *term);

/* Reads what follows a backslash. Gives a character, or RMT_WHOLE_CLASS after adding a class such as \d to the set. */
#define RMT_WHOLE_CLASS UINT32_MAX
typedef uint32_t rmt_escape_reader(rmt_scanner *s, rmt_ranges *set);

/* Reads what follows the `[` of a class. */
rmt_term rmt_scan_class(rmt_scanner *s, rmt_escape_reader *read_escape);

#endif
