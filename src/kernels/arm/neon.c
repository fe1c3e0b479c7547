/* The vector kernels for NEON with the dot product. */
#include <arm_neon.h>

enum { LANES = 4, FLOAT_ROWS = 3, QUANT_ROWS = 4, QUANT_VECTORS = 2, BYTE_BIAS = 0, UNSIGNED_REACH = 1 << 16 };
enum { SIDE_BY_SIDE = 4 };
#include "kernels/vector/lanes.h"

#define PIN_TO_REGISTER(value) __asm__("" : "+w"(value))

INLINE floats splat(float x) { return vdupq_n_f32(x); }
INLINE floats fused(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats larger(floats a, floats b) { return vmaxnmq_f32(a, b); }
INLINE floats at_most(floats x, floats limit) { return vminq_f32(x, limit); }
INLINE float largest_lane(floats x) { return vmaxvq_f32(x); }
INLINE int32_t sum_lanes(ints x) { return vaddvq_s32(x); }

INLINE floats load_f16(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE floats load_bf16(const void *from) { return (floats)vshll_n_u16(vld1_u16(from), 16); }
INLINE floats load_i8(const void *from) {
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)splat_quad(from))))));
}
INLINE void store_f16(void *to, floats x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }

INLINE void store_i8(void *to, ints x) {
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vmovn_s32(x)));
    memcpy(to, &bytes, LANES);
}

INLINE ints splat_quad(const void *from) {
    int32_t quad;
    memcpy(&quad, from, sizeof quad);
    return vdupq_n_s32(quad);
}

INLINE ints dot_bytes(ints sum, words bytes, ints x) { return vdotq_s32(sum, (int8x16_t)bytes, (int8x16_t)x); }
INLINE ints dot_unsigned(ints sum, words weights, ints x) { return dot_bytes(sum, weights, x); }
INLINE ints finish_unsigned(ints sum) { return sum; }

INLINE words look_up(words table, words indices) { return (words)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices); }

#include "kernels/vector/logits.h"
#include "kernels/vector/products.h"
#include "kernels/vector/quantized.h"
#include "kernels/vector/recurrent.h"
#include "kernels/vector/rows.h"

const rmt_kernels rmt_kernels_neon = RMT_KERNEL_TABLE(RMT_ISA_NEON);
