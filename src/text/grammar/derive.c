/* Brzozowski's derivatives, remembered for each term and class of characters. */
#include "text/grammar/derive.h"

#include "text/grammar/number.h"

static bool wide_has(const rmt_terms *pool, rmt_term tree, uint32_t code, rmt_alike *alike) {
    uint32_t low = 0, high = UINT32_MAX;
    while (tree && code >= 0x80) {
        const rmt_term_node *node = rmt_node(pool, tree);
        if (code < node->x) {
            high = node->x - 1, tree = node->first;
        } else if (code > node->y) {
            low = node->y + 1, tree = node->second;
        } else {
            low = node->x, high = node->y;
            break;
        }
    }
    if (low > alike->low) alike->low = low;
    if (high < alike->high) alike->high = high;
    return tree && code >= 0x80;
}

/* Only the head is looked into, so the depth of a parser's stack costs nothing. */
static rmt_term derive_sequence(rmt_terms *pool, rmt_term rest, uint32_t code, rmt_alike *alike) {
    size_t base = pool->stack.count;
    for (bool reached = true; reached && rest > RMT_EMPTY;) {
        rmt_term head = rmt_term_take_head(pool, &rest);
        rmt_term option = rmt_term_then(pool, rmt_derive(pool, head, code, alike), rest);
        if (option) rmt_term_push(pool, option);
        reached = rmt_node(pool, head)->nullable;
    }
    return rmt_term_pop_choice(pool, base);
}

static rmt_term derive_choice(rmt_terms *pool, rmt_term rest, uint32_t code, rmt_alike *alike) {
    size_t base = pool->stack.count;
    while (rest && rmt_terms_spend(pool, 1)) {
        rmt_term option = rmt_derive(pool, rmt_term_take_option(pool, &rest), code, alike);
        if (option) rmt_term_push(pool, option);
    }
    return rmt_term_pop_choice(pool, base);
}

static rmt_term derive_repeat(rmt_terms *pool, rmt_term_node node, uint32_t code, rmt_alike *alike) {
    rmt_term rest = rmt_derive(pool, node.first, code, alike);
    if (!rest) return RMT_NOTHING;
    uint32_t min = node.nullable ? 0 : node.x - 1, max = node.y == RMT_UNBOUNDED ? RMT_UNBOUNDED : node.y - 1;
    return rmt_term_then(pool, rest, rmt_term_repeat(pool, node.first, min, max));
}

/* ---- Rules ----
 * A left-recursive rule needs its own derivative X to find it. So X is put in as an unknown, which can only end up at
 * the front of a term. That gives X = X again | start, and by Arden's lemma X = start again*. */

typedef struct {
    rmt_term again, start;
} equation;

static equation collect(rmt_terms *pool, rmt_term term, rmt_term unknown) {
    if (term == unknown) return (equation){.again = RMT_EMPTY};
    rmt_term_node node = *rmt_node(pool, term);
    if (!(node.holds & RMT_HAS_PENDING) || node.kind == RMT_TERM_PENDING || !rmt_terms_enter(pool))
        return (equation){.start = term};
    equation sum = {0};
    if (node.kind == RMT_TERM_SEQUENCE) {
        equation front = collect(pool, node.first, unknown);
        sum = (equation){rmt_term_then(pool, front.again, node.second), rmt_term_then(pool, front.start, node.second)};
    }
    while (node.kind == RMT_TERM_CHOICE && term) {
        equation option = collect(pool, rmt_term_take_option(pool, &term), unknown);
        sum.again = rmt_term_either(pool, option.again, sum.again);
        sum.start = rmt_term_either(pool, option.start, sum.start);
    }
    rmt_terms_leave(pool);
    return sum;
}

static rmt_term derive_call(rmt_terms *pool, uint32_t number, uint32_t code, rmt_alike *alike) {
    rmt_term_rule *rule = &pool->rules.items[number];
    rmt_term unknown = rmt_term_make(pool, RMT_TERM_PENDING, 0, 0, number, 0);
    if (rule->deriving) return unknown;
    rule->deriving = true;
    equation sum = collect(pool, rmt_derive(pool, rule->body, code, alike), unknown);
    rule->deriving = false;
    return rmt_term_then(pool, sum.start, rmt_term_repeat(pool, sum.again, 0, RMT_UNBOUNDED));
}

/* ---- Any term ---- */

