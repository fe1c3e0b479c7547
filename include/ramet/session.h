/* Engines and sessions: conversations that grow, go back and branch.
 *
 * A session is its list of tokens. The keys and values (KV) computed for them are a cache that the engine shares
 * between sessions, drops under pressure and computes again, so going back, forking and saving always work.
 * Any thread may make any call. While a turn runs, its session can be read, forked and saved, as it was before the
 * turn; a call that would change it gives RAMET_ERR_BUSY. */
#ifndef RAMET_SESSION_H
#define RAMET_SESSION_H

#include "ramet/adapter.h"

#define RAMET_UNSET (-1) /* Asks for the default of an integer option for which 0 is a value. */

/* ---- Engines ---- */

/* The KV cache, the workers and the sessions of one model. */
typedef struct ramet_engine ramet_engine;

typedef struct {
    uint32_t struct_size;
    uint32_t threads;      /* In all, divided among the workers. 0: the number that the model was opened with. */
    uint32_t workers;      /* How many steps may run at once, each for its own callers. 0: one. */
    uint32_t chunk;        /* Most tokens in one step of the model. It changes time and memory only. 0: a tuned one. */
    uint32_t draft_tokens; /* How many a draft proposes in each step, up to 23. 0: as many as are found to pay. */
    const char *kv;        /* "f16" (also NULL), "f32" or "q8". ONNX Runtime keeps the type that its graph names. */
    uint64_t kv_memory;    /* The cache's budget in bytes. 0: a share of the machine's or the container's memory. */
    /* On a GPU, `kv_memory` is of the device's memory, and idle pages that do not fit there move to the host, up to
     * this many bytes. Unset: a share of the machine's or the container's memory. */
    int64_t kv_host_memory;
} ramet_engine_options;
#define RAMET_ENGINE_OPTIONS_INIT                                                                                      \
    { sizeof(ramet_engine_options), 0, 0, 0, 0, NULL, 0, RAMET_UNSET }

/* Takes a reference to `model`. `options` may be NULL. */
RAMET_API ramet_status ramet_engine_open(ramet_model *model, const ramet_engine_options *options, ramet_engine **out,
                                         ramet_error *err);

/* Drops your reference. Sessions that are still open keep the engine alive. Accepts NULL. */
RAMET_API void ramet_engine_close(ramet_engine *engine);

