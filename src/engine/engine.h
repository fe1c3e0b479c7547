/* An engine's state. One lock guards all of it, and is never held while the model runs or a callback is called. */
#ifndef RMT_ENGINE_ENGINE_H
#define RMT_ENGINE_ENGINE_H

#include "engine/adapters/adapter.h"
#include "engine/cache.h"
#include "engine/conversation.h"
#include "engine/model.h"
#include "engine/profile/stopwatch.h"
#include "engine/sampler.h"

#include <pthread.h>

typedef struct {
    uint64_t id, salt;
    ramet_adapter *adapter; /* NULL for none. It has a reference once the session is added. */
    rmt_conversation conversation;
    rmt_page_table pages;
    bool busy; /* A turn is running. It works on a conversation of its own, and puts that here when it succeeds. */
    atomic_bool cancelled; /* Its turn reads this without the lock. */
} rmt_session;

typedef struct rmt_goal rmt_goal;
typedef struct rmt_speculator rmt_speculator;

/* A backend's worker, with what else a step needs. */
typedef struct {
    rmt_worker *worker;  /* These belong to whichever caller has taken it. */
    rmt_pool *pool;      /* Of the worker and its draft; NULL without one. */
    ramet_engine *draft; /* For the draft model, if there is one, on the same threads. */
    rmt_sampler *sampler;
    rmt_speculator *speculator;
    rmt_feed *feeds;
    rmt_goal **goals; /* Of each feed. */
    size_t feed_count;
    rmt_stopwatch stopwatch;

    bool taken;
    size_t load, running; /* The goals that run here, and those of them that have memory. */
    uint64_t last_session, last_step;
} rmt_station;

struct ramet_engine {
    ramet_model *model;
    size_t threads, chunk;
    size_t prefill_rows; /* The most that prompts get of a step in which others decode. */
    size_t draft_tokens;
    uint64_t draft_memory; /* The part of the budget that is for a draft model. */
    size_t station_count;
    rmt_station *stations;
    atomic_size_t references; /* The user's, one for each session, and one for each call that outlasts the lock. */

    pthread_mutex_t lock;
    rmt_cache cache;
    RMT_VECTOR(rmt_session *) sessions; /* In order of id. */
    uint64_t last_id;
    TAILQ_HEAD(rmt_goal_queue, rmt_goal) goals;
    TAILQ_HEAD(, rmt_caller) sleepers;
    size_t waiting_turns, running; /* The second counts steps. */
    ramet_profile *profile;        /* A reference, or NULL. */
    uint64_t steps, computed_tokens, peak_running, preemptions;
};

static inline void rmt_engine_lock(ramet_engine *engine) { pthread_mutex_lock(&engine->lock); }
static inline void rmt_engine_unlock(ramet_engine *engine) { pthread_mutex_unlock(&engine->lock); }

#endif
