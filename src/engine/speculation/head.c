/* An MTP or EAGLE-3 head as a proposer.
 *
 * What it remembers lies in the model's own pages: each token's hidden row, and the head's KV, whose slot p is for
 * token p with the hidden row of p - 1. So a page still depends on no later token, and sharing, eviction and files need
 * know nothing of heads. The KV of guesses goes to scratch pages. */
#include "engine/speculation/head.h"

#include "engine/speculation/proposer.h"
#include "program/executor.h"

typedef struct {
    const ramet_model *model;
    const rmt_head *head;
    const rmt_memory_layout *layout; /* The model's. */
    rmt_sampler *sampler;
    rmt_executor executor;
    size_t given_width;
    float *given, *logits; /* A step's rows, and a row of the model's vocabulary. */
    rmt_sequence *sequences;
    size_t count, rows;
    rmt_page_memory tables; /* The sequences' pages, one table after another. */
    RMT_VECTOR(uint8_t) scratch;
} runner;

static void close_runner(void *state) {
    runner *r = state;
    rmt_executor_close(&r->executor);
    rmt_free(r->given);
    rmt_free(r->logits);
    rmt_free(r->sequences);
    rmt_free(r->tables.items);
    rmt_free(r->scratch.items);
    rmt_free(r);
}

static ramet_status open_runner(const ramet_engine *engine, const rmt_station *station, void **state,
                                ramet_error *err) {
    runner *r = *state = rmt_calloc(1, sizeof *r);
    if (!r) return rmt_fail_memory(err);
    const ramet_model *model = engine->model;
    const rmt_head *head = model->draft.head;
    *r = (runner){.model = model,
                  .head = head,
                  .layout = &engine->cache.layout,
                  .sampler = station->sampler,
                  .executor.pool = rmt_pool_share(station->pool),
                  .given_width = head->shape.own_start + head->program.hidden_width};
    r->given = rmt_malloc(engine->chunk, r->given_width * sizeof *r->given);
    r->logits = rmt_malloc(model->info.vocabulary, sizeof *r->logits);
    r->sequences = rmt_malloc(engine->chunk, sizeof *r->sequences);
    if (!r->given || !r->logits || !r->sequences) return rmt_fail_memory(err);
    for (size_t i = 0; i < model->info.vocabulary; i++) r->logits[i] = -INFINITY;
    rmt_limits limits = {
        .rows = engine->chunk, .context = model->info.context, .threads = rmt_pool_size(station->pool)};
    return rmt_executor_open(&r->executor, &head->program, model->kernels, &limits, err);
}

/* A head's table of positions may be shorter than the model's context. It has no rows from there on. */
static size_t within_reach(const rmt_head *head, size_t end) {
    return head->program.context ? rmt_min(end, head->program.context) : end;
}

/* ---- One step of the head ---- */

/* Adds a table of the head's part of a goal's pages, with `spare` more places. Room for it has been reserved. */
static uint8_t **add_table(runner *r, const rmt_goal *goal, size_t pages, size_t spare) {
    uint8_t **table = r->tables.items + r->tables.count;
    for (size_t i = 0; i < pages; i++) table[i] = goal->claim.memory.items[i] + rmt_head_kv_offset(r->layout);
    r->tables.count += pages + spare;
    return table;
}

/* `own` is the head's last hidden row, or NULL to take the model's. */
static void add_row(runner *r, const rmt_goal *goal, size_t position, const float *own) {
    float *given = r->given + r->rows * r->given_width;
    memset(given, 0, r->given_width * sizeof *given);
    if (own) memcpy(given + r->head->shape.own_start, own, r->head->program.hidden_width * sizeof *own);
    else rmt_hidden_get(r->layout, goal->claim.memory.items, position - 1, given);
    r->executor.inputs[RMT_INPUT_TOKENS][r->rows] = goal->tokens[position];
    r->executor.inputs[RMT_INPUT_POSITIONS][r->rows] = (int32_t)position - 1;
    r->executor.inputs[RMT_INPUT_IS_LONG][r->rows] = goal->claim.key.is_long;
    r->executor.inputs[RMT_INPUT_WANTED][r->rows] = (int32_t)r->rows;
    r->rows++;
}

static void add_sequence(runner *r, const rmt_goal *goal, uint8_t *const *pages, size_t begin, size_t end,
                         const float *own) {
    rmt_operand given = {(uint8_t *)(r->given + r->rows * r->given_width), r->given_width * sizeof *r->given};
    r->sequences[r->count++] = (rmt_sequence){
        .rows = end - begin, .position = begin, .stored = begin, .first = 1, .pages = pages, .given = given};
    for (size_t position = begin; position < end; position++) add_row(r, goal, position, own);
}