static rmt_term derive_anew(rmt_terms *pool, rmt_term term, uint32_t code, rmt_alike *alike) {
    rmt_term_node node = *rmt_node(pool, term);
    switch (node.kind) {
    case RMT_TERM_SEQUENCE: return derive_sequence(pool, term, code, alike);
    case RMT_TERM_CHOICE: return derive_choice(pool, term, code, alike);
    case RMT_TERM_REPEAT: return derive_repeat(pool, node, code, alike);
    case RMT_TERM_CALL: return derive_call(pool, node.x, code, alike);
    case RMT_TERM_MULTIPLE: return rmt_derive_multiple(pool, node, code, alike);
    case RMT_TERM_QUOTED: return rmt_derive_quoted(pool, node.first, code, alike);
    case RMT_TERM_ESCAPE: return rmt_derive_escape(pool, node, code, alike);
    case RMT_TERM_OPENING:
        return rmt_alike_is(alike, ' ', code) ? node.first : rmt_derive(pool, node.first, code, alike);
    case RMT_TERM_BOTH: {
        rmt_term first = rmt_derive(pool, node.first, code, alike);
        return first ? rmt_term_both(pool, first, rmt_derive(pool, node.second, code, alike)) : RMT_NOTHING;
    }
    case RMT_TERM_NOT:
        if (!wide_has(pool, rmt_node(pool, RMT_ANY_CHARACTER)->first, code, alike) && code >= 0x80) return RMT_NOTHING;
        return rmt_term_not(pool, rmt_derive(pool, node.first, code, alike));
    default: return RMT_NOTHING;
    }
}

static const rmt_term_edge *find_edge(const rmt_terms *pool, const rmt_term_node *node, uint32_t code) {
    for (uint32_t next = code < 0x80 ? node->ascii_edges : node->wide_edge; next;) {
        const rmt_term_edge *edge = &pool->edges.items[next - 1];
        const rmt_alike *on = &edge->characters;
        if (code < 0x80 ? rmt_ascii_has(on->ascii, code) : code >= on->low && code <= on->high) return edge;
        next = edge->next;
    }
    return NULL;
}

/* Beyond ASCII a term can have thousands of classes, so only the latest is kept. That is enough to derive a shared part
 * once for each character, which is what keeps ambiguity polynomial. */
static void keep_edge(rmt_terms *pool, rmt_term term, uint32_t code, rmt_term_edge edge) {
    if (!rmt_terms_ok(pool) || rmt_node(pool, edge.target)->holds & RMT_HAS_PENDING) return;
    uint32_t *list = code < 0x80 ? &rmt_node(pool, term)->ascii_edges : &rmt_node(pool, term)->wide_edge;
    edge.next = code < 0x80 ? *list : 0;
    if (code >= 0x80 && *list) pool->edges.items[*list - 1] = edge;
    else if (rmt_vector_push(&pool->edges, edge)) *list = (uint32_t)pool->edges.count;
    else rmt_terms_out_of_memory(pool);
}

rmt_term rmt_derive(rmt_terms *pool, rmt_term term, uint32_t code, rmt_alike *alike) {
    const rmt_term_node *node = rmt_node(pool, term);
    if (term <= RMT_EMPTY) return RMT_NOTHING;
    if (node->kind == RMT_TERM_ASCII) return rmt_alike_split(alike, node->ascii, code) ? RMT_EMPTY : RMT_NOTHING;
    if (node->kind == RMT_TERM_WIDE) return wide_has(pool, term, code, alike) ? RMT_EMPTY : RMT_NOTHING;
    if (node->kind == RMT_TERM_SEQUENCE && rmt_node(pool, node->first)->kind == RMT_TERM_ASCII) /* Literal text. */
        return rmt_alike_split(alike, rmt_node(pool, node->first)->ascii, code) ? node->second : RMT_NOTHING;

    const rmt_term_edge *known = find_edge(pool, node, code);
    rmt_term_edge edge = known ? *known : (rmt_term_edge){.characters = RMT_ALL_ALIKE};
    if (!known && rmt_terms_enter(pool)) {
        edge.target = derive_anew(pool, term, code, &edge.characters);
        rmt_terms_leave(pool);
        keep_edge(pool, term, code, edge);
    }
    for (size_t i = 0; i < 2; i++) alike->ascii[i] &= edge.characters.ascii[i];
    if (edge.characters.low > alike->low) alike->low = edge.characters.low;
    if (edge.characters.high < alike->high) alike->high = edge.characters.high;
    return edge.target;
}
