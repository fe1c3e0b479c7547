/* Elementary functions, real and complex. */
#include "tensor/call.h"
#include "tensor/families/elementwise.h"

static ramet_tensor *one_plus(ramet_exec *exec, ramet_tensor *x) {
    return ramet_add(exec, rmt_scalar_like(exec, x, 1), x);
}
static ramet_tensor *one_minus(ramet_exec *exec, ramet_tensor *x) {
    return ramet_subtract(exec, rmt_scalar_like(exec, x, 1), x);
}

/* The root of 1 - x^2, which is exactly 0 at the ends. For a complex x, only the angle knows its side of the cut. */
static ramet_tensor *other_leg(ramet_exec *exec, ramet_tensor *x, ramet_tensor *angle,
                               ramet_tensor *(*leg)(ramet_exec *, ramet_tensor *)) {
    if (rmt_is_complex(x)) return leg(exec, angle);
    return ramet_sqrt(exec, ramet_multiply(exec, one_minus(exec, x), one_plus(exec, x)));
}

/* A row for loops named function_<name>. The arguments after `gradient` are further fields of its sample. */
#define HOLOMORPHIC_ROW(id, name, gradient, ...)                                                                       \
    RMT_DERIVATIVE(name##_derivative, gradient)                                                                        \
    RMT_DEFINE_OP(id, #name, 1, 1, RMT_ELEMENTWISE(RAMET_INEXACT, rmt_shape_same, RMT_FOR_INEXACT(function_##name)),   \
                  .derivative = name##_derivative, .sample = {"4", __VA_ARGS__})
#define HOLOMORPHIC(id, name, gradient, from, to)                                                                      \
    RMT_INEXACT_LOOPS(1, function_##name, name(a))                                                                     \
    HOLOMORPHIC_ROW(id, name, gradient, .low = (from), .high = (to))
#define TIMES(slope) rmt_chain(exec, g, slope)
#define OVER(inverse) rmt_chain_inverse(exec, g, inverse)

HOLOMORPHIC(RMT_OP_SQRT, sqrt, OVER(rmt_scale(exec, y, 2)), 0.5, 2);
HOLOMORPHIC(RMT_OP_EXP, exp, TIMES(y), -1, 1);
HOLOMORPHIC(RMT_OP_LOG, log, OVER(x[0]), 0.5, 2);
HOLOMORPHIC(RMT_OP_SIN, sin, TIMES(ramet_cos(exec, x[0])), -1, 1);
HOLOMORPHIC(RMT_OP_COS, cos, TIMES(ramet_negative(exec, ramet_sin(exec, x[0]))), -1, 1);
HOLOMORPHIC(RMT_OP_TAN, tan, TIMES(one_plus(exec, ramet_square(exec, y))), -1, 1);
HOLOMORPHIC(RMT_OP_ASIN, asin, OVER(other_leg(exec, x[0], y, ramet_cos)), -0.8, 0.8);
HOLOMORPHIC(RMT_OP_ACOS, acos, OVER(ramet_negative(exec, other_leg(exec, x[0], y, ramet_sin))), -0.8, 0.8);
HOLOMORPHIC(RMT_OP_ATAN, atan, OVER(one_plus(exec, ramet_square(exec, x[0]))), -0.8, 0.8);
HOLOMORPHIC(RMT_OP_SINH, sinh, TIMES(ramet_cosh(exec, x[0])), -1, 1);
HOLOMORPHIC(RMT_OP_COSH, cosh, TIMES(ramet_sinh(exec, x[0])), -1, 1);
HOLOMORPHIC(RMT_OP_TANH, tanh, TIMES(one_minus(exec, ramet_square(exec, y))), -1, 1);
HOLOMORPHIC(RMT_OP_ASINH, asinh, OVER(ramet_cosh(exec, y)), -0.8, 0.8);
HOLOMORPHIC(RMT_OP_ACOSH, acosh, OVER(ramet_sinh(exec, y)), 1.5, 3);
HOLOMORPHIC(RMT_OP_ATANH, atanh, OVER(one_minus(exec, ramet_square(exec, x[0]))), -0.8, 0.8);

/* The complex forms keep their precision near zero. */
RMT_FLOAT_LOOPS(1, function_expm1, expm1(a))
RMT_COMPLEX_LOOPS(1, function_expm1, fabs(a) < 1 ? 2 * exp(a / 2) * sinh(a / 2) : exp(a) - 1)
HOLOMORPHIC_ROW(RMT_OP_EXPM1, expm1, TIMES(ramet_exp(exec, x[0])), .low = -1, .high = 1);
RMT_FLOAT_LOOPS(1, function_log1p, log1p(a))
/* clang would make a whole 1 complex, and the sum would lose the sign of an imaginary zero. */
RMT_COMPLEX_LOOPS(1, function_log1p, fabs(a) < 0.5F ? 2 * atanh(a / (2 + a)) : log(1.0F + a))
HOLOMORPHIC_ROW(RMT_OP_LOG1P, log1p, OVER(one_plus(exec, x[0])), .low = -0.5, .high = 1);

RMT_FLOAT_LOOPS(1, function_log2, log2(a))
RMT_COMPLEX_LOOPS(1, function_log2, log(a) / M_LN2)
HOLOMORPHIC_ROW(RMT_OP_LOG2, log2, OVER(rmt_scale(exec, x[0], M_LN2)), .low = 0.5, .high = 2);
RMT_FLOAT_LOOPS(1, function_log10, log10(a))
RMT_COMPLEX_LOOPS(1, function_log10, log(a) / M_LN10)
HOLOMORPHIC_ROW(RMT_OP_LOG10, log10, OVER(rmt_scale(exec, x[0], M_LN10)), .low = 0.5, .high = 2);

#define REAL(name) RMT_ELEMENTWISE(RAMET_FLOATS, rmt_shape_same, RMT_FOR_FLOATS(name))

RMT_FLOAT_LOOPS(1, sigmoid, 1 / (1 + exp(-a)))
RMT_DERIVATIVE(sigmoid_derivative, TIMES(ramet_multiply(exec, y, one_minus(exec, y))))
RMT_DEFINE_OP(RMT_OP_SIGMOID, "sigmoid", 1, 1, REAL(sigmoid), .derivative = sigmoid_derivative, .sample = {"4"});

RMT_FLOAT_LOOPS(1, error, erf(a))
RMT_DERIVATIVE(erf_derivative,
               TIMES(rmt_scale(exec, ramet_exp(exec, ramet_negative(exec, ramet_square(exec, x[0]))), M_2_SQRTPI)))
RMT_DEFINE_OP(RMT_OP_ERF, "erf", 1, 1, REAL(error), .derivative = erf_derivative, .sample = {"4"});

RMT_FLOAT_LOOPS(2, angle, atan2(a, b))
/* Divides by the radius twice, since its square may be out of range. */
static ramet_tensor *angle_slope(ramet_exec *exec, ramet_tensor *side, ramet_tensor *const *x) {
    ramet_tensor *radius = rmt_unless_zero(exec, ramet_hypot(exec, x[0], x[1]));
    return ramet_divide(exec, ramet_divide(exec, side, radius), radius);
}
RMT_DERIVATIVE(angle_derivative, TIMES(angle_slope(exec, index ? ramet_negative(exec, x[0]) : x[1], x)))
RMT_DEFINE_OP(RMT_OP_ATAN2, "atan2", 2, 2, REAL(angle), .derivative = angle_derivative,
              .sample = {"2x3 3", .low = 0.5, .high = 2});

RMT_FLOAT_LOOPS(2, length, hypot(a, b))
RMT_DERIVATIVE(length_derivative,
               TIMES(ramet_divide(exec, x[index], ramet_where(exec, y, y, rmt_scalar_like(exec, y, 1)))))
RMT_DEFINE_OP(RMT_OP_HYPOT, "hypot", 2, 2, REAL(length), .derivative = length_derivative, .sample = {"2x3 3"});

RMT_LOOP(1, whole, u64, u64, a)
RMT_DERIVATIVE(zero_derivative, NULL)
#define ROUNDING(id, name)                                                                                             \
    RMT_FLOAT_LOOPS(1, to_##name, name(a))                                                                             \
    RMT_DEFINE_OP(id, #name, 1, 1,                                                                                     \
                  RMT_ELEMENTWISE(RAMET_REALS, rmt_shape_same, RMT_FOR_FLOATS(to_##name), RMT_FOR_WRAPPING(whole)),    \
                  .derivative = zero_derivative, .sample = {"4"})
ROUNDING(RMT_OP_FLOOR, floor);
ROUNDING(RMT_OP_CEIL, ceil);
ROUNDING(RMT_OP_TRUNC, trunc);

RMT_FLOAT_LOOPS(1, nearest, nearbyint(a))
RMT_COMPLEX_LOOPS(1, nearest, __builtin_complex(nearbyint(creal(a)), nearbyint(cimag(a))))
RMT_DEFINE_OP(RMT_OP_ROUND, "round", 1, 1,
              RMT_ELEMENTWISE(RAMET_NUMBERS, rmt_shape_same, RMT_FOR_INEXACT(nearest), RMT_FOR_WRAPPING(whole)),
              .derivative = zero_derivative, .sample = {"4"});
