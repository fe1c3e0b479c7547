/* The vector kernels for AVX2 with FMA and F16C. */
#include <immintrin.h>

enum { LANES = 8, FLOAT_ROWS = 3, QUANT_ROWS = 4, QUANT_VECTORS = 2, BYTE_BIAS = 0, UNSIGNED_REACH = 128 };
enum { SIDE_BY_SIDE = 4 };
#include "kernels/vector/lanes.h"

/* Without it gcc regroups a block's additions, and runs out of registers. */
#define PIN_TO_REGISTER(value) __asm__("" : "+x"(value))

/* Without it clang loads the next weights early, and keeps a sum on the stack, which halves its speed. */
#define COMPUTE_NOW(value) __asm__ volatile("" : : "x"(value))

INLINE floats splat(float x) { return _mm256_set1_ps(x); }
INLINE floats fused(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE floats at_most(floats x, floats limit) { return _mm256_min_ps(limit, x); }

INLINE float largest_lane(floats x) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

INLINE __m128i low_half(ints x) { return _mm256_castsi256_si128((__m256i)x); }
INLINE __m128i high_half(ints x) { return _mm256_extracti128_si256((__m256i)x, 1); }

INLINE int32_t sum_lanes(ints x) {
    __m128i four = _mm_add_epi32(low_half(x), high_half(x));
    __m128i two = _mm_add_epi32(four, _mm_srli_si128(four, 8));
    return _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_srli_si128(two, 4)));
}

INLINE floats load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE floats load_bf16(const void *from) {
    return (floats)((words)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)) << 16);
}
INLINE floats load_i8(const void *from) { return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from))); }
INLINE void store_f16(void *to, floats x) { _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

INLINE void store_i8(void *to, ints x) {
    __m128i shorts = _mm_packs_epi32(low_half(x), high_half(x));
    _mm_storel_epi64(to, _mm_packs_epi16(shorts, shorts));
}

INLINE ints splat_quad(const void *from) { return (ints)_mm256_broadcast_ss(from); }

/* These sums are int16. A whole block of nibbles fits (16 * 15 * 127 < 32768), and half as many for each bit more. */
INLINE ints dot_unsigned(ints sum, words weights, ints x) {
    return (ints)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16((__m256i)weights, (__m256i)x));
}
INLINE ints finish_unsigned(ints sum) { return (ints)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1)); }

/* Unsigned 8-bit weights would saturate the pairwise sums, so the weights' signs move to the activations. */
INLINE ints dot_bytes(ints sum, words bytes, ints x) {
    __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)bytes), _mm256_sign_epi8((__m256i)x, (__m256i)bytes));
    return sum + finish_unsigned((ints)pairs);
}

INLINE words look_up(words table, words indices) {
    return (words)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

#include "kernels/vector/logits.h"
#include "kernels/vector/products.h"
#include "kernels/vector/quantized.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"

const rmt_kernels rmt_kernels_avx2 = RMT_KERNEL_TABLE(RMT_ISA_AVX2);
