#include "engine/reply.h"

#include "text/parts/grammar.h"

#include <string.h>

ramet_status rmt_reply_open(rmt_reply *reply, const ramet_messages *messages, const rmt_conversation *prompt,
                            ramet_error *err) {
    rmt_question question = {reply->model->tokenizer, reply->options, reply->choice, messages,
                             prompt->tokens,          prompt->length};
    RMT_TRY(rmt_answer_open(&reply->answer, &question, err));
    RMT_TRY(
        rmt_turn_grammar(&reply->answer.syntax, question.tokenizer, reply->options->grammar, &reply->own_grammar, err));
    reply->grammar = reply->own_grammar ? reply->own_grammar : reply->options->grammar;
    return rmt_vector_reserve(&reply->tokens, 1) ? RAMET_OK : rmt_fail_memory(err);
}

void rmt_reply_free(rmt_reply *reply) {
    ramet_grammar_free(reply->own_grammar);
    rmt_answer_free(&reply->answer);
    rmt_free(reply->tokens.items);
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

static ramet_status announce(rmt_reply *reply, const rmt_drawn *drawn, ramet_error *err) {
    ramet_token_event event = {
        .struct_size = sizeof event,
        .choice = reply->choice,
        .token = drawn->token,
        .logprob = drawn->logprob,
        .top_logprobs = drawn->top,
        .top_logprob_count = rmt_top_count(reply->options),
    };
    if (!rmt_answer_tell(&reply->answer, &event)) return rmt_fail_memory(err);
    bool wants_more = reply->options->on_token(reply->options->user, &event);
    return wants_more || reply->finish_reason ? RAMET_OK : rmt_reply_cancel(reply, err);
}

ramet_status rmt_reply_deliver(rmt_reply *reply, const rmt_drawn *drawn, ramet_error *err) {
    rmt_answer *answer = &reply->answer;
    if (!keep_token(reply, drawn)) return rmt_fail_memory(err);
    if (!drawn->is_end) RMT_TRY(rmt_answer_push(answer, drawn->token, err));
    bool ran_out = drawn->is_last && !drawn->is_end && !answer->parts.ended;
    if (drawn->is_last) RMT_TRY(rmt_answer_end(answer, err));
    if (answer->parts.ended) reply->finish_reason = rmt_answer_reason(answer, ran_out);
    return reply->options->on_token ? announce(reply, drawn, err) : RAMET_OK;
}

ramet_status rmt_reply_cancel(rmt_reply *reply, ramet_error *err) {
    reply->finish_reason = "cancelled";
    return rmt_answer_end(&reply->answer, err);
}

ramet_status rmt_reply_record(const rmt_reply *reply, ramet_messages *messages, ramet_error *err) {
    if (!(reply->options->flags & RAMET_TEXT_CONTINUE)) RMT_TRY(ramet_messages_add(messages, "assistant", "", err));
    return rmt_parts_record(&reply->answer.parts, messages, err);
}

ramet_result *rmt_reply_result(rmt_reply *reply) {
    rmt_parts *parts = &reply->answer.parts;
    ramet_part *copies = rmt_parts_copy(parts);
    /* The stop string follows the result, since the caller's options need not outlive the call. */
    size_t stop_size = parts->stop ? strlen(parts->stop) + 1 : 0;
    ramet_result *result = copies ? rmt_malloc(1, sizeof *result + stop_size) : NULL;
    if (!result) {
        rmt_free(copies);
        return NULL;
    }
    size_t count = reply->tokens.count;
    double decode_seconds = reply->last_token - reply->first_token;
    *result = (ramet_result){
        .struct_size = sizeof *result,
        .top_logprob_count = (uint32_t)rmt_top_count(reply->options),
        .text = parts->text.items,
        .text_size = parts->text.count,
        .token_ids = reply->tokens.items,
        .token_count = count,
        .finish_reason = reply->finish_reason,
        .seed = reply->options->seed,
        .prefill_seconds = (count ? reply->first_token : rmt_seconds()) - reply->started,
        .decode_seconds = decode_seconds,
        .decode_tokens_per_second = decode_seconds > 0 ? (double)(count - 1) / decode_seconds : 0,
        .logprobs = reply->logprobs.items,
        .top_logprobs = reply->top_logprobs.items,
        .stop = parts->stop ? memcpy(result + 1, parts->stop, stop_size) : NULL,
        .parts = copies,
        .part_count = rmt_parts_count(parts),
        .reasoning_tokens = reply->answer.reasoning_tokens,
    };
    parts->text.items = NULL;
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
    rmt_free((void *)result->parts);
    rmt_free(result);
}
