/* The op table. An op is one row, which its family's file defines and this file lists. */
#ifndef RMT_TENSOR_TABLE_H
#define RMT_TENSOR_TABLE_H

#include "kernels/kv.h"
#include "ramet/tensor/extension.h"

typedef struct rmt_node rmt_node;
typedef struct rmt_call rmt_call;
typedef struct rmt_limits rmt_limits;

/* A node's attributes as plain numbers, without the padding that a union may have. */
typedef struct {
    uint64_t words[16];
} rmt_attribute_key;

/* Runs over `count` elements of each operand, the result first. Steps are in bytes. */
typedef void rmt_loop(char *const *data, const ptrdiff_t *steps, size_t count, const void *context);

/* A use of the op at which tests check its derivative rule, in f64 and, if it takes that, in c128. */
typedef struct {
    const char *shapes; /* Of the random inputs, such as "2x3 3"; "." is a scalar. */
    const int64_t *params;
    size_t param_count;
    double low, high; /* Their range. Both 0: from -1 to 1. */
    /* Both may be NULL, and replace tensors by using ops: inputs by valid ones, such as indices or a positive definite
     * matrix, and results by ones that do not depend on a choice of basis. */
    void (*prepare)(ramet_exec *exec, ramet_tensor **inputs);
    void (*observe)(ramet_exec *exec, ramet_tensor **results);
} rmt_op_sample;

struct ramet_op {
    const char *name;
    size_t least_inputs, most_inputs;

    uint32_t dtypes;   /* Those that the first input may have. */
    ramet_rule *shape; /* It may make a result a view, and then the kernel does not run. */
    ramet_rule *kernel;
    bool widens;            /* The kernel sees halves as f32 and integers as 64 bits, in inputs and results. */
    rmt_loop *const *loops; /* Of an elementwise op, by the type of its last input. */

    ramet_derivative *derivative;
    bool is_flat; /* Its results are never tracked. Those that are not float or complex never are anyway. */
    rmt_op_sample sample;

    /* The op in a decoder's step, where values are [rows, width] in planned memory and nothing can fail. */
    struct {
        ramet_status (*shape)(rmt_node *node, ramet_error *err); /* Checks the inputs, and sets the node's type. */
        void (*run)(const rmt_call *call);
        size_t (*scratch)(const rmt_node *node, const rmt_limits *limits); /* The bytes that `run` needs. */
        /* The same for one whole sequence in tensors, made of other ops and so differentiable. NULL if `kernel` is. */
        ramet_tensor *(*meaning)(ramet_exec *exec, const rmt_node *node, ramet_tensor *const *inputs);
        /* Of an op with attributes. Nodes with equal inputs and keys are merged, and a model's identity hashes them. */
        rmt_attribute_key (*key)(const rmt_node *node);
        /* Claims the node's share of what is remembered of a sequence, and notes in its attributes where that is. */
        ramet_status (*place)(rmt_node *node, rmt_memory_layout *layout, ramet_error *err);
        bool crosses_rows; /* A row's result depends on other rows, so it and its inputs run on all of them. */
    } ragged;

    /* Of an extension op. */
    const ramet_runtime *runtime;
    uint32_t devices;
    void *user;
};
typedef const ramet_op *rmt_op;

/* clang-format off */
#define RMT_DECODER_OPS(X) X(RMT_OP_INPUT) X(RMT_OP_CONSTANT) X(RMT_OP_SLICE) X(RMT_OP_GATHER) X(RMT_OP_LINEAR) \
    X(RMT_OP_SCALE) X(RMT_OP_SOFT_CAP) X(RMT_OP_ACTIVATE) X(RMT_OP_RMS_NORM) X(RMT_OP_LAYER_NORM) \
    X(RMT_OP_BY_LENGTH) X(RMT_OP_SINUSOID) X(RMT_OP_ROTARY) X(RMT_OP_ATTENTION) X(RMT_OP_GIVEN) X(RMT_OP_JOIN) \
    X(RMT_OP_PACKED) X(RMT_OP_TAKE_ROWS) X(RMT_OP_QUANTIZE) X(RMT_OP_PACKED_GATHER) \
    X(RMT_OP_PACKED_LINEAR)

