/* The kernel of attention, over KV pages.
 *
 * The past is cut into chunks at fixed positions. A query's softmax over one chunk gives a part, and its parts are
 * merged in order. New keys and values are rounded into the pages before anything reads them. So a query's result is
 * the same whichever other queries share its step, and whichever threads make its parts.
 *
 * The queries that share a KV head are the rows of one small matrix product, so KV is read once for all of them. With
 * many new rows, a task takes a tile of them through every chunk. With few, there would be too few such tasks, so each
 * chunk is a task and the parts are merged afterwards. */
#include "tensor/call.h"

#include <math.h>

enum { CHUNK = 256, CHUNK_PAGES = CHUNK / RMT_PAGE_TOKENS, TILE_QUERIES = 48, FEW_ROWS = 4 };

/* Softmax over some positions, not yet divided by its sum. */
typedef struct {
    float peak, total;
    float padding[14]; /* Keeps `values` on a cache line. */
    float values[];
} part;

typedef struct {
    size_t kv_heads, group, head_size; /* `group` query heads share a KV head. */
    size_t tile_rows, part_bytes;
    size_t thread_bytes; /* Of scratch. After every thread's share come the parts that await merging. */
} geometry;

static geometry geometry_of(const rmt_node *node) {
    size_t heads = node->attributes.attention.heads, kv_heads = node->attributes.attention.kv_heads;
    geometry g = {.kv_heads = kv_heads, .group = heads / kv_heads, .head_size = node->type.width / heads};
    size_t padded_bytes = rmt_round_up(g.head_size, RMT_PANEL) * sizeof(float);
    g.tile_rows = rmt_max(FEW_ROWS, TILE_QUERIES / g.group);
    g.part_bytes = sizeof(part) + padded_bytes;
    g.thread_bytes = g.tile_rows * g.group * (CHUNK * sizeof(float) + 2 * g.part_bytes + padded_bytes);
    return g;
}

size_t rmt_scratch_attention(const rmt_node *node, const rmt_limits *limits) {
    geometry g = geometry_of(node);
    size_t waiting = rmt_div_up(limits->context, CHUNK) * g.kv_heads * FEW_ROWS * g.group;
    return limits->threads * g.thread_bytes + waiting * g.part_bytes;
}

/* One sequence's share of the call. */
typedef struct {
    const rmt_call *call;
    geometry g;
    const rmt_sequence *sequence;
    size_t first_row, chunks;
    uint8_t *waiting; /* [kv_head][chunk][query] parts. */
} sequence_job;

/* Consecutive rows' queries for one KV head, with a thread's scratch. Query i is of row i / group. */
typedef struct {
    size_t kv_head, row, rows, queries; /* `row` counts within the sequence. */
    float *scores, *q;
    uint8_t *parts, *merged;
} tile;

static part *part_at(const sequence_job *job, uint8_t *parts, size_t i) {
    return (part *)(parts + i * job->g.part_bytes);
}

static float *head_at(const sequence_job *job, rmt_operand operand, size_t row, size_t head) {
    return (float *)rmt_row(operand, job->first_row + row) + head * job->g.head_size;
}

static tile load_tile(const sequence_job *job, size_t thread, size_t kv_head, size_t row, size_t rows) {
    const geometry *g = &job->g;
    tile t = {.kv_head = kv_head, .row = row, .rows = rows, .queries = rows * g->group};
    t.scores = (float *)(job->call->scratch + thread * g->thread_bytes);
    t.parts = (uint8_t *)(t.scores + t.queries * CHUNK);
    t.merged = t.parts + t.queries * g->part_bytes;
    t.q = (float *)(t.merged + t.queries * g->part_bytes);
    float scale = job->call->node->attributes.attention.scale;
    if (scale == 0) scale = 1 / sqrtf((float)g->head_size);
    for (size_t r = 0; r < rows; r++)
        job->call->kernels->scale(t.q + r * g->group * g->head_size,
                                  head_at(job, job->call->inputs[0], row + r, kv_head * g->group), scale,
                                  g->group * g->head_size);
    return t;
}

/* How many of a chunk's positions a row of the sequence sees. */
static size_t visible(const sequence_job *job, size_t row, size_t chunk) {
    size_t end = job->sequence->position + row + 1;
    return end > chunk * CHUNK ? rmt_min(CHUNK, end - chunk * CHUNK) : 0;
}

/* A KV head's part of each page of a chunk, and how many positions the tile's last row sees there. */
typedef struct {
    const uint8_t *pages[CHUNK_PAGES + 1]; /* One more, for prefetching. */
    size_t index, page_count;
} chunk_view;

