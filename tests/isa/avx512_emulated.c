/* The AVX-512 kernels' own source, run on AVX2 through SIMDe. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* What SIMDe 0.7 lacks, by halves. */
typedef union {
    simde__m512 floats;
    simde__m512i ints;
    __m256 float_halves[2];
    __m256i int_halves[2];
    float float_lanes[16];
    int32_t int_lanes[16];
} wide;

static inline float reduce_max(wide x) {
    for (int i = 1; i < 16; i++)
        if (x.float_lanes[i] > x.float_lanes[0]) x.float_lanes[0] = x.float_lanes[i];
    return x.float_lanes[0];
}

static inline int32_t reduce_add(wide x) {
    for (int i = 1; i < 16; i++) x.int_lanes[0] += x.int_lanes[i];
    return x.int_lanes[0];
}

#define LOW(x) _mm256_castsi256_si128(x)
#define HIGH(x) _mm256_extracti128_si256((x), 1)
#define HALF_TO_F16(x, half, mode) _mm256_cvtps_ph((wide){.floats = (x)}.float_halves[half], mode)
#define _mm512_reduce_max_ps(x) reduce_max((wide){.floats = (x)})
#define _mm512_reduce_add_epi32(x) reduce_add((wide){.ints = (x)})
#define _mm512_cvtph_ps(x) ((wide){.float_halves = {_mm256_cvtph_ps(LOW(x)), _mm256_cvtph_ps(HIGH(x))}}.floats)
#undef _mm512_cvtps_ph /* clang declares the real one as a macro. */
#define _mm512_cvtps_ph(x, mode) _mm256_set_m128i(HALF_TO_F16(x, 1, mode), HALF_TO_F16(x, 0, mode))
#define _mm512_cvtepu16_epi32(x)                                                                                       \
    ((wide){.int_halves = {_mm256_cvtepu16_epi32(LOW(x)), _mm256_cvtepu16_epi32(HIGH(x))}}.ints)
#define _mm512_cvtepi8_epi32(x)                                                                                        \
    ((wide){.int_halves = {_mm256_cvtepi8_epi32(x), _mm256_cvtepi8_epi32(_mm_srli_si128((x), 8))}}.ints)

#define PIN_TO_REGISTER(value) (void)(value)
#define rmt_kernels_avx512 test_emulated_avx512
#include "kernels/x86/avx512.c" /* NOLINT(bugprone-suspicious-include) */
