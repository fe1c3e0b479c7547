/* What a traced graph makes of positions: rows of tables, and sinusoids. */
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
        if (used != width) at[p] = ramet_concat(exec, RMT_TENSORS(at[p], at[p]), 1);
        at[p] = ramet_reshape(exec, at[p], shape, leading_axes + 1);
    }
    return rmt_labels_value(step, at, 1);
}

/* Half the width of a float matrix if the second half of each row repeats the first, else its width. */
static size_t unrepeated_width(rmt_onnx_step *step, const rmt_stored *table) {
    size_t half = table->depth / 2;
    bool repeats = table->depth % 2 == 0 && rmt_onnx_spend(step, table->rows, table->depth);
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
    step->outputs[0] = per_token(step, gathered, unrepeated_width(step, &rows), rows.depth, indices, indices[0]->rank);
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
    rates.depth = unrepeated_width(step, &rates);
    rmt_node *inputs[] = {rmt_emit(step->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS),
                          rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = rates)};
    rmt_node *wave = rmt_emit(step->graph, RMT_OP_SINUSOID, .inputs = {inputs[0], inputs[1]},
                              .attributes.is_sine = rmt_onnx_is(step->node, "Sin"));
    step->outputs[0] = per_token(step, wave, rates.depth, constant->count, angles, angles[0]->rank - 1);
}
