/* Reductions. A row's parameters are its result's shape, with 1 for each reduced axis. */
#include "tensor/families/elementwise.h"

enum { BLOCK = 256 }; /* The most terms that are added one after another. More are halved, to keep sums accurate. */

/* Folds a run of the input into the result. */
#define FOLD_LOOP(name, type, e)                                                                                       \
    static inline rmt_##type name##_##type##_two(rmt_##type a, rmt_##type b) { return e; }                             \
    static rmt_##type name##_##type##_run(const rmt_##type *x, ptrdiff_t step, ptrdiff_t count) {                      \
        if (count > BLOCK)                                                                                             \
            return name##_##type##_two(name##_##type##_run(x, step, count / 2),                                        \
                                       name##_##type##_run(x + count / 2 * step, step, count - count / 2));            \
        rmt_##type total = x[0];                                                                                       \
        ptrdiff_t i = 1;                                                                                               \
        for (; i + 4 <= count; i += 4)                                                                                 \
            total = name##_##type##_two(                                                                               \
                total, name##_##type##_two(name##_##type##_two(x[i * step], x[(i + 1) * step]),                        \
                                           name##_##type##_two(x[(i + 2) * step], x[(i + 3) * step])));                \
        for (; i < count; i++) total = name##_##type##_two(total, x[i * step]);                                        \
        return total;                                                                                                  \
    }                                                                                                                  \
    static void name##_##type(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {          \
        (void)context;                                                                                                 \
        rmt_##type *y = (rmt_##type *)data[0];                                                                         \
        const rmt_##type *x = (const rmt_##type *)data[1];                                                             \
        ptrdiff_t step = steps[1] / (ptrdiff_t)sizeof *x;                                                              \
        if (!steps[0]) *y = name##_##type##_two(*y, name##_##type##_run(x, step, (ptrdiff_t)count));                   \
        else                                                                                                           \
            for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) y[i] = name##_##type##_two(y[i], x[i * step]);            \
    }
#define RING_FOLDS(name, e)                                                                                            \
    FOLD_LOOP(name, f32, e)                                                                                            \
    FOLD_LOOP(name, f64, e) FOLD_LOOP(name, c64, e) FOLD_LOOP(name, c128, e) FOLD_LOOP(name, u64, e)
#define ORDER_FOLDS(name, wins)                                                                                        \
    FOLD_LOOP(name, f32, (wins) || isnan(a) ? a : b)                                                                   \
    FOLD_LOOP(name, f64, (wins) || isnan(a) ? a : b)                                                                   \
    FOLD_LOOP(name, i64, (wins) ? a : b) FOLD_LOOP(name, u64, (wins) ? a : b) FOLD_LOOP(name, b8, (wins) ? a : b)

RING_FOLDS(sum, a + b)
RING_FOLDS(prod, (a * b))
ORDER_FOLDS(max, a > b)
ORDER_FOLDS(min, a < b)

static bool has_identity(rmt_op op) { return op == RMT_OP_SUM || op == RMT_OP_PROD; }

static ramet_status reduce_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    bool fits = call->param_count == x->rank;
    for (size_t i = 0; fits && i < x->rank; i++)
        fits = call->params[i] == x->shape[i] || (call->params[i] == 1 && (x->shape[i] || has_identity(call->op)));
    RMT_EXPECT(call, fits, "%s cannot be reduced to %s", RMT_SHAPE_TEXT(x),
               rmt_list_to_text(call->params, call->param_count).text);
    return ramet_call_result(call, x->dtype, call->params, x->rank);
}

/* How many runs of the iterator reach each element of `y`, and the outermost axis that they lie along. */
static size_t count_runs(const ramet_tensor *y, const ramet_tensor *x, size_t *outermost) {
    size_t runs = 1, inner = x->rank;
    bool in_run = true;
    for (size_t i = x->rank; i--;) {
        if (x->shape[i] == 1) continue;
        bool is_reduced = y->shape[i] == 1;
        in_run = in_run && is_reduced && (inner == x->rank || x->strides[i] == x->strides[inner] * x->shape[inner]);
        if (is_reduced && !in_run) runs *= (size_t)x->shape[i], *outermost = i;
        inner = i;
    }
    return runs;
}

