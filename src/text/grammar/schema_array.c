/* The arrays that a schema allows. */
#include "text/grammar/schema.h"

/* The schemas of the first items, one each. Before the 2020 draft they were a list under "items". */
static json_object *prefix_of(const rmt_schema_part *part) {
    json_object *items = part->constant ? part->json : rmt_part_get(part, "items");
    return json_object_is_type(items, json_type_array) ? items : rmt_part_get(part, "prefixItems");
}

static size_t prefix_length(const rmt_schema_part *part) {
    return prefix_of(part) ? json_object_array_length(prefix_of(part)) : 0;
}

static rmt_term item_at(rmt_schema_compiler *c, const rmt_conjunction *all, size_t index) {
    rmt_conjunction item = {0};
    for (const rmt_schema_part *part = all->parts; part < all->parts + all->count; part++) {
        json_object *others = rmt_part_get(part, "items");
        if (json_object_is_type(others, json_type_array)) others = rmt_part_get(part, "additionalItems");
        if (index >= prefix_length(part)) {
            if (others) rmt_conjunction_add(c, &item, others, -1);
        } else if (part->constant) {
            rmt_conjunction_add_constant(c, &item, json_object_array_get_idx(part->json, index));
        } else {
            rmt_conjunction_add(c, &item, json_object_array_get_idx(prefix_of(part), index), -1);
        }
    }
    return rmt_schema_value(c, &item);
}

rmt_term rmt_schema_array(rmt_schema_compiler *c, const rmt_conjunction *all) {
    rmt_terms *pool = c->pool;
    rmt_range counts = rmt_conjunction_counts(c, all, "minItems", "maxItems");
    uint32_t listed = 1; /* How many items are spelled out. The first always is, as it has no comma. */
    bool unique = false;
    for (const rmt_schema_part *part = all->parts; part < all->parts + all->count; part++) {
        uint32_t length = (uint32_t)prefix_length(part);
        listed = (uint32_t)rmt_max(listed, length);
        unique |= json_object_get_boolean(rmt_part_get(part, "uniqueItems"));
        if (part->constant)
            counts = (rmt_range){(uint32_t)rmt_max(counts.low, length), (uint32_t)rmt_min(counts.high, length)};
    }
    if (counts.low > counts.high) return RMT_NOTHING;
    if (unique && counts.high > 1)
        return rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED, "the schema keyword \"uniqueItems\" cannot be enforced");
    listed = (uint32_t)rmt_min(listed, counts.high);

    rmt_term bracket = RMT_LITERAL(pool, "]"), close = rmt_term_then(pool, c->space, bracket);
    rmt_term rest = listed ? close : bracket;
    if (counts.high > listed) {
        rmt_term more = rmt_term_then(pool, c->comma, item_at(c, all, listed));
        more = rmt_term_repeat(pool, more, counts.low > listed ? counts.low - listed : 0,
                               counts.high == RMT_UNBOUNDED ? RMT_UNBOUNDED : counts.high - listed);
        rest = rmt_term_then(pool, more, close);
    }
    for (uint32_t i = listed; i-- > 0 && rmt_terms_ok(pool);) {
        rest = RMT_TERMS(pool, i ? c->comma : RMT_EMPTY, item_at(c, all, i), rest);
        if (i >= counts.low) rest = rmt_term_either(pool, rest, i ? close : bracket);
    }
    return RMT_TERMS(pool, RMT_LITERAL(pool, "["), c->space, rest);
}
