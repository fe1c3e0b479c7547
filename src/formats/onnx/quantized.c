/* MatMulNBits and GatherBlockQuantized. Given the same tensors they give the same description, field for field: that is
 * how a tied embedding and head become one constant. */
#include "formats/onnx/importer.h"

static size_t bytes_for(const rmt_stored *stored, size_t count) { return rmt_div_up(count * stored->bits, 8); }

/* An input with `length` elements for each row of the weights. It may be flat. */
static const rmt_onnx_constant *per_row(rmt_onnx_step *step, size_t input, size_t rows, size_t length) {
    const rmt_onnx_constant *tensor = rmt_onnx_constant_at(step, input);
    size_t count = 0;
    bool fits =
        rmt_mul(rows, length, &count) && tensor->count == count && (tensor->rank < 2 || tensor->shape[0] == rows);
    (void)rmt_onnx_valid(step, fits, "input %zu does not have %zu rows of %zu elements", input, rows, length);
    (void)rmt_onnx_supported(step, !tensor->transposed, "a transpose as input %zu is not supported", input);
    return tensor;
}

static const void *bytes_per_row(rmt_onnx_step *step, size_t input, size_t rows, size_t length) {
    const rmt_onnx_constant *tensor = per_row(step, input, rows, length);
    (void)rmt_onnx_valid(step, tensor->type == RMT_ONNX_UINT8, "input %zu is not uint8", input);
    return tensor->data;
}

/* Its bits and block are usable even after a failure. */
static rmt_stored read_format(rmt_onnx_step *step, size_t default_block) {
    size_t bits = rmt_onnx_size(step, "bits", 1, 4), block = rmt_onnx_size(step, "block_size", 16, default_block);
    (void)rmt_onnx_valid(step, !(block & (block - 1)), "block_size %zu is not a power of two", block);
    bool known = rmt_onnx_supported(step, bits == 2 || bits == 4 || bits == 8, "%zu bits are not supported", bits);
    return (rmt_stored){.bits = known ? (uint8_t)bits : 8, .block = block};
}

static void read_scales(rmt_onnx_step *step, size_t input, rmt_stored *stored) {
    const rmt_onnx_constant *scales = per_row(step, input, stored->rows, rmt_stored_blocks(stored));
    stored->scales = scales->data;
    stored->dtype = rmt_onnx_float_type(step, scales);
}

static void read_zeros(rmt_onnx_step *step, size_t input, rmt_stored *stored) {
    if (!rmt_onnx_has(step, input)) return;
    const rmt_onnx_constant *zeros = rmt_onnx_constant_at(step, input);
    size_t blocks = rmt_stored_blocks(stored);
    stored->float_zeros = zeros->type != RMT_ONNX_UINT8;
    stored->zeros = per_row(step, input, stored->rows, stored->float_zeros ? blocks : bytes_for(stored, blocks))->data;
    if (stored->float_zeros) {
        rmt_dtype dtype = rmt_onnx_float_type(step, zeros);
        (void)rmt_onnx_valid(step, dtype == stored->dtype, "the zero points and the scales differ in type");
    }
}

static void check_groups(rmt_onnx_step *step, size_t input, const rmt_stored *stored) {
    const rmt_onnx_constant *groups = rmt_onnx_constant_at(step, input);
    bool in_order = groups->type == RMT_ONNX_INT32 && groups->rank == 1 && groups->count >= stored->depth &&
                    rmt_onnx_spend(step, stored->depth, sizeof(int32_t));
    for (size_t i = 0; in_order && i < stored->depth; i++)
        in_order =
            memcmp(groups->data + i * sizeof(int32_t), &(int32_t){(int32_t)(i / stored->block)}, sizeof(int32_t)) == 0;
    (void)rmt_onnx_supported(step, in_order, "a g_idx that reorders the weights is not supported");
}

