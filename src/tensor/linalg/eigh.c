/* Eigenvalues and eigenvectors of Hermitian matrices. The parameter says whether to find the vectors. */
#include "tensor/linalg/lapack.h"

#include <inttypes.h>

enum { VALUES, VECTORS };
enum { ROOM = 3 }; /* Copies of the matrix that syevd may want as one workspace. */

static ramet_status eigh_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_square(call, a, ROOM));
    RMT_TRY(rmt_batch_result(call, rmt_real_dtype(a->dtype), RAMET_LIST(rmt_width(a))));
    return call->params[0] ? ramet_call_result(call, a->dtype, a->shape, a->rank) : RAMET_OK;
}

static ramet_status eigh_kernel(ramet_call *call) {
    ramet_tensor *a = rmt_to_lapack(call, call->inputs[0]);
    int n = (int)rmt_width(call->inputs[0]);
    bool is_complex = rmt_is_complex(call->inputs[0]);
    rmt_lapack job = {call, a, "syevd", "heevd", .failure = "did not converge", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, call->params[0] ? "V" : "N", "L", &n, rmt_matrix_of(&job, a), &n,
                   rmt_vector_of(&job, call->results[VALUES]), RMT_WORK(job.work), is_complex ? job.reals.data : NULL,
                   is_complex ? &job.reals.size : NULL, RMT_WORK(job.integers), &job.info);
    return call->params[0] ? rmt_from_lapack(call->exec, call->results[VECTORS], a) : call->exec->status;
}

/* The gradient of a matrix from those of its values, which may be NULL, and of its first `used` vectors. */
static ramet_tensor *eigh_gradient(ramet_exec *exec, ramet_tensor *const *y, ramet_tensor *g_values,
                                   ramet_tensor *g_vectors, int64_t used) {
    int64_t n = rmt_width(y[VALUES]);
    ramet_tensor *row = rmt_as_row(exec, y[VALUES]), *gaps = ramet_subtract(exec, row, rmt_as_column(exec, y[VALUES]));
    gaps = rmt_regular_reciprocal(exec, gaps, rmt_used_pairs(exec, n, used), rmt_noise(exec, row, -1), RMT_REPEATED);
    ramet_tensor *overlaps = rmt_adjoint_times(exec, y[VECTORS], g_vectors);
    if (used < n) overlaps = ramet_pad(exec, overlaps, -1, 0, n - used);
    ramet_tensor *middle = ramet_multiply(exec, rmt_skew_part(exec, rmt_unless_phased(exec, overlaps)), gaps);
    if (g_values) middle = ramet_add(exec, middle, ramet_embed_diagonal(exec, g_values, 0, n, n));
    return rmt_times_adjoint(exec, ramet_matmul(exec, y[VECTORS], middle), y[VECTORS]);
}

static ramet_tensor *eigh_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index], *v = NULL;
    if (!call->params[0]) ramet_eigh(exec, a, INT64_MAX, NULL, &v);
    else if (!gradients[VECTORS]) v = call->results[VECTORS];
    else return eigh_gradient(exec, call->results, gradients[VALUES], gradients[VECTORS], rmt_width(a));
    return rmt_times_adjoint(exec, ramet_multiply(exec, v, rmt_as_row(exec, gradients[VALUES])), v);
}

static void make_hermitian(ramet_exec *exec, ramet_tensor **inputs) { inputs[0] = rmt_hermitian_part(exec, inputs[0]); }
static void observe_lowest(ramet_exec *exec, ramet_tensor **results) { *results = rmt_without_phases(exec, *results); }
static void observe_eigh(ramet_exec *exec, ramet_tensor **results) { observe_lowest(exec, results + VECTORS); }
RMT_DEFINE_OP(RMT_OP_EIGH, "eigh", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = eigh_shape, .kernel = eigh_kernel,
              .derivative = eigh_derivative,
              .sample = {"2x3x3", RAMET_LIST(true), .prepare = make_hermitian, .observe = observe_eigh});

/* The first vectors, from the matrix and all its values and vectors. See svd_leading. */
static ramet_status lowest_shape(ramet_call *call) {
    return rmt_batch_result(call, call->inputs[0]->dtype, RAMET_LIST(rmt_height(call->inputs[0]), call->params[0]));
}

static ramet_status lowest_kernel(ramet_call *call) {
    const ramet_tensor *vectors = rmt_column_range(call->exec, call->inputs[1 + VECTORS], 0, call->params[0]);
    if (vectors) rmt_convert(call->exec, call->results[0], vectors);
    return call->exec->status;
}

static ramet_tensor *lowest_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    if (index) return NULL;
    int64_t used = call->params[0];
    ramet_tensor *parts[] = {call->results[0],
                             rmt_column_range(call->exec, call->inputs[1 + VECTORS], used, INT64_MAX)};
    ramet_tensor *y[] = {call->inputs[1 + VALUES], ramet_concat(call->exec, parts, 2, -1)};
    return eigh_gradient(call->exec, y, NULL, gradients[0], used);
}

static void decompose(ramet_exec *exec, ramet_tensor **inputs) {
    make_hermitian(exec, inputs);
    ramet_apply(exec, RMT_OP_EIGH, inputs, 1, RAMET_LIST(true), inputs + 1);
}
RMT_DEFINE_OP(RMT_OP_EIGH_LOWEST, "eigh_lowest", 3, 3, .dtypes = RMT_LAPACK_TYPES, .shape = lowest_shape,
              .kernel = lowest_kernel, .derivative = lowest_derivative,
              .sample = {"2x4x4 . .", RAMET_LIST(2), .prepare = decompose, .observe = observe_lowest});

ramet_status ramet_eigh(ramet_exec *exec, ramet_tensor *a, int64_t count, ramet_tensor **values,
                        ramet_tensor **vectors) {
    rmt_entry entry;
    ramet_tensor *y[2] = {0};
    bool is_ready = rmt_entry_open(&entry, exec, "eigh", &a, 1);
    if (is_ready && count < 0) rmt_exec_report(exec, RAMET_ERR_ARGUMENT, "eigh", "the count is %" PRId64, count);
    if (is_ready && ramet_apply(exec, RMT_OP_EIGH, &a, 1, RAMET_LIST(vectors || rmt_is_recording(exec, a)), y) &&
        count < rmt_width(a)) {
        if (vectors)
            y[VECTORS] = ramet_apply(exec, RMT_OP_EIGH_LOWEST, RMT_TENSORS(a, y[VALUES], y[VECTORS]), &count, 1, NULL);
        y[VALUES] = rmt_column_range(exec, y[VALUES], 0, count);
    }
    return rmt_entry_close(&entry, y, RMT_OUTS(values, vectors));
}
