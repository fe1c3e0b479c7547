/* What contracting two terms does to a network. */
#include "tensor/einsum/einsum.h"

#include <math.h>

static bool append(rmt_einsum_term *term, uint32_t label) {
    if (term->rank == RMT_TERM_RANK) return false;
    term->labels[term->rank++] = label;
    return true;
}

double rmt_network_join(rmt_network *network, size_t a, size_t b) {
    rmt_einsum_term *sides[] = {&network->terms[a], &network->terms[b]}, *result = &network->terms[network->count++];
    result->rank = 0, result->is_spent = false, sides[0]->is_spent = sides[1]->is_spent = true;
    double cost = 1;
    for (size_t i = 0; i < sides[0]->rank; i++) {
        uint32_t label = sides[0]->labels[i];
        if (rmt_einsum_axis_of(sides[1], label) == sides[1]->rank) continue;
        cost *= (double)network->lengths[label];
        if (--network->holders[label] > 1) append(result, label);
    }
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < sides[side]->rank; i++) {
            uint32_t label = sides[side]->labels[i];
            if (rmt_einsum_axis_of(sides[!side], label) < sides[!side]->rank) continue;
            cost *= (double)network->lengths[label];
            if (!append(result, label)) return INFINITY;
        }
    return cost;
}
