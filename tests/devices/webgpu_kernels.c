/* What is particular to the WebGPU plug-in: elementary functions and conversions of its own, which meet the C
 * library's over the whole range of f32, and the limits of its driver. */
#include "base/dtype.h"
#include "base/memory.h"
#include "devices/command_line.h"
#include "support/test.h"
#include "tensor/device/tensor_kernels.h"

#include <float.h>
#include <stdio.h>
#include <sys/resource.h>

static rmt_device *device;

enum { COUNT = 1 << 16 };

/* Maps vectors of COUNT elements. `b` may be NULL. */
static void map(rmt_primitive primitive, ramet_dtype to, void *out, ramet_dtype from, const void *a, const void *b) {
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    size_t bytes = COUNT * rmt_dtype_size(from);
    rmt_address at = 0;
    CHECK_OK(f->allocate(device, 2 * bytes + COUNT * rmt_dtype_size(to), &at, &err));
    rmt_launch launch = {primitive,
                         1,
                         b ? 2 : 1,
                         {COUNT},
                         .out = {at + 2 * bytes, to, {1}},
                         .in = {{at, from, {1}}, {at + bytes, from, {1}}}};
    CHECK_OK(f->upload(device, at, a, bytes, &err));
    if (b) CHECK_OK(f->upload(device, at + bytes, b, bytes, &err));
    CHECK_OK(f->tensors->launch(device, &launch, &err));
    CHECK_OK(f->download(device, out, launch.out.at, COUNT * rmt_dtype_size(to), &err));
    f->release(device, at);
}

/* No subnormal, since WGSL lets a driver take one for zero. */
static float random_float(uint64_t *seed) {
    static const float landmarks[] = {0, 0.5F, 1, 2, 3, 88.7F, 89.4F, (float)M_PI, FLT_MIN, FLT_MAX, INFINITY, NAN};
    float sign = test_below(seed, 2) ? 1 : -1, x = rmt_bits_float((uint32_t)test_random(seed));
    switch (test_below(seed, 6)) {
    case 0: return fpclassify(x) == FP_SUBNORMAL ? 0 : x;
    case 1: return sign * landmarks[test_below(seed, RMT_COUNT(landmarks))];
    case 2: return sign + ldexpf(test_real(seed), -(int)test_below(seed, 24));
    case 3: return roundf(20 * test_real(seed));
    default: return ldexpf(test_real(seed) + 0x1p-24F, (int)test_below(seed, 36) - 12);
    }
}

