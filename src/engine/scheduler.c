/* A call runs the model on its own thread, at a station that it takes for as long as one rmt_reach lasts.
 *
 * It cannot deadlock over pages: it waits for room only when it has claimed nothing, and whoever has a claim is
 * running. */
#include "engine/scheduler.h"

#include "base/math.h"

#include <inttypes.h>

typedef struct rmt_waiter {
    ramet_engine *engine;
    rmt_goal *goals, *end;
    size_t unfinished, started;
    bool is_full; /* The goals that still wait are left for a later call, so that they evict none that have started. */
    rmt_station *station;
    TAILQ_ENTRY(rmt_waiter) queue;
} batch;

static void finish(batch *b, rmt_goal *goal, ramet_status status) {
    goal->outcome->status = status;
    goal->state = RMT_GOAL_DONE;
    b->unfinished--;
}

static void finish_cancelled(batch *b) {
    for (rmt_goal *goal = b->goals; goal < b->end; goal++)
        if (goal->state != RMT_GOAL_DONE && goal->turn.session->cancelled)
            finish(b, goal,
                   rmt_fail(&goal->outcome->error, RAMET_ERR_CANCELLED, "the turn of session %" PRIu64 " was cancelled",
                            goal->turn.session->id));
}

/* ---- Stations ---- */

/* The one that last ran this session, whose worker may still have its state at hand; else the one longest unused. */
static rmt_station *free_station(const ramet_engine *engine, uint64_t session) {
    if (engine->running && !engine->model->facts.concurrent) return NULL;
    rmt_station *best = NULL;
    for (rmt_station *station = engine->stations; station < engine->stations + engine->station_count; station++) {
        if (station->taken) continue;
        if (station->last_session == session) return station;
        if (!best || station->last_step < best->last_step) best = station;
    }
    return best;
}

/* First come, first served, so that a caller who generates token after token lets others in between. */
static void take_station(batch *b, uint64_t session) {
    ramet_engine *engine = b->engine;
    TAILQ_INSERT_TAIL(&engine->waiters, b, queue);
    for (finish_cancelled(b); b->unfinished; finish_cancelled(b)) {
        if (TAILQ_FIRST(&engine->waiters) == b && (b->station = free_station(engine, session))) break;
        pthread_cond_wait(&engine->changed, &engine->lock);
    }
    TAILQ_REMOVE(&engine->waiters, b, queue);
    pthread_cond_broadcast(&engine->changed);
    if (!b->station) return;
    b->station->taken = true;
    b->station->last_session = session;
    engine->peak_running = rmt_max(engine->peak_running, ++engine->running);
}

static void leave_station(batch *b) {
    if (!b->station) return;
    b->station->taken = false;
    b->station->last_step = b->engine->steps;
    b->engine->running--;
    pthread_cond_broadcast(&b->engine->changed);
}

/* ---- Steps ---- */

/* Whether an earlier goal is about to prefill tokens that this one starts with, as forks of a new prompt do. */
static bool should_follow(const batch *b, const rmt_goal *goal) {
    const rmt_conversation *draft = &goal->turn.draft;
    for (const rmt_goal *leader = b->goals; leader < goal; leader++) {
        const rmt_claim *claim = &leader->claim;
        if (leader->state == RMT_GOAL_RUNNING && claim->stored + 1 < rmt_min(claim->length, draft->length) &&
            claim->salt == goal->turn.session->salt &&
            memcmp(claim->tokens, draft->tokens, (claim->stored + 1) * sizeof *draft->tokens) == 0)
            return true;
    }
    return false;
}

/* Claims a goal's pages. False if other claims leave no room. */
static bool start(batch *b, rmt_goal *goal) {
    rmt_cache *cache = &b->engine->cache;
    if (b->started && !cache->page_bytes) return false; /* The state is in the worker, which has room for one. */
    rmt_claim *claim = &goal->claim;
    claim->tokens = goal->turn.draft.tokens;
    claim->length = goal->turn.draft.length;
    claim->salt = goal->turn.session->salt;
    claim->owner = b;
    ramet_status status = rmt_claim_all(cache, claim, &goal->turn.pages, &goal->outcome->error);
    if (status == RAMET_OK) {
        b->started++;
        goal->state = RMT_GOAL_RUNNING;
        goal->skipped = goal->next = rmt_min(claim->stored, claim->length - rmt_max(1, goal->logit_rows));
    } else if (status != RAMET_ERR_BUSY) {
        finish(b, goal, status);
    }
    return status != RAMET_ERR_BUSY;
}

static void release_claims(batch *b) {
    for (rmt_goal *goal = b->goals; goal < b->end; goal++) {
        if (!goal->claim.pages.count) continue;
        rmt_claim_hold(&b->engine->cache, &goal->claim, &goal->turn.pages);
        rmt_claim_release(&b->engine->cache, &goal->claim);
    }
}

static rmt_feed feed_for(const rmt_goal *goal, size_t most_rows) {
    const rmt_claim *claim = &goal->claim;
    size_t end = rmt_min(claim->length, goal->next + most_rows);
    size_t first_logits = rmt_max(goal->next, claim->length - goal->logit_rows);
    return (rmt_feed){.tokens = claim->tokens,
                      .begin = goal->next,
                      .end = end,
                      .pages = claim->memory.items,
                      .stored = claim->stored,
                      .logit_rows = end - rmt_min(end, first_logits),
                      .salt = claim->salt};
}

