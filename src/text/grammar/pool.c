/* Where terms are stored, and the limits on making them. */
#include "text/grammar/characters.h"
#include "text/grammar/number.h"

#include <assert.h>
#include <string.h>

enum { FIRST_SLOT_COUNT = 1024 };

/* ---- Failures and limits ---- */

ramet_status rmt_terms_status(const rmt_terms *pool, ramet_error *err) {
    return rmt_terms_ok(pool) ? RAMET_OK : rmt_fail(err, pool->status, "%s", pool->error.message);
}

rmt_term rmt_terms_out_of_memory(rmt_terms *pool) {
    return rmt_terms_fail(pool, RAMET_ERR_MEMORY, "out of memory for a grammar");
}

bool rmt_terms_spend(rmt_terms *pool, size_t work) {
    pool->work += work;
    if (pool->work > RMT_GRAMMAR_MAX_WORK)
        (void)rmt_terms_fail(pool, RAMET_ERR_LIMIT, "the grammar is too complex: the limit is %d steps of work",
                             RMT_GRAMMAR_MAX_WORK);
    return rmt_terms_ok(pool);
}

bool rmt_terms_enter(rmt_terms *pool) {
    if (pool->depth == RMT_GRAMMAR_MAX_RECURSION)
        (void)rmt_terms_fail(pool, RAMET_ERR_LIMIT, "the grammar has too many undecided rules open: the limit is %d",
                             RMT_GRAMMAR_MAX_RECURSION);
    if (!rmt_terms_spend(pool, 1)) return false;
    pool->depth++;
    return true;
}

/* ---- What is known of a term from its parts ---- */

static uint32_t capped(uint64_t length) { return length < RMT_UNBOUNDED ? (uint32_t)length : RMT_UNBOUNDED; }

static void measure(rmt_term_node *node, bool nullable, bool live, uint64_t shortest, uint64_t longest) {
    node->nullable = nullable;
    node->liveness = nullable || live ? RMT_LIVE : RMT_UNDECIDED;
    node->shortest = capped(shortest);
    node->longest = capped(longest);
}

void rmt_term_describe(const rmt_terms *pool, rmt_term_node *node) {
    if (node->kind <= RMT_TERM_ASCII) {
        bool character = node->kind == RMT_TERM_ASCII;
        measure(node, node->kind == RMT_TERM_EMPTY, character, character, character);
        if (node->kind == RMT_TERM_NOTHING) node->liveness = RMT_DEAD;
        return;
    }
    const rmt_term_node *a =
        rmt_node(pool, node->kind == RMT_TERM_CALL ? pool->rules.items[node->x].body : node->first);
    const rmt_term_node *b = rmt_node(pool, node->second);
    bool a_lives = a->liveness == RMT_LIVE, b_lives = b->liveness == RMT_LIVE;
    node->holds = a->holds | b->holds;
    switch ((rmt_term_kind)node->kind) {
    case RMT_TERM_WIDE:
        measure(node, false, true, 1, 1);
        if (node->y >= RMT_FIRST_CONTROL) node->holds = RMT_HAS_CONTROL;
        break;
    case RMT_TERM_SEQUENCE:
        measure(node, a->nullable && b->nullable, a_lives && b_lives, (uint64_t)a->shortest + b->shortest,
                (uint64_t)a->longest + b->longest);
        break;
    case RMT_TERM_CHOICE:
        measure(node, a->nullable || b->nullable, a_lives || b_lives, rmt_min(a->shortest, b->shortest),
                rmt_max(a->longest, b->longest));
        break;
    case RMT_TERM_BOTH:
        measure(node, a->nullable && b->nullable, false, rmt_max(a->shortest, b->shortest),
                rmt_min(a->longest, b->longest));
        break;
    case RMT_TERM_NOT: measure(node, !a->nullable, a->longest != RMT_UNBOUNDED, a->nullable, RMT_UNBOUNDED); break;
    case RMT_TERM_REPEAT:
        measure(node, a->nullable || !node->x, a_lives, (uint64_t)a->shortest * node->x,
                (uint64_t)a->longest * node->y);
        break;
    case RMT_TERM_CALL:
        measure(node, a->nullable, a_lives, 0, RMT_UNBOUNDED);
        node->holds = RMT_HAS_CALL;
        break;
    case RMT_TERM_MULTIPLE:
        measure(node, rmt_multiple_is_whole(node), false, rmt_multiple_shortest(node), RMT_UNBOUNDED);
        break;
    case RMT_TERM_OPENING: measure(node, a->nullable, a_lives, 0, RMT_UNBOUNDED); break;
    default:
        measure(node, false, a_lives && node->kind != RMT_TERM_ESCAPE, 0, RMT_UNBOUNDED);
        if (node->kind == RMT_TERM_PENDING) node->holds = RMT_HAS_PENDING;
        if (node->kind == RMT_TERM_ASSERT) node->holds = RMT_HAS_ASSERT;
    }
}

/* ---- Storing each term once ---- */

