/* Element types, and exact conversions between the float ones. */
#ifndef RMT_BASE_DTYPE_H
#define RMT_BASE_DTYPE_H

#include "ramet/tensor/dtype.h"

#include <math.h>
#include <string.h>

typedef ramet_dtype rmt_dtype;
#define RMT_F32 RAMET_F32
#define RMT_F16 RAMET_F16
#define RMT_BF16 RAMET_BF16
#define RMT_I8 RAMET_I8
#define RMT_U8 RAMET_U8
#define RMT_I32 RAMET_I32

static inline size_t rmt_dtype_size(rmt_dtype dtype) {
    static const uint8_t sizes[RAMET_DTYPE_COUNT] = {4, 2, 2, 1, 1, 4, 8, 8, 16, 2, 8, 2, 4, 8, 1};
    return sizes[dtype];
}

static inline const char *rmt_dtype_name(rmt_dtype dtype) {
    static const char *const names[RAMET_DTYPE_COUNT] = {"f32",  "f16", "bf16", "i8",  "u8",  "i32", "f64", "c64",
                                                         "c128", "i16", "i64",  "u16", "u32", "u64", "bool"};
    return names[dtype];
}

/* Whether `dtype` is in a set such as RAMET_FLOATS. */
static inline bool rmt_dtype_in(rmt_dtype dtype, uint32_t set) { return set >> dtype & 1; }

static inline uint32_t rmt_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float rmt_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float rmt_from_bf16(uint16_t half) { return rmt_bits_float((uint32_t)half << 16); }

static inline uint16_t rmt_to_bf16(float value) {
    uint32_t bits = rmt_float_bits(value);
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static inline float rmt_from_f16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7FFFU;
    if (magnitude >= 0x7C00) return rmt_bits_float(sign | 0x7F800000 | magnitude << 13);
    if (magnitude < 0x400) return rmt_bits_float(sign | rmt_float_bits((float)magnitude * 0x1p-24F));
    return rmt_bits_float(sign | ((magnitude << 13) + (112U << 23)));
}

/* Rounds to nearest, ties to even. */
static inline uint16_t rmt_to_f16(float value) {
    uint32_t sign = rmt_float_bits(value) >> 16 & 0x8000, magnitude = rmt_float_bits(value) & 0x7FFFFFFF;
    if (magnitude >= 0x47800000) return (uint16_t)(sign | (magnitude > 0x7F800000 ? 0x7E00 : 0x7C00));
    if (magnitude < 0x38800000) /* A subnormal: adding a half leaves just its bits, rounded by the processor. */
        return (uint16_t)(sign | (rmt_float_bits(rmt_bits_float(magnitude) + 0.5F) & 0x7FF));
    return (uint16_t)(sign | (magnitude - (112U << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13);
}

/* Element `index` of an F32, F16, BF16 or I8 array, which need not be aligned: files promise no alignment. */
static inline float rmt_load_float(rmt_dtype dtype, const void *data, size_t index) {
    if (dtype == RMT_I8) return ((const int8_t *)data)[index];
    if (dtype == RMT_F32) {
        float value;
        memcpy(&value, (const char *)data + index * sizeof value, sizeof value);
        return value;
    }
    uint16_t half;
    memcpy(&half, (const char *)data + index * sizeof half, sizeof half);
    return dtype == RMT_F16 ? rmt_from_f16(half) : rmt_from_bf16(half);
}

#endif
