/* Softmax, norms and activations. They are made of other ops, which give them their derivatives and let programs fuse
 * them. */
#include "tensor/families/elementwise.h"

typedef struct {
    const int64_t *axes;
    size_t count;
    double constant;
} settings;

typedef ramet_tensor *formula(ramet_exec *exec, ramet_tensor *x, settings s);

static ramet_tensor *evaluate(ramet_exec *exec, const char *name, formula *compute, ramet_tensor *x, settings s) {
    if (!rmt_ready(exec, name, &x, 1)) return NULL;
    if (!rmt_dtype_in(x->dtype, RAMET_FLOATS))
        return rmt_refuse(exec, RAMET_ERR_DTYPE, name, "it does not take %s", rmt_dtype_name(x->dtype));
    for (size_t i = 0; s.axes && i < s.count; i++)
        if (!rmt_axis(exec, name, &(int64_t){s.axes[i]}, x->rank)) return NULL;
    if (!x->size) return x;
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *wide = ramet_cast(exec, x, ramet_promote(x->dtype, RAMET_F32));
    return ramet_scope_end(exec, scope, ramet_cast(exec, compute(exec, wide, s), x->dtype));
}

static ramet_tensor *plus(ramet_exec *exec, ramet_tensor *x, double term) {
    return ramet_add(exec, x, rmt_scalar_like(exec, x, term));
}

/* The shift keeps exp in range. It cancels, so it needs no derivative. */
static ramet_tensor *shifted(ramet_exec *exec, ramet_tensor *x, settings s) {
    return ramet_subtract(exec, x, ramet_max(exec, ramet_detach(exec, x), s.axes, s.count, true));
}

static ramet_tensor *softmax(ramet_exec *exec, ramet_tensor *x, settings s) {
    ramet_tensor *weights = ramet_exp(exec, shifted(exec, x, s));
    return ramet_divide(exec, weights, ramet_sum(exec, weights, s.axes, s.count, true));
}

/* The sum is kept less 1, so that a probability near 1 does not round to a logarithm of 0. */
static ramet_tensor *log_softmax(ramet_exec *exec, ramet_tensor *x, settings s) {
    x = shifted(exec, x, s);
    ramet_tensor *is_top = ramet_cast(exec, ramet_logical_not(exec, x), x ? x->dtype : RAMET_F64);
    ramet_tensor *rest = ramet_sum(exec, ramet_subtract(exec, ramet_exp(exec, x), is_top), s.axes, s.count, true);
    ramet_tensor *ties = plus(exec, ramet_sum(exec, is_top, s.axes, s.count, true), -1);
    return ramet_subtract(exec, x, ramet_log1p(exec, ramet_add(exec, rest, ties)));
}

static ramet_tensor *rms_norm(ramet_exec *exec, ramet_tensor *x, settings s) {
    ramet_tensor *power = ramet_mean(exec, ramet_square(exec, x), s.axes, s.count, true);
    return ramet_divide(exec, x, ramet_sqrt(exec, plus(exec, power, s.constant)));
}

static ramet_tensor *layer_norm(ramet_exec *exec, ramet_tensor *x, settings s) {
    return rms_norm(exec, ramet_subtract(exec, x, ramet_mean(exec, x, s.axes, s.count, true)), s);
}

/* `left` where x is at most zero, and `right` elsewhere, NaN included. */
static ramet_tensor *by_sign(ramet_exec *exec, ramet_tensor *x, ramet_tensor *left, ramet_tensor *right) {
    return ramet_where(exec, ramet_less_equal(exec, x, rmt_scalar_like(exec, x, 0)), left, right);
}

static ramet_tensor *leaky_relu(ramet_exec *exec, ramet_tensor *x, settings s) {
    return by_sign(exec, x, rmt_scale(exec, x, s.constant), x);
}

/* The side that is not taken must stay finite too, or its zero gradient would become NaN. */
static ramet_tensor *elu(ramet_exec *exec, ramet_tensor *x, settings s) {
    ramet_tensor *negative = by_sign(exec, x, x, rmt_scalar_like(exec, x, 0));
    return by_sign(exec, x, rmt_scale(exec, ramet_expm1(exec, negative), s.constant), x);
}

static ramet_tensor *softplus(ramet_exec *exec, ramet_tensor *x, settings s __attribute__((unused))) {
    ramet_tensor *small = ramet_exp(exec, by_sign(exec, x, x, ramet_negative(exec, x)));
    return ramet_add(exec, ramet_relu(exec, x), ramet_log1p(exec, small));
}

static ramet_tensor *silu(ramet_exec *exec, ramet_tensor *x, settings s __attribute__((unused))) {
    return ramet_multiply(exec, x, ramet_sigmoid(exec, x));
}

static ramet_tensor *gelu(ramet_exec *exec, ramet_tensor *x, settings s __attribute__((unused))) {
    return ramet_multiply(exec, rmt_scale(exec, x, 0.5), plus(exec, ramet_erf(exec, rmt_scale(exec, x, M_SQRT1_2)), 1));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
static ramet_tensor *gelu_tanh(ramet_exec *exec, ramet_tensor *x, settings s __attribute__((unused))) {
    ramet_tensor *cubic = ramet_multiply(exec, x, plus(exec, rmt_scale(exec, ramet_square(exec, x), 0.044715), 1));
    return ramet_multiply(exec, x, ramet_sigmoid(exec, rmt_scale(exec, cubic, M_2_SQRTPI * M_SQRT2)));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it takes the definition for a product. */
#define PUBLIC(name, given, ...)                                                                                       \
    ramet_tensor *ramet_##name(ramet_exec *exec, __VA_ARGS__) { return evaluate(exec, #name, name, x, given); }
/* NOLINTEND(bugprone-macro-parentheses) */
#define WITH(...) ((settings){__VA_ARGS__})
PUBLIC(softmax, WITH(&axis, 1, 0), ramet_tensor *x, int64_t axis)
PUBLIC(log_softmax, WITH(&axis, 1, 0), ramet_tensor *x, int64_t axis)
PUBLIC(layer_norm, WITH(axes, count, epsilon), ramet_tensor *x, const int64_t *axes, size_t count, double epsilon)
PUBLIC(rms_norm, WITH(axes, count, epsilon), ramet_tensor *x, const int64_t *axes, size_t count, double epsilon)
PUBLIC(leaky_relu, WITH(.constant = slope), ramet_tensor *x, double slope)
PUBLIC(elu, WITH(.constant = alpha), ramet_tensor *x, double alpha)
PUBLIC(softplus, WITH(0), ramet_tensor *x)
PUBLIC(silu, WITH(0), ramet_tensor *x)
PUBLIC(gelu, WITH(0), ramet_tensor *x)
PUBLIC(gelu_tanh, WITH(0), ramet_tensor *x)

ramet_tensor *ramet_relu(ramet_exec *exec, ramet_tensor *x) {
    if (!rmt_ready(exec, "relu", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope, by_sign(exec, x, rmt_scalar_like(exec, x, 0), x));
}
