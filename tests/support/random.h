/* Seeded random numbers for tests. */
#ifndef TEST_SUPPORT_RANDOM_H
#define TEST_SUPPORT_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64. */
static inline uint64_t test_random(uint64_t *seed) {
    uint64_t z = *seed += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}
static inline size_t test_below(uint64_t *seed, size_t bound) { return test_random(seed) % bound; }
/* In [-1, 1). */
static inline float test_real(uint64_t *seed) { return (float)(test_random(seed) >> 40) / (1 << 23) - 1; }

#endif
