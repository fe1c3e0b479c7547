/* CUDA's short vectors. They have its alignments, so UndefinedBehaviorSanitizer sees a load that a GPU would refuse. */
#ifndef EMULATION_VECTOR_TYPES_H
#define EMULATION_VECTOR_TYPES_H

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EMULATION_PAIR(name, T)                                                                                        \
    struct alignas(2 * sizeof(T)) name {                                                                               \
        T x, y;                                                                                                        \
    };                                                                                                                 \
    inline name make_##name(T x, T y) { return {x, y}; }

#define EMULATION_QUAD(name, T)                                                                                        \
    struct alignas(4 * sizeof(T)) name {                                                                               \
        T x, y, z, w;                                                                                                  \
    };                                                                                                                 \
    inline name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }
/* NOLINTEND(bugprone-macro-parentheses) */

EMULATION_PAIR(int2, int)
EMULATION_PAIR(uint2, unsigned)
EMULATION_PAIR(float2, float)
EMULATION_PAIR(double2, double)
EMULATION_QUAD(char4, signed char)
EMULATION_QUAD(uchar4, unsigned char)
EMULATION_QUAD(int4, int)
EMULATION_QUAD(uint4, unsigned)
EMULATION_QUAD(float4, float)

#endif
