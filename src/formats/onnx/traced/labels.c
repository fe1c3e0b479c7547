/* Arranged activations. A label is a source's number, a token and a feature in one integer, which is negative for a
 * negated feature. So the operators that move numbers about move labels just as well. */
#include "formats/onnx/traced/traced.h"

enum { TOKEN_SHIFT = 24, SOURCE_SHIFT = 32 };

static int64_t encode(size_t source, size_t token, size_t feature) {
    return (int64_t)((source + 1) << SOURCE_SHIFT | token << TOKEN_SHIFT | feature);
}

static rmt_node *source_of(const rmt_onnx_step *step, int64_t code) {
    return step->prober->sources.items[((code < 0 ? -code : code) >> SOURCE_SHIFT) - 1];
}

rmt_label rmt_label_of(const rmt_onnx_step *step, int64_t code) {
    size_t bits = (uint32_t)(code < 0 ? -code : code);
    return (rmt_label){source_of(step, code), bits >> TOKEN_SHIFT, bits % (1 << TOKEN_SHIFT), code < 0};
}

/* The feature under its older name, if a rotary only passes it on. */
static rmt_label unturned(rmt_label label) {
    const rmt_node *node = label.node;
    if (!node || node->op != RMT_OP_ROTARY) return label;
    if (label.feature % node->attributes.rotary.head_size < 2 * node->inputs[1]->type.width) return label;
    label.node = node->inputs[0];
    return label;
}

/* The feature in the node that its own is a slice of. That is no slice itself. */
static rmt_label unsliced(rmt_label label) {
    if (!label.node || label.node->op != RMT_OP_SLICE) return label;
    label.feature += label.node->attributes.slice.start;
    label.node = label.node->inputs[0];
    return label;
}

bool rmt_label_is(const rmt_onnx_step *step, int64_t code, rmt_label wanted) {
    if (wanted.node && wanted.feature >= wanted.node->type.width) return false;
    rmt_label a = unsliced(unturned(rmt_label_of(step, code))), b = unsliced(unturned(wanted));
    return a.node == b.node && a.token == b.token && a.feature == b.feature && a.is_negated == b.is_negated;
}

const int64_t *rmt_labels_read(rmt_onnx_step *step, ramet_tensor *labels) {
    labels = ramet_contiguous(step->prober->exec, labels);
    return rmt_probe_ok(step) && rmt_onnx_spend(step, labels->size, sizeof(int64_t)) ? (const int64_t *)labels->data
                                                                                     : NULL;
}

/* Gives its number. */
static size_t add_source(rmt_onnx_step *step, rmt_node *node) {
    if (rmt_onnx_ok(step) && !rmt_vector_push(&step->prober->sources, node))
        step->graph->status = rmt_fail_memory(step->graph->err);
    return step->prober->sources.count - 1;
}

bool rmt_labels_new(rmt_onnx_step *step, rmt_node *node, size_t width, ramet_tensor *at[RMT_LABELLED_PROBES]) {
    ramet_exec *exec = step->prober->exec;
    size_t source = add_source(step, node);
    for (size_t p = 0; p < RMT_LABELLED_PROBES && width && rmt_probe_ok(step); p++) {
        rmt_probe probe = step->prober->probes[p];
        at[p] = rmt_empty(exec, RAMET_I64, RAMET_LIST(node ? probe.tokens : probe.past, (int64_t)width));
        for (size_t i = 0; at[p] && i < at[p]->size; i++)
            ((int64_t *)at[p]->data)[i] = encode(source, i / width, i % width);
    }
    return rmt_probe_ok(step) && at[0] && at[1];
}

/* Each length is fixed, or a multiple of that of the new tokens, of all tokens or of the past. */
static int64_t far_length(const rmt_probe *probes, int64_t first, int64_t next) {
    if (first == next) return first;
    for (int64_t kind = 1; kind <= 3; kind++) {
        int64_t units[RMT_PROBES], far = 0;
        for (size_t p = 0; p < RMT_PROBES; p++) units[p] = (kind & 1) * probes[p].tokens + kind / 2 * probes[p].past;
        if (!units[1] || next % units[1] || first != next / units[1] * units[0]) continue;
        return __builtin_mul_overflow(next / units[1], units[2], &far) ? -1 : far;
    }
    return -1;
}

