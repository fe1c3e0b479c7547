#include "engine/backends/ort/mirror.h"

#include <assert.h>

enum { ROW_GRAIN = 64 };

static size_t row_bytes(const rmt_ort_state *state) { return state->width * rmt_dtype_size(state->dtype); }

static void free_buffers(rmt_ort_buffers *buffers) {
    if (buffers->present != buffers->past) rmt_free(buffers->present);
    rmt_free(buffers->past);
    *buffers = (rmt_ort_buffers){0};
}

static void swap_buffers(rmt_ort_buffers *buffers) { *buffers = (rmt_ort_buffers){buffers->present, buffers->past}; }

void rmt_ort_mirror_clear(rmt_ort_mirror *mirror) {
    for (size_t i = 0; mirror->states && i < mirror->model->decoder.state_count; i++) free_buffers(&mirror->states[i]);
    rmt_free(mirror->states);
    rmt_free(mirror->tokens.items);
    *mirror = (rmt_ort_mirror){.model = mirror->model, .context = mirror->context};
}

size_t rmt_ort_mirror_common(const rmt_ort_mirror *mirror, const rmt_feed *feed, size_t limit) {
    size_t common = 0, most = mirror->salt == feed->salt ? rmt_min(limit, mirror->tokens.count) : 0;
    while (common < most && mirror->tokens.items[common] == feed->tokens[common]) common++;
    return common;
}

/* Going back over one run is enough to give the same logits twice, as the engine often asks, without a replay. */
size_t rmt_ort_mirror_reachable(const rmt_ort_mirror *mirror, size_t most) {
    if (mirror->model->decoder.only_caches || most == mirror->tokens.count) return most;
    return mirror->earlier <= most ? mirror->earlier : 0;
}

/* ---- Layout ---- */

/* A layer with a window slides its rows only when its buffer is full, and wants room for one window at least. Ours is
 * never full, so each row stays at its position and the layer can be cut like any other. */
static size_t choose_capacity(const rmt_ort_mirror *mirror, size_t needed) {
    if (needed <= mirror->capacity) return mirror->capacity;
    size_t roomy = rmt_min(rmt_round_up(needed + needed / 2, ROW_GRAIN), mirror->context);
    return rmt_max(roomy, mirror->model->survey.window);
}

/* Zeroed memory comes from the system a page at a time as it is touched, so rows that stay unused cost nothing. */
static bool allocate(rmt_ort_buffers *buffers, const rmt_ort_state *state, size_t rows, bool in_place) {
    buffers->past = rmt_calloc(state->heads * rows, row_bytes(state));
    buffers->present = in_place ? buffers->past : rmt_calloc(state->heads * rows, row_bytes(state));
    if (buffers->past && buffers->present) return true;
    free_buffers(buffers);
    return false;
}

/* A change in how many rows lie between one head and the next, which preserves the first `keep` of each. */
typedef struct {
    size_t keep, from_rows, to_rows;
} reshape;

static void copy_heads(const rmt_ort_state *state, const reshape *change, uint8_t *to, const uint8_t *from) {
    size_t row = row_bytes(state);
    for (size_t head = 0; change->keep && head < state->heads; head++)
        memcpy(to + head * change->to_rows * row, from + head * change->from_rows * row, change->keep * row);
}

static bool grow_cache(const rmt_ort_mirror *mirror, const rmt_ort_state *state, const reshape *change,
                       rmt_ort_buffers *buffers) {
    rmt_ort_buffers grown;
    if (!allocate(&grown, state, mirror->capacity, mirror->model->decoder.shares_buffer)) return false;
    copy_heads(state, change, grown.past, buffers->past);
    free_buffers(buffers);
    *buffers = grown;
    return true;
}

