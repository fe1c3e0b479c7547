/* ONNX's operators that read or write at indices. */
#include "formats/onnx/program/use.h"

RMT_TRANSLATION(gather) { return ramet_take(exec, x[0], x[1], rmt_use_axis(use, 0)); }

/* ONNX's indices do not broadcast: on the other axes they cover the start of the data. */
static ramet_tensor *covered(const rmt_onnx_use *use, int64_t axis) {
    ramet_tensor *y = use->x[0], *indices = use->x[1];
    for (size_t i = 0; y && i < y->rank && i < indices->rank; i++) {
        if (i == (size_t)axis || indices->shape[i] == y->shape[i]) continue;
        if (indices->shape[i] > y->shape[i])
            return rmt_use_invalid(use, "indices of shape %s exceed %s", RMT_SHAPE_TEXT(indices),
                                   RMT_SHAPE_TEXT(use->x[0]));
        y = ramet_slice(use->exec, y, (int64_t)i, 0, indices->shape[i], 1);
    }
    return y;
}

RMT_TRANSLATION(gather_elements) {
    int64_t axis = rmt_use_axis(use, 0);
    return ramet_take_along_axis(exec, covered(use, axis), x[1], axis);
}

/* Sums in 64 bits, so that a mean which fits the type does not overflow on its way. */
static ramet_tensor *scatter_mean(ramet_exec *exec, ramet_tensor *y, ramet_tensor *at, ramet_tensor *updates,
                                  int64_t axis) {
    bool is_float = rmt_dtype_in(y->dtype, RAMET_FLOATS);
    ramet_dtype wide = is_float ? rmt_widest_float(exec->device) : y->dtype == RAMET_U64 ? RAMET_U64 : RAMET_I64;
    ramet_tensor *sums = ramet_scatter_add(exec, ramet_cast(exec, y, wide), at, ramet_cast(exec, updates, wide), axis);
    ramet_tensor *ones = ramet_full(exec, wide, y->shape, y->rank, 1);
    ramet_tensor *counts = ramet_scatter_add(exec, ones, at, ramet_scalar(exec, wide, 1), axis);
    return ramet_cast(exec, (is_float ? ramet_divide : ramet_floor_divide)(exec, sums, counts), y->dtype);
}

static ramet_tensor *scatter_reduced(const rmt_onnx_use *use, ramet_tensor *y, ramet_tensor *at, ramet_tensor *updates,
                                     int64_t axis) {
    ramet_exec *exec = use->exec;
    const char *how = rmt_use_text(use, "reduction", "none");
    ramet_tensor *plain = ramet_scatter(exec, y, at, updates, axis); /* It checks the shapes for the others too. */
    if (!plain || strcmp(how, "none") == 0) return plain;
    if (strcmp(how, "add") == 0) return ramet_scatter_add(exec, y, at, updates, axis);
    if (strcmp(how, "mean") == 0) return scatter_mean(exec, y, at, updates, axis);
    ramet_tensor *(*combine)(ramet_exec *, ramet_tensor *, ramet_tensor *) = NULL;
    if (strcmp(how, "mul") == 0) combine = ramet_multiply;
    else if (strcmp(how, "max") == 0) combine = ramet_maximum;
    else if (strcmp(how, "min") == 0) combine = ramet_minimum;
    else return rmt_use_unsupported(use, "attribute 'reduction' of '%.50s'", how);
    for (int64_t i = 0; y && i < at->shape[axis]; i++) { /* No two indices of one slice name the same element. */
        ramet_tensor *some = ramet_slice(exec, at, axis, i, i + 1, 1),
                     *update = ramet_slice(exec, updates, axis, i, i + 1, 1);
        y = ramet_scatter(exec, y, some, combine(exec, ramet_take_along_axis(exec, y, some, axis), update), axis);
    }
    return y;
}

RMT_TRANSLATION(scatter_elements) {
    int64_t axis = rmt_use_axis(use, 0);
    ramet_tensor *y = scatter_reduced(use, covered(use, axis), x[1], x[2], axis);
    for (size_t i = 0; y && i < y->rank; i++) { /* The rest of the data is put back around it, an axis at a time. */
        if (y->shape[i] == x[0]->shape[i]) continue;
        ramet_tensor *rest = ramet_slice(exec, x[0], (int64_t)i, y->shape[i], INT64_MAX, 1);
        for (size_t later = i + 1; later < y->rank; later++)
            rest = ramet_slice(exec, rest, (int64_t)later, 0, y->shape[later], 1);
        y = ramet_concat(exec, RMT_TENSORS(y, rest), (int64_t)i);
    }
    return y;
}

/* The axes that an index names become one, along which whole slices are scattered. */
RMT_TRANSLATION(scatter_slices) {
    size_t named = x[1]->rank ? (size_t)x[1]->shape[x[1]->rank - 1] : 0;
    if (!named || named > x[0]->rank || !x[0]->size)
        return rmt_use_invalid(use, "indices of shape %s do not fit %s", RMT_SHAPE_TEXT(x[1]), RMT_SHAPE_TEXT(x[0]));
    int64_t slices = 1, count = (int64_t)(x[1]->size / named);
    ramet_tensor *indices = ramet_reshape(exec, x[1], RAMET_LIST(count, (int64_t)named));
    ramet_tensor *flat = ramet_scalar(exec, RAMET_I64, 0);
    for (int64_t axis = 0; axis < (int64_t)named; slices *= x[0]->shape[axis++]) {
        ramet_tensor *places = ramet_arange(exec, RAMET_I64, x[0]->shape[axis]); /* Taking checks and wraps an index. */
        places = ramet_take(exec, places, ramet_slice(exec, indices, 1, axis, axis + 1, 1), 0);
        flat = ramet_add(exec, rmt_scale(exec, flat, (double)x[0]->shape[axis]), places);
    }
    int64_t rest = (int64_t)x[0]->size / slices;
    ramet_tensor *y = scatter_reduced(use, ramet_reshape(exec, x[0], RAMET_LIST(slices, rest)),
                                      ramet_broadcast_to(exec, flat, RAMET_LIST(count, rest)),
                                      ramet_reshape(exec, x[2], RAMET_LIST(count, rest)), 0);
    return ramet_reshape(exec, y, x[0]->shape, x[0]->rank);
}

const rmt_onnx_row rmt_onnx_indexing_rows[] = {
    RMT_ROW(Gather, "vv", "axis", gather),
    RMT_ROW(GatherElements, "vv", "axis", gather_elements),
    RMT_ROW(ScatterElements, "vvv", "axis reduction", scatter_elements),
    RMT_ROW(ScatterND, "vvv", "reduction", scatter_slices),
    {0},
};
