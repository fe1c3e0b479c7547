/* ONNX's operators that make tensors, or move their elements. */
#include "formats/onnx/program/use.h"

#include <math.h>

static ramet_tensor *vector(ramet_exec *exec, ramet_dtype dtype, const void *items, size_t count) {
    return ramet_from_data(exec, dtype, RAMET_LIST((int64_t)count), items);
}

RMT_TRANSLATION(constant) {
    const rmt_onnx_attribute *found;
    if ((found = rmt_use_attribute(use, "value", RMT_ONNX_TENSOR))) return rmt_use_load(use, found->tensor);
    if ((found = rmt_use_attribute(use, "value_float", RMT_ONNX_REAL)))
        return ramet_scalar(exec, RAMET_F32, found->real);
    if ((found = rmt_use_attribute(use, "value_int", RMT_ONNX_INTEGER)))
        return ramet_from_data(exec, RAMET_I64, NULL, 0, &found->integer);
    if ((found = rmt_use_attribute(use, "value_floats", RMT_ONNX_REALS))) {
        float *items = rmt_scratch(exec, found->message.size, sizeof *items);
        size_t count = items ? rmt_onnx_attribute_reals(found, items, found->message.size) : 0;
        return count == SIZE_MAX ? rmt_use_invalid(use, "'value_floats' is damaged")
                                 : vector(exec, RAMET_F32, items, count);
    }
    rmt_onnx_list list = rmt_use_list(use, NULL, "value_ints");
    return list.items ? vector(exec, RAMET_I64, list.items, list.count) : rmt_use_invalid(use, "it has no value");
}

RMT_TRANSLATION(constant_of_shape) {
    const rmt_onnx_attribute *given = rmt_use_attribute(use, "value", RMT_ONNX_TENSOR);
    ramet_tensor *value = given ? rmt_use_load(use, given->tensor) : ramet_scalar(exec, RAMET_F32, 0);
    rmt_onnx_list shape = rmt_use_shape(use, x[0]);
    return ramet_broadcast_to(exec, ramet_reshape(exec, value, NULL, 0), shape.items, shape.count);
}

RMT_TRANSLATION(shape_of) {
    return ramet_slice(exec, vector(exec, RAMET_I64, x[0]->shape, x[0]->rank), 0, rmt_use_integer(use, "start", 0),
                       rmt_use_integer(use, "end", INT64_MAX), 1);
}

RMT_TRANSLATION(size_of) { return ramet_from_data(exec, RAMET_I64, NULL, 0, &(int64_t){(int64_t)x[0]->size}); }

RMT_TRANSLATION(range) {
    ramet_dtype wide = rmt_dtype_in(x[0]->dtype, RAMET_FLOATS) ? rmt_widest_float(exec->device) : RAMET_I64;
    ramet_tensor *start = ramet_cast(exec, x[0], wide), *step = ramet_cast(exec, x[2], wide);
    double count = ceil(ramet_item(exec, ramet_subtract(exec, x[1], start)) / ramet_item(exec, step));
    if (!(count < 0x1p53)) return rmt_use_invalid(use, "it never reaches its limit");
    ramet_tensor *steps = ramet_multiply(exec, ramet_arange(exec, wide, (int64_t)fmax(count, 0)), step);
    return ramet_cast(exec, ramet_add(exec, start, steps), x[0]->dtype);
}

RMT_TRANSLATION(reshape) {
    rmt_onnx_list shape = rmt_use_shape(use, x[1]);
    bool copies = !rmt_use_integer(use, "allowzero", 0);
    for (size_t i = 0; copies && i < shape.count && i < x[0]->rank; i++)
        if (!shape.items[i]) shape.items[i] = x[0]->shape[i];
    return ramet_reshape(exec, x[0], shape.items, shape.count);
}

RMT_TRANSLATION(flatten) {
    int64_t axis = rmt_use_integer(use, "axis", 1), shape[] = {1, 1};
    if (axis != (int64_t)x[0]->rank) axis = rmt_use_axis(use, 1);
    for (size_t i = 0; i < x[0]->rank; i++) shape[(int64_t)i >= axis] *= x[0]->shape[i];
    return ramet_reshape(exec, x[0], shape, 2);
}

/* The axes as a set of bits. Those in the list are made to count from the start. */
static uint64_t axis_set(const rmt_onnx_use *use, rmt_onnx_list axes, size_t rank) {
    uint64_t set = 0;
    if (rank > RMT_ONNX_MOST_AXES)
        rmt_exec_report(use->exec, RAMET_ERR_LIMIT, "axes", "%zu are more than %d", rank, RMT_ONNX_MOST_AXES);
    for (size_t i = 0; axes.items && i < axes.count && use->exec->status == RAMET_OK; i++) {
        if (!rmt_axis(use->exec, "axes", &axes.items[i], rank)) break;
        if (set >> axes.items[i] & 1) (void)rmt_use_invalid(use, "axis %jd is repeated", (intmax_t)axes.items[i]);
        set |= UINT64_C(1) << axes.items[i];
    }
    return set;
}

