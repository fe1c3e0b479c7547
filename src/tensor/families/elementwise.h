/* What the rows of elementwise ops are made from. Their loops see f32, f64, c64, c128, i64, u64 and bool only. */
#ifndef RMT_TENSOR_FAMILIES_ELEMENTWISE_H
#define RMT_TENSOR_FAMILIES_ELEMENTWISE_H

#include "tensor/core/tensor.h"

#include <tgmath.h>

typedef float rmt_f32;
typedef double rmt_f64;
typedef float complex rmt_c64;
typedef double complex rmt_c128;
typedef int64_t rmt_i64;
typedef uint64_t rmt_u64;
typedef uint8_t rmt_b8;

/* Defines name_<from>, a loop that gives `expression` of a, and of b if there are two inputs. */
#define RMT_LOOP(inputs, name, to, from, expression)                                                                   \
    static inline rmt_##to name##_##from##_one(rmt_##from a, rmt_##from b) {                                           \
        (void)a, (void)b;                                                                                              \
        return (rmt_##to)(expression);                                                                                 \
    }                                                                                                                  \
    static void name##_##from(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {          \
        (void)context;                                                                                                 \
        rmt_##to *y = (rmt_##to *)data[0];                                                                             \
        const rmt_##from *a = (const rmt_##from *)data[1], *b = (const rmt_##from *)data[inputs];                      \
        ptrdiff_t size = sizeof *a, a_step = steps[1] / size, b_step = steps[inputs] / size;                           \
        if (a_step == 1 && b_step == 1)                                                                                \
            for (size_t i = 0; i < count; i++) y[i] = name##_##from##_one(a[i], b[i]);                                 \
        else                                                                                                           \
            for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) y[i] = name##_##from##_one(a[i * a_step], b[i * b_step]); \
    }

/* Loops for a kind of type, and their entries in a row's table. */
#define RMT_FLOAT_LOOPS(inputs, name, e) RMT_LOOP(inputs, name, f32, f32, e) RMT_LOOP(inputs, name, f64, f64, e)
#define RMT_COMPLEX_LOOPS(inputs, name, e) RMT_LOOP(inputs, name, c64, c64, e) RMT_LOOP(inputs, name, c128, c128, e)
#define RMT_INEXACT_LOOPS(inputs, name, e) RMT_FLOAT_LOOPS(inputs, name, e) RMT_COMPLEX_LOOPS(inputs, name, e)
#define RMT_FOR_FLOATS(name) [RAMET_F32] = name##_f32, [RAMET_F64] = name##_f64
#define RMT_FOR_COMPLEXES(name) [RAMET_C64] = name##_c64, [RAMET_C128] = name##_c128
#define RMT_FOR_INEXACT(name) RMT_FOR_FLOATS(name), RMT_FOR_COMPLEXES(name)
#define RMT_FOR_INTEGERS(name) [RAMET_I64] = name##_i64, [RAMET_U64] = name##_u64
#define RMT_FOR_WRAPPING(name) [RAMET_I64] = name##_u64, [RAMET_U64] = name##_u64 /* The sign makes no difference. */

/* Fields of a row: the types that it takes, its shape rule, and the entries of its table of loops. */
#define RMT_ELEMENTWISE(set, rule, ...)                                                                                \
    .dtypes = (set), .shape = (rule), .kernel = rmt_run_elementwise, .widens = true,                                   \
    .loops = (rmt_loop *const[RAMET_DTYPE_COUNT]) {                                                                    \
        __VA_ARGS__                                                                                                    \
    }

/* The result's type is that of the last input, or bool, or the type of its real part, or complex. */
ramet_rule rmt_shape_same, rmt_shape_bool, rmt_shape_real, rmt_shape_complex;
ramet_rule rmt_run_elementwise;

/* The type to which the public function of a row casts inputs of `dtype`. */
static inline ramet_dtype rmt_elementwise_type(rmt_op op, ramet_dtype dtype) {
    if (op->dtypes == RAMET_TYPE(RAMET_BOOL)) return RAMET_BOOL;
    return rmt_dtype_in(dtype, RAMET_INTEGERS & ~op->dtypes) ? RAMET_F64 : dtype;
}

/* The gradient `g` through a holomorphic function whose derivative is `slope`, or one over `inverse`. */
ramet_tensor *rmt_chain(ramet_exec *exec, ramet_tensor *g, ramet_tensor *slope);
ramet_tensor *rmt_chain_inverse(ramet_exec *exec, ramet_tensor *g, ramet_tensor *inverse);

/* `x`, but one where it is zero: for a factor that would be infinite there and is multiplied by zero. */
static inline ramet_tensor *rmt_unless_zero(ramet_exec *exec, ramet_tensor *x) {
    return ramet_where(exec, x, x, rmt_scalar_like(exec, x, 1));
}

#endif
