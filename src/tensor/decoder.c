/* The rows of the ops that ops.h describes. Add and mul are with the other elementwise ops. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"

#include <math.h>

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

RMT_MEANING(slice) {
    int64_t start = (int64_t)node->attributes.slice.start;
    return ramet_slice(exec, x[0], 1, start, start + (int64_t)node->attributes.slice.width, 1);
}

RMT_MEANING(gather) { return ramet_take(exec, as_matrix(exec, x[0]), x[1], 0); }

RMT_MEANING(linear) { return ramet_matmul(exec, x[0], ramet_matrix_transpose(exec, as_matrix(exec, x[1]))); }

RMT_MEANING(scale) { return rmt_scale(exec, x[0], node->attributes.factor); }

static ramet_tensor *capped(ramet_exec *exec, ramet_tensor *x, double cap) {
    return rmt_scale(exec, ramet_tanh(exec, rmt_scale(exec, x, 1 / cap)), cap);
}

RMT_MEANING(soft_cap) { return capped(exec, x[0], node->attributes.factor); }

RMT_MEANING(activate) {
    static ramet_tensor *(*const functions[])(ramet_exec *, ramet_tensor *) = {
        [RMT_SILU] = ramet_silu, [RMT_GELU] = ramet_gelu,       [RMT_GELU_TANH] = ramet_gelu_tanh,
        [RMT_RELU] = ramet_relu, [RMT_SIGMOID] = ramet_sigmoid, [RMT_TANH] = ramet_tanh};
    return functions[node->attributes.activation](exec, x[0]);
}

RMT_MEANING(layer_norm) {
    ramet_tensor *runs = in_runs(exec, x[0], x[1]->shape[0]);
    runs = ramet_layer_norm(exec, runs, RAMET_LIST(-1), node->attributes.norm.epsilon);
    runs = ramet_multiply(exec, runs, x[1]);
    return shaped_like(exec, node->inputs[2] ? ramet_add(exec, runs, x[2]) : runs, x[0]);
}

/* The sequence is whole, so the length of the first input says all that its values would. */
RMT_MEANING(by_length) {
    ramet_tensor *chosen = x[(size_t)x[0]->shape[0] > node->attributes.long_after ? 2 : 1];
    return ramet_broadcast_to(exec, chosen, RAMET_LIST(x[0]->shape[0], (int64_t)node->type.width));
}

RMT_MEANING(rms_norm) {
    ramet_tensor *runs = in_runs(exec, x[0], x[1]->shape[0]);
    runs = ramet_rms_norm(exec, runs, RAMET_LIST(-1), node->attributes.norm.epsilon);
    return shaped_like(exec, ramet_multiply(exec, runs, x[1]), x[0]);
}

RMT_MEANING(sinusoid) {
    ramet_tensor *angles = ramet_multiply(exec, ramet_expand_dims(exec, x[0], 1), x[1]);
    return node->attributes.is_sine ? ramet_sin(exec, angles) : ramet_cos(exec, angles);
}

RMT_MEANING(rotary) {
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
    ramet_tensor *parts[] = {
        ramet_reshape(exec, ramet_concat(exec, turned, 2, side_by_side), RAMET_LIST(x[0]->shape[0], -1, 2 * pairs)),
        ramet_slice(exec, heads, 2, 2 * pairs, INT64_MAX, 1)};
    return shaped_like(exec, ramet_concat(exec, parts, 2, 2), x[0]);
}

/* [KV heads, the heads that share each, tokens, head size] */
static ramet_tensor *by_head(ramet_exec *exec, ramet_tensor *x, int64_t kv_heads, int64_t head_size) {
    return ramet_permute_dims(exec, ramet_reshape(exec, x, RAMET_LIST(x->shape[0], kv_heads, -1, head_size)),
                              RAMET_LIST(1, 2, 0, 3));
}

/* 0 where a row sees a column, else -infinity. */
static ramet_tensor *mask(ramet_exec *exec, const rmt_attention *how, rmt_dtype dtype, int64_t tokens) {
    ramet_tensor *hidden = ramet_full(exec, dtype, RAMET_LIST(tokens, tokens), -INFINITY);
    int64_t reach = how->window ? (int64_t)rmt_min(how->window, (size_t)tokens) : tokens;
    return ramet_add(exec, ramet_tril(exec, hidden, -reach),
                     ramet_triu(exec, hidden, how->is_bidirectional ? reach : 1));
}

