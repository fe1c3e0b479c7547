/* Running a graph's nodes under a trace. */
#include "formats/allowance.h"
#include "formats/onnx/files.h"
#include "formats/onnx/program/graph.h"

typedef struct {
    ramet_exec *exec;
    const ramet_onnx *graph;
    rmt_package files;     /* Those of external data. */
    ramet_tensor **values; /* By symbol. */
    size_t loading_limit;  /* On the work that no input has a part in. */
} tracer;

static ramet_tensor **empty_slots(ramet_exec *exec, size_t count) {
    ramet_tensor **slots = rmt_scratch(exec, count, sizeof *slots);
    return slots ? memset(slots, 0, count * sizeof *slots) : NULL;
}

static ramet_tensor **slot_of(const tracer *t, const char *name) {
    return &t->values[rmt_onnx_index_of(t->graph, name)];
}

/* Chooses the limit for the work that comes next. */
static void count_as(const tracer *t, bool is_variable) {
    t->exec->budget.limit = is_variable ? t->graph->options.work_limit : t->loading_limit;
}

static ramet_tensor *value_of(tracer *t, const char *name) {
    if (!*name) return NULL;
    const rmt_onnx_tensor *initializer = rmt_onnx_symbol_of(&t->graph->symbols, name)->initializer;
    ramet_tensor **slot = slot_of(t, name);
    count_as(t, false);
    if (!*slot && initializer) *slot = rmt_use_load(&(rmt_onnx_use){.exec = t->exec, .files = &t->files}, initializer);
    return *slot;
}

static void bind(tracer *t, const char *name, ramet_tensor *x) {
    if (!x) rmt_exec_report(t->exec, RAMET_ERR_UNSUPPORTED, "not supported", "output '%.200s'", name);
    else if (x->rank > RMT_ONNX_MOST_AXES)
        rmt_exec_report(t->exec, RAMET_ERR_LIMIT, "onnx", "'%.200s' has %zu axes, and the limit is %d", name, x->rank,
                        RMT_ONNX_MOST_AXES);
    *slot_of(t, name) = x;
}

static void run_node(tracer *t, const rmt_onnx_node *node) {
    ramet_exec *exec = t->exec;
    const rmt_onnx_row *row = rmt_onnx_row_of(node);
    rmt_onnx_use use = {exec,
                        &t->files,
                        node,
                        row,
                        empty_slots(exec, rmt_max(node->inputs.count, strlen(row->inputs))),
                        empty_slots(exec, node->outputs.count)};
    if (!use.x || !use.y) return;
    for (size_t i = 0; i < node->inputs.count; i++) use.x[i] = value_of(t, node->inputs.items[i]);
    count_as(t, rmt_onnx_is_variable(t->graph, node));
    if (exec->status == RAMET_OK) use.y[0] = row->translate(&use, exec, use.x);
    for (size_t i = 0; i < node->outputs.count; i++)
        if (*node->outputs.items[i]) bind(t, node->outputs.items[i], use.y[i]);
    if (exec->status != RAMET_OK)
        rmt_error_prefix(&exec->error, "%s: node '%.200s' (%s)", t->graph->file.path, node->name, node->type);
}

/* A length that the file names, or leaves open, may be anything. */
static void check_example(ramet_exec *exec, const rmt_onnx_input *input, const ramet_tensor *x) {
    ramet_dtype dtype = rmt_onnx_dtype(input->type);
    if (x->dtype != dtype)
        rmt_exec_report(exec, RAMET_ERR_DTYPE, "onnx", "input '%.200s' is %s, not %s", input->name,
                        rmt_dtype_name(x->dtype), rmt_dtype_name(dtype));
    if (input->has_shape && input->rank != x->rank)
        rmt_exec_report(exec, RAMET_ERR_SHAPE, "onnx", "input '%.200s' is %s, not of rank %zu", input->name,
                        RMT_SHAPE_TEXT(x), input->rank);
    for (size_t axis = 0; axis < rmt_min(input->rank, x->rank); axis++)
        if (input->shape[axis] && input->shape[axis] != x->shape[axis])
            rmt_exec_report(exec, RAMET_ERR_SHAPE, "onnx", "input '%.200s' is %s, and axis %zu must have length %jd",
                            input->name, RMT_SHAPE_TEXT(x), axis, (intmax_t)input->shape[axis]);
}

