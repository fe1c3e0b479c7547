#include "engine/speculation/speculator.h"

#include "engine/speculation/widths.h"

struct rmt_speculator {
    const rmt_proposer *proposer; /* NULL for none. */
    void *state;
    rmt_widths widths;
    rmt_guess guesses[]; /* A place for each feed. */
};

ramet_status rmt_speculator_open(const ramet_engine *engine, rmt_station *station, ramet_error *err) {
    rmt_speculator *s = station->speculator = rmt_calloc(1, sizeof *s + engine->chunk * sizeof *s->guesses);
    if (!s) return rmt_fail_memory(err);
    s->proposer = engine->model->draft.proposer;
    return s->proposer && s->proposer->open ? s->proposer->open(engine, station, &s->state, err) : RAMET_OK;
}

void rmt_speculator_close(rmt_speculator *speculator) {
    if (speculator && speculator->state) speculator->proposer->close(speculator->state);
    rmt_free(speculator);
}

bool rmt_guess_draw(const rmt_guess *guess, const float *logits, size_t vocabulary, rmt_sampler *sampler) {
    rmt_goal *goal = guess->goal;
    const rmt_drawing *drawing = goal->drawing;
    const ramet_model *model = goal->turn.engine->model;
    ramet_generate_options options = *drawing->options;
    if (vocabulary < model->info.vocabulary) options.logit_bias_count = 0; /* It may name tokens that are not there. */
    size_t position = goal->known + goal->proposed;
    rmt_draw draw = {&options, drawing->choice, drawing->tokens, position, drawing->prompt_tokens, NULL};
    ramet_token token = 0;
    if (rmt_sample(sampler, &draw, logits, &token, NULL) != RAMET_OK || (uint32_t)token >= model->info.vocabulary ||
        rmt_drawing_ends_at(drawing, model, token)) /* Nothing follows an end token, so it needs no row. */
        return false;
    drawing->tokens[position] = token;
    return ++goal->proposed < guess->width;
}

/* Counts the guesses that a feed put to the test. Each that was right let the goal draw one more token. */
static void take_stock(rmt_speculator *s, const rmt_goal *goal, const rmt_feed *feed) {
    rmt_drawing *drawing = goal->drawing;
    size_t tried = feed->end - goal->length, right = goal->known - goal->length - 1;
    drawing->proposed_tokens += tried;
    drawing->accepted_tokens += right;
    if (drawing->was_forced) return;
    rmt_widths_note_guesses(&s->widths, drawing->streak, tried, right);
    drawing->streak = right == tried ? drawing->streak + right : 0;
}

static void propose(rmt_speculator *s, const ramet_engine *engine, size_t count, size_t taken) {
    rmt_guess *guesses = s->guesses;
    for (size_t i = 0; i < count; i++) {
        if (s->proposer->survey) s->proposer->survey(&guesses[i]);
        guesses[i].width = rmt_min(guesses[i].most, engine->draft_tokens);
    }
    size_t free_rows = engine->chunk - rmt_min(engine->chunk, taken + engine->prefill_rows);
    if (!engine->draft_tokens)
        rmt_widths_choose(&s->widths, guesses, count, taken, free_rows, engine->cache.layout.state_bytes);

    size_t wanting = 0, tokens = 0;
    for (size_t i = 0; i < count; i++) {
        tokens += guesses[i].width;
        if (guesses[i].width) guesses[wanting++] = guesses[i];
    }
    double started = rmt_seconds();
    if (wanting && s->proposer->propose(s->state, guesses, wanting))
        rmt_widths_note_proposal(&s->widths, tokens, rmt_seconds() - started);
    for (size_t i = 0; i < wanting; i++) rmt_drawing_keep_allowed(guesses[i].goal);
}

void rmt_speculate(const ramet_engine *engine, const rmt_station *station, double seconds) {
    rmt_speculator *s = station->speculator;
    if (s->proposer && s->proposer->observe) s->proposer->observe(s->state, station);
    size_t rows = 0, taken = 0, count = 0;
    bool only_decodes = true;
    for (size_t i = 0; i < station->feed_count; i++) {
        rmt_goal *goal = station->goals[i];
        const rmt_feed *feed = &station->feeds[i];
        bool has_drawn = goal->known > goal->length && goal->drawing;
        rows += feed->end - feed->begin;
        only_decodes &= has_drawn && goal->length > goal->drawing->prompt_tokens && rmt_goal_is_decoding(goal);
        if (has_drawn) take_stock(s, goal, feed);
        if (!has_drawn || goal->is_over || goal->outcome->status != RAMET_OK) continue;
        /* The turn's last token is drawn, and never run. */
        size_t most =
            rmt_min(RMT_MOST_PROPOSED, goal->drawing->prompt_tokens + goal->drawing->most_tokens - goal->known - 1);
        if (!rmt_drawing_propose_forced(goal, most)) s->guesses[count++] = (rmt_guess){goal, most, 0};
        taken += 1 + goal->proposed;
    }
    if (only_decodes) rmt_widths_note_step(&s->widths, rows, seconds);
    if (s->proposer && count) propose(s, engine, count, taken);
}
