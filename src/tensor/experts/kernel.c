/* The kernel of packed_experts. Each row is copied for each of its visits. Then two loops read the chosen experts'
 * weights, and they are all that the threads share of a step with few rows:
 *   1. A task takes a band of visits through one panel of the gate and one of up. That gives one slab of their hidden
 *      rows, which it can therefore quantise too.
 *   2. A task takes every band through one panel of down, and sums. The bands are in order of their experts, so a row's
 *      sum has one order whatever else is in the batch.
 * Where the bands are short, both take several side by side. */
#include "tensor/experts/routing.h"

enum { ROWS_PER_TASK = 8, SHORT_BANDS = 16 /* A row visits an expert once, so no band is longer than the step. */ };
_Static_assert(SHORT_BANDS *RMT_MOST_SIDE_BY_SIDE <= RMT_BAND, "a group fits a tile");
_Static_assert((int)RMT_PANEL == (int)RMT_BLOCK, "a panel's columns are a slab of the next product's rows");

/* The rows that one of the three matrices multiplies: one for each visit, in the form that it takes. */
typedef struct {
    const rmt_packed *matrix;
    const float *bias;
    rmt_operand rows;
} product;

typedef struct {
    const rmt_call *call;
    rmt_routing routing;
    product gate, up, down;
    size_t together; /* Bands at a time. Their visits follow one another, and are at most RMT_BAND. */
    float *sums;     /* [threads][rows][RMT_PANEL] */
} job;

/* ---- Memory ---- */

/* The bytes that `count` features take in a row for that matrix. */
static size_t feature_bytes(const rmt_packed *matrix, size_t count) {
    return matrix->layout.bits ? rmt_row_bytes(count, matrix->layout.block) : count * sizeof(float);
}

/* Without a start it only measures. */
typedef struct {
    uint8_t *start;
    size_t used;
} shelf;

static void *take(shelf *from, size_t count, size_t size) {
    void *taken = from->start ? from->start + from->used : NULL;
    from->used += rmt_round_up(count * size, 64);
    return taken;
}

static product product_of(const rmt_node *node, size_t input) {
    const rmt_packed *matrix = &node->inputs[input]->attributes.packed;
    const rmt_node *bias = node->inputs[input + RMT_EXPERT_MATRICES];
    return (product){matrix, bias ? bias->attributes.stored.data : NULL,
                     .rows.stride = feature_bytes(matrix, matrix->layout.depth)};
}

static bool take_the_same_rows(const rmt_layout *a, const rmt_layout *b) {
    return a->bits ? b->bits && a->block == b->block : !b->bits;
}

static job plan(const rmt_node *node, size_t rows, size_t threads, shelf *memory) {
    size_t visits = rows * node->attributes.mixture.chosen, experts = node->inputs[RMT_EXPERT_SCORES]->type.width;
    job j = {.gate = product_of(node, RMT_EXPERT_GATE),
             .up = product_of(node, RMT_EXPERT_UP),
             .down = product_of(node, RMT_EXPERT_DOWN)};
    j.routing.choices = take(memory, visits, sizeof *j.routing.choices);
    j.routing.visits = take(memory, visits, sizeof *j.routing.visits);
    j.routing.bands = take(memory, rmt_most_bands(experts, visits), sizeof *j.routing.bands);
    j.up.rows.data = j.gate.rows.data = take(memory, visits, j.gate.rows.stride);
    if (!take_the_same_rows(&j.gate.matrix->layout, &j.up.matrix->layout))
        j.up.rows.data = take(memory, visits, j.up.rows.stride);
    j.down.rows.data = take(memory, visits, j.down.rows.stride);
    j.sums = take(memory, threads * rows, sizeof(float[RMT_PANEL]));
    return j;
}

size_t rmt_scratch_experts(const rmt_node *node, const rmt_limits *limits) {
    shelf memory = {0};
    plan(node, limits->rows, limits->threads, &memory);
    return memory.used;
}

/* ---- Products ---- */

/* Writes `count` features of a visit's row, from `first`, which starts a slab. */
static void write_features(const job *j, const product *p, size_t visit, size_t first, const float *x, size_t count) {
    uint8_t *to = (uint8_t *)rmt_row(p->rows, visit) + feature_bytes(p->matrix, first);
    if (p->matrix->layout.bits) j->call->kernels->quantize(to, x, count, p->matrix->layout.block);
    else memcpy(to, x, count * sizeof *x);
}

static size_t panel_width(const product *p, size_t panel) {
    return rmt_min(RMT_PANEL, p->matrix->columns - panel * RMT_PANEL);
}

/* Consecutive bands, and their visits. */
typedef struct {
    const rmt_visit_band *bands;
    size_t count, first_visit, visits;
} group;

static group group_from(const job *j, size_t first_band) {
    group g = {j->routing.bands + first_band, .count = rmt_min(j->together, j->routing.band_count - first_band)};
    g.first_visit = g.bands[0].first;
    for (size_t b = 0; b < g.count; b++) g.visits += g.bands[b].count;
    return g;
}

