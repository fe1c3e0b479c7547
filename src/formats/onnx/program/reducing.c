/* ONNX's operators that work along axes: reductions, scans, searches and norms. */
#include "formats/onnx/program/use.h"

#include <math.h>

#define REDUCTION(name)                                                                                                \
    static ramet_tensor *name(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep)

REDUCTION(sum_of_squares) { return ramet_sum(exec, ramet_square(exec, x), axes, count, keep); }
REDUCTION(l1_norm) { return ramet_sum(exec, ramet_abs(exec, x), axes, count, keep); }
REDUCTION(l2_norm) { return ramet_sqrt(exec, sum_of_squares(exec, x, axes, count, keep)); }
REDUCTION(log_sum) { return ramet_log(exec, ramet_sum(exec, x, axes, count, keep)); }

REDUCTION(log_sum_exp) {
    if (!x->size) return log_sum(exec, x, axes, count, keep);
    ramet_tensor *top = ramet_max(exec, ramet_detach(exec, x), axes, count, true);
    top = ramet_where(exec, ramet_isfinite(exec, top), top, rmt_scalar_like(exec, x, 0));
    ramet_tensor *y = log_sum(exec, ramet_exp(exec, ramet_subtract(exec, x, top)), axes, count, keep);
    return y ? ramet_add(exec, y, ramet_reshape(exec, top, y->shape, y->rank)) : NULL;
}

/* To ONNX the extreme of no elements is the far end of their type. */
static ramet_tensor *far_end(ramet_exec *exec, ramet_tensor *shaped, ramet_dtype dtype, bool is_least) {
    if (!shaped) return NULL;
    if (rmt_dtype_in(dtype, RAMET_FLOATS))
        return ramet_full(exec, dtype, shaped->shape, shaped->rank, is_least ? -INFINITY : INFINITY);
    double least = rmt_dtype_in(dtype, RAMET_SIGNED) ? -ldexp(1, 8 * (int)rmt_dtype_size(dtype) - 1) : 0;
    ramet_tensor *y = ramet_full(exec, dtype, shaped->shape, shaped->rank, least);
    return is_least ? y : ramet_bitwise_invert(exec, y);
}
REDUCTION(largest) {
    return x->size ? ramet_max(exec, x, axes, count, keep)
                   : far_end(exec, ramet_sum(exec, x, axes, count, keep), x->dtype, true);
}
REDUCTION(least) {
    return x->size ? ramet_min(exec, x, axes, count, keep)
                   : far_end(exec, ramet_sum(exec, x, axes, count, keep), x->dtype, false);
}

static ramet_tensor *widened(ramet_exec *exec, ramet_tensor *x) {
    return rmt_dtype_in(x->dtype, RAMET_FLOATS) ? ramet_cast(exec, x, ramet_promote(x->dtype, RAMET_F32)) : x;
}

RMT_TRANSLATION(reduce) {
    rmt_onnx_list axes = rmt_use_list(use, x[1], "axes");
    if (!axes.count)
        axes.items = rmt_use_integer(use, "noop_with_empty_axes", 0) ? rmt_scratch(exec, 1, sizeof(int64_t)) : NULL;
    ramet_tensor *wide = widened(exec, x[0]);
    if (!wide) return NULL;
    return ramet_cast(exec, use->row->reduce(exec, wide, axes.items, axes.count, rmt_use_integer(use, "keepdims", 1)),
                      x[0]->dtype);
}

RMT_TRANSLATION(search) {
    int64_t axis = rmt_use_axis(use, 0);
    bool keep = rmt_use_integer(use, "keepdims", 1);
    if (!rmt_use_integer(use, "select_last_index", 0)) return use->row->search(exec, x[0], axis, keep);
    ramet_tensor *from_end = use->row->search(exec, ramet_flip(exec, x[0], &axis, 1), axis, keep);
    return from_end ? ramet_subtract(exec, ramet_scalar(exec, RAMET_I64, (double)(x[0]->shape[axis] - 1)), from_end)
                    : NULL;
}

RMT_TRANSLATION(top_k) {
    int64_t axis = rmt_use_axis(use, -1), k = rmt_use_single(use, x[1], "K");
    ramet_tensor *order = ramet_argsort(exec, x[0], axis, rmt_use_integer(use, "largest", 1));
    if (order && (k < 0 || k > order->shape[axis]))
        return rmt_use_invalid(use, "it cannot take %jd of %jd", (intmax_t)k, (intmax_t)order->shape[axis]);
    order = ramet_slice(exec, order, axis, 0, k, 1);
    if (use->node->outputs.count > 1) use->y[1] = order;
    return ramet_take_along_axis(exec, x[0], order, axis);
}

