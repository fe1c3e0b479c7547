/* What every C test includes: cmocka, checks that explain themselves, and seeded random numbers. */
#ifndef TEST_SUPPORT_TEST_H
#define TEST_SUPPORT_TEST_H

#include "ramet/status.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* Defines a test, whose name is the claim that it checks. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka's failure does not return, but only the abort tells the analyser so. */
#define CHECK(condition, ...)                                                                                          \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            print_error("%s: ", #condition);                                                                           \
            print_error(__VA_ARGS__);                                                                                  \
            print_error("\n");                                                                                         \
            fail();                                                                                                    \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

/* For calls that write to a ramet_error named `err`. */
#define CHECK_OK(call) CHECK((call) == RAMET_OK, "%s", err.message)
#define CHECK_FAILS(call, status, words) CHECK((call) == (status) && strstr(err.message, (words)), "%s", err.message)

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
