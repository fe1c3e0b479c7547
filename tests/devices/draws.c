/* device_draws DEVICE: the tokens that a device draws are those of the host's sampler. */
#include "devices/command_line.h"
#include "engine/sampler.h"
#include "support/test.h"
#include "tensor/device/step.h"

/* The vocabulary is no whole number of blocks, and has more than a warp has lanes. The rows are more than a graph's. */
enum { VOCABULARY = 8500, MOST_ROWS = 70 };

static rmt_device *device;
static ramet_error err;
static float logits[MOST_ROWS][VOCABULARY];

/* A step whose one instruction copies logits that the test has uploaded. */
typedef struct {
    rmt_attributes attributes;
    rmt_step_instruction copy;
    rmt_step_plan plan;
    rmt_device_worker *worker;
    rmt_sampler *sampler;
    uint64_t seed;
} rig;

static rmt_device_rows allocate_rows(void) {
    rmt_device_rows rows = {.stride = sizeof *logits, .width = VOCABULARY};
    CHECK_OK(device->functions->allocate(device, sizeof logits, &rows.at, &err));
    return rows;
}

static int open_rig(void **state) {
    rig *r = *state = rmt_calloc(1, sizeof *r);
    r->attributes.factor = 1;
    r->copy = (rmt_step_instruction){RMT_STEP_SCALE, true, "scale", &r->attributes, allocate_rows(), .readers = 1};
    r->copy.inputs[0].rows = allocate_rows();
    r->plan = (rmt_step_plan){&r->copy, 1, .most_rows = MOST_ROWS, .context = MOST_ROWS, .result = r->copy.out};
    CHECK_OK(device->functions->allocate(device, sizeof(int32_t[RMT_INPUT_COUNT][MOST_ROWS]), &r->plan.inputs, &err));
    CHECK_OK(device->functions->steps->open_worker(device, &r->plan, &r->worker, &err));
    r->sampler = rmt_sampler_create(rmt_kernels_for(RMT_ISA_SCALAR), VOCABULARY);
    return 0;
}

static int close_rig(void **state) {
    rig *r = *state;
    device->functions->steps->close_worker(r->worker);
    device->functions->release(device, r->plan.inputs);
    device->functions->release(device, r->copy.inputs[0].rows.at);
    device->functions->release(device, r->copy.out.at);
    rmt_sampler_free(r->sampler);
    rmt_free(r);
    return 0;
}

static ramet_generate_options options_of(float temperature, int32_t top_k, float top_p, float min_p) {
    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.temperature = temperature;
    options.top_k = top_k;
    options.top_p = top_p;
    options.min_p = min_p;
    options.typical_p = options.repetition_penalty = 1;
    return options;
}

/* Gives how many rows the host refused. */
static size_t compare(rig *r, ramet_generate_options *options, size_t rows) {
    static const int32_t inputs[RMT_INPUT_COUNT][MOST_ROWS];
    rmt_device_draw draws[MOST_ROWS];
    for (size_t i = 0; i < rows; i++) {
        options[i].seed = (int64_t)test_below(&r->seed, INT32_MAX);
        rmt_draw draw = {.options = &options[i]};
        draws[i] = (rmt_device_draw){options[i].temperature,
                                     options[i].top_p,
                                     options[i].min_p,
                                     (uint32_t)options[i].top_k,
                                     {rmt_draw_share(&draw, 0), rmt_draw_share(&draw, 1)}};
    }
    CHECK_OK(device->functions->upload(device, r->copy.inputs[0].rows.at, logits, rows * sizeof *logits, &err));
    rmt_device_batch batch = {&(rmt_device_sequence){.rows = rows}, 1, rows, rows, *inputs, draws};
    rmt_step_result result = {0};
    CHECK_OK(device->functions->steps->run(r->worker, &batch, &result, &err));

    size_t refused = 0;
    for (size_t i = 0; i < rows; i++) {
        ramet_token wanted = -1;
        refused += rmt_sample(r->sampler, &(rmt_draw){.options = &options[i]}, logits[i], &wanted, NULL) != RAMET_OK;
        CHECK(result.tokens[i] == wanted, "row %zu of %zu (temperature %g, top_k %u, top_p %g, min_p %g): %d for %d", i,
              rows, draws[i].temperature, draws[i].top_k, draws[i].top_p, draws[i].min_p, result.tokens[i], wanted);
    }
    return refused;
}

enum { FLAT, PEAKED, TIED, EQUAL, MOSTLY_BANNED, SHAPES };

static float random_logit(size_t shape, uint64_t *seed) {
    float x = test_real(seed);
    switch (shape) {
    case FLAT: return x;
    case PEAKED: return 8 * (x + test_real(seed) + test_real(seed)) - 30;
    case TIED: return roundf(3 * x) * (x < 0.1F ? 1 : 0); /* The best are zeros, of both signs. */
    case EQUAL: return 5;
    default: return test_below(seed, 1000) ? -INFINITY : x;
    }
}

TEST(each_mix_of_filters_draws_the_hosts_token) {
    static const float temperatures[] = {0, 1e-30F, 0.3F, 1, 1, 1, 4}, top_ps[] = {1, 1, 0.95F, 0.3F, 1e-9F};
    static const float min_ps[] = {0, 0, 0, 0.05F, 0.6F, 1};
    static const int32_t top_ks[] = {0, 0, 0, 1, 20, 3000, VOCABULARY};
    static const size_t batches[] = {1, 3, 16, MOST_ROWS, MOST_ROWS};
    rig *r = *state;
    for (size_t b = 0; b < RMT_COUNT(batches); b++) {
        ramet_generate_options options[MOST_ROWS];
        for (size_t i = 0; i < batches[b]; i++) {
            for (size_t token = 0; token < VOCABULARY; token++) logits[i][token] = random_logit(i % SHAPES, &r->seed);
            float temperature = temperatures[test_below(&r->seed, RMT_COUNT(temperatures))];
            int32_t top_k = top_ks[test_below(&r->seed, RMT_COUNT(top_ks))];
            float top_p = top_ps[test_below(&r->seed, RMT_COUNT(top_ps))];
            options[i] = options_of(temperature, top_k, top_p, min_ps[test_below(&r->seed, RMT_COUNT(min_ps))]);
        }
        CHECK(compare(r, options, batches[b]) == 0, "a sound row was refused");
    }
}

TEST(unsound_rows_draw_nothing_and_spoil_no_other) {
    enum { FAULTS = 4, ROWS = 3 * FAULTS };
    ramet_generate_options options[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        for (size_t token = 0; token < VOCABULARY; token++) logits[i][token] = i % FAULTS == 2 ? -INFINITY : 0;
        if (i % FAULTS < 2) logits[i][VOCABULARY - 1 - 700 * i] = i % FAULTS ? INFINITY : NAN;
        options[i] = options_of(i < FAULTS ? 0 : 1, 0, i < 2 * (size_t)FAULTS ? 1 : 0.5F, 0);
    }
    CHECK(compare(*state, options, ROWS) == ROWS - ROWS / FAULTS, "the host did not refuse each fault");
}

int main(int argc, char **argv) {
    device = open_or_skip(named_device(argc, argv));
    if (!device->functions->steps->can_draw) {
        device->functions->close(device);
        exit_as_skipped("this device leaves the draws to the host");
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_mix_of_filters_draws_the_hosts_token),
                                       cmocka_unit_test(unsound_rows_draw_nothing_and_spoil_no_other)};
    int failures = cmocka_run_group_tests(tests, open_rig, close_rig);
    device->functions->close(device);
    return failures;
}
