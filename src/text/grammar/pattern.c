/* Regular expressions: first read, with anchors and lookaheads as terms of their own, and then rid of those. */
#include "text/grammar/scanner.h"
#include "text/grammar/sources.h"

#include <utf8proc.h>

typedef enum { AT_START, AT_END, AHEAD, NOT_AHEAD } assertion;

/* ---- Escapes ---- */

static const rmt_range digits[] = {{'0', '9'}};
static const rmt_range word[] = {{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}};
static const rmt_range line_ends[] = {{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}};
static const rmt_range spaces[] = {{'\t', '\r'},     {' ', ' '},       {0xA0, 0xA0},     {0x1680, 0x1680},
                                   {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F},
                                   {0x3000, 0x3000}, {0xFEFF, 0xFEFF}};

static uint32_t add_class(rmt_terms *pool, rmt_ranges *set, const rmt_range *ranges, size_t count, bool inverted) {
    size_t start = set->count;
    for (size_t i = 0; i < count; i++) rmt_ranges_add(pool, set, ranges[i].low, ranges[i].high);
    if (inverted) rmt_ranges_invert(pool, set, start);
    return RMT_WHOLE_CLASS;
}

/* A general category of Unicode by its short name, such as {L} or {Lu}. */
static uint32_t read_category(rmt_scanner *s, rmt_ranges *set, bool inverted) {
    size_t name = s->at + 1, start = set->count;
    bool braced = rmt_scan_take(s, "{");
    while (braced && rmt_scan_more(s) && !rmt_scan_take(s, "}")) rmt_scan_character(s);
    size_t size = s->at > name ? s->at - name - 1 : 0;
    if ((size == 1 || size == 2) && rmt_terms_spend(s->pool, RMT_LAST_CHARACTER / 16))
        for (uint32_t code = 0; code <= RMT_LAST_CHARACTER; code++) {
            const char *category = utf8proc_category_string((int32_t)code);
            if (category[0] != s->text[name] || (size == 2 && category[1] != s->text[name + 1])) continue;
            if (set->count > start && set->items[set->count - 1].high == code - 1) set->items[set->count - 1].high++;
            else rmt_ranges_add(s->pool, set, code, code);
        }
    if (set->count == start)
        rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "only general categories such as \\p{L} and \\p{Nd} are supported");
    if (inverted) rmt_ranges_invert(s->pool, set, start);
    return RMT_WHOLE_CLASS;
}

static uint32_t read_unicode(rmt_scanner *s) {
    if (rmt_scan_take(s, "{")) {
        uint32_t code = rmt_scan_number(s, 16, 1, 6, RMT_LAST_CHARACTER);
        return rmt_scan_take(s, "}") ? code : rmt_scan_fail(s, RAMET_ERR_FORMAT, "a } is missing");
    }
    uint32_t unit = rmt_scan_number(s, 16, 4, 4, 0xFFFF);
    size_t end = s->at;
    uint32_t low = unit >> 10 == 0xD800 >> 10 && rmt_scan_take(s, "\\u") ? rmt_scan_number(s, 16, 0, 4, 0xFFFF) : 0;
    if (low >> 10 == 0xDC00 >> 10) return 0x10000 + ((unit & 0x3FF) << 10 | (low & 0x3FF));
    s->at = end;
    return unit;
}

static uint32_t read_escape(rmt_scanner *s, rmt_ranges *set) {
    uint32_t letter = rmt_scan_character(s);
    switch (letter) {
    case 'd':
    case 'D': return add_class(s->pool, set, digits, RMT_COUNT(digits), letter == 'D');
    case 'w':
    case 'W': return add_class(s->pool, set, word, RMT_COUNT(word), letter == 'W');
    case 's':
    case 'S': return add_class(s->pool, set, spaces, RMT_COUNT(spaces), letter == 'S');
    case 'p':
    case 'P': return read_category(s, set, letter == 'P');
    case 'x': return rmt_scan_number(s, 16, 2, 2, 0xFF);
    case 'u': return read_unicode(s);
    case 'U': return rmt_scan_number(s, 16, 8, 8, RMT_LAST_CHARACTER);
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'v': return '\v';
    case '0':
        return rmt_scan_sees(s, "01234567") ? rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "octal is not supported") : 0;
    case 'b':
    case 'B': return rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "word boundaries are not supported");
    default:
        if (letter == 'k' || (letter >= '1' && letter <= '9'))
            return rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "backreferences are not supported");
        bool alphabetic = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
        return alphabetic ? rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "this escape is not supported") : letter;
    }
}

/* ---- Reading ---- */

static rmt_term read_choice(rmt_scanner *s);

static rmt_term make_assertion(rmt_scanner *s, assertion kind, rmt_term ahead) {
    return rmt_term_make(s->pool, RMT_TERM_ASSERT, ahead, 0, kind, 0);
}

static rmt_term read_group_body(rmt_scanner *s) {
    if (rmt_scan_take(s, "?=")) return make_assertion(s, AHEAD, read_choice(s));
    if (rmt_scan_take(s, "?!")) return make_assertion(s, NOT_AHEAD, read_choice(s));
    if (rmt_scan_take(s, "?<=") || rmt_scan_take(s, "?<!"))
        return rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "lookbehind is not supported");
    if (rmt_scan_take(s, "?<") || rmt_scan_take(s, "?P<")) {
        while (rmt_terms_ok(s->pool) && rmt_scan_character(s) != '>') {}
    } else if (!rmt_scan_take(s, "?:") && rmt_scan_take(s, "?")) {
        return rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "flags and special groups are not supported");
    }
    return read_choice(s);
}

