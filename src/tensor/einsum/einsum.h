/* The stages of an einsum: an equation is bound to shapes, becomes a network of terms, is ordered, and is written down
 * as a plan. All memory is the innermost scope's, and false or NULL means that the exec has failed. */
#ifndef RMT_TENSOR_EINSUM_EINSUM_H
#define RMT_TENSOR_EINSUM_EINSUM_H

#include "tensor/core/tensor.h"

#define rmt_einsum_refuse(exec, status, ...) (rmt_exec_report((exec), (status), "einsum", __VA_ARGS__), false)

/* An equation that fits its operands. Labels are numbered from 0, with those under an ellipsis spelled out. */
typedef struct {
    size_t label_count;
    int64_t *lengths; /* By label. */
    size_t *axes;     /* The label of each axis of each operand, one operand after another. */
    size_t *output, output_rank;
} rmt_binding;

bool rmt_einsum_tokens(ramet_exec *exec, const char *subscripts, const int64_t **tokens, size_t *count);
bool rmt_einsum_bind(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands, size_t count,
                     rmt_binding *out);

/* Terms have no axes of length 1, so one with more labels than this would not fit in memory. */
enum { RMT_TERM_RANK = 64 };

typedef struct {
    size_t rank;
    uint32_t labels[RMT_TERM_RANK]; /* No two are the same. */
    bool is_spent;
} rmt_einsum_term;

typedef struct {
    rmt_einsum_term *terms; /* With room for the result of every contraction. */
    size_t count, label_count;
    const int64_t *lengths;
    uint32_t *holders; /* By label: how many terms that are not spent have it, the output among them. At least 2. */
} rmt_network;

/* The place of `label` in `term`, or its rank. */
static inline size_t rmt_einsum_axis_of(const rmt_einsum_term *term, size_t label) {
    size_t axis = 0;
    while (axis < term->rank && term->labels[axis] != label) axis++;
    return axis;
}

/* Spends two terms and appends their contraction, whose labels are in the order of ramet_contract's axes. Gives the
 * multiplications that it takes, or infinity, and then leaves the network unusable, if it has too many labels. */
double rmt_network_join(rmt_network *network, size_t a, size_t b);

/* Both fill `order` with a pair for each contraction, and leave the network as it is. */
enum { RMT_MOST_OPTIMAL = 12 };
bool rmt_order_optimally(ramet_exec *exec, const rmt_network *network, int64_t *order);
bool rmt_order_greedily(ramet_exec *exec, const rmt_network *network, int64_t *order);

/* A plan is a tensor of i64: the cost as rmt_double_param has it, the order, and then the instructions. */
enum { RMT_PLAN_COST, RMT_PLAN_ORDER };
typedef struct {
    int64_t kind, term; /* It sets that term. All but a contraction read it too. */
    int64_t count, params[];
} rmt_instruction;
enum {
    RMT_PLAN_RESHAPE,
    RMT_PLAN_PERMUTE,
    RMT_PLAN_DIAGONAL,
    RMT_PLAN_SUM,
    RMT_PLAN_CONTRACT /* Each term's paired axes, the two terms, and how many of the pairs are batch axes. */
};

ramet_tensor *rmt_einsum_plan(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands,
                              size_t count);

#endif
