#include "support/faults.h"

#include <stdatomic.h>
#include <stddef.h>

enum { DISARMED = -2, FIRED = -1 };
static atomic_long remaining = DISARMED;

void test_fail_allocation(long successes) { remaining = successes; }
bool test_allocation_failed(void) { return atomic_exchange(&remaining, DISARMED) == FIRED; }

static bool fails_now(void) {
    long seen = remaining;
    while (seen >= 0 && !atomic_compare_exchange_weak(&remaining, &seen, seen - 1)) {}
    return seen == 0;
}

/* The linker's --wrap sends the library's calls here. */
#define WRAP(name, parameters, arguments)                                                                              \
    void *__real_##name parameters;                                                                                    \
    void *__wrap_##name parameters;                                                                                    \
    void *__wrap_##name parameters { return fails_now() ? NULL : __real_##name arguments; }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
