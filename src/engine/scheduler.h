/* Continuous batching without a thread of its own. Callers put their goals in the engine's queue and wait; whichever
 * finds a worker free runs the next step for everyone. A caller that is alone therefore never changes threads.
 *
 *     queue.c      who has memory: admission, preemption
 *     step.c       what a step holds, and running it
 *     scheduler.c  who runs steps, and who sleeps */
#ifndef RMT_ENGINE_SCHEDULER_H
#define RMT_ENGINE_SCHEDULER_H

#include "engine/goal.h"

/* One call's goals, which are of one engine and run at one station. */
typedef struct rmt_caller {
    ramet_engine *engine;
    rmt_goal *goals, *end;
    rmt_station *station;
    bool has_news, is_asleep;
    pthread_cond_t wake;
    TAILQ_ENTRY(rmt_caller) sleepers;
} rmt_caller;

/* Puts those of the goals that are live in the queue. The others count as done. */
void rmt_caller_join(rmt_caller *caller, ramet_engine *engine, rmt_goal *goals, size_t count);

/* Returns once one of the goals has got further, with the `news` of all. Calling again says that their new tokens have
 * been dealt with. False if all are done. */
bool rmt_caller_wait(rmt_caller *caller);

/* Takes a goal out of the queue before it is done. That waits for a step that it is in. */
void rmt_caller_withdraw(rmt_caller *caller, rmt_goal *goal);

void rmt_caller_leave(rmt_caller *caller); /* Once none of its goals is in the queue. */

/* Runs goals that add no token until they are done. */
void rmt_reach(ramet_engine *engine, rmt_goal *goals, size_t count);

/* Under the lock: a turn was cancelled, or memory was released, outside the scheduler. */
void rmt_scheduler_notify(ramet_engine *engine);

#endif
