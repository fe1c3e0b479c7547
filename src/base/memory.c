#include "base/memory.h"

#include "ramet/status.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ARENA_BLOCK = 32 << 10 };

/* The bytes to ask for: never 0, so that NULL always means failure. */
static bool total(size_t count, size_t size, size_t *bytes) {
    if (!rmt_mul(count, size, bytes) || *bytes > PTRDIFF_MAX / 2) return false;
    if (!*bytes) *bytes = 1;
    return true;
}

void *rmt_malloc(size_t count, size_t size) {
    size_t bytes = 0;
    return total(count, size, &bytes) ? malloc(bytes) : NULL;
}

void *rmt_calloc(size_t count, size_t size) {
    size_t bytes = 0;
    return total(count, size, &bytes) ? calloc(1, bytes) : NULL;
}

void *rmt_aligned(size_t count, size_t size) {
    size_t bytes = 0;
    return total(count, size, &bytes) ? aligned_alloc(RMT_CACHE_LINE, rmt_round_up(bytes, RMT_CACHE_LINE)) : NULL;
}

void *rmt_copy(const void *items, size_t count, size_t size) {
    void *copy = rmt_malloc(count, size);
    if (copy && count) memcpy(copy, items, count * size);
    return copy;
}

char *rmt_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = size < 0 ? NULL : rmt_malloc((size_t)size + 1, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    return text;
}

void rmt_free(void *memory) { free(memory); }
void ramet_free(void *memory) { rmt_free(memory); }

void rmt_prefer_huge_pages(void *memory, size_t size) {
    size_t before = -(uintptr_t)memory % RMT_HUGE_PAGE;
    if (size >= before + RMT_HUGE_PAGE)
        madvise((char *)memory + before, (size - before) / RMT_HUGE_PAGE * RMT_HUGE_PAGE, MADV_HUGEPAGE);
}

bool rmt_reserve(void *items_address, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity) return true;
    size_t grown = rmt_max(count, *capacity + *capacity / 2 + 8), bytes = 0;
    void *items = NULL;
    memcpy(&items, items_address, sizeof items); /* The caller's pointer has its own type. */
    if (!total(grown, size, &bytes) || !(items = realloc(items, bytes))) return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

bool rmt_bytes_append(rmt_bytes *bytes, const void *data, size_t size) {
    size_t wanted = 0;
    if (!rmt_add(bytes->count + 1, size, &wanted) || !rmt_vector_reserve(bytes, wanted)) return false;
    if (size) memcpy(bytes->items + bytes->count, data, size);
    bytes->count += size;
    bytes->items[bytes->count] = '\0';
    return true;
}

struct rmt_arena_block {
    struct rmt_arena_block *older;
    size_t used, capacity;
    alignas(max_align_t) char data[];
};

void *rmt_arena_alloc(rmt_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (!total(count, size, &bytes)) return NULL;
    bytes = rmt_round_up(bytes, alignof(max_align_t));
    struct rmt_arena_block *block = arena->newest;
    if (!block || bytes > block->capacity - block->used) {
        size_t capacity = rmt_max(bytes, ARENA_BLOCK);
        if (!(block = rmt_calloc(1, sizeof *block + capacity))) return NULL;
        block->capacity = capacity;
        block->older = arena->newest;
        arena->newest = block;
        arena->bytes += capacity;
    }
    block->used += bytes;
    return block->data + block->used - bytes;
}

char *rmt_arena_text(rmt_arena *arena, const char *text, size_t size) {
    char *copy = rmt_arena_alloc(arena, size + 1, 1);
    if (copy && size) memcpy(copy, text, size);
    return copy;
}

void rmt_arena_free(rmt_arena *arena) {
    while (arena->newest) {
        struct rmt_arena_block *block = arena->newest;
        arena->newest = block->older;
        rmt_free(block);
    }
    arena->bytes = 0;
}