/* The node's place in the hash table, which holds RMT_NOTHING if it is new. */
static rmt_term *find_slot(const rmt_terms *pool, const rmt_term_node *node) {
    uint64_t hash = (node->ascii[0] + node->kind) * 0x9E3779B97F4A7C15U;
    hash = ((hash ^ hash >> 32) + node->ascii[1]) * 0xBF58476D1CE4E5B9U;
    hash = (hash ^ hash >> 32) * 0x94D049BB133111EBU >> 32;
    for (;; hash++) {
        rmt_term *slot = &pool->slots[hash & (pool->slot_count - 1)];
        const rmt_term_node *held = rmt_node(pool, *slot);
        if (!*slot ||
            (held->ascii[0] == node->ascii[0] && held->ascii[1] == node->ascii[1] && held->kind == node->kind))
            return slot;
    }
}

static bool make_room(rmt_terms *pool) {
    if (!rmt_vector_reserve(&pool->nodes, pool->nodes.count + 1)) return false;
    if (pool->nodes.count < pool->slot_count / 2) return true;
    size_t count = rmt_max(FIRST_SLOT_COUNT, pool->slot_count * 4);
    rmt_term *slots = rmt_calloc(count, sizeof *slots);
    if (!slots) return false;
    rmt_free(pool->slots);
    pool->slots = slots;
    pool->slot_count = count;
    for (rmt_term term = 1; term < pool->nodes.count; term++) *find_slot(pool, rmt_node(pool, term)) = term;
    return true;
}

rmt_term rmt_term_make(rmt_terms *pool, rmt_term_kind kind, rmt_term first, rmt_term second, uint32_t x, uint32_t y) {
    if (!rmt_terms_spend(pool, 1)) return RMT_NOTHING;
    if (!make_room(pool)) return rmt_terms_out_of_memory(pool);
    rmt_term_node node = {.kind = (uint8_t)kind, .first = first, .second = second, .x = x, .y = y};
    rmt_term *slot = find_slot(pool, &node);
    if (*slot) return *slot;
    if (pool->nodes.count == RMT_GRAMMAR_MAX_TERMS)
        return rmt_terms_fail(pool, RAMET_ERR_LIMIT, "the grammar is too complex: the limit is %d terms",
                              RMT_GRAMMAR_MAX_TERMS);
    rmt_term_describe(pool, &node);
    pool->nodes.items[pool->nodes.count] = node;
    return *slot = (rmt_term)pool->nodes.count++;
}

/* ---- Pools ---- */

void rmt_terms_start(rmt_terms *pool) {
    rmt_term_make(pool, RMT_TERM_NOTHING, 0, 0, 0, 0);
    rmt_term_make(pool, RMT_TERM_EMPTY, 0, 0, 0, 0);
    if (!rmt_terms_ok(pool)) return;
    rmt_term_repeat(pool, rmt_term_range(pool, 0, RMT_LAST_CHARACTER), 0, RMT_UNBOUNDED);
    assert(!rmt_terms_ok(pool) || pool->nodes.count == RMT_ANYTHING + 1);
}

#define CLONE(vector, original)                                                                                        \
    ((vector).count = (vector).capacity = (original).count,                                                            \
     (vector).items = rmt_copy((original).items, (original).count, sizeof *(original).items))

void rmt_terms_clone(rmt_terms *pool, const rmt_terms *original) {
    pool->slot_count = original->slot_count;
    pool->slots = rmt_copy(original->slots, original->slot_count, sizeof *pool->slots);
    if (!pool->slots || !CLONE(pool->nodes, original->nodes) || !CLONE(pool->edges, original->edges) ||
        !CLONE(pool->rules, original->rules))
        rmt_terms_out_of_memory(pool);
}

void rmt_terms_free(rmt_terms *pool) {
    rmt_free(pool->nodes.items);
    rmt_free(pool->edges.items);
    rmt_free(pool->rules.items);
    rmt_free(pool->stack.items);
    rmt_free(pool->slots);
}

rmt_term rmt_terms_import(rmt_terms *pool, const rmt_terms *other, rmt_term term) {
    rmt_term *names = rmt_calloc(other->nodes.count, sizeof *names);
    if (!names) return rmt_terms_out_of_memory(pool);
    for (rmt_term old = 1; old < other->nodes.count; old++) { /* A term's parts come before it. */
        rmt_term_node node = *rmt_node(other, old);
        if (node.kind != RMT_TERM_ASCII) node.first = names[node.first], node.second = names[node.second];
        names[old] = node.kind == RMT_TERM_CALL
                         ? rmt_term_declare(pool)
                         : rmt_term_make(pool, node.kind, node.first, node.second, node.x, node.y);
    }
    for (rmt_term old = 1; old < other->nodes.count; old++)
        if (rmt_node(other, old)->kind == RMT_TERM_CALL)
            rmt_term_define(pool, names[old], names[other->rules.items[rmt_node(other, old)->x].body]);
    term = names[term];
    rmt_free(names);
    return term;
}