void rmt_import_matmul_nbits(rmt_onnx_step *step) {
    enum { A, B, SCALES, ZEROS, GROUPS, BIAS };
    rmt_onnx_only(step, "weight_prepacked", 0);
    rmt_onnx_integer(step, "accuracy_level", 0); /* Our kernels have one way to multiply. */
    rmt_stored stored = read_format(step, 0);
    stored.rows = rmt_onnx_size(step, "N", 1, 0);
    stored.depth = rmt_onnx_size(step, "K", 1, 0);
    stored.row_bytes = bytes_for(&stored, rmt_stored_blocks(&stored) * stored.block);
    stored.data = bytes_per_row(step, B, stored.rows, stored.row_bytes);
    read_scales(step, SCALES, &stored);
    read_zeros(step, ZEROS, &stored);
    if (rmt_onnx_has(step, GROUPS)) check_groups(step, GROUPS, &stored);

    rmt_node *x = rmt_onnx_rows(step, A),
             *weights = rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
    x = rmt_emit(step->graph, RMT_OP_LINEAR, .inputs = {x, weights});
    if (rmt_onnx_has(step, BIAS))
        x = rmt_emit(step->graph, RMT_OP_ADD, .inputs = {x, rmt_onnx_vector(step, BIAS, stored.rows)});
    step->outputs[0] = rmt_onnx_result(x);
}

/* A tensor of 4-bit elements does not start each row on a byte, and its zero is 0 even if it has no sign. */
static void read_nibble_zeros(rmt_onnx_step *step, size_t input, rmt_onnx_type type, rmt_stored *stored) {
    size_t blocks = rmt_stored_blocks(stored), row_bytes = bytes_for(stored, blocks);
    const rmt_onnx_constant *zeros = rmt_onnx_has(step, input) ? per_row(step, input, stored->rows, blocks) : NULL;
    if (!rmt_onnx_valid(step, !zeros || zeros->type == type, "the zero points and the data differ in type")) return;
    if (!zeros && stored->is_signed) return;
    uint8_t *padded = rmt_onnx_allocate(step, stored->rows, row_bytes);
    for (size_t i = 0; padded && zeros && i < zeros->count; i++) {
        size_t row = i / blocks, block = i % blocks;
        padded[row * row_bytes + block / 2] |= (uint8_t)((zeros->data[i / 2] >> i % 2 * 4 & 15) << block % 2 * 4);
    }
    stored->zeros = padded;
}

void rmt_import_gather_quantized(rmt_onnx_step *step) {
    enum { DATA, INDICES, SCALES, ZEROS };
    rmt_onnx_only(step, "gather_axis", 0);
    int64_t axis = rmt_onnx_integer(step, "quantize_axis", 1);
    rmt_stored stored = read_format(step, 128);
    const rmt_onnx_constant *table = rmt_onnx_constant_at(step, DATA);
    bool nibbles = table->type == RMT_ONNX_INT4 || table->type == RMT_ONNX_UINT4;
    if (!rmt_onnx_supported(step, table->rank == 2 && table->count && !table->transposed && (axis == 1 || axis == -1),
                            "only a matrix that is quantised along its rows is supported") ||
        !rmt_onnx_supported(step,
                            nibbles ? stored.bits == 4 && table->shape[1] % 2 == 0 : table->type == RMT_ONNX_UINT8,
                            "only uint8 data, or 4-bit data with rows of even length, is supported"))
        return;
    stored.rows = table->shape[0];
    stored.row_bytes = nibbles ? table->shape[1] / 2 : table->shape[1];
    stored.depth = stored.row_bytes * 8 / stored.bits;
    stored.data = table->data;
    stored.is_signed = table->type == RMT_ONNX_INT4;
    read_scales(step, SCALES, &stored);
    if (nibbles) read_nibble_zeros(step, ZEROS, table->type, &stored);
    else read_zeros(step, ZEROS, &stored);

    rmt_node *constant = rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {constant, rmt_onnx_ids(step, INDICES)}));
}
