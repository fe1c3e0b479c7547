/* The session policy: which sessions exist, who may change one, and where it may be cut. It is the same for every
 * backend, and a turn meets it only at its start and its end. */
#ifndef RMT_ENGINE_POLICY_H
#define RMT_ENGINE_POLICY_H

#include "engine/engine.h"

/* Reading is always allowed, and during a turn sees the session as it was before. Changing is not. */
typedef enum { RMT_TO_READ, RMT_TO_CHANGE } rmt_access;

/* Finds a session. If that succeeds the engine is locked, and the caller unlocks it. */
ramet_status rmt_session_lock(ramet_session handle, rmt_access access, rmt_session **out, ramet_error *err);

/* Gives a session's conversation as it is now, which the caller frees. */
ramet_status rmt_session_snapshot(ramet_session handle, rmt_conversation *out, ramet_error *err);

/* Gives the empty contents that a caller's options ask for. */
ramet_status rmt_session_contents(const ramet_engine *engine, const ramet_session_options *options, rmt_session *out,
                                  ramet_error *err);

/* Under the lock: makes a session of `contents`, or frees them if there is no memory for one. */
ramet_status rmt_session_add(ramet_engine *engine, rmt_session *contents, ramet_session *out, ramet_error *err);

/* The key of the pages of a session's first `length` tokens. */
static inline rmt_page_key rmt_session_key(const ramet_engine *engine, const rmt_session *session, size_t length) {
    size_t long_after = engine->cache.layout.long_after;
    return (rmt_page_key){.salt = session->salt,
                          .adapter = session->adapter ? session->adapter->adaptation.identity : 0,
                          .is_long = long_after && length > long_after};
}

/* Makes checked `ids` the tokens of a conversation, which keeps the messages within their common prefix. A failure may
 * leave it cut there. */
ramet_status rmt_conversation_replace(rmt_conversation *conversation, const ramet_token *ids, size_t count,
                                      ramet_error *err);

/* A turn has its session to itself, and works on a draft of the conversation and of its hold on pages. */
typedef struct {
    ramet_engine *engine;
    rmt_session *session;
    rmt_conversation draft;
    rmt_page_table pages;
} rmt_turn;

ramet_status rmt_turn_begin(rmt_turn *turn, ramet_session handle, ramet_error *err);

/* With `commit` the draft becomes the session; without, the session is as it was. Cannot fail. */
void rmt_turn_end(rmt_turn *turn, bool commit);

#endif
