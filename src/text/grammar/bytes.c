/* Terms are about characters, and tokens about bytes. This reads UTF-8 a byte at a time.
 *
 * A PARTIAL term waits for y more bytes of a character whose bits so far make x, and then derives `first` by it. If x
 * is SETTLED, every ending gives the same derivative, and `first` is that already. */
#include "text/grammar/derive.h"

#define SETTLED UINT32_MAX

/* `bits` are those of a character that lacks `missing` bytes. It must be at least `least`, or it would be overlong. */
static rmt_term narrow(rmt_terms *pool, rmt_term term, uint32_t bits, uint32_t missing, uint32_t least) {
    uint32_t low = bits << 6 * missing, high = low + (1U << 6 * missing) - 1;
    bool all_valid =
        low >= least && high <= RMT_LAST_CHARACTER && (high < RMT_FIRST_SURROGATE || low > RMT_LAST_SURROGATE);
    if (all_valid) {
        rmt_alike alike = RMT_ALL_ALIKE;
        rmt_term derivative = rmt_term_if_live(pool, rmt_derive(pool, term, low, &alike));
        if (alike.high >= high)
            return missing && derivative ? rmt_term_make(pool, RMT_TERM_PARTIAL, derivative, 0, SETTLED, missing)
                                         : derivative;
    }
    if (!rmt_term_starts_in(pool, term, (uint32_t)rmt_max(low, least), (uint32_t)rmt_min(high, RMT_LAST_CHARACTER)))
        return RMT_NOTHING;
    return rmt_term_make(pool, RMT_TERM_PARTIAL, term, 0, bits, missing);
}

static uint32_t least_character(uint32_t continuations) {
    return continuations == 1 ? 0x80 : continuations == 2 ? 0x800 : 0x10000;
}

static rmt_term continue_character(rmt_terms *pool, rmt_term_node node, uint8_t byte) {
    if ((byte & 0xC0) != 0x80) return RMT_NOTHING;
    if (node.x == SETTLED)
        return node.y == 1 ? node.first : rmt_term_make(pool, RMT_TERM_PARTIAL, node.first, 0, SETTLED, node.y - 1);
    return narrow(pool, node.first, node.x << 6 | (byte & 0x3FU), node.y - 1, least_character(node.y));
}

rmt_term rmt_derive_byte(rmt_terms *pool, rmt_term term, uint8_t byte, rmt_alike *alike) {
    if (rmt_node(pool, term)->kind == RMT_TERM_PARTIAL) return continue_character(pool, *rmt_node(pool, term), byte);
    if (byte < 0x80) return rmt_term_if_live(pool, rmt_derive(pool, term, byte, alike));
    if (byte < 0xC2 || byte > 0xF4) return RMT_NOTHING;
    uint32_t missing = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
    return narrow(pool, term, byte & 0x3FU >> missing, missing, least_character(missing));
}

rmt_term rmt_derive_bytes(rmt_terms *pool, rmt_term term, const char *bytes, size_t size) {
    for (size_t i = 0; i < size && term; i++) term = rmt_derive_byte(pool, term, (uint8_t)bytes[i], &RMT_ALL_ALIKE);
    return term;
}

rmt_term rmt_derive_control(rmt_terms *pool, rmt_term term, int32_t token) {
    return rmt_term_if_live(pool, rmt_derive(pool, term, RMT_FIRST_CONTROL + (uint32_t)token, &RMT_ALL_ALIKE));
}
