#include "text/grammar/scanner.h"

#include "text/utf8.h"

#include <string.h>

rmt_scanner rmt_scanner_start(rmt_terms *pool, const char *subject, const char *text, size_t size) {
    if (size > RMT_GRAMMAR_MAX_SOURCE)
        (void)rmt_terms_fail(pool, RAMET_ERR_LIMIT, "%s has %zu bytes; the limit is %d", subject, size,
                             RMT_GRAMMAR_MAX_SOURCE);
    if (rmt_terms_spend(pool, size / 8)) pool->status = rmt_utf8_check(text, size, subject, &pool->error);
    return (rmt_scanner){.pool = pool, .subject = subject, .text = text, .size = size};
}

rmt_term rmt_scan_fail(rmt_scanner *s, ramet_status status, const char *problem) {
    enum { QUOTED = 24 };
    size_t line = 1, start = 0;
    for (size_t i = 0; i < s->at; i++)
        if (s->text[i] == '\n') line++, start = i + 1;
    if (s->at - start > QUOTED) start = rmt_utf8_previous(s->text, s->at - QUOTED + 1);
    return rmt_terms_fail(s->pool, status, "%s, line %zu, after '%.*s': %s", s->subject, line, (int)(s->at - start),
                          s->text + start, problem);
}

bool rmt_scan_sees(const rmt_scanner *s, const char *characters) {
    return rmt_scan_more(s) && s->text[s->at] && strchr(characters, s->text[s->at]);
}

bool rmt_scan_take(rmt_scanner *s, const char *word) {
    size_t size = strlen(word);
    if (!rmt_scan_more(s) || size > s->size - s->at || memcmp(s->text + s->at, word, size) != 0) return false;
    s->at += size;
    return true;
}

uint32_t rmt_scan_character(rmt_scanner *s) {
    if (!rmt_scan_more(s)) return rmt_scan_fail(s, RAMET_ERR_FORMAT, "it ends too soon");
    const char *character = s->text + s->at;
    s->at += rmt_utf8_size(*character);
    return (uint32_t)rmt_utf8_code(character);
}

uint32_t rmt_scan_number(rmt_scanner *s, uint32_t base, size_t least, size_t most, uint32_t limit) {
    uint64_t value = 0;
    size_t count = 0;
    for (; count < most && rmt_scan_sees(s, base == 16 ? "0123456789abcdefABCDEF" : "0123456789"); count++) {
        uint32_t digit = (uint8_t)s->text[s->at++];
        value = value * base + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
        if (value > limit)
            return rmt_terms_fail(s->pool, RAMET_ERR_LIMIT, "%s has a number past the limit of %u", s->subject, limit);
    }
    return count < least ? rmt_scan_fail(s, RAMET_ERR_FORMAT, "a digit is missing") : (uint32_t)value;
}

bool rmt_scan_open_group(rmt_scanner *s) {
    if (++s->nesting > RMT_GRAMMAR_MAX_NESTING)
        (void)rmt_terms_fail(s->pool, RAMET_ERR_LIMIT, "%s nests groups too deeply; the limit is %d", s->subject,
                             RMT_GRAMMAR_MAX_NESTING);
    return rmt_terms_ok(s->pool);
}

void rmt_scan_close_group(rmt_scanner *s) {
    s->nesting--;
    if (!rmt_scan_take(s, ")") && rmt_terms_ok(s->pool)) rmt_scan_fail(s, RAMET_ERR_FORMAT, "a ) is missing");
}

static void skip_spaces(rmt_scanner *s) {
    while (rmt_scan_take(s, " ")) {}
}

static bool read_count(rmt_scanner *s, uint32_t *count) {
    skip_spaces(s);
    bool given = rmt_scan_sees(s, "0123456789");
    if (given) *count = rmt_scan_number(s, 10, 1, SIZE_MAX, RMT_GRAMMAR_MAX_REPEAT);
    skip_spaces(s);
    return given;
}

/* A brace that opens no counts is left unread. */
static bool read_counts(rmt_scanner *s, uint32_t *min, uint32_t *max) {
    size_t start = s->at;
    if (!rmt_scan_take(s, "{")) return false;
    bool given = read_count(s, min);
    if (rmt_scan_take(s, ",")) given |= read_count(s, max);
    else *max = *min;
    if (given && rmt_scan_take(s, "}")) return true;
    s->at = start;
    return false;
}

bool rmt_scan_quantifier(rmt_scanner *s, rmt_term *term) {
    uint32_t min = 0, max = RMT_UNBOUNDED;
    if (rmt_scan_take(s, "+")) min = 1;
    else if (rmt_scan_take(s, "?")) max = 1;
    else if (!rmt_scan_take(s, "*") && !read_counts(s, &min, &max)) return false;
    *term = min > max ? rmt_scan_fail(s, RAMET_ERR_FORMAT, "the counts are out of order")
                      : rmt_term_repeat(s->pool, *term, min, max);
    return true;
}

static uint32_t read_member(rmt_scanner *s, rmt_escape_reader *read_escape, rmt_ranges *set) {
    return rmt_scan_take(s, "\\") ? read_escape(s, set) : rmt_scan_character(s);
}

rmt_term rmt_scan_class(rmt_scanner *s, rmt_escape_reader *read_escape) {
    rmt_ranges set = {0};
    bool inverted = rmt_scan_take(s, "^");
    while (rmt_terms_ok(s->pool) && !rmt_scan_take(s, "]")) {
        uint32_t low = read_member(s, read_escape, &set), high = low;
        if (low == RMT_WHOLE_CLASS) continue;
        if (rmt_scan_take(s, "-")) {
            high = rmt_scan_sees(s, "]") ? RMT_WHOLE_CLASS : read_member(s, read_escape, &set);
            if (high == RMT_WHOLE_CLASS) rmt_ranges_add(s->pool, &set, '-', '-'), high = low;
        }
        if (low > high) rmt_scan_fail(s, RAMET_ERR_FORMAT, "the range is out of order");
        rmt_ranges_add(s->pool, &set, low, high);
    }
    if (inverted) rmt_ranges_invert(s->pool, &set, 0);
    return rmt_term_set(s->pool, &set);
}
