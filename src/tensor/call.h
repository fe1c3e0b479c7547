/* What an op's kernel is given, and the functions that the op table names. */
#ifndef RMT_TENSOR_CALL_H
#define RMT_TENSOR_CALL_H

#include "base/pool.h"
#include "kernels/kv.h"
#include "tensor/graph.h"

typedef struct {
    uint8_t *data;
    size_t stride; /* In bytes; 0 for a vector that serves every row. */
} rmt_operand;

static inline void *rmt_row(rmt_operand operand, size_t row) { return operand.data + row * operand.stride; }

typedef struct rmt_adaptation rmt_adaptation;

/* A ragged batch is the new rows of several sequences, one sequence after another. Only attention and recurrent layers
 * tell them apart. */
typedef struct {
    size_t rows;
    size_t position; /* Of its first row. */
    size_t stored;   /* Positions before this already have their KV in the pages, which may be shared. */
    size_t first;    /* Positions before this hold nothing, and are not attended to. At most `position`. */
    uint8_t *const *pages;
    uint8_t *const *window_pages; /* Indexed as `pages`. Those that no row's window reaches may be NULL. */

    /* The recurrent layers' state before the first row, on a cache line. A step advances it, in place, through the
     * first `settled` rows. The others are tentative, and leave no trace in it. */
    uint8_t *state;
    size_t settled;

    rmt_operand given; /* Float rows from the caller, one for each of its own, if the program takes any. */

    const rmt_adaptation *adaptation; /* Of the products, for its rows. May be NULL. */
    size_t wanted;                    /* How many of the wanted rows are its own. Only adaptations need it. */
} rmt_sequence;

typedef struct {
    const rmt_sequence *sequences;
    size_t count;
    rmt_memory_layout layout;
    bool is_adapted; /* Some sequence has an adaptation. */
} rmt_batch;

/* Bounds on every call that will be made, from which memory is planned. */
struct rmt_limits {
    size_t rows, context, threads;
};

struct rmt_call {
    const rmt_node *node;
    size_t rows; /* Of the result; never 0. */
    rmt_operand inputs[RMT_MAX_INPUTS], out;
    uint8_t *scratch;
    const rmt_batch *batch;
    const rmt_kernels *kernels;
    rmt_pool *pool;
};

/* For a walk down a few columns of f32 rows, which lie too far apart for the processor to see them coming. */
static inline __attribute__((always_inline)) void rmt_prefetch_ahead(const rmt_call *call, rmt_operand operand,
                                                                     size_t row, size_t column, size_t width) {
    enum { ROWS_AHEAD = 8, LINE_FLOATS = 16 };
    if (!operand.stride || row + ROWS_AHEAD >= call->rows) return;
    for (size_t i = 0; i < width; i += LINE_FLOATS)
        __builtin_prefetch((float *)rmt_row(operand, row + ROWS_AHEAD) + column + i);
}

/* Defines an op's key from its attributes `a`: RMT_KEY(slice_key, a->slice.start, a->slice.width) */
#define RMT_KEY(name, ...)                                                                                             \
    static rmt_attribute_key name(const rmt_node *node) {                                                              \
        const rmt_attributes *a = &node->attributes;                                                                   \
        return (rmt_attribute_key){{__VA_ARGS__}};                                                                     \
    }

/* Defines what a plain op means for tensors, whose inputs are `x[]`. An activation is [tokens, width], ids are
 * [tokens], and a constant of one row is a vector. */
#define RMT_MEANING(name)                                                                                              \
    static ramet_tensor *name(ramet_exec *exec, const rmt_node *node __attribute__((unused)), ramet_tensor *const *x)

/* For shape rules, whose error is `err`. */
#define RMT_DEMAND(condition, ...)                                                                                     \
    do {                                                                                                               \
        if (!(condition)) return rmt_fail(err, RAMET_ERR_FORMAT, __VA_ARGS__);                                         \
    } while (0)
bool rmt_is_vector(const rmt_node *node); /* A float constant of one row. */
/* The node's first `count` inputs are float rows, equally many. */
ramet_status rmt_expect_activations(const rmt_node *node, size_t count, ramet_error *err);

typedef ramet_status rmt_shape_rule(rmt_node *node, ramet_error *err);
rmt_shape_rule rmt_shape_input, rmt_shape_constant, rmt_shape_slice, rmt_shape_gather, rmt_shape_linear,
    rmt_shape_broadcast, rmt_shape_like_first, rmt_shape_norm, rmt_shape_by_length, rmt_shape_sinusoid,
    rmt_shape_rotary, rmt_shape_attention, rmt_shape_packed, rmt_shape_take_rows, rmt_shape_quantize,
    rmt_shape_packed_linear;

typedef void rmt_op_kernel(const rmt_call *call);
rmt_op_kernel rmt_run_add, rmt_run_mul, rmt_run_scale, rmt_run_soft_cap, rmt_run_activate, rmt_run_norm,
    rmt_run_by_length, rmt_run_sinusoid, rmt_run_rotary, rmt_run_attention, rmt_run_take_rows, rmt_run_quantize,
    rmt_run_packed_gather, rmt_run_packed_linear;

typedef size_t rmt_scratch_rule(const rmt_node *node, const rmt_limits *limits);
rmt_scratch_rule rmt_scratch_norm, rmt_scratch_attention, rmt_scratch_low_rank;

/* cap * tanh(x / cap). `out` may be `x`. */
void rmt_soft_cap(const rmt_kernels *kernels, float *out, const float *x, float cap, size_t n);

#endif
