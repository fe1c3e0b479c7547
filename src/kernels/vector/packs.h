/* Complex numbers in vectors. The file that includes this defines the type `real` and the macro LANES. */
#include <stddef.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define RMT_UNROLL _Pragma("GCC unroll 8")

typedef real vector __attribute__((vector_size(LANES * sizeof(real))));

/* LANES numbers. Their order in the lanes is the one that is cheapest to load, which only load and store know. */
typedef struct {
    vector re, im;
} pack;

INLINE pack plus(pack a, pack b) { return (pack){a.re + b.re, a.im + b.im}; }
INLINE pack minus(pack a, pack b) { return (pack){a.re - b.re, a.im - b.im}; }
INLINE pack times(pack a, pack b) { return (pack){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE pack scaled(pack a, real b) { return (pack){a.re * b, a.im * b}; }
INLINE pack turned(pack a, const real *b) { return (pack){a.re * b[0] - a.im * b[1], a.re * b[1] + a.im * b[0]}; }
INLINE pack over_i(pack a) { return (pack){a.im, -a.re}; }
INLINE pack conjugate(pack a) { return (pack){a.re, -a.im}; }
INLINE pack swapped(pack a) { return (pack){a.im, a.re}; }

#if LANES == 2
#define EVERY_OTHER(first) (first), (first) + 2
#elif LANES == 4
#define EVERY_OTHER(first) (first), (first) + 4, (first) + 2, (first) + 6
#else
#define EVERY_OTHER(first)                                                                                             \
    (first), (first) + 8, (first) + 2, (first) + 10, (first) + 4, (first) + 12, (first) + 6, (first) + 14
#endif

/* Turns two vectors of pairs into real and imaginary parts, and those back into pairs. */
INLINE pack regroup(vector a, vector b) {
    return (pack){__builtin_shufflevector(a, b, EVERY_OTHER(0)), __builtin_shufflevector(a, b, EVERY_OTHER(1))};
}

/* These move `count` numbers, at most LANES, that are `step` numbers apart. */

INLINE pack load(const real *from, ptrdiff_t step, size_t count) {
    vector low = {0}, high = {0};
    if (step == 1 && count == LANES) {
        memcpy(&low, from, sizeof low);
        memcpy(&high, from + LANES, sizeof high);
        return regroup(low, high);
    }
    RMT_UNROLL
    for (size_t i = 0; i < LANES; i++) {
        ptrdiff_t place = (ptrdiff_t)(i / 2 * 2) * step + (ptrdiff_t)(i % 2);
        low[i] = i / 2 < count ? from[place] : 0;
        high[i] = (i + LANES) / 2 < count ? from[place + LANES * step] : 0;
    }
    return regroup(low, high);
}

INLINE void store(real *to, ptrdiff_t step, size_t count, pack value) {
    pack pairs = regroup(value.re, value.im);
    vector low = pairs.re, high = pairs.im;
    if (step == 1 && count == LANES) {
        memcpy(to, &low, sizeof low);
        memcpy(to + LANES, &high, sizeof high);
        return;
    }
    RMT_UNROLL
    for (size_t i = 0; i < LANES; i += 2) {
        real *place = to + (ptrdiff_t)i * step;
        if (i / 2 < count) memcpy(place, (const real *)&low + i, 2 * sizeof(real));
        if ((i + LANES) / 2 < count) memcpy(place + LANES * step, (const real *)&high + i, 2 * sizeof(real));
    }
}
