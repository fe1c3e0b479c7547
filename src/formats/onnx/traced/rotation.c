/* What a traced graph makes of positions: tables, sinusoids, and rotary as x cos + rotate_half(x) sin. */
#include "formats/onnx/traced/traced.h"

/* Each token's `node` as the last axis of `shape`. A table of angles that has each of them twice has only the first
 * half in the node. */
static rmt_onnx_value per_token(rmt_onnx_step *step, rmt_node *node, size_t used, size_t width,
                                ramet_tensor *const like[RMT_PROBES], size_t leading_axes) {
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    if (!node || !rmt_onnx_supported(step, leading_axes < RMT_ONNX_MAX_RANK, "the result has too many axes") ||
        !rmt_labels_new(step, node, used, at))
        return (rmt_onnx_value){0};
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        int64_t shape[RMT_ONNX_MAX_RANK];
        for (size_t i = 0; i < leading_axes; i++) shape[i] = i < like[p]->rank ? like[p]->shape[i] : 1;
        shape[leading_axes] = (int64_t)width;
        if (used != width) at[p] = ramet_concatenate(exec, RMT_TENSORS(at[p], at[p]), 1);
        at[p] = ramet_reshape(exec, at[p], shape, leading_axes + 1);
    }
    return rmt_labels_value(step, at, 1);
}

/* Half the width of a float matrix if the second half of each row repeats the first, else its width. */
static size_t unrepeated_width(const rmt_stored *table) {
    size_t half = table->depth / 2;
    bool repeats = table->depth % 2 == 0;
    for (size_t row = 0; repeats && row < table->rows; row++)
        for (size_t i = 0; repeats && i < half; i++)
            repeats = rmt_load_float(table->dtype, table->data, rmt_stored_index(table, row, i)) ==
                      rmt_load_float(table->dtype, table->data, rmt_stored_index(table, row, half + i));
    return repeats ? half : table->depth;
}

/* ---- Tables ---- */

/* A table that is cut to the length of the sequence is, at the far probe, all that is ever used of it. */
static void take_longest_table(rmt_onnx_step *step) {
    ramet_tensor *const *at = step->inputs[0].probed->at, *longest = at[RMT_PROBE_FAR];
    bool is_cut = step->prober->sees_all;
    for (size_t p = 0; p < RMT_PROBES; p++) is_cut = is_cut && at[p]->rank == 2;
    for (size_t p = 0; is_cut && p < RMT_LABELLED_PROBES; p++)
        is_cut = rmt_probe_equal(step, at[p], ramet_slice(step->prober->exec, longest, 0, 0, at[p]->shape[0], 1));
    if (rmt_onnx_expect(step, 0, is_cut, "a table that is the same at every length"))
        step->inputs[0] = rmt_probe_constant(step, longest);
}

static void gather_by_position(rmt_onnx_step *step, ramet_tensor *const indices[RMT_PROBES], size_t offset) {
    rmt_onnx_only(step, "axis", 0);
    if (step->inputs[0].kind == RMT_ONNX_KNOWN) take_longest_table(step);
    rmt_node *gathered = rmt_onnx_by_position(step, 0, offset);
    if (!gathered) return;
    rmt_stored rows = gathered->inputs[0]->attributes.stored;
    step->outputs[0] = per_token(step, gathered, unrepeated_width(&rows), rows.depth, indices, indices[0]->rank);
}

static bool is_float_matrix(const rmt_onnx_value *value) {
    if (value->kind == RMT_ONNX_KNOWN)
        return value->probed->at[0]->rank == 2 && value->probed->at[0]->dtype == RAMET_F32;
    return value->kind == RMT_ONNX_CONSTANT && value->constant->rank == 2 && rmt_onnx_is_float(value->constant->type);
}

static bool are_zeros(rmt_onnx_step *step, ramet_tensor *const ids[RMT_PROBES]) {
    for (size_t p = 0; p < RMT_PROBES; p++) {
        ramet_tensor *zeros = ramet_zeros(step->prober->exec, RAMET_I64, RAMET_LIST(1, step->prober->probes[p].tokens));
        if (!rmt_probe_equal(step, ids[p], zeros)) return false;
    }
    return true;
}

