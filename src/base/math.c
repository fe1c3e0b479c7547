#include "base/math.h"

#include <math.h>

/* Each constant in two parts, so that taking a multiple of it from an argument loses nothing. */
static const double LN2_HIGH = 0x1.62e42fefa39efp-1, LN2_LOW = 0x1.abc9e3b39803fp-56;
static const double HALF_PI_HIGH = 0x1.921fb54442d18p0, HALF_PI_LOW = 0x1.1a62633145c07p-54;

double rmt_exp(double x) {
    if (!(fabs(x) < 750)) return x < 0 ? 0 : x * INFINITY;
    double twos = rint(x / LN2_HIGH), rest = fma(-twos, LN2_LOW, fma(-twos, LN2_HIGH, x)), sum = 1;
    for (int n = 14; n > 0; n--) sum = 1 + sum * rest / n;
    return ldexp(sum, (int)twos);
}

double rmt_log(double x) {
    if (!(x > 0 && x < INFINITY)) return x == 0 ? -INFINITY : x > 0 ? x : NAN;
    int twos = 0;
    double rest = frexp(x, &twos);
    if (rest < 0.7071) {
        rest *= 2;
        twos--;
    }
    double s = (rest - 1) / (rest + 1), sum = 0; /* log(rest) = 2 atanh(s) */
    for (int n = 23; n > 0; n -= 2) sum = sum * s * s + 1.0 / n;
    return twos * LN2_HIGH + (2 * s * sum + twos * LN2_LOW);
}

/* sin(x + quarters * pi / 2), by the Taylor series of the sine or the cosine within an eighth of a turn. */
static double turned_sine(double x, unsigned quarters) {
    if (!(fabs(x) <= 0x1p30)) return NAN;
    double nearest = rint(x / HALF_PI_HIGH), rest = fma(-nearest, HALF_PI_LOW, fma(-nearest, HALF_PI_HIGH, x));
    quarters += (unsigned)(int)nearest;
    int is_sine = !(quarters & 1);
    double sum = 1;
    for (int n = 16 + is_sine; n > 1; n -= 2) sum = 1 - sum * (rest * rest / (n * (n - 1)));
    if (is_sine) sum *= rest;
    return quarters & 2 ? -sum : sum;
}

double rmt_sin(double x) { return turned_sine(x, 0); }
double rmt_cos(double x) { return turned_sine(x, 1); }
