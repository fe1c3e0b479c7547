#include "tensor/experts/routing.h"

static size_t expert_count(const rmt_call *call) { return call->node->inputs[RMT_EXPERT_SCORES]->type.width; }

/* The last of those with the lowest score. */
static size_t weakest(const rmt_expert_choice *choices, size_t count, const float *scores) {
    size_t found = 0;
    for (size_t i = 1; i < count; i++)
        if (scores[choices[i].expert] <= scores[choices[found].expert]) found = i;
    return found;
}

/* A better expert goes to the end, which keeps the ids in order, and distinct even if scores are NaN. */
static void keep_best(rmt_expert_choice *choices, size_t count, const float *scores, size_t experts) {
    for (size_t i = 0; i < count; i++) choices[i].expert = (uint32_t)i;
    size_t loser = weakest(choices, count, scores);
    for (size_t expert = count; expert < experts; expert++) {
        if (!(scores[expert] > scores[choices[loser].expert])) continue;
        memmove(&choices[loser], &choices[loser + 1], (count - 1 - loser) * sizeof *choices);
        choices[count - 1].expert = (uint32_t)expert;
        loser = weakest(choices, count, scores);
    }
}

void rmt_choose_experts(const rmt_call *call, const rmt_routing *routing, size_t row) {
    const rmt_kernels *kernels = call->kernels;
    const rmt_mixture *how = &call->node->attributes.mixture;
    const float *scores = rmt_row(call->inputs[RMT_EXPERT_SCORES], row);
    rmt_expert_choice *choices = routing->choices + row * how->chosen;
    keep_best(choices, how->chosen, scores, expert_count(call));

    float weights[RMT_MAX_EXPERTS], unused[RMT_MAX_EXPERTS], highest = kernels->max(scores, expert_count(call));
    for (size_t i = 0; i < how->chosen; i++) weights[i] = scores[choices[i].expert];
    float total = kernels->exp_sum(weights, weights, highest, how->chosen);
    if (how->weighting == RMT_SOFTMAX_OF_ALL) total = kernels->exp_sum(unused, scores, highest, expert_count(call));
    for (size_t i = 0; i < how->chosen; i++) choices[i].weight = weights[i] / total;
}

/* A counting sort. */
void rmt_order_visits(const rmt_call *call, rmt_routing *routing) {
    size_t chosen = call->node->attributes.mixture.chosen, experts = expert_count(call), next[RMT_MAX_EXPERTS];
    memset(next, 0, experts * sizeof *next);
    for (size_t i = 0; i < call->rows * chosen; i++) next[routing->choices[i].expert]++;

    routing->band_count = 0;
    for (size_t expert = 0, first = 0; expert < experts; expert++) {
        size_t end = first + next[expert];
        next[expert] = first;
        for (; first < end; first = rmt_min(first + RMT_BAND, end))
            routing->bands[routing->band_count++] = (rmt_visit_band){expert, first, rmt_min(RMT_BAND, end - first)};
    }
    rmt_expert_choice *choice = routing->choices;
    for (size_t row = 0; row < call->rows; row++)
        for (size_t i = 0; i < chosen; i++, choice++) {
            choice->visit = next[choice->expert]++;
            routing->visits[choice->visit] = (rmt_visit){(uint32_t)row, choice->weight};
        }
}
