/* device_steps DEVICE [WORDS]: each instruction of a decoder's step, on the device and on the CPU's plain reference,
 * through the same ragged batches. WORDS choose among the cases. */
#include "devices/command_line.h"
#include "devices/step_cases.h"
#include "program/device_executor.h"
#include "program/executor.h"
#include "support/test.h"

enum { SEQUENCES = 3, MOST_ROWS = 192, PAGES = 9, CONTEXT = PAGES * RMT_PAGE_TOKENS };

static rmt_device *device;
static ramet_error err;
static bool was_run[RMT_STEP_KINDS];

/* A sequence's part of a step. It goes back over `repeated` stored rows first, and the last `tentative` do not stay. */
typedef struct {
    size_t rows, repeated, tentative;
} part;

static const part steps[][SEQUENCES] = {
    {{70, 0, 0}, {1, 0, 0}, {5, 0, 2}},
    {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}},
    {{1, 1, 1}},
    {{190, 3, 0}, {0}, {2, 0, 0}},
    {{6, 0, 4}, {4, 1, 0}},
    {{1, 0, 0}},
};

/* One sequence's memory on both sides. Each page is a buffer of its own, and starts as NaNs. */
typedef struct {
    uint8_t *pages[PAGES], *state;
    rmt_address addresses[PAGES], state_address;
    size_t length;
} memory;

typedef struct {
    const step_case *how;
    rmt_program program;
    rmt_memory_layout layout;
    rmt_executor host;
    rmt_device_weights weights;
    rmt_device_executor executor;
    memory memories[SEQUENCES];
    uint64_t seed, digest; /* The latter is of all the device's results. */
    bool is_cramped;
} rig;

static void fill_factors(uint8_t *at, rmt_dtype dtype, size_t count, float range, uint64_t *seed) {
    for (size_t i = 0; dtype != RMT_I8 && i < count; i++) {
        float value = range * test_real(seed);
        if (dtype == RMT_F32) ((float *)at)[i] = value;
        else ((uint16_t *)at)[i] = dtype == RMT_F16 ? rmt_to_f16(value) : rmt_to_bf16(value);
    }
}

/* Any bits are good codes, and good multiples of a unit. The weights come to 1/16 at most. */
static void fill_panel(const rmt_layout *layout, uint8_t *panel, uint64_t *seed) {
    rmt_geometry sizes = rmt_geometry_of(layout);
    size_t factors = (size_t)RMT_BLOCK / layout->block * RMT_PANEL;
    float range = 0x1p-4F / (float)(layout->table ? 128 : 1 << layout->bits);
    for (size_t i = 0; i < rmt_panel_bytes(layout); i++) panel[i] = (uint8_t)test_below(seed, 256);
    for (size_t slab = 0; slab < rmt_slab_count(layout); slab++) {
        uint8_t *start = panel + rmt_slab_offset(&sizes, slab);
        fill_factors(panel + rmt_units_offset(&sizes, slab), RMT_F16, sizes.units / sizeof(uint16_t), range / 128,
                     seed);
        fill_factors(start + sizes.scales, layout->dtype, factors, range, seed);
        fill_factors(start + sizes.mins, layout->min_dtype, layout->has_mins ? factors : 0, range, seed);
    }
}

static void compile(rig *r) {
    rmt_graph *graph = &r->program.graph;
    graph->err = &err;
    graph->output = r->how->build(&(builder){graph, r->how, 1});
    if (!r->how->gives_logits) graph->hidden = graph->output;
    CHECK_OK(graph->status);
    r->program.layers = 1; /* Else a program without attention is refused. */
    CHECK_OK(rmt_program_compile(&r->program, &(rmt_compile_options){.bits = r->how->bits, .threads = 1}));
    for (size_t n = 0; r->how->encoding && n < graph->order.count; n++) {
        const rmt_packed *matrix = &graph->order.items[n]->attributes.packed;
        for (size_t i = 0; graph->order.items[n]->op == RMT_OP_PACKED && i < rmt_packed_panels(matrix); i++)
            fill_panel(&matrix->layout, (uint8_t *)matrix->panels + i * rmt_panel_bytes(&matrix->layout), &r->seed);
    }
    r->layout = r->program.layout;
    r->layout.full.dtype = r->layout.window.dtype = r->how->kv;
}

