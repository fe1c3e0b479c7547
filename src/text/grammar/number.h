/* JSON numerals, and conditions on their values. A condition means something only when intersected with numerals. */
#ifndef RMT_TEXT_GRAMMAR_NUMBER_H
#define RMT_TEXT_GRAMMAR_NUMBER_H

#include "base/json.h"
#include "text/grammar/term.h"

enum {
    RMT_GRAMMAR_MAX_WHOLE_DIVISOR = 10000000,
    RMT_GRAMMAR_MAX_DECIMAL_DIVISOR = 1000, /* Without its point. */
};

/* Each includes the one before. */
typedef enum {
    RMT_NUMERAL_WHOLE,
    RMT_NUMERAL_DECIMAL,    /* With a fraction. */
    RMT_NUMERAL_SCIENTIFIC, /* Or with an exponent, after one digit before the point that is not 0. */
    RMT_NUMERAL_ANY,
} rmt_numeral_form;

rmt_term rmt_term_numeral(rmt_terms *pool, rmt_numeral_form form);

/* For forms up to the scientific one. `limit` is a JSON number. */
rmt_term rmt_term_bound(rmt_terms *pool, rmt_numeral_form form, json_object *limit, bool upper, bool exclusive);

/* For forms up to the decimal one. */
rmt_term rmt_term_multiple(rmt_terms *pool, json_object *divisor);

/* Of a MULTIPLE term: whether the numeral may end here, and a number of digits that it needs at least. */
bool rmt_multiple_is_whole(const rmt_term_node *node);
uint32_t rmt_multiple_shortest(const rmt_term_node *node);

rmt_term rmt_derive_multiple(rmt_terms *pool, rmt_term_node node, uint32_t code, rmt_alike *alike);

#endif