/* Fills the station's feeds, one for each running goal in order, until the step is full. */
static size_t plan_step(batch *b) {
    size_t count = 0, rows = b->engine->chunk;
    bool has_room = !b->is_full;
    for (rmt_goal *goal = b->goals; goal < b->end && rows; goal++) {
        if (goal->state == RMT_GOAL_WAITING && has_room && !should_follow(b, goal)) has_room = start(b, goal);
        if (goal->state != RMT_GOAL_RUNNING) continue;
        rmt_feed *feed = &b->station->feeds[count++];
        *feed = feed_for(goal, rows);
        rows -= feed->end - feed->begin;
    }
    b->is_full = b->started && !has_room;
    return count;
}

static rmt_goal *next_running(rmt_goal *goal) {
    while (goal->state != RMT_GOAL_RUNNING) goal++;
    return goal;
}

static void hand_out_logits(batch *b, size_t count, const float *logits) {
    rmt_goal *goal = b->goals;
    for (const rmt_feed *feed = b->station->feeds; feed < b->station->feeds + count; feed++, goal++) {
        goal = next_running(goal);
        size_t row = feed->end - feed->logit_rows + goal->logit_rows - goal->claim.length;
        for (size_t i = 0; i < feed->logit_rows; i++, logits += b->engine->model->info.vocabulary)
            if (goal->outcome->status == RAMET_OK)
                goal->outcome->status = goal->receive(goal, row + i, logits, b->station->sampler);
    }
}

static void run_step(batch *b, size_t count) {
    ramet_engine *engine = b->engine;
    rmt_engine_unlock(engine);
    ramet_error error;
    const float *logits = NULL;
    fenv_t modes = rmt_float_modes_enter();
    ramet_status status = engine->model->backend->run(b->station->worker, b->station->feeds, count, &logits, &error);
    if (status == RAMET_OK) hand_out_logits(b, count, logits);
    rmt_float_modes_leave(&modes);
    rmt_engine_lock(engine);

    engine->steps++;
    rmt_goal *goal = b->goals;
    for (const rmt_feed *feed = b->station->feeds; feed < b->station->feeds + count; feed++, goal++) {
        goal = next_running(goal);
        if (status != RAMET_OK) {
            goal->outcome->error = error;
            finish(b, goal, status);
            continue;
        }
        engine->computed_tokens += feed->end - feed->begin + feed->replayed;
        goal->skipped -= rmt_min(goal->skipped, feed->replayed);
        goal->next = feed->end;
        rmt_claim_advance(&goal->claim, feed->end);
        if (goal->next == goal->claim.length || goal->outcome->status != RAMET_OK)
            finish(b, goal, goal->outcome->status);
    }
}

bool rmt_reach(rmt_goal *goals, size_t count) {
    batch b = {.goals = goals, .end = goals + count};
    const rmt_turn *first = NULL;
    for (rmt_goal *goal = goals; goal < b.end; goal++) {
        if (!rmt_goal_is_live(goal)) goal->state = RMT_GOAL_DONE;
        if (goal->state == RMT_GOAL_WAITING && !b.unfinished++) first = &goal->turn;
    }
    if (!first) return false;
    b.engine = first->engine;
    rmt_engine_lock(b.engine);
    for (take_station(&b, first->session->id); b.unfinished; finish_cancelled(&b)) {
        size_t feeds = plan_step(&b);
        if (feeds) run_step(&b, feeds);
        else if (b.is_full) break;
        else if (b.unfinished) pthread_cond_wait(&b.engine->changed, &b.engine->lock);
    }
    release_claims(&b);
    leave_station(&b);
    rmt_engine_unlock(b.engine);
    return true;
}

/* ---- Goals ---- */

void rmt_goal_begin(rmt_goal *goal, ramet_session session, ramet_outcome *outcome) {
    goal->outcome = outcome;
    outcome->status = rmt_turn_begin(&goal->turn, session, &outcome->error);
}

void rmt_goal_expect_history(rmt_goal *goal) {
    if (rmt_goal_is_live(goal) && !goal->turn.draft.length)
        goal->outcome->status =
            rmt_fail(&goal->outcome->error, RAMET_ERR_RANGE,
                     "session %" PRIu64 " is empty, and logits need a token to follow", goal->turn.session->id);
}

void rmt_goal_end(rmt_goal *goal, bool commit) {
    if (!goal->turn.session) return;
    rmt_turn_end(&goal->turn, commit);
    rmt_claim_free(&goal->claim);
}

ramet_status rmt_batch_check(const ramet_session *sessions, size_t count, const ramet_outcome *outcomes,
                             ramet_error *err) {
    RMT_REQUIRE(sessions, err);
    RMT_REQUIRE(outcomes, err);
    for (size_t i = 0; i < count; i++)
        if (!sessions[i].engine || sessions[i].engine != sessions[0].engine)
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "the session at index %zu has %s engine", i,
                            sessions[i].engine ? "another" : "no");
    return RAMET_OK;
}
