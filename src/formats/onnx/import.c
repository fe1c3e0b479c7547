/* From an ONNX file to our graph. The walk starts at the logits and follows only the inputs whose values an operator
 * needs, so it never meets the arithmetic on masks and lengths, nor whatever feeds the model's other outputs. */
#include "formats/onnx/groups.h"
#include "formats/readers.h"

#include <stdlib.h>

/* What a name stands for: an initializer, a node's output, or else an input of the graph. */
typedef struct {
    const char *name;
    const rmt_onnx_tensor *tensor;
    const rmt_onnx_node *producer;
    rmt_onnx_value value;
} definition;

typedef enum { UNSEEN, WAITING, IMPORTED } progress;

typedef struct {
    rmt_package *package;
    rmt_graph *graph;
    rmt_onnx_model model;
    RMT_VECTOR(definition) definitions;        /* Sorted by name. */
    progress *progress;                        /* Of each node. */
    RMT_VECTOR(const rmt_onnx_node *) waiting; /* Each for the one after it. */
} importer;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const definition *)a)->name, ((const definition *)b)->name);
}

static definition *find(const importer *im, const char *name) {
    if (!im->definitions.count) return NULL;
    return bsearch(&(definition){.name = name}, im->definitions.items, im->definitions.count, sizeof(definition),
                   compare_names);
}

static bool define(importer *im, definition added) { return !*added.name || rmt_vector_push(&im->definitions, added); }