/* Stands for a tensor at the far probe, given it at the others. */
static ramet_tensor *far_shape(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES]) {
    if (!rmt_probe_ok(step)) return NULL;
    int64_t shape[RMT_ONNX_MAX_RANK];
    bool follows = at[0]->rank == at[1]->rank && at[0]->rank && at[0]->rank <= RMT_ONNX_MAX_RANK;
    for (size_t i = 0; follows && i < at[0]->rank; i++)
        follows = (shape[i] = far_length(step->prober->probes, at[0]->shape[i], at[1]->shape[i])) >= 0;
    if (!rmt_onnx_supported(step, follows, "a shape that does not grow with the sequence is not supported"))
        return NULL;
    ramet_exec *exec = step->prober->exec;
    return ramet_broadcast_to(exec, ramet_scalar(exec, RAMET_I64, 0), shape, at[0]->rank);
}

static rmt_onnx_value arranged(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES], float factor) {
    rmt_onnx_probed made = {.at = {at[0], at[1], far_shape(step, at)}, .factor = factor};
    return rmt_probed_value(step, RMT_ONNX_ARRANGED, &made);
}

/* A past is [batch, heads, tokens, head size]. The GenAI builder leaves the last to its config. */
static bool label_past(rmt_onnx_step *step, size_t input, ramet_tensor *at[RMT_LABELLED_PROBES]) {
    const rmt_onnx_input *past = step->inputs[input].input;
    const json_object *decoder = rmt_onnx_decoder_config(step->package);
    int64_t heads = past->rank == 4 ? past->shape[1] : 0, head_size = heads ? past->shape[3] : 0;
    if (!head_size) head_size = json_object_get_int(rmt_json_get(decoder, "head_size"));
    bool fits = heads && head_size > 0 && heads <= RMT_MAX_WIDTH / head_size;
    if (!rmt_onnx_expect(step, input, fits, "a past of [batch, heads, tokens, head size]") ||
        !rmt_labels_new(step, NULL, (size_t)(heads * head_size), at))
        return false;
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        at[p] = ramet_reshape(exec, at[p], RAMET_LIST(1, at[p]->shape[0], heads, head_size));
        at[p] = ramet_swap_axes(exec, at[p], 1, 2);
    }
    return true;
}

static bool label_rows(rmt_onnx_step *step, const rmt_onnx_value *rows, ramet_tensor *at[RMT_LABELLED_PROBES]) {
    if (!rmt_labels_new(step, rows->node, rows->node->type.width, at)) return false;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++)
        at[p] = rows->kind == RMT_ONNX_IDS ? ramet_matrix_transpose(step->prober->exec, at[p])
                                           : ramet_expand_dims(step->prober->exec, at[p], 0);
    return true;
}

const rmt_onnx_probed *rmt_labels_of(rmt_onnx_step *step, size_t input) {
    const rmt_onnx_value *value = &step->inputs[input];
    rmt_onnx_kind kind = value->kind;
    bool has_labels =
        kind == RMT_ONNX_ARRANGED || kind == RMT_ONNX_ROWS || kind == RMT_ONNX_IDS || kind == RMT_ONNX_OTHER;
    if (!rmt_onnx_expect(step, input, has_labels, "activations computed from the tokens")) return NULL;
    if (kind == RMT_ONNX_ARRANGED) return value->probed;
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    bool made = kind == RMT_ONNX_OTHER ? label_past(step, input, at) : label_rows(step, value, at);
    return made ? arranged(step, at, 1).probed : NULL;
}

/* ---- Back to nodes ---- */

/* The features of which the labels are, in row-major order, every token's. Else it has no node. */
static rmt_features whole_rows(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES]) {
    rmt_features found = {.width = at[0]->size / (size_t)step->prober->probes[0].tokens};
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        const int64_t *labels = rmt_labels_read(step, at[p]);
        if (!labels || !found.width || at[p]->size != found.width * (size_t)step->prober->probes[p].tokens)
            return (rmt_features){0};
        rmt_label first = rmt_label_of(step, labels[0]);
        if (!p) found = (rmt_features){first.node, first.feature, found.width};
        for (size_t i = 0; i < at[p]->size; i++)
            if (!rmt_label_is(step, labels[i],
                              (rmt_label){found.node, i / found.width, found.start + i % found.width, false}))
                return (rmt_features){0};
    }
    return found;
}

