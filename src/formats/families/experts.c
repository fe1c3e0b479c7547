#include "formats/families/experts.h"

#include <stdio.h>

/* How a checkpoint names and arranges a layer's experts. */
typedef struct {
    enum {
        ONE_BY_ONE,        /* A module for each expert and matrix. The names follow "PREFIX0.", "PREFIX1." and so on. */
        HALVES,            /* One tensor [experts, rows, depth] has each gate and then its up, and another the downs. */
        ALTERNATE,         /* The same, but the rows of gate and up take turns. */
        ALTERNATE_BY_INPUT /* The same again, with each matrix transposed. */
    } form;
    const char *prefix, *names[RMT_EXPERT_MATRICES], *weight, *bias;
} arrangement;

/* The first that a file has is the one. Only a bias tells the last two apart, since their shapes may be the same. */
static const arrangement arrangements[] = {
    {ONE_BY_ONE, "mlp.experts.", {"gate_proj", "up_proj", "down_proj"}, ".weight", ".bias"},
    {ONE_BY_ONE, "block_sparse_moe.experts.", {"w1", "w3", "w2"}, ".weight", ".bias"},
    {HALVES, "block_sparse_moe.", {"input_linear", "input_linear", "output_linear"}, ".weight", ".bias"},
    {HALVES, "block_sparse_moe.experts.", {"gate_up_proj", "gate_up_proj", "down_proj"}, "", "_bias"},
    {ALTERNATE, "mlp.experts.", {"gate_up_proj", "gate_up_proj", "down_proj"}, "_blocks", "_bias"},
    {ALTERNATE_BY_INPUT, "mlp.experts.", {"gate_up_proj", "gate_up_proj", "down_proj"}, "", "_bias"},
    {HALVES, "mlp.experts.", {"gate_up_proj", "gate_up_proj", "down_proj"}, "", "_bias"},
};

enum { GATE, UP, DOWN };

typedef struct {
    rmt_builder *builder;
    const arrangement *stored;
    size_t count, width, inner;
} reader;

typedef struct {
    char text[96];
} tensor_name;

static tensor_name name_of(const arrangement *stored, size_t expert, size_t matrix, const char *suffix) {
    tensor_name name;
    if (stored->form == ONE_BY_ONE)
        snprintf(name.text, sizeof name.text, "%s%zu.%s%s", stored->prefix, expert, stored->names[matrix], suffix);
    else snprintf(name.text, sizeof name.text, "%s%s%s", stored->prefix, stored->names[matrix], suffix);
    return name;
}

static const arrangement *find_arrangement(const rmt_builder *builder) {
    for (const arrangement *stored = arrangements; stored < arrangements + RMT_COUNT(arrangements); stored++) {
        const char *sign = stored->form == ALTERNATE_BY_INPUT ? stored->bias : stored->weight;
        if (rmt_part_has_tensor(builder, name_of(stored, 0, GATE, sign).text)) return stored;
    }
    return arrangements;
}

/* The outputs of one matrix of one expert, and those of the stored matrix that it is all or half of. */
static size_t rows_of(const reader *r, size_t matrix) { return matrix == DOWN ? r->width : r->inner; }
static size_t stored_rows_of(const reader *r, size_t matrix) {
    return rows_of(r, matrix) * (matrix == DOWN || r->stored->form == ONE_BY_ONE ? 1 : 2);
}

static rmt_stored own_rows(const reader *r, size_t matrix, const rmt_stored *joint) {
    if (joint->rows == rows_of(r, matrix)) return *joint;
    if (r->stored->form == HALVES) return rmt_stored_rows(joint, matrix * r->inner, r->inner, 1);
    return rmt_stored_rows(joint, matrix, r->inner, 2);
}

/* An expert's [rows, depth] of a tensor, or its [depth] if `rows` is 0. */
static rmt_stored expert_share(const reader *r, const char *name, size_t expert, size_t rows, size_t depth) {
    if (r->stored->form == ONE_BY_ONE) return rmt_part_stored(r->builder, name, rows, depth);
    rows = rmt_max(rows, 1);
    rmt_stored all = rmt_part_stored(r->builder, name, r->count * rows, depth);
    return rmt_builder_ok(r->builder) ? rmt_stored_rows(&all, expert * rows, rows, 1) : all;
}

static rmt_stored transposed(rmt_stored matrix) {
    return (rmt_stored){matrix.depth, matrix.rows, matrix.data, matrix.dtype, .transposed = true};
}