void rmt_import_known_gather(rmt_onnx_step *step) {
    ramet_tensor *indices[RMT_PROBES];
    int64_t offset = 0;
    if (!rmt_probe_known(step, 1, indices)) return;
    bool is_table = is_float_matrix(&step->inputs[0]);
    if (is_table && rmt_probe_are_positions(step, indices, &offset)) {
        gather_by_position(step, indices, (size_t)offset);
        return;
    }
    if (is_table && are_zeros(step, indices)) /* All tokens have one row, which then serves as a vector. */
        step->inputs[1] = rmt_probe_constant(step, ramet_zeros(step->prober->exec, RAMET_I64, RAMET_LIST(1, 1)));
    if (!is_table || rmt_onnx_expect(step, 1, step->inputs[1].kind == RMT_ONNX_CONSTANT, "token or position ids"))
        rmt_import_known(step);
}

/* ---- Sinusoids ---- */

/* The rates, if at every probe the angles are each token's position times those. */
static ramet_tensor *find_rates(rmt_onnx_step *step, ramet_tensor *const angles[RMT_PROBES]) {
    ramet_exec *exec = step->prober->exec;
    ramet_tensor *rates = NULL;
    int64_t width = angles[0]->rank ? angles[0]->shape[angles[0]->rank - 1] : 0;
    for (size_t p = 0; p < RMT_PROBES; p++) {
        rmt_probe probe = step->prober->probes[p];
        if (!width || angles[p]->dtype != RAMET_F32 || angles[p]->size != (size_t)(probe.tokens * width)) return NULL;
        ramet_tensor *rows = ramet_reshape(exec, angles[p], RAMET_LIST(probe.tokens, width));
        if (!rates) rates = ramet_slice(exec, rows, 0, 1, 2, 1);
        ramet_tensor *positions = ramet_add(exec, ramet_arange(exec, RAMET_F32, probe.tokens),
                                            ramet_scalar(exec, RAMET_F32, (double)probe.past));
        if (!rmt_probe_equal(step, rows, ramet_multiply(exec, ramet_expand_dims(exec, positions, 1), rates)))
            return NULL;
    }
    double fastest = ramet_item(exec, ramet_max(exec, ramet_abs(exec, rates), RAMET_ALL_AXES, false));
    return fastest <= 64 ? rates : NULL; /* Else angles would be out of rmt_sin's reach. */
}

void rmt_import_sinusoid(rmt_onnx_step *step) {
    ramet_tensor *angles[RMT_PROBES];
    if (step->inputs[0].kind == RMT_ONNX_CONSTANT) {
        rmt_import_known(step);
        return;
    }
    ramet_tensor *found = rmt_probe_known(step, 0, angles) ? find_rates(step, angles) : NULL;
    if (!rmt_probe_ok(step) || !rmt_onnx_expect(step, 0, found, "each token's position times fixed rates")) return;
    const rmt_onnx_constant *constant = rmt_probe_constant(step, found).constant;
    if (!constant) return;
    rmt_stored rates = {.rows = 1, .depth = constant->count, .data = constant->data, .dtype = RMT_F32};
    rates.depth = unrepeated_width(&rates);
    rmt_node *inputs[] = {rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS),
                          rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = rates)};
    rmt_node *wave = rmt_emit(step->graph, RMT_OP_SINUSOID, .inputs = {inputs[0], inputs[1]},
                              .attributes.is_sine = strcmp(step->node->type, "Sin") == 0);
    step->outputs[0] = per_token(step, wave, rates.depth, constant->count, angles, angles[0]->rank - 1);
}

/* ---- Rotary ---- */

void rmt_rotation_multiply(rmt_onnx_step *step) {
    const rmt_onnx_probed *a = rmt_labels_of(step, 0), *b = rmt_labels_of(step, 1);
    if (!a || !b) return;
    bool swapped = b->at[0]->size > a->at[0]->size; /* All heads share the table. */
    step->outputs[0] =
        rmt_probed_value(step, RMT_ONNX_PRODUCT, &(rmt_onnx_probed){.operands = {swapped ? b : a, swapped ? a : b}});
}

/* Heads times a table. */
typedef struct {
    const rmt_onnx_probed *heads, *table;
} term;

