/* A node's attributes and inputs, checked as they are asked for; and what importing it costs. */
#include "formats/onnx/traced/traced.h"

#include <float.h>

bool rmt_onnx_spend(rmt_onnx_step *step, size_t count, size_t cost_of_each) {
    rmt_spend(step->prober->exec, "import", count, cost_of_each);
    return rmt_probe_ok(step);
}

void *rmt_onnx_allocate(rmt_onnx_step *step, size_t count, size_t size) {
    if (!rmt_onnx_spend(step, count, size)) return NULL;
    void *items = rmt_arena_alloc(&step->graph->arena, count, size);
    if (!items) step->graph->status = rmt_fail_memory(step->graph->err);
    return items;
}

rmt_onnx_value rmt_onnx_load(rmt_onnx_step *step, const rmt_onnx_tensor *tensor) {
    rmt_graph *graph = step->graph;
    rmt_onnx_constant *constant = rmt_onnx_allocate(step, 1, sizeof *constant);
    size_t before = graph->arena.bytes;
    if (constant) graph->status = rmt_onnx_find_data(step->package, tensor, &graph->arena, constant, graph->err);
    if (!rmt_onnx_spend(step, tensor->message.size + graph->arena.bytes - before, 1)) return (rmt_onnx_value){0};
    return (rmt_onnx_value){.kind = RMT_ONNX_CONSTANT, .constant = constant};
}

const rmt_onnx_attribute *rmt_onnx_attribute_of(rmt_onnx_step *step, const char *name, rmt_onnx_attribute_kind kind) {
    const rmt_onnx_attribute *attribute = rmt_onnx_find_attribute(step->node, name);
    if (!attribute) return NULL;
    step->asked[attribute - step->node->attributes] = true;
    return rmt_onnx_valid(step, attribute->kind == kind, "attribute '%s' has the wrong type", name) ? attribute : NULL;
}

int64_t rmt_onnx_integer(rmt_onnx_step *step, const char *name, int64_t fallback) {
    const rmt_onnx_attribute *attribute = rmt_onnx_attribute_of(step, name, RMT_ONNX_INTEGER);
    return attribute ? attribute->integer : fallback;
}

size_t rmt_onnx_size(rmt_onnx_step *step, const char *name, size_t least, size_t fallback) {
    size_t value = (size_t)rmt_onnx_integer(step, name, (int64_t)fallback);
    return rmt_onnx_valid(step, value >= least && value <= RMT_MAX_WIDTH,
                          "attribute '%s' is missing, or not from %zu to %d", name, least, RMT_MAX_WIDTH)
               ? value
               : least;
}

float rmt_onnx_real(rmt_onnx_step *step, const char *name, float fallback) {
    const rmt_onnx_attribute *attribute = rmt_onnx_attribute_of(step, name, RMT_ONNX_REAL);
    float value = attribute ? attribute->real : fallback;
    (void)rmt_onnx_valid(step, value >= 0 && value <= FLT_MAX, "attribute '%s' is negative or not finite", name);
    return value;
}

size_t rmt_onnx_choice(rmt_onnx_step *step, const char *name, const char *const *words) {
    const rmt_onnx_attribute *attribute = rmt_onnx_attribute_of(step, name, RMT_ONNX_TEXT);
    if (!attribute) return 0;
    rmt_proto given = rmt_onnx_attribute_text(attribute);
    for (size_t i = 0; words[i]; i++)
        if (given.size == strlen(words[i]) && memcmp(given.data, words[i], given.size) == 0) return i;
    (void)rmt_onnx_supported(step, false, "this value of attribute '%s' is not supported", name);
    return 0;
}

void rmt_onnx_only(rmt_onnx_step *step, const char *name, int64_t value) {
    int64_t given = rmt_onnx_integer(step, name, value);
    (void)rmt_onnx_supported(step, given == value, "%s=%lld is not supported", name, (long long)given);
}

void rmt_onnx_last_axis(rmt_onnx_step *step, size_t input, int64_t axis) {
    const rmt_onnx_probed *arranged = step->inputs[input].probed;
    int64_t last = arranged && arranged->at[0] ? (int64_t)arranged->at[0]->rank - 1 : 2;
    (void)rmt_onnx_supported(step, axis == -1 || axis == last, "axis %lld is not supported, only the last",
                             (long long)axis);
}

bool rmt_onnx_has(const rmt_onnx_step *step, size_t input) {
    return input < step->node->inputs.count && *step->node->inputs.items[input];
}

