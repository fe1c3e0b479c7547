/* Elementary functions that give the same bits on every machine, which libm's do not: one ulp in a rotary table is
 * enough to change a top token. They use IEEE arithmetic alone, and are good to a few ulps of a double. */
#ifndef RMT_BASE_MATH_H
#define RMT_BASE_MATH_H

#include <fenv.h>

double rmt_exp(double x);
double rmt_log(double x);
/* For |x| up to 2^30. */
double rmt_sin(double x);
double rmt_cos(double x);

/* Puts this thread in the default rounding and denormal modes, whatever the host program chose, and back. */
static inline fenv_t rmt_float_modes_enter(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}
static inline void rmt_float_modes_leave(const fenv_t *saved) { fesetenv(saved); }

#endif