static uint8_t *open_block(size_t bytes, int fill, rmt_address *address) {
    if (!bytes) return NULL;
    uint8_t *block = memset(rmt_aligned(bytes, 1), fill, bytes);
    CHECK_OK(device->functions->allocate(device, bytes, address, &err));
    CHECK_OK(device->functions->upload(device, *address, block, bytes, &err));
    return block;
}

static void close_block(uint8_t *block, rmt_address address) {
    if (block) device->functions->release(device, address);
    rmt_free(block);
}

/* So small a limit that matrices are cut into single panels; or else that scratch memory holds little beside rows. */
static size_t cramped_bytes(const rig *r, bool for_weights) {
    size_t bytes = 0;
    for (size_t n = 0; n < r->program.graph.order.count; n++) {
        const rmt_node *node = r->program.graph.order.items[n];
        if (!for_weights) bytes = rmt_max(bytes, (size_t)2 * MOST_ROWS * rmt_planned_bytes(node));
        else if (node->op == RMT_OP_PACKED) bytes = rmt_max(bytes, rmt_panel_bytes(&node->attributes.packed.layout));
    }
    return bytes;
}

static void open_rig(rig *r) {
    compile(r);
    rmt_limits limits = {MOST_ROWS, CONTEXT, 1};
    CHECK_OK(rmt_executor_open(&r->host, &r->program, rmt_kernels_for(RMT_ISA_SCALAR), &limits, &err));
    r->weights = (rmt_device_weights){.device = device, .program = &r->program};
    size_t most_buffer_bytes = device->most_buffer_bytes;
    if (r->is_cramped) device->most_buffer_bytes = cramped_bytes(r, true);
    CHECK_OK(rmt_device_weights_load(&r->weights, &err));
    r->executor.plan = (rmt_step_plan){.layout = r->layout, .most_rows = MOST_ROWS, .context = CONTEXT};
    if (r->is_cramped) device->most_buffer_bytes = cramped_bytes(r, false);
    CHECK_OK(rmt_device_executor_open(&r->executor, &r->weights, &err));
    device->most_buffer_bytes = most_buffer_bytes;
    size_t page_bytes = rmt_kv_page_bytes(&r->layout.full) + rmt_kv_page_bytes(&r->layout.window);
    for (memory *m = r->memories; m < r->memories + SEQUENCES; m++) {
        for (size_t i = 0; i < PAGES; i++) m->pages[i] = open_block(page_bytes, 0xFF, &m->addresses[i]);
        m->state = open_block(r->layout.state_bytes, 0, &m->state_address);
    }
}

static void close_rig(rig *r) {
    for (memory *m = r->memories; m < r->memories + SEQUENCES; m++) {
        for (size_t i = 0; i < PAGES; i++) close_block(m->pages[i], m->addresses[i]);
        close_block(m->state, m->state_address);
    }
    rmt_device_executor_close(&r->executor);
    rmt_device_weights_free(&r->weights);
    rmt_executor_close(&r->host);
    rmt_program_free(&r->program);
}

typedef struct {
    rmt_sequence host[SEQUENCES];
    rmt_device_sequence device[SEQUENCES];
    int32_t inputs[RMT_INPUT_COUNT][MOST_ROWS];
    size_t count, rows, wanted;
} batch;

