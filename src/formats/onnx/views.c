/* Operators that compute nothing: they name a value, describe a constant anew, or put rows side by side. */
#include "formats/onnx/importer.h"

void rmt_import_constant(rmt_onnx_step *step) {
    const rmt_onnx_attribute *value = rmt_onnx_attribute_of(step, "value", RMT_ONNX_TENSOR);
    if (value) step->outputs[0] = rmt_onnx_load(step, value->tensor);
    else rmt_import_known(step);
}

void rmt_import_identity(rmt_onnx_step *step) { step->outputs[0] = step->inputs[0]; }

/* Activations stay f32 whatever the file's precision, and constants as they are stored. */
void rmt_import_cast(rmt_onnx_step *step) {
    rmt_onnx_value from = step->inputs[0];
    int64_t to = rmt_onnx_integer(step, "to", 0);
    rmt_onnx_integer(step, "saturate", 1); /* For 8-bit floats alone. */
    bool on_tokens = rmt_onnx_depends_on_tokens(&from),
         is_float = from.constant ? rmt_onnx_is_float(from.constant->type) : on_tokens;
    bool keeps_value =
        from.kind == RMT_ONNX_IDS ? to == RMT_ONNX_INT32 || to == RMT_ONNX_INT64 : is_float && rmt_onnx_is_float(to);
    if (!keeps_value && !on_tokens) rmt_import_known(step);
    else if (rmt_onnx_supported(step, keeps_value, "this cast, to element type %lld, is not supported", (long long)to))
        step->outputs[0] = from;
}

/* Weights are left where they are. Anything else that is known is small, and is computed. */
static bool are_weights(const rmt_onnx_value *value) {
    return value->constant && value->constant->count > 1 && value->constant->type != RMT_ONNX_INT64;
}

/* Makes the output a copy of the description of input 0, for the caller to change. */
static rmt_onnx_constant *describe_anew(rmt_onnx_step *step) {
    const rmt_onnx_constant *given = rmt_onnx_constant_at(step, 0);
    rmt_onnx_constant *copy = rmt_onnx_allocate(step, 1, sizeof *copy);
    if (!copy) return NULL;
    *copy = *given;
    step->outputs[0] = (rmt_onnx_value){.kind = RMT_ONNX_CONSTANT, .constant = copy};
    return copy;
}

static void reshape_weights(rmt_onnx_step *step) {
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

void rmt_import_reshape(rmt_onnx_step *step) {
    (are_weights(&step->inputs[0]) && step->inputs[1].constant ? reshape_weights : rmt_import_known)(step);
}

static void transpose_weights(rmt_onnx_step *step) {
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

void rmt_import_transpose(rmt_onnx_step *step) {
    (are_weights(&step->inputs[0]) && step->inputs[0].constant->rank == 2 ? transpose_weights : rmt_import_known)(step);
}

void rmt_import_concat(rmt_onnx_step *step) {
    int64_t axis = rmt_onnx_integer(step, "axis", 0);
    size_t count = step->node->inputs.count;
    rmt_node join = {.op = RMT_OP_JOIN};
    bool joins_rows = (axis == -1 || axis == 2) && count >= 2 && count <= RMT_MAX_INPUTS;
    for (size_t i = 0; joins_rows && i < count; i++) {
        joins_rows = step->inputs[i].kind == RMT_ONNX_ROWS;
        join.inputs[i] = step->inputs[i].node;
    }
    if (joins_rows) step->outputs[0] = rmt_onnx_result(rmt_graph_add(step->graph, &join));
    else rmt_import_move(step);
}
