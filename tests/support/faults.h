/* Makes the library's allocations fail on demand. LeakSanitizer then finds what a failure path forgot:
 *
 *     for (long n = 0;; n++) {
 *         test_fail_allocation(n);
 *         ramet_status status = call();
 *         if (!test_allocation_failed()) break;
 *         ...
 *     }
 */
#ifndef TEST_SUPPORT_FAULTS_H
#define TEST_SUPPORT_FAULTS_H

#include <stdbool.h>

/* Lets `successes` allocations through, and fails the next one. */
void test_fail_allocation(long successes);

/* Whether that allocation was reached. Later ones succeed either way. */
bool test_allocation_failed(void);

#endif
