/* MoE and QMoE, with the SwiGLU whose gate and up take turns in the rows of one tensor. */
#include "formats/onnx/importer.h"

#include <math.h>

enum { INPUT, SCORES };

/* Where the operator has the parts of one of its two layers. */
typedef struct {
    size_t weights, bias, scales, zeros;
    const char *bits; /* The attribute that overrides the operator's. */
} layer_inputs;

/* All experts' rows, one expert's after another's. */
typedef struct {
    rmt_stored weights;
    const rmt_onnx_constant *biases; /* May be NULL. */
    size_t experts, rows;
} layer;

/* It has `length` elements for each row of each expert. */
static const rmt_onnx_constant *per_row(rmt_onnx_step *step, size_t input, const layer *l, size_t length) {
    const rmt_onnx_constant *tensor = rmt_onnx_constant_at(step, input);
    bool fits = tensor->rank >= 2 && tensor->shape[0] == l->experts && tensor->shape[1] == l->rows &&
                tensor->count == l->experts * l->rows * length && !tensor->transposed;
    (void)rmt_onnx_valid(step, fits, "input %zu is not of shape [%zu, %zu, %zu]", input, l->experts, l->rows, length);
    return tensor;
}

static const void *bytes_per_row(rmt_onnx_step *step, size_t input, const layer *l, size_t length) {
    const rmt_onnx_constant *tensor = per_row(step, input, l, length);
    (void)rmt_onnx_supported(step, tensor->type == RMT_ONNX_UINT8, "input %zu is not uint8", input);
    return tensor->data;
}

static void read_integers(rmt_onnx_step *step, const layer_inputs *at, layer *l) {
    rmt_stored *stored = &l->weights;
    size_t bits = rmt_onnx_size(step, at->bits, 1, rmt_onnx_size(step, "expert_weight_bits", 1, 4));
    size_t block = rmt_onnx_size(step, "block_size", 0, 0);
    if (!rmt_onnx_supported(step, bits == 4 || bits == 8, "%zu bits are not supported", bits) ||
        !rmt_onnx_valid(step, !block || (block >= 16 && !(block & (block - 1)) && stored->depth % block == 0),
                        "block_size %zu is not a power of two from 16 that divides %zu", block, stored->depth))
        return;
    stored->bits = (uint8_t)bits;
    stored->block = block ? block : RMT_MAX_WIDTH; /* Then a row has one scale. */
    stored->row_bytes = rmt_div_up(stored->depth * bits, 8);
    stored->data = bytes_per_row(step, at->weights, l, stored->row_bytes);
    const rmt_onnx_constant *scales = per_row(step, at->scales, l, rmt_stored_blocks(stored));
    stored->scales = scales->data;
    stored->dtype = rmt_onnx_float_type(step, scales);
    if (rmt_onnx_has(step, at->zeros) && rmt_onnx_supported(step, block, "zero points need a block_size"))
        stored->zeros = bytes_per_row(step, at->zeros, l, rmt_div_up(rmt_stored_blocks(stored) * bits, 8));
}

static layer read_layer(rmt_onnx_step *step, const layer_inputs *at, size_t experts, size_t rows, size_t depth) {
    layer l = {{.rows = experts * rows, .depth = depth}, .experts = experts, .rows = rows};
    if (rmt_onnx_has(step, at->bias)) l.biases = per_row(step, at->bias, &l, 1);
    if (at->bits) {
        read_integers(step, at, &l);
        return l;
    }
    const rmt_onnx_constant *weights = per_row(step, at->weights, &l, depth);
    l.weights.data = weights->data;
    l.weights.dtype = rmt_onnx_float_type(step, weights);
    return l;
}

/* Every `stride`th row of each expert, from `first`. */
static rmt_node *emit_stack(rmt_onnx_step *step, const layer *l, size_t first, size_t stride) {
    rmt_stored *matrices = rmt_onnx_allocate(step, l->experts, sizeof *matrices);
    for (size_t i = 0; matrices && i < l->experts; i++)
        matrices[i] = rmt_stored_rows(&l->weights, i * l->rows + first, l->rows / stride, stride);
    return rmt_emit(step->graph, RMT_OP_STACK, .attributes.stack = {matrices, l->experts});
}

static rmt_node *emit_biases(rmt_onnx_step *step, const layer *l, size_t first, size_t stride) {
    rmt_dtype dtype = l->biases ? rmt_onnx_float_type(step, l->biases) : RMT_F32;
    size_t count = l->experts * l->rows / stride;
    float *values = rmt_onnx_allocate(step, count, sizeof *values);
    for (size_t i = 0; values && l->biases && i < count; i++)
        values[i] = rmt_load_float(dtype, l->biases->data, first + i * stride);
    return rmt_emit(step->graph, RMT_OP_CONSTANT,
                    .attributes.stored = {.rows = 1, .depth = count, .data = values, .dtype = RMT_F32});
}