typedef struct {
    uint32_t struct_size; /* Set by you. */
    uint32_t threads, workers, sessions;
    uint32_t running_turns, waiting_turns; /* Those that have their KV memory, and those that wait for it. */
    uint64_t kv_memory;                    /* The budget. */
    uint64_t kv_bytes;                     /* In all pages, with a draft's and those kept only as a prefix cache. */
    uint64_t kv_held_bytes;                /* In pages that an open session refers to. */
    uint64_t kv_running_bytes;             /* Set aside for running turns. */
    uint64_t kv_host_bytes; /* On a GPU, in pages that have moved to the host. They count in `kv_bytes`. */

    /* Since the engine's start. */
    uint64_t evicted_pages;
    uint64_t computed_tokens; /* Rows that went through the model. */
    uint64_t steps;
    uint64_t preemptions;  /* Times that a turn gave its memory up to another, to go on later. */
    uint64_t peak_running; /* The most workers that ran the model at the same moment. */
} ramet_engine_stats;
#define RAMET_ENGINE_STATS_INIT                                                                                        \
    { sizeof(ramet_engine_stats), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

RAMET_API ramet_status ramet_engine_get_stats(ramet_engine *engine, ramet_engine_stats *stats, ramet_error *err);

/* ---- Sessions ---- */

/* A handle, passed by value. Ids start at 1 and are never reused, so for as long as you keep the engine open, the
 * handle of a closed session is safe to use and gives RAMET_ERR_NOT_FOUND. */
typedef struct {
    ramet_engine *engine;
    uint64_t id;
} ramet_session;

typedef struct {
    uint32_t struct_size;
    uint64_t salt;          /* Sessions share cached prefixes only if their salts are equal. Forks inherit it. */
    ramet_adapter *adapter; /* Of the engine's model, or NULL. The session takes a reference, and forks inherit it. */
} ramet_session_options;
#define RAMET_SESSION_OPTIONS_INIT                                                                                     \
    { sizeof(ramet_session_options), 0, NULL }

/* Makes an empty session, which you close. `options` may be NULL. */
RAMET_API ramet_status ramet_session_create(ramet_engine *engine, const ramet_session_options *options,
                                            ramet_session *out, ramet_error *err);
/* A zeroed handle, which is what a failed call leaves, is no session, and closing it succeeds. */
RAMET_API ramet_status ramet_session_close(ramet_session session, ramet_error *err);

/* Change the history. Nothing is computed until a call needs logits. A history longer than the context is
 * RAMET_ERR_CONTEXT. Text is encoded with `flags`, and gets a BOS only where it starts the history. */
RAMET_API ramet_status ramet_session_append(ramet_session session, const ramet_token *ids, size_t count,
                                            ramet_error *err);
RAMET_API ramet_status ramet_session_append_text(ramet_session session, const char *text, size_t size, uint32_t flags,
                                                 ramet_error *err);
/* Makes `ids` the history. What was computed for the prefix that it shares with the old one is kept. */
RAMET_API ramet_status ramet_session_replace(ramet_session session, const ramet_token *ids, size_t count,
                                             ramet_error *err);

RAMET_API ramet_status ramet_session_token_count(ramet_session session, size_t *count, ramet_error *err);
/* A copy of the history. Give *ids to ramet_free. */
RAMET_API ramet_status ramet_session_tokens(ramet_session session, ramet_token **ids, size_t *count, ramet_error *err);
/* A copy of the messages of the last chat turn, with its reply, less those that a rewind has cut into. You free it. */
RAMET_API ramet_status ramet_session_messages(ramet_session session, ramet_messages **out, ramet_error *err);

/* Bytes of your own that travel with the session into its forks and files. Give *data to ramet_free; a NUL that *size
 * does not count follows it. */
RAMET_API ramet_status ramet_session_set_metadata(ramet_session session, const void *data, size_t size,
                                                  ramet_error *err);
RAMET_API ramet_status ramet_session_metadata(ramet_session session, void **data, size_t *size, ramet_error *err);

/* ---- Going back and branching ---- */

/* A position and a hash of the tokens before it. It holds in any session that starts with those tokens. */
typedef struct {
    uint64_t position, hash;
} ramet_checkpoint;

RAMET_API ramet_status ramet_session_checkpoint(ramet_session session, ramet_checkpoint *out, ramet_error *err);
/* Rewinds to a checkpoint; RAMET_ERR_STALE if the session no longer starts with its tokens. */
RAMET_API ramet_status ramet_session_restore(ramet_session session, ramet_checkpoint checkpoint, ramet_error *err);

/* Anything from no tokens to all of them may go; beyond that is RAMET_ERR_RANGE. */
RAMET_API ramet_status ramet_session_rewind_by(ramet_session session, size_t count, ramet_error *err);
RAMET_API ramet_status ramet_session_rewind_to(ramet_session session, size_t position, ramet_error *err);
/* Drops the tokens and the messages. The id, the options and the metadata stay. */
RAMET_API ramet_status ramet_session_reset(ramet_session session, ramet_error *err);

#define RAMET_AT_END SIZE_MAX
/* Makes a session, which you close, from the first `at` tokens of this one. The two share memory until they differ. */
RAMET_API ramet_status ramet_session_fork(ramet_session session, size_t at, ramet_session *out, ramet_error *err);

/* ---- Files ---- */

enum {
    RAMET_FILE_NO_KV = 1 << 0, /* Save: write no KV. Load: ignore the file's KV, as you should for a stranger's file. */
};

/* Replaces `path` atomically: after a crash it holds the old session or the new one. */
RAMET_API ramet_status ramet_session_save(ramet_session session, const char *path, uint32_t flags, ramet_error *err);

/* Makes a session, which you close, from a file. Its KV is used if the same weights, adapter, backend, KV type and
 * arithmetic computed it; otherwise the tokens are replayed when they are first needed. Another tokenizer is an error.
 */
RAMET_API ramet_status ramet_session_load(ramet_engine *engine, const char *path, uint32_t flags,
                                          const ramet_session_options *options, ramet_session *out, ramet_error *err);

#endif
