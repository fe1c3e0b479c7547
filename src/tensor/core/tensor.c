/* Tensors and the memory under them. */
#include "tensor/autodiff/tape.h"
#include "tensor/core/runtime.h"
#include "tensor/core/trace.h"
#include "tensor/device/buffers.h"

_Static_assert(sizeof(rmt_storage) <= RMT_BLOCK_LINE, "elements start on a cache line");

ramet_dtype ramet_tensor_dtype(const ramet_tensor *x) { return x->dtype; }
size_t ramet_tensor_rank(const ramet_tensor *x) { return x->rank; }
size_t ramet_tensor_size(const ramet_tensor *x) { return x->size; }
const int64_t *ramet_tensor_shape(const ramet_tensor *x) { return x->shape; }
const int64_t *ramet_tensor_strides(const ramet_tensor *x) { return x->strides; }
ramet_device ramet_tensor_device(const ramet_tensor *x) { return rmt_kind_of(x->runtime->device); }
void *ramet_tensor_data(const ramet_tensor *x) { return x->runtime->device ? NULL : x->data; }
uint64_t ramet_tensor_version(const ramet_tensor *x) { return x->storage->version; }

ramet_tensor *ramet_retain(ramet_tensor *x) {
    if (x) atomic_fetch_add_explicit(&x->references, 1, memory_order_relaxed);
    return x;
}

rmt_step *rmt_release_but_step(ramet_tensor *x) {
    if (!x || !rmt_drop_reference(&x->references)) return NULL;
    rmt_storage *storage = x->storage;
    if (storage && rmt_drop_reference(&storage->references)) {
        if (storage->release) storage->release(storage->owner);
        rmt_block_give(x->runtime, storage);
    }
    rmt_step *step = x->step;
    rmt_block_give(x->runtime, x);
    return step;
}

void ramet_release(ramet_tensor *x) {
    rmt_step *step = rmt_release_but_step(x);
    if (step) rmt_step_release(step);
}

ramet_tensor *rmt_header(ramet_exec *exec, ramet_dtype dtype, size_t rank) {
    if ((unsigned)dtype >= RAMET_DTYPE_COUNT)
        return rmt_refuse(exec, RAMET_ERR_DTYPE, "tensor", "%d is not an element type", (int)dtype);
    ramet_tensor *x = rank <= INT32_MAX ? rmt_block_take(exec->runtime, sizeof *x + 2 * rank * sizeof(int64_t)) : NULL;
    if (!x) return rmt_refuse(exec, RAMET_ERR_MEMORY, "tensor", "no memory for one of rank %zu", rank);
    int64_t *lists = (int64_t *)(x + 1);
    x->data = NULL, x->dtype = dtype, x->rank = rank, x->size = 0, x->shape = lists, x->strides = lists + rank;
    x->runtime = exec->runtime, x->storage = NULL, x->step = NULL, x->result = 0, x->is_stale = false;
    atomic_init(&x->references, 1);
    return rmt_own(exec, x);
}

bool rmt_measure(ramet_exec *exec, const char *op, ramet_tensor *x) {
    size_t span = 1; /* Without the empty axes, so that strides cannot overflow either. */
    bool empty = false;
    for (size_t i = 0; i < x->rank; i++) {
        if (x->shape[i] < 0)
            return rmt_refuse(exec, RAMET_ERR_SHAPE, op, "the shape %s has a negative length", RMT_SHAPE_TEXT(x));
        if (!x->shape[i]) empty = true;
        else if (!rmt_mul(span, (size_t)x->shape[i], &span) || span > PTRDIFF_MAX / 16)
            return rmt_refuse(exec, RAMET_ERR_LIMIT, op, "the size of the shape %s overflows", RMT_SHAPE_TEXT(x));
    }
    x->size = empty ? 0 : span;
    return true;
}

void rmt_set_row_major(ramet_tensor *x) {
    int64_t stride = 1;
    for (size_t i = x->rank; i--;) {
        x->strides[i] = stride;
        if (x->shape[i]) stride *= x->shape[i];
    }
}

static bool attach_storage(ramet_exec *exec, ramet_tensor *x, size_t bytes) {
    if (!(x->storage = rmt_block_take(exec->runtime, RMT_BLOCK_LINE + bytes)))
        return rmt_refuse(exec, RAMET_ERR_MEMORY, "tensor", "no memory for %zu bytes, of shape %s", bytes,
                          RMT_SHAPE_TEXT(x));
    *x->storage = (rmt_storage){.references = 1};
    x->data = (char *)x->storage + RMT_BLOCK_LINE;
    rmt_set_row_major(x);
    return true;
}

static inline bool is_affordable(ramet_exec *exec, size_t bytes) {
    return !exec->budget.limit || rmt_spend(exec, "tensor", bytes, 1);
}

