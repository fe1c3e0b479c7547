/* Known values: the graph's inputs at each probe, and the operators that are run on them. */
#include "formats/allowance.h"
#include "formats/onnx/program/use.h"
#include "formats/onnx/traced/traced.h"

enum { MOST_PAST = 1 << 20, LEAST_FAR = 8 };

void rmt_onnx_prober_aim(rmt_onnx_prober *prober, bool has_past, size_t context) {
    size_t most = has_past ? MOST_PAST : RMT_PROBE_MOST_TOKENS;
    int64_t far = (int64_t)rmt_max(LEAST_FAR, rmt_min(context ? context : most / 2, most));
    prober->has_past = has_past;
    prober->sees_all = has_past || (context && context <= most);
    prober->probes[RMT_PROBE_FIRST] = (rmt_probe){0, 3};
    prober->probes[RMT_PROBE_NEXT] = has_past ? (rmt_probe){4, 1} : (rmt_probe){0, 2};
    prober->probes[RMT_PROBE_FAR] = has_past ? (rmt_probe){far - 1, 1} : (rmt_probe){0, far};
}

void rmt_onnx_prober_close(rmt_onnx_prober *prober) {
    ramet_exec_free(prober->exec);
    rmt_free(prober->sources.items);
}

ramet_status rmt_onnx_prober_open(rmt_onnx_prober *prober, const rmt_package *package, ramet_error *err) {
    ramet_runtime *runtime = NULL;
    RMT_TRY(ramet_runtime_create(&(ramet_runtime_options){sizeof(ramet_runtime_options), .threads = 1}, &runtime, err));
    ramet_status status = ramet_exec_create(runtime, &prober->exec, err);
    ramet_runtime_free(runtime);
    RMT_TRY(status);
    prober->exec->budget.limit = rmt_allowance(rmt_mapped_bytes(package));
    return ramet_exec_enter(prober->exec, err);
}

bool rmt_probe_ok(rmt_onnx_step *step) {
    if (rmt_onnx_ok(step)) step->graph->status = ramet_exec_collect(step->prober->exec, step->graph->err);
    return rmt_onnx_ok(step);
}

rmt_onnx_value rmt_probed_value(rmt_onnx_step *step, rmt_onnx_kind kind, const rmt_onnx_probed *probed) {
    rmt_onnx_probed *copy = rmt_onnx_allocate(step, 1, sizeof *copy);
    if (!copy) return (rmt_onnx_value){0};
    *copy = *probed;
    return (rmt_onnx_value){.kind = kind, .probed = copy};
}

/* ---- From values to tensors ---- */

bool rmt_onnx_depends_on_tokens(const rmt_onnx_value *value) {
    switch (value->kind) {
    case RMT_ONNX_IDS: return value->node->attributes.input == RMT_INPUT_TOKENS;
    case RMT_ONNX_ABSENT:
    case RMT_ONNX_CONSTANT:
    case RMT_ONNX_MASK:
    case RMT_ONNX_TOKEN_TYPES:
    case RMT_ONNX_KNOWN: return false;
    default: return true;
    }
}

static ramet_tensor *widened(ramet_exec *exec, ramet_tensor *x) {
    return x && rmt_dtype_in(x->dtype, RAMET_FLOATS) ? ramet_cast(exec, x, RAMET_F32) : x;
}

static ramet_tensor *positions_at(ramet_exec *exec, rmt_probe probe, int64_t offset) {
    return ramet_add(exec, ramet_arange(exec, RAMET_I64, probe.tokens),
                     ramet_scalar(exec, RAMET_I64, (double)(probe.past + offset)));
}

/* The engine pads nothing and gives every token the first type. */
static ramet_tensor *input_at(ramet_exec *exec, rmt_onnx_kind kind, rmt_probe probe) {
    if (kind == RMT_ONNX_MASK) return ramet_full(exec, RAMET_I64, RAMET_LIST(1, probe.past + probe.tokens), 1);
    if (kind == RMT_ONNX_TOKEN_TYPES) return ramet_zeros(exec, RAMET_I64, RAMET_LIST(1, probe.tokens));
    return ramet_expand_dims(exec, positions_at(exec, probe, 0), 0);
}

