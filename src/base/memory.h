/* The library's one allocator, with checked sizes. Tests replace what lies under it, to fail each call in turn.
 * Every function takes a count and an item size, returns NULL if their product overflows, and accepts a count of 0. */
#ifndef RMT_BASE_MEMORY_H
#define RMT_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

void *rmt_malloc(size_t count, size_t size);
void *rmt_calloc(size_t count, size_t size);
void *rmt_aligned(size_t count, size_t size); /* On a cache line. */
void *rmt_copy(const void *items, size_t count, size_t size);
char *rmt_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
void rmt_free(void *memory);

enum { RMT_CACHE_LINE = 64, RMT_HUGE_PAGE = 2 << 20 };

/* Asks for huge pages under a large block that has not been touched yet. It is only advice. */
void rmt_prefer_huge_pages(void *memory, size_t size);

/* Makes room for `count` items in the array at *items_address, growing it by half or more. On failure it is intact. */
bool rmt_reserve(void *items_address, size_t *capacity, size_t count, size_t size);

/* A growable array. Zeroed, it is empty; rmt_free(vector.items) ends it. The macros give false without memory. */
#define RMT_VECTOR(type)                                                                                               \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                                          \
        size_t count, capacity;                                                                                        \
    }
#define rmt_vector_reserve(v, wanted)                                                                                  \
    ((wanted) <= (v)->capacity || rmt_reserve(&(v)->items, &(v)->capacity, (wanted), sizeof *(v)->items))
#define rmt_vector_push(v, ...)                                                                                        \
    (rmt_vector_reserve((v), (v)->count + 1) && ((v)->items[(v)->count++] = (__VA_ARGS__), true))

/* Growable bytes. Once anything was appended, even nothing, a NUL follows them. */
typedef RMT_VECTOR(char) rmt_bytes;
bool rmt_bytes_append(rmt_bytes *bytes, const void *data, size_t size);

/* Many small allocations that end together. Zeroed, it is empty. */
typedef struct {
    struct rmt_arena_block *newest;
    size_t bytes; /* Taken from the allocator so far, for callers that enforce a limit. */
} rmt_arena;
void *rmt_arena_alloc(rmt_arena *arena, size_t count, size_t size);    /* Zeroed, and aligned for any type. */
char *rmt_arena_text(rmt_arena *arena, const char *text, size_t size); /* A copy, with a NUL after it. */
void rmt_arena_free(rmt_arena *arena);

#define RMT_COUNT(array) (sizeof(array) / sizeof *(array))
static inline size_t rmt_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t rmt_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t rmt_div_up(size_t n, size_t unit) { return n / unit + (n % unit != 0); }
static inline size_t rmt_round_up(size_t n, size_t unit) { return rmt_div_up(n, unit) * unit; }
/* False on overflow. */
static inline bool rmt_mul(size_t a, size_t b, size_t *out) { return !__builtin_mul_overflow(a, b, out); }
static inline bool rmt_add(size_t a, size_t b, size_t *out) { return !__builtin_add_overflow(a, b, out); }

#endif
