#include "engine/scheduler.h"

#include "engine/queue.h"
#include "engine/step.h"

/* Wakes a caller if there is a station that nobody runs. It looks for work there, and wakes the next if it finds some.
 */
static void rouse(ramet_engine *engine) {
    if (TAILQ_EMPTY(&engine->sleepers)) return;
    for (const rmt_station *station = engine->stations; station < engine->stations + engine->station_count; station++) {
        if (station->taken || !station->load) continue;
        pthread_cond_signal(&TAILQ_FIRST(&engine->sleepers)->wake);
        return;
    }
}

void rmt_scheduler_notify(ramet_engine *engine) {
    rmt_queue_sweep(engine);
    rouse(engine);
}

/* The least loaded. Of equals, the one that last ran this session, whose worker may still have its state at hand; else
 * the one longest unused. */
static rmt_station *choose_station(const ramet_engine *engine, uint64_t session) {
    rmt_station *best = engine->stations;
    size_t count = engine->model->facts.concurrent ? engine->station_count : 1;
    for (rmt_station *station = best + 1; station < engine->stations + count; station++) {
        bool is_closer =
            station->last_session == session || (best->last_session != session && station->last_step < best->last_step);
        if (station->load < best->load || (station->load == best->load && is_closer)) best = station;
    }
    return best;
}

void rmt_caller_join(rmt_caller *caller, ramet_engine *engine, rmt_goal *goals, size_t count) {
    *caller = (rmt_caller){.engine = engine, .goals = goals, .end = goals + count, .has_news = true};
    pthread_cond_init(&caller->wake, NULL);
    engine->references++; /* Its sessions may be closed as their turns end. */
    rmt_engine_lock(engine);
    for (rmt_goal *goal = goals; goal < caller->end; goal++) {
        if (!rmt_goal_is_live(goal)) continue;
        if (!caller->station) caller->station = choose_station(engine, goal->turn.session->id);
        caller->station->last_session = goal->turn.session->id;
        goal->caller = caller;
        rmt_queue_add(engine, goal);
    }
    rmt_queue_sweep(engine);
    rmt_engine_unlock(engine);
}

/* Runs a step at the caller's own station, or else at another, whose callers may all be in their callbacks. */
static bool work(rmt_caller *caller) {
    ramet_engine *engine = caller->engine;
    rmt_queue_admit(engine);
    size_t own = (size_t)(caller->station - engine->stations);
    for (size_t i = 0; i < engine->station_count; i++) {
        rmt_station *station = &engine->stations[(own + i) % engine->station_count];
        if (station->taken || !station->load || !rmt_step_plan(engine, station)) continue;
        station->taken = true;
        rouse(engine);
        rmt_step_run(engine, station);
        station->taken = false;
        return true;
    }
    return false;
}

bool rmt_caller_wait(rmt_caller *caller) {
    ramet_engine *engine = caller->engine;
    rmt_engine_lock(engine);
    for (rmt_goal *goal = caller->goals; goal < caller->end; goal++) goal->taken = goal->news.draws;
    while (!caller->has_news) {
        if (work(caller) || caller->has_news) continue;
        TAILQ_INSERT_TAIL(&engine->sleepers, caller, sleepers);
        caller->is_asleep = true;
        pthread_cond_wait(&caller->wake, &engine->lock);
        caller->is_asleep = false;
        TAILQ_REMOVE(&engine->sleepers, caller, sleepers);
    }
    caller->has_news = false;
    bool goes_on = false;
    for (rmt_goal *goal = caller->goals; goal < caller->end; goal++) {
        goal->news.length = goal->length;
        goal->news.draws = goal->draws;
        goal->news.reached = goal->reached;
        goal->news.skipped = rmt_min(goal->skipped, goal->reached);
        goal->news.is_done = goal->state == RMT_GOAL_DONE;
        goes_on |= !goal->news.is_done;
    }
    rouse(engine);
    rmt_engine_unlock(engine);
    return goes_on;
}

void rmt_caller_withdraw(rmt_caller *caller, rmt_goal *goal) {
    rmt_engine_lock(caller->engine);
    goal->is_withdrawn = true;
    rmt_scheduler_notify(caller->engine);
    while (goal->state != RMT_GOAL_DONE) pthread_cond_wait(&caller->wake, &caller->engine->lock);
    rmt_engine_unlock(caller->engine);
}

void rmt_caller_leave(rmt_caller *caller) {
    pthread_cond_destroy(&caller->wake);
    ramet_engine_close(caller->engine);
}

void rmt_reach(ramet_engine *engine, rmt_goal *goals, size_t count) {
    rmt_caller caller;
    rmt_caller_join(&caller, engine, goals, count);
    while (rmt_caller_wait(&caller)) {}
    rmt_caller_leave(&caller);
}
