/* The rows of the ops that ops.h describes. Add, mul and sigmoid are with the other elementwise ops. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"

#include <math.h>

/* Defines what a plain op means for tensors, whose inputs are `x[]`. An activation is
 * [tokens, width], ids are [tokens], and a constant of one row is a vector. */
#define MEANING(name)                                                                                                  \
    static ramet_tensor *name(ramet_exec *exec, const rmt_node *node __attribute__((unused)), ramet_tensor *const *x)

static ramet_tensor *as_matrix(ramet_exec *exec, ramet_tensor *constant) {
    return constant->rank == 2 ? constant : ramet_expand_dims(exec, constant, 0);
}

/* From [tokens, width] to [tokens, runs, length], and back to the shape of `like`. */
static ramet_tensor *in_runs(ramet_exec *exec, ramet_tensor *x, int64_t length) {
    return ramet_reshape(exec, x, RAMET_LIST(x->shape[0], x->shape[1] / length, length));
}
static ramet_tensor *shaped_like(ramet_exec *exec, ramet_tensor *x, const ramet_tensor *like) {
    return ramet_reshape(exec, x, like->shape, like->rank);
}

MEANING(slice) {
    int64_t start = (int64_t)node->attributes.slice.start;
    return ramet_slice(exec, x[0], 1, start, start + (int64_t)node->attributes.slice.width, 1);
}

MEANING(gather) { return ramet_take(exec, as_matrix(exec, x[0]), x[1], 0); }

MEANING(linear) { return ramet_matmul(exec, x[0], ramet_matrix_transpose(exec, as_matrix(exec, x[1]))); }

MEANING(rms_norm) {
    ramet_tensor *runs = in_runs(exec, x[0], x[1]->shape[0]);
    runs = ramet_rms_norm(exec, runs, RAMET_LIST(-1), node->attributes.norm.epsilon);
    return shaped_like(exec, ramet_multiply(exec, runs, x[1]), x[0]);
}

MEANING(sinusoid) {
    ramet_tensor *angles = ramet_multiply(exec, ramet_expand_dims(exec, x[0], 1), x[1]);
    return node->attributes.is_sine ? ramet_sin(exec, angles) : ramet_cos(exec, angles);
}

MEANING(rotary) {
    int64_t pairs = x[1]->shape[1];
    bool interleaved = node->attributes.rotary.interleaved;
    ramet_tensor *heads = in_runs(exec, x[0], (int64_t)node->attributes.rotary.head_size);
    ramet_tensor *cos = ramet_expand_dims(exec, x[1], 1), *sin = ramet_expand_dims(exec, x[2], 1);
    ramet_tensor *a = ramet_slice(exec, heads, 2, 0, interleaved ? 2 * pairs : pairs, interleaved ? 2 : 1);
    ramet_tensor *b = ramet_slice(exec, heads, 2, interleaved ? 1 : pairs, 2 * pairs, interleaved ? 2 : 1);
    ramet_tensor *turned[] = {ramet_subtract(exec, ramet_multiply(exec, a, cos), ramet_multiply(exec, b, sin)),
                              ramet_add(exec, ramet_multiply(exec, b, cos), ramet_multiply(exec, a, sin))};
    int64_t side_by_side = interleaved ? 3 : 2;
    for (size_t i = 0; i < 2; i++) turned[i] = ramet_expand_dims(exec, turned[i], side_by_side);
    ramet_tensor *parts[] = {ramet_reshape(exec, ramet_concatenate(exec, turned, 2, side_by_side),
                                           RAMET_LIST(x[0]->shape[0], -1, 2 * pairs)),
                             ramet_slice(exec, heads, 2, 2 * pairs, INT64_MAX, 1)};
    return shaped_like(exec, ramet_concatenate(exec, parts, 2, 2), x[0]);
}

