/* A fuzz target is two files in targets/. NAME.c defines fuzz_one. NAME.py has `prepare(folder)`, which puts there
 * whatever the target needs beside its input, such as a model, and yields valid inputs to start from. The target runs
 * in that folder. NAME.dict, if there is one, has words for libFuzzer to insert. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the library took the input. A refusal is as good an outcome, but no seed may be refused. */
bool fuzz_one(const uint8_t *data, size_t size);

/* Ends the program, which libFuzzer reports as a finding, unless the claim holds. */
#define FUZZ_REQUIRE(claim) ((claim) ? (void)0 : fuzz_fail(#claim, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *claim, const char *file, int line);

void fuzz_write(const char *path, const void *data, size_t size); /* For readers that take a path. */
char *fuzz_string(const uint8_t *data, size_t size);              /* A copy that ends in a NUL, to free. */

#endif