static void run_step(runner *r, bool wants_logits) {
    rmt_batch batch = {.sequences = r->sequences, .count = r->count, .layout.full = r->layout->head};
    if (r->rows) rmt_executor_run(&r->executor, &batch, r->rows, wants_logits ? r->rows : 0);
    r->count = r->rows = 0;
}

/* ---- Following the model ---- */

/* Fills in the head's part of the slots that a step has written. Without memory its KV stays zeros, which only makes
 * for worse guesses. */
static void observe(void *state, const rmt_station *station) {
    runner *r = state;
    size_t pages = r->tables.count = 0;
    for (size_t i = 0; i < station->feed_count; i++) pages += rmt_pages_for(station->feeds[i].end);
    bool has_room = rmt_vector_reserve(&r->tables, pages);
    for (size_t i = 0; i < station->feed_count; i++) {
        const rmt_feed *feed = &station->feeds[i];
        const rmt_goal *goal = station->goals[i];
        size_t begin = rmt_max(feed->stored, 1), end = rmt_goal_reached_by(goal, feed);
        for (size_t position = feed->stored; position < end; position++) {
            if (position % RMT_PAGE_TOKENS == 0)
                memset(feed->pages[position / RMT_PAGE_TOKENS] + rmt_head_kv_offset(r->layout), 0,
                       rmt_kv_page_bytes(&r->layout->head));
            rmt_hidden_put(r->layout, feed->pages, position,
                           feed->hidden + (position - feed->begin) * r->layout->hidden_width);
        }
        end = within_reach(r->head, end);
        if (has_room && begin < end) add_sequence(r, goal, add_table(r, goal, rmt_pages_for(end), 0), begin, end, NULL);
    }
    run_step(r, false);
}

/* ---- Guessing ---- */

enum { SCRATCH_PAGES = 2 };
_Static_assert((int)RMT_MOST_PROPOSED <= (int)RMT_PAGE_TOKENS, "a goal's guesses lie in two pages");

static void survey(rmt_guess *guess) {
    size_t known = guess->goal->known,
           end = within_reach(guess->goal->turn.engine->model->draft.head, known + guess->most);
    guess->most = end - rmt_min(end, known);
}

/* The goal's pages before its newest token, and from there on scratch ones. */
static uint8_t *const *tentative_table(runner *r, const rmt_goal *goal, uint8_t *scratch) {
    size_t newest = goal->known - 1, page = newest / RMT_PAGE_TOKENS, bytes = rmt_kv_page_bytes(&r->layout->head);
    uint8_t **table = add_table(r, goal, page, SCRATCH_PAGES);
    for (size_t i = 0; i < SCRATCH_PAGES; i++) table[page + i] = scratch + i * bytes;
    if (newest % RMT_PAGE_TOKENS)
        memcpy(scratch, goal->claim.memory.items[page] + rmt_head_kv_offset(r->layout), bytes);
    return table;
}

/* Spreads a row of the head's logits over the model's vocabulary. */
static bool draw(runner *r, const rmt_guess *guess, const float *logits) {
    const ramet_token *tokens = r->head->shape.tokens;
    for (size_t i = 0; i < r->head->program.vocabulary; i++) r->logits[tokens ? (size_t)tokens[i] : i] = logits[i];
    return rmt_guess_draw(guess, r->logits, r->model->info.vocabulary, r->sampler);
}

static bool propose(void *state, rmt_guess *guesses, size_t count) {
    runner *r = state;
    size_t pages = r->tables.count = 0, scratch_bytes = SCRATCH_PAGES * rmt_kv_page_bytes(&r->layout->head);
    for (size_t i = 0; i < count; i++) pages += rmt_pages_for(guesses[i].goal->known) + SCRATCH_PAGES;
    if (!rmt_vector_reserve(&r->tables, pages) || !rmt_vector_reserve(&r->scratch, count * scratch_bytes)) return false;
    for (size_t i = 0; i < count; i++) {
        const rmt_goal *goal = guesses[i].goal;
        add_sequence(r, goal, tentative_table(r, goal, r->scratch.items + i * scratch_bytes), goal->known - 1,
                     goal->known, NULL);
    }
    while (count) {
        run_step(r, true);
        size_t going = 0; /* Those that go on move to the front, of the guesses as of the sequences. */
        for (size_t i = 0; i < count; i++) {
            if (!draw(r, &guesses[i], r->executor.logits + i * r->head->program.vocabulary)) continue;
            size_t position = r->sequences[i].position + 1;
            add_sequence(r, guesses[i].goal, r->sequences[i].pages, position, position + 1,
                         r->executor.hidden + i * r->head->program.hidden_width);
            rmt_guess ended = guesses[going];
            guesses[going++] = guesses[i];
            guesses[i] = ended;
        }
        count = going;
    }
    return true;
}

const rmt_proposer rmt_head_proposer = {open_runner, close_runner, observe, survey, propose};