static chunk_view view_chunk(const sequence_job *job, const tile *t, size_t chunk) {
    size_t head = job->call->node->attributes.attention.cache_head + t->kv_head;
    size_t offset = head * rmt_kv_head_bytes(&job->call->batch->layout.full);
    size_t last = (job->sequence->position + t->row + t->rows - 1) / RMT_PAGE_TOKENS, first = chunk * CHUNK_PAGES;
    chunk_view view = {.index = chunk, .page_count = rmt_min(CHUNK_PAGES, last - first + 1)};
    for (size_t p = 0; p <= view.page_count; p++)
        view.pages[p] = job->sequence->pages[rmt_min(first + p, last)] + offset;
    return view;
}

static void score_keys(const sequence_job *job, const tile *t, const chunk_view *view) {
    const rmt_kv_format *kv = &job->call->batch->layout.full;
    for (size_t i = 0; i < t->queries; i++)
        memset(t->scores + i * CHUNK, 0, view->page_count * RMT_PAGE_TOKENS * sizeof(float));
    for (size_t p = 0; p < view->page_count; p++) {
        const uint8_t *next = p + 1 < view->page_count ? view->pages[p + 1] : view->pages[0] + rmt_kv_values_offset(kv);
        rmt_float_panel keys = {view->pages[p], kv->dtype, kv->head_size, next};
        job->call->kernels->product_float(&keys, t->q, kv->head_size, t->queries, t->scores + p * RMT_PAGE_TOKENS,
                                          CHUNK);
    }
}

/* Multiplies one query's scores by the scales of 8-bit keys (0) or values (1). */
static void apply_scales(const sequence_job *job, const chunk_view *view, size_t which, float *scores, size_t count) {
    const rmt_kv_format *kv = &job->call->batch->layout.full;
    if (kv->dtype != RMT_I8) return;
    for (size_t i = 0; i < count; i += RMT_PAGE_TOKENS) {
        const float *scales = (const float *)(view->pages[i / RMT_PAGE_TOKENS] + rmt_kv_scales_offset(kv));
        job->call->kernels->mul(scores + i, scores + i, scales + which * RMT_PAGE_TOKENS,
                                rmt_min(RMT_PAGE_TOKENS, count - i));
    }
}

/* Adds the weighted values at the chunk's positions [begin, end) to `count` parts, from that of query `first`. */
static void add_values(const sequence_job *job, const tile *t, const chunk_view *view, size_t first, size_t count,
                       size_t begin, size_t end, uint8_t *parts) {
    const rmt_kv_format *kv = &job->call->batch->layout.full;
    size_t slot_bytes = RMT_PANEL * rmt_dtype_size(kv->dtype);
    while (begin < end) {
        size_t p = begin / RMT_PAGE_TOKENS, slot = begin % RMT_PAGE_TOKENS;
        size_t depth = rmt_min(RMT_PAGE_TOKENS - slot, end - begin);
        for (size_t feature = 0; feature < kv->head_size; feature += RMT_PANEL) {
            size_t within = (feature / RMT_PANEL * RMT_PAGE_TOKENS + slot) * slot_bytes;
            size_t offset = rmt_kv_values_offset(kv) + within;
            const uint8_t *next = view->pages[p + 1] + (p + 1 < view->page_count ? offset : within);
            rmt_float_panel values = {view->pages[p] + offset, kv->dtype, depth, next};
            job->call->kernels->product_float(&values, t->scores + first * CHUNK + begin, CHUNK, count,
                                              part_at(job, parts, first)->values + feature,
                                              job->g.part_bytes / sizeof(float));
        }
        begin += depth;
    }
}

/* Makes each query's part for one chunk, of which the tile's last row must see something. */
static void attend_chunk(const sequence_job *job, const tile *t, size_t chunk, uint8_t *parts) {
    const rmt_kernels *kernels = job->call->kernels;
    chunk_view view = view_chunk(job, t, chunk);
    score_keys(job, t, &view);
    memset(parts, 0, t->queries * job->g.part_bytes);
    for (size_t i = 0; i < t->queries; i++) {
        size_t count = visible(job, t->row + i / job->g.group, chunk);
        float *scores = t->scores + i * CHUNK;
        part *result = part_at(job, parts, i);
        apply_scales(job, &view, 0, scores, count);
        result->peak = kernels->max(scores, count);
        result->total = kernels->exp_sum(scores, scores, result->peak, count);
        apply_scales(job, &view, 1, scores, count);
    }
    /* All rows together take what the first one sees, and then each takes the rest of its own. */
    size_t common = visible(job, t->row, chunk), group = job->g.group;
    add_values(job, t, &view, 0, t->queries, 0, common, parts);
    for (size_t r = 1; r < t->rows; r++)
        add_values(job, t, &view, r * group, group, common, visible(job, t->row + r, chunk), parts);
}

