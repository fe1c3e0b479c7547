/* A runtime's life, its pool of blocks and its threads. */
#include "tensor/core/runtime.h"

#include "base/cpu.h"
#include "base/sanitizer.h"
#include "tensor/device/buffers.h"

#ifdef RMT_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) (void)0
#endif

enum { MOST_VACANT_BYTES = 512 << 20 };

struct rmt_block {
    struct rmt_block *next;
    size_t size_class;
};

static void destroy(ramet_runtime *runtime) {
    for (size_t i = 0; i < RMT_SIZE_CLASSES; i++)
        for (struct rmt_block *block = runtime->vacant[i], *next; block; block = next) {
            next = block->next;
            rmt_free(block);
        }
    for (size_t i = 0; i < runtime->extensions.count; i++) rmt_free(runtime->extensions.items[i]);
    rmt_free(runtime->extensions.items);
    rmt_pool_free(runtime->pool);
    if (runtime->device) {
        rmt_buffers_release_vacant(runtime);
        runtime->device->functions->close(runtime->device);
    }
    pthread_mutex_destroy(&runtime->lock);
    rmt_free(runtime);
}

void *rmt_block_take(ramet_runtime *runtime, size_t bytes) {
    if (bytes > PTRDIFF_MAX / 4) return NULL;
    size_t size_class = rmt_class_for(bytes + sizeof(struct rmt_block)), size = rmt_class_bytes(size_class);
    rmt_lock_blocks(runtime);
    struct rmt_block *block = runtime->vacant[size_class];
    if (block) {
        runtime->vacant[size_class] = block->next;
        runtime->vacant_bytes -= size;
    } else {
        rmt_unlock_blocks(runtime);
        if ((size > MOST_VACANT_BYTES && size > rmt_memory_limit()) || !(block = rmt_aligned(size, 1))) return NULL;
        rmt_prefer_huge_pages(block, size);
        block->size_class = size_class;
        rmt_lock_blocks(runtime);
    }
    rmt_count_used(runtime, size);
    rmt_unlock_blocks(runtime);
    ASAN_POISON_MEMORY_REGION(block + 1, size - sizeof *block);
    ASAN_UNPOISON_MEMORY_REGION(block + 1, bytes);
    return block + 1;
}

void rmt_block_give(ramet_runtime *runtime, void *memory) {
    struct rmt_block *block = (struct rmt_block *)memory - 1;
    size_t size = rmt_class_bytes(block->size_class);
    ASAN_POISON_MEMORY_REGION(memory, size - sizeof *block);
    rmt_lock_blocks(runtime);
    bool kept = runtime->vacant_bytes + size <= MOST_VACANT_BYTES;
    if (kept) {
        block->next = runtime->vacant[block->size_class];
        runtime->vacant[block->size_class] = block;
        runtime->vacant_bytes += size;
    }
    runtime->used_bytes -= size;
    bool last = runtime->closed && !runtime->used_bytes;
    rmt_unlock_blocks(runtime);
    if (!kept) rmt_free(block);
    if (last) destroy(runtime);
}

ramet_status ramet_runtime_create(const ramet_runtime_options *options, ramet_runtime **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    ramet_runtime_options chosen = RAMET_RUNTIME_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&chosen, sizeof chosen, options, err));
    if (chosen.threads > RMT_MAX_THREADS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu threads were asked for; the limit is %d", chosen.threads,
                        RMT_MAX_THREADS);
    if ((unsigned)chosen.device > RAMET_DEVICE_WEBGPU)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "%d is not a device", (int)chosen.device);
    ramet_runtime *runtime = rmt_calloc(1, sizeof *runtime);
    if (!runtime) return rmt_fail_memory(err);
    runtime->threads = chosen.threads ? chosen.threads : rmt_cpu_cores();
    pthread_mutex_init(&runtime->lock, NULL);
    ramet_status status = chosen.device ? rmt_device_open(chosen.device, &runtime->device, err) : RAMET_OK;
    if (status == RAMET_OK) *out = runtime;
    else destroy(runtime);
    return status;
}

void ramet_runtime_free(ramet_runtime *runtime) {
    if (!runtime) return;
    pthread_mutex_lock(&runtime->lock);
    rmt_cache_clear(runtime);
    rmt_lock_blocks(runtime);
    runtime->closed = true;
    bool last = !runtime->used_bytes;
    pthread_mutex_unlock(&runtime->lock);
    rmt_unlock_blocks(runtime);
    if (last) destroy(runtime);
}

uint64_t ramet_runtime_entries(const ramet_runtime *runtime) { return runtime->entries; }

size_t ramet_runtime_memory(ramet_runtime *runtime, size_t *peak) {
    rmt_lock_blocks(runtime);
    size_t used = runtime->used_bytes;
    if (peak) {
        *peak = runtime->peak_bytes;
        runtime->peak_bytes = used;
    }
    rmt_unlock_blocks(runtime);
    return used;
}

size_t rmt_thread_count(const ramet_exec *exec) { return exec->runtime->threads; }

void rmt_parallel_for(ramet_exec *exec, size_t count, rmt_task *task, const void *context) {
    ramet_runtime *runtime = exec->runtime;
    bool taken = count > 1 && runtime->threads > 1 && !atomic_flag_test_and_set(&runtime->pool_taken);
    if (taken && (runtime->pool || rmt_pool_create(runtime->threads, &runtime->pool, NULL) == RAMET_OK))
        rmt_pool_for(runtime->pool, count, task, context);
    else
        for (size_t index = 0; index < count; index++) task(context, index, 0);
    if (taken) atomic_flag_clear(&runtime->pool_taken);
}
