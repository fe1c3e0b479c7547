/* A runtime's life, its pool of blocks and its threads. */
#include "tensor/core/runtime.h"

#include "base/cpu.h"

#include <sched.h>

#ifdef __SANITIZE_ADDRESS__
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

/* Four classes to each doubling, from 128 bytes. */
static size_t class_bytes(size_t size_class) { return (4 + size_class % 4) << (size_class / 4 + 5); }
static size_t class_for(size_t bytes) {
    if (bytes <= 128) return 0;
    size_t shift = 61 - (size_t)__builtin_clzll(bytes - 1);
    return (shift - 5) * 4 + ((bytes - 1) >> shift) - 3;
}

static void lock_blocks(ramet_runtime *runtime) {
    while (atomic_flag_test_and_set_explicit(&runtime->blocks_lock, memory_order_acquire)) sched_yield();
}
static void unlock_blocks(ramet_runtime *runtime) {
    atomic_flag_clear_explicit(&runtime->blocks_lock, memory_order_release);
}

static void destroy(ramet_runtime *runtime) {
    for (size_t i = 0; i < RMT_SIZE_CLASSES; i++)
        for (struct rmt_block *block = runtime->vacant[i], *next; block; block = next) {
            next = block->next;
            rmt_free(block);
        }
    for (size_t i = 0; i < runtime->extensions.count; i++) rmt_free(runtime->extensions.items[i]);
    rmt_free(runtime->extensions.items);
    rmt_pool_free(runtime->pool);
    pthread_mutex_destroy(&runtime->lock);
    rmt_free(runtime);
}

void *rmt_block_take(ramet_runtime *runtime, size_t bytes) {
    if (bytes > PTRDIFF_MAX / 4) return NULL;
    size_t size_class = class_for(bytes + sizeof(struct rmt_block)), size = class_bytes(size_class);
    lock_blocks(runtime);
    struct rmt_block *block = runtime->vacant[size_class];
    if (block) {
        runtime->vacant[size_class] = block->next;
        runtime->vacant_bytes -= size;
    } else {
        unlock_blocks(runtime);
        if ((size > MOST_VACANT_BYTES && size > rmt_memory_limit()) || !(block = rmt_aligned(size, 1))) return NULL;
        rmt_prefer_huge_pages(block, size);
        block->size_class = size_class;
        lock_blocks(runtime);
    }
    runtime->used_bytes += size;
    runtime->peak_bytes = rmt_max(runtime->peak_bytes, runtime->used_bytes);
    unlock_blocks(runtime);
    ASAN_POISON_MEMORY_REGION(block + 1, size - sizeof *block);
    ASAN_UNPOISON_MEMORY_REGION(block + 1, bytes);
    return block + 1;
}

void rmt_block_give(ramet_runtime *runtime, void *memory) {
    struct rmt_block *block = (struct rmt_block *)memory - 1;
    size_t size = class_bytes(block->size_class);
    ASAN_POISON_MEMORY_REGION(memory, size - sizeof *block);
    lock_blocks(runtime);
    bool kept = runtime->vacant_bytes + size <= MOST_VACANT_BYTES;
    if (kept) {
        block->next = runtime->vacant[block->size_class];
        runtime->vacant[block->size_class] = block;
        runtime->vacant_bytes += size;
    }
    runtime->used_bytes -= size;
    bool last = runtime->closed && !runtime->used_bytes;
    unlock_blocks(runtime);
    if (!kept) rmt_free(block);
    if (last) destroy(runtime);
}

ramet_status ramet_runtime_create(const ramet_runtime_options *options, ramet_runtime **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    ramet_runtime_options chosen = RAMET_RUNTIME_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&chosen, sizeof chosen, options, err));
    if (chosen.threads > RMT_MAX_THREADS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%u threads were asked for; the limit is %d", chosen.threads,
                        RMT_MAX_THREADS);
    ramet_runtime *runtime = rmt_calloc(1, sizeof *runtime);
    if (!runtime) return rmt_fail_memory(err);
    runtime->threads = chosen.threads ? chosen.threads : rmt_cpu_cores();
    pthread_mutex_init(&runtime->lock, NULL);
    *out = runtime;
    return RAMET_OK;
}

void ramet_runtime_free(ramet_runtime *runtime) {
    if (!runtime) return;
    pthread_mutex_lock(&runtime->lock);
    rmt_cache_clear(runtime);
    lock_blocks(runtime);
    runtime->closed = true;
    bool last = !runtime->used_bytes;
    pthread_mutex_unlock(&runtime->lock);
    unlock_blocks(runtime);
    if (last) destroy(runtime);
}

uint64_t ramet_runtime_entries(const ramet_runtime *runtime) { return runtime->entries; }

size_t ramet_runtime_memory(ramet_runtime *runtime, size_t *peak) {
    lock_blocks(runtime);
    size_t used = runtime->used_bytes;
    if (peak) {
        *peak = runtime->peak_bytes;
        runtime->peak_bytes = used;
    }
    unlock_blocks(runtime);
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
