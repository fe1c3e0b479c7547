/* The ops of a mixture of experts, and their attributes.
 *
 *   stack      a constant for each expert, all of one shape
 *   experts(x, scores, gate, up, down, gate bias?, up bias?, down bias?)
 *              the weighted sum, over the experts with a row's highest scores, of down(f(gate(x)) * up(x)). The weights
 *              are stacks. There are three biases or none, each one vector with an expert's after another's. Of equal
 *              scores the first wins
 *
 *   packed_experts   the same, with packed stacks */
#ifndef RMT_TENSOR_EXPERTS_H
#define RMT_TENSOR_EXPERTS_H

#include "kernels/kernels.h"
#include "kernels/stored.h"

enum { RMT_MAX_EXPERTS = 1 << 10 };

/* The inputs. Each bias is RMT_EXPERT_MATRICES after its matrix. */
enum { RMT_EXPERT_X, RMT_EXPERT_SCORES, RMT_EXPERT_GATE, RMT_EXPERT_UP, RMT_EXPERT_DOWN, RMT_EXPERT_MATRICES = 3 };

typedef struct {
    const rmt_stored *matrices; /* In the graph's arena. */
    size_t count;
} rmt_stack;

typedef struct {
    size_t chosen; /* How many experts a row has. */
    enum { RMT_SOFTMAX_OF_CHOSEN, RMT_SOFTMAX_OF_ALL } weighting;

    rmt_activation activation;
    /* Unless `slope` is 0, these replace the activation: with g = min(gate, limit), and u = up held within the limit on
     * both sides, an expert's hidden row is g * sigmoid(slope * g) * (u + offset). */
    float slope, offset, limit;
} rmt_mixture;

#endif