void rmt_onnx_check_input(rmt_onnx_step *step, size_t input, bool condition, const char *wanted) {
    (void)rmt_onnx_valid(step, rmt_onnx_has(step, input), "input %zu is missing", input);
    (void)rmt_onnx_supported(step, condition, "input %zu ('%.200s') is supported only as %s", input,
                             step->node->inputs.items[input], wanted);
}

static bool is_kind(rmt_onnx_step *step, size_t input, rmt_onnx_kind kind, const char *wanted) {
    return rmt_onnx_expect(step, input, step->inputs[input].kind == kind, wanted);
}

rmt_node *rmt_onnx_rows(rmt_onnx_step *step, size_t input) {
    return is_kind(step, input, RMT_ONNX_ROWS, "activations computed from the tokens") ? step->inputs[input].node
                                                                                       : NULL;
}

rmt_node *rmt_onnx_ids(rmt_onnx_step *step, size_t input) {
    return is_kind(step, input, RMT_ONNX_IDS, "the model's token or position ids") ? step->inputs[input].node : NULL;
}

const rmt_onnx_constant *rmt_onnx_constant_at(rmt_onnx_step *step, size_t input) {
    static const rmt_onnx_constant empty = {0};
    return is_kind(step, input, RMT_ONNX_CONSTANT, "a constant") ? step->inputs[input].constant : &empty;
}

rmt_dtype rmt_onnx_float_type(rmt_onnx_step *step, const rmt_onnx_constant *constant) {
    if (constant->type == RMT_ONNX_FLOAT16) return RMT_F16;
    if (constant->type == RMT_ONNX_BFLOAT16) return RMT_BF16;
    (void)rmt_onnx_supported(step, constant->type == RMT_ONNX_FLOAT,
                             "element type %d in place of a float is not supported", (int)constant->type);
    return RMT_F32;
}

float rmt_onnx_scalar(rmt_onnx_step *step, size_t input) {
    const rmt_onnx_constant *constant = rmt_onnx_constant_at(step, input);
    (void)rmt_onnx_supported(step, constant->count == 1, "input %zu is not one number", input);
    rmt_dtype dtype = rmt_onnx_float_type(step, constant);
    return rmt_onnx_ok(step) ? rmt_load_float(dtype, constant->data, 0) : 1;
}

static rmt_node *emit_floats(rmt_onnx_step *step, const rmt_onnx_constant *constant, rmt_stored stored) {
    stored.data = constant->data;
    stored.dtype = rmt_onnx_float_type(step, constant);
    return rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
}

rmt_node *rmt_onnx_vector(rmt_onnx_step *step, size_t input, size_t width) {
    const rmt_onnx_constant *vector = rmt_onnx_constant_at(step, input);
    bool fits = vector->rank >= 1 && vector->rank <= 3 && vector->shape[vector->rank - 1] == width;
    if (!rmt_onnx_supported(step, fits && vector->count == width, "input %zu is not a vector of %zu", input, width))
        return NULL;
    return emit_floats(step, vector, (rmt_stored){.rows = 1, .depth = width});
}

rmt_node *rmt_onnx_matrix(rmt_onnx_step *step, size_t input, bool transpose) {
    const rmt_onnx_constant *matrix = rmt_onnx_constant_at(step, input);
    if (!rmt_onnx_supported(step, matrix->rank == 2 && matrix->count, "input %zu is not a matrix", input)) return NULL;
    return emit_floats(step, matrix,
                       (rmt_stored){.rows = matrix->shape[transpose],
                                    .depth = matrix->shape[!transpose],
                                    .transposed = matrix->transposed != transpose});
}

rmt_node *rmt_onnx_by_position(rmt_onnx_step *step, size_t input, size_t offset) {
    const rmt_node *table = rmt_onnx_matrix(step, input, false);
    if (!table || !rmt_onnx_valid(step, offset < table->type.rows, "the table has no row %zu", offset)) return NULL;
    rmt_stored rows = rmt_stored_rows(&table->attributes.stored, offset, table->type.rows - offset, 1);
    rmt_node *positions = rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    return rmt_emit(step->graph, RMT_OP_GATHER,
                    .inputs = {rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = rows), positions});
}

size_t rmt_onnx_integers(rmt_onnx_step *step, size_t input, int64_t *items, size_t most) {
    const rmt_onnx_constant *list = rmt_onnx_constant_at(step, input);
    if (!rmt_onnx_supported(step, list->type == RMT_ONNX_INT64 && list->rank <= 1 && list->count && list->count <= most,
                            "input %zu is not a list of 1 to %zu 64-bit integers", input, most))
        return 0;
    memcpy(items, list->data, list->count * sizeof *items);
    return list->count;
}