/* The tile has a row for each visit. */
static void multiply(const job *j, const product *p, const group *g, size_t panel, float *tile) {
    const rmt_kernels *kernels = j->call->kernels;
    rmt_product products[RMT_MOST_SIDE_BY_SIDE] = {0};
    for (size_t b = 0; b < g->count; b++) {
        const rmt_visit_band *band = &g->bands[b];
        products[b] = (rmt_product){rmt_packed_panel(p->matrix, band->expert * rmt_packed_panels(p->matrix) + panel),
                                    rmt_row(p->rows, band->first), band->count,
                                    tile + (band->first - g->first_visit) * RMT_PANEL};
    }
    rmt_multiply_panels(kernels, &p->matrix->layout, products, g->count, p->rows.stride);
    for (size_t b = 0; p->bias && b < g->count; b++) {
        const float *bias = p->bias + g->bands[b].expert * p->matrix->columns + panel * RMT_PANEL;
        for (float *y = products[b].out; y < products[b].out + products[b].count * RMT_PANEL; y += RMT_PANEL)
            kernels->add(y, y, bias, panel_width(p, panel));
    }
}

/* Leaves the result in `gate`. */
static void activate(const rmt_kernels *kernels, const rmt_mixture *how, float *restrict gate, float *restrict up,
                     size_t n) {
    if (how->slope == 0) {
        kernels->activate(gate, how->activation, gate, up, n);
        return;
    }
    const float slope = how->slope, offset = how->offset, limit = how->limit;
    for (size_t i = 0; i < n; i++) {
        float g = gate[i] > limit ? limit : gate[i], u = up[i] > limit ? limit : up[i];
        up[i] = g * ((u < -limit ? -limit : u) + offset);
        gate[i] = g * slope;
    }
    kernels->activate(gate, RMT_SIGMOID, gate, up, n);
}

/* ---- Tasks ---- */

static void choose(const void *context, size_t index, size_t thread) {
    (void)thread;
    const job *j = context;
    for (size_t row = index * ROWS_PER_TASK; row < rmt_min((index + 1) * ROWS_PER_TASK, j->call->rows); row++)
        rmt_choose_experts(j->call, &j->routing, row);
}

static void copy_row(const job *j, const product *p, size_t row) {
    size_t chosen = j->call->node->attributes.mixture.chosen;
    const rmt_expert_choice *choices = j->routing.choices + row * chosen;
    write_features(j, p, choices[0].visit, 0, rmt_row(j->call->inputs[RMT_EXPERT_X], row), p->matrix->layout.depth);
    for (size_t i = 1; i < chosen; i++)
        memcpy(rmt_row(p->rows, choices[i].visit), rmt_row(p->rows, choices[0].visit), p->rows.stride);
}

static void copy_rows(const void *context, size_t index, size_t thread) {
    (void)thread;
    const job *j = context;
    for (size_t row = index * ROWS_PER_TASK; row < rmt_min((index + 1) * ROWS_PER_TASK, j->call->rows); row++) {
        copy_row(j, &j->gate, row);
        if (j->up.rows.data != j->gate.rows.data) copy_row(j, &j->up, row);
    }
}

static void make_hidden(const void *context, size_t index, size_t thread) {
    (void)thread;
    const job *j = context;
    size_t panels = rmt_packed_panels(j->gate.matrix), panel = index % panels;
    group g = group_from(j, index / panels * j->together);
    _Alignas(64) float gate[RMT_BAND * RMT_PANEL], up[RMT_BAND * RMT_PANEL];
    multiply(j, &j->gate, &g, panel, gate);
    multiply(j, &j->up, &g, panel, up);
    activate(j->call->kernels, &j->call->node->attributes.mixture, gate, up, g.visits * RMT_PANEL);
    for (size_t r = 0; r < g.visits; r++)
        write_features(j, &j->down, g.first_visit + r, panel * RMT_PANEL, gate + r * RMT_PANEL,
                       panel_width(&j->gate, panel));
}

/* The sums lie together until the end, because a column of the result would fall into a few sets of the cache. */
static void sum_experts(const void *context, size_t panel, size_t thread) {
    const job *j = context;
    const rmt_call *call = j->call;
    float *sums = memset(j->sums + thread * call->rows * RMT_PANEL, 0, call->rows * sizeof(float[RMT_PANEL]));
    _Alignas(64) float tile[RMT_BAND * RMT_PANEL];
    for (size_t b = 0; b < j->routing.band_count; b += j->together) {
        group g = group_from(j, b);
        multiply(j, &j->down, &g, panel, tile);
        for (size_t r = 0; r < g.visits; r++) {
            rmt_visit visit = j->routing.visits[g.first_visit + r];
            call->kernels->blend(sums + (size_t)visit.row * RMT_PANEL, 1, tile + r * RMT_PANEL, visit.weight,
                                 RMT_PANEL);
        }
    }
    for (size_t row = 0; row < call->rows; row++)
        memcpy((float *)rmt_row(call->out, row) + panel * RMT_PANEL, sums + row * RMT_PANEL,
               panel_width(&j->down, panel) * sizeof *sums);
}

void rmt_run_experts(const rmt_call *call) {
    job j = plan(call->node, call->rows, rmt_pool_size(call->pool), &(shelf){call->scratch, 0});
    j.call = call;
    rmt_pool_for(call->pool, rmt_div_up(call->rows, ROWS_PER_TASK), choose, &j);
    rmt_order_visits(call, &j.routing);
    rmt_pool_for(call->pool, rmt_div_up(call->rows, ROWS_PER_TASK), copy_rows, &j);
    size_t bands = j.routing.band_count, panels = rmt_packed_panels(j.gate.matrix);
    j.together = call->rows <= SHORT_BANDS
                     ? rmt_min(call->kernels->side_by_side, rmt_div_up(bands * panels, rmt_pool_size(call->pool)))
                     : 1;
    rmt_pool_for(call->pool, rmt_div_up(bands, j.together) * panels, make_hidden, &j);
    rmt_pool_for(call->pool, rmt_packed_panels(j.down.matrix), sum_experts, &j);
}
