/* The vector kernels are written once, in the other files of this folder, over the types here and a few primitives.
 *
 * An instruction set's file defines LANES, includes this, defines what is declared below, and includes those. */
#ifndef RMT_KERNELS_VECTOR_LANES_H
#define RMT_KERNELS_VECTOR_LANES_H

#include "base/sanitizer.h"
#include "kernels/arithmetic.h"

typedef float floats __attribute__((vector_size(LANES * 4)));
typedef int32_t ints __attribute__((vector_size(LANES * 4)));
typedef uint32_t words __attribute__((vector_size(LANES * 4)));

enum { PANEL_VECTORS = RMT_PANEL / LANES };

/* Tile sizes and types reach these functions as constants, so that their loops unroll and their arrays are registers.
 * With a check on every access that would take minutes to compile, and buy nothing. */
#ifdef RMT_CHECKS_ADDRESSES
#define INLINE static inline
#define RMT_UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define RMT_UNROLL _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define RMT_UNROLL _Pragma("GCC unroll 32")
#endif

INLINE floats splat(float x);
INLINE floats fused(floats a, floats b, floats c); /* a * b + c, rounded once. */
INLINE floats larger(floats a, floats b);          /* b where a is a NaN. */
INLINE floats at_most(floats x, floats limit);     /* A NaN in x stays. */
INLINE float largest_lane(floats x);
INLINE int32_t sum_lanes(ints x);
INLINE floats load_f16(const void *from);
INLINE floats load_bf16(const void *from);
INLINE floats load_i8(const void *from);
INLINE void store_f16(void *to, floats x);
INLINE void store_i8(void *to, ints x);

/* Integer products. A lane holds four bytes, and `x` is the same four activations in every lane. */
INLINE ints splat_quad(const void *from);
INLINE ints dot_bytes(ints sum, words bytes, ints x); /* Treats each weight as BYTE_BIAS more than it is. */

/* For weights of fewer than 8 bits. `sum` may have a narrow form of its own, which holds UNSIGNED_REACH >> bits of
 * these products, and which the second function turns into int32. */
INLINE ints dot_unsigned(ints sum, words weights, ints x);
INLINE ints finish_unsigned(ints sum);

INLINE words look_up(words table, words indices); /* By bytes, each in its own 16 of the table. */

INLINE floats load(const void *from) {
    floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(void *to, floats x) { memcpy(to, &x, sizeof x); }

INLINE void prefetch(uintptr_t address, size_t bytes) {
    RMT_UNROLL
    for (size_t i = 0; i < bytes; i += RMT_CACHE_LINE)
        __builtin_prefetch((const void *)(address + i)); /* NOLINT(performance-no-int-to-ptr): it may point nowhere. */
}

/* The vector at `index` of an array of that type. */
INLINE floats load_as(rmt_dtype dtype, const uint8_t *array, size_t index) {
    const uint8_t *from = array + index * LANES * rmt_dtype_size(dtype);
    if (dtype == RMT_F32) return load(from);
    return dtype == RMT_F16 ? load_f16(from) : dtype == RMT_BF16 ? load_bf16(from) : load_i8(from);
}

#endif