#define RMT_RECURRENT_OPS(X) X(RMT_OP_CONVOLVE) X(RMT_OP_DELTA_RULE) X(RMT_OP_SOFTPLUS) X(RMT_OP_SLICE_HEADS)

#define RMT_EXPERT_OPS(X) X(RMT_OP_STACK) X(RMT_OP_EXPERTS) X(RMT_OP_WEIGH_ROWS) X(RMT_OP_PACKED_EXPERTS)

#define RMT_GRAPH_OPS(X) X(RMT_OP_ARGUMENT) X(RMT_OP_CAPTURED) X(RMT_OP_RESULT) X(RMT_OP_TUPLE)

#define RMT_CREATION_OPS(X) X(RMT_OP_FULL) X(RMT_OP_ARANGE) X(RMT_OP_CAST) X(RMT_OP_DETACH) X(RMT_OP_RANDOM_BITS)

#define RMT_ARITHMETIC_OPS(X) X(RMT_OP_ADD) X(RMT_OP_SUBTRACT) X(RMT_OP_MUL) X(RMT_OP_DIVIDE) X(RMT_OP_POW) \
    X(RMT_OP_MAXIMUM) X(RMT_OP_MINIMUM) X(RMT_OP_NEGATIVE) X(RMT_OP_ABS) X(RMT_OP_SIGN) \
    X(RMT_OP_SQUARE) X(RMT_OP_RECIPROCAL) X(RMT_OP_CONJ) X(RMT_OP_REAL) X(RMT_OP_IMAG) \
    X(RMT_OP_MAKE_COMPLEX)

#define RMT_FUNCTION_OPS(X) X(RMT_OP_SQRT) X(RMT_OP_EXP) X(RMT_OP_EXPM1) X(RMT_OP_LOG) X(RMT_OP_LOG1P) X(RMT_OP_SIN) \
    X(RMT_OP_COS) X(RMT_OP_TAN) X(RMT_OP_ASIN) X(RMT_OP_ACOS) X(RMT_OP_ATAN) X(RMT_OP_SINH) \
    X(RMT_OP_COSH) X(RMT_OP_TANH) X(RMT_OP_ASINH) X(RMT_OP_ACOSH) X(RMT_OP_ATANH) \
    X(RMT_OP_ERF) X(RMT_OP_SIGMOID) X(RMT_OP_ATAN2) X(RMT_OP_FLOOR) X(RMT_OP_CEIL) \
    X(RMT_OP_TRUNC) X(RMT_OP_ROUND) X(RMT_OP_LOG2) X(RMT_OP_LOG10) X(RMT_OP_HYPOT)

#define RMT_LOGIC_OPS(X) X(RMT_OP_EQUAL) X(RMT_OP_NOT_EQUAL) X(RMT_OP_LESS) X(RMT_OP_LESS_EQUAL) \
    X(RMT_OP_GREATER) X(RMT_OP_GREATER_EQUAL) X(RMT_OP_LOGICAL_AND) X(RMT_OP_LOGICAL_OR) \
    X(RMT_OP_LOGICAL_XOR) X(RMT_OP_LOGICAL_NOT) X(RMT_OP_ISNAN) X(RMT_OP_ISINF) \
    X(RMT_OP_ISFINITE) X(RMT_OP_WHERE)

#define RMT_REDUCTION_OPS(X) X(RMT_OP_SUM) X(RMT_OP_PROD) X(RMT_OP_MAX) X(RMT_OP_MIN) X(RMT_OP_RECURRENCE)

#define RMT_STRUCTURE_OPS(X) X(RMT_OP_RESHAPE) X(RMT_OP_BROADCAST) X(RMT_OP_PERMUTE) X(RMT_OP_RANGE) \
    X(RMT_OP_EMBED_RANGE) X(RMT_OP_DIAGONAL) X(RMT_OP_EMBED_DIAGONAL) X(RMT_OP_CONCATENATE)

