/* The strings and the numbers that a schema allows. */
#include "text/grammar/number.h"
#include "text/grammar/schema.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* What both allow. A constant's text is tested at once, so an enum stays a plain choice of literals. */
static rmt_term constant_within(rmt_terms *pool, const char *text, size_t size, rmt_term others) {
    rmt_term literal = rmt_term_text(pool, text, size), rest = rmt_derive_bytes(pool, others, text, size);
    return rmt_node(pool, rest)->nullable ? literal : RMT_NOTHING;
}

/* ---- Strings ---- */

static bool has_pattern(const rmt_conjunction *all) {
    for (size_t i = 0; i < all->count; i++)
        if (rmt_part_get(&all->parts[i], "pattern")) return true;
    return false;
}

static rmt_term string_conditions(rmt_terms *pool, const rmt_conjunction *all, const rmt_schema_part *part) {
    json_object *pattern = rmt_part_get(part, "pattern"), *format = rmt_part_get(part, "format");
    rmt_term term = RMT_ANYTHING;
    /* Zod makes up names of formats, and writes the pattern that each stands for beside it, or several in an allOf. */
    if (format && !rmt_term_format(pool, json_object_get_string(format), &term) && !has_pattern(all))
        return rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED, "the schema's \"format\" of \"%.100s\" cannot be enforced",
                              json_object_get_string(format));
    if (!pattern) return term;
    size_t size = (size_t)json_object_get_string_len(pattern);
    return rmt_term_both(pool, term, rmt_term_pattern(pool, json_object_get_string(pattern), size, true));
}

rmt_term rmt_schema_string_content(rmt_schema_compiler *c, const rmt_conjunction *all) {
    rmt_range lengths = rmt_conjunction_counts(c, all, "minLength", "maxLength");
    rmt_term term = rmt_term_repeat(c->pool, RMT_ANY_CHARACTER, lengths.low, lengths.high);
    for (size_t i = 0; i < all->count; i++)
        term = rmt_term_both(c->pool, term, string_conditions(c->pool, all, &all->parts[i]));
    for (size_t i = 0; i < all->count; i++) {
        json_object *value = all->parts[i].json;
        if (all->parts[i].constant)
            term = constant_within(c->pool, json_object_get_string(value), (size_t)json_object_get_string_len(value),
                                   term);
    }
    return term;
}

/* ---- Numbers ---- */

static rmt_term bounds_on_side(rmt_terms *pool, const rmt_schema_part *part, rmt_numeral_form form, bool upper) {
    json_object *limit = part->constant ? part->json : rmt_part_get(part, upper ? "maximum" : "minimum");
    json_object *exclusive = rmt_part_get(part, upper ? "exclusiveMaximum" : "exclusiveMinimum");
    bool is_flag = json_object_is_type(exclusive, json_type_boolean); /* As in draft 4. */
    rmt_term term = RMT_ANYTHING;
    if (limit) term = rmt_term_bound(pool, form, limit, upper, is_flag && json_object_get_boolean(exclusive));
    if (exclusive && !is_flag) term = rmt_term_both(pool, term, rmt_term_bound(pool, form, exclusive, upper, true));
    return term;
}

/* Any other constant is held between two bounds. */
static bool is_small_integer(const rmt_schema_part *part) {
    return part->constant && json_object_is_type(part->json, json_type_int) &&
           json_object_get_uint64(part->json) <= INT64_MAX;
}

static rmt_term numerals(rmt_schema_compiler *c, const rmt_conjunction *all, bool whole) {
    rmt_terms *pool = c->pool;
    rmt_term term = RMT_ANYTHING;
    for (size_t i = 0; i < all->count; i++) {
        json_object *divisor = rmt_part_get(&all->parts[i], "multipleOf");
        if (divisor) term = rmt_term_both(pool, term, rmt_term_multiple(pool, divisor));
    }
    rmt_numeral_form form = whole                  ? RMT_NUMERAL_WHOLE
                            : term == RMT_ANYTHING ? RMT_NUMERAL_SCIENTIFIC
                                                   : RMT_NUMERAL_DECIMAL;
    for (size_t i = 0; i < all->count; i++) {
        if (is_small_integer(&all->parts[i])) continue;
        term = rmt_term_both(pool, term, bounds_on_side(pool, &all->parts[i], form, false));
        term = rmt_term_both(pool, term, bounds_on_side(pool, &all->parts[i], form, true));
    }
    term = rmt_term_both(pool, term, rmt_term_numeral(pool, !whole && term == RMT_ANYTHING ? RMT_NUMERAL_ANY : form));
    for (size_t i = 0; i < all->count; i++) {
        if (!is_small_integer(&all->parts[i])) continue;
        char text[24];
        int size = snprintf(text, sizeof text, "%" PRId64, json_object_get_int64(all->parts[i].json));
        term = constant_within(pool, text, (size_t)size, term);
    }
    return rmt_term_if_live(pool, term);
}

rmt_term rmt_schema_number(rmt_schema_compiler *c, const rmt_conjunction *all, bool whole) {
    /* The multiples of a whole number are whole, which makes them far quicker to find. */
    for (size_t i = 0; !whole && i < all->count; i++) {
        double divisor = json_object_get_double(rmt_part_get(&all->parts[i], "multipleOf"));
        if (divisor >= 1 && divisor == floor(divisor))
            return rmt_term_then(c->pool, numerals(c, all, true),
                                 rmt_term_repeat(c->pool, RMT_LITERAL(c->pool, ".0"), 0, 1));
    }
    return numerals(c, all, whole);
}