static void merge(const sequence_job *job, part *whole, const part *next) {
    if (next->total == 0) return; /* A chunk in this query's future. */
    float factors[] = {whole->peak, next->peak};
    whole->peak = next->peak > whole->peak ? next->peak : whole->peak;
    job->call->kernels->exp_sum(factors, factors, whole->peak, 2);
    whole->total = whole->total * factors[0] + next->total * factors[1];
    job->call->kernels->blend(whole->values, factors[0], next->values, factors[1], job->g.head_size);
}

static void finish(const sequence_job *job, size_t kv_head, size_t row, size_t query, const part *whole) {
    size_t group = job->g.group;
    float *out = head_at(job, job->call->out, row + query / group, kv_head * group + query % group);
    job->call->kernels->scale(out, whole->values, 1 / whole->total, job->g.head_size);
}

static void tile_task(const void *context, size_t index, size_t thread) {
    const sequence_job *job = context;
    size_t tiles = rmt_div_up(job->sequence->rows, job->g.tile_rows), row = index % tiles * job->g.tile_rows;
    tile t = load_tile(job, thread, index / tiles, row, rmt_min(job->g.tile_rows, job->sequence->rows - row));
    attend_chunk(job, &t, 0, t.merged);
    for (size_t chunk = 1; visible(job, row + t.rows - 1, chunk); chunk++) {
        attend_chunk(job, &t, chunk, t.parts);
        for (size_t i = 0; i < t.queries; i++) merge(job, part_at(job, t.merged, i), part_at(job, t.parts, i));
    }
    for (size_t i = 0; i < t.queries; i++) finish(job, t.kv_head, row, i, part_at(job, t.merged, i));
}

static void chunk_task(const void *context, size_t index, size_t thread) {
    const sequence_job *job = context;
    tile t = load_tile(job, thread, index / job->chunks, 0, job->sequence->rows);
    attend_chunk(job, &t, index % job->chunks, job->waiting + index * t.queries * job->g.part_bytes);
}

static void merge_task(const void *context, size_t kv_head, size_t thread) {
    (void)thread;
    const sequence_job *job = context;
    size_t queries = job->sequence->rows * job->g.group, first = kv_head * job->chunks * queries;
    for (size_t i = 0; i < queries; i++) {
        part *whole = part_at(job, job->waiting, first + i);
        for (size_t chunk = 1; chunk < job->chunks; chunk++)
            merge(job, whole, part_at(job, job->waiting, first + chunk * queries + i));
        finish(job, kv_head, 0, i, whole);
    }
}

static void store_task(const void *context, size_t kv_head, size_t thread) {
    (void)thread;
    const sequence_job *job = context;
    const rmt_call *call = job->call;
    const rmt_sequence *sequence = job->sequence;
    for (size_t row = sequence->stored - sequence->position; row < sequence->rows; row++)
        rmt_kv_store(call->kernels, &call->batch->layout.full, sequence->pages,
                     call->node->attributes.attention.cache_head + kv_head, sequence->position + row,
                     head_at(job, call->inputs[1], row, kv_head), head_at(job, call->inputs[2], row, kv_head));
}

void rmt_run_attention(const rmt_call *call) {
    sequence_job job = {.call = call, .g = geometry_of(call->node)};
    job.waiting = call->scratch + rmt_pool_size(call->pool) * job.g.thread_bytes;
    for (size_t s = 0; s < call->batch->count; s++) {
        const rmt_sequence *sequence = job.sequence = &call->batch->sequences[s];
        job.chunks = rmt_div_up(sequence->position + sequence->rows, CHUNK);
        rmt_pool_for(call->pool, job.g.kv_heads, store_task, &job);
        if (sequence->rows > FEW_ROWS || job.chunks == 1) {
            rmt_pool_for(call->pool, job.g.kv_heads * rmt_div_up(sequence->rows, job.g.tile_rows), tile_task, &job);
        } else {
            rmt_pool_for(call->pool, job.g.kv_heads * job.chunks, chunk_task, &job);
            rmt_pool_for(call->pool, job.g.kv_heads, merge_task, &job);
        }
        job.first_row += sequence->rows;
    }
}
