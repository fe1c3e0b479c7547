/* Running the model on sessions: logits, scores, generation and chat. Each call here is one turn of its session. */
#ifndef RAMET_GENERATE_H
#define RAMET_GENERATE_H

#include "ramet/grammar.h"
#include "ramet/session.h"

#include <math.h>

/* ---- Logits and scores ---- */

/* Writes the next token's logits: `capacity` floats must hold the model's vocabulary. An empty session has none. */
RAMET_API ramet_status ramet_session_logits(ramet_session session, float *logits, size_t capacity, ramet_error *err);

typedef struct {
    float logprob;   /* Of the token, given all that came before it. */
    uint32_t is_top; /* 1 if greedy decoding would have chosen it. */
} ramet_token_score;

/* Scores `ids` as a continuation of the history, which must not be empty and does not change. `scores` has `count`
 * places. If `logits` is not NULL, its `capacity` floats get count + 1 rows: those that predict each id, and the one
 * after the last. */
RAMET_API ramet_status ramet_session_score(ramet_session session, const ramet_token *ids, size_t count,
                                           ramet_token_score *scores, float *logits, size_t capacity, ramet_error *err);

/* ---- Generation ---- */

typedef struct {
    ramet_token token;
    float value;
} ramet_token_value;

/* A chat's answer is told apart into reasoning, text and tool calls, in the way that the model's template writes them.
 * A result has the parts. An event has pieces, and those with one `index` join to that part. Parts come in arrays, so
 * the struct never grows. There may be new kinds and flags: pass over those that you do not know. */
typedef enum { RAMET_PART_TEXT = 0, RAMET_PART_REASONING = 1, RAMET_PART_CALL = 2 } ramet_part_kind;
enum {
    /* Only in a result: a call that may be run, as its text is a JSON object. One without this was cut off or is
     * malformed, and is not in the session's messages. */
    RAMET_PART_WHOLE = 1
};
typedef struct {
    ramet_part_kind kind;
    uint32_t index;        /* Among all the answer's parts. It never goes back. */
    const char *id, *name; /* Of a call, in each of its pieces; else NULL. */
    const char *text;      /* Of a call: its arguments. In a result a NUL follows it. */
    size_t text_size;
    uint64_t flags;
} ramet_part;

/* Sent for each new token. Everything in it is borrowed for the time of the callback. */
typedef struct {
    uint32_t struct_size;
    uint32_t choice; /* The session's index in a batch. */
    ramet_token token;
    float logprob; /* NaN unless `logprobs` was set. */
    /* Whole characters that can no longer turn out to be a stop string, so often more or less than this token's own.
     * Joined, they are the result's text, but for what was still held back if the turn is cancelled. */
    const char *text;
    size_t text_size;
    const ramet_token_value *top_logprobs;
    size_t top_logprob_count;
    const ramet_part *parts; /* Pieces of every kind. `text` is those of RAMET_PART_TEXT. */
    size_t part_count;
} ramet_token_event;

/* Runs on the thread that made the call, while the engine holds no lock. Returning false cancels the turn. */
typedef bool (*ramet_token_fn)(void *user, const ramet_token_event *event);

/* Sent once when a turn has been accepted, before it waits for the model, and then as its prompt is computed. */
typedef struct {
    uint32_t struct_size;
    uint32_t choice;
    size_t prompt_tokens;
    size_t done_tokens; /* Found in the cache or computed. 0 in the first event. */
} ramet_prompt_event;

/* As ramet_token_fn. */
typedef bool (*ramet_prompt_fn)(void *user, const ramet_prompt_event *event);

#define RAMET_UNSET_REAL NAN /* As RAMET_UNSET, for a real option. */

/* An unset option takes the model's own default. Logits pass through the bias, the penalties, the temperature, top-k,
 * top-p, min-p and typical-p, in that order. */
typedef struct {
    uint32_t struct_size;
    uint32_t flags;     /* RAMET_GENERATE_*, and for chat RAMET_TEXT_ALLOW_CONTROL and RAMET_TEXT_CONTINUE. */
    int64_t max_tokens; /* Unset: until an end token, a stop string, or the end of the context or of the KV budget. */
    int64_t seed;       /* Unset: a new one, which the result reports. */
    int32_t top_k;      /* 0: off. */
    int32_t logprobs;   /* Set: report each token's log-probability, and this many of the likeliest tokens. */
    float temperature;  /* 0: greedy. */
    float top_p, min_p, typical_p;
    float repetition_penalty;                  /* Over the whole history; 1 is off. */
    float frequency_penalty, presence_penalty; /* Over the tokens of this turn; 0 is off. */
    int32_t priority;                    /* Higher runs first, and takes the KV memory of lower ones if it must. */
    const ramet_token_value *logit_bias; /* -INFINITY bans a token. */
    size_t logit_bias_count;
    const char *const *stop; /* They end the text, and do not apply to reasoning or calls. */
    size_t stop_count;
    const ramet_grammar *grammar; /* What the answer's text must be. A chat's reasoning and tool calls stay free. */
    /* For a chat with tools: "auto" (also NULL), "none" or "required". A name requires a call of that tool. */
    const char *tool_choice, *tool_name;
    ramet_prompt_fn on_prompt;
    ramet_token_fn on_token;
    void *user; /* For both. */
} ramet_generate_options;
#define RAMET_GENERATE_OPTIONS_INIT                                                                                    \
    {                                                                                                                  \
        sizeof(ramet_generate_options), 0, RAMET_UNSET, RAMET_UNSET, RAMET_UNSET, RAMET_UNSET, RAMET_UNSET_REAL,       \
            RAMET_UNSET_REAL, RAMET_UNSET_REAL, RAMET_UNSET_REAL, RAMET_UNSET_REAL, 0, 0, 0, NULL, 0, NULL, 0, NULL,   \
            NULL, NULL, NULL, NULL, NULL                                                                               \
    }