static inline bool allocate_on_host(ramet_exec *exec, ramet_tensor *x) {
    size_t bytes = x->size * rmt_dtype_size(x->dtype);
    return is_affordable(exec, bytes) && attach_storage(exec, x, bytes);
}

/* Out of line, so that the CPU's small ops pay one test for it. */
__attribute__((noinline)) static bool allocate_on_device(ramet_exec *exec, ramet_tensor *x) {
    size_t bytes = x->size * rmt_dtype_size(x->dtype);
    return is_affordable(exec, bytes) && attach_storage(exec, x, 0) && (!bytes || rmt_buffer_attach(exec, x, bytes));
}

bool rmt_allocate(ramet_exec *exec, ramet_tensor *x) {
    return exec->device ? allocate_on_device(exec, x) : allocate_on_host(exec, x);
}

void rmt_view_of(ramet_tensor *view, const ramet_tensor *x) {
    view->data = x->data;
    view->storage = x->storage;
    atomic_fetch_add_explicit(&x->storage->references, 1, memory_order_relaxed);
}

ramet_tensor *rmt_shaped(ramet_exec *exec, const char *op, ramet_dtype dtype, const int64_t *shape, size_t rank) {
    if (!rmt_ready(exec, op, NULL, 0)) return NULL;
    if (rank && !shape) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, op, "the shape is NULL");
    ramet_tensor *x = rmt_header(exec, dtype, rank);
    for (size_t i = 0; x && i < rank; i++) x->shape[i] = shape[i];
    return x && rmt_measure(exec, op, x) ? x : NULL;
}

ramet_tensor *rmt_empty(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank) {
    ramet_tensor *x = rmt_shaped(exec, "tensor", dtype, shape, rank);
    return x && rmt_allocate(exec, x) ? x : NULL;
}

ramet_tensor *rmt_host_empty(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank) {
    ramet_tensor *x = rmt_shaped(exec, "tensor", dtype, shape, rank);
    return x && allocate_on_host(exec, x) ? x : NULL;
}

ramet_tensor *rmt_host_vector(ramet_exec *exec, ramet_dtype dtype, size_t count, const void *items) {
    ramet_tensor *x = rmt_host_empty(exec, dtype, RAMET_LIST((int64_t)count));
    if (!x || !count) return x;
    if (!items) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "tensor", "a list of %zu numbers is NULL", count);
    memcpy(x->data, items, count * rmt_dtype_size(dtype));
    return x;
}

void *rmt_scratch(ramet_exec *exec, size_t count, size_t size) {
    ramet_tensor *x = rmt_host_empty(exec, RAMET_U8, RAMET_LIST((int64_t)count, (int64_t)size));
    return x ? x->data : NULL;
}

int64_t *rmt_scratch_list(ramet_exec *exec, const int64_t *items, size_t count) {
    ramet_tensor *x = rmt_host_vector(exec, RAMET_I64, count, items);
    return x ? (int64_t *)x->data : NULL;
}

ramet_tensor *rmt_alias(ramet_exec *exec, ramet_tensor *x) {
    ramet_tensor *alias = rmt_header(exec, x->dtype, x->rank);
    if (!alias) return NULL;
    for (size_t i = 0; i < x->rank; i++) alias->shape[i] = x->shape[i], alias->strides[i] = x->strides[i];
    alias->size = x->size;
    rmt_view_of(alias, x);
    return !exec->trace || rmt_trace_alias(exec, alias, x) ? alias : NULL;
}

ramet_tensor *ramet_borrow(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank,
                           const int64_t *strides, void *data, void (*release)(void *owner), void *owner) {
    ramet_tensor *x = rmt_shaped(exec, "borrow", dtype, shape, rank);
    if (!x || !rmt_shares_memory(exec, "borrow", dtype)) return NULL;
    if (x->size && (!data || (uintptr_t)data % rmt_dtype_size(rmt_real_dtype(dtype))))
        return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "borrow", "the data is NULL, or not aligned for %s",
                          rmt_dtype_name(dtype));
    if (!attach_storage(exec, x, 0)) return NULL;
    *x->storage = (rmt_storage){.references = 1, .is_borrowed = true, .release = release, .owner = owner};
    if (x->size) x->data = data;
    for (size_t i = 0; strides && x->size && i < rank; i++)
        if (shape[i] > 1) x->strides[i] = strides[i];
    return x;
}

bool rmt_is_contiguous(const ramet_tensor *x) {
    int64_t stride = 1;
    for (size_t i = x->rank; x->size && i--; stride *= x->shape[i])
        if (x->shape[i] != 1 && x->strides[i] != stride) return false;
    return true;
}

bool rmt_has_shape(const ramet_tensor *x, const int64_t *shape, size_t rank) {
    if (x->rank != rank) return false;
    for (size_t i = 0; i < rank; i++)
        if (x->shape[i] != shape[i]) return false;
    return true;
}