/* A tied embedding is gathered with the padding of the head's last block, and then cut. Without that padding the table
 * has the head's own description, and one copy of the weights serves both. NULL if `x` is anything else. */
static rmt_node *gather_without_padding(rmt_graph *graph, const rmt_node *x, size_t width) {
    if (x->op != RMT_OP_GATHER) return NULL;
    rmt_stored table = x->inputs[0]->attributes.stored;
    if (!table.bits || rmt_div_up(width, table.block) != rmt_div_up(table.depth, table.block)) return NULL;
    table.depth = width;
    rmt_node *constant = rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = table);
    return rmt_emit(graph, RMT_OP_GATHER, .inputs = {constant, x->inputs[1]});
}

static rmt_node *emit_slice(rmt_onnx_step *step, rmt_features features) {
    if (!rmt_onnx_supported(step, features.start + features.width <= features.node->type.width,
                            "heads that reach past the end of a row are not supported"))
        return NULL;
    rmt_label first = unsliced((rmt_label){features.node, .feature = features.start});
    return rmt_emit(step->graph, RMT_OP_SLICE, .inputs = {first.node},
                    .attributes.slice = {first.feature, features.width});
}

rmt_node *rmt_features_emit(rmt_onnx_step *step, rmt_features features, float factor) {
    rmt_node *x = features.node;
    if (x && (features.start || features.width != x->type.width)) {
        rmt_node *gathered = features.start ? NULL : gather_without_padding(step->graph, x, features.width);
        x = gathered ? gathered : emit_slice(step, features);
    }
    return factor == 1 ? x : rmt_emit(step->graph, RMT_OP_SCALE, .inputs = {x}, .attributes.factor = factor);
}

rmt_onnx_value rmt_labels_value(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES], float factor) {
    rmt_onnx_value value = arranged(step, at, factor);
    if (!value.kind || at[0]->rank < 2 || at[0]->rank > 3) return value;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++)
        if (at[p]->shape[0] != 1 || at[p]->shape[1] != step->prober->probes[p].tokens) return value;
    rmt_features rows = whole_rows(step, at);
    rmt_node *ranges = !rows.node && at[0]->rank == 3 ? rmt_labels_head_ranges(step, at, factor) : NULL;
    if (ranges) return rmt_onnx_result(ranges);
    if (!rows.node || at[0]->rank != (rows.node->op == RMT_OP_INPUT ? 2 : 3)) return value;
    return (rmt_onnx_value){.kind = at[0]->rank == 2 ? RMT_ONNX_IDS : RMT_ONNX_ROWS,
                            .node = rmt_features_emit(step, rows, factor)};
}

static size_t last_length(const ramet_tensor *x) { return (size_t)x->shape[x->rank - 1]; }

rmt_features rmt_labels_span(rmt_onnx_step *step, const rmt_onnx_probed *x) {
    rmt_node *node = NULL;
    size_t run = last_length(x->at[0]), start = SIZE_MAX, end = 0;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        const int64_t *labels = rmt_labels_read(step, x->at[p]);
        if (!labels || last_length(x->at[p]) != run) return (rmt_features){0};
        for (size_t i = 0; i < x->at[p]->size; i++) {
            rmt_label label = rmt_label_of(step, labels[i]);
            if (!node) node = label.node;
            if (!node || label.node != node || label.is_negated || (i % run && labels[i] != labels[i - 1] + 1))
                return (rmt_features){0};
            start = rmt_min(start, label.feature);
            end = rmt_max(end, label.feature + 1);
        }
    }
    return (rmt_features){node, start, end - start};
}

