/* The modules that families have in common. */
#include "formats/families/family.h"
#include "tensor/call.h"

#include <stdarg.h>
#include <stdio.h>

void rmt_builder_scope(rmt_builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(builder->scope, sizeof builder->scope, format, arguments);
    va_end(arguments);
}

typedef struct {
    char text[200];
} tensor_name;

static tensor_name joined(const char *prefix, const char *middle, const char *suffix) {
    tensor_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", prefix, middle, suffix);
    return name;
}

const char *rmt_builder_prefix(const rmt_builder *builder, const char *const *prefixes, const char *name) {
    for (const char *const *prefix = prefixes; *prefix; prefix++)
        if (builder->tensors->has(builder->tensors, joined(*prefix, name, "").text)) return *prefix;
    return prefixes[0];
}

bool rmt_part_has_tensor(const rmt_builder *builder, const char *name) {
    return builder->tensors->has(builder->tensors, joined(builder->scope, name, "").text);
}

bool rmt_part_exists(const rmt_builder *builder, const char *module) {
    return builder->tensors->has(builder->tensors, joined(builder->scope, module, ".weight").text);
}

static rmt_stored find_stored(rmt_builder *builder, const tensor_name *name, size_t rows, size_t depth) {
    rmt_graph *graph = builder->graph;
    rmt_stored stored = {0};
    if (!rmt_builder_ok(builder)) return stored;
    graph->status = builder->tensors->get(builder->tensors, name->text, rows, depth, &stored, graph->err);
    builder->file_named = graph->status != RAMET_OK;
    return stored;
}

rmt_stored rmt_part_stored(rmt_builder *builder, const char *name, size_t rows, size_t depth) {
    tensor_name whole = joined(builder->scope, name, "");
    return find_stored(builder, &whole, rows, depth);
}

static rmt_node *parameter(rmt_builder *builder, const char *module, const char *suffix, size_t rows, size_t depth) {
    rmt_graph *graph = builder->graph;
    tensor_name name = joined(builder->scope, module, suffix);
    rmt_node *constant =
        rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = find_stored(builder, &name, rows, depth));
    if (constant && !(constant->name = rmt_arena_text(&graph->arena, name.text, strlen(name.text))))
        graph->status = rmt_fail_memory(graph->err);
    return constant;
}

rmt_node *rmt_part_tensor(rmt_builder *builder, const char *name, size_t rows, size_t depth) {
    return parameter(builder, name, "", rows, depth);
}

rmt_node *rmt_part_vector(rmt_builder *builder, size_t width, float **values) {
    if (!(*values = rmt_arena_alloc(&builder->graph->arena, width, sizeof **values)))
        rmt_config_fail(builder, RAMET_ERR_MEMORY, "out of memory for a vector of %zu", width);
    return rmt_emit(builder->graph, RMT_OP_CONSTANT,
                    .attributes.stored = {.rows = 1, .depth = width, .data = *values, .dtype = RMT_F32});
}

rmt_node *rmt_part_weight(rmt_builder *builder, const char *module, size_t rows, size_t depth) {
    return parameter(builder, module, ".weight", rows, depth);
}

rmt_node *rmt_part_bias(rmt_builder *builder, const char *module, rmt_node *x) {
    return x ? rmt_part_add(builder, x, parameter(builder, module, ".bias", 0, x->type.width)) : NULL;
}

rmt_node *rmt_part_linear(rmt_builder *builder, const char *module, rmt_node *x, size_t width, bool has_bias) {
    if (!x) return NULL;
    rmt_node *weight = rmt_part_weight(builder, module, width, x->type.width);
    rmt_node *product = rmt_emit(builder->graph, RMT_OP_LINEAR, .inputs = {x, weight});
    return has_bias ? rmt_part_bias(builder, module, product) : product;
}

static rmt_node *plus_one(rmt_builder *builder, rmt_node *weight) {
    if (!weight || !rmt_is_vector(weight) || builder->tensors->gains_include_one) return weight;
    const rmt_stored *stored = &weight->attributes.stored;
    float *values = NULL;
    rmt_node *gain = rmt_part_vector(builder, stored->depth, &values);
    if (!gain) return NULL;
    for (size_t i = 0; i < stored->depth; i++) values[i] = 1 + rmt_load_float(stored->dtype, stored->data, i);
    gain->name = weight->name;
    return gain;
}

rmt_node *rmt_part_norm(rmt_builder *builder, const char *module, rmt_node *x, rmt_norm norm, size_t run) {
    if (!x) return NULL;
    size_t width = run ? run : x->type.width;
    bool has_older_names = rmt_part_has_tensor(builder, joined(module, ".gamma", "").text); /* From TensorFlow. */
    rmt_node *gain = parameter(builder, module, has_older_names ? ".gamma" : ".weight", 0, width), *bias = NULL;
    if (norm.kind == RMT_NORM_RMS_PLUS_ONE) gain = plus_one(builder, gain);
    if (norm.kind == RMT_NORM_LAYER) bias = parameter(builder, module, has_older_names ? ".beta" : ".bias", 0, width);
    return rmt_emit(builder->graph, bias ? RMT_OP_LAYER_NORM : RMT_OP_RMS_NORM, .inputs = {x, gain, bias},
                    .attributes.norm.epsilon = norm.epsilon);
}

rmt_node *rmt_part_input(rmt_builder *builder, rmt_input input) {
    return rmt_emit(builder->graph, RMT_OP_INPUT, .attributes.input = input);
}

rmt_node *rmt_part_add(rmt_builder *builder, rmt_node *a, rmt_node *b) {
    return rmt_emit(builder->graph, RMT_OP_ADD, .inputs = {a, b});
}

rmt_node *rmt_part_scale(rmt_builder *builder, rmt_node *x, float factor) {
    return factor == 1 ? x : rmt_emit(builder->graph, RMT_OP_SCALE, .inputs = {x}, .attributes.factor = factor);
}

rmt_node *rmt_part_slice(rmt_builder *builder, rmt_node *x, size_t start, size_t width) {
    return rmt_emit(builder->graph, RMT_OP_SLICE, .inputs = {x}, .attributes.slice = {start, width});
}

rmt_node *rmt_part_activate(rmt_builder *builder, rmt_node *x, rmt_activation activation) {
    return rmt_emit(builder->graph, RMT_OP_ACTIVATE, .inputs = {x}, .attributes.activation = activation);
}
