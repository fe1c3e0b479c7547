/* The order with the fewest multiplications, outer products included, by dynamic programming over sets of terms. */
#include "tensor/einsum/einsum.h"

#include <math.h>

typedef uint32_t term_set; /* A bit for each term, and the one above them for the output. */

typedef struct {
    term_set holders;
    double length;
} edge;

typedef struct {
    double cost;
    term_set part; /* It is contracted last with the rest of the set. */
} best_split;

typedef struct {
    edge *edges, *inner; /* Those that end within the set at hand. */
    size_t edge_count;
    best_split *best; /* By set. */
} search;

static void list_edges(search *s, const rmt_network *network) {
    for (size_t label = 0; label < network->label_count; label++) {
        term_set holders = 0;
        for (size_t i = 0; i < network->count; i++)
            holders |= (term_set)(rmt_einsum_axis_of(&network->terms[i], label) < network->terms[i].rank) << i;
        if (network->holders[label] > (uint32_t)__builtin_popcount(holders)) holders |= 1U << network->count;
        s->edges[s->edge_count++] = (edge){holders, (double)network->lengths[label]};
    }
}

static best_split split(const search *s, term_set set) {
    double size = 1;
    size_t inner_count = 0;
    for (const edge *e = s->edges; e < s->edges + s->edge_count; e++) {
        if (!(e->holders & set)) continue;
        if (e->holders & ~set) size *= e->length;
        else s->inner[inner_count++] = *e;
    }
    term_set others = set ^ 1U << (31 - __builtin_clz(set)); /* All but the last, so that ties go from left to right. */
    best_split best = {INFINITY, others};
    for (term_set part = others; part; part = (part - 1) & others) {
        term_set rest = set ^ part;
        double before = s->best[part].cost + s->best[rest].cost, last = size;
        if (before >= best.cost) continue;
        for (const edge *e = s->inner; e < s->inner + inner_count; e++)
            if (e->holders & part && e->holders & rest) last *= e->length;
        if (before + last < best.cost) best = (best_split){before + last, part};
    }
    return best;
}

/* Writes the pairs that contract `set`, and gives the number of its term. */
static int64_t write_pairs(const search *s, term_set set, int64_t **order, int64_t *next) {
    if (!(set & (set - 1))) return __builtin_ctz(set);
    int64_t a = write_pairs(s, s->best[set].part, order, next),
            b = write_pairs(s, set ^ s->best[set].part, order, next);
    *(*order)++ = a;
    *(*order)++ = b;
    return (*next)++;
}

bool rmt_order_optimally(ramet_exec *exec, const rmt_network *network, int64_t *order) {
    term_set all = (1U << network->count) - 1;
    search s = {.edges = rmt_scratch(exec, network->label_count, sizeof *s.edges),
                .inner = rmt_scratch(exec, network->label_count, sizeof *s.inner),
                .best = rmt_scratch(exec, all + 1, sizeof *s.best)};
    if (!s.edges || !s.inner || !s.best) return false;
    list_edges(&s, network);
    for (term_set set = 1; set <= all; set++) s.best[set] = set & (set - 1) ? split(&s, set) : (best_split){0};
    write_pairs(&s, all, &order, &(int64_t){(int64_t)network->count});
    return true;
}