RMT_TRANSLATION(scan) {
    int64_t axis = rmt_use_single(use, x[1], "axis");
    bool reverse = rmt_use_integer(use, "reverse", 0);
    ramet_tensor *y = reverse ? ramet_flip(exec, x[0], &axis, 1) : x[0];
    if (rmt_use_integer(use, "exclusive", 0)) {
        ramet_tensor *identity = rmt_scalar_like(exec, y, use->row->along == ramet_cumulative_prod);
        y = ramet_slice(exec, ramet_pad_with(exec, y, axis, 1, 0, identity), axis, 0, -1, 1);
    }
    y = ramet_cast(exec, use->row->along(exec, y, axis), x[0]->dtype);
    return reverse ? ramet_flip(exec, y, &axis, 1) : y;
}

RMT_TRANSLATION(softmax) { return use->row->along(exec, x[0], rmt_use_axis(use, -1)); }

/* Lists the axes from the attribute's to the last, and gives their count. */
static size_t normalised_axes(const rmt_onnx_use *use, int64_t *axes) {
    size_t first = (size_t)rmt_use_axis(use, -1);
    for (size_t i = first; i < use->x[0]->rank; i++) axes[i - first] = (int64_t)i;
    int64_t type = rmt_use_integer(use, "stash_type", RMT_ONNX_FLOAT);
    if (type != RMT_ONNX_FLOAT) (void)rmt_use_unsupported(use, "attribute 'stash_type' of %jd", (intmax_t)type);
    return use->x[0]->rank - first;
}

RMT_TRANSLATION(rms_norm) {
    int64_t axes[RMT_ONNX_MOST_AXES];
    size_t count = normalised_axes(use, axes);
    ramet_tensor *y = ramet_rms_norm(exec, x[0], axes, count, rmt_use_real(use, "epsilon", 1e-5F));
    return ramet_multiply(exec, ramet_cast(exec, y, x[1]->dtype), x[1]);
}

RMT_TRANSLATION(layer_norm) {
    int64_t axes[RMT_ONNX_MOST_AXES];
    size_t count = normalised_axes(use, axes);
    double epsilon = rmt_use_real(use, "epsilon", 1e-5F);
    if (use->node->outputs.count > 1)
        use->y[1] = ramet_mean(exec, ramet_cast(exec, x[0], RAMET_F32), axes, count, true);
    if (use->node->outputs.count > 2) {
        ramet_tensor *variance = ramet_var(exec, ramet_cast(exec, x[0], RAMET_F32), axes, count, true, 0);
        use->y[2] =
            ramet_reciprocal(exec, ramet_sqrt(exec, ramet_add(exec, variance, ramet_scalar(exec, RAMET_F32, epsilon))));
    }
    ramet_tensor *y = ramet_multiply(exec, ramet_layer_norm(exec, x[0], axes, count, epsilon), x[1]);
    return x[2] ? ramet_add(exec, y, x[2]) : y;
}

#define REDUCE(name, op) RMT_ROW(name, "vF", "axes keepdims noop_with_empty_axes", reduce, .reduce = (op))
const rmt_onnx_row rmt_onnx_reducing_rows[] = {
    RMT_ROW(ArgMax, "v", "axis keepdims select_last_index", search, .search = ramet_argmax),
    RMT_ROW(ArgMin, "v", "axis keepdims select_last_index", search, .search = ramet_argmin),
    RMT_ROW(CumProd, "vf", "exclusive reverse", scan, .along = ramet_cumulative_prod),
    RMT_ROW(CumSum, "vf", "exclusive reverse", scan, .along = ramet_cumulative_sum),
    RMT_ROW(LayerNormalization, "vvV", "axis epsilon stash_type", layer_norm),
    RMT_ROW(LogSoftmax, "v", "axis", softmax, .along = ramet_log_softmax, .since = 13),
    REDUCE(ReduceL1, l1_norm),
    REDUCE(ReduceL2, l2_norm),
    REDUCE(ReduceLogSum, log_sum),
    REDUCE(ReduceLogSumExp, log_sum_exp),
    REDUCE(ReduceMax, largest),
    REDUCE(ReduceMean, ramet_mean),
    REDUCE(ReduceMin, least),
    REDUCE(ReduceProd, ramet_prod),
    REDUCE(ReduceSum, ramet_sum),
    REDUCE(ReduceSumSquare, sum_of_squares),
    RMT_ROW(RMSNormalization, "vv", "axis epsilon stash_type", rms_norm),
    RMT_ROW(Softmax, "v", "axis", softmax, .along = ramet_softmax, .since = 13),
    RMT_ROW(TopK, "vf", "axis largest sorted", top_k, .since = 10),
    {0},
};
