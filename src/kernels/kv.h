/* A plain view of KV pages. Who owns a page, and which tokens it holds, is the engine's business.
 *
 * A page has RMT_PAGE_TOKENS slots for every KV head of every layer. A head's part of it is laid out as float panels,
 * so that attention is two matrix products over memory that it reads in place: keys    [head_size][slot], a panel with
 * tokens in the lanes; values  [head_size / RMT_PANEL][slot][RMT_PANEL], panels with features in the lanes; scales  f32
 * [2][slot], of each key and each value, only if the type is I8. */
#ifndef RMT_KERNELS_KV_H
#define RMT_KERNELS_KV_H

#include "kernels/kernels.h"

enum { RMT_PAGE_TOKENS = RMT_PANEL, RMT_MAX_HEAD_SIZE = 512 };

typedef struct {
    rmt_dtype dtype; /* F16, F32, BF16 or I8. */
    size_t heads;    /* Counted through all layers. */
    size_t head_size;
} rmt_kv_format;

static inline size_t rmt_kv_values_offset(const rmt_kv_format *kv) {
    return kv->head_size * RMT_PAGE_TOKENS * rmt_dtype_size(kv->dtype);
}
static inline size_t rmt_kv_scales_offset(const rmt_kv_format *kv) {
    return (kv->head_size + rmt_round_up(kv->head_size, RMT_PANEL)) * RMT_PAGE_TOKENS * rmt_dtype_size(kv->dtype);
}
static inline size_t rmt_kv_head_bytes(const rmt_kv_format *kv) {
    return rmt_kv_scales_offset(kv) + (kv->dtype == RMT_I8 ? sizeof(float[2][RMT_PAGE_TOKENS]) : 0);
}
static inline size_t rmt_kv_page_bytes(const rmt_kv_format *kv) { return kv->heads * rmt_kv_head_bytes(kv); }

/* All that a model remembers of a sequence. Its layers form three groups, of which any may be empty. */
typedef struct {
    rmt_kv_format full, window; /* Each group has pages of its own. */
    size_t window_tokens;       /* The widest window, which counts the token itself. */
    size_t state_bytes;         /* Of all recurrent layers. Before the first token they are zeros. */
    size_t long_after;          /* A sequence of more tokens than this has other keys throughout. 0: none has. */

    /* For a draft head, a page of the full group goes on with the head's own KV, and then each token's hidden row. */
    rmt_kv_format head; /* F16 or F32. The rows are BF16 or F32. */
    size_t hidden_width;
} rmt_memory_layout;

static inline size_t rmt_head_kv_offset(const rmt_memory_layout *layout) { return rmt_kv_page_bytes(&layout->full); }
size_t rmt_full_page_bytes(const rmt_memory_layout *layout);

void rmt_hidden_put(const rmt_memory_layout *layout, uint8_t *const *pages, size_t position, const float *row);
void rmt_hidden_get(const rmt_memory_layout *layout, uint8_t *const *pages, size_t position, float *row);

/* Move one token's key and value, each `head_size` elements of the format's type, into and out of a page table. */
void rmt_kv_put(const rmt_kv_format *kv, uint8_t *const *pages, size_t head, size_t position, const void *key,
                const void *value);
void rmt_kv_get(const rmt_kv_format *kv, uint8_t *const *pages, size_t head, size_t position, void *key, void *value);

/* As rmt_kv_put, rounding from f32 to F16, F32 or I8. */
void rmt_kv_store(const rmt_kernels *kernels, const rmt_kv_format *kv, uint8_t *const *pages, size_t head,
                  size_t position, const float *key, const float *value);

/* Each copies the first `slots` of a page of its group, and zeroes the others. */
void rmt_copy_full_page(const rmt_memory_layout *layout, uint8_t *to, const uint8_t *from, size_t slots);
void rmt_copy_window_page(const rmt_memory_layout *layout, uint8_t *to, const uint8_t *from, size_t slots);

#endif