enum {
    RAMET_GENERATE_IGNORE_END = 1 << 8,   /* Go on past end tokens, as a benchmark must. */
    RAMET_GENERATE_SCORE_PROMPT = 1 << 9, /* Report log-probabilities for the prompt too. */
    RAMET_GENERATE_ONE_CALL = 1 << 10,    /* End the answer after its first tool call. */
};

/* The library owns this struct and may add fields at its end. */
typedef struct {
    uint32_t struct_size;
    uint32_t top_logprob_count; /* For each token. */
    const char *text;           /* Without the end token, the stop string, reasoning or calls. A NUL follows it. */
    size_t text_size;
    const ramet_token *token_ids; /* All that were generated and are now in the history, those two included. */
    size_t token_count;
    const char *finish_reason; /* "stop", "length", "tool_calls" or "cancelled". */
    size_t prompt_tokens;
    size_t cached_tokens; /* Prompt tokens that did not have to go through the model. */
    int64_t seed;
    double prefill_seconds;          /* Until the first token. */
    double decode_seconds;           /* From the first token to the last. */
    double decode_tokens_per_second; /* 0 with fewer than two tokens. */
    /* With `logprobs`, one for each token and top_logprob_count for each token; else NULL. They are the model's own,
     * before the bias, the penalties and the temperature. */
    const float *logprobs;
    const ramet_token_value *top_logprobs;
    /* The same for each token of the prompt, with RAMET_GENERATE_SCORE_PROMPT. Nothing predicts the first: it has NaNs.
     * NULL if the turn was cancelled before its prompt was done.
     */
    const float *prompt_logprobs;
    const ramet_token_value *prompt_top_logprobs;
    const char *stop; /* The stop string that ended the answer, or NULL. */
    const ramet_part *parts;
    size_t part_count;
    size_t proposed_tokens, accepted_tokens; /* By speculation. */
    size_t reasoning_tokens;                 /* Of token_count, with the markers. */
} ramet_result;

RAMET_API void ramet_result_free(ramet_result *result); /* Accepts NULL. */

/* Continues the history, and leaves its messages as they are. `options` may be NULL, and so may `out`. A turn that
 * fails adds nothing to the history; one that is cancelled succeeds, and keeps the tokens that it delivered. */
RAMET_API ramet_status ramet_session_generate(ramet_session session, const ramet_generate_options *options,
                                              ramet_result **out, ramet_error *err);

/* Answers a whole conversation: renders it, makes that the history, and generates. Only what follows the first
 * difference from the old history is computed. */
RAMET_API ramet_status ramet_session_chat(ramet_session session, const ramet_messages *messages,
                                          const ramet_generate_options *options, ramet_result **out, ramet_error *err);

/* Ends the session's running turn, if it has one, at its next token or prefill chunk. Meant for another thread. A
 * cancelled call for logits or scores returns RAMET_ERR_CANCELLED. */
RAMET_API ramet_status ramet_session_cancel(ramet_session session, ramet_error *err);

/* ---- Batches ----
 * Turns of one engine share each step of the model, whether they come from one call or from several threads. Each has
 * its own outcome, and the result that it would have alone. The call itself fails only if no turn could start, as for a
 * wrong option. */

/* These come in arrays, so this struct never grows. */
typedef struct {
    ramet_status status;
    ramet_error error;
} ramet_outcome;

/* Session i draws as choice i, so forks of one prompt differ under one seed. results[i] is NULL where it failed. */
RAMET_API ramet_status ramet_batch_generate(const ramet_session *sessions, size_t count,
                                            const ramet_generate_options *options, ramet_result **results,
                                            ramet_outcome *outcomes, ramet_error *err);

/* The same for chats: session i answers conversations[i]. They are only read, and one may stand there many times. */
RAMET_API ramet_status ramet_batch_chat(const ramet_session *sessions, size_t count,
                                        ramet_messages *const *conversations, const ramet_generate_options *options,
                                        ramet_result **results, ramet_outcome *outcomes, ramet_error *err);

/* `capacity` floats must hold `count` rows of the model's vocabulary. */
RAMET_API ramet_status ramet_batch_logits(const ramet_session *sessions, size_t count, float *logits, size_t capacity,
                                          ramet_outcome *outcomes, ramet_error *err);

#endif
