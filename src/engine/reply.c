#include "engine/reply.h"

ramet_status rmt_reply_open(rmt_reply *reply, const ramet_messages *messages, const rmt_conversation *prompt,
                            ramet_error *err) {
    (void)prompt;
    reply->grammar = reply->options->grammar;
    reply->decoder = rmt_decoder_create(rmt_chat_tokenizer(reply->model->tokenizer), true, !messages);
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

static bool keep_token(rmt_reply *reply, const rmt_drawn *drawn) {
    reply->last_token = rmt_seconds();
    if (!reply->tokens.count) reply->first_token = reply->last_token;
    for (size_t i = 0; i < rmt_top_count(reply->options); i++)
        if (!rmt_vector_push(&reply->top_logprobs, drawn->top[i])) return false;
    return (reply->options->logprobs < 0 || rmt_vector_push(&reply->logprobs, drawn->logprob)) &&
           rmt_vector_push(&reply->tokens, drawn->token);
}

/* Tells the callback of a token, and of the text from `from`. False if it wants no more. */
static bool announce(const rmt_reply *reply, const rmt_drawn *drawn, size_t from) {
    ramet_token_event event = {
        .struct_size = sizeof event,
        .choice = reply->choice,
        .token = drawn->token,
        .logprob = drawn->logprob,
        .text = reply->text.items + from,
        .text_size = reply->settled - from,
        .top_logprobs = drawn->top,
        .top_logprob_count = rmt_top_count(reply->options),
    };
    return !reply->options->on_token || reply->options->on_token(reply->options->user, &event);
}

ramet_status rmt_reply_deliver(rmt_reply *reply, const rmt_drawn *drawn, ramet_error *err) {
    bool is_end = drawn->is_end, is_last = drawn->is_last;
    if (!keep_token(reply, drawn)) return rmt_fail_memory(err);
    if (!is_end && !rmt_decoder_push(reply->decoder, drawn->token, &reply->text)) return rmt_fail_memory(err);
    if (is_last && !rmt_decoder_finish(reply->decoder, &reply->text)) return rmt_fail_memory(err);

    size_t from = reply->settled;
    bool has_stop = rmt_stop_scan(reply->stops, reply->text.items, reply->text.count, &reply->settled);
    if (is_last && !has_stop) reply->settled = reply->text.count;
    if (is_last || has_stop) reply->finish_reason = is_end || has_stop ? "stop" : "length";
    return announce(reply, drawn, from) || reply->finish_reason ? RAMET_OK : rmt_reply_cancel(reply, err);
}

ramet_status rmt_reply_cancel(rmt_reply *reply, ramet_error *err) {
    if (!rmt_decoder_finish(reply->decoder, &reply->text)) return rmt_fail_memory(err);
    reply->settled = reply->text.count;
    reply->finish_reason = "cancelled";
    return RAMET_OK;
}

ramet_status rmt_reply_record(const rmt_reply *reply, ramet_messages *messages, ramet_error *err) {
    return rmt_messages_add(messages, "assistant", reply->text.items, reply->settled, err);
}

ramet_result *rmt_reply_result(rmt_reply *reply) {
    ramet_result *result = rmt_malloc(1, sizeof *result);
    if (!result) return NULL;
    size_t count = reply->tokens.count;
    double decode_seconds = reply->last_token - reply->first_token;
    reply->text.items[reply->settled] = '\0';
    *result = (ramet_result){
        .struct_size = sizeof *result,
        .top_logprob_count = (uint32_t)rmt_top_count(reply->options),
        .text = reply->text.items,
        .text_size = reply->settled,
        .token_ids = reply->tokens.items,
        .token_count = count,
        .finish_reason = reply->finish_reason,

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
    rmt_free((void *)result->prompt_logprobs);
    rmt_free((void *)result->prompt_top_logprobs);
    rmt_free(result);
}
