/* The types that each public op takes. Rows cannot tell: most functions cast first, or are made of several rows. */
#include "tensor/support.h"

#include "tensor/families/elementwise.h"

static const struct {
    uint32_t dtypes;
    const char *names;
} functions[] = {
    {RAMET_ANY_TYPE, "zeros full scalar arange eye from_data copy copy_into contiguous cast detach conj real where"},
    {RAMET_ANY_TYPE, "reshape broadcast_to permute swap_axes expand_dims squeeze slice flip concatenate pad pad_with "
                     "stack matrix_transpose adjoint tril triu diagonal embed_diagonal"},
    {RAMET_ANY_TYPE, "gather take scatter dynamic_slice dynamic_update"},
    {RAMET_ANY_TYPE, "sum prod mean var any all cumulative_sum cumulative_prod"},
    {RAMET_ANY_TYPE, "einsum einsum_equation fft ifft irfft"},
    {RAMET_ANY_TYPE, "solve solve_triangular inv lstsq pinv det slogdet cholesky lu qr householder householder_append "
                     "householder_multiply svd svd_truncated eigh eig vector_norm matrix_norm"},
    {RAMET_ANY_TYPE & ~RAMET_COMPLEXES, "max min sort argsort argmax argmin relu rfft"},
    {RAMET_NUMBERS, "matmul matmul_into contract scatter_add"},
    {RAMET_REALS, "clip"},
    {RAMET_INEXACT, "track"},
    {RAMET_FLOATS, "softmax log_softmax layer_norm rms_norm leaky_relu elu gelu gelu_tanh silu softplus "
                   "random_uniform random_normal"},
    {RAMET_COMPLEXES, "fft_in_place ifft_in_place"},
    {RAMET_TYPE(RAMET_I64), "random_integers"},
};

static bool has_word(const char *words, const char *word) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (strncmp(words, word, length) == 0 && !word[length]) return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

/* An elementwise row has two functions, named after it. */
static bool is_function_of(rmt_op op, const char *name) {
    size_t length = strlen(op->name);
    return op->loops && strncmp(name, op->name, length) == 0 &&
           (!name[length] || (op != RMT_OP_WHERE && strcmp(name + length, "_into") == 0));
}

bool rmt_public_op_takes(const char *name, ramet_dtype dtype) {
    for (size_t i = 0; i < RMT_COUNT(functions); i++)
        if (has_word(functions[i].names, name)) return rmt_dtype_in(dtype, functions[i].dtypes);
    for (size_t i = 0; i < RMT_OP_COUNT; i++)
        if (is_function_of(rmt_ops[i], name))
            return rmt_dtype_in(rmt_elementwise_type(rmt_ops[i], dtype), rmt_ops[i]->dtypes);
    return false;
}
