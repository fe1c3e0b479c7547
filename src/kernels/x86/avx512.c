/* The vector kernels for AVX-512 with VNNI. Tests also build this file over an emulation of the intrinsics. */
#ifndef PIN_TO_REGISTER
#include <immintrin.h>
#define PIN_TO_REGISTER(value) __asm__("" : "+v"(value))
#endif

enum { LANES = 16, FLOAT_ROWS = 8, QUANT_ROWS = 4, QUANT_VECTORS = 2, BYTE_BIAS = 128, UNSIGNED_REACH = 1 << 16 };
enum { SIDE_BY_SIDE = 1 };
#include "kernels/vector/lanes.h"

INLINE floats splat(float x) { return _mm512_set1_ps(x); }
INLINE floats fused(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE floats at_most(floats x, floats limit) { return _mm512_min_ps(limit, x); }
INLINE float largest_lane(floats x) { return _mm512_reduce_max_ps(x); }
INLINE int32_t sum_lanes(ints x) { return _mm512_reduce_add_epi32((__m512i)x); }

INLINE floats load_f16(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE floats load_bf16(const void *from) {
    return (floats)((words)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)) << 16);
}
INLINE floats load_i8(const void *from) {
    return __builtin_convertvector((ints)_mm512_cvtepi8_epi32(_mm_loadu_si128(from)), floats);
}
INLINE void store_f16(void *to, floats x) { _mm256_storeu_si256(to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
INLINE void store_i8(void *to, ints x) { _mm_storeu_si128(to, _mm512_cvtsepi32_epi8((__m512i)x)); }

INLINE ints splat_quad(const void *from) {
    int32_t quad;
    memcpy(&quad, from, sizeof quad);
    return (ints)_mm512_set1_epi32(quad);
}

INLINE ints dot_unsigned(ints sum, words weights, ints x) {
    return (ints)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)weights, (__m512i)x);
}
INLINE ints finish_unsigned(ints sum) { return sum; }

/* VNNI wants its weights unsigned. */
INLINE ints dot_bytes(ints sum, words bytes, ints x) { return dot_unsigned(sum, bytes ^ 0x80808080, x); }

INLINE words look_up(words table, words indices) {
    return (words)_mm512_shuffle_epi8((__m512i)table, (__m512i)indices);
}

#include "kernels/vector/logits.h"
#include "kernels/vector/products.h"
#include "kernels/vector/quantized.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"

const rmt_kernels rmt_kernels_avx512 = RMT_KERNEL_TABLE(RMT_ISA_AVX512);
