/* The inside of a runtime. */
#ifndef RMT_TENSOR_CORE_RUNTIME_H
#define RMT_TENSOR_CORE_RUNTIME_H

#include "tensor/core/tensor.h"

#include <pthread.h>

enum { RMT_SIZE_CLASSES = 256, RMT_CACHE_SLOTS = 2048 };

typedef struct {
    ramet_tensor *key, *plan;
} rmt_cache_slot;

struct ramet_runtime {
    /* Blocks. Every exec, tensor and step is one, so the runtime ends when it is closed and none is out. */
    atomic_flag blocks_lock;
    struct rmt_block *vacant[RMT_SIZE_CLASSES];
    size_t used_bytes, peak_bytes, vacant_bytes;
    bool closed;

    _Atomic uint64_t entries;
    size_t threads;
    atomic_flag pool_taken;
    rmt_pool *pool;

    pthread_mutex_t lock; /* Of what follows. */
    RMT_VECTOR(ramet_op *) extensions;
    rmt_cache_slot cache[RMT_CACHE_SLOTS];
    size_t cache_bytes;
};

/* Pooled memory. A block is aligned for any element, and its byte at RMT_BLOCK_LINE starts a cache line. */
enum { RMT_BLOCK_LINE = 48 };
void *rmt_block_take(ramet_runtime *runtime, size_t bytes);
void rmt_block_give(ramet_runtime *runtime, void *memory);

void rmt_cache_clear(ramet_runtime *runtime);

#endif
