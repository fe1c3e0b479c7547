#include "engine/drawing.h"

enum { RING = RMT_MOST_AHEAD + RMT_MOST_PROPOSED + 1 };

static bool make_logprobs(rmt_logprobs *logprobs, size_t count, size_t top_count) {
    logprobs->own = rmt_malloc(count, sizeof *logprobs->own);
    logprobs->top = rmt_malloc(count * top_count, sizeof *logprobs->top);
    return logprobs->own && logprobs->top;
}

static float score(const rmt_drawing *drawing, const rmt_logprobs *into, size_t index, ramet_token token,
                   const float *logits, rmt_sampler *sampler) {
    size_t top_count = rmt_top_count(drawing->options);
    return into->own[index] = rmt_score(sampler, logits, token, into->top + index * top_count, top_count).logprob;
}

static bool is_end(const rmt_drawing *drawing, const ramet_model *model, ramet_token token) {
    return !(drawing->options->flags & RAMET_GENERATE_IGNORE_END) && rmt_model_ends_at(model, token);
}

static bool is_last_place(const rmt_drawing *drawing, size_t position) {
    return position + 1 == drawing->prompt_tokens + drawing->most_tokens;
}

static ramet_status draw(rmt_goal *goal, size_t position, const float *logits, rmt_sampler *sampler) {
    rmt_drawing *drawing = goal->user;
    const ramet_model *model = goal->turn.engine->model;
    ramet_error *err = &goal->outcome->error;
    ramet_token token = 0;
    rmt_draw draw = {drawing->options, drawing->choice, drawing->tokens, position, drawing->prompt_tokens, NULL};
    RMT_TRY(rmt_sample(sampler, &draw, logits, &token, err));
    if (drawing->pending.own) score(drawing, &drawing->pending, position % RING, token, logits, sampler);
    drawing->tokens[position] = token;
    goal->known = position + 1;
    goal->is_over = is_end(drawing, model, token) || is_last_place(drawing, position);
    return RAMET_OK;
}

static ramet_status receive(rmt_goal *goal, size_t position, const float *logits, rmt_sampler *sampler) {
    const rmt_drawing *drawing = goal->user;
    size_t next = position + 1;
    if (next >= drawing->prompt_tokens) return drawing->most_tokens ? draw(goal, next, logits, sampler) : RAMET_OK;
    bool is_sound = !isnan(score(drawing, &drawing->prompt, next, drawing->tokens[next], logits, sampler));
    return is_sound ? RAMET_OK : rmt_fail_logits(&goal->outcome->error, next);
}

static bool expect_prompt_scores(rmt_drawing *drawing, rmt_goal *goal) {
    size_t top_count = rmt_top_count(drawing->options);
    if (!make_logprobs(&drawing->prompt, drawing->prompt_tokens, top_count)) return false;
    drawing->prompt.own[0] = NAN;
    for (size_t i = 0; i < top_count; i++) drawing->prompt.top[i] = (ramet_token_value){(ramet_token)i, NAN};
    goal->scored = 0;
    return true;
}

ramet_status rmt_drawing_open(rmt_drawing *drawing, rmt_goal *goal, const ramet_grammar *grammar, ramet_error *err) {
    const ramet_generate_options *options = drawing->options;
    (void)grammar;
    drawing->prompt_tokens = goal->known;
    if (!(drawing->tokens = rmt_malloc(goal->known + drawing->most_tokens, sizeof *drawing->tokens)))
        return rmt_fail_memory(err);
    goal->tokens = memcpy(drawing->tokens, goal->tokens, goal->known * sizeof *drawing->tokens);
    goal->receive = receive;
    goal->user = drawing;
    goal->priority = options->priority;
    if (!drawing->most_tokens) goal->scored = goal->known; /* Asking for no tokens only warms the cache. */
    if (options->flags & RAMET_GENERATE_SCORE_PROMPT && !expect_prompt_scores(drawing, goal))
        return rmt_fail_memory(err);
    if (options->logprobs >= 0 && !make_logprobs(&drawing->pending, RING, rmt_top_count(options)))
        return rmt_fail_memory(err);
    return RAMET_OK;
}

void rmt_drawing_free(rmt_drawing *drawing) {
    rmt_free(drawing->tokens);
    rmt_free(drawing->prompt.own);
    rmt_free(drawing->prompt.top);
    rmt_free(drawing->pending.own);
    rmt_free(drawing->pending.top);
}

rmt_drawn rmt_drawing_at(const rmt_drawing *drawing, const ramet_model *model, size_t position) {
    rmt_drawn drawn = {.token = drawing->tokens[position], .logprob = NAN};
    drawn.is_end = is_end(drawing, model, drawn.token);
    drawn.is_last = drawn.is_end || is_last_place(drawing, position);
    if (drawing->pending.own) {
        drawn.logprob = drawing->pending.own[position % RING];
        drawn.top = drawing->pending.top + position % RING * rmt_top_count(drawing->options);
    }
    return drawn;
}
