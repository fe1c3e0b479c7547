/* Shape rules. Graphs come from untrusted files, so whatever a kernel takes for granted is checked here. */
#include "tensor/call.h"

static bool is_stored(const rmt_node *node) { return node->op == RMT_OP_CONSTANT; }
static bool is_matrix(const rmt_node *node) { return is_stored(node) || node->op == RMT_OP_PACKED; }
bool rmt_is_vector(const rmt_node *node) {
    return is_stored(node) && node->type.rows == 1 && !node->attributes.stored.bits;
}
static bool is_activation(const rmt_node *node) { return !is_matrix(node) && node->type.dtype == RMT_F32; }
static bool is_indices(const rmt_node *node) { return !is_matrix(node) && node->type.dtype == RMT_I32; }

ramet_status rmt_expect_activations(const rmt_node *node, size_t count, ramet_error *err) {
    for (size_t i = 0; i < count; i++)
        RMT_DEMAND(is_activation(node->inputs[i]) && node->inputs[i]->type.rows == node->inputs[0]->type.rows,
                   "input %zu is not a float row for each token", i);
    return RAMET_OK;
}

static ramet_status give(rmt_node *node, rmt_dtype dtype, size_t rows, size_t width) {
    node->type = (rmt_type){dtype, rows, width};
    return RAMET_OK;
}

ramet_status rmt_shape_input(rmt_node *node, ramet_error *err) {
    RMT_DEMAND(node->attributes.input < RMT_INPUT_COUNT, "there is no input %d", (int)node->attributes.input);
    return give(node, RMT_I32, node->attributes.input == RMT_INPUT_WANTED ? RMT_ROWS_WANTED : RMT_ROWS_TOKENS, 1);
}

ramet_status rmt_shape_constant(rmt_node *node, ramet_error *err) {
    const rmt_stored *stored = &node->attributes.stored;
    RMT_DEMAND(stored->rows && stored->depth, "it is empty");
    if (stored->rows > RMT_MAX_WIDTH || stored->depth > RMT_MAX_WIDTH)
        return rmt_fail(err, RAMET_ERR_LIMIT, "its shape is [%zu, %zu]; the limit for a side is %d", stored->rows,
                        stored->depth, RMT_MAX_WIDTH);
    return give(node, RMT_F32, stored->rows, stored->depth);
}

ramet_status rmt_shape_packed(rmt_node *node, ramet_error *err) {
    const rmt_packed *packed = &node->attributes.packed;
    RMT_DEMAND(packed->part_count && (!packed->gated || packed->part_count == 2), "it has %zu parts",
               packed->part_count);
    return give(node, RMT_F32, packed->columns, packed->layout.depth);
}

ramet_status rmt_shape_like_first(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 1, err));
    node->type = node->inputs[0]->type;
    return RAMET_OK;
}

ramet_status rmt_shape_slice(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_shape_like_first(node, err));
    size_t start = node->attributes.slice.start, width = node->attributes.slice.width;
    RMT_DEMAND(width && start < node->type.width && width <= node->type.width - start,
               "%zu features from %zu are not in a row of %zu", width, start, node->type.width);
    node->type.width = width;
    return RAMET_OK;
}

ramet_status rmt_shape_broadcast(rmt_node *node, ramet_error *err) {
    const rmt_node *a = node->inputs[0], *b = node->inputs[1];
    const rmt_node *rows = rmt_is_vector(a) ? b : a, *other = rmt_is_vector(a) ? a : b;
    RMT_DEMAND(is_activation(rows) &&
                   (rmt_is_vector(other) || (is_activation(other) && other->type.rows == rows->type.rows)),
               "it takes a row for each token, and either the same or one vector");
    RMT_DEMAND(a->type.width == b->type.width, "widths %zu and %zu differ", a->type.width, b->type.width);
    node->type = rows->type;
    return RAMET_OK;
}

ramet_status rmt_shape_gather(rmt_node *node, ramet_error *err) {
    const rmt_node *table = node->inputs[0], *ids = node->inputs[1];
    RMT_DEMAND(is_matrix(table) && is_indices(ids), "it takes a constant table, and token ids or positions");
    return give(node, RMT_F32, ids->type.rows, table->type.width);
}

ramet_status rmt_shape_take_rows(rmt_node *node, ramet_error *err) {
    const rmt_node *x = node->inputs[0], *indices = node->inputs[1];
    RMT_DEMAND(x->type.rows == RMT_ROWS_TOKENS && is_indices(indices), "it takes a row for each token, and indices");
    return give(node, x->type.dtype, indices->type.rows, x->type.width);
}

