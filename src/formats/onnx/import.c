/* From an ONNX file to our graph. The walk starts at the logits and follows only the inputs whose values an operator
 * needs, so it never meets the lengths that a fused attention takes, nor whatever feeds the model's other outputs. */
#include "formats/onnx/import.h"

#include "formats/onnx/branches.h"
#include "formats/onnx/files.h"
#include "formats/onnx/groups.h"
#include "formats/onnx/traced/traced.h"
#include "formats/readers.h"

typedef enum { UNSEEN, WAITING, IMPORTED } progress;

typedef struct {
    rmt_package *package;
    rmt_graph *graph;
    rmt_onnx_model model;
    rmt_onnx_prober prober;
    rmt_onnx_symbols symbols;
    rmt_onnx_value *values;                    /* Of each symbol. */
    progress *progress;                        /* Of each node. */
    RMT_VECTOR(const rmt_onnx_node *) waiting; /* Each for the one after it. */
} importer;

static const rmt_onnx_symbol *find(const importer *im, const char *name) {
    return rmt_onnx_symbol_of(&im->symbols, name);
}

static rmt_onnx_value *value_of(const importer *im, const rmt_onnx_symbol *symbol) {
    return &im->values[symbol - im->symbols.items];
}

/* The node is NULL for work that belongs to none. */
static rmt_onnx_step step_for(importer *im, const rmt_onnx_node *node) {
    return (rmt_onnx_step){im->package, im->graph, &im->model, &im->symbols, &im->prober, .node = node};
}

/* A decoder's inputs and outputs have conventional names, which genai_config.json may change. */
static const char *interface_name(const importer *im, const char *side, const char *conventional) {
    const char *name = rmt_json_text(rmt_json_get(rmt_onnx_decoder_config(im->package), side), conventional);
    return name ? name : conventional;
}

static void bind(importer *im, const char *name, rmt_onnx_kind kind, rmt_node *node) {
    const rmt_onnx_symbol *found = find(im, name);
    if (found && found->input) *value_of(im, found) = (rmt_onnx_value){.kind = kind, .node = node};
}

static void bind_inputs(importer *im) {
    for (size_t i = 0; i < im->symbols.count; i++) {
        const rmt_onnx_input *input = im->symbols.items[i].input;
        if (input) im->values[i] = (rmt_onnx_value){RMT_ONNX_OTHER, .input = input};
    }
    bind(im, interface_name(im, "inputs", "input_ids"), RMT_ONNX_IDS,
         rmt_emit(im->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_TOKENS));
    bind(im, interface_name(im, "inputs", "position_ids"), RMT_ONNX_IDS,
         rmt_emit(im->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS));
    bind(im, interface_name(im, "inputs", "attention_mask"), RMT_ONNX_MASK, NULL);
    bind(im, interface_name(im, "inputs", "token_type_ids"), RMT_ONNX_TOKEN_TYPES, NULL);
}

static bool has_other_inputs(const importer *im) {
    for (size_t i = 0; i < im->symbols.count; i++)
        if (im->values[i].kind == RMT_ONNX_OTHER) return true;
    return false;
}

static progress *progress_of(const importer *im, const rmt_onnx_node *node) {
    return &im->progress[node - im->model.nodes];
}

/* Gives the value of a name, or if a node has yet to make it, puts that node on the stack. */
static ramet_status request(importer *im, const char *name, rmt_onnx_value *value, ramet_error *err) {
    const rmt_onnx_symbol *found = find(im, name);
    if (!found) return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' is not defined", name);
    if (found->initializer && !value_of(im, found)->kind) {
        rmt_onnx_step loading = step_for(im, NULL);
        *value_of(im, found) = rmt_onnx_load(&loading, found->initializer);
    }
    *value = *value_of(im, found);
    if (value->kind || !found->producer) return im->graph->status;
    progress *state = progress_of(im, found->producer);
    if (*state == WAITING) return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' depends on itself", name);
    if (*state == IMPORTED)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "using this output of %s ('%.200s') is not supported",
                        found->producer->type, name);
    *state = WAITING;
    return rmt_vector_push(&im->waiting, found->producer) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status run_step(importer *im, rmt_onnx_import *import, rmt_onnx_step *step) {
    const rmt_onnx_node *node = step->node;
    import(step);
    for (size_t i = 0; i < node->attribute_count; i++)
        (void)rmt_onnx_supported(step, step->asked[i], "attribute '%.100s' is not supported", node->attributes[i].name);
    for (size_t i = 0; i < node->outputs.count; i++)
        if (*node->outputs.items[i]) *value_of(im, find(im, node->outputs.items[i])) = step->outputs[i];
    *progress_of(im, node) = IMPORTED;
    im->waiting.count--;
    return im->graph->status;
}

