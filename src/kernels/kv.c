#include "kernels/kv.h"

#include "kernels/arithmetic.h"

/* Where one token's elements start within its head's part of a page. */
typedef struct {
    uint8_t *key, *value;
    float *key_scale, *value_scale;
} place;

static place place_of(const rmt_kv_format *kv, uint8_t *page, size_t head, size_t slot) {
    uint8_t *part = page + head * rmt_kv_head_bytes(kv);
    size_t size = rmt_dtype_size(kv->dtype);
    float *scales = (float *)(part + rmt_kv_scales_offset(kv));
    place at = {part + slot * size, part + rmt_kv_values_offset(kv) + slot * RMT_PANEL * size, NULL, NULL};
    if (kv->dtype == RMT_I8) {
        at.key_scale = scales + slot;
        at.value_scale = scales + RMT_PAGE_TOKENS + slot;
    }
    return at;
}

/* Strides are in elements. Each size has its own loop so that the copies are single moves. */
static void copy_strided(uint8_t *to, size_t to_stride, const uint8_t *from, size_t from_stride, size_t n,
                         size_t size) {
    if (size == 1)
        for (size_t i = 0; i < n; i++) to[i * to_stride] = from[i * from_stride];
    else if (size == 2)
        for (size_t i = 0; i < n; i++) memcpy(to + i * to_stride * 2, from + i * from_stride * 2, 2);
    else
        for (size_t i = 0; i < n; i++) memcpy(to + i * to_stride * 4, from + i * from_stride * 4, 4);
}

void rmt_kv_put(const rmt_kv_format *kv, uint8_t *const *pages, size_t head, size_t position, const void *key,
                const void *value) {
    place at = place_of(kv, pages[position / RMT_PAGE_TOKENS], head, position % RMT_PAGE_TOKENS);
    size_t size = rmt_dtype_size(kv->dtype);
    copy_strided(at.key, RMT_PAGE_TOKENS, key, 1, kv->head_size, size);
    for (size_t i = 0; i < kv->head_size; i += RMT_PANEL) {
        uint8_t *to = at.value + i * RMT_PAGE_TOKENS * size;
        size_t n = rmt_min(RMT_PANEL, kv->head_size - i);
        memcpy(to, (const uint8_t *)value + i * size, n * size);
        memset(to + n * size, 0, (RMT_PANEL - n) * size);
    }
}

void rmt_kv_get(const rmt_kv_format *kv, uint8_t *const *pages, size_t head, size_t position, void *key, void *value) {
    place at = place_of(kv, pages[position / RMT_PAGE_TOKENS], head, position % RMT_PAGE_TOKENS);
    size_t size = rmt_dtype_size(kv->dtype);
    copy_strided(key, 1, at.key, RMT_PAGE_TOKENS, kv->head_size, size);
    for (size_t i = 0; i < kv->head_size; i += RMT_PANEL)
        memcpy((uint8_t *)value + i * size, at.value + i * RMT_PAGE_TOKENS * size,
               rmt_min(RMT_PANEL, kv->head_size - i) * size);
}

/* Gives the scale. */
static float round_to_i8(int8_t *out, const float *x, size_t n) {
    float peak = 0;
    for (size_t i = 0; i < n; i++) peak = rmt_raise_peak(peak, x[i]);
    float factor = rmt_quantize_factor(peak);
    for (size_t i = 0; i < n; i++) out[i] = (int8_t)rmt_float_bits(x[i] * factor + RMT_ROUNDER);
    return peak / 127;
}

