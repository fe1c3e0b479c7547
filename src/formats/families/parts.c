/* The modules that families have in common, under the names that transformers gives them. */
#include "formats/families/family.h"

#include <stdarg.h>
#include <stdio.h>

void rmt_builder_scope(rmt_builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(builder->scope, sizeof builder->scope, format, arguments);
    va_end(arguments);
}

/* A vector if `rows` is 0. */
static rmt_node *parameter(rmt_builder *builder, const char *module, const char *kind, size_t rows, size_t depth) {
    if (!rmt_builder_ok(builder)) return NULL;
    rmt_graph *graph = builder->graph;
    char name[160];
    snprintf(name, sizeof name, "%s%s.%s", builder->scope, module, kind);
    rmt_stored stored = {0};
    graph->status = builder->tensors->get(builder->tensors, name, rows, depth, &stored, graph->err);
    builder->file_named = graph->status != RAMET_OK;
    rmt_node *constant = rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = stored);
    if (constant && !(constant->name = rmt_arena_text(&graph->arena, name, strlen(name))))
        graph->status = rmt_fail_memory(graph->err);
    return constant;
}

rmt_node *rmt_part_weight(rmt_builder *builder, const char *module, size_t rows, size_t depth) {
    return parameter(builder, module, "weight", rows, depth);
}

rmt_node *rmt_part_linear(rmt_builder *builder, const char *module, rmt_node *x, size_t width, bool has_bias) {
    if (!x) return NULL;
    rmt_node *weight = rmt_part_weight(builder, module, width, x->type.width);
    rmt_node *product = rmt_emit(builder->graph, RMT_OP_LINEAR, .inputs = {x, weight});
    if (!has_bias) return product;
    return rmt_emit(builder->graph, RMT_OP_ADD, .inputs = {product, parameter(builder, module, "bias", 0, width)});
}

rmt_node *rmt_part_rms_norm(rmt_builder *builder, const char *module, rmt_node *x, float epsilon) {
    if (!x) return NULL;
    rmt_node *gain = rmt_part_weight(builder, module, 0, x->type.width);
    return rmt_emit(builder->graph, RMT_OP_RMS_NORM, .inputs = {x, gain}, .attributes.norm.epsilon = epsilon);
}

rmt_node *rmt_part_activation(rmt_builder *builder, rmt_node *x) {
    json_object *given = rmt_json_get(builder->package->config, "hidden_act");
    const char *name = given ? json_object_get_string(given) : "silu";
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0)
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "activation '%.60s' is not supported", name);
    rmt_node *sigmoid = rmt_emit(builder->graph, RMT_OP_SIGMOID, .inputs = {x});
    return rmt_emit(builder->graph, RMT_OP_MUL, .inputs = {x, sigmoid});
}

rmt_node *rmt_part_gated_mlp(rmt_builder *builder, rmt_node *x, size_t inner, bool has_bias) {
    if (!x) return NULL;
    rmt_node *gate = rmt_part_activation(builder, rmt_part_linear(builder, "mlp.gate_proj", x, inner, has_bias));
    rmt_node *up = rmt_part_linear(builder, "mlp.up_proj", x, inner, has_bias);
    rmt_node *gated = rmt_emit(builder->graph, RMT_OP_MUL, .inputs = {gate, up});
    return rmt_part_linear(builder, "mlp.down_proj", gated, x->type.width, has_bias);
}

static rmt_node *rotate(rmt_builder *builder, rmt_node *x, const rmt_attention_part *part) {
    return rmt_emit(builder->graph, RMT_OP_ROTARY, .inputs = {x, part->cos, part->sin},
                    .attributes.rotary.head_size = part->head_size);
}

rmt_node *rmt_part_attention(rmt_builder *builder, rmt_node *x, const rmt_attention_part *part) {
    if (!x) return NULL;
    size_t kv_width = part->kv_heads * part->head_size;
    rmt_node *q = rmt_part_linear(builder, "self_attn.q_proj", x, part->heads * part->head_size, part->has_bias);
    rmt_node *k = rmt_part_linear(builder, "self_attn.k_proj", x, kv_width, part->has_bias);
    rmt_node *v = rmt_part_linear(builder, "self_attn.v_proj", x, kv_width, part->has_bias);
    q = rotate(builder, q, part);
    k = rotate(builder, k, part);
    rmt_node *mixed = rmt_emit(builder->graph, RMT_OP_ATTENTION, .inputs = {q, k, v},
                               .attributes.attention = {.heads = part->heads, .kv_heads = part->kv_heads});
    return rmt_part_linear(builder, "self_attn.o_proj", mixed, x->type.width, part->has_bias);
}