/* How far apart the heads start, of which `turned` features are in `x`. */
static size_t find_head_size(rmt_onnx_step *step, const rmt_onnx_probed *x, rmt_features spanned, size_t turned) {
    const int64_t *labels = rmt_labels_read(step, x->at[0]);
    size_t head_size = spanned.width;
    for (size_t i = 0; labels && i < x->at[0]->size; i += turned) {
        size_t start = rmt_label_of(step, labels[i]).feature - spanned.start;
        if (start) head_size = rmt_min(head_size, start);
    }
    return head_size;
}

typedef struct {
    term direct, crossed;
    rmt_features x, tables[2];
    size_t head_size, pairs;
} rotation;

static bool turns_at(rmt_onnx_step *step, rotation *r, size_t p) {
    ramet_exec *exec = step->prober->exec;
    ramet_tensor *like = r->direct.heads->at[p];
    if (!rmt_has_shape(r->crossed.heads->at[p], like->shape, like->rank)) return false;
    const int64_t *x = rmt_labels_read(step, like), *partners = rmt_labels_read(step, r->crossed.heads->at[p]);
    const int64_t *tables[] = {
        rmt_labels_read(step, ramet_broadcast_to(exec, r->direct.table->at[p], like->shape, like->rank)),
        rmt_labels_read(step, ramet_broadcast_to(exec, r->crossed.table->at[p], like->shape, like->rank))};
    for (size_t n = 0; n < like->size && rmt_onnx_ok(step); n++) {
        size_t i = n % (2 * r->pairs);
        rmt_label own = rmt_label_of(step, x[n]),
                  partner = rmt_label_of(step, x[i < r->pairs ? n + r->pairs : n - r->pairs]);
        partner.is_negated = i < r->pairs;
        if ((own.feature - r->x.start) % r->head_size != i || !rmt_label_is(step, partners[n], partner)) return false;
        for (size_t t = 0; t < 2; t++) {
            if (!r->tables[t].node) r->tables[t] = (rmt_features){rmt_label_of(step, tables[t][n]).node, 0, r->pairs};
            rmt_label angle = {r->tables[t].node, own.token, i % r->pairs, false};
            if (!angle.node || !rmt_label_is(step, tables[t][n], angle)) return false;
        }
    }
    return rmt_onnx_ok(step);
}

static bool find_rotation(rmt_onnx_step *step, const rmt_onnx_probed *direct, const rmt_onnx_probed *crossed,
                          rotation *r) {
    *r = (rotation){.direct = {direct->operands[0], direct->operands[1]},
                    .crossed = {crossed->operands[0], crossed->operands[1]}};
    const rmt_onnx_probed *x = r->direct.heads;
    size_t turned = (size_t)x->at[0]->shape[x->at[0]->rank - 1];
    r->x = rmt_labels_span(step, x);
    if (!r->x.node || turned % 2 || x->factor != r->crossed.heads->factor) return false;
    r->pairs = turned / 2;
    r->head_size = find_head_size(step, x, r->x, turned);
    r->x.width = rmt_round_up(r->x.width, r->head_size);
    return turns_at(step, r, RMT_PROBE_FIRST) && turns_at(step, r, RMT_PROBE_NEXT);
}

void rmt_rotation_add(rmt_onnx_step *step) {
    const rmt_onnx_value *terms = step->inputs;
    rotation r;
    bool found = terms[0].kind == RMT_ONNX_PRODUCT && terms[1].kind == RMT_ONNX_PRODUCT &&
                 (find_rotation(step, terms[0].probed, terms[1].probed, &r) ||
                  find_rotation(step, terms[1].probed, terms[0].probed, &r));
    if (!rmt_onnx_supported(step, found, "a sum of products of heads is supported only as rotary positions")) return;
    rmt_node *x = rmt_features_emit(step, r.x, 1), *cos = rmt_features_emit(step, r.tables[0], r.direct.table->factor);
    rmt_node *sin = rmt_features_emit(step, r.tables[1], r.crossed.table->factor);
    rmt_node *turned =
        rmt_emit(step->graph, RMT_OP_ROTARY, .inputs = {x, cos, sin}, .attributes.rotary.head_size = r.head_size);
    if (turned) step->outputs[0] = rmt_labels_replace(step, r.direct.heads, r.x, turned, r.direct.heads->factor);
}