static bool begin_trace(tracer *t, ramet_tensor *const *examples) {
    const ramet_onnx *graph = t->graph;
    ramet_tensor **arguments = empty_slots(t->exec, graph->inputs.count);
    size_t count = 0;
    for (size_t i = 0; arguments && i < graph->inputs.count; i++) {
        const rmt_onnx_input *input = graph->inputs.items[i];
        bool is_fixed = ramet_onnx_input_is_fixed(graph, i);
        check_example(t->exec, input, examples[i]);
        ramet_tensor *x = ramet_detach(t->exec, examples[i]);
        bind(t, input->name, is_fixed ? ramet_copy(t->exec, x) : x);
        if (!is_fixed) arguments[count++] = x;
    }
    if (!arguments || ramet_trace_begin(t->exec, arguments, count) != RAMET_OK) return false;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (!ramet_onnx_input_is_fixed(graph, i)) *slot_of(t, graph->inputs.items[i]->name) = *arguments++;
    return true;
}

/* A run may copy it, though here it is only a view. */
static ramet_tensor *take_output(tracer *t, const char *name) {
    ramet_tensor *y = value_of(t, name);
    count_as(t, rmt_onnx_traits_of(t->graph, name)->is_variable);
    if (y) rmt_spend(t->exec, "onnx", y->size, rmt_dtype_size(y->dtype));
    return ramet_retain(y);
}

static ramet_program *trace(tracer *t, ramet_tensor *const *examples, ramet_tensor **outputs) {
    const rmt_onnx_model *model = &t->graph->model;
    size_t scope = ramet_scope_begin(t->exec);
    if (!begin_trace(t, examples)) return NULL;
    for (size_t n = 0; n < model->node_count && t->exec->status == RAMET_OK; n++) run_node(t, &model->nodes[n]);
    for (size_t i = 0; i < model->outputs.count; i++) outputs[i] = take_output(t, model->outputs.items[i]);
    t->exec->budget = (rmt_budget){0};     /* Ending the trace repeats at most what has been paid for. */
    ramet_scope_end(t->exec, scope, NULL); /* Weights that only the trace holds are constants to it. */
    ramet_program *program = ramet_trace_end(t->exec, outputs, model->outputs.count);
    for (size_t i = 0; i < model->outputs.count; i++) ramet_release(outputs[i]);
    return program;
}

static ramet_status open_files(tracer *t, ramet_error *err) {
    const ramet_onnx *graph = t->graph;
    t->files = (rmt_package){.path = rmt_format("%s", graph->file.path), .folder = rmt_path_folder(graph->file.path)};
    if (!t->files.path || !t->files.folder) return rmt_fail_memory(err);
    ramet_status status = rmt_onnx_map_data(&t->files, graph->model.file, err);
    t->loading_limit = graph->options.work_limit;
    if (!t->loading_limit) t->loading_limit = rmt_allowance(graph->file.size + rmt_mapped_bytes(&t->files));
    return rmt_within(err, status, "%s", graph->file.path);
}

ramet_program *ramet_onnx_compile(ramet_exec *exec, const ramet_onnx *graph, ramet_tensor *const *examples,
                                  size_t count) {
    if (!rmt_ready(exec, "onnx", examples, count)) return NULL;
    if (!graph) return rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "onnx", "the graph is NULL"), NULL;
    if (count != graph->inputs.count)
        return rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "onnx", "the graph takes %zu inputs, not %zu",
                               graph->inputs.count, count),
               NULL;
    size_t scope = ramet_scope_begin(exec);
    tracer t = {exec, graph, .values = empty_slots(exec, graph->symbols.count)};
    if (t.values) exec->status = open_files(&t, &exec->error);
    ramet_tensor **outputs = empty_slots(exec, graph->model.outputs.count);
    ramet_program *program = t.values && outputs ? trace(&t, examples, outputs) : NULL;
    rmt_package_close(&t.files);
    ramet_scope_end(exec, scope, NULL);
    return program;
}