bool rmt_probe_known(rmt_onnx_step *step, size_t input, ramet_tensor *at[RMT_PROBES]) {
    const rmt_onnx_value *value = &step->inputs[input];
    ramet_exec *exec = step->prober->exec;
    if (!rmt_probe_ok(step) ||
        !rmt_onnx_expect(step, input, !rmt_onnx_depends_on_tokens(value), "what does not depend on the tokens"))
        return false;
    for (size_t p = 0; p < RMT_PROBES; p++)
        if (value->kind == RMT_ONNX_CONSTANT)
            at[p] = p ? at[0] : widened(exec, rmt_onnx_copy_data(exec, value->constant));
        else if (value->kind == RMT_ONNX_KNOWN) at[p] = value->probed->at[p];
        else at[p] = input_at(exec, value->kind, step->prober->probes[p]);
    return rmt_probe_ok(step);
}

/* ---- From tensors to values ---- */

bool rmt_probe_equal(rmt_onnx_step *step, ramet_tensor *a, ramet_tensor *b) {
    if (!rmt_probe_ok(step) || a->dtype != b->dtype || !rmt_has_shape(a, b->shape, b->rank)) return false;
    if (a == b || !a->size) return true;
    if (!rmt_onnx_spend(step, a->size, 2)) return false;
    ramet_exec *exec = step->prober->exec;
    size_t scope = ramet_scope_begin(exec);
    a = ramet_contiguous(exec, a);
    b = ramet_contiguous(exec, b);
    bool equal = a && b && memcmp(a->data, b->data, a->size * ramet_dtype_size(a->dtype)) == 0;
    ramet_scope_end(exec, scope, NULL);
    return equal;
}

bool rmt_probe_are_positions(rmt_onnx_step *step, ramet_tensor *const at[RMT_PROBES], int64_t *offset) {
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_PROBES; p++) {
        rmt_probe probe = step->prober->probes[p];
        if (!rmt_dtype_in(at[p]->dtype, RAMET_INTEGERS) || at[p]->size != (size_t)probe.tokens) return false;
        ramet_tensor *flat = ramet_cast(exec, ramet_reshape(exec, at[p], RAMET_LIST(-1)), RAMET_I64);
        if (flat && !p) *offset = *(const int64_t *)flat->data;
        if (!flat || *offset < 0 || *offset > RMT_MAX_WIDTH) return false;
        if (!rmt_probe_equal(step, flat, positions_at(exec, probe, *offset))) return false;
    }
    return true;
}

rmt_onnx_value rmt_probe_constant(rmt_onnx_step *step, ramet_tensor *x) {
    if (!rmt_probe_ok(step)) return (rmt_onnx_value){0};
    rmt_onnx_constant *constant = rmt_onnx_allocate(step, 1, sizeof *constant);
    size_t item_size = ramet_dtype_size(x->dtype);
    uint8_t *data = rmt_onnx_allocate(step, x->size, item_size);
    if (!data || !constant) return (rmt_onnx_value){0};
    ramet_read(step->prober->exec, x, data, x->size * item_size);
    *constant = (rmt_onnx_constant){x->dtype == RAMET_F32 ? RMT_ONNX_FLOAT : RMT_ONNX_INT64, x->rank, .count = x->size,
                                    .data = data};
    for (size_t i = 0; i < x->rank; i++) constant->shape[i] = (size_t)x->shape[i];
    return (rmt_onnx_value){.kind = RMT_ONNX_CONSTANT, .constant = constant};
}