static rmt_term read_atom(rmt_scanner *s) {
    if (rmt_scan_take(s, "(")) {
        rmt_term group = rmt_scan_open_group(s) ? read_group_body(s) : RMT_NOTHING;
        rmt_scan_close_group(s);
        return group;
    }
    if (rmt_scan_take(s, "[")) return rmt_scan_class(s, read_escape);
    if (rmt_scan_take(s, "^") || rmt_scan_take(s, "\\A")) return make_assertion(s, AT_START, 0);
    if (rmt_scan_take(s, "$") || rmt_scan_take(s, "\\Z") || rmt_scan_take(s, "\\z"))
        return make_assertion(s, AT_END, 0);
    if (rmt_scan_quantifier(s, &(rmt_term){RMT_EMPTY}))
        return rmt_scan_fail(s, RAMET_ERR_FORMAT, "there is nothing to repeat");
    rmt_ranges set = {0};
    uint32_t code = rmt_scan_take(s, ".")    ? add_class(s->pool, &set, line_ends, RMT_COUNT(line_ends), true)
                    : rmt_scan_take(s, "\\") ? read_escape(s, &set)
                                             : rmt_scan_character(s);
    return code == RMT_WHOLE_CLASS ? rmt_term_set(s->pool, &set) : rmt_term_character(s->pool, code);
}

static rmt_term read_sequence(rmt_scanner *s) {
    size_t base = s->pool->stack.count;
    while (rmt_scan_more(s) && !rmt_scan_sees(s, "|)")) {
        rmt_term atom = read_atom(s);
        if (rmt_scan_quantifier(s, &atom)) rmt_scan_take(s, "?"); /* Being lazy does not change what matches. */
        rmt_term_push(s->pool, atom);
    }
    return rmt_term_pop_sequence(s->pool, base);
}

static rmt_term read_choice(rmt_scanner *s) {
    size_t base = s->pool->stack.count;
    do rmt_term_push(s->pool, read_sequence(s));
    while (rmt_scan_take(s, "|"));
    return rmt_term_pop_choice(s->pool, base);
}

/* ---- Resolving assertions ----
 * This goes from right to left, so a lookahead is an intersection with all that follows it. Whether anything came
 * before is not known yet, so there is a term for each case. */

typedef struct {
    rmt_term at_start, later;
} ending;

static ending resolve(rmt_terms *pool, rmt_term term, ending rest);

static ending resolve_assertion(rmt_terms *pool, rmt_term_node node, ending rest) {
    if (node.x == AT_START) return (ending){rest.at_start, RMT_NOTHING};
    ending ahead = {RMT_EMPTY, RMT_EMPTY};
    if (node.x != AT_END) ahead = resolve(pool, node.first, (ending){RMT_ANYTHING, RMT_ANYTHING});
    if (node.x == NOT_AHEAD) ahead = (ending){rmt_term_not(pool, ahead.at_start), rmt_term_not(pool, ahead.later)};
    return (ending){rmt_term_both(pool, ahead.at_start, rest.at_start), rmt_term_both(pool, ahead.later, rest.later)};
}

static ending resolve_text(rmt_terms *pool, rmt_term term, ending rest) {
    rmt_term later = rmt_term_then(pool, term, rest.later);
    if (rest.at_start == rest.later || !rmt_node(pool, term)->nullable) return (ending){later, later};
    rmt_term some = rmt_term_both(pool, term, rmt_term_not(pool, RMT_EMPTY));
    return (ending){rmt_term_either(pool, rmt_term_then(pool, some, rest.later), rest.at_start), later};
}

static ending either_ending(rmt_terms *pool, ending a, ending b) {
    return (ending){rmt_term_either(pool, a.at_start, b.at_start), rmt_term_either(pool, a.later, b.later)};
}

static ending resolve_parts(rmt_terms *pool, rmt_term term, ending rest) {
    rmt_term_node node = *rmt_node(pool, term);
    ending all = {0};
    size_t base = pool->stack.count;
    switch (node.kind) {
    case RMT_TERM_ASSERT: return resolve_assertion(pool, node, rest);
    case RMT_TERM_CHOICE:
        while (term) all = either_ending(pool, resolve(pool, rmt_term_take_option(pool, &term), rest), all);
        return all;
    case RMT_TERM_SEQUENCE:
        while (rmt_node(pool, term)->holds) rmt_term_push(pool, rmt_term_take_head(pool, &term));
        rest = resolve(pool, term, rest);
        while (pool->stack.count > base) rest = resolve(pool, pool->stack.items[--pool->stack.count], rest);
        return rest;
    default:
        if (node.y == 1) return either_ending(pool, resolve(pool, node.first, rest), rest);
        (void)rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED, "a pattern cannot repeat an anchor or a lookahead");
        return all;
    }
}

static ending resolve(rmt_terms *pool, rmt_term term, ending rest) {
    if (!rmt_node(pool, term)->holds) return resolve_text(pool, term, rest);
    if (!rmt_terms_enter(pool)) return (ending){0};
    rest = resolve_parts(pool, term, rest);
    rmt_terms_leave(pool);
    return rest;
}

rmt_term rmt_term_pattern(rmt_terms *pool, const char *pattern, size_t size, bool anywhere) {
    rmt_scanner s = rmt_scanner_start(pool, "the pattern", pattern, size);
    rmt_term term = read_choice(&s), around = anywhere ? RMT_ANYTHING : RMT_EMPTY;
    if (rmt_scan_take(&s, ")")) return rmt_scan_fail(&s, RAMET_ERR_FORMAT, "this ) closes nothing");
    ending whole = resolve(pool, term, (ending){around, around});
    if (whole.at_start == whole.later) return rmt_term_then(pool, around, whole.later);
    return rmt_term_either(pool, whole.at_start,
                           anywhere ? RMT_TERMS(pool, RMT_ANY_CHARACTER, around, whole.later) : RMT_NOTHING);
}