static rmt_mixture read_mixture(rmt_onnx_step *step) {
    bool is_swiglu = rmt_onnx_choice(step, "activation_type", (const char *const[]){"relu", "swiglu", NULL});
    (void)rmt_onnx_supported(step, is_swiglu && rmt_onnx_integer(step, "swiglu_fusion", 0) == 1,
                             "only swiglu with a swiglu_fusion of 1 is supported");
    rmt_onnx_only(step, "use_sparse_mixer", 0);
    rmt_onnx_only(step, "swiglu_limit_after_activation", 0);
    const rmt_onnx_attribute *limit = rmt_onnx_attribute_of(step, "swiglu_limit", RMT_ONNX_REAL);
    rmt_mixture how = {.chosen = rmt_onnx_size(step, "k", 1, 1), .limit = limit ? limit->real : INFINITY};
    how.weighting = rmt_onnx_integer(step, "normalize_routing_weights", 0) ? RMT_SOFTMAX_OF_CHOSEN : RMT_SOFTMAX_OF_ALL;
    how.slope = rmt_onnx_real(step, "activation_alpha", 1);
    how.offset = rmt_onnx_real(step, "activation_beta", 0);
    (void)rmt_onnx_supported(step, how.slope > 0 && how.limit > 0, "activation_alpha and swiglu_limit must be above 0");
    return how;
}

static void import_experts(rmt_onnx_step *step, const layer_inputs *first, const layer_inputs *second) {
    rmt_node *x = rmt_onnx_rows(step, INPUT), *scores = rmt_onnx_flat_rows(step, SCORES);
    rmt_node node = {RMT_OP_EXPERTS, {x, scores}, .attributes.mixture = read_mixture(step)};
    size_t rows = rmt_onnx_constant_at(step, first->weights)->shape[1];
    if (!x || !scores ||
        !RMT_ONNX_CHECK(step, scores->type.width <= RMT_MAX_EXPERTS, RAMET_ERR_LIMIT, "there are over %d experts",
                        RMT_MAX_EXPERTS) ||
        !rmt_onnx_valid(step, rows && rows % 2 == 0 && rows <= RMT_MAX_WIDTH,
                        "its first weights are not pairs of rows"))
        return;
    layer both = read_layer(step, first, scores->type.width, rows, x->type.width);
    layer down = read_layer(step, second, scores->type.width, x->type.width, rows / 2);
    const struct {
        const layer *from;
        size_t first, stride;
    } parts[RMT_EXPERT_MATRICES] = {{&both, 0, 2}, {&both, 1, 2}, {&down, 0, 1}};
    for (size_t i = 0; i < RMT_EXPERT_MATRICES; i++) {
        rmt_node **input = &node.inputs[RMT_EXPERT_GATE + i];
        *input = emit_stack(step, parts[i].from, parts[i].first, parts[i].stride);
        if (both.biases || down.biases)
            input[RMT_EXPERT_MATRICES] = emit_biases(step, parts[i].from, parts[i].first, parts[i].stride);
    }
    step->outputs[0] = rmt_onnx_result(rmt_graph_add(step->graph, &node));
}

static void refuse_inputs(rmt_onnx_step *step, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        (void)rmt_onnx_supported(step, !rmt_onnx_has(step, i), "input %zu is not supported", i);
}

void rmt_import_moe(rmt_onnx_step *step) {
    refuse_inputs(step, 6, 8); /* A third layer. */
    import_experts(step, &(layer_inputs){.weights = 2, .bias = 3}, &(layer_inputs){.weights = 4, .bias = 5});
}

static bool is_for_cuda(const rmt_package *package) {
    const json_object *providers =
        rmt_json_get(rmt_json_get(rmt_onnx_decoder_config(package), "session_options"), "provider_options");
    for (size_t i = 0; json_object_is_type(providers, json_type_array) && i < json_object_array_length(providers); i++)
        if (rmt_json_get(json_object_array_get_idx(providers, i), "cuda")) return true;
    return false;
}

/* The default layout is that of the provider which the file was made for, and only CUDA's is not plain. */
static void expect_plain_weights(rmt_onnx_step *step) {
    enum { BY_PROVIDER = -1 };
    int64_t layout = rmt_onnx_integer(step, "weights_prepacked", BY_PROVIDER);
    (void)rmt_onnx_supported(step, layout == BY_PROVIDER ? !is_for_cuda(step->package) : layout == 0,
                             "weights that are laid out for CUDA (weights_prepacked=%lld) are not supported",
                             (long long)layout);
}

void rmt_import_quantized_moe(rmt_onnx_step *step) {
    rmt_onnx_choice(step, "quant_type", (const char *const[]){"int", NULL});
    expect_plain_weights(step);
    rmt_onnx_integer(step, "accuracy_level", 0); /* Our kernels have one way to multiply. */
    refuse_inputs(step, 8, 11);                  /* A third layer. */
    refuse_inputs(step, 13, 17);                 /* Its zero points, weights apart from the scores, and FP4's scales. */
    import_experts(step, &(layer_inputs){2, 4, 3, 11, "fc1_expert_weight_bits"},
                   &(layer_inputs){5, 7, 6, 12, "fc2_expert_weight_bits"});
}

/* The routed experts' rows, plus the shared one's by its gate. */
void rmt_import_gated_add(rmt_onnx_step *step) {
    rmt_node *shared =
        rmt_emit(step->graph, RMT_OP_WEIGH_ROWS, .inputs = {rmt_onnx_rows(step, 1), rmt_onnx_rows(step, 2)});
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_ADD, .inputs = {rmt_onnx_rows(step, 0), shared}));
}
