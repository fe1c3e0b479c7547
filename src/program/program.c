#include "program/program.h"

#include "program/passes.h"
#include "program/weights.h"

static size_t shorter(size_t so_far, size_t length) { return so_far ? rmt_min(so_far, length) : length; }

/* Finds the ids and positions that the tables can serve. */
static ramet_status measure_tables(rmt_program *program) {
    const rmt_graph *graph = &program->graph;
    size_t embeddings = 0;
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        if (node->op != RMT_OP_GATHER) continue;
        size_t *length = node->inputs[1]->attributes.input == RMT_INPUT_POSITIONS ? &program->context : &embeddings;
        *length = shorter(*length, node->inputs[0]->type.rows);
    }
    program->vocabulary = program->is_encoder ? embeddings : graph->output->type.width;
    if (embeddings && embeddings < program->vocabulary)
        return rmt_fail(graph->err, RAMET_ERR_FORMAT, "there are %zu embeddings for %zu logits", embeddings,
                        program->vocabulary);
    return RAMET_OK;
}

static ramet_status place_layers(rmt_program *program) {
    rmt_graph *graph = &program->graph;
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        /* The delta rule shares its layer with a convolution. */
        program->layers += node->op->ragged.crosses_rows && node->op != RMT_OP_DELTA_RULE;
        if (node->op->ragged.place) RMT_TRY(node->op->ragged.place(node, &program->layout, graph->err));
    }
    return program->layers ? RAMET_OK : rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "the graph has no attention");
}

/* The engine reads each as whole rows, one after another. */
static ramet_status check_results(const rmt_program *program) {
    const rmt_graph *graph = &program->graph;
    if (graph->hidden && !graph->hidden->op->ragged.run)
        return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "the hidden rows come from %s, not from a layer",
                        graph->hidden->op->name);
    if (!program->is_encoder && (graph->output->type.rows != RMT_ROWS_WANTED || graph->output->op == RMT_OP_SLICE))
        return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "the logits come from %s, not from an output head",
                        graph->output->op->name);
    return RAMET_OK;
}

static ramet_status check_size(const rmt_program *program, size_t most_bytes) {
    enum { ROWS = 128 }; /* A short step's. */
    rmt_memory_layout kept = program->layout;
    kept.full.dtype = kept.window.dtype = RMT_F16;
    size_t first_page = rmt_kv_page_bytes(&kept.full) + rmt_kv_page_bytes(&kept.window) + kept.state_bytes;
    size_t needed = program->weight_bytes + ROWS * program->schedule.row_bytes + first_page;
    if (!most_bytes || needed <= most_bytes) return RAMET_OK;
    return rmt_fail(program->graph.err, RAMET_ERR_LIMIT,
                    "its weights and a step of %d tokens take %zu MiB; the limit for files of its size is %zu MiB",
                    ROWS, needed >> 20, most_bytes >> 20);
}

ramet_status rmt_program_plan(rmt_program *program, const rmt_compile_options *options) {
    rmt_graph *graph = &program->graph;
    RMT_TRY(rmt_pass_share(graph));
    program->is_encoder = graph->output == graph->hidden;
    program->hidden_width = graph->hidden ? graph->hidden->type.width : 0;
    RMT_TRY(place_layers(program));
    RMT_TRY(measure_tables(program));
    RMT_TRY(rmt_pass_keep_wanted_rows(graph));
    RMT_TRY(rmt_pass_lower(graph, options->bits));
    RMT_TRY(rmt_pass_fuse(graph));
    RMT_TRY(check_results(program));
    RMT_TRY(rmt_schedule_make(graph, &program->schedule));
    RMT_TRY(rmt_weights_count(program, options->donor));
    return check_size(program, options->most_bytes);
}

ramet_status rmt_program_compile(rmt_program *program, const rmt_compile_options *options) {
    RMT_TRY(rmt_program_plan(program, options));
    return rmt_weights_load(program, options);
}

void rmt_program_drop_weights(rmt_program *program) {
    rmt_free(program->own_weights);
    rmt_file_close(&program->cached_weights);
    program->own_weights = NULL;
}

void rmt_program_free(rmt_program *program) {
    rmt_graph_free(&program->graph);
    rmt_program_drop_weights(program);
}