void rmt_kv_store(const rmt_kernels *kernels, const rmt_kv_format *kv, uint8_t *const *pages, size_t head,
                  size_t position, const float *key, const float *value) {
    if (kv->dtype == RMT_F16) {
        uint16_t halves[2][RMT_MAX_HEAD_SIZE];
        kernels->to_f16(halves[0], key, kv->head_size);
        kernels->to_f16(halves[1], value, kv->head_size);
        rmt_kv_put(kv, pages, head, position, halves[0], halves[1]);
    } else if (kv->dtype == RMT_I8) {
        int8_t bytes[2][RMT_MAX_HEAD_SIZE] = {0};
        place at = place_of(kv, pages[position / RMT_PAGE_TOKENS], head, position % RMT_PAGE_TOKENS);
        *at.key_scale = round_to_i8(bytes[0], key, kv->head_size);
        *at.value_scale = round_to_i8(bytes[1], value, kv->head_size);
        rmt_kv_put(kv, pages, head, position, bytes[0], bytes[1]);
    } else {
        rmt_kv_put(kv, pages, head, position, key, value);
    }
}

/* Zeroes the slots from `slots` on in `runs` arrays that each have one item of `size` bytes for a slot. */
static void clear_slots(uint8_t *arrays, size_t runs, size_t size, size_t slots) {
    for (size_t run = 0; run < runs; run++)
        memset(arrays + (run * RMT_PAGE_TOKENS + slots) * size, 0, (RMT_PAGE_TOKENS - slots) * size);
}

static void copy_page(const rmt_kv_format *kv, uint8_t *to, const uint8_t *from, size_t slots) {
    size_t size = rmt_dtype_size(kv->dtype), bytes = rmt_kv_head_bytes(kv);
    for (size_t head = 0; head < kv->heads; head++, to += bytes, from += bytes) {
        memcpy(to, from, bytes);
        if (slots == RMT_PAGE_TOKENS) continue;
        clear_slots(to, kv->head_size, size, slots);
        clear_slots(to + rmt_kv_values_offset(kv), rmt_div_up(kv->head_size, RMT_PANEL), RMT_PANEL * size, slots);
        if (kv->dtype == RMT_I8) clear_slots(to + rmt_kv_scales_offset(kv), 2, sizeof(float), slots);
    }
}

void rmt_copy_window_page(const rmt_memory_layout *layout, uint8_t *to, const uint8_t *from, size_t slots) {
    copy_page(&layout->window, to, from, slots);
}

/* ---- A draft head's part ---- */

/* Hidden rows have outliers that f16 cannot hold. */
static rmt_dtype hidden_type(const rmt_memory_layout *layout) {
    return layout->head.dtype == RMT_F32 ? RMT_F32 : RMT_BF16;
}

static size_t hidden_offset(const rmt_memory_layout *layout, size_t slot) {
    return rmt_head_kv_offset(layout) + rmt_kv_page_bytes(&layout->head) +
           slot * layout->hidden_width * rmt_dtype_size(hidden_type(layout));
}

size_t rmt_full_page_bytes(const rmt_memory_layout *layout) { return hidden_offset(layout, RMT_PAGE_TOKENS); }

void rmt_hidden_put(const rmt_memory_layout *layout, uint8_t *const *pages, size_t position, const float *row) {
    void *to = pages[position / RMT_PAGE_TOKENS] + hidden_offset(layout, position % RMT_PAGE_TOKENS);
    if (hidden_type(layout) == RMT_F32) memcpy(to, row, layout->hidden_width * sizeof *row);
    else
        for (size_t i = 0; i < layout->hidden_width; i++) ((uint16_t *)to)[i] = rmt_to_bf16(row[i]);
}

void rmt_hidden_get(const rmt_memory_layout *layout, uint8_t *const *pages, size_t position, float *row) {
    const void *from = pages[position / RMT_PAGE_TOKENS] + hidden_offset(layout, position % RMT_PAGE_TOKENS);
    for (size_t i = 0; i < layout->hidden_width; i++) row[i] = rmt_load_float(hidden_type(layout), from, i);
}

void rmt_copy_full_page(const rmt_memory_layout *layout, uint8_t *to, const uint8_t *from, size_t slots) {
    size_t head = rmt_head_kv_offset(layout), rows = hidden_offset(layout, 0), end = hidden_offset(layout, slots);
    copy_page(&layout->full, to, from, slots);
    copy_page(&layout->head, to + head, from + head, slots);
    memcpy(to + rows, from + rows, end - rows);
    memset(to + end, 0, rmt_full_page_bytes(layout) - end);
}
