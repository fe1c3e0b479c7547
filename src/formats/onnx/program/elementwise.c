/* ONNX's elementwise operators, activations and products. */
#include "formats/onnx/program/use.h"

#include <math.h>

static ramet_tensor *like(ramet_exec *exec, ramet_tensor *x, double value) { return rmt_scalar_like(exec, x, value); }

RMT_TRANSLATION(unary) { return use->row->unary(exec, x[0]); }

/* It also folds the operators that take any number of inputs. */
RMT_TRANSLATION(binary) {
    ramet_tensor *y = x[0];
    for (size_t i = 1; i < use->node->inputs.count; i++) y = use->row->binary(exec, y, x[i]);
    return y;
}

RMT_TRANSLATION(mean) {
    return ramet_divide(exec, binary(use, exec, x), like(exec, x[0], (double)use->node->inputs.count));
}

/* C's remainder, which has the sign of `a`. Floats go by magnitudes, which is exact. */
static ramet_tensor *truncated_rest(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    if (rmt_dtype_in(a->dtype, RAMET_FLOATS)) {
        ramet_tensor *rest = ramet_remainder(exec, ramet_abs(exec, a), ramet_abs(exec, b));
        return ramet_multiply(exec, ramet_sign(exec, a), rest);
    }
    ramet_tensor *rest = ramet_remainder(exec, a, b), *zero = like(exec, a, 0);
    ramet_tensor *differs = ramet_not_equal(exec, ramet_less(exec, a, zero), ramet_less(exec, b, zero));
    return ramet_where(exec, ramet_logical_and(exec, rest, differs), ramet_subtract(exec, rest, b), rest);
}

RMT_TRANSLATION(divide) {
    if (rmt_dtype_in(x[0]->dtype, RAMET_FLOATS)) return ramet_divide(exec, x[0], x[1]);
    return ramet_floor_divide(exec, ramet_subtract(exec, x[0], truncated_rest(exec, x[0], x[1])), x[1]);
}

RMT_TRANSLATION(modulo) {
    return (rmt_use_integer(use, "fmod", 0) ? truncated_rest : ramet_remainder)(exec, x[0], x[1]);
}
RMT_TRANSLATION(power) { return ramet_cast(exec, ramet_pow(exec, x[0], x[1]), x[0]->dtype); }
RMT_TRANSLATION(where) { return ramet_where(exec, x[0], x[1], x[2]); }
RMT_TRANSLATION(cast_like) { return ramet_cast(exec, x[0], x[1]->dtype); }

RMT_TRANSLATION(cast) {
    int64_t type = rmt_use_integer(use, "to", 0);
    ramet_dtype dtype = rmt_onnx_dtype((uint64_t)type);
    if (dtype == RAMET_DTYPE_COUNT) return rmt_use_unsupported(use, "element type %jd", (intmax_t)type);
    return ramet_cast(exec, x[0], dtype);
}

RMT_TRANSLATION(shift) {
    const char *direction = rmt_use_text(use, "direction", "");
    if (strcmp(direction, "LEFT") == 0) return ramet_bitwise_left_shift(exec, x[0], x[1]);
    if (strcmp(direction, "RIGHT") == 0) return ramet_bitwise_right_shift(exec, x[0], x[1]);
    return rmt_use_invalid(use, "attribute 'direction' is '%.50s'", direction);
}

/* Nothing equals NaN. */
RMT_TRANSLATION(is_infinite) {
    ramet_tensor *high = like(exec, x[0], rmt_use_integer(use, "detect_positive", 1) ? INFINITY : NAN);
    ramet_tensor *low = like(exec, x[0], rmt_use_integer(use, "detect_negative", 1) ? -INFINITY : NAN);
    return ramet_logical_or(exec, ramet_equal(exec, x[0], high), ramet_equal(exec, x[0], low));
}

RMT_TRANSLATION(clip) { return ramet_clip(exec, x[0], x[1], x[2]); }

