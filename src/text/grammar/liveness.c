/* Whether a term matches any text at all. Asking this after every byte is what rules out dead ends. */
#include "text/grammar/derive.h"

/* A walk over the classes of characters from `next` to `last`. */
typedef struct {
    rmt_term term;
    uint32_t next, last;
    uint64_t seen[2];
} class_walk;

static bool next_derivative(rmt_terms *pool, class_walk *walk, rmt_term *derivative) {
    while (walk->next < 0x80 && rmt_ascii_has(walk->seen, walk->next)) walk->next++;
    if (walk->next >= RMT_FIRST_SURROGATE && walk->next <= RMT_LAST_SURROGATE) walk->next = RMT_LAST_SURROGATE + 1;
    if (walk->next > walk->last || !rmt_terms_spend(pool, 1)) return false;
    rmt_alike alike = RMT_ALL_ALIKE;
    *derivative = rmt_derive(pool, walk->term, walk->next, &alike);
    if (walk->next >= 0x80) walk->next = (uint32_t)rmt_min(alike.high, walk->last) + 1;
    for (size_t i = 0; i < 2; i++) walk->seen[i] |= alike.ascii[i];
    return true;
}

bool rmt_term_starts_in(rmt_terms *pool, rmt_term term, uint32_t low, uint32_t high) {
    class_walk walk = {.term = term, .next = low, .last = high};
    for (rmt_term derivative; next_derivative(pool, &walk, &derivative);)
        if (rmt_term_is_live(pool, derivative)) return true;
    return false;
}

/* ---- Intersections and complements, whose parts do not tell: a search for a match ---- */

typedef struct {
    rmt_term term;
    uint32_t parent; /* Its index among the visits. */
} visit;

typedef struct {
    RMT_VECTOR(visit) visits;
    RMT_VECTOR(uint32_t) waiting;
} search;

static void enqueue(rmt_terms *pool, search *s, rmt_term term, uint32_t parent) {
    if (rmt_vector_push(&s->waiting, (uint32_t)s->visits.count) && rmt_vector_push(&s->visits, (visit){term, parent}))
        rmt_node(pool, term)->liveness = RMT_SEARCHED;
    else rmt_terms_out_of_memory(pool);
}

/* Whether a derivative is known to live. If not, they all wait, with the one that is nearest to a match on top. */
static bool expand(rmt_terms *pool, search *s, uint32_t index) {
    class_walk walk = {.term = s->visits.items[index].term, .last = RMT_LAST_CHARACTER};
    uint32_t nearest = RMT_UNBOUNDED;
    for (rmt_term derivative; next_derivative(pool, &walk, &derivative);) {
        const rmt_term_node *node = rmt_node(pool, derivative);
        if (node->liveness == RMT_LIVE) return true;
        if (node->liveness != RMT_UNDECIDED) continue;
        enqueue(pool, s, derivative, index);
        if (node->shortest <= nearest || !rmt_terms_ok(pool)) {
            nearest = node->shortest;
        } else {
            uint32_t *top = &s->waiting.items[s->waiting.count - 1], best = top[-1];
            top[-1] = *top;
            *top = best;
        }
    }
    return false;
}

static bool find_match(rmt_terms *pool, rmt_term term) {
    search s = {0};
    enqueue(pool, &s, term, 0);
    bool found = false;
    uint32_t index = 0;
    while (!found && s.waiting.count && rmt_terms_ok(pool))
        found = expand(pool, &s, index = s.waiting.items[--s.waiting.count]);
    for (size_t i = 0; i < s.visits.count; i++)
        rmt_node(pool, s.visits.items[i].term)->liveness = found || !rmt_terms_ok(pool) ? RMT_UNDECIDED : RMT_DEAD;
    for (; found && index && rmt_terms_ok(pool); index = s.visits.items[index].parent)
        rmt_node(pool, s.visits.items[index].term)->liveness = RMT_LIVE;
    rmt_free(s.visits.items);
    rmt_free(s.waiting.items);
    return found;
}

/* ---- Any term ---- */

static bool decide(rmt_terms *pool, rmt_term term) {
    rmt_term_node node = *rmt_node(pool, term);
    switch (node.kind) {
    case RMT_TERM_SEQUENCE:
        for (; node.kind == RMT_TERM_SEQUENCE && node.liveness == RMT_UNDECIDED; node = *rmt_node(pool, term)) {
            if (!rmt_term_is_live(pool, node.first)) return false;
            term = node.second;
        }
        return rmt_term_is_live(pool, term);
    case RMT_TERM_CHOICE:
        while (term)
            if (rmt_term_is_live(pool, rmt_term_take_option(pool, &term))) return true;
        return false;
    case RMT_TERM_BOTH:
    case RMT_TERM_NOT:
    case RMT_TERM_MULTIPLE: return find_match(pool, term);
    case RMT_TERM_ESCAPE: return rmt_escape_is_live(pool, node);
    default: return rmt_term_is_live(pool, node.first);
    }
}

bool rmt_term_is_live(rmt_terms *pool, rmt_term term) {
    if (rmt_node(pool, term)->liveness == RMT_UNDECIDED && rmt_terms_enter(pool)) {
        bool live = decide(pool, term);
        rmt_terms_leave(pool);
        if (rmt_terms_ok(pool)) rmt_node(pool, term)->liveness = live ? RMT_LIVE : RMT_DEAD;
    }
    return rmt_node(pool, term)->liveness == RMT_LIVE;
}

/* ---- Rules: the least fixed point ---- */

static void decide_unless_it_calls(rmt_terms *pool, rmt_term term) {
    if (!(rmt_node(pool, term)->holds & RMT_HAS_CALL)) rmt_term_is_live(pool, term);
}

/* Whether anything new was learned of the term. */
static bool revise(rmt_terms *pool, rmt_term term) {
    rmt_term_node before = *rmt_node(pool, term);
    if (!(before.holds & RMT_HAS_CALL) || before.nullable) return false;
    decide_unless_it_calls(pool, before.kind == RMT_TERM_CALL ? pool->rules.items[before.x].body : before.first);
    decide_unless_it_calls(pool, before.second);
    rmt_term_node *node = rmt_node(pool, term);
    rmt_term_describe(pool, node);
    return node->nullable || node->liveness != before.liveness;
}

void rmt_terms_settle(rmt_terms *pool) {
    size_t count = pool->rules.count ? pool->nodes.count : 0;
    for (bool learned = true; learned && rmt_terms_spend(pool, count / 8);) {
        learned = false;
        for (rmt_term term = 0; term < count; term++) learned |= revise(pool, term);
    }
    for (rmt_term term = 0; term < count; term++) {
        rmt_term_node *node = rmt_node(pool, term);
        if (node->holds & RMT_HAS_CALL && node->liveness == RMT_UNDECIDED) node->liveness = RMT_DEAD;
    }
}