ramet_status rmt_shape_linear(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 1, err));
    const rmt_node *x = node->inputs[0], *weights = node->inputs[1];
    RMT_DEMAND(is_stored(weights), "the weights are not a constant");
    RMT_DEMAND(x->type.width == weights->type.width, "rows of %zu meet weights of shape [%zu, %zu]", x->type.width,
               weights->type.rows, weights->type.width);
    return give(node, RMT_F32, x->type.rows, weights->type.rows);
}

ramet_status rmt_shape_packed_linear(rmt_node *node, ramet_error *err) {
    const rmt_node *x = node->inputs[0], *weights = node->inputs[1];
    RMT_DEMAND(weights->op == RMT_OP_PACKED, "the weights are not packed");
    const rmt_layout *layout = &weights->attributes.packed.layout;
    RMT_DEMAND(layout->bits ? x->type.dtype == RMT_U8 && x->type.width == rmt_row_bytes(layout->depth, layout->block)
                            : x->type.dtype == RMT_F32 && x->type.width == layout->depth,
               "its rows are not in the form that the weights take");
    return give(node, RMT_F32, x->type.rows, weights->type.rows);
}

static ramet_status quantized_like(rmt_node *node, size_t block) {
    const rmt_type *x = &node->inputs[0]->type;
    return give(node, RMT_U8, x->rows, rmt_row_bytes(x->width, block));
}

ramet_status rmt_shape_quantize(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 1, err));
    return quantized_like(node, node->attributes.block);
}

ramet_status rmt_shape_norm(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_shape_like_first(node, err));
    const rmt_node *gain = node->inputs[1], *bias = node->inputs[2];
    RMT_DEMAND(rmt_is_vector(gain) && node->type.width % gain->type.width == 0,
               "a gain of [%zu, %zu] does not fit rows of %zu", gain->type.rows, gain->type.width, node->type.width);
    RMT_DEMAND(!bias || (rmt_is_vector(bias) && bias->type.width == gain->type.width), "the bias is unlike the gain");
    return node->attributes.norm.block ? quantized_like(node, node->attributes.norm.block) : RAMET_OK;
}

static bool serves_rows(const rmt_node *node, size_t rows) {
    return rmt_is_vector(node) || (is_activation(node) && node->type.rows == rows);
}

ramet_status rmt_shape_by_length(rmt_node *node, ramet_error *err) {
    const rmt_node *is_long = node->inputs[0], *a = node->inputs[1], *b = node->inputs[2];
    size_t rows = is_long->type.rows;
    RMT_DEMAND(is_indices(is_long) && node->attributes.long_after, "it takes a length, and which rows are past it");
    RMT_DEMAND(serves_rows(a, rows) && serves_rows(b, rows) && a->type.width == b->type.width,
               "its choices are not vectors or rows of one width");
    return give(node, RMT_F32, rows, a->type.width);
}

ramet_status rmt_shape_sinusoid(rmt_node *node, ramet_error *err) {
    const rmt_node *positions = node->inputs[0], *rates = node->inputs[1];
    RMT_DEMAND(is_indices(positions) && serves_rows(rates, positions->type.rows), "it takes positions and rates");
    return give(node, RMT_F32, positions->type.rows, rates->type.width);
}

ramet_status rmt_shape_rotary(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 3, err));
    size_t width = node->inputs[0]->type.width, head_size = node->attributes.rotary.head_size;
    size_t cosines = node->inputs[1]->type.width, sines = node->inputs[2]->type.width;
    RMT_DEMAND(head_size && width % head_size == 0, "rows of %zu are not heads of %zu", width, head_size);
    RMT_DEMAND(cosines == sines && 2 * cosines <= head_size, "%zu cosines and %zu sines do not fit heads of %zu",
               cosines, sines, head_size);
    return rmt_shape_like_first(node, err);
}

ramet_status rmt_shape_attention(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 3, err));
    size_t heads = node->attributes.attention.heads, kv_heads = node->attributes.attention.kv_heads;
    size_t q = node->inputs[0]->type.width, k = node->inputs[1]->type.width, v = node->inputs[2]->type.width;
    RMT_DEMAND(heads && kv_heads && heads % kv_heads == 0, "%zu heads cannot share %zu KV heads", heads, kv_heads);
    RMT_DEMAND(q % heads == 0 && k == q / heads * kv_heads && v == k,
               "queries of %zu, keys of %zu and values of %zu are not %zu and %zu heads of one size", q, k, v, heads,
               kv_heads);
    const rmt_node *sinks = node->inputs[3];
    RMT_DEMAND(!sinks || (rmt_is_vector(sinks) && sinks->type.width == heads), "there is not one sink for each head");
    if (q / heads > RMT_MAX_HEAD_SIZE)
        return rmt_fail(err, RAMET_ERR_LIMIT, "the head size is %zu; the limit is %d", q / heads, RMT_MAX_HEAD_SIZE);
    return rmt_shape_like_first(node, err);
}