RMT_TRANSLATION(leaky_relu) { return ramet_leaky_relu(exec, x[0], rmt_use_real(use, "alpha", 0.01F)); }
RMT_TRANSLATION(elu) { return ramet_elu(exec, x[0], rmt_use_real(use, "alpha", 1)); }
RMT_TRANSLATION(selu) {
    return rmt_scale(exec, ramet_elu(exec, x[0], rmt_use_real(use, "alpha", 1.6732632F)),
                     rmt_use_real(use, "gamma", 1.050701F));
}
RMT_TRANSLATION(celu) {
    double alpha = rmt_use_real(use, "alpha", 1);
    return rmt_scale(exec, ramet_elu(exec, rmt_scale(exec, x[0], 1 / alpha), 1), alpha);
}
RMT_TRANSLATION(prelu) {
    return ramet_where(exec, ramet_less(exec, x[0], like(exec, x[0], 0)), ramet_multiply(exec, x[0], x[1]), x[0]);
}
RMT_TRANSLATION(thresholded_relu) {
    ramet_tensor *passes = ramet_greater(exec, x[0], like(exec, x[0], rmt_use_real(use, "alpha", 1)));
    return ramet_where(exec, passes, x[0], like(exec, x[0], 0));
}
RMT_TRANSLATION(swish) {
    return ramet_multiply(exec, x[0], ramet_sigmoid(exec, rmt_scale(exec, x[0], rmt_use_real(use, "alpha", 1))));
}
RMT_TRANSLATION(mish) { return ramet_multiply(exec, x[0], ramet_tanh(exec, ramet_softplus(exec, x[0]))); }
RMT_TRANSLATION(softsign) {
    return ramet_divide(exec, x[0], ramet_add(exec, like(exec, x[0], 1), ramet_abs(exec, x[0])));
}

static ramet_tensor *ramp(ramet_exec *exec, ramet_tensor *x, double slope, double offset) {
    return ramet_clip(exec, ramet_add(exec, rmt_scale(exec, x, slope), like(exec, x, offset)), like(exec, x, 0),
                      like(exec, x, 1));
}
RMT_TRANSLATION(hard_sigmoid) {
    return ramp(exec, x[0], rmt_use_real(use, "alpha", 0.2F), rmt_use_real(use, "beta", 0.5));
}
RMT_TRANSLATION(hard_swish) { return ramet_multiply(exec, x[0], ramp(exec, x[0], 1.0 / 6, 0.5)); }

RMT_TRANSLATION(gelu) {
    const char *approximation = rmt_use_text(use, "approximate", "none");
    if (strcmp(approximation, "none") == 0) return ramet_gelu(exec, x[0]);
    if (strcmp(approximation, "tanh") == 0) return ramet_gelu_tanh(exec, x[0]);
    return rmt_use_invalid(use, "attribute 'approximate' is '%.50s'", approximation);
}

static ramet_tensor *scaled(const rmt_onnx_use *use, ramet_tensor *x, const char *name) {
    double factor = rmt_use_real(use, name, 1);
    if (factor == 1) return x;
    if (x && !rmt_dtype_in(x->dtype, RAMET_FLOATS)) return rmt_use_unsupported(use, "attribute '%s' on integers", name);
    return rmt_scale(use->exec, x, factor);
}

RMT_TRANSLATION(gemm) {
    ramet_tensor *a = rmt_use_integer(use, "transA", 0) ? ramet_matrix_transpose(exec, x[0]) : x[0];
    ramet_tensor *b = rmt_use_integer(use, "transB", 0) ? ramet_matrix_transpose(exec, x[1]) : x[1];
    ramet_tensor *y = scaled(use, ramet_matmul(exec, a, b), "alpha");
    return x[2] ? ramet_add(exec, y, scaled(use, x[2], "beta")) : y;
}

RMT_TRANSLATION(einsum) { return ramet_einsum(exec, rmt_use_text(use, "equation", ""), x, use->node->inputs.count); }

