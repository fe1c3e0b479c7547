/* Operators that compute nothing: they name a value, describe a constant anew, or take a range of each row. */
#include "formats/onnx/importer.h"

void rmt_import_constant(rmt_onnx_step *step) {
    const rmt_onnx_attribute *value = rmt_onnx_attribute_of(step, "value", RMT_ONNX_TENSOR);
    if (value) step->outputs[0] = rmt_onnx_load(step->package, step->graph, value->tensor);
}

void rmt_import_identity(rmt_onnx_step *step) { step->outputs[0] = step->inputs[0]; }

static bool is_float(int64_t type) {
    return type == RMT_ONNX_FLOAT || type == RMT_ONNX_FLOAT16 || type == RMT_ONNX_BFLOAT16;
}

/* Activations stay f32 whatever the file's precision, and constants as they are stored. */
void rmt_import_cast(rmt_onnx_step *step) {
    rmt_onnx_value from = step->inputs[0];
    int64_t to = rmt_onnx_integer(step, "to", 0);
    rmt_onnx_integer(step, "saturate", 1); /* For 8-bit floats alone. */
    bool keeps_value = from.kind == RMT_ONNX_IDS ? to == RMT_ONNX_INT32 || to == RMT_ONNX_INT64
                                                 : is_float(to) && (!from.constant || is_float(from.constant->type));
    if (rmt_onnx_supported(step, keeps_value, "this cast, to element type %lld, is not supported", (long long)to))
        step->outputs[0] = from;
}

/* Makes the output a copy of the description of input 0, for the caller to change. */
static rmt_onnx_constant *describe_anew(rmt_onnx_step *step) {
    const rmt_onnx_constant *given = rmt_onnx_constant_at(step, 0);
    rmt_onnx_constant *copy = rmt_onnx_allocate(step->graph, 1, sizeof *copy);
    if (!copy) return NULL;
    *copy = *given;
    step->outputs[0] = (rmt_onnx_value){RMT_ONNX_CONSTANT, NULL, copy};
    return copy;
}

void rmt_import_reshape(rmt_onnx_step *step) {
    rmt_onnx_constant *result = describe_anew(step);
    int64_t shape[RMT_ONNX_MAX_RANK];
    size_t rank = rmt_onnx_integers(step, 1, shape, RMT_COUNT(shape)), count = 1, *rest = NULL;
    bool zero_copies = !rmt_onnx_integer(step, "allowzero", 0), fits = true;
    if (!result || !rmt_onnx_supported(step, !result->transposed, "reshaping a transpose is not supported")) return;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] || !zero_copies || i >= result->rank) result->shape[i] = (size_t)shape[i];
        if (shape[i] == -1 && !rest) rest = &result->shape[i];
        else fits = fits && shape[i] >= 0 && rmt_mul(count, result->shape[i], &count);
    }
    if (fits && rest && count) count *= *rest = result->count / count;
    result->rank = rank;
    (void)rmt_onnx_valid(step, fits && count && count == result->count, "the shape does not fit %zu elements",
                         result->count);
}

void rmt_import_transpose(rmt_onnx_step *step) {
    rmt_onnx_constant *result = describe_anew(step);
    const rmt_onnx_attribute *given = rmt_onnx_attribute_of(step, "perm", RMT_ONNX_INTEGERS);
    int64_t order[2] = {1, 0};
    bool swaps = (!given || rmt_onnx_attribute_integers(given, order, 2) == 2) && order[0] == 1 && order[1] == 0;
    if (!result || !rmt_onnx_supported(step, swaps && result->rank == 2, "only a matrix can be transposed")) return;
    size_t rows = result->shape[0];
    result->shape[0] = result->shape[1];
    result->shape[1] = rows;
    result->transposed = !result->transposed;
}

static rmt_onnx_value slice(rmt_onnx_step *step, rmt_node *x, size_t start, size_t width) {
    return rmt_onnx_result(rmt_emit(step->graph, RMT_OP_SLICE, .inputs = {x}, .attributes.slice = {start, width}));
}

static size_t read_split_widths(rmt_onnx_step *step, size_t width, int64_t widths[RMT_ONNX_MAX_ARITY]) {
    const rmt_onnx_attribute *before_opset_13 = rmt_onnx_attribute_of(step, "split", RMT_ONNX_INTEGERS);
    size_t count = step->node->outputs.count, part = rmt_div_up(width, count);
    rmt_onnx_only(step, "num_outputs", (int64_t)count);
    if (rmt_onnx_has(step, 1)) return rmt_onnx_integers(step, 1, widths, RMT_ONNX_MAX_ARITY);
    if (before_opset_13) return rmt_onnx_attribute_integers(before_opset_13, widths, RMT_ONNX_MAX_ARITY);
    for (size_t i = 0; i < count; i++) widths[i] = (int64_t)rmt_min(part, width - i * part);
    return count;
}

void rmt_import_split(rmt_onnx_step *step) {
    rmt_onnx_last_axis(step, rmt_onnx_integer(step, "axis", 0));
    rmt_node *x = rmt_onnx_rows(step, 0);
    if (!x) return;
    int64_t widths[RMT_ONNX_MAX_ARITY] = {0};
    size_t count = read_split_widths(step, x->type.width, widths), start = 0, made = 0;
    if (!rmt_onnx_valid(step, count == step->node->outputs.count, "there is not one size for each output")) return;
    for (; made < count && (size_t)widths[made] <= x->type.width - start; start += (size_t)widths[made++])
        step->outputs[made] = slice(step, x, start, (size_t)widths[made]);
    (void)rmt_onnx_valid(step, made == count && start == x->type.width, "the sizes do not add up to %zu",
                         x->type.width);
}

static size_t clamp_index(int64_t index, size_t width) {
    if (index < 0) index += (int64_t)width;
    return index < 0 ? 0 : rmt_min((size_t)index, width);
}

/* A tied embedding is gathered with the padding of the head's last block, and then cut. Without that padding the table
 * has the head's own description, and one copy of the weights serves both. NULL if `x` is anything else. */
static rmt_node *gather_without_padding(rmt_onnx_step *step, const rmt_node *x, size_t width) {
    if (x->op != RMT_OP_GATHER) return NULL;
    rmt_stored table = x->inputs[0]->attributes.stored;
    if (!table.bits || rmt_div_up(width, table.block) != rmt_div_up(table.depth, table.block)) return NULL;
    table.depth = width;
    rmt_node *constant = rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = table);
    return rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {constant, x->inputs[1]});
}

void rmt_import_slice(rmt_onnx_step *step) {
    enum { DATA, STARTS, ENDS, AXES, STEPS };
    int64_t first = 0, last = 0, axis = 0, stride = 1;
    rmt_node *x = rmt_onnx_rows(step, DATA);
    rmt_onnx_integers(step, STARTS, &first, 1);
    rmt_onnx_integers(step, ENDS, &last, 1);
    if (rmt_onnx_has(step, AXES)) rmt_onnx_integers(step, AXES, &axis, 1);
    if (rmt_onnx_has(step, STEPS)) rmt_onnx_integers(step, STEPS, &stride, 1);
    rmt_onnx_last_axis(step, axis);
    if (!x) return;
    size_t start = clamp_index(first, x->type.width), end = clamp_index(last, x->type.width);
    if (!rmt_onnx_supported(step, stride == 1 && start < end, "an empty or strided slice is not supported")) return;
    rmt_node *gathered = start ? NULL : gather_without_padding(step, x, end);
    step->outputs[0] = gathered ? rmt_onnx_result(gathered) : slice(step, x, start, end - start);
}