RMT_TRANSLATION(squeeze) {
    rmt_onnx_list axes = rmt_use_list(use, x[1], "axes");
    uint64_t set = axis_set(use, axes, x[0]->rank);
    ramet_tensor *y = x[0];
    for (size_t i = x[0]->rank; i--;)
        if (axes.items ? set >> i & 1 : x[0]->shape[i] == 1) y = ramet_squeeze(exec, y, (int64_t)i);
    return y;
}

RMT_TRANSLATION(unsqueeze) {
    rmt_onnx_list axes = rmt_use_list(use, x[1], "axes");
    ramet_tensor *y = x[0];
    for (uint64_t set = axis_set(use, axes, x[0]->rank + axes.count); set; set &= set - 1)
        y = ramet_expand_dims(exec, y, __builtin_ctzll(set));
    return y;
}

RMT_TRANSLATION(transpose) {
    rmt_onnx_list order = rmt_use_list(use, NULL, "perm");
    if (order.items) return ramet_permute_dims(exec, x[0], order.items, order.count);
    int64_t reversed[RMT_ONNX_MOST_AXES];
    for (size_t i = 0; i < x[0]->rank; i++) reversed[i] = -1 - (int64_t)i;
    return ramet_permute_dims(exec, x[0], reversed, x[0]->rank);
}

/* Either side may have the length 1. */
RMT_TRANSLATION(expand) {
    rmt_onnx_list given = rmt_use_shape(use, x[1]);
    size_t rank = rmt_max(given.count, x[0]->rank);
    int64_t *shape = rmt_scratch(exec, rank, sizeof *shape);
    for (size_t back = 1; shape && back <= rank; back++) {
        int64_t length = back <= given.count ? given.items[given.count - back] : 1;
        shape[rank - back] = length == 1 && back <= x[0]->rank ? x[0]->shape[x[0]->rank - back] : length;
    }
    return ramet_broadcast_to(exec, x[0], shape, rank);
}

RMT_TRANSLATION(tile) {
    rmt_onnx_list repeats = rmt_use_list(use, x[1], "repeats");
    size_t rank = x[0]->rank;
    if (repeats.count != rank) return rmt_use_invalid(use, "it has %zu repeats for %zu axes", repeats.count, rank);
    int64_t shape[2 * RMT_ONNX_MOST_AXES];
    for (size_t i = 0; i < rank; i++) shape[2 * i] = 1, shape[2 * i + 1] = x[0]->shape[i];
    ramet_tensor *y = ramet_reshape(exec, x[0], shape, 2 * rank);
    for (size_t i = 0; i < rank; i++) shape[2 * i] = repeats.items[i];
    y = ramet_broadcast_to(exec, y, shape, 2 * rank); /* It refuses lengths whose product overflows. */
    for (size_t i = 0; y && i < rank; i++) shape[i] = repeats.items[i] * x[0]->shape[i];
    return ramet_reshape(exec, y, shape, rank);
}

RMT_TRANSLATION(concat) { return ramet_concat(exec, x, use->node->inputs.count, rmt_use_axis(use, 1)); }

RMT_TRANSLATION(split) {
    rmt_onnx_list sizes = rmt_use_list(use, x[1], "split");
    int64_t axis = rmt_use_axis(use, 0), parts = (int64_t)use->node->outputs.count, start = 0;
    if (exec->status != RAMET_OK) return NULL;
    int64_t length = x[0]->shape[axis], share = (length + parts - 1) / parts;
    if (rmt_use_integer(use, "num_outputs", parts) != parts || (sizes.items && sizes.count != (size_t)parts))
        return rmt_use_invalid(use, "its %jd outputs are not as many as its parts", (intmax_t)parts);
    for (int64_t i = 0; i < parts; i++) {
        int64_t rest = length - start, size = sizes.items ? sizes.items[i] : share < rest ? share : rest;
        if (size < 0 || size > rest || (i == parts - 1 && size != rest))
            return rmt_use_invalid(use, "the parts %s do not add up to %jd",
                                   rmt_list_to_text(sizes.items, sizes.count).text, (intmax_t)length);
        use->y[i] = ramet_slice(exec, x[0], axis, start, start + size, 1);
        start += size;
    }
    return use->y[0];
}

RMT_TRANSLATION(slice) {
    rmt_onnx_list starts = rmt_use_list(use, x[1], "starts"), ends = rmt_use_list(use, x[2], "ends");
    rmt_onnx_list axes = rmt_use_list(use, x[3], "axes"), steps = rmt_use_list(use, x[4], "steps");
    size_t count = starts.count;
    if (!starts.items || ends.count != count || (axes.items && axes.count != count) ||
        (steps.items && steps.count != count))
        return rmt_use_invalid(use, "its starts, ends, axes and steps are not as many");
    axis_set(use, axes, x[0]->rank);
    ramet_tensor *y = x[0];
    for (size_t i = 0; i < count && exec->status == RAMET_OK; i++) {
        int64_t axis = axes.items ? axes.items[i] : (int64_t)i, start = starts.items[i];
        if (!rmt_axis(exec, "slice", &axis, x[0]->rank)) return NULL;
        /* Unlike Python, ONNX starts a backward slice from before the first element at that element. */
        y = ramet_slice(exec, y, axis, start < -x[0]->shape[axis] ? 0 : start, ends.items[i],
                        steps.items ? steps.items[i] : 1);
    }
    return y;
}

