/* JSON strings. Escapes are undone as the text is read, so patterns, lengths and names are all about the string's
 * value.
 *
 * Where the value is constrained, printable ASCII must be written as itself. Otherwise a backslash could come before
 * every letter of a property's name, and none of it would be forced. */
#include "text/grammar/derive.h"

enum { FIRST_LOW_SURROGATE = 0xDC00, FIRST_ASTRAL = 0x10000 };

/* How many characters follow the backslash in \uD83D and in \uD83D\uDE00. */
enum { UNIT_SIZE = 5, PAIR_SIZE = 11 };

static rmt_term inside(rmt_terms *pool, rmt_term content) {
    return content ? rmt_term_make(pool, RMT_TERM_QUOTED, content, 0, 0, 0) : RMT_NOTHING;
}

rmt_term rmt_term_quoted(rmt_terms *pool, rmt_term content) {
    return rmt_term_then(pool, rmt_term_character(pool, '"'), inside(pool, rmt_term_if_live(pool, content)));
}

/* The content of what rmt_term_quoted made, and RMT_NOTHING for any other term. */
static rmt_term unquoted(rmt_terms *pool, rmt_term term) {
    rmt_term quote = rmt_term_character(pool, '"');
    const rmt_term_node *node = rmt_node(pool, term);
    if (node->kind != RMT_TERM_SEQUENCE || node->first != quote) return RMT_NOTHING;
    return rmt_node(pool, node->second)->kind == RMT_TERM_QUOTED ? rmt_node(pool, node->second)->first : RMT_NOTHING;
}

void rmt_term_merge_quoted(rmt_terms *pool, size_t base) {
    size_t end = pool->stack.count;
    for (size_t i = base; i < end; i++) {
        rmt_term content = unquoted(pool, pool->stack.items[i]);
        if (content) pool->stack.items[i] = RMT_NOTHING, rmt_term_push(pool, content);
    }
    rmt_term_push(pool, rmt_term_quoted(pool, rmt_term_pop_choice(pool, end)));
}

rmt_term rmt_derive_quoted(rmt_terms *pool, rmt_term content, uint32_t code, rmt_alike *alike) {
    if (rmt_alike_is(alike, '"', code)) return rmt_node(pool, content)->nullable ? RMT_EMPTY : RMT_NOTHING;
    if (rmt_alike_is(alike, '\\', code)) return rmt_term_make(pool, RMT_TERM_ESCAPE, content, 0, 0, 0);
    if (rmt_alike_split(alike, (const uint64_t[2]){UINT32_MAX}, code)) return RMT_NOTHING; /* Control characters. */
    return inside(pool, rmt_derive(pool, content, code, alike));
}

/* ---- Escapes ---- */

static rmt_term after_escaped(rmt_terms *pool, rmt_term content, uint32_t code) {
    bool needless = code >= ' ' && code < 0x7F && code != '"' && code != '\\';
    if (needless && content != RMT_ANYTHING) return RMT_NOTHING;
    return inside(pool, rmt_derive(pool, content, code, &RMT_ALL_ALIKE));
}

static uint32_t join_surrogates(uint32_t high, uint32_t low) {
    return FIRST_ASTRAL + ((high - RMT_FIRST_SURROGATE) << 10) + (low - FIRST_LOW_SURROGATE);
}

static rmt_term after_digit(rmt_terms *pool, rmt_term_node escape, uint32_t digit) {
    uint32_t value = escape.x << 4 | digit, size = escape.y + 1, unit = value & 0xFFFF;
    if (size == PAIR_SIZE)
        return unit < FIRST_LOW_SURROGATE || unit > RMT_LAST_SURROGATE
                   ? RMT_NOTHING
                   : after_escaped(pool, escape.first, join_surrogates(value >> 16, unit));
    if (size == UNIT_SIZE && (unit < RMT_FIRST_SURROGATE || unit > RMT_LAST_SURROGATE))
        return after_escaped(pool, escape.first, unit);
    return rmt_term_make(pool, RMT_TERM_ESCAPE, escape.first, 0, value, size);
}

rmt_term rmt_derive_escape(rmt_terms *pool, rmt_term_node escape, uint32_t code, rmt_alike *alike) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t", digits[] = "0123456789abcdefABCDEF";
    if (escape.y == 0)
        for (size_t i = 0; letters[i]; i++)
            if (rmt_alike_is(alike, (uint8_t)letters[i], code))
                return after_escaped(pool, escape.first, (uint8_t)meanings[i]);
    if (escape.y == 0 || escape.y == UNIT_SIZE || escape.y == UNIT_SIZE + 1) {
        if (!rmt_alike_is(alike, escape.y == UNIT_SIZE ? '\\' : 'u', code)) return RMT_NOTHING;
        return rmt_term_make(pool, RMT_TERM_ESCAPE, escape.first, 0, escape.x, escape.y + 1);
    }
    for (uint32_t i = 0; digits[i]; i++)
        if (rmt_alike_is(alike, (uint8_t)digits[i], code)) return after_digit(pool, escape, i < 16 ? i : i - 6);
    return RMT_NOTHING;
}

static rmt_range overlap(rmt_range range, uint32_t low, uint32_t high) {
    return (rmt_range){(uint32_t)rmt_max(range.low, low), (uint32_t)rmt_min(range.high, high)};
}

/* Whether the content can go on with a character whose UTF-16 form is a unit of each range. */
static bool pair_fits(rmt_terms *pool, rmt_term content, rmt_range first, rmt_range second) {
    first = overlap(first, RMT_FIRST_SURROGATE, FIRST_LOW_SURROGATE - 1);
    second = overlap(second, FIRST_LOW_SURROGATE, RMT_LAST_SURROGATE);
    return first.low <= first.high && second.low <= second.high &&
           rmt_term_starts_in(pool, content, join_surrogates(first.low, second.low),
                              join_surrogates(first.high, second.high));
}

bool rmt_escape_is_live(rmt_terms *pool, rmt_term_node escape) {
    static const rmt_range escaped[] = {{0, 0x1F}, {'"', '"'}, {'\\', '\\'}, {0x7F, 0xFFFF}};
    uint32_t missing = 4 * (uint32_t)rmt_min(4, (escape.y > UNIT_SIZE ? PAIR_SIZE : UNIT_SIZE) - escape.y);
    uint32_t low = escape.x << missing, spread = (1U << missing) - 1;
    rmt_range unit = {low & 0xFFFF, (low & 0xFFFF) + spread};
    if (escape.y > UNIT_SIZE) return pair_fits(pool, escape.first, (rmt_range){low >> 16, low >> 16}, unit);
    if (escape.first == RMT_ANYTHING && unit.low < 0x80) return true;
    for (size_t i = 0; i < RMT_COUNT(escaped); i++) {
        rmt_range range = overlap(unit, escaped[i].low, escaped[i].high);
        if (rmt_term_starts_in(pool, escape.first, range.low, range.high)) return true;
    }
    return pair_fits(pool, escape.first, unit, (rmt_range){0, 0xFFFF});
}
