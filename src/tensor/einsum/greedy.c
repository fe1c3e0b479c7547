/* An order for many terms: the cheapest of several trials.
 *
 * One goes from left to right, which suits a network that was written as a sweep. The others always contract the pair
 * that shrinks the network most, the later ones with seeded noise in that judgement. Trials stop once they have taken
 * about as long as the best order will. */
#include "tensor/einsum/einsum.h"

#include <math.h>

enum { MOST_TRIALS = 256, MULTIPLICATIONS_PER_LOOK = 64, MOST_LOOKS = 1 << 26 };

typedef struct {
    double size;
    size_t partner; /* The best among earlier terms; the term itself if there is none. */
    bool is_linked; /* They share a label. */
    double score;   /* Lower is better. */
} prospect;

typedef struct {
    rmt_network network; /* A copy, which a trial uses up. */
    prospect *prospects; /* By term. */
    bool *marked;        /* By label. */
    int64_t *order;
    double reward, noise; /* The weight of the sizes that go away, and how far that of the result is scattered. */
    uint64_t seed;
    size_t looks; /* At a pair, in all trials. */
} search;

/* In [0, 1). */
static double uniform(search *s) {
    s->seed = s->seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(s->seed >> 11) * 0x1p-53;
}

static bool is_better(const prospect *a, const prospect *b) {
    return a->is_linked != b->is_linked ? a->is_linked : a->score < b->score;
}

/* The labels of the term whose size is given are marked. Terms that share none come last, and the smallest first. */
static prospect judge(search *s, double size, size_t partner) {
    const rmt_einsum_term *other = &s->network.terms[partner];
    prospect p = {size, partner, false, size * s->prospects[partner].size};
    for (size_t i = 0; i < other->rank; i++) {
        uint32_t label = other->labels[i];
        if (!s->marked[label]) continue;
        double length = (double)s->network.lengths[label];
        p.score /= s->network.holders[label] > 2 ? length : length * length;
        p.is_linked = true;
    }
    if (p.is_linked) p.score = p.score * (1 + s->noise * uniform(s)) - s->reward * (size + s->prospects[partner].size);
    return p;
}

static void find_partner(search *s, size_t index) {
    const rmt_einsum_term *term = &s->network.terms[index];
    prospect best = {1, index, false, INFINITY};
    for (size_t i = 0; i < term->rank; i++) {
        s->marked[term->labels[i]] = true;
        best.size *= (double)s->network.lengths[term->labels[i]];
    }
    for (size_t other = index; other--;) {
        if (s->network.terms[other].is_spent) continue;
        prospect p = judge(s, best.size, other);
        if (best.partner == index || is_better(&p, &best)) best = p;
    }
    for (size_t i = 0; i < term->rank; i++) s->marked[term->labels[i]] = false;
    s->prospects[index] = best;
    s->looks += index;
}

/* The term with the best prospect. One whose partner is spent looks again only when it comes to the top. */
static size_t choose(search *s) {
    for (;;) {
        size_t best = s->network.count - 1;
        for (size_t i = best; i--;)
            if (!s->network.terms[i].is_spent && s->prospects[i].partner != i &&
                is_better(&s->prospects[i], &s->prospects[best]))
                best = i;
        if (!s->network.terms[s->prospects[best].partner].is_spent) return best;
        find_partner(s, best);
    }
}

/* Gives the cost of the order that it writes, or gives up at `bound`. */
static double run_trial(search *s, const rmt_network *start, bool is_sweep, double bound) {
    size_t count = s->network.count = start->count;
    memcpy(s->network.terms, start->terms, count * sizeof *start->terms);
    memcpy(s->network.holders, start->holders, start->label_count * sizeof *start->holders);
    double cost = 0;
    for (size_t step = 0, known = 0; step + 1 < count && cost < bound; step++) {
        size_t a = step ? s->network.count - 1 : 0, b = step + 1;
        if (!is_sweep) {
            while (known < s->network.count) find_partner(s, known++);
            b = choose(s), a = s->prospects[b].partner;
        }
        s->order[2 * step] = (int64_t)a, s->order[2 * step + 1] = (int64_t)b;
        cost += rmt_network_join(&s->network, a, b);
    }
    return cost;
}

bool rmt_order_greedily(ramet_exec *exec, const rmt_network *network, int64_t *order) {
    size_t count = network->count, order_bytes = 2 * (count - 1) * sizeof *order;
    search s = {.network = *network, .reward = 1};
    if (!(s.network.terms = rmt_scratch(exec, 2 * count, sizeof *s.network.terms)) ||
        !(s.network.holders = rmt_scratch(exec, network->label_count, sizeof *s.network.holders)) ||
        !(s.prospects = rmt_scratch(exec, 2 * count, sizeof *s.prospects)) ||
        !(s.marked = rmt_scratch(exec, network->label_count, sizeof *s.marked)) ||
        !(s.order = rmt_scratch(exec, order_bytes, 1)))
        return false;
    memset(s.marked, 0, network->label_count * sizeof *s.marked);
    double best = INFINITY;
    for (size_t trial = 0; trial < MOST_TRIALS && s.looks < MOST_LOOKS; trial++) {
        if (trial > 1) s.reward = 4 * uniform(&s) * uniform(&s), s.noise = uniform(&s) * uniform(&s);
        double cost = run_trial(&s, network, trial == 0, best);
        if (cost < best) best = cost, memcpy(order, s.order, order_bytes);
        if ((double)s.looks * MULTIPLICATIONS_PER_LOOK >= best) break;
    }
    return best < INFINITY ||
           rmt_einsum_refuse(exec, RAMET_ERR_LIMIT, "every order that was tried for the %zu operands overflows", count);
}
