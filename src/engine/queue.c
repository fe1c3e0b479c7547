#include "engine/queue.h"

#include <inttypes.h>

void rmt_queue_add(ramet_engine *engine, rmt_goal *goal) {
    goal->state = RMT_GOAL_WAITING;
    goal->length = goal->skipped = goal->known;
    goal->caller->station->load++;
    engine->waiting_turns++;
    rmt_goal *before = TAILQ_LAST(&engine->goals, rmt_goal_queue);
    while (before && before->priority < goal->priority) before = TAILQ_PREV(before, rmt_goal_queue, queue);
    if (before) TAILQ_INSERT_AFTER(&engine->goals, before, goal, queue);
    else TAILQ_INSERT_HEAD(&engine->goals, goal, queue);
}

/* Makes a running goal wait. What it has computed stays for as long as nobody needs the room. */
static void suspend(ramet_engine *engine, rmt_goal *goal, bool is_sound) {
    if (is_sound) {
        rmt_claim_anchor(&goal->claim);
        rmt_claim_hold(&engine->cache, &goal->claim, &goal->turn.pages);
    }
    rmt_claim_release(&engine->cache, &goal->claim);
    goal->state = RMT_GOAL_WAITING;
    goal->caller->station->running--;
    engine->waiting_turns++;
}

static void preempt(ramet_engine *engine, rmt_goal *goal) {
    suspend(engine, goal, true);
    engine->preemptions++;
}

void rmt_queue_finish(ramet_engine *engine, rmt_goal *goal, ramet_status status) {
    if (goal->state != RMT_GOAL_WAITING) suspend(engine, goal, status == RAMET_OK || status == RAMET_ERR_CANCELLED);
    TAILQ_REMOVE(&engine->goals, goal, queue);
    goal->caller->station->load--;
    engine->waiting_turns--;
    goal->state = RMT_GOAL_DONE;
    goal->outcome->status = status;
    rmt_goal_tell_caller(goal);
}

void rmt_queue_sweep(ramet_engine *engine) {
    for (rmt_goal *goal = TAILQ_FIRST(&engine->goals), *next = NULL; goal; goal = next) {
        next = TAILQ_NEXT(goal, queue);
        if (goal->state == RMT_GOAL_IN_STEP || !(goal->is_withdrawn || goal->turn.session->cancelled)) continue;
        rmt_queue_finish(engine, goal,
                         rmt_fail(&goal->outcome->error, RAMET_ERR_CANCELLED,
                                  "the turn of session %" PRIu64 " was cancelled", goal->turn.session->id));
    }
}

/* ---- Room ---- */

/* A caller that is still asleep has been woken, and only waits for a core. */
static bool has_slow_caller(const rmt_goal *goal) { return rmt_goal_is_paused(goal) && !goal->caller->is_asleep; }

/* The last running goal, at `station` if one is given, that must yield to `goal`. Those of its own priority do so only
 * to let it grow, since a newcomer among equals would undo as much work as it does. */
static rmt_goal *choose_victim(ramet_engine *engine, const rmt_goal *goal, const rmt_station *station) {
    bool is_later = true;
    rmt_goal *other = NULL;
    TAILQ_FOREACH_REVERSE(other, &engine->goals, rmt_goal_queue, queue) {
        is_later &= other != goal;
        if (other == goal || other->state != RMT_GOAL_RUNNING || (station && other->caller->station != station))
            continue;
        bool ranks_lower = goal->state == RMT_GOAL_RUNNING ? is_later : other->priority < goal->priority;
        if (ranks_lower || has_slow_caller(other)) return other;
    }
    return NULL;
}

static ramet_status reserve(ramet_engine *engine, rmt_goal *goal) {
    for (;;) {
        ramet_status status = rmt_claim_reserve(&engine->cache, &goal->claim, &goal->outcome->error);
        rmt_goal *victim = status == RAMET_ERR_BUSY ? choose_victim(engine, goal, NULL) : NULL;
        if (!victim) return status;
        preempt(engine, victim);
    }
}

