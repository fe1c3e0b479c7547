/* What elementwise ops share: promotion, shape rules, the kernel and their public functions. */
#include "tensor/families/elementwise.h"

static ramet_dtype last_type(const ramet_call *call) { return call->inputs[call->input_count - 1]->dtype; }

static ramet_status give(ramet_call *call, ramet_dtype dtype) {
    rmt_broadcast_result(call, dtype, 0, 0);
    return call->exec->status;
}

ramet_status rmt_shape_same(ramet_call *call) { return give(call, last_type(call)); }
ramet_status rmt_shape_bool(ramet_call *call) { return give(call, RAMET_BOOL); }
ramet_status rmt_shape_real(ramet_call *call) { return give(call, rmt_real_dtype(last_type(call))); }
ramet_status rmt_shape_complex(ramet_call *call) { return give(call, ramet_promote(last_type(call), RAMET_C64)); }

ramet_status rmt_run_elementwise(ramet_call *call) {
    const ramet_tensor *operands[RMT_MAX_OPERANDS];
    operands[0] = call->results[0];
    for (size_t i = 0; i < call->input_count; i++) operands[i + 1] = call->inputs[i];
    rmt_iterate(call->exec, operands, call->input_count + 1, 1, call->op->loops[last_type(call)], NULL);
    return RAMET_OK;
}

ramet_tensor *rmt_scalar_like(ramet_exec *exec, ramet_tensor *x, double value) {
    return ramet_scalar(exec, x ? x->dtype : RAMET_F64, value);
}
ramet_tensor *rmt_scale(ramet_exec *exec, ramet_tensor *x, double factor) {
    return ramet_multiply(exec, x, rmt_scalar_like(exec, x, factor));
}
ramet_tensor *rmt_chain(ramet_exec *exec, ramet_tensor *g, ramet_tensor *slope) {
    return ramet_multiply(exec, g, ramet_conj(exec, slope));
}
ramet_tensor *rmt_chain_inverse(ramet_exec *exec, ramet_tensor *g, ramet_tensor *inverse) {
    return ramet_divide(exec, g, ramet_conj(exec, inverse));
}

/* No type holds both a u64 and a signed integer. They compare as u64, but a negative one compares as it does with 0. */
static ramet_tensor *compare_mixed_signs(ramet_exec *exec, rmt_op op, ramet_tensor *out, ramet_tensor **inputs) {
    size_t scope = ramet_scope_begin(exec), side = inputs[0]->dtype == RAMET_U64;
    ramet_tensor *as_unsigned = rmt_apply_into(
        exec, op, NULL,
        (ramet_tensor *[]){ramet_cast(exec, inputs[0], RAMET_U64), ramet_cast(exec, inputs[1], RAMET_U64)}, 2);
    inputs[!side] = rmt_scalar_like(exec, inputs[side], 0);
    ramet_tensor *choices[] = {ramet_less(exec, inputs[side], inputs[!side]), rmt_apply_into(exec, op, NULL, inputs, 2),
                               as_unsigned};
    return rmt_scope_end_into(exec, scope, rmt_apply_into(exec, RMT_OP_WHERE, out, choices, 3), out);
}

