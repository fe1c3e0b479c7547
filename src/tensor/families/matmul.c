/* The batched matrix product: plain loops for small matrices and for integers, and BLAS for the rest. */
#include "tensor/core/blas.h"
#include "tensor/families/elementwise.h"

#include <cblas.h>

enum { MOST_PLAIN_WORK = 512 };

typedef struct {
    int64_t rows, depth, columns;
    const int64_t *a, *b; /* The strides of a matrix. */
    ramet_dtype dtype;
    rmt_function blas;
} product;

#define PLAIN_LOOP(type)                                                                                               \
    static void plain_##type(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {           \
        const product *p = context;                                                                                    \
        for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {                                                             \
            rmt_##type *y = (rmt_##type *)(data[0] + n * steps[0]);                                                    \
            const rmt_##type *a = (rmt_##type *)(data[1] + n * steps[1]), *b = (rmt_##type *)(data[2] + n * steps[2]); \
            for (int64_t i = 0; i < p->rows; i++)                                                                      \
                for (int64_t j = 0; j < p->columns; j++) {                                                             \
                    rmt_##type sum = 0;                                                                                \
                    for (int64_t k = 0; k < p->depth; k++)                                                             \
                        sum += a[i * p->a[0] + k * p->a[1]] * b[k * p->b[0] + j * p->b[1]];                            \
                    *y++ = sum;                                                                                        \
                }                                                                                                      \
        }                                                                                                              \
    }
PLAIN_LOOP(f32)
PLAIN_LOOP(f64)
PLAIN_LOOP(c64)
PLAIN_LOOP(c128)
PLAIN_LOOP(u64)

/* A matrix as BLAS sees it. `leading` is 0 if it cannot. */
typedef struct {
    enum CBLAS_TRANSPOSE transpose;
    int leading;
} layout;

static layout layout_of(int64_t rows, int64_t columns, const int64_t *strides) {
    int64_t down = rows > 1 ? strides[0] : columns, across = columns > 1 ? strides[1] : 1;
    if (across == 1 && down >= columns && down <= INT32_MAX) return (layout){CblasNoTrans, (int)down};
    if ((down == 1 || rows == 1) && across >= rows && across <= INT32_MAX) return (layout){CblasTrans, (int)across};
    return (layout){CblasNoTrans, 0};
}

