/* Numerals are compared digit by digit, so a bound is exact whatever its size. */
#include "text/grammar/number.h"

#include "base/long_integers.h"
#include "text/grammar/derive.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Decimals ---- */

/* 0.DIGITS times ten to the `point`. Neither the first digit nor the last is 0, so zero has none. */
typedef struct {
    bool negative;
    char digits[DBL_MAX_10_EXP + 2]; /* Enough for any integer that is finite as a double. */
    int count, point;
} decimal;

static decimal from_digits(bool negative, uint64_t digits, int exponent) {
    decimal number = {.negative = negative && digits};
    if (!digits) return number;
    for (; digits % 10 == 0; digits /= 10) exponent++;
    number.count = snprintf(number.digits, sizeof number.digits, "%" PRIu64, digits);
    number.point = number.count + exponent;
    return number;
}

static decimal from_integer(int64_t value) {
    return from_digits(value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

/* The fewest digits that read back as the same double. Only they are read, so the locale's point does not matter. */
static decimal from_double(double value) {
    char text[40];
    int places = -1;
    do snprintf(text, sizeof text, "%.*e", ++places, value);
    while (places < DBL_DECIMAL_DIG - 1 && strtod(text, NULL) != value);
    uint64_t digits = 0;
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') digits = digits * 10 + (uint64_t)(*at - '0');
    return from_digits(value < 0, digits, (int)strtol(at + 1, NULL, 10) - places);
}

static decimal from_long_integer(const char *text) {
    decimal number = {.negative = *text == '-'};
    number.count = number.point = snprintf(number.digits, sizeof number.digits, "%s", text + number.negative);
    while (number.digits[number.count - 1] == '0') number.count--;
    return number;
}

/* Of a number that is finite. */
static decimal from_json(json_object *number) {
    if (rmt_json_long_integer(number)) return from_long_integer(rmt_json_long_integer(number));
    if (json_object_is_type(number, json_type_double)) return from_double(json_object_get_double(number));
    int64_t value = json_object_get_int64(number);
    return value < 0 ? from_integer(value) : from_digits(false, json_object_get_uint64(number), 0);
}

/* Counting from the first digit, which is number 0. */
static uint32_t digit_at(const decimal *number, int index) {
    return index >= 0 && index < number->count ? (uint8_t)number->digits[index] : '0';
}

/* ---- Numerals ---- */

static rmt_term digits(rmt_terms *pool, uint32_t min, uint32_t max) {
    return rmt_term_repeat(pool, rmt_term_range(pool, '0', '9'), min, max);
}

static rmt_term maybe(rmt_terms *pool, rmt_term term) { return rmt_term_repeat(pool, term, 0, 1); }

static rmt_term fraction(rmt_terms *pool) {
    return maybe(pool, rmt_term_then(pool, RMT_LITERAL(pool, "."), digits(pool, 1, RMT_UNBOUNDED)));
}

static rmt_term zeros(rmt_terms *pool) { return rmt_term_repeat(pool, RMT_LITERAL(pool, "0"), 0, RMT_UNBOUNDED); }
static rmt_term nonzero(rmt_terms *pool) { return rmt_term_range(pool, '1', '9'); }

rmt_term rmt_term_numeral(rmt_terms *pool, rmt_numeral_form form) {
    rmt_term minus = maybe(pool, RMT_LITERAL(pool, "-")), zero = RMT_LITERAL(pool, "0");
    rmt_term positive = rmt_term_then(pool, nonzero(pool), digits(pool, 0, RMT_UNBOUNDED));
    if (form == RMT_NUMERAL_WHOLE) return rmt_term_either(pool, rmt_term_then(pool, minus, positive), zero);
    rmt_term size = rmt_term_then(pool, rmt_term_either(pool, positive, zero), fraction(pool));
    rmt_term exponent =
        RMT_TERMS(pool, rmt_term_one_of(pool, "eE"), maybe(pool, rmt_term_one_of(pool, "+-")), digits(pool, 1, 3));
    if (form == RMT_NUMERAL_ANY) size = rmt_term_then(pool, size, maybe(pool, exponent));
    if (form == RMT_NUMERAL_SCIENTIFIC)
        size = rmt_term_either(pool, RMT_TERMS(pool, nonzero(pool), fraction(pool), exponent), size);
    return rmt_term_then(pool, minus, size);
}

/* ---- Bounds ----
 * Each function gives texts above the bound, or with `or_equal` at it too. Most pay no heed to its sign. */

typedef rmt_term comparison(rmt_terms *pool, decimal bound, bool or_equal);

/* The bound's digit and then `same`, or a greater one and then `greater`. */
static rmt_term digit_above(rmt_terms *pool, uint32_t digit, rmt_term same, rmt_term greater) {
    return rmt_term_either(pool, rmt_term_then(pool, rmt_term_character(pool, digit), same),
                           rmt_term_then(pool, rmt_term_range(pool, digit + 1, '9'), greater));
}

static rmt_term decimal_above(rmt_terms *pool, decimal bound, bool or_equal) {
    rmt_term any = digits(pool, 0, RMT_UNBOUNDED), any_fraction = fraction(pool);
    rmt_term term = or_equal ? any : RMT_TERMS(pool, zeros(pool), nonzero(pool), any);
    for (int i = bound.count - 1; i >= bound.point; i--) term = digit_above(pool, digit_at(&bound, i), term, any);
    term = rmt_term_then(pool, RMT_LITERAL(pool, "."), term);
    if (or_equal && bound.count <= bound.point) term = maybe(pool, term);
    uint32_t places = bound.point > 1 ? (uint32_t)bound.point : 1;
    for (uint32_t after = 0; after < places; after++)
        term = digit_above(pool, digit_at(&bound, bound.point - 1 - (int)after), term,
                           rmt_term_then(pool, digits(pool, after, after), any_fraction));
    return rmt_term_either(pool, RMT_TERMS(pool, nonzero(pool), digits(pool, places, RMT_UNBOUNDED), any_fraction),
                           term);
}

/* This one heeds the sign. */
static rmt_term signed_above(rmt_terms *pool, comparison *size_above, decimal bound, bool or_equal) {
    if (!bound.negative && (bound.count || !or_equal)) return size_above(pool, bound, or_equal);
    rmt_term smaller = rmt_term_not(pool, size_above(pool, bound, !or_equal));
    return rmt_term_either(pool, rmt_term_then(pool, RMT_LITERAL(pool, "-"), smaller),
                           size_above(pool, (decimal){0}, true));
}

static rmt_term exponent_above(rmt_terms *pool, decimal bound, bool or_equal) {
    return RMT_TERMS(pool, maybe(pool, RMT_LITERAL(pool, "+")), zeros(pool), decimal_above(pool, bound, or_equal));
}

static rmt_term scientific_above(rmt_terms *pool, decimal bound, bool or_equal) {
    rmt_term plain = decimal_above(pool, bound, or_equal), e = rmt_term_one_of(pool, "eE");
    rmt_term start = RMT_TERMS(pool, nonzero(pool), fraction(pool), e);
    if (!bound.count) return rmt_term_either(pool, rmt_term_then(pool, start, RMT_ANYTHING), plain);
    decimal exponent = from_integer(bound.point - 1);
    bound.point = 1;
    rmt_term by_exponent = rmt_term_then(pool, start, signed_above(pool, exponent_above, exponent, false));
    rmt_term by_digits =
        RMT_TERMS(pool, decimal_above(pool, bound, or_equal), e, signed_above(pool, exponent_above, exponent, true));
    return rmt_term_either(pool, by_digits, rmt_term_either(pool, by_exponent, plain));
}

/* What a bound implies of the length of a whole numeral. A search for a multiple needs it to give up in good time. */
static rmt_term length_within(rmt_terms *pool, decimal bound, bool upper) {
    if (bound.negative == upper) return RMT_ANYTHING;
    rmt_term other_sign = rmt_term_then(pool, upper ? RMT_LITERAL(pool, "-") : digits(pool, 1, 1), RMT_ANYTHING);
    uint32_t length = (bound.point > 1 ? (uint32_t)bound.point : 1) + bound.negative;
    return rmt_term_either(pool, rmt_term_repeat(pool, RMT_ANY_CHARACTER, 0, length), other_sign);
}

rmt_term rmt_term_bound(rmt_terms *pool, rmt_numeral_form form, json_object *limit, bool upper, bool exclusive) {
    if (!isfinite(json_object_get_double(limit)))
        return rmt_terms_fail(pool, RAMET_ERR_LIMIT, "a number of the schema is past the range of a double");
    decimal bound = from_json(limit);
    if (exclusive && form != RMT_NUMERAL_WHOLE) {
        /* 0.99999999999999999999 is below 1, but not once it has been read as a double. */
        double inside = nextafter(json_object_get_double(limit), upper ? -INFINITY : INFINITY);
        if (!isfinite(inside)) return RMT_NOTHING;
        bound = from_double(inside);
        exclusive = false;
    }
    comparison *size_above = form == RMT_NUMERAL_SCIENTIFIC ? scientific_above : decimal_above;
    rmt_term term = upper            ? rmt_term_not(pool, signed_above(pool, size_above, bound, exclusive))
                    : bound.negative ? signed_above(pool, size_above, bound, !exclusive)
                                     : size_above(pool, bound, !exclusive); /* With no minus sign, even for -0.0. */
    return form == RMT_NUMERAL_WHOLE ? rmt_term_both(pool, term, length_within(pool, bound, upper)) : term;
}

/* ---- Multiples ----
 * With the point moved right until the divisor is whole, a numeral must be whole too, and leave no remainder. */

typedef struct {
    uint32_t remainder; /* Of the digits so far. */
    uint32_t places;    /* Of the fraction, that are still to come before the moved point. */
    bool in_fraction;
} division;

enum { MAX_PLACES = 127 };

static uint32_t pack(division d) { return d.remainder << 8 | d.places << 1 | d.in_fraction; }
static division unpack(uint32_t bits) { return (division){bits >> 8, bits >> 1 & MAX_PLACES, bits & 1}; }

rmt_term rmt_term_multiple(rmt_terms *pool, json_object *divisor) {
    decimal number = isfinite(json_object_get_double(divisor)) ? from_json(divisor) : (decimal){0};
    if (number.negative || !number.count)
        return rmt_terms_fail(pool, RAMET_ERR_FORMAT, "\"multipleOf\" must be above 0, and finite");
    uint32_t whole = 0, places = number.count > number.point ? (uint32_t)(number.count - number.point) : 0;
    uint32_t limit = places ? RMT_GRAMMAR_MAX_DECIMAL_DIVISOR : RMT_GRAMMAR_MAX_WHOLE_DIVISOR;
    for (int i = 0; i < number.point + (int)places && whole <= limit; i++)
        whole = whole * 10 + digit_at(&number, i) - '0';
    if (whole > limit || places > MAX_PLACES)
        return rmt_terms_fail(pool, RAMET_ERR_LIMIT,
                              "\"multipleOf\" is past the limit of %u without its point, or of %d places", limit,
                              MAX_PLACES);
    return rmt_term_make(pool, RMT_TERM_MULTIPLE, 0, 0, whole, pack((division){.places = places}));
}

bool rmt_multiple_is_whole(const rmt_term_node *node) {
    division d = unpack(node->y);
    for (; d.places; d.places--) d.remainder = d.remainder * 10 % node->x;
    return !d.remainder;
}

uint32_t rmt_multiple_shortest(const rmt_term_node *node) {
    division d = unpack(node->y);
    uint32_t count = 0;
    for (uint64_t scale = 1; (node->x - d.remainder * scale % node->x) % node->x >= scale; scale *= 10) count++;
    return count > d.places ? count - d.places : 0;
}

rmt_term rmt_derive_multiple(rmt_terms *pool, rmt_term_node node, uint32_t code, rmt_alike *alike) {
    division d = unpack(node.y);
    d.in_fraction |= rmt_alike_is(alike, '.', code);
    for (uint32_t digit = 0; digit < 10; digit++) {
        if (!rmt_alike_is(alike, '0' + digit, code)) continue;
        if (d.in_fraction && !d.places)
            return digit ? RMT_NOTHING : rmt_term_make(pool, node.kind, 0, 0, node.x, node.y);
        d.remainder = (d.remainder * 10 + digit) % node.x;
        d.places -= d.in_fraction;
    }
    return rmt_term_make(pool, RMT_TERM_MULTIPLE, 0, 0, node.x, pack(d));
}