static ramet_tensor *softmax_with_sinks(ramet_exec *exec, ramet_tensor *scores, ramet_tensor *sinks) {
    if (!scores) return NULL;
    const int64_t *shape = scores->shape;
    sinks = ramet_reshape(exec, sinks, RAMET_LIST(shape[0], shape[1], 1, 1));
    ramet_tensor *both[] = {scores, ramet_broadcast_to(exec, sinks, RAMET_LIST(shape[0], shape[1], shape[2], 1))};
    return ramet_slice(exec, ramet_softmax(exec, ramet_concat(exec, both, 2, 3), -1), 3, 0, shape[3], 1);
}

RMT_MEANING(attention) {
    const rmt_attention *how = &node->attributes.attention;
    int64_t kv_heads = (int64_t)how->kv_heads, head_size = x[1]->shape[1] / kv_heads;
    double factor = how->scale != 0 ? how->scale : 1 / sqrt((double)head_size);
    ramet_tensor *q = rmt_scale(exec, by_head(exec, x[0], kv_heads, head_size), factor);
    ramet_tensor *k = by_head(exec, x[1], kv_heads, head_size), *v = by_head(exec, x[2], kv_heads, head_size);
    ramet_tensor *scores = ramet_matmul(exec, q, ramet_matrix_transpose(exec, k));
    if (how->soft_cap != 0) scores = capped(exec, scores, how->soft_cap);
    scores = ramet_add(exec, scores, mask(exec, how, x[0]->dtype, x[0]->shape[0]));
    ramet_tensor *weights = node->inputs[3] ? softmax_with_sinks(exec, scores, x[3]) : ramet_softmax(exec, scores, -1);
    return shaped_like(exec, ramet_permute_dims(exec, ramet_matmul(exec, weights, v), RAMET_LIST(2, 0, 1, 3)), x[0]);
}

static ramet_status place_attention(rmt_node *node, rmt_memory_layout *layout, ramet_error *err) {
    rmt_attention *how = &node->attributes.attention;
    if (how->is_bidirectional) return RAMET_OK;
    rmt_kv_format *group = how->window ? &layout->window : &layout->full;
    size_t head_size = node->type.width / how->heads;
    if (group->heads && head_size != group->head_size)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "layers have heads of both %zu and %zu", group->head_size,
                        head_size);
    group->head_size = head_size;
    how->cache_head = group->heads;
    group->heads += how->kv_heads;
    layout->window_tokens = rmt_max(layout->window_tokens, how->window);
    return RAMET_OK;
}

static ramet_status place_by_length(rmt_node *node, rmt_memory_layout *layout, ramet_error *err) {
    if (layout->long_after && layout->long_after != node->attributes.long_after)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "the model changes after both %zu and %zu tokens",
                        layout->long_after, node->attributes.long_after);
    layout->long_after = node->attributes.long_after;
    return RAMET_OK;
}

static rmt_attribute_key constant_key(const rmt_node *node) {
    rmt_stored_key stored = rmt_stored_key_of(&node->attributes.stored);
    rmt_attribute_key key = {0};
    memcpy(key.words, stored.words, sizeof stored.words);
    return key;
}

RMT_KEY(input_key, a->input)
RMT_KEY(packed_key, (uintptr_t)a->packed.parts[0], (uintptr_t)a->packed.parts[1], (uintptr_t)a->packed.parts[2],
        a->packed.gated, a->packed.layout.bits)
RMT_KEY(slice_key, a->slice.start, a->slice.width)
RMT_KEY(factor_key, rmt_float_bits(a->factor))
RMT_KEY(activation_key, a->activation)
RMT_KEY(norm_key, rmt_float_bits(a->norm.epsilon), a->norm.block)
RMT_KEY(by_length_key, a->long_after)
RMT_KEY(sinusoid_key, a->is_sine)
RMT_KEY(rotary_key, a->rotary.head_size, a->rotary.interleaved)
RMT_KEY(attention_key, a->attention.heads, a->attention.kv_heads, rmt_float_bits(a->attention.scale),
        rmt_float_bits(a->attention.soft_cap), a->attention.window, a->attention.is_bidirectional)