/* clang-format off */
#define UNARY(name, op) RMT_ROW(name, "v", "", unary, .unary = ramet_##op)
#define BINARY(name, op) RMT_ROW(name, "vv", "", binary, .binary = ramet_##op)
const rmt_onnx_row rmt_onnx_elementwise_rows[] = {
    UNARY(Abs, abs), UNARY(Acos, acos), UNARY(Acosh, acosh), UNARY(Asin, asin), UNARY(Asinh, asinh), UNARY(Atan, atan),
    UNARY(Atanh, atanh), UNARY(BitwiseNot, bitwise_invert), UNARY(Ceil, ceil), UNARY(Cos, cos), UNARY(Cosh, cosh),
    UNARY(Erf, erf), UNARY(Exp, exp), UNARY(Expm1, expm1), UNARY(Floor, floor), UNARY(IsNaN, isnan), UNARY(Log, log),
    UNARY(Log1p, log1p), UNARY(Neg, negative), UNARY(Not, logical_not), UNARY(Reciprocal, reciprocal),
    UNARY(Relu, relu), UNARY(Round, round), UNARY(Sigmoid, sigmoid), UNARY(Sign, sign), UNARY(Sin, sin),
    UNARY(Sinh, sinh), UNARY(Softplus, softplus), UNARY(Sqrt, sqrt), UNARY(Tan, tan), UNARY(Tanh, tanh),

    BINARY(Add, add), BINARY(And, logical_and), BINARY(BitwiseAnd, bitwise_and), BINARY(BitwiseOr, bitwise_or),
    BINARY(BitwiseXor, bitwise_xor), BINARY(Equal, equal), BINARY(Greater, greater),
    BINARY(GreaterOrEqual, greater_equal), BINARY(Less, less), BINARY(LessOrEqual, less_equal), BINARY(MatMul, matmul),
    BINARY(Mul, multiply), BINARY(Or, logical_or), BINARY(Sub, subtract), BINARY(Xor, logical_xor),

    RMT_ROW(BitShift, "vv", "direction", shift),
    RMT_ROW(Cast, "v", "to saturate round_mode", cast), /* The last two concern only types that we lack. */
    RMT_ROW(CastLike, "vs", "saturate round_mode", cast_like),
    RMT_ROW(Celu, "v", "alpha", celu),
    RMT_ROW(Clip, "vVV", "", clip),
    RMT_ROW(Div, "vv", "", divide),
    RMT_ROW(Einsum, "*", "equation", einsum),
    RMT_ROW(Elu, "v", "alpha", elu),
    RMT_ROW(Gelu, "v", "approximate", gelu),
    RMT_ROW(Gemm, "vvV", "alpha beta transA transB", gemm),
    RMT_ROW(HardSigmoid, "v", "alpha beta", hard_sigmoid),
    RMT_ROW(HardSwish, "v", "", hard_swish),
    RMT_ROW(Identity, "v", "", binary),
    RMT_ROW(IsInf, "v", "detect_negative detect_positive", is_infinite),
    RMT_ROW(LeakyRelu, "v", "alpha", leaky_relu),
    RMT_ROW(Max, "*", "", binary, .binary = ramet_maximum),
    RMT_ROW(Mean, "*", "", mean, .binary = ramet_add),
    RMT_ROW(Min, "*", "", binary, .binary = ramet_minimum),
    RMT_ROW(Mish, "v", "", mish),
    RMT_ROW(Mod, "vv", "fmod", modulo),
    RMT_ROW(Pow, "vv", "", power),
    RMT_ROW(PRelu, "vv", "", prelu, .since = 7),
    RMT_ROW(Selu, "v", "alpha gamma", selu, .since = 6),
    RMT_ROW(Softsign, "v", "", softsign),
    RMT_ROW(Sum, "*", "", binary, .binary = ramet_add),
    RMT_ROW(Swish, "v", "alpha", swish),
    RMT_ROW(ThresholdedRelu, "v", "alpha", thresholded_relu),
    RMT_ROW(Where, "vvv", "", where),
    {0},
};
/* clang-format on */
