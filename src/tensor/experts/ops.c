/* The rows of the ops that experts.h describes. */
#include "tensor/core/tensor.h"
#include "tensor/experts/routing.h"

#include <math.h>

static ramet_status shape_stack(rmt_node *node, ramet_error *err) {
    const rmt_stack *stack = &node->attributes.stack;
    RMT_DEMAND(stack->count, "it is empty");
    if (stack->count > RMT_MAX_EXPERTS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "there are %zu experts; the limit is %d", stack->count, RMT_MAX_EXPERTS);
    rmt_node first = {.attributes.stored = stack->matrices[0]};
    RMT_TRY(rmt_shape_constant(&first, err));
    node->type = first.type;
    for (size_t i = 1; i < stack->count; i++)
        RMT_DEMAND(stack->matrices[i].rows == node->type.rows && stack->matrices[i].depth == node->type.width,
                   "matrix %zu is unlike the first", i);
    return RAMET_OK;
}

/* 0 if it is no stack. */
static size_t stack_height(const rmt_node *node) {
    if (node->op == RMT_OP_PACKED) return node->attributes.packed.stacked;
    return node->op == RMT_OP_STACK ? node->attributes.stack.count : 0;
}

static ramet_status shape_experts(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 2, err));
    size_t experts = node->inputs[RMT_EXPERT_SCORES]->type.width, chosen = node->attributes.mixture.chosen;
    size_t width = node->inputs[RMT_EXPERT_X]->type.width, inner = node->inputs[RMT_EXPERT_GATE]->type.rows;
    RMT_DEMAND(chosen && chosen <= experts, "%zu of %zu experts cannot be chosen", chosen, experts);
    for (size_t i = RMT_EXPERT_GATE; i <= RMT_EXPERT_DOWN; i++) {
        const rmt_node *stack = node->inputs[i], *bias = node->inputs[i + RMT_EXPERT_MATRICES];
        size_t rows = i == RMT_EXPERT_DOWN ? width : inner, depth = i == RMT_EXPERT_DOWN ? inner : width;
        RMT_DEMAND(stack_height(stack) == experts && stack->type.rows == rows && stack->type.width == depth,
                   "input %zu is not %zu matrices of shape [%zu, %zu]", i, experts, rows, depth);
        RMT_DEMAND(!bias == !node->inputs[RMT_EXPERT_GATE + RMT_EXPERT_MATRICES] &&
                       (!bias || (rmt_is_vector(bias) && bias->type.width == experts * rows)),
                   "input %zu does not have %zu biases of %zu", i, experts, rows);
    }
    return rmt_shape_like_first(node, err);
}

/* ---- For tensors, every expert meets every row, and most have a weight of 0 ---- */

/* [tokens, experts] */
static ramet_tensor *expert_weights(ramet_exec *exec, const rmt_mixture *how, ramet_tensor *scores) {
    ramet_tensor *ranks = ramet_argsort(exec, ramet_argsort(exec, scores, 1, true), 1, false);
    ramet_tensor *is_chosen = ramet_less(exec, ranks, ramet_scalar(exec, RAMET_I64, (double)how->chosen));
    if (how->weighting == RMT_SOFTMAX_OF_CHOSEN)
        return ramet_softmax(exec, ramet_where(exec, is_chosen, scores, rmt_scalar_like(exec, scores, -INFINITY)), 1);
    return ramet_where(exec, is_chosen, ramet_softmax(exec, scores, 1), rmt_scalar_like(exec, scores, 0));
}

/* [experts, tokens, width] */
static ramet_tensor *by_each(ramet_exec *exec, const rmt_node *node, ramet_tensor *const *x, size_t input,
                             ramet_tensor *rows) {
    ramet_tensor *product = ramet_matmul(exec, rows, ramet_matrix_transpose(exec, x[input]));
    if (!node->inputs[input + RMT_EXPERT_MATRICES]) return product;
    ramet_tensor *biases = ramet_reshape(exec, x[input + RMT_EXPERT_MATRICES], RAMET_LIST(x[input]->shape[0], 1, -1));
    return ramet_add(exec, product, biases);
}

static ramet_tensor *hidden_rows(ramet_exec *exec, const rmt_mixture *how, ramet_tensor *gate, ramet_tensor *up) {
    if (!gate || !up) return NULL;
    const rmt_node activate = {.attributes.activation = how->activation};
    if (how->slope == 0) return ramet_multiply(exec, RMT_OP_ACTIVATE->ragged.meaning(exec, &activate, &gate), up);
    ramet_tensor *limit = rmt_scalar_like(exec, gate, how->limit);
    gate = ramet_minimum(exec, gate, limit);
    up = ramet_add(exec, ramet_clip(exec, up, ramet_negative(exec, limit), limit),
                   rmt_scalar_like(exec, up, how->offset));
    return ramet_multiply(exec, ramet_multiply(exec, gate, up), ramet_sigmoid(exec, rmt_scale(exec, gate, how->slope)));
}

RMT_MEANING(experts) {
    const rmt_mixture *how = &node->attributes.mixture;
    ramet_tensor *gate = by_each(exec, node, x, RMT_EXPERT_GATE, x[RMT_EXPERT_X]);
    ramet_tensor *up = by_each(exec, node, x, RMT_EXPERT_UP, x[RMT_EXPERT_X]);
    ramet_tensor *results = by_each(exec, node, x, RMT_EXPERT_DOWN, hidden_rows(exec, how, gate, up));
    ramet_tensor *weights = ramet_matrix_transpose(exec, expert_weights(exec, how, x[RMT_EXPERT_SCORES]));
    return ramet_sum(exec, ramet_multiply(exec, results, ramet_expand_dims(exec, weights, 2)), RAMET_LIST(0), false);
}

RMT_KEY(stack_key, (uintptr_t)a->stack.matrices, a->stack.count)
RMT_KEY(mixture_key, a->mixture.chosen, a->mixture.weighting, a->mixture.activation, rmt_float_bits(a->mixture.slope),
        rmt_float_bits(a->mixture.offset), rmt_float_bits(a->mixture.limit))

RMT_DEFINE_OP(RMT_OP_STACK, "stack_constants", 0, 0, .ragged = {shape_stack, .key = stack_key});
RMT_DEFINE_OP(RMT_OP_EXPERTS, "experts", 5, 8, .ragged = {shape_experts, .meaning = experts, mixture_key});
RMT_DEFINE_OP(RMT_OP_PACKED_EXPERTS, "packed_experts", 5, 8,
              .ragged = {shape_experts, rmt_run_experts, rmt_scratch_experts, .key = mixture_key});
