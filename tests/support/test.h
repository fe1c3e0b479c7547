/* What every C test includes: cmocka, checks that explain themselves, and seeded random numbers. */
#ifndef TEST_SUPPORT_TEST_H
#define TEST_SUPPORT_TEST_H

#include "ramet/status.h"
#include "support/random.h"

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

#endif
