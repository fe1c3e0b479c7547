/* What the ops are written with: tensors, the exec, and the one function that runs a row of the table. */
#ifndef RMT_TENSOR_CORE_TENSOR_H
#define RMT_TENSOR_CORE_TENSOR_H

#include "base/dtype.h"
#include "base/memory.h"
#include "base/pool.h"
#include "ramet/tensor.h"
#include "tensor/table.h"

#include <stdatomic.h>

/* The memory under a tensor and its views. Unless it is borrowed or on a device, it follows this header. */
typedef struct {
    _Atomic size_t references;
    _Atomic uint64_t version;
    _Atomic bool is_borrowed; /* Or lent through DLPack: either way, others can reach it. */
    void (*release)(void *owner);
    void *owner;
} rmt_storage;

typedef struct rmt_step rmt_step;
typedef struct rmt_trace rmt_trace;
typedef struct rmt_device rmt_device;

struct ramet_tensor {
    char *data; /* On a device it holds an address there, which views may move but the host must not follow. */
    ramet_dtype dtype;
    size_t rank, size;
    int64_t *shape, *strides;

    ramet_runtime *runtime;
    rmt_storage *storage;
    _Atomic size_t references;
    rmt_step *step; /* The step of the tape that made it, if it is tracked, and which of that step's results it is. */
    size_t result;
    bool is_stale; /* It stands for a saved value that has been overwritten. Its shape may be used; no op reads it. */
};

/* For work that a file dictates. A byte that is allocated, an element that is read and a multiply-add each cost 1. */
typedef struct {
    size_t spent, limit; /* While the limit is 0 there is none, and nothing is counted. */
} rmt_budget;

struct ramet_exec {
    ramet_runtime *runtime;
    rmt_device *device; /* The runtime's. NULL on the CPU. */
    _Atomic bool entered;
    ramet_status status;
    RMT_VECTOR(ramet_tensor *) owned; /* A reference to each tensor of the open scopes, oldest first. */
    size_t no_grad;                   /* How many such scopes are open. */
    rmt_trace *trace;                 /* The innermost. */
    rmt_budget budget;
    ramet_error error;
};

/* Failure. The exec keeps the first. rmt_exec_fail gives a status, and rmt_refuse a NULL tensor. */