/* Sets `y` to the sum of `x`, halving the axes that the loop cannot see. The shape of `x` is changed and put back. */
static void sum_by_halves(ramet_exec *exec, const ramet_tensor *y, ramet_tensor *x) {
    rmt_loop *loop = RMT_OP_SUM->loops[x->dtype];
    size_t axis = 0;
    if (count_runs(y, x, &axis) <= BLOCK) {
        memset(y->data, 0, y->size * rmt_dtype_size(y->dtype));
        rmt_iterate(exec, (const ramet_tensor *[]){y, x}, 2, 1, loop, NULL);
        return;
    }
    size_t scope = ramet_scope_begin(exec);
    const ramet_tensor *rest = rmt_empty(exec, y->dtype, y->shape, y->rank);
    if (rest) {
        int64_t length = x->shape[axis], offset = length / 2 * x->strides[axis] * (int64_t)rmt_dtype_size(x->dtype);
        x->shape[axis] = length / 2;
        sum_by_halves(exec, y, x);
        x->shape[axis] = length - length / 2, x->data += offset;
        sum_by_halves(exec, rest, x);
        x->shape[axis] = length, x->data -= offset;
        if (exec->status == RAMET_OK) rmt_iterate(exec, (const ramet_tensor *[]){y, rest}, 2, 1, loop, NULL);
    }
    ramet_scope_end(exec, scope, NULL);
}

static ramet_status reduce_kernel(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0], *y = call->results[0];
    if (call->op == RMT_OP_SUM && x->size > BLOCK) {
        ramet_tensor part = {.data = x->data, .dtype = x->dtype, .rank = x->rank, .strides = x->strides};
        if ((part.shape = rmt_scratch_list(call->exec, x->shape, x->rank))) sum_by_halves(call->exec, y, &part);
        return call->exec->status;
    }
    if (has_identity(call->op)) rmt_fill(call->exec, y, call->op == RMT_OP_PROD);
    else
        rmt_convert(call->exec, y,
                    &(ramet_tensor){
                        .data = x->data, .dtype = x->dtype, .rank = x->rank, .shape = y->shape, .strides = x->strides});
    rmt_iterate(call->exec, (const ramet_tensor *[]){y, x}, 2, 1, call->op->loops[x->dtype], NULL);
    return RAMET_OK;
}

RMT_DERIVATIVE(sum_derivative, ramet_broadcast_to(exec, g, x[0]->shape, x[0]->rank))

/* The product of what comes before each element of its row. */
static ramet_tensor *products_before(ramet_exec *exec, ramet_tensor *rows) {
    ramet_tensor *padded = ramet_pad_with(exec, rows, 1, 1, 0, rmt_scalar_like(exec, rows, 1));
    return ramet_cumulative_prod(exec, ramet_slice(exec, padded, 1, 0, -1, 1), 1);
}

/* The product of the other factors: those before times those after, in the widest float for its range. Nothing is
 * divided, so zeros need no care in a derivative of any order. */
static ramet_tensor *prod_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *x = call->inputs[index];
    if (x->size <= call->results[0]->size) return x->size ? gradients[0] : NULL;
    int64_t *order = rmt_scratch(exec, 2 * x->rank, sizeof *order), count = (int64_t)call->results[0]->size;
    if (!order) return NULL;
    int64_t *places = order + x->rank, front = 0, back = (int64_t)x->rank;
    for (size_t i = 0; i < x->rank; i++) {
        places[i] = call->params[i] == 1 ? --back : front++;
        order[places[i]] = (int64_t)i;
    }
    ramet_dtype wide = ramet_promote(x->dtype, rmt_widest_float(exec->device));
    ramet_tensor *moved = ramet_permute_dims(exec, ramet_cast(exec, x, wide), order, x->rank);
    if (!moved) return NULL;
    ramet_tensor *rows = ramet_reshape(exec, moved, RAMET_LIST(count, (int64_t)x->size / count));
    ramet_tensor *after = ramet_flip(exec, products_before(exec, ramet_flip(exec, rows, RAMET_LIST(1))), RAMET_LIST(1));
    ramet_tensor *others = ramet_multiply(exec, products_before(exec, rows), after);
    return rmt_chain(exec, gradients[0],
                     ramet_permute_dims(exec, ramet_reshape(exec, others, moved->shape, x->rank), places, x->rank));
}

/* Ties share the gradient. A half cannot count them. */
static ramet_tensor *extreme_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *x = call->inputs[index];
    ramet_tensor *wins = ramet_cast(exec, ramet_equal(exec, x, call->results[0]), ramet_promote(x->dtype, RAMET_F32));
    ramet_tensor *ties = ramet_apply(exec, RMT_OP_SUM, &wins, 1, call->params, call->param_count, NULL);
    return ramet_multiply(exec, wins, ramet_divide(exec, gradients[0], ties));
}

#define REDUCTION(id, name, set, rule, ...)                                                                            \
    RMT_DEFINE_OP(id, #name, 1, 1, .dtypes = (set), .shape = reduce_shape, .kernel = reduce_kernel, .widens = true,    \
                  .loops = (rmt_loop *const[RAMET_DTYPE_COUNT]){__VA_ARGS__}, .derivative = (rule),                    \
                  .sample = {"2x3x2", RAMET_LIST(1, 3, 1)})