static rmt_stored read_matrix(const reader *r, size_t expert, size_t matrix) {
    tensor_name name = name_of(r->stored, expert, matrix, r->stored->weight);
    size_t rows = stored_rows_of(r, matrix), depth = matrix == DOWN ? r->inner : r->width;
    rmt_stored joint = r->stored->form == ALTERNATE_BY_INPUT
                           ? transposed(expert_share(r, name.text, expert, depth, rows))
                           : expert_share(r, name.text, expert, rows, depth);
    return rmt_builder_ok(r->builder) ? own_rows(r, matrix, &joint) : joint;
}

static rmt_node *read_stack(const reader *r, size_t matrix) {
    rmt_stored *matrices = rmt_arena_alloc(&r->builder->graph->arena, r->count, sizeof *matrices);
    if (!matrices) rmt_config_fail(r->builder, RAMET_ERR_MEMORY, "out of memory for %zu experts", r->count);
    for (size_t expert = 0; matrices && expert < r->count; expert++) matrices[expert] = read_matrix(r, expert, matrix);
    return rmt_emit(r->builder->graph, RMT_OP_STACK, .attributes.stack = {matrices, r->count});
}

static rmt_node *read_biases(const reader *r, size_t matrix) {
    float *values = NULL;
    rmt_node *biases = rmt_part_vector(r->builder, r->count * rows_of(r, matrix), &values);
    for (size_t expert = 0; biases && expert < r->count; expert++) {
        tensor_name name = name_of(r->stored, expert, matrix, r->stored->bias);
        rmt_stored joint = transposed(expert_share(r, name.text, expert, 0, stored_rows_of(r, matrix)));
        if (!rmt_builder_ok(r->builder)) return NULL;
        rmt_stored own = own_rows(r, matrix, &joint);
        for (size_t i = 0; i < own.rows; i++) *values++ = rmt_load_float(own.dtype, own.data, rmt_stored_row(&own, i));
    }
    return biases;
}

static const char *find_router(const rmt_builder *builder) {
    static const char *const modules[] = {"mlp.gate", "mlp.router", "block_sparse_moe.gate", "block_sparse_moe.router",
                                          "block_sparse_moe.router.layer"};
    for (size_t i = 0; i < RMT_COUNT(modules); i++)
        if (rmt_part_exists(builder, modules[i])) return modules[i];
    return modules[0];
}

rmt_node *rmt_block_experts(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    (void)layer;
    if (!x) return NULL;
    const reader r = {builder, find_arrangement(builder), decoder->experts.count, decoder->width,
                      decoder->experts.inner};
    rmt_node *scores = rmt_part_linear(builder, find_router(builder), x, r.count, decoder->experts.has_bias);
    rmt_node node = {RMT_OP_EXPERTS, {x, scores}, .attributes.mixture = decoder->experts.mixture};
    for (size_t matrix = GATE; matrix <= DOWN; matrix++) {
        node.inputs[RMT_EXPERT_GATE + matrix] = read_stack(&r, matrix);
        if (decoder->experts.has_bias && rmt_builder_ok(builder))
            node.inputs[RMT_EXPERT_GATE + matrix + RMT_EXPERT_MATRICES] = read_biases(&r, matrix);
    }
    return rmt_graph_add(builder->graph, &node);
}

static rmt_node *shared_expert(rmt_builder *builder, rmt_decoder dense, size_t layer, rmt_node *x) {
    dense.inner = dense.experts.shared_inner;
    dense.names.gate = "mlp.shared_expert.gate_proj";
    dense.names.up = "mlp.shared_expert.up_proj";
    dense.names.down = "mlp.shared_expert.down_proj";
    return rmt_block_gated_mlp(builder, &dense, layer, x);
}

rmt_node *rmt_block_experts_and_shared(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    rmt_node *routed = rmt_block_experts(builder, decoder, layer, x);
    rmt_node *score = rmt_part_linear(builder, "mlp.shared_expert_gate", x, 1, false);
    rmt_node *gate = rmt_part_activate(builder, score, RMT_SIGMOID);
    rmt_node *shared = shared_expert(builder, *decoder, layer, x);
    return rmt_part_add(builder, routed, rmt_emit(builder->graph, RMT_OP_WEIGH_ROWS, .inputs = {shared, gate}));
}

void rmt_describe_experts(rmt_builder *builder, rmt_decoder *decoder, size_t inner) {
    const json_object *config = builder->config;
    const char *count = rmt_json_get(config, "num_local_experts") ? "num_local_experts" : "num_experts";
    decoder->mlp = rmt_block_experts;
    decoder->experts.inner = inner;
    decoder->experts.count = rmt_config_count(builder, config, count, RMT_MAX_EXPERTS, 0);
    size_t chosen = rmt_config_count(builder, config, "num_experts_per_tok", decoder->experts.count, 0);
    decoder->experts.mixture = (rmt_mixture){chosen, RMT_SOFTMAX_OF_CHOSEN, .activation = decoder->activation};
}