static bool collect_definitions(importer *im) {
    const rmt_onnx_model *model = &im->model;
    for (const rmt_onnx_tensor *t = model->initializers; t < model->initializers + model->initializer_count; t++)
        if (!define(im, (definition){.name = t->name, .tensor = t})) return false;
    for (const rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (size_t i = 0; i < node->outputs.count; i++)
            if (!define(im, (definition){.name = node->outputs.items[i], .producer = node})) return false;
    for (size_t i = 0; i < model->inputs.count; i++)
        if (!define(im, (definition){.name = model->inputs.items[i], .value.kind = RMT_ONNX_OTHER})) return false;
    return true;
}

static bool is_input(const definition *d) { return !d->tensor && !d->producer; }

static ramet_status index_names(importer *im, ramet_error *err) {
    if (!collect_definitions(im)) return rmt_fail_memory(err);
    definition *all = im->definitions.items;
    if (!all) return RAMET_OK;
    qsort(all, im->definitions.count, sizeof *all, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < im->definitions.count; i++) {
        definition *last = &all[kept - 1];
        if (compare_names(last, &all[i]) != 0) all[kept++] = all[i];
        else if (is_input(last) && all[i].tensor) *last = all[i]; /* Old files list initializers as inputs too. */
        else if (!last->tensor || !is_input(&all[i]))
            return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' is defined twice", last->name);
    }
    im->definitions.count = kept;
    return RAMET_OK;
}

/* A decoder's inputs and outputs have conventional names, which genai_config.json may change. */
static const char *interface_name(const importer *im, const char *side, const char *conventional) {
    json_object *decoder = rmt_json_get(rmt_json_get(im->package->genai_config, "model"), "decoder");
    const char *name = rmt_json_text(rmt_json_get(decoder, side), conventional);
    return name ? name : conventional;
}

static void bind_input(importer *im, const char *conventional, rmt_input input) {
    definition *found = find(im, interface_name(im, "inputs", conventional));
    if (found && is_input(found))
        found->value =
            (rmt_onnx_value){RMT_ONNX_IDS, rmt_emit(im->graph, RMT_OP_INPUT, .attributes.input = input), NULL};
}

static progress *progress_of(const importer *im, const rmt_onnx_node *node) {
    return &im->progress[node - im->model.nodes];
}

/* Gives the value of a name, or if a node has yet to make it, puts that node on the stack. */
static ramet_status request(importer *im, const char *name, rmt_onnx_value *value, ramet_error *err) {
    definition *found = find(im, name);
    if (!found) return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' is not defined", name);
    if (found->tensor && !found->value.kind) found->value = rmt_onnx_load(im->package, im->graph, found->tensor);
    *value = found->value;
    if (value->kind || !found->producer) return im->graph->status;
    progress *state = progress_of(im, found->producer);
    if (*state == WAITING) return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' depends on itself", name);
    if (*state == IMPORTED)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "using this output of %s ('%.200s') is not supported",
                        found->producer->type, name);
    *state = WAITING;
    return rmt_vector_push(&im->waiting, found->producer) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status run_step(importer *im, const rmt_onnx_operator *op, rmt_onnx_step *step) {
    const rmt_onnx_node *node = step->node;
    op->import(step);
    for (size_t i = 0; i < node->attribute_count; i++)
        (void)rmt_onnx_supported(step, step->asked[i], "attribute '%.100s' is not supported", node->attributes[i].name);
    for (size_t i = 0; i < node->outputs.count; i++)
        if (*node->outputs.items[i]) find(im, node->outputs.items[i])->value = step->outputs[i];
    *progress_of(im, node) = IMPORTED;
    im->waiting.count--;
    return im->graph->status;
}

/* Imports the node on top of the stack, or puts above it the first one that it still waits for. */
static ramet_status advance(importer *im, const rmt_onnx_node *node, ramet_error *err) {
    const rmt_onnx_operator *op = rmt_onnx_operator_of(node);
    if (!op)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "operator %.60s%s%.100s is not supported; the ort backend may run it", node->domain,
                        *node->domain ? "." : "", node->type);
    if (node->outputs.count > RMT_ONNX_MAX_ARITY || node->attribute_count > RMT_ONNX_MAX_ATTRIBUTES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "more than %d outputs or %d attributes", RMT_ONNX_MAX_ARITY,
                        RMT_ONNX_MAX_ATTRIBUTES);
    rmt_onnx_step step = {.package = im->package, .graph = im->graph, .node = node};
    for (size_t i = 0, known = strlen(op->inputs); i < node->inputs.count; i++) {
        if (!rmt_onnx_has(&step, i)) continue;
        if (i >= known) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input %zu is not supported", i);
        if (op->inputs[i] != 'v') continue;
        RMT_TRY(request(im, node->inputs.items[i], &step.inputs[i], err));
        if (!step.inputs[i].kind) return RAMET_OK;
    }
    return run_step(im, op, &step);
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

static const rmt_onnx_node *producer_of(const void *im, const char *name) {
    const definition *found = find(im, name);
    return found ? found->producer : NULL;
}

/* The name of a decoder's logits, or else of an encoder's rows. */
static const char *output_name(const importer *im, bool *is_encoder) {
    const char *logits = interface_name(im, "outputs", "logits");
    const char *rows = find(im, "token_embeddings") ? "token_embeddings" : "last_hidden_state";
    *is_encoder = !find(im, logits) && find(im, rows);
    return *is_encoder ? rows : logits;
}

static ramet_status import_model(importer *im, const rmt_file *file, ramet_error *err) {
    RMT_TRY(rmt_onnx_model_read(file, &im->model, err));
    RMT_TRY(index_names(im, err));
    if (!(im->progress = rmt_calloc(im->model.node_count, sizeof *im->progress))) return rmt_fail_memory(err);
    bind_input(im, "input_ids", RMT_INPUT_TOKENS);
    bind_input(im, "position_ids", RMT_INPUT_POSITIONS);
    RMT_TRY(im->graph->status);

    bool is_encoder = false;
    const char *name = output_name(im, &is_encoder);
    RMT_TRY(rmt_onnx_fuse_groups(&im->model, &(rmt_onnx_edges){producer_of, im}, is_encoder, err));
    rmt_onnx_value logits = {0};
    if (find(im, name)) RMT_TRY(import_value(im, name, &logits, err));
    if (logits.kind != RMT_ONNX_ROWS)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "not a decoder: it computes no '%.100s' from its tokens", name);
    im->graph->output = logits.node;
    if (is_encoder) im->graph->hidden = logits.node;
    return RAMET_OK;
}

ramet_status rmt_read_onnx(rmt_package *package, rmt_graph *graph) {
    rmt_file file;
    RMT_TRY(rmt_package_map(package, rmt_package_file_name(package), &file, graph->err));
    importer im = {.package = package, .graph = graph};
    ramet_status status = import_model(&im, &file, graph->err);
    rmt_free(im.waiting.items);
    rmt_free(im.progress);
    rmt_free(im.definitions.items);
    rmt_onnx_model_free(&im.model);
    return rmt_within(graph->err, status, "%s", package->path);
}
