/* Bitwise ops, and division with a remainder. */
#include "tensor/families/elementwise.h"

#define BITWISE(id, name, inputs, of_words, of_truths)                                                                 \
    RMT_LOOP(inputs, name, u64, u64, of_words)                                                                         \
    RMT_LOOP(inputs, name, b8, b8, of_truths)                                                                          \
    RMT_DEFINE_OP(id, #name, inputs, inputs,                                                                           \
                  RMT_ELEMENTWISE(RAMET_INTEGERS | RAMET_TYPE(RAMET_BOOL), rmt_shape_same,                             \
                                  RMT_FOR_WRAPPING(name), [RAMET_BOOL] = name##_b8),                                   \
                  .is_flat = true)
BITWISE(RMT_OP_BITWISE_AND, bitwise_and, 2, (a & b), (a && b));
BITWISE(RMT_OP_BITWISE_OR, bitwise_or, 2, a | b, a || b);
BITWISE(RMT_OP_BITWISE_XOR, bitwise_xor, 2, a ^ b, !a != !b);
BITWISE(RMT_OP_BITWISE_INVERT, bitwise_invert, 1, ~a, !a);

/* A count that is negative or too large shifts every bit out. */
RMT_LOOP(2, left, u64, u64, b < 64 ? a << b : 0)
RMT_DEFINE_OP(RMT_OP_LEFT_SHIFT, "bitwise_left_shift", 2, 2,
              RMT_ELEMENTWISE(RAMET_INTEGERS, rmt_shape_same, RMT_FOR_WRAPPING(left)), .is_flat = true);
RMT_LOOP(2, right, u64, u64, b < 64 ? a >> b : 0)
RMT_LOOP(2, right, i64, i64, a >> ((uint64_t)b < 64 ? b : 63))
RMT_DEFINE_OP(RMT_OP_RIGHT_SHIFT, "bitwise_right_shift", 2, 2,
              RMT_ELEMENTWISE(RAMET_INTEGERS, rmt_shape_same, RMT_FOR_INTEGERS(right)), .is_flat = true);

/* Whether C's division, which left `rest`, rounded up where Python's rounds down. */
#define ROUNDED_UP(rest, divisor) ((rest) != 0 && ((rest) < 0) != ((divisor) < 0))

static double floored_rest(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : ROUNDED_UP(rest, b) ? rest + b : rest;
}

/* floor(a / b) would be one too many where the division rounds up to a whole number. */
static double floored_quotient(double a, double b) {
    if (b == 0) return a / b;
    double rest = fmod(a, b), quotient = nearbyint((a - rest) / b) - ROUNDED_UP(rest, b);
    return quotient == 0 ? copysign(0.0, a / b) : quotient;
}

#define DIVISION(name) RMT_ELEMENTWISE(RAMET_REALS, rmt_shape_same, RMT_FOR_FLOATS(name), RMT_FOR_INTEGERS(name))

/* The processor traps on a divisor of 0, and on the least integer over -1. */
RMT_FLOAT_LOOPS(2, quotient, floored_quotient(a, b))
RMT_LOOP(2, quotient, u64, u64, b ? a / b : 0)
RMT_LOOP(2, quotient, i64, i64, !b ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b - ROUNDED_UP(a % b, b))
RMT_DERIVATIVE(quotient_derivative, NULL)
RMT_DEFINE_OP(RMT_OP_FLOOR_DIVIDE, "floor_divide", 2, 2, DIVISION(quotient), .derivative = quotient_derivative,
              .sample = {"2x3 3"});

RMT_FLOAT_LOOPS(2, rest, floored_rest(a, b))
RMT_LOOP(2, rest, u64, u64, b ? a % b : 0)
RMT_LOOP(2, rest, i64, i64, !b || b == -1 ? 0 : a % b + (ROUNDED_UP(a % b, b) ? b : 0))
RMT_DERIVATIVE(rest_derivative,
               index ? ramet_multiply(exec, ramet_negative(exec, g), ramet_floor_divide(exec, x[0], x[1])) : g)
RMT_DEFINE_OP(RMT_OP_REMAINDER, "remainder", 2, 2, DIVISION(rest), .derivative = rest_derivative, .sample = {"2x3 3"});