/* Every mode but the constant one reads the tensor at positions that it folds back into the axis. */
static ramet_tensor *pad_from_within(const rmt_onnx_use *use, const char *mode, ramet_tensor *x, int64_t axis,
                                     int64_t before, int64_t after) {
    ramet_exec *exec = use->exec;
    double length = (double)x->shape[axis];
    ramet_tensor *places = ramet_arange(exec, RAMET_I64, before + x->shape[axis] + after);
    ramet_tensor *last = ramet_scalar(exec, RAMET_I64, length - 1);
    places = ramet_subtract(exec, places, ramet_scalar(exec, RAMET_I64, (double)before));
    if (strcmp(mode, "edge") == 0) places = ramet_clip(exec, places, ramet_scalar(exec, RAMET_I64, 0), last);
    else if (strcmp(mode, "wrap") == 0) places = ramet_remainder(exec, places, ramet_scalar(exec, RAMET_I64, length));
    else if (strcmp(mode, "reflect") == 0) {
        places = ramet_remainder(exec, places, rmt_scale(exec, last, 2));
        places = ramet_subtract(exec, last, ramet_abs(exec, ramet_subtract(exec, places, last)));
    } else return rmt_use_unsupported(use, "attribute 'mode' of '%.50s'", mode);
    return ramet_take(exec, x, places, axis);
}

RMT_TRANSLATION(pad) {
    rmt_onnx_list pads = rmt_use_list(use, x[1], "pads"), axes = rmt_use_list(use, x[3], "axes");
    const char *mode = rmt_use_text(use, "mode", "constant");
    bool is_constant = strcmp(mode, "constant") == 0;
    size_t count = axes.items ? axes.count : x[0]->rank;
    axis_set(use, axes, x[0]->rank);
    if (pads.count != 2 * count) return rmt_use_invalid(use, "it has %zu pads for %zu axes", pads.count, count);
    ramet_tensor *y = x[0], *value = x[2] ? ramet_reshape(exec, x[2], NULL, 0) : rmt_scalar_like(exec, y, 0);
    for (size_t i = 0; i < count && y && exec->status == RAMET_OK; i++) {
        int64_t axis = axes.items ? axes.items[i] : (int64_t)i, before = pads.items[i], after = pads.items[count + i];
        int64_t length = y->shape[axis];
        if (before != (int32_t)before || after != (int32_t)after || before + after < -length)
            return rmt_use_invalid(use, "the pads %s do not fit %s", rmt_list_to_text(pads.items, pads.count).text,
                                   RMT_SHAPE_TEXT(x[0]));
        /* A negative width cuts. It may cut into a constant from the other side; the other modes read what it leaves.
         */
        int64_t first = before < 0 ? -before : 0, last = after < 0 ? after : INT64_MAX;
        before *= before > 0, after *= after > 0;
        if (is_constant && before + after) y = ramet_pad_with(exec, y, axis, before, after, value);
        y = ramet_slice(exec, y, axis, first, last, 1);
        if (!is_constant && before + after && y) y = pad_from_within(use, mode, y, axis, before, after);
    }
    return y;
}

RMT_TRANSLATION(triangle) {
    return (rmt_use_integer(use, "upper", 1) ? ramet_triu : ramet_tril)(exec, x[0],
                                                                        x[1] ? rmt_use_single(use, x[1], "k") : 0);
}

const rmt_onnx_row rmt_onnx_moving_rows[] = {
    RMT_ROW(Concat, "*", "axis", concat),
    RMT_ROW(Constant, "", "value value_float value_floats value_int value_ints", constant),
    RMT_ROW(ConstantOfShape, "f", "value", constant_of_shape),
    RMT_ROW(Expand, "vf", "", expand),
    RMT_ROW(Flatten, "v", "axis", flatten),
    RMT_ROW(Pad, "vFVF", "mode pads", pad),
    RMT_ROW(Range, "fff", "", range),
    RMT_ROW(Reshape, "vf", "allowzero", reshape),
    RMT_ROW(Shape, "s", "start end", shape_of),
    RMT_ROW(Size, "s", "", size_of),
    RMT_ROW(Slice, "vFFFF", "starts ends axes", slice),
    RMT_ROW(Split, "vF", "axis num_outputs split", split),
    RMT_ROW(Squeeze, "vF", "axes", squeeze),
    RMT_ROW(Tile, "vf", "", tile, .since = 6),
    RMT_ROW(Transpose, "v", "perm", transpose),
    RMT_ROW(Trilu, "vF", "upper", triangle),
    RMT_ROW(Unsqueeze, "vF", "axes", unsqueeze),
    {0},
};
