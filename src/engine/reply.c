#include "engine/reply.h"

static size_t top_count(const rmt_reply *reply) {
    return reply->options->logprobs > 0 ? (size_t)reply->options->logprobs : 0;
}

ramet_status rmt_reply_open(rmt_reply *reply, bool continues_text, ramet_error *err) {
    reply->started = rmt_seconds();
    reply->decoder = rmt_decoder_create(rmt_chat_tokenizer(reply->model->tokenizer), true, continues_text);
    if (!reply->decoder || !rmt_bytes_append(&reply->text, "", 0) || !rmt_vector_reserve(&reply->tokens, 1))
        return rmt_fail_memory(err);
    return rmt_stop_create(reply->options->stop, reply->options->stop_count, &reply->stops, err);
}

void rmt_reply_free(rmt_reply *reply) {
    rmt_decoder_free(reply->decoder);
    rmt_stop_free(reply->stops);
    rmt_free(reply->tokens.items);
    rmt_free(reply->text.items);
    rmt_free(reply->logprobs.items);
    rmt_free(reply->top_logprobs.items);
}

static bool add_logprobs(rmt_reply *reply, const float *logits, ramet_token token, rmt_sampler *sampler) {
    size_t before = reply->top_logprobs.count;
    if (!rmt_vector_reserve(&reply->top_logprobs, before + top_count(reply) + 1)) return false;
    reply->top_logprobs.count += top_count(reply);
    ramet_token_score score = rmt_score(sampler, logits, token, reply->top_logprobs.items + before, top_count(reply));
    return rmt_vector_push(&reply->logprobs, score.logprob);
}

ramet_status rmt_reply_draw(rmt_reply *reply, const ramet_token *history, size_t length, const float *logits,
                            rmt_sampler *sampler, ramet_error *err) {
    ramet_token token = 0;
    rmt_draw draw = {reply->options, reply->choice, history, length, length - reply->tokens.count};
    RMT_TRY(rmt_sample(sampler, &draw, logits, &token, err));
    if (reply->options->logprobs >= 0 && !add_logprobs(reply, logits, token, sampler)) return rmt_fail_memory(err);
    reply->last_token = rmt_seconds();
    if (!reply->tokens.count) reply->first_token = reply->last_token;
    return rmt_vector_push(&reply->tokens, token) ? RAMET_OK : rmt_fail_memory(err);
}

/* Tells the callback of the last token, and of the text from `from`. False if it wants no more. */
static bool announce(const rmt_reply *reply, size_t from) {
    size_t last = reply->tokens.count - 1;
    bool scored = reply->logprobs.count;
    ramet_token_event event = {
        .struct_size = sizeof event,
        .choice = reply->choice,
        .token = reply->tokens.items[last],
        .logprob = scored ? reply->logprobs.items[last] : NAN,
        .text = reply->text.items + from,
        .text_size = reply->settled - from,
        .top_logprobs = scored ? reply->top_logprobs.items + last * top_count(reply) : NULL,
        .top_logprob_count = top_count(reply),
    };
    return !reply->options->on_token || reply->options->on_token(reply->options->user, &event);
}

ramet_status rmt_reply_deliver(rmt_reply *reply, ramet_error *err) {
    ramet_token token = reply->tokens.items[reply->tokens.count - 1];
    bool is_end = !(reply->options->flags & RAMET_GENERATE_IGNORE_END) && rmt_model_ends_at(reply->model, token);
    bool is_last = is_end || reply->tokens.count == reply->most_tokens;
    if (!is_end && !rmt_decoder_push(reply->decoder, token, &reply->text)) return rmt_fail_memory(err);
    if (is_last && !rmt_decoder_finish(reply->decoder, &reply->text)) return rmt_fail_memory(err);

    size_t from = reply->settled;
    bool has_stop = rmt_stop_scan(reply->stops, reply->text.items, reply->text.count, &reply->settled);
    if (is_last && !has_stop) reply->settled = reply->text.count;
    if (is_last || has_stop) reply->finish_reason = is_end || has_stop ? "stop" : "length";
    return announce(reply, from) || reply->finish_reason ? RAMET_OK : rmt_reply_cancel(reply, err);
}

ramet_status rmt_reply_cancel(rmt_reply *reply, ramet_error *err) {
    if (!rmt_decoder_finish(reply->decoder, &reply->text)) return rmt_fail_memory(err);
    reply->settled = reply->text.count;
    reply->finish_reason = "cancelled";
    return RAMET_OK;
}

ramet_result *rmt_reply_result(rmt_reply *reply, size_t prompt_tokens, size_t cached_tokens) {
    ramet_result *result = rmt_malloc(1, sizeof *result);
    if (!result) return NULL;
    size_t count = reply->tokens.count;
    double decode_seconds = reply->last_token - reply->first_token;
    reply->text.items[reply->settled] = '\0';
    *result = (ramet_result){
        .struct_size = sizeof *result,
        .top_logprob_count = (uint32_t)top_count(reply),
        .text = reply->text.items,
        .text_size = reply->settled,
        .token_ids = reply->tokens.items,
        .token_count = count,
        .finish_reason = reply->finish_reason,
        .prompt_tokens = prompt_tokens,
        .cached_tokens = cached_tokens,
        .seed = reply->options->seed,
        .prefill_seconds = (count ? reply->first_token : rmt_seconds()) - reply->started,
        .decode_seconds = decode_seconds,
        .decode_tokens_per_second = decode_seconds > 0 ? (double)(count - 1) / decode_seconds : 0,
        .logprobs = reply->logprobs.items,
        .top_logprobs = reply->top_logprobs.items,
    };
    reply->text.items = NULL;
    reply->tokens.items = NULL;
    reply->logprobs.items = NULL;
    reply->top_logprobs.items = NULL;
    return result;
}

void ramet_result_free(ramet_result *result) {
    if (!result) return;
    rmt_free((void *)result->text);
    rmt_free((void *)result->token_ids);
    rmt_free((void *)result->logprobs);
    rmt_free((void *)result->top_logprobs);
    rmt_free(result);
}