RMT_KEY(product_key, a->product.is_activated, a->product.activation)
RMT_KEY(quantize_key, a->block)

RMT_DEFINE_OP(RMT_OP_INPUT, "input", 0, 0, .ragged = {rmt_shape_input, .key = input_key});
RMT_DEFINE_OP(RMT_OP_CONSTANT, "constant", 0, 0, .ragged = {rmt_shape_constant, .key = constant_key});
RMT_DEFINE_OP(RMT_OP_SLICE, "slice", 1, 1, .ragged = {rmt_shape_slice, .meaning = slice, slice_key});
RMT_DEFINE_OP(RMT_OP_GATHER, "gather_rows", 2, 2, .ragged = {rmt_shape_gather, .meaning = gather});
RMT_DEFINE_OP(RMT_OP_LINEAR, "linear", 2, 2, .ragged = {rmt_shape_linear, .meaning = linear});
RMT_DEFINE_OP(RMT_OP_SCALE, "scale_rows", 1, 1,
              .ragged = {rmt_shape_like_first, rmt_run_scale, NULL, scale, factor_key});
RMT_DEFINE_OP(RMT_OP_SOFT_CAP, "soft_cap", 1, 1,
              .ragged = {rmt_shape_like_first, rmt_run_soft_cap, NULL, soft_cap, factor_key});
RMT_DEFINE_OP(RMT_OP_ACTIVATE, "activate", 1, 1,
              .ragged = {rmt_shape_like_first, rmt_run_activate, NULL, activate, activation_key});
RMT_DEFINE_OP(RMT_OP_RMS_NORM, "rms_norm", 2, 2,
              .ragged = {rmt_shape_norm, rmt_run_norm, rmt_scratch_norm, rms_norm, norm_key});
RMT_DEFINE_OP(RMT_OP_LAYER_NORM, "layer_norm", 2, 3,
              .ragged = {rmt_shape_norm, rmt_run_norm, rmt_scratch_norm, layer_norm, norm_key});
RMT_DEFINE_OP(RMT_OP_BY_LENGTH, "by_length", 3, 3,
              .ragged = {rmt_shape_by_length, rmt_run_by_length, NULL, by_length, by_length_key, place_by_length});
RMT_DEFINE_OP(RMT_OP_SINUSOID, "sinusoid", 2, 2,
              .ragged = {rmt_shape_sinusoid, rmt_run_sinusoid, NULL, sinusoid, sinusoid_key});
RMT_DEFINE_OP(RMT_OP_ROTARY, "rotary", 3, 3, .ragged = {rmt_shape_rotary, rmt_run_rotary, NULL, rotary, rotary_key});
RMT_DEFINE_OP(RMT_OP_ATTENTION, "attention", 3, 4,
              .ragged = {rmt_shape_attention, rmt_run_attention, rmt_scratch_attention, attention, attention_key,
                         place_attention, .crosses_rows = true});
RMT_DEFINE_OP(RMT_OP_PACKED, "packed", 0, 0, .ragged = {rmt_shape_packed, .key = packed_key});
RMT_DEFINE_OP(RMT_OP_TAKE_ROWS, "take_rows", 2, 2, .ragged = {rmt_shape_take_rows, rmt_run_take_rows});
RMT_DEFINE_OP(RMT_OP_QUANTIZE, "quantize", 1, 1, .ragged = {rmt_shape_quantize, rmt_run_quantize, .key = quantize_key});
RMT_DEFINE_OP(RMT_OP_PACKED_GATHER, "packed_gather", 2, 2, .ragged = {rmt_shape_gather, rmt_run_packed_gather});
RMT_DEFINE_OP(RMT_OP_PACKED_LINEAR, "packed_linear", 2, 4,
              .ragged = {rmt_shape_packed_linear, rmt_run_packed_linear, rmt_scratch_low_rank, .key = product_key});
