/* The engine's goals, by priority and then by arrival, and which of them have memory.
 *
 * A goal is admitted when all the tokens that it has fit beside those of the running ones. When one grows and there is
 * no room, the last in the queue that is in no step gives its memory up and waits; what is evicted meanwhile it
 * computes again, to the same bits. A goal that is alone always fits, so there is no deadlock.
 *
 * Every function here needs the engine's lock. */
#ifndef RMT_ENGINE_QUEUE_H
#define RMT_ENGINE_QUEUE_H

#include "engine/scheduler.h"

void rmt_queue_add(ramet_engine *engine, rmt_goal *goal);

/* Starts the waiting goals that there is room for, in order. */
void rmt_queue_admit(ramet_engine *engine);

/* Reserves memory for all the tokens that a running goal has now. If this gives false, it is running no more. */
bool rmt_queue_reserve(ramet_engine *engine, rmt_goal *goal);

/* Takes a goal out. If it failed, its message has been written. */
void rmt_queue_finish(ramet_engine *engine, rmt_goal *goal, ramet_status status);

/* Takes out the goals that were cancelled or withdrawn, and are in no step. */
void rmt_queue_sweep(ramet_engine *engine);

/* Its caller is slow to take its tokens. It runs no step, and anyone may have its memory. */
static inline bool rmt_goal_is_paused(const rmt_goal *goal) { return goal->draws - goal->taken >= RMT_MOST_AHEAD; }

static inline void rmt_goal_tell_caller(const rmt_goal *goal) {
    goal->caller->has_news = true;
    pthread_cond_signal(&goal->caller->wake);
}

#endif