/* [KV heads, the heads that share each, tokens, head size] */
static ramet_tensor *by_head(ramet_exec *exec, ramet_tensor *x, int64_t kv_heads, int64_t head_size) {
    return ramet_permute(exec, ramet_reshape(exec, x, RAMET_LIST(x->shape[0], kv_heads, -1, head_size)),
                         RAMET_LIST(1, 2, 0, 3));
}

MEANING(attention) {
    int64_t tokens = x[0]->shape[0], kv_heads = (int64_t)node->attributes.attention.kv_heads;
    int64_t head_size = x[1]->shape[1] / kv_heads;
    double scale = node->attributes.attention.scale;
    ramet_tensor *q =
        rmt_scale(exec, by_head(exec, x[0], kv_heads, head_size), scale != 0 ? scale : 1 / sqrt((double)head_size));
    ramet_tensor *k = by_head(exec, x[1], kv_heads, head_size), *v = by_head(exec, x[2], kv_heads, head_size);
    ramet_tensor *future = ramet_triu(exec, ramet_full(exec, x[0]->dtype, RAMET_LIST(tokens, tokens), -INFINITY), 1);
    ramet_tensor *scores = ramet_add(exec, ramet_matmul(exec, q, ramet_matrix_transpose(exec, k)), future);
    ramet_tensor *mixed = ramet_matmul(exec, ramet_softmax(exec, scores, -1), v);
    return shaped_like(exec, ramet_permute(exec, mixed, RAMET_LIST(2, 0, 1, 3)), x[0]);
}

RMT_DEFINE_OP(RMT_OP_INPUT, "input", 0, 0, .ragged.shape = rmt_shape_input);
RMT_DEFINE_OP(RMT_OP_CONSTANT, "constant", 0, 0, .ragged.shape = rmt_shape_constant);
RMT_DEFINE_OP(RMT_OP_SLICE, "slice", 1, 1, .ragged = {rmt_shape_slice, .meaning = slice});
RMT_DEFINE_OP(RMT_OP_GATHER, "gather_rows", 2, 2, .ragged = {rmt_shape_gather, .meaning = gather});
RMT_DEFINE_OP(RMT_OP_LINEAR, "linear", 2, 2, .ragged = {rmt_shape_linear, .meaning = linear});
RMT_DEFINE_OP(RMT_OP_RMS_NORM, "rms_norm", 2, 2,
              .ragged = {rmt_shape_rms_norm, rmt_run_rms_norm, rmt_scratch_rms_norm, rms_norm});
RMT_DEFINE_OP(RMT_OP_SINUSOID, "sinusoid", 2, 2, .ragged = {rmt_shape_sinusoid, rmt_run_sinusoid, .meaning = sinusoid});
RMT_DEFINE_OP(RMT_OP_ROTARY, "rotary", 3, 3, .ragged = {rmt_shape_rotary, rmt_run_rotary, .meaning = rotary});
RMT_DEFINE_OP(RMT_OP_ATTENTION, "attention", 3, 3,
              .ragged = {rmt_shape_attention, rmt_run_attention, rmt_scratch_attention, attention});
RMT_DEFINE_OP(RMT_OP_PACKED, "packed", 0, 0, .ragged.shape = rmt_shape_packed);
RMT_DEFINE_OP(RMT_OP_TAKE_ROWS, "take_rows", 2, 2, .ragged = {rmt_shape_take_rows, .run = rmt_run_take_rows});
RMT_DEFINE_OP(RMT_OP_QUANTIZE, "quantize", 1, 1, .ragged = {rmt_shape_quantize, .run = rmt_run_quantize});
RMT_DEFINE_OP(RMT_OP_PACKED_GATHER, "packed_gather", 2, 2, .ragged = {rmt_shape_gather, .run = rmt_run_packed_gather});
RMT_DEFINE_OP(RMT_OP_PACKED_LINEAR, "packed_linear", 2, 4,
              .ragged = {rmt_shape_packed_linear, .run = rmt_run_packed_linear});