#define RMT_PRODUCT_OPS(X) X(RMT_OP_MATMUL)

#define RMT_LINALG_OPS(X) X(RMT_OP_SOLVE) X(RMT_OP_LU_SOLVE) X(RMT_OP_INV) X(RMT_OP_SOLVE_TRIANGULAR) \
    X(RMT_OP_CHOLESKY) X(RMT_OP_LU_FACTOR) X(RMT_OP_LU) X(RMT_OP_DET) X(RMT_OP_DET_SLOPE) X(RMT_OP_SLOGDET) \
    X(RMT_OP_QR) X(RMT_OP_HOUSEHOLDER) X(RMT_OP_HOUSEHOLDER_MULTIPLY) X(RMT_OP_SVD) X(RMT_OP_SVD_LEADING) \
    X(RMT_OP_EIGH) X(RMT_OP_EIGH_LOWEST) X(RMT_OP_EIG) X(RMT_OP_PINV) X(RMT_OP_LSTSQ) X(RMT_OP_CHECK_REGULAR)

#define RMT_FFT_OPS(X) X(RMT_OP_FFT) X(RMT_OP_RFFT) X(RMT_OP_IRFFT)

#define RMT_PROGRAM_OPS(X) X(RMT_OP_CHAIN)

#define RMT_INDEXING_OPS(X) X(RMT_OP_TAKE_ALONG_AXIS) X(RMT_OP_TAKE) X(RMT_OP_SCATTER) X(RMT_OP_SCATTER_ADD) \
    X(RMT_OP_READ_STRETCH) X(RMT_OP_WRITTEN_STRETCH) X(RMT_OP_ARGSORT) X(RMT_OP_ARGMAX) X(RMT_OP_ARGMIN)

#define RMT_INTEGER_OPS(X) X(RMT_OP_BITWISE_AND) X(RMT_OP_BITWISE_OR) X(RMT_OP_BITWISE_XOR) X(RMT_OP_BITWISE_INVERT) \
    X(RMT_OP_LEFT_SHIFT) X(RMT_OP_RIGHT_SHIFT) X(RMT_OP_FLOOR_DIVIDE) X(RMT_OP_REMAINDER)

#define RMT_OPS(X) \
    RMT_DECODER_OPS(X) RMT_GRAPH_OPS(X) RMT_CREATION_OPS(X) RMT_ARITHMETIC_OPS(X) RMT_FUNCTION_OPS(X) \
    RMT_LOGIC_OPS(X) RMT_REDUCTION_OPS(X) RMT_STRUCTURE_OPS(X) RMT_PRODUCT_OPS(X) \
    RMT_LINALG_OPS(X) RMT_FFT_OPS(X) RMT_PROGRAM_OPS(X) RMT_INDEXING_OPS(X) RMT_INTEGER_OPS(X) \
    RMT_RECURRENT_OPS(X) RMT_EXPERT_OPS(X)
/* clang-format on */

/* A row is an array of one, so that its name is a pointer to it. */
#define RMT_DECLARE_OP(id) extern const ramet_op id[1]; /* NOLINT(bugprone-macro-parentheses) */
RMT_OPS(RMT_DECLARE_OP)
#define RMT_AS_PLACE(id) id##_IS_LISTED,
enum { RMT_OPS(RMT_AS_PLACE) RMT_OP_COUNT };
extern const rmt_op rmt_ops[RMT_OP_COUNT];

/* A sample gives only its first fields, of which clang would warn. */
/* clang-format off */
#define RMT_DEFINE_OP(id, text, least, most, ...) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"") \
    const ramet_op id[1] = {{.name = (text), .least_inputs = (least), .most_inputs = (most), __VA_ARGS__}}; \
    _Pragma("GCC diagnostic pop") \
    _Static_assert(id##_IS_LISTED < RMT_OP_COUNT, "a row is listed above")
/* clang-format on */

#endif