/* Repeated rows get other tokens, so writing their KV again would show. */
static void add_part(rig *r, batch *b, memory *m, part p) {
    size_t position = m->length ? m->length - p.repeated : 0, settled = p.rows - p.tentative;
    b->host[b->count] =
        (rmt_sequence){p.rows, position, m->length, 0, m->pages, m->pages, m->state, .settled = settled};
    b->device[b->count++] = (rmt_device_sequence){p.rows,
                                                  position,
                                                  m->length,
                                                  settled,
                                                  r->layout.full.heads ? m->addresses : NULL,
                                                  r->layout.window.heads ? m->addresses : NULL,
                                                  m->state_address};
    for (size_t i = 0; i < p.rows; i++, b->rows++) {
        b->inputs[RMT_INPUT_TOKENS][b->rows] = (int32_t)test_below(&r->seed, VOCABULARY);
        b->inputs[RMT_INPUT_POSITIONS][b->rows] = (int32_t)(position + i);
        b->inputs[RMT_INPUT_IS_LONG][b->rows] = m == &r->memories[1];
        if (i + 3 >= p.rows && p.rows != 2) b->inputs[RMT_INPUT_WANTED][b->wanted++] = (int32_t)b->rows;
    }
    if (!r->how->attention.is_bidirectional) m->length = rmt_max(m->length, position + settled);
}

static void run_step(rig *r, size_t step) {
    batch b = {0};
    for (size_t i = 0; i < SEQUENCES; i++)
        if (steps[step][i].rows) add_part(r, &b, &r->memories[i], steps[step][i]);
    for (size_t i = 0; i < RMT_INPUT_COUNT; i++) memcpy(r->host.inputs[i], b.inputs[i], sizeof b.inputs[i]);
    if (!r->how->gives_logits) b.wanted = 0;
    rmt_executor_run(&r->host, &(rmt_batch){b.host, b.count, .layout = r->layout}, b.rows, b.wanted);

    rmt_step_result result = {0};
    rmt_device_batch given = {b.device, b.count, b.rows, b.wanted, *b.inputs, NULL};
    CHECK_OK(device->functions->steps->run(r->executor.worker, &given, &result, &err));
    const float *wanted = r->how->gives_logits ? r->host.logits : r->host.hidden;
    size_t width = r->executor.plan.result.width;
    double largest = 0;
    for (size_t i = 0; i < width * (r->how->gives_logits ? b.wanted : b.rows); i++) {
        CHECK(fabs((double)result.rows[i] - wanted[i]) <= r->how->tolerance, "step %zu, row %zu, column %zu: %g for %g",
              step, i / width, i % width, result.rows[i], wanted[i]);
        r->digest = r->digest * 31 + rmt_float_bits(result.rows[i]);
        largest = fmax(largest, fabsf(wanted[i]));
    }
    CHECK(step || largest > 10 * r->how->tolerance, "results of %g would hide in the tolerance", largest);
}

static uint64_t run_case(const step_case *how, bool is_cramped) {
    rig r = {.how = how, .seed = 2, .is_cramped = is_cramped};
    open_rig(&r);
    for (size_t step = 0; step < RMT_COUNT(steps); step++) run_step(&r, step);
    for (size_t i = 0; i < r.executor.plan.count; i++) was_run[r.executor.plan.instructions[i].kind] = true;
    close_rig(&r);
    return r.digest;
}

TEST(a_case_agrees_with_the_cpu) {
    uint64_t digest = run_case(*state, false);
    if (device->kind == RAMET_DEVICE_WEBGPU) CHECK(run_case(*state, true) == digest, "small buffers gave other bits");
}

TEST(every_kind_of_instruction_was_run) {
    for (size_t kind = 0; kind < RMT_STEP_KINDS; kind++) CHECK(was_run[kind], "kind %zu", kind);
}

int main(int argc, char **argv) {
    device = open_or_skip(named_device(argc, argv));
    struct CMUnitTest *tests = calloc(step_case_count + 1, sizeof *tests);
    size_t count = 0;
    for (const step_case *c = step_cases; c < step_cases + step_case_count; c++)
        if (argc == 2 || strstr(c->name, argv[2]))
            tests[count++] = (struct CMUnitTest){c->name, a_case_agrees_with_the_cpu, .initial_state = (void *)c};
    if (argc == 2) tests[count++] = (struct CMUnitTest)cmocka_unit_test(every_kind_of_instruction_was_run);
    int failures = _cmocka_run_group_tests("steps", tests, count, NULL, NULL);
    free(tests);
    device->functions->close(device);
    return failures != 0;
}