static bool lay_out(rmt_ort_mirror *mirror, size_t keep, size_t length, size_t room) {
    const rmt_ort_decoder *decoder = &mirror->model->decoder;
    size_t old_capacity = mirror->capacity;
    reshape change = {.keep = keep, .from_rows = rmt_ort_mirror_rows(mirror, mirror->tokens.count)};
    mirror->capacity = choose_capacity(mirror, room);
    change.to_rows = rmt_ort_mirror_rows(mirror, length);

    for (size_t i = 0; i < decoder->state_count; i++) {
        const rmt_ort_state *state = &decoder->states[i];
        rmt_ort_buffers *buffers = &mirror->states[i];
        if (!state->is_cache) {
            if (!buffers->past && !allocate(buffers, state, 1, false)) return false;
            if (!keep) memset(buffers->past, 0, row_bytes(state));
            else if (keep != mirror->tokens.count) swap_buffers(buffers);
        } else if (mirror->capacity != old_capacity) {
            if (!grow_cache(mirror, state, &change, buffers)) return false;
        } else if (change.to_rows != change.from_rows) {
            copy_heads(state, &change, buffers->present, buffers->past);
            swap_buffers(buffers);
        }
    }
    return true;
}

/* ---- Pages ---- */

typedef enum { FROM_PAGES, TO_PAGES } direction;

static void copy_rows(const rmt_ort_mirror *mirror, uint8_t *const *pages, size_t begin, size_t end, direction way) {
    const rmt_kv_format *kv = &mirror->model->kv;
    const rmt_ort_state *shape = mirror->model->decoder.states; /* All have the same. */
    size_t row = row_bytes(shape), rows = rmt_ort_mirror_rows(mirror, mirror->tokens.count);
    for (size_t head = 0; head < kv->heads; head++) {
        const rmt_ort_buffers *pair = &mirror->states[head / shape->heads * 2];
        for (size_t position = begin; position < end; position++) {
            size_t offset = (head % shape->heads * rows + position) * row;
            if (way == TO_PAGES) rmt_kv_put(kv, pages, head, position, pair[0].past + offset, pair[1].past + offset);
            else rmt_kv_get(kv, pages, head, position, pair[0].past + offset, pair[1].past + offset);
        }
    }
}

static void record_tokens(rmt_ort_mirror *mirror, const rmt_feed *feed, size_t from, size_t to) {
    memcpy(mirror->tokens.items + from, feed->tokens + from, (to - from) * sizeof *feed->tokens);
    mirror->tokens.count = to;
    mirror->salt = feed->salt;
}

ramet_status rmt_ort_mirror_seek(rmt_ort_mirror *mirror, const rmt_feed *feed, size_t keep, size_t start,
                                 ramet_error *err) {
    assert(keep <= start && start <= feed->end && feed->end <= mirror->context);
    assert(keep == start || mirror->model->kv.heads);
    if (!mirror->states) mirror->states = rmt_calloc(mirror->model->decoder.state_count, sizeof *mirror->states);
    if (!mirror->states || !rmt_vector_reserve(&mirror->tokens, feed->end) || !lay_out(mirror, keep, start, feed->end))
        return rmt_fail(err, RAMET_ERR_MEMORY, "out of memory for ONNX Runtime's state of %zu tokens", feed->end);
    if (keep != mirror->tokens.count) mirror->earlier = 0;
    record_tokens(mirror, feed, keep, start);
    copy_rows(mirror, feed->pages, keep, start, FROM_PAGES);
    return RAMET_OK;
}

void rmt_ort_mirror_advance(rmt_ort_mirror *mirror, const rmt_feed *feed, size_t stop) {
    for (size_t i = 0; i < mirror->model->decoder.state_count; i++) swap_buffers(&mirror->states[i]);
    mirror->earlier = mirror->tokens.count;
    record_tokens(mirror, feed, mirror->earlier, stop);
}

void rmt_ort_mirror_publish(const rmt_ort_mirror *mirror, const rmt_feed *feed) {
    copy_rows(mirror, feed->pages, feed->stored, feed->end, TO_PAGES);
}