REDUCTION(RMT_OP_SUM, sum, RAMET_NUMBERS, sum_derivative, RMT_FOR_INEXACT(sum), RMT_FOR_WRAPPING(sum));
REDUCTION(RMT_OP_PROD, prod, RAMET_NUMBERS, prod_derivative, RMT_FOR_INEXACT(prod), RMT_FOR_WRAPPING(prod));
REDUCTION(RMT_OP_MAX, max, RAMET_ANY_TYPE & ~RAMET_COMPLEXES, extreme_derivative, RMT_FOR_FLOATS(max),
          RMT_FOR_INTEGERS(max), [RAMET_BOOL] = max_b8);
REDUCTION(RMT_OP_MIN, min, RAMET_ANY_TYPE & ~RAMET_COMPLEXES, extreme_derivative, RMT_FOR_FLOATS(min),
          RMT_FOR_INTEGERS(min), [RAMET_BOOL] = min_b8);

static ramet_tensor *reduce_axes(ramet_exec *exec, const char *name, rmt_op op, ramet_tensor *x, const int64_t *axes,
                                 size_t count, bool keep) {
    enum { REDUCED = -1 };
    int64_t *shape = x ? rmt_scratch(exec, 2 * x->rank, sizeof *shape) : NULL;
    if (!shape) return NULL;
    for (size_t i = 0; i < x->rank; i++) shape[i] = axes ? x->shape[i] : REDUCED;
    for (size_t i = 0; axes && i < count; i++) {
        int64_t axis = axes[i];
        if (!rmt_axis(exec, name, &axis, x->rank)) return NULL;
        if (shape[axis] == REDUCED)
            return rmt_refuse(exec, RAMET_ERR_SHAPE, name, "the axes %s repeat one",
                              rmt_list_to_text(axes, count).text);
        shape[axis] = REDUCED;
    }
    size_t kept = 0;
    for (size_t i = 0; i < x->rank; i++)
        if (shape[i] == REDUCED) shape[i] = 1;
        else shape[x->rank + kept++] = shape[i];
    ramet_tensor *y = ramet_apply(exec, op, &x, 1, shape, x->rank, NULL);
    return keep ? y : ramet_reshape(exec, y, shape + x->rank, kept);
}

static ramet_tensor *reduce(ramet_exec *exec, rmt_op op, ramet_tensor *x, const int64_t *axes, size_t count,
                            bool keep) {
    if (!rmt_ready(exec, op->name, &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    if (has_identity(op) && !rmt_dtype_in(x->dtype, RAMET_INEXACT))
        x = ramet_cast(exec, x, rmt_dtype_in(x->dtype, RAMET_UNSIGNED) ? RAMET_U64 : RAMET_I64);
    return ramet_scope_end(exec, scope, reduce_axes(exec, op->name, op, x, axes, count, keep));
}

#define PUBLIC(name, op)                                                                                               \
    ramet_tensor *ramet_##name(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep) {      \
        return reduce(exec, op, x, axes, count, keep);                                                                 \
    }
PUBLIC(sum, RMT_OP_SUM)
PUBLIC(prod, RMT_OP_PROD)
PUBLIC(max, RMT_OP_MAX)
PUBLIC(min, RMT_OP_MIN)

ramet_tensor *ramet_mean(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep) {
    if (!rmt_ready(exec, "mean", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    ramet_dtype dtype = rmt_dtype_in(x->dtype, RAMET_INEXACT) ? x->dtype : RAMET_F64;
    ramet_tensor *sum =
        reduce_axes(exec, "mean", RMT_OP_SUM, ramet_cast(exec, x, ramet_promote(dtype, RAMET_F32)), axes, count, keep);
    size_t terms = sum && sum->size ? x->size / sum->size : 1;
    return ramet_scope_end(exec, scope,
                           ramet_cast(exec, ramet_divide(exec, sum, rmt_scalar_like(exec, sum, (double)terms)), dtype));
}

ramet_tensor *rmt_sum_to(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank) {
    if (!x || rmt_has_shape(x, shape, rank)) return x;
    if (x->rank < rank)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "sum", "%s is no broadcast of %s", RMT_SHAPE_TEXT(x),
                          rmt_list_to_text(shape, rank).text);
    int64_t *padded = rmt_scratch(exec, x->rank, sizeof *padded);
    for (size_t i = 0; padded && i < x->rank; i++) padded[i] = i + rank < x->rank ? 1 : shape[i + rank - x->rank];
    return ramet_reshape(exec, ramet_apply(exec, RMT_OP_SUM, &x, 1, padded, x->rank, NULL), shape, rank);
}