void rmt_exec_report(ramet_exec *exec, ramet_status status, const char *op, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
#define rmt_exec_fail(exec, status, ...) (rmt_exec_report((exec), (status), __VA_ARGS__), (ramet_status)(status))
#define rmt_refuse(exec, status, ...) (rmt_exec_report((exec), (status), __VA_ARGS__), (ramet_tensor *)NULL)
#define rmt_call_fail(call, status, ...) rmt_exec_fail((call)->exec, (status), (call)->op->name, __VA_ARGS__)
#define RMT_EXPECT(call, condition, ...)                                                                               \
    do {                                                                                                               \
        if (!(condition)) return rmt_call_fail((call), RAMET_ERR_SHAPE, __VA_ARGS__);                                  \
    } while (0)

/* The status to return after a call that gave NULL or false. */
static inline ramet_status rmt_failure(const ramet_exec *exec) {
    return exec && exec->status ? exec->status : RAMET_ERR_ARGUMENT;
}

/* Takes the cost of what `op` is about to do out of the budget, or fails. */
bool rmt_spend(ramet_exec *exec, const char *op, size_t count, size_t cost_of_each);

/* A list as "[2, 3]", for a message. */
typedef struct {
    char text[200];
} rmt_list_text;
rmt_list_text rmt_list_to_text(const int64_t *items, size_t count);
#define RMT_SHAPE_TEXT(x) (rmt_list_to_text((x)->shape, (x)->rank).text)

void rmt_refuse_input(ramet_exec *exec, const char *op, const ramet_tensor *x, size_t index);

/* Whether the exec can run an op, and these tensors can be its inputs. Call it before looking into a caller's tensor.
 */
static inline bool rmt_ready(ramet_exec *exec, const char *op, ramet_tensor *const *inputs, size_t count) {
    if (!exec || exec->status != RAMET_OK) return false;
    if (!atomic_load_explicit(&exec->entered, memory_order_relaxed))
        return rmt_refuse(exec, RAMET_ERR_ENDED, op, "the exec has ended, or was never entered");
    for (size_t i = 0; i < count; i++) {
        const ramet_tensor *x = inputs ? inputs[i] : NULL;
        if (!x || x->runtime != exec->runtime || x->is_stale) return rmt_refuse_input(exec, op, x, i), false;
    }
    return true;
}
#define RMT_TENSORS(...)                                                                                               \
    (ramet_tensor *const[]){__VA_ARGS__}, sizeof((ramet_tensor *const[]){__VA_ARGS__}) / sizeof(ramet_tensor *)

/* Makes *axis count from the start, or fails. */
bool rmt_axis(ramet_exec *exec, const char *op, int64_t *axis, size_t rank);

/* Memory. All of it belongs to the innermost scope, and NULL means that the exec has failed. */

ramet_tensor *rmt_empty(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank);

/* These are in the host's memory whatever the device. No op may be given such a tensor, until rmt_from_host has. */
void *rmt_scratch(ramet_exec *exec, size_t count, size_t size); /* Not zeroed. */
int64_t *rmt_scratch_list(ramet_exec *exec, const int64_t *items, size_t count);
ramet_tensor *rmt_host_vector(ramet_exec *exec, ramet_dtype dtype, size_t count, const void *items);
ramet_tensor *rmt_host_empty(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank);
ramet_tensor *rmt_from_host(ramet_exec *exec, ramet_tensor *x); /* `x` itself on the CPU. */

/* A tensor without memory, whose shape is to be filled in; then it is given memory or made a view. */
ramet_tensor *rmt_header(ramet_exec *exec, ramet_dtype dtype, size_t rank);
ramet_tensor *rmt_shaped(ramet_exec *exec, const char *op, ramet_dtype dtype, const int64_t *shape, size_t rank);
bool rmt_measure(ramet_exec *exec, const char *op, ramet_tensor *x); /* Checks the shape, and sets the size. */
bool rmt_allocate(ramet_exec *exec, ramet_tensor *x);
void rmt_set_row_major(ramet_tensor *x);
void rmt_view_of(ramet_tensor *view, const ramet_tensor *x); /* The caller sets the strides, and may move `data`. */

/* Another header for the same value, which is not tracked. Traces know it for the same value. */
ramet_tensor *rmt_alias(ramet_exec *exec, ramet_tensor *x);

/* Hands one reference to the innermost scope. On failure it is released. */
ramet_tensor *rmt_own(ramet_exec *exec, ramet_tensor *x);
/* Ends a scope but for `count` tensors, among which may be NULLs. If the exec has failed, all become NULL. */
ramet_status rmt_scope_end_keeping(ramet_exec *exec, size_t scope, ramet_tensor **kept, size_t count);
/* Ends a scope and gives its `result`, which is kept unless it is `out`: the caller holds a destination already. */
static inline ramet_tensor *rmt_scope_end_into(ramet_exec *exec, size_t scope, ramet_tensor *result,
                                               const ramet_tensor *out) {
    ramet_tensor *kept = ramet_scope_end(exec, scope, out ? NULL : result);
    return out ? result : kept;
}

bool rmt_is_contiguous(const ramet_tensor *x);
bool rmt_has_shape(const ramet_tensor *x, const int64_t *shape, size_t rank);
static inline bool rmt_is_complex(const ramet_tensor *x) { return rmt_dtype_in(x->dtype, RAMET_COMPLEXES); }
static inline ramet_dtype rmt_real_dtype(ramet_dtype dtype) {
    return dtype == RAMET_C64 ? RAMET_F32 : dtype == RAMET_C128 ? RAMET_F64 : dtype;
}
/* The type in which a row that widens sees `dtype`. */
static inline ramet_dtype rmt_wide_dtype(ramet_dtype dtype) {
    return dtype == RAMET_F16 || dtype == RAMET_BF16 ? RAMET_F32
           : rmt_dtype_in(dtype, RAMET_SIGNED)       ? RAMET_I64
           : rmt_dtype_in(dtype, RAMET_UNSIGNED)     ? RAMET_U64
                                                     : dtype;
}
/* For work that wants all the precision that there is: f64, or f32 on a device without it. `device` may be NULL. */
ramet_dtype rmt_widest_float(const rmt_device *device);

/* Running a row: it validates, allocates, runs the kernel, and records for traces and gradients. ramet_apply is this
 * with no `out`. */
ramet_tensor *rmt_dispatch(ramet_call *call, ramet_tensor *out);
ramet_tensor *rmt_apply_into(ramet_exec *exec, rmt_op op, ramet_tensor *out, ramet_tensor *const *inputs, size_t count);

/* For shape rules: the next result, with a shape to fill in. */
ramet_tensor *rmt_result(ramet_call *call, ramet_dtype dtype, size_t rank);
/* The next result: its leading axes are those of the inputs, less the last `skipped` of each, broadcast together. Its
 * last `trailing` are left to fill in. */
ramet_tensor *rmt_broadcast_result(ramet_call *call, ramet_dtype dtype, size_t skipped, size_t trailing);

/* A double as a parameter, and back. */
static inline int64_t rmt_double_param(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
static inline double rmt_param_double(int64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For kernels. */

enum { RMT_MAX_OPERANDS = 16 };

/* Runs `loop` over the shape that the operands broadcast to, in runs as long as their strides allow. Each element costs
 * about `cost` additions; if that comes to enough, threads share the work, but never an element of the first operand.
 * A batched kernel passes rmt_leading(x, 2), and so loops over matrices. */
void rmt_iterate(ramet_exec *exec, const ramet_tensor *const *operands, size_t count, size_t cost, rmt_loop *loop,
                 const void *context);
#define rmt_leading(x, skipped)                                                                                        \
    (&(const ramet_tensor){.data = (x)->data,                                                                          \
                           .dtype = (x)->dtype,                                                                        \
                           .rank = (x)->rank - (skipped),                                                              \
                           .shape = (x)->shape,                                                                        \
                           .strides = (x)->strides})

/* rmt_pool_for on the runtime's threads, or on this one alone while another exec has them. Tasks cannot use the exec.
 */
void rmt_parallel_for(ramet_exec *exec, size_t count, rmt_task *task, const void *context);
size_t rmt_thread_count(const ramet_exec *exec);

/* Copies `x`, broadcast and converted, into `out`, which it does not overlap. Nothing is checked or recorded. */
void rmt_convert(ramet_exec *exec, const ramet_tensor *out, const ramet_tensor *x);
void rmt_fill(ramet_exec *exec, const ramet_tensor *out, double value);

/* Copies `x`, row-major and converted, into the host's memory. */
void rmt_read_as(ramet_exec *exec, const ramet_tensor *x, ramet_dtype dtype, void *data);

/* rmt_convert within the host's memory, whatever the device. The second takes only the cases where tiles pay. */
void rmt_convert_on_host(ramet_exec *exec, const ramet_tensor *out, const ramet_tensor *x);
bool rmt_transpose(ramet_exec *exec, const ramet_tensor *out, const ramet_tensor *x);

/* The runtime's cache of plans. A plan is a host tensor, such as one of bytes; a key starts with its family's name.
 * What is found belongs to the innermost scope, and must not be changed. A miss is NULL and no failure. */
ramet_tensor *rmt_cache_find(ramet_exec *exec, const void *key, size_t size);
void rmt_cache_store(ramet_exec *exec, const void *key, size_t size, ramet_tensor *plan);

/* For derivative rules. */

ramet_tensor *rmt_scalar_like(ramet_exec *exec, ramet_tensor *x, double value);
ramet_tensor *rmt_scale(ramet_exec *exec, ramet_tensor *x, double factor);
ramet_tensor *rmt_sum_to(ramet_exec *exec, ramet_tensor *x, const int64_t *shape,
                         size_t rank); /* Undoes a broadcast. */

/* Defines a derivative rule as an expression of `exec`, the gradient `g`, the inputs `x[]`, the first result `y`, the
 * parameters `p[]` and `index`. */
#define RMT_DERIVATIVE(name, ...)                                                                                      \
    static ramet_tensor *name(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {                  \
        ramet_exec *exec = call->exec;                                                                                 \
        ramet_tensor *g = gradients[0], *const *x = call->inputs, *y = call->results[0];                               \
        const int64_t *p = call->params;                                                                               \
        (void)exec, (void)g, (void)x, (void)y, (void)p, (void)index;                                                   \
        return __VA_ARGS__;                                                                                            \
    }

#endif
