/* The types that each public op takes. Rows cannot tell: most functions cast first, or are made of several rows. */
#include "tensor/support.h"

#include "tensor/device/rows.h"
#include "tensor/families/elementwise.h"
#include "tensor/linalg/linalg.h"

/* The type that a function works in. */
typedef enum { AS_GIVEN, AS_SUMMED, AS_INEXACT, AS_COMPLEX, AS_TRUTH, AS_CONTRACTED, AS_WIDEST } working;

typedef struct {
    uint32_t dtypes;
    working works;
    const char *rows; /* Those that a device needs for it, besides any that has the function's own name. */
    const char *names;
} function;

enum { ORDERED = RAMET_ANY_TYPE & ~RAMET_COMPLEXES };

static const function functions[] = {
    {RAMET_ANY_TYPE, AS_GIVEN, "",
     "zeros full scalar eye from_data copy copy_into contiguous cast detach conj real where"},
    {RAMET_ANY_TYPE, AS_GIVEN, "",
     "reshape broadcast_to permute_dims swap_axes expand_dims squeeze slice flip concat pad pad_with "
     "stack matrix_transpose adjoint diagonal embed_diagonal take_along_axis take scatter"},
    {RAMET_ANY_TYPE, AS_GIVEN, "where", "tril triu"},
    {RAMET_ANY_TYPE, AS_GIVEN, "cast", "arange"},
    {RAMET_ANY_TYPE, AS_GIVEN, "take_along_axis", "dynamic_slice"},
    {RAMET_ANY_TYPE, AS_GIVEN, "scatter", "dynamic_update"},
    {RAMET_ANY_TYPE, AS_SUMMED, "", "sum prod"},
    {RAMET_ANY_TYPE, AS_SUMMED, "recurrence", "cumulative_sum cumulative_prod"},
    {RAMET_ANY_TYPE, AS_INEXACT, "sum divide", "mean var"},
    {RAMET_ANY_TYPE, AS_TRUTH, "max logical_not", "any all"},
    {RAMET_ANY_TYPE, AS_CONTRACTED, "matmul", "einsum einsum_equation"},
    {RAMET_ANY_TYPE, AS_COMPLEX, "fft", "fft ifft irfft"},
    {RAMET_ANY_TYPE, AS_INEXACT, "",
     "solve solve_triangular inv lstsq pinv det slogdet cholesky lu qr householder "
     "householder_multiply svd eigh eig"},
    {RAMET_ANY_TYPE, AS_INEXACT, "householder householder_multiply", "householder_append"},
    {RAMET_ANY_TYPE, AS_INEXACT, "svd svd_leading", "svd_truncated"},
    {RAMET_ANY_TYPE, AS_INEXACT, "abs max divide pow sum sqrt", "vector_norm matrix_norm"},
    {ORDERED, AS_GIVEN, "", "max min argsort argmax argmin"},
    {ORDERED, AS_GIVEN, "argsort take_along_axis", "sort"},
    {ORDERED, AS_GIVEN, "less_equal where", "relu"},
    {ORDERED, AS_INEXACT, "", "rfft"},
    {RAMET_NUMBERS, AS_GIVEN, "matmul", "matmul matmul_into contract"},
    {RAMET_NUMBERS, AS_GIVEN, "", "scatter_add"},
    {RAMET_REALS, AS_GIVEN, "less_equal where", "clip"},
    {RAMET_INEXACT, AS_GIVEN, "", "track"},
    {RAMET_FLOATS, AS_INEXACT, "exp log1p expm1 erf sigmoid sqrt",
     "softmax log_softmax layer_norm rms_norm leaky_relu elu gelu gelu_tanh silu softplus"},
    {RAMET_FLOATS, AS_GIVEN, "random_bits multiply", "random_uniform"},
    {RAMET_FLOATS, AS_WIDEST, "random_bits log1p cos", "random_normal"},
    {RAMET_COMPLEXES, AS_GIVEN, "fft", "fft_in_place ifft_in_place"},
    {RAMET_TYPE(RAMET_I64), AS_GIVEN, "random_bits remainder", "random_integers"},
};

static bool has_word(const char *words, const char *word) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length]) return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static ramet_dtype working_type(const rmt_device *device, working works, ramet_dtype dtype) {
    bool is_exact = !rmt_dtype_in(dtype, RAMET_INEXACT);
    switch (works) {
    case AS_SUMMED: return dtype == RAMET_BOOL ? RAMET_I64 : is_exact ? rmt_wide_dtype(dtype) : dtype;
    case AS_INEXACT: return rmt_lapack_type(dtype);
    case AS_COMPLEX: return ramet_promote(rmt_lapack_type(dtype), RAMET_C64);
    case AS_TRUTH: return RAMET_BOOL;
    case AS_CONTRACTED:
        return dtype == RAMET_BOOL ? rmt_widest_float(device) : is_exact ? dtype : rmt_wide_dtype(dtype);
    case AS_WIDEST: return rmt_widest_float(device);
    default: return dtype;
    }
}

/* A row that never takes the working type is given its real part, or has a type of its own. */
static bool serves(const rmt_device *device, rmt_op op, ramet_dtype dtype) {
    if (op == RMT_OP_ARANGE || op == RMT_OP_READ_STRETCH || op == RMT_OP_WRITTEN_STRETCH) dtype = RAMET_I64;
    if (op == RMT_OP_RANDOM_BITS) dtype = RAMET_U64;
    if (op == RMT_OP_CONJ || op == RMT_OP_REAL) op = rmt_dtype_in(dtype, RAMET_COMPLEXES) ? op : RMT_OP_CAST;
    return rmt_row_takes(device, op, rmt_dtype_in(dtype, op->dtypes) ? dtype : rmt_real_dtype(dtype));
}

static bool device_runs(const rmt_device *device, const function *f, const char *name, ramet_dtype dtype) {
    ramet_dtype wide = working_type(device, f->works, dtype);
    for (size_t i = 0; i < RMT_OP_COUNT; i++) {
        rmt_op op = rmt_ops[i];
        bool is_needed = op->shape && (strcmp(op->name, name) == 0 || has_word(f->rows, op->name));
        if (is_needed && !serves(device, op, wide)) return false;
    }
    return rmt_row_takes(device, RMT_OP_CAST, wide);
}

/* An elementwise row has two functions, named after it. */
static bool is_function_of(rmt_op op, const char *name) {
    size_t length = strlen(op->name);
    return op->kernel == rmt_run_elementwise && strncmp(name, op->name, length) == 0 &&
           (!name[length] || (op != RMT_OP_WHERE && strcmp(name + length, "_into") == 0));
}

bool rmt_public_op_takes(const rmt_device *device, const char *name, ramet_dtype dtype) {
    if (!rmt_row_takes(device, RMT_OP_CAST, dtype)) return false;
    for (const function *f = functions; f < functions + RMT_COUNT(functions); f++)
        if (has_word(f->names, name))
            return rmt_dtype_in(dtype, f->dtypes) && (!device || device_runs(device, f, name, dtype));
    for (size_t i = 0; i < RMT_OP_COUNT; i++)
        if (is_function_of(rmt_ops[i], name))
            return rmt_row_takes(device, rmt_ops[i], rmt_elementwise_type(rmt_ops[i], dtype));
    return false;
}