static ramet_status refuse_operator(const rmt_onnx_node *node, ramet_error *err) {
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "operator %.60s%s%.100s is not supported; the ort backend may run it",
                    node->domain, *node->domain ? "." : "", node->type);
}

/* Imports the node on top of the stack, or puts above it the first one that it still waits for. */
static ramet_status advance(importer *im, const rmt_onnx_node *node, ramet_error *err) {
    const rmt_onnx_operator *op = rmt_onnx_operator_of(node);
    rmt_onnx_import *known = rmt_onnx_known_import_of(node);
    if (!op && !known) return refuse_operator(node, err);
    if (rmt_max(node->inputs.count, node->outputs.count) > RMT_ONNX_MAX_ARITY ||
        node->attribute_count > RMT_ONNX_MAX_ATTRIBUTES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "more than %d inputs or outputs, or %d attributes", RMT_ONNX_MAX_ARITY,
                        RMT_ONNX_MAX_ATTRIBUTES);
    rmt_onnx_step step = step_for(im, node);
    for (size_t i = 0; i < node->inputs.count; i++) {
        if (!rmt_onnx_has(&step, i)) continue;
        if (op && i >= strlen(op->inputs)) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input %zu is not supported", i);
        if (op && op->inputs[i] != 'v') continue;
        RMT_TRY(request(im, node->inputs.items[i], &step.inputs[i], err));
        if (!step.inputs[i].kind) return RAMET_OK;
        if (rmt_onnx_depends_on_tokens(&step.inputs[i])) known = NULL;
    }
    return known || op ? run_step(im, known ? known : op->import, &step) : refuse_operator(node, err);
}

static ramet_status import_value(importer *im, const char *name, rmt_onnx_value *value, ramet_error *err) {
    RMT_TRY(request(im, name, value, err));
    while (im->waiting.count) {
        const rmt_onnx_node *node = im->waiting.items[im->waiting.count - 1];
        ramet_status status = advance(im, node, err);
        RMT_TRY(rmt_within(err, status, "%.60s node '%.120s'", node->type, node->name));
    }
    return request(im, name, value, err);
}

typedef enum { WITH_PAST, WITHOUT_PAST } branch;

static ramet_status open_importer(importer *im, rmt_proto file, branch which, bool *is_merged, ramet_error *err) {
    RMT_TRY(rmt_onnx_model_read(file, &im->model, err));
    RMT_TRY(rmt_onnx_map_data(im->package, file, err));
    const rmt_onnx_node *fork = rmt_onnx_find_if(&im->model, "use_cache_branch");
    if (fork) RMT_TRY(rmt_onnx_take_branch(&im->model, fork, which == WITH_PAST, err));
    *is_merged = fork != NULL;
    RMT_TRY(rmt_onnx_symbols_collect(&im->model, &im->symbols, err));
    RMT_TRY(rmt_onnx_prober_open(&im->prober, im->package, err));
    im->values = rmt_calloc(im->symbols.count, sizeof *im->values);
    im->progress = rmt_calloc(im->model.node_count, sizeof *im->progress);
    if (!im->values || !im->progress) return rmt_fail_memory(err);
    bind_inputs(im);
    rmt_onnx_step matching = step_for(im, NULL);
    rmt_onnx_fuse_groups(&matching);
    return im->graph->status;
}