/* In units of the last place. Infinite if the two differ in sign, or in being a number. */
static double error_of(float got, double want) {
    if (isnan(got) || isnan(want)) return isnan(got) && isnan(want) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(want)) return INFINITY;
    if (fabs(want) < FLT_MIN) return fabsf(got) <= FLT_MIN ? 0 : INFINITY;
    double nearest = fmin(fabs(want), 0x1p128);
    return ldexp(fabs(fmin(fabsf(got), 0x1p128) - nearest), FLT_MANT_DIG - 1 - ilogb(nearest));
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double floored_rest(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floored_quotient(double a, double b) {
    if (b == 0) return a / b;
    double rest = fmod(a, b), quotient = nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

#define UNARY(NAME, function, ulps)                                                                                    \
    { #NAME, function, NULL, RMT_PRIMITIVE_##NAME, ulps }
#define BINARY(NAME, function, ulps)                                                                                   \
    { #NAME, NULL, function, RMT_PRIMITIVE_##NAME, ulps }

/* The bounds are for a driver that rounds the four operations correctly, as Mesa's software one does. */
static const struct {
    const char *name;
    double (*unary)(double), (*binary)(double, double);
    rmt_primitive primitive;
    float ulps;
} functions[] = {
    UNARY(SQRT, sqrt, 5),
    UNARY(EXP, exp, 5),
    UNARY(EXPM1, expm1, 5),
    UNARY(LOG, log, 5),
    UNARY(LOG1P, log1p, 5),
    UNARY(LOG2, log2, 5),
    UNARY(LOG10, log10, 5),
    UNARY(SIN, sin, 5),
    UNARY(COS, cos, 5),
    UNARY(TAN, tan, 5),
    UNARY(ASIN, asin, 5),
    UNARY(ACOS, acos, 5),
    UNARY(ATAN, atan, 5),
    UNARY(SINH, sinh, 5),
    UNARY(COSH, cosh, 5),
    UNARY(TANH, tanh, 5),
    UNARY(ASINH, asinh, 5),
    UNARY(ACOSH, acosh, 5),
    UNARY(ATANH, atanh, 5),
    UNARY(ERF, erf, 5),
    UNARY(SIGMOID, sigmoid, 5),
    UNARY(FLOOR, floor, 0),
    UNARY(CEIL, ceil, 0),
    UNARY(TRUNC, trunc, 0),
    UNARY(ROUND, nearbyint, 0),
    BINARY(POW, pow, 1),
    BINARY(ATAN2, atan2, 5),
    BINARY(HYPOT, hypot, 5),
    BINARY(REMAINDER, floored_rest, 1),
    BINARY(FLOOR_DIVIDE, floored_quotient, 1),
};

TEST(functions_are_within_a_few_ulps_of_the_c_library) {
    static float a[COUNT], b[COUNT], got[COUNT];
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT; i++) a[i] = random_float(&seed), b[i] = random_float(&seed);
    for (size_t f = 0; f < RMT_COUNT(functions); f++) {
        map(functions[f].primitive, RAMET_F32, got, RAMET_F32, a, functions[f].binary ? b : NULL);
        for (size_t i = 0; i < COUNT; i++) {
            double want = functions[f].binary ? functions[f].binary(a[i], b[i]) : functions[f].unary(a[i]);
            CHECK(error_of(got[i], want) <= functions[f].ulps, "%s(%.9g, %.9g) is %.9g, not %.9g", functions[f].name,
                  a[i], b[i], got[i], want);
        }
    }
}

TEST(powers_and_hypotenuses_that_an_f32_holds_are_exact) {
    static float a[COUNT], b[COUNT], got[COUNT];
    for (int i = 0; i < COUNT; i++) a[i] = (float)((i >> 5) - 1024) / 4, b[i] = (float)(i % 32 - 8) / 2;
    for (int is_power = 0; is_power < 2; is_power++) {
        map(is_power ? RMT_PRIMITIVE_POW : RMT_PRIMITIVE_HYPOT, RAMET_F32, got, RAMET_F32, a, b);
        for (size_t i = 0; i < COUNT; i++) {
            double want = (is_power ? pow : hypot)(a[i], b[i]);
            CHECK((float)want != want || got[i] == want, "%g and %g give %.9g, not %.9g", a[i], b[i], got[i], want);
        }
    }
}

TEST(every_half_widens_exactly_and_floats_round_to_the_nearest_even_one) {
    static uint16_t halves[COUNT], narrowed[COUNT];
    static float floats[COUNT], near[COUNT];
    for (size_t i = 0; i < COUNT; i++) halves[i] = (uint16_t)i;
    for (ramet_dtype half = RAMET_F16; half <= RAMET_BF16; half++) {
        map(RMT_PRIMITIVE_CAST, RAMET_F32, floats, half, halves, NULL);
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(rmt_float_bits(floats[i]), rmt_float_bits(rmt_load_float(half, halves, i)));
        for (int nudge = -1; nudge <= 1; nudge++) { /* Each tie, and its two neighbours. */
            for (size_t i = 0; i < COUNT; i++) {
                float tie = floats[i] / 2 + floats[(i + 1) % COUNT] / 2;
                near[i] = rmt_bits_float(rmt_float_bits(tie) + (uint32_t)nudge);
            }
            map(RMT_PRIMITIVE_CAST, half, narrowed, RAMET_F32, near, NULL);
            for (size_t i = 0; i < COUNT; i++)
                assert_int_equal(narrowed[i], (half == RAMET_F16 ? rmt_to_f16 : rmt_to_bf16)(near[i]));
        }
    }
}

TEST(integers_become_floats_and_floats_integers_as_in_c) {
    static int64_t integers[COUNT], truncated[COUNT];
    static float floats[COUNT];
    uint64_t seed = 2;
    for (size_t i = 0; i < COUNT; i++) { /* The low zeros make ties. */
        int64_t bits = (int64_t)(test_random(&seed) << test_below(&seed, 44));
        integers[i] = bits >> (1 + test_below(&seed, 63));
    }
    map(RMT_PRIMITIVE_CAST, RAMET_F32, floats, RAMET_I64, integers, NULL);
    for (size_t i = 0; i < COUNT; i++) CHECK(floats[i] == (float)integers[i], "%jd", (intmax_t)integers[i]);
    for (size_t i = 0; i < COUNT; i++) floats[i] *= 0.7F;
    map(RMT_PRIMITIVE_CAST, RAMET_I64, truncated, RAMET_F32, floats, NULL);
    for (size_t i = 0; i < COUNT; i++) CHECK(truncated[i] == (int64_t)floats[i], "%a", floats[i]);
}

/* Mesa's software driver ends an invocation's loops after 65,535 turns. Every element here is the same 1. */
TEST(lanes_longer_than_a_driver_allows_a_loop_are_taken_whole) {
    enum { LENGTH = 70001, SIDE = 8 };
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    rmt_address one = 0, out = 0;
    CHECK_OK(f->allocate(device, sizeof(int64_t), &one, &err));
    CHECK_OK(f->upload(device, one, &(int64_t){1}, sizeof(int64_t), &err));
    CHECK_OK(f->allocate(device, LENGTH * sizeof(int64_t), &out, &err));
    rmt_view ones = {one, RAMET_I64, {0}}, total = {out, RAMET_I64, {0}}, lane = {out, RAMET_I64, {1}};
    rmt_view matrix = {out, RAMET_I64, {0, SIDE, 1}};
    const struct {
        rmt_launch launch;
        size_t last; /* The result's last element, which must count every term. */
    } cases[] = {
        {{RMT_PRIMITIVE_SUM, 1, 1, {LENGTH}, total, .in = {ones}}, 0},
        {{RMT_PRIMITIVE_RECURRENCE, 1, 2, {LENGTH}, lane, .in = {ones, ones}}, LENGTH - 1},
        {{RMT_PRIMITIVE_SCATTER_ADD, 1, 2, {LENGTH}, total, {ones, ones}, .indexed = {2, 0, 2, 1}}, 1},
        {{RMT_PRIMITIVE_MATMUL, 4, 2, {1, 1, 1, LENGTH}, matrix, .in = {ones, ones}}, 0},
        {{RMT_PRIMITIVE_MATMUL, 4, 2, {1, SIDE, SIDE, LENGTH}, matrix, .in = {ones, ones}}, SIDE * SIDE - 1},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++) {
        int64_t got = 0;
        CHECK_OK(f->clear(device, out, LENGTH * sizeof got, &err));
        CHECK_OK(f->tensors->launch(device, &cases[i].launch, &err));
        CHECK_OK(f->download(device, &got, out + cases[i].last * sizeof got, sizeof got, &err));
        CHECK(got == LENGTH, "case %zu gives %jd", i, (intmax_t)got);
    }
    f->release(device, one);
    f->release(device, out);
}

/* The software driver's memory is the process's own, so a limit on that fills the device. */
TEST(a_driver_without_memory_gives_a_status_and_goes_on) {
    if (!strstr(device->name, "llvmpipe")) skip();
    enum { MOST = 16, GIB = 1 << 30 };
    const rmt_device_functions *f = device->functions;
    ramet_error err;
    struct rlimit saved;
    assert_int_equal(getrlimit(RLIMIT_AS, &saved), 0);
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)MOST * GIB, saved.rlim_max}), 0);
    rmt_address buffers[MOST] = {0};
    ramet_status status = RAMET_OK;
    for (size_t i = 0; i < MOST && status == RAMET_OK; i++) status = f->allocate(device, GIB, &buffers[i], &err);
    for (size_t i = 0; i < MOST; i++) f->release(device, buffers[i]);
    assert_int_equal(setrlimit(RLIMIT_AS, &saved), 0);
    CHECK_FAILS(status, RAMET_ERR_MEMORY, "cannot allocate 1073741824 bytes");
    CHECK_OK(f->allocate(device, GIB, buffers, &err));
    f->release(device, buffers[0]);
    CHECK_OK(f->wait(device, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_a_few_ulps_of_the_c_library),
        cmocka_unit_test(powers_and_hypotenuses_that_an_f32_holds_are_exact),
        cmocka_unit_test(every_half_widens_exactly_and_floats_round_to_the_nearest_even_one),
        cmocka_unit_test(integers_become_floats_and_floats_integers_as_in_c),
        cmocka_unit_test(lanes_longer_than_a_driver_allows_a_loop_are_taken_whole),
        cmocka_unit_test(a_driver_without_memory_gives_a_status_and_goes_on),
    };
    device = open_or_skip(RAMET_DEVICE_WEBGPU);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    device->functions->close(device);
    return failures;
}
