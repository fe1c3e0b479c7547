/* A program that checks one instruction set's kernels. It needs no third-party library, so it also cross-builds and
 * runs under an emulator. tests/python/test_instruction_sets.py drives it. */
#ifndef TEST_ISA_CHECK_H
#define TEST_ISA_CHECK_H

#include "kernels/kernels.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition, ...)                                                                                        \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, __VA_ARGS__);                                                                              \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

extern const rmt_kernels test_emulated_avx512;

/* Every kernel gives the reference's bits, and touches nothing outside its arguments. */
void check_kernels(const rmt_kernels *kernels, uint64_t seed);

/* Prints a hash of all logits for each of some small random decoders. `seed` decides only how the work is divided: the
 * threads, the steps' sizes, and the company that a sequence has in a batch. */
void print_decoder_hashes(const rmt_kernels *kernels, uint64_t seed);

#endif
