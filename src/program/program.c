#include "program/program.h"

#include "program/passes.h"

#include <xxhash.h>

/* Gives each attention its place in a page, and finds the ids and positions that the tables can serve. */
static ramet_status survey(rmt_program *program) {
    rmt_graph *graph = &program->graph;
    program->vocabulary = graph->output->type.width;
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        if (node->op == RMT_OP_ATTENTION) {
            size_t head_size = node->type.width / node->attributes.attention.heads;
            if (program->layers++ && head_size != program->layout.full.head_size)
                return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "layers have heads of both %zu and %zu",
                                program->layout.full.head_size, head_size);
            program->layout.full.head_size = head_size;
            node->attributes.attention.cache_head = program->layout.full.heads;
            program->layout.full.heads += node->attributes.attention.kv_heads;
        } else if (node->op == RMT_OP_GATHER) {
            size_t rows = node->inputs[0]->type.rows;
            if (node->inputs[1]->attributes.input == RMT_INPUT_POSITIONS)
                program->context = program->context ? rmt_min(program->context, rows) : rows;
            else if (rows < program->vocabulary)
                return rmt_fail(graph->err, RAMET_ERR_FORMAT, "there are %zu embeddings for %zu logits", rows,
                                program->vocabulary);
        }
    }
    return program->layers ? RAMET_OK : rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "the graph has no attention");
}

/* The weights have hashed themselves. Their attributes hold addresses, which differ from run to run. */
static void hash_ops(rmt_program *program) {
    for (size_t n = 0; n < program->graph.order.count; n++) {
        const rmt_node *node = program->graph.order.items[n];
        struct {
            uint64_t op, width, inputs[RMT_MAX_INPUTS];
            rmt_attribute_key attributes;
        } facts = {.op = XXH3_64bits(node->op->name, strlen(node->op->name)), .width = node->type.width};
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++) facts.inputs[i] = node->inputs[i] ? node->inputs[i]->index + 1 : 0;
        if (node->op != RMT_OP_CONSTANT && node->op != RMT_OP_PACKED) facts.attributes = rmt_attribute_key_of(node);
        program->identity = XXH3_64bits_withSeed(&facts, sizeof facts, program->identity);
    }
}

ramet_status rmt_program_compile(rmt_program *program, const rmt_compile_options *options) {
    rmt_graph *graph = &program->graph;
    RMT_TRY(rmt_pass_share(graph));
    RMT_TRY(survey(program));
    RMT_TRY(rmt_pass_keep_wanted_rows(graph));
    RMT_TRY(rmt_pass_lower(graph, options->bits));
    RMT_TRY(rmt_pass_fuse(graph));
    if (graph->output->type.rows != RMT_ROWS_WANTED || graph->output->op == RMT_OP_SLICE)
        return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "the logits come from %s, not from an output head",
                        graph->output->op->name);
    RMT_TRY(rmt_schedule_make(graph, &program->schedule));
    RMT_TRY(rmt_program_load_weights(program, options));
    hash_ops(program);
    graph->err = NULL;
    return RAMET_OK;
}

void rmt_program_free(rmt_program *program) {
    rmt_graph_free(&program->graph);
    rmt_free(program->weights);
}
