#include "kernels/stored.h"

static const void *advanced(const void *array, size_t bytes) { return array ? (const uint8_t *)array + bytes : NULL; }

rmt_stored rmt_stored_rows(const rmt_stored *stored, size_t first, size_t count, size_t step) {
    rmt_stored part = *stored;
    part.rows = count;
    part.skipped = (uint32_t)((stored->skipped + 1) * step - 1);
    if (stored->transposed && !stored->pitch) part.pitch = stored->rows;
    size_t size = rmt_dtype_size(stored->dtype), row = rmt_stored_row(stored, first);
    if (!stored->bits) {
        part.data = advanced(stored->data, rmt_stored_index(stored, first, 0) * size);
        return part;
    }
    size_t blocks = rmt_stored_blocks(stored);
    part.data = advanced(stored->data, row * stored->row_bytes);
    part.scales = advanced(stored->scales, row * blocks * size);
    part.zeros =
        advanced(stored->zeros, row * (stored->float_zeros ? blocks * size : rmt_div_up(blocks * stored->bits, 8)));
    return part;
}

rmt_stored_key rmt_stored_key_of(const rmt_stored *stored) {
    const uint8_t small[sizeof(uint64_t)] = {(uint8_t)stored->dtype, stored->transposed,  stored->bits,
                                             stored->is_signed,      stored->float_zeros, (uint8_t)stored->encoding};
    rmt_stored_key key = {{0, (uintptr_t)stored->data, (uintptr_t)stored->scales, (uintptr_t)stored->zeros,
                           stored->rows, stored->depth, stored->block, stored->row_bytes, stored->pitch,
                           (uint64_t)stored->paired_head << 32 | stored->skipped}};
    memcpy(key.words, small, sizeof small);
    return key;
}
