/* The tape. A tracked tensor holds the step that made it, and a step holds its inputs. */
#ifndef RMT_TENSOR_AUTODIFF_TAPE_H
#define RMT_TENSOR_AUTODIFF_TAPE_H

#include "tensor/core/tensor.h"

typedef struct {
    ramet_tensor *tensor;
    uint64_t version;
} rmt_saved;

struct rmt_step {
    _Atomic size_t references;
    ramet_runtime *runtime;
    rmt_op op;              /* NULL for a leaf. */
    ramet_tensor *gradient; /* Of a leaf. */
    rmt_step *next_to_free;
    size_t input_count, result_count, param_count;
    int64_t *params;
    rmt_saved saved[]; /* The inputs, then the results. Those are untracked aliases, or there would be a cycle. */
};

void rmt_tape_record(const ramet_call *call);
void rmt_attach(ramet_tensor *x, rmt_step *step, size_t result); /* `step` may be NULL. */
void rmt_step_release(rmt_step *step);

/* Releases `x`. If that was its end, the caller takes over its reference to a step. */
rmt_step *rmt_release_but_step(ramet_tensor *x);

/* Whether that was the last. A sole owner needs no atomic write. */
static inline bool rmt_drop_reference(_Atomic size_t *references) {
    return atomic_load_explicit(references, memory_order_acquire) == 1 || atomic_fetch_sub(references, 1) == 1;
}

#endif