/* Logits must not depend on later tokens. So where a long sequence has other keys, those that are wanted from before
 * that length come first, from the sequence cut there. */
static size_t length_to_run(const ramet_engine *engine, const rmt_goal *goal) {
    size_t long_after = engine->cache.layout.long_after;
    return goal->scored < long_after ? rmt_min(goal->length, long_after) : goal->length;
}

static rmt_page_key key_of(const ramet_engine *engine, const rmt_goal *goal) {
    return rmt_session_key(engine, goal->turn.session, length_to_run(engine, goal));
}

static ramet_status claim(ramet_engine *engine, rmt_goal *goal) {
    rmt_claim *claim = &goal->claim;
    claim->tokens = goal->tokens;
    claim->length = length_to_run(engine, goal);
    claim->key = key_of(engine, goal);
    claim->owner = goal->caller->station;
    size_t latest = rmt_min(goal->scored, claim->length - 1);
    RMT_TRY(rmt_claim_find(&engine->cache, claim, &goal->turn.pages, latest, &goal->outcome->error));
    RMT_TRY(reserve(engine, goal));
    goal->skipped = rmt_min(goal->skipped, claim->next);
    return RAMET_OK;
}

bool rmt_queue_reserve(ramet_engine *engine, rmt_goal *goal) {
    ramet_status status = RAMET_OK;
    if (rmt_page_keys_equal(goal->claim.key, key_of(engine, goal))) {
        goal->claim.length = length_to_run(engine, goal);
        status = reserve(engine, goal);
    } else {
        rmt_claim_release(&engine->cache, &goal->claim);
        status = claim(engine, goal);
    }
    if (status == RAMET_ERR_BUSY) preempt(engine, goal);
    else if (status != RAMET_OK) rmt_queue_finish(engine, goal, status);
    return status == RAMET_OK;
}

/* ---- Admission ---- */

/* Whether an earlier goal is about to prefill a page of tokens, or the rest, that this one starts with, as forks of a
 * new prompt do. */
static bool should_follow(const ramet_engine *engine, const rmt_goal *goal) {
    for (const rmt_goal *leader = TAILQ_FIRST(&engine->goals); leader != goal; leader = TAILQ_NEXT(leader, queue)) {
        const rmt_claim *claim = &leader->claim;
        size_t shared = rmt_min(claim->stored + RMT_PAGE_TOKENS, rmt_min(leader->length, goal->length));
        if (leader->state != RMT_GOAL_WAITING && claim->stored + 1 < rmt_min(leader->length, goal->scored + 1) &&
            !rmt_goal_is_paused(leader) && rmt_page_keys_equal(claim->key, key_of(engine, goal)) &&
            memcmp(leader->tokens, goal->tokens, shared * sizeof *goal->tokens) == 0)
            return true;
    }
    return false;
}

/* A worker that keeps the state itself has room for one sequence. */
static bool has_place(ramet_engine *engine, const rmt_goal *goal) {
    const rmt_station *station = goal->caller->station;
    if (!engine->model->facts.worker_keeps_state || !station->running) return true;
    rmt_goal *victim = choose_victim(engine, goal, station);
    if (victim) preempt(engine, victim);
    return victim;
}

void rmt_queue_admit(ramet_engine *engine) {
    for (rmt_goal *goal = TAILQ_FIRST(&engine->goals), *next = NULL; goal && engine->waiting_turns; goal = next) {
        next = TAILQ_NEXT(goal, queue);
        if (goal->state != RMT_GOAL_WAITING || rmt_goal_is_paused(goal)) continue;
        if (should_follow(engine, goal) || !has_place(engine, goal)) continue;
        ramet_status status = claim(engine, goal);
        if (status == RAMET_OK) {
            goal->state = RMT_GOAL_RUNNING;
            goal->caller->station->running++;
            engine->waiting_turns--;
            continue;
        }
        rmt_claim_release(&engine->cache, &goal->claim);
        if (status == RAMET_ERR_BUSY) return; /* No smaller one goes past it, or it might wait for ever. */
        rmt_queue_finish(engine, goal, status);
    }
}