#define CALL_BLAS(routine, CALL)                                                                                       \
    do {                                                                                                               \
        if (p->dtype == RAMET_F32) CALL(cblas_s##routine, 1, 0);                                                       \
        else if (p->dtype == RAMET_F64) CALL(cblas_d##routine, 1, 0);                                                  \
        else if (p->dtype == RAMET_C64) CALL(cblas_c##routine, &(rmt_c64){1}, &(rmt_c64){0});                          \
        else CALL(cblas_z##routine, &(rmt_c128){1}, &(rmt_c128){0});                                                   \
    } while (0)

#define GEMM(name, one, zero)                                                                                          \
    ((__typeof__(name) *)p->blas)(CblasRowMajor, a.transpose, b.transpose, (int)p->rows, (int)p->columns,              \
                                  (int)p->depth, one, left, a.leading, right, b.leading, zero, y, (int)p->columns)

static void gemm_loop(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {
    const product *p = context;
    layout a = layout_of(p->rows, p->depth, p->a), b = layout_of(p->depth, p->columns, p->b);
    for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {
        void *y = data[0] + n * steps[0], *left = data[1] + n * steps[1], *right = data[2] + n * steps[2];
        CALL_BLAS(gemm, GEMM);
    }
}

#define GEMV(name, one, zero)                                                                                          \
    ((__typeof__(name) *)p->blas)(order, CblasNoTrans, length, (int)p->depth, one, matrix, m.leading, vector, step,    \
                                  zero, y, 1)

/* One side is a vector, for which gemm's packing would cost more than the product. A row times a matrix is the
 * transpose of that matrix times the row. */
static void gemv_loop(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {
    const product *p = context;
    bool is_row = p->columns > 1;
    layout m = is_row ? layout_of(p->depth, p->columns, p->b) : layout_of(p->rows, p->depth, p->a);
    enum CBLAS_ORDER order = (m.transpose == CblasTrans) == is_row ? CblasRowMajor : CblasColMajor;
    int length = (int)(p->rows * p->columns), step = (int)(is_row ? p->a[1] : p->b[0]);
    for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {
        void *matrix = data[1 + is_row] + n * steps[1 + is_row], *vector = data[2 - is_row] + n * steps[2 - is_row];
        void *y = memset(data[0] + n * steps[0], 0, (size_t)length * rmt_dtype_size(p->dtype)); /* 0 * NaN is NaN. */
        CALL_BLAS(gemv, GEMV);
    }
}

static const int64_t *last_two(const int64_t *list, const ramet_tensor *x) { return list + x->rank - 2; }

static ramet_tensor *fit_for_blas(ramet_exec *exec, ramet_tensor *x) {
    const int64_t *shape = last_two(x->shape, x);
    return layout_of(shape[0], shape[1], last_two(x->strides, x)).leading ? x : ramet_copy(exec, x);
}

static ramet_status matmul_kernel(ramet_call *call) {
    static rmt_loop *const plain[RAMET_DTYPE_COUNT] = {RMT_FOR_INEXACT(plain), RMT_FOR_WRAPPING(plain)};
    static const char *const routines[RAMET_DTYPE_COUNT][2] = {[RAMET_F32] = {"cblas_sgemm", "cblas_sgemv"},
                                                               [RAMET_F64] = {"cblas_dgemm", "cblas_dgemv"},
                                                               [RAMET_C64] = {"cblas_cgemm", "cblas_cgemv"},
                                                               [RAMET_C128] = {"cblas_zgemm", "cblas_zgemv"}};
    ramet_tensor *a = call->inputs[0], *b = call->inputs[1], *y = call->results[0];
    if (!y->size) return RAMET_OK;
    product p = {a->shape[a->rank - 2], a->shape[a->rank - 1], b->shape[b->rank - 1], .dtype = y->dtype};
    size_t work = (size_t)p.rows * (size_t)p.depth * (size_t)p.columns;
    bool has_vector = (p.rows == 1 || p.columns == 1) && p.depth > 1;
    if (work > MOST_PLAIN_WORK && routines[p.dtype][0] && (p.rows | p.depth | p.columns) <= INT32_MAX) {
        a = fit_for_blas(call->exec, a), b = fit_for_blas(call->exec, b);
        if (!a || !b || !(p.blas = rmt_blas_function(call->exec, routines[p.dtype][has_vector])))
            return call->exec->status;
    }
    p.a = last_two(a->strides, a), p.b = last_two(b->strides, b);
    const ramet_tensor *batches[] = {rmt_leading(y, 2), rmt_leading(a, 2), rmt_leading(b, 2)};
    rmt_iterate(call->exec, batches, 3, p.blas ? 0 : work,
                !p.blas      ? plain[p.dtype]
                : has_vector ? gemv_loop
                             : gemm_loop,
                &p); /* BLAS has threads. */
    return RAMET_OK;
}

static ramet_status matmul_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0], *b = call->inputs[1];
    RMT_EXPECT(call, a->rank >= 2 && b->rank >= 2 && a->shape[a->rank - 1] == b->shape[b->rank - 2],
               "%s cannot multiply %s", RMT_SHAPE_TEXT(a), RMT_SHAPE_TEXT(b));
    ramet_tensor *y = rmt_broadcast_result(call, a->dtype, 2, 2);
    if (y) y->shape[y->rank - 2] = a->shape[a->rank - 2], y->shape[y->rank - 1] = b->shape[b->rank - 1];
    return call->exec->status;
}

RMT_DERIVATIVE(matmul_derivative, index ? ramet_matmul(exec, ramet_adjoint(exec, x[0]), g)
                                        : ramet_matmul(exec, g, ramet_adjoint(exec, x[1])))
RMT_DEFINE_OP(RMT_OP_MATMUL, "matmul", 2, 2, .dtypes = RAMET_NUMBERS, .shape = matmul_shape, .kernel = matmul_kernel,
              .widens = true, .derivative = matmul_derivative, .sample = {"2x2x3 3x2"});

static ramet_tensor *multiply(ramet_exec *exec, ramet_tensor *out, ramet_tensor *a, ramet_tensor *b) {
    if (!rmt_ready(exec, "matmul", RMT_TENSORS(a, b))) return NULL;
    bool row = !out && a->rank == 1, column = !out && b->rank == 1;
    if (a->dtype == b->dtype && !row && !column) return rmt_apply_into(exec, RMT_OP_MATMUL, out, RMT_TENSORS(a, b));
    size_t scope = ramet_scope_begin(exec);
    ramet_dtype dtype = ramet_promote(a->dtype, b->dtype);
    a = ramet_cast(exec, row ? ramet_expand_dims(exec, a, 0) : a, dtype);
    b = ramet_cast(exec, column ? ramet_expand_dims(exec, b, 1) : b, dtype);
    ramet_tensor *y = rmt_apply_into(exec, RMT_OP_MATMUL, out, RMT_TENSORS(a, b));
    if (row) y = ramet_squeeze(exec, y, -2);
    return rmt_scope_end_into(exec, scope, column ? ramet_squeeze(exec, y, -1) : y, out);
}

ramet_tensor *ramet_matmul(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) { return multiply(exec, NULL, a, b); }

ramet_tensor *ramet_matmul_into(ramet_exec *exec, ramet_tensor *out, ramet_tensor *a, ramet_tensor *b) {
    return rmt_ready(exec, "matmul", &out, 1) ? multiply(exec, out, a, b) : NULL;
}