static ramet_tensor *promote_and_apply(ramet_exec *exec, rmt_op op, ramet_tensor *out, ramet_tensor **inputs,
                                       size_t count) {
    if (!rmt_ready(exec, op->name, inputs, count)) return NULL;
    ramet_dtype first = inputs[0]->dtype, last = inputs[count - 1]->dtype;
    ramet_dtype dtype = rmt_elementwise_type(op, ramet_promote(first, last));
    if (!out && (op == RMT_OP_CONJ || op == RMT_OP_REAL) && !rmt_is_complex(inputs[0])) return inputs[0];
    if (dtype == first && dtype == last) return rmt_apply_into(exec, op, out, inputs, count);
    if (count == 2 && op->shape == rmt_shape_bool && dtype == RAMET_F64 && rmt_dtype_in(first, RAMET_INTEGERS) &&
        rmt_dtype_in(last, RAMET_INTEGERS))
        return compare_mixed_signs(exec, op, out, inputs);
    size_t scope = ramet_scope_begin(exec);
    for (size_t i = 0; i < count; i++) inputs[i] = ramet_cast(exec, inputs[i], dtype);
    return rmt_scope_end_into(exec, scope, rmt_apply_into(exec, op, out, inputs, count), out);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are definitions, not products. */
#define UNARY(name, op)                                                                                                \
    ramet_tensor *ramet_##name(ramet_exec *exec, ramet_tensor *x) { return promote_and_apply(exec, op, NULL, &x, 1); } \
    ramet_tensor *ramet_##name##_into(ramet_exec *exec, ramet_tensor *out, ramet_tensor *x) {                          \
        return rmt_ready(exec, #name, &out, 1) ? promote_and_apply(exec, op, out, &x, 1) : NULL;                       \
    }
#define BINARY(name, op)                                                                                               \
    ramet_tensor *ramet_##name(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {                                   \
        return promote_and_apply(exec, op, NULL, (ramet_tensor *[]){a, b}, 2);                                         \
    }                                                                                                                  \
    ramet_tensor *ramet_##name##_into(ramet_exec *exec, ramet_tensor *out, ramet_tensor *a, ramet_tensor *b) {         \
        return rmt_ready(exec, #name, &out, 1) ? promote_and_apply(exec, op, out, (ramet_tensor *[]){a, b}, 2) : NULL; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

UNARY(negative, RMT_OP_NEGATIVE)
UNARY(abs, RMT_OP_ABS)
UNARY(sign, RMT_OP_SIGN)
UNARY(square, RMT_OP_SQUARE)
UNARY(reciprocal, RMT_OP_RECIPROCAL)
UNARY(sqrt, RMT_OP_SQRT)
UNARY(exp, RMT_OP_EXP)
UNARY(expm1, RMT_OP_EXPM1)
UNARY(log, RMT_OP_LOG)
UNARY(log1p, RMT_OP_LOG1P)
UNARY(sin, RMT_OP_SIN)
UNARY(cos, RMT_OP_COS)
UNARY(tan, RMT_OP_TAN)
UNARY(asin, RMT_OP_ASIN)
UNARY(acos, RMT_OP_ACOS)
UNARY(atan, RMT_OP_ATAN)
UNARY(sinh, RMT_OP_SINH)
UNARY(cosh, RMT_OP_COSH)
UNARY(tanh, RMT_OP_TANH)
UNARY(asinh, RMT_OP_ASINH)
UNARY(acosh, RMT_OP_ACOSH)
UNARY(atanh, RMT_OP_ATANH)
UNARY(erf, RMT_OP_ERF)
UNARY(sigmoid, RMT_OP_SIGMOID)
UNARY(floor, RMT_OP_FLOOR)
UNARY(ceil, RMT_OP_CEIL)
UNARY(trunc, RMT_OP_TRUNC)
UNARY(round, RMT_OP_ROUND)
UNARY(conj, RMT_OP_CONJ)
UNARY(real, RMT_OP_REAL)
UNARY(imag, RMT_OP_IMAG)
UNARY(isnan, RMT_OP_ISNAN)
UNARY(isinf, RMT_OP_ISINF)
UNARY(isfinite, RMT_OP_ISFINITE)
UNARY(logical_not, RMT_OP_LOGICAL_NOT)
UNARY(log2, RMT_OP_LOG2)
UNARY(log10, RMT_OP_LOG10)
UNARY(bitwise_invert, RMT_OP_BITWISE_INVERT)

BINARY(add, RMT_OP_ADD)
BINARY(subtract, RMT_OP_SUBTRACT)
BINARY(multiply, RMT_OP_MUL)
BINARY(divide, RMT_OP_DIVIDE)
BINARY(pow, RMT_OP_POW)
BINARY(maximum, RMT_OP_MAXIMUM)
BINARY(minimum, RMT_OP_MINIMUM)
BINARY(atan2, RMT_OP_ATAN2)
BINARY(make_complex, RMT_OP_MAKE_COMPLEX)
BINARY(equal, RMT_OP_EQUAL)
BINARY(not_equal, RMT_OP_NOT_EQUAL)
BINARY(less, RMT_OP_LESS)
BINARY(less_equal, RMT_OP_LESS_EQUAL)
BINARY(greater, RMT_OP_GREATER)
BINARY(greater_equal, RMT_OP_GREATER_EQUAL)
BINARY(logical_and, RMT_OP_LOGICAL_AND)
BINARY(logical_or, RMT_OP_LOGICAL_OR)
BINARY(logical_xor, RMT_OP_LOGICAL_XOR)
BINARY(hypot, RMT_OP_HYPOT)
BINARY(floor_divide, RMT_OP_FLOOR_DIVIDE)
BINARY(remainder, RMT_OP_REMAINDER)
BINARY(bitwise_and, RMT_OP_BITWISE_AND)
BINARY(bitwise_or, RMT_OP_BITWISE_OR)
BINARY(bitwise_xor, RMT_OP_BITWISE_XOR)
BINARY(bitwise_left_shift, RMT_OP_LEFT_SHIFT)
BINARY(bitwise_right_shift, RMT_OP_RIGHT_SHIFT)
