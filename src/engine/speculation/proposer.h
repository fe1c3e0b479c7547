/* A source of guesses at a turn's next tokens. A guess is kept only if the model draws that very token (step.c), so a
 * proposer changes time and nothing else, and may always give fewer than it was asked for.
 *
 * None keeps anything for a session. What they remember is cached by tokens, so it is in step after any rewind, fork or
 * load. They run inside a step, on the thread that has its station, without the engine's lock. */
#ifndef RMT_ENGINE_SPECULATION_PROPOSER_H
#define RMT_ENGINE_SPECULATION_PROPOSER_H

#include "engine/drawing.h"

/* A goal that has just drawn a token, and goes on. */
typedef struct {
    rmt_goal *goal;
    size_t most;  /* The tokens that it could take. */
    size_t width; /* Those that are worth trying. */
} rmt_guess;

/* Its state is one station's. Only `propose` is required. */
typedef struct rmt_proposer {
    ramet_status (*open)(const ramet_engine *engine, const rmt_station *station, void **state, ramet_error *err);
    void (*close)(void *state);

    /* Sees each step that the station has run. */
    void (*observe)(void *state, const rmt_station *station);

    /* Before the widths are chosen: lowers `most` to what it can give, and may set the drawing's streak. */
    void (*survey)(rmt_guess *guess);

    /* Adds up to `width` tokens to each goal. False if it also had to catch up, so that its time tells nothing. */
    bool (*propose)(void *state, rmt_guess *guesses, size_t count);
} rmt_proposer;

extern const rmt_proposer rmt_lookup_proposer, rmt_model_proposer, rmt_head_proposer;

/* Draws a guess from a proposer's logits as the model will draw from its own: with the same options and the same random
 * number, so that the two agree as often as they can at any temperature. False if no more should follow. */
bool rmt_guess_draw(const rmt_guess *guess, const float *logits, size_t vocabulary, rmt_sampler *sampler);

#endif