static void close_importer(importer *im) {
    rmt_onnx_prober_close(&im->prober);
    rmt_free(im->waiting.items);
    rmt_free(im->progress);
    rmt_free(im->values);
    rmt_free(im->symbols.items);
    rmt_onnx_model_free(&im->model);
}

static ramet_status import_rows(importer *im, const char *name, rmt_node **rows, ramet_error *err) {
    rmt_onnx_value value = {0};
    if (find(im, name)) RMT_TRY(import_value(im, name, &value, err));
    *rows = value.node;
    if (value.kind == RMT_ONNX_ROWS) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "not a decoder: it computes no '%.100s' from its tokens", name);
}

/* An encoder runs without a sequence's pages or state. */
static ramet_status check_encoder(rmt_graph *graph, const char *output) {
    RMT_TRY(rmt_graph_sort(graph));
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        if (node->op == RMT_OP_ATTENTION ? !node->attributes.attention.is_bidirectional
                                         : node->op->ragged.place != NULL)
            return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED,
                            "it gives '%s' and no logits, but has a decoder's %s; only encoders give embeddings",
                            output, node->op->name);
    }
    return RAMET_OK;
}

/* The output is a decoder's logits, or else an encoder's rows. */
static ramet_status import_model(importer *im, branch which, bool is_merged, ramet_error *err) {
    const char *logits = interface_name(im, "outputs", "logits");
    const char *rows = find(im, "token_embeddings") ? "token_embeddings" : "last_hidden_state";
    bool is_encoder = !find(im, logits) && find(im, rows);
    rmt_onnx_prober_aim(&im->prober, which == WITH_PAST && has_other_inputs(im), im->package->context);
    im->prober.is_encoder = is_encoder;
    im->prober.one_at_a_time = is_merged && which == WITH_PAST;
    im->prober.sees_all |= which == WITHOUT_PAST;
    RMT_TRY(import_rows(im, is_encoder ? rows : logits, &im->graph->output, err));
    if (!is_encoder) return RAMET_OK;
    im->graph->hidden = im->graph->output;
    return check_encoder(im->graph, rows);
}

static ramet_status read_branch(rmt_package *package, rmt_graph *graph, rmt_proto file, branch which, bool *is_merged) {
    importer im = {.package = package, .graph = graph};
    ramet_status status = open_importer(&im, file, which, is_merged, graph->err);
    if (status == RAMET_OK) status = import_model(&im, which, *is_merged, graph->err);
    close_importer(&im);
    return status;
}

ramet_status rmt_read_onnx(rmt_package *package, rmt_graph *graph) {
    rmt_proto file;
    RMT_TRY(rmt_onnx_map_model(package, &file, graph->err));
    bool is_merged = false;
    ramet_status status = read_branch(package, graph, file, WITH_PAST, &is_merged);
    if (status == RAMET_OK && is_merged) { /* Only the other branch shows that a prompt's tokens do not see ahead. */
        rmt_graph discarded = {.err = graph->err};
        status = read_branch(package, &discarded, file, WITHOUT_PAST, &is_merged);
        rmt_graph_free(&discarded);
    }
    return rmt_within(graph->err, status, "%s", package->path);
}

ramet_status rmt_onnx_import_between(rmt_package *package, rmt_graph *graph, const rmt_onnx_port *inputs,
                                     rmt_onnx_port *outputs) {
    rmt_proto file;
    RMT_TRY(rmt_onnx_map_model(package, &file, graph->err));
    importer im = {.package = package, .graph = graph};
    ramet_status status = open_importer(&im, file, WITH_PAST, &im.prober.one_at_a_time, graph->err);
    if (status == RAMET_OK) {
        for (; inputs->name; inputs++) bind(&im, inputs->name, RMT_ONNX_ROWS, inputs->rows);
        rmt_onnx_prober_aim(&im.prober, has_other_inputs(&im), package->context);
    }
    for (; outputs->name && status == RAMET_OK; outputs++)
        if (find(&im, outputs->name)) status = import_rows(&im, outputs->name, &outputs->rows, graph->err);
    close_importer(&im);
    return rmt_within(graph->err, status, "%s", package->path);
}