rmt_onnx_value rmt_labels_replace(rmt_onnx_step *step, const rmt_onnx_probed *x, rmt_features spanned, rmt_node *node,
                                  float factor) {
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    size_t source = add_source(step, node);
    for (size_t p = 0; p < RMT_LABELLED_PROBES && rmt_probe_ok(step); p++) {
        at[p] = ramet_copy(step->prober->exec, x->at[p]);
        for (size_t i = 0; at[p] && i < at[p]->size; i++) {
            int64_t *code = (int64_t *)at[p]->data + i;
            rmt_label label = rmt_label_of(step, *code);
            *code = encode(source, label.token, label.feature - spanned.start);
        }
    }
    return rmt_labels_value(step, at, factor);
}

rmt_onnx_value rmt_labels_heads(rmt_onnx_step *step, rmt_node *rows, size_t heads, float factor) {
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    if (!rmt_labels_new(step, rows, rows->type.width, at)) return (rmt_onnx_value){0};
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++)
        at[p] =
            ramet_swap_axes(exec, ramet_reshape(exec, at[p], RAMET_LIST(1, at[p]->shape[0], (int64_t)heads, -1)), 1, 2);
    return arranged(step, at, factor);
}

/* ---- For the importers of other operators ---- */

rmt_node *rmt_onnx_runs(rmt_onnx_step *step, size_t input, size_t *run) {
    const rmt_onnx_probed *x = step->inputs[input].probed;
    if (step->inputs[input].kind != RMT_ONNX_ARRANGED) {
        rmt_node *rows = rmt_onnx_rows(step, input);
        *run = rows ? rows->type.width : 0;
        return rows;
    }
    rmt_features spanned = rmt_labels_span(step, x);
    bool aligned = spanned.node != NULL;
    *run = last_length(x->at[0]);
    for (size_t p = 0; aligned && p < RMT_LABELLED_PROBES; p++) {
        const int64_t *labels = rmt_labels_read(step, x->at[p]);
        for (size_t i = 0; labels && i < x->at[p]->size; i += *run)
            aligned &= (rmt_label_of(step, labels[i]).feature - spanned.start) % *run == 0;
    }
    if (!rmt_onnx_expect(step, input, aligned, "activations whose last axis is a token's features")) return NULL;
    return rmt_features_emit(step, spanned, x->factor);
}

rmt_onnx_value rmt_onnx_like_runs(rmt_onnx_step *step, size_t input, rmt_node *result) {
    const rmt_onnx_probed *x = step->inputs[input].probed;
    if (!result || !x) return rmt_onnx_result(result);
    return rmt_labels_replace(step, x, rmt_labels_span(step, x), result, 1);
}

rmt_node *rmt_onnx_flat_rows(rmt_onnx_step *step, size_t input) {
    const rmt_onnx_probed *x = rmt_labels_of(step, input);
    rmt_features rows = x && x->at[0]->rank == 2 ? whole_rows(step, x->at) : (rmt_features){0};
    bool fits = rows.node && rows.width == last_length(x->at[0]);
    return rmt_onnx_expect(step, input, fits, "a row for each token") ? rmt_features_emit(step, rows, x->factor) : NULL;
}

rmt_onnx_value rmt_onnx_flat_result(rmt_onnx_step *step, rmt_node *rows) {
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    return rows && rmt_labels_new(step, rows, rows->type.width, at) ? arranged(step, at, 1) : (rmt_onnx_value){0};
}

/* Every input of a Concat is moved. Of other operators the first is, and the rest say how. */
void rmt_import_move(rmt_onnx_step *step) {
    rmt_probe_values given = {{NULL}}, results = {{NULL}};
    size_t moved = rmt_onnx_is(step->node, "Concat") ? step->node->inputs.count : 1;
    float factor = 1;
    for (size_t i = 0; i < step->node->inputs.count; i++) {
        const rmt_onnx_probed *x = i < moved ? rmt_labels_of(step, i) : NULL;
        if (x &&
            rmt_onnx_supported(step, !i || x->factor == factor, "joining what was scaled apart is not supported")) {
            memcpy(given[i], x->at, sizeof x->at);
            factor = x->factor;
        } else if (rmt_onnx_has(step, i)) rmt_probe_known(step, i, given[i]);
    }
    if (!rmt_probe_run(step, RMT_LABELLED_PROBES, given, results)) return;
    for (size_t i = 0; i < step->node->outputs.count; i++)
        step->outputs[i] = rmt_labels_value(step, results[i], factor);
}
