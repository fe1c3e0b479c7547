/* What each elementwise primitive gives, in each arithmetic. A truth is 0 or 1. */
#ifndef RMT_DEVICES_CUDA_TENSOR_FUNCTIONS_CUH
#define RMT_DEVICES_CUDA_TENSOR_FUNCTIONS_CUH

#include "devices/cuda/tensor/elements.cuh"

#define GIVES(name, ...)                                                                                               \
    case RMT_PRIMITIVE_##name: return __VA_ARGS__

namespace {

/* Whether C's division, which left `left`, rounded up where Python's rounds down. */
template <typename T> __device__ inline bool rounded_up(T left, T divisor) {
    return left != 0 && (left < 0) != (divisor < 0);
}

/* floor(a / b) would be one too many where the division rounds up to a whole number. */
SHARED_CODE double floored(double a, double b, bool wants_rest) {
    double left = fmod(a, b);
    if (wants_rest) return left == 0 ? copysign(0.0, b) : rounded_up(left, b) ? left + b : left;
    if (b == 0) return a / b;
    double whole = rint((a - left) / b) - rounded_up(left, b);
    return whole == 0 ? copysign(0.0, a / b) : whole;
}

/* A NaN wins. */
template <typename T> __device__ inline T extreme(T a, T b, bool is_most) {
    return (is_most ? a > b : a < b) || a != a ? a : b; /* NOLINT(misc-redundant-expression) */
}

template <typename T> __device__ inline T apply(rmt_primitive primitive, T a, T b, ramet_dtype) {
    switch (primitive) {
        GIVES(ADD, a + b);
        GIVES(SUBTRACT, a - b);
        GIVES(MUL, (a * b));
        GIVES(DIVIDE, a / b);
        GIVES(POW, pow(a, b));
        GIVES(MAXIMUM, extreme(a, b, true));
        GIVES(MINIMUM, extreme(a, b, false));
        GIVES(ATAN2, atan2(a, b));
        GIVES(HYPOT, hypot(a, b));
        GIVES(FLOOR_DIVIDE, T(floored(a, b, false)));
        GIVES(REMAINDER, T(floored(a, b, true)));
        GIVES(EQUAL, a == b);
        GIVES(NOT_EQUAL, a != b);
        GIVES(LESS, a < b);
        GIVES(LESS_EQUAL, a <= b);
        GIVES(GREATER, a > b);
        GIVES(GREATER_EQUAL, a >= b);
        GIVES(NEGATIVE, -a);
        GIVES(ABS, fabs(a));
        GIVES(SIGN, a > 0 ? T(1) : a < 0 ? T(-1) : a);
        GIVES(SQUARE, (a * a));
        GIVES(RECIPROCAL, 1 / a);
        GIVES(IMAG, 0);
        GIVES(SQRT, sqrt(a));
        GIVES(EXP, exp(a));
        GIVES(EXPM1, expm1(a));
        GIVES(LOG, log(a));
        GIVES(LOG1P, log1p(a));
        GIVES(LOG2, log2(a));
        GIVES(LOG10, log10(a));
        GIVES(SIN, sin(a));
        GIVES(COS, cos(a));
        GIVES(TAN, tan(a));
        GIVES(ASIN, asin(a));
        GIVES(ACOS, acos(a));
        GIVES(ATAN, atan(a));
        GIVES(SINH, sinh(a));
        GIVES(COSH, cosh(a));
        GIVES(TANH, tanh(a));
        GIVES(ASINH, asinh(a));
        GIVES(ACOSH, acosh(a));
        GIVES(ATANH, atanh(a));
        GIVES(ERF, erf(a));
        GIVES(SIGMOID, 1 / (1 + exp(-a)));
        GIVES(FLOOR, floor(a));
        GIVES(CEIL, ceil(a));
        GIVES(TRUNC, trunc(a));
        GIVES(ROUND, rint(a));
        GIVES(ISNAN, a != a);
        GIVES(ISINF, bool(isinf(a)));
        GIVES(ISFINITE, bool(isfinite(a)));
    default: return a; /* REAL, CONJ and CAST. */
    }
}

/* A result that is real is the real part. */
__device__ inline complex apply(rmt_primitive primitive, complex a, complex b, ramet_dtype) {
    const complex one = {1, 0};
    switch (primitive) {
        GIVES(ADD, a + b);
        GIVES(SUBTRACT, a - b);
        GIVES(MUL, (a * b));
        GIVES(DIVIDE, a / b);
        GIVES(POW, complex_power(a, b));
        GIVES(EQUAL, {double(a == b), 0});
        GIVES(NOT_EQUAL, {double(!(a == b)), 0});
        GIVES(NEGATIVE, {-a.re, -a.im});
        GIVES(ABS, {modulus(a), 0});
        GIVES(SQUARE, (a * a));
        GIVES(RECIPROCAL, one / a);
        GIVES(CONJ, {a.re, -a.im});
        GIVES(IMAG, swapped(a));
        GIVES(SQRT, complex_sqrt(a));
        GIVES(EXP, complex_exp(a));
        GIVES(EXPM1, modulus(a) < 1 ? complex_exp(a * 0.5) * hyperbolic(a * 0.5, true) * 2 : complex_exp(a) - one);
        GIVES(LOG, complex_log(a));
        GIVES(LOG1P, modulus(a) < 0.5 ? complex_atanh(a / complex{2 + a.re, a.im}) * 2 : complex_log({1 + a.re, a.im}));
        GIVES(LOG2, complex_log(a) / M_LN2);
        GIVES(LOG10, complex_log(a) / M_LN10);
        GIVES(SIN, swapped(hyperbolic(swapped(a), true)));
        GIVES(COS, hyperbolic({-a.im, a.re}, false));
        GIVES(TAN, swapped(complex_tanh(swapped(a))));
        GIVES(ASIN, arc(a, true));
        GIVES(ACOS, arc(a, false));
        GIVES(ATAN, swapped(complex_atanh(swapped(a))));
        GIVES(SINH, hyperbolic(a, true));
        GIVES(COSH, hyperbolic(a, false));
        GIVES(TANH, complex_tanh(a));
        GIVES(ASINH, swapped(arc(swapped(a), true)));
        GIVES(ATANH, complex_atanh(a));
        GIVES(ROUND, {rint(a.re), rint(a.im)});
        GIVES(ISNAN, {double(a.re != a.re || a.im != a.im), 0});
        GIVES(ISINF, {double(is_infinite(a)), 0});
        GIVES(ISFINITE, {double(is_finite(a)), 0});
    case RMT_PRIMITIVE_ACOSH: b = arc(a, false); return {fabs(b.im), copysign(b.re, a.im)};
    case RMT_PRIMITIVE_SIGN: b.re = modulus(a); return b.re == 0 ? a : a / b.re;
    default: return a; /* REAL. */
    }
}

__device__ inline bool is_less(integer a, integer b, bool is_signed) {
    return is_signed ? int64_t(a) < int64_t(b) : a < b;
}

/* Dividing by 0 gives 0. */
__device__ inline integer floored(integer a, integer b, bool is_signed, bool wants_rest) {
    if (!b) return 0;
    bool is_a_negative = is_less(a, 0, is_signed), is_b_negative = is_less(b, 0, is_signed);
    integer top = is_a_negative ? -a : a, bottom = is_b_negative ? -b : b, whole = top / bottom;
    if (is_a_negative != is_b_negative) whole = -whole - (whole * bottom != top);
    return wants_rest ? a - whole * b : whole;
}

__device__ inline integer whole_power(integer base, integer exponent, bool is_signed) {
    if (is_less(exponent, 0, is_signed) && base != 1 && base != ~integer(0)) return 0;
    integer result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

__device__ inline integer apply(rmt_primitive primitive, integer a, integer b, ramet_dtype dtype) {
    bool is_signed = is_in(dtype, RAMET_SIGNED);
    switch (primitive) {
        GIVES(ADD, a + b);
        GIVES(SUBTRACT, a - b);
        GIVES(MUL, (a * b));
        GIVES(POW, whole_power(a, b, is_signed));
        GIVES(MAXIMUM, is_less(a, b, is_signed) ? b : a);
        GIVES(MINIMUM, is_less(a, b, is_signed) ? a : b);
        GIVES(EQUAL, a == b);
        GIVES(NOT_EQUAL, a != b);
        GIVES(LESS, is_less(a, b, is_signed));
        GIVES(LESS_EQUAL, !is_less(b, a, is_signed));
        GIVES(GREATER, is_less(b, a, is_signed));
        GIVES(GREATER_EQUAL, !is_less(a, b, is_signed));
        GIVES(LOGICAL_AND, (a && b));
        GIVES(LOGICAL_OR, a || b);
        GIVES(LOGICAL_XOR, !a != !b);
        GIVES(LOGICAL_NOT, !a);
        GIVES(BITWISE_AND, (a & b));
        GIVES(BITWISE_OR, a | b);
        GIVES(BITWISE_XOR, a ^ b);
        GIVES(BITWISE_INVERT, dtype == RAMET_BOOL ? !a : ~a);
        GIVES(LEFT_SHIFT, b < 64 ? a << b : 0);
        GIVES(RIGHT_SHIFT, is_signed ? integer(int64_t(a) >> (b < 64 ? b : 63)) : b < 64 ? a >> b : 0);
        GIVES(NEGATIVE, -a);
        GIVES(ABS, is_less(a, 0, is_signed) ? -a : a);
        GIVES(SIGN, is_less(a, 0, is_signed) ? ~integer(0) : a != 0);
        GIVES(SQUARE, (a * a));
        GIVES(IMAG, 0);
    case RMT_PRIMITIVE_FLOOR_DIVIDE:
    case RMT_PRIMITIVE_REMAINDER: return floored(a, b, is_signed, primitive == RMT_PRIMITIVE_REMAINDER);
    default: return a; /* REAL, CONJ and the roundings. */
    }
}

} // namespace

#endif