/* What is the same at every probe is a constant, and the positions are the engine's. */
static rmt_onnx_value known_value(rmt_onnx_step *step, ramet_tensor *const at[RMT_PROBES]) {
    bool is_constant = at[0]->dtype == RAMET_F32 || at[0]->dtype == RAMET_I64;
    for (size_t p = 1; p < RMT_PROBES; p++) is_constant = is_constant && rmt_probe_equal(step, at[0], at[p]);
    if (is_constant) return rmt_probe_constant(step, at[0]);
    int64_t offset = 0;
    if (at[0]->rank == 2 && at[0]->shape[0] == 1 && rmt_probe_are_positions(step, at, &offset) && !offset)
        return (rmt_onnx_value){.kind = RMT_ONNX_IDS,
                                .node = rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS)};
    return rmt_probed_value(step, RMT_ONNX_KNOWN, &(rmt_onnx_probed){.at = {at[0], at[1], at[2]}});
}

/* ---- Running a node ---- */

static void run_at(rmt_onnx_step *step, size_t p, rmt_probe_values given, rmt_probe_values results) {
    ramet_exec *exec = step->prober->exec;
    size_t scope = ramet_scope_begin(exec), outputs = step->node->outputs.count;
    ramet_tensor *x[RMT_ONNX_MAX_ARITY], *y[RMT_ONNX_MAX_ARITY] = {NULL};
    for (size_t i = 0; i < RMT_ONNX_MAX_ARITY; i++) x[i] = given[i][p];
    rmt_onnx_use use = {exec, step->package, step->node, rmt_onnx_row_of(step->node), x, y};
    y[0] = use.row->translate(&use, exec, x);
    for (size_t i = 0; i < outputs; i++) y[i] = widened(exec, y[i]);
    rmt_scope_end_keeping(exec, scope, y, outputs);
    for (size_t i = 0; i < outputs && rmt_probe_ok(step); i++)
        if (rmt_onnx_supported(step, y[i] && y[i]->rank <= RMT_ONNX_MAX_RANK,
                               "output %zu has more than %d axes, or is not supported", i, RMT_ONNX_MAX_RANK))
            results[i][p] = y[i];
}

bool rmt_probe_run(rmt_onnx_step *step, size_t probes, rmt_probe_values given, rmt_probe_values results) {
    if (!rmt_probe_ok(step)) return false;
    step->graph->status = rmt_onnx_check_node(step->node, step->model->opset, step->graph->err);
    const char *letters = rmt_onnx_ok(step) ? rmt_onnx_row_of(step->node)->inputs : "";
    for (size_t i = 0; i < rmt_max(step->node->inputs.count, strlen(letters)) && rmt_onnx_ok(step); i++)
        (void)rmt_onnx_valid(step, given[i][0] || (*letters != '*' && strchr("VF", letters[i])), "input %zu is missing",
                             i);
    memset(step->asked, true, sizeof step->asked);
    for (size_t p = 0; p < probes && rmt_onnx_ok(step); p++) run_at(step, p, given, results);
    return rmt_onnx_ok(step);
}

void rmt_import_known(rmt_onnx_step *step) {
    rmt_probe_values given = {{NULL}}, results = {{NULL}};
    for (size_t i = 0; i < step->node->inputs.count; i++)
        if (rmt_onnx_has(step, i)) rmt_probe_known(step, i, given[i]);
    if (!rmt_probe_run(step, RMT_PROBES, given, results)) return;
    for (size_t i = 0; i < step->node->outputs.count; i++) step->outputs[i] = known_value(step, results[i]);
}

void rmt_import_shape(rmt_onnx_step *step) {
    rmt_probe_values given = {{NULL}}, results = {{NULL}};
    const rmt_onnx_probed *x =
        step->inputs[0].kind == RMT_ONNX_SCORES ? step->inputs[0].probed : rmt_labels_of(step, 0);
    if (!x) return;
    memcpy(given[0], x->at, sizeof x->at);
    if (rmt_probe_run(step, RMT_PROBES, given, results)) step->outputs[0] = known_value(step, results[0]);
}
