/* Generation, chat, scores and batches. */
#include "sessions/suite.h"

#include <fenv.h>

static ramet_result *generated(ramet_session session, ramet_generate_options options) {
    ramet_result *result = NULL;
    CHECK_OK(ramet_session_generate(session, &options, &result, &err));
    return result;
}

static bool same_tokens(const ramet_result *a, const ramet_result *b) {
    return a->token_count == b->token_count &&
           rmt_common_prefix(a->token_ids, b->token_ids, a->token_count) == a->token_count;
}

static bool collect(void *user, const ramet_token_event *event) {
    return rmt_bytes_append(user, event->text, event->text_size);
}

TEST(a_stop_string_is_left_out_of_the_text_but_not_of_the_history) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 10);
    ramet_result *whole = generated(fork_of(s, 10), sampling(100));
    size_t cases = 0;
    for (const char *at = whole->text + 1; at[0] && at[1] && at[2]; at++) {
        char stop[] = {at[0], at[1], at[2], '\0'};
        if ((at[0] | at[1] | at[2]) & 0x80 || strstr(whole->text, stop) != at) continue;
        rmt_bytes streamed = {0};
        ramet_generate_options options = sampling(100);
        options.stop = (const char *[]){stop};
        options.stop_count = 1;
        options.on_token = collect;
        options.user = &streamed;
        ramet_session branch = fork_of(s, 10);
        ramet_result *cut = generated(branch, options);
        CHECK(cut->text_size == (size_t)(at - whole->text) && strcmp(cut->finish_reason, "stop") == 0, "'%s'", stop);
        assert_string_equal(streamed.items, cut->text);
        assert_int_equal(length_of(branch), 10 + cut->token_count);
        ramet_result_free(cut);
        rmt_free(streamed.items);
        cases++;
    }
    CHECK(cases >= 5, "only %zu stop strings were tried", cases);
    ramet_result_free(whole);
    close_engine(engine);
}

TEST(an_end_token_is_in_the_history_but_not_in_the_text) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 10);
    ramet_generate_options options = sampling(5);
    options.flags = 0;
    options.logit_bias = &(ramet_token_value){model->info.end_tokens[0], 100};
    options.logit_bias_count = 1;
    ramet_result *result = generated(s, options);
    CHECK(result->token_count == 1 && !result->text_size && strcmp(result->finish_reason, "stop") == 0, "%s",
          result->text);
    assert_int_equal(length_of(s), 11);
    ramet_result_free(result);
    close_engine(engine);
}

TEST(a_draw_depends_on_the_seed_and_the_position_and_not_on_the_calls) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_generate_options unseeded = sampling(40);
    unseeded.seed = RAMET_UNSET;
    ramet_result *first = generated(session_with(engine, text, 10), unseeded);
    ramet_result *second = generated(session_with(engine, text, 10), unseeded);
    CHECK(first->seed != second->seed && !same_tokens(first, second), "two calls drew seed %lld",
          (long long)first->seed);

    ramet_session s = session_with(engine, text, 10);
    ramet_generate_options again = sampling(8);
    again.seed = first->seed;
    for (size_t i = 0; i < 40; i += 8) {
        ramet_result *piece = generated(s, again);
        assert_memory_equal(piece->token_ids, first->token_ids + i, 8 * sizeof(ramet_token));
        ramet_result_free(piece);
    }
    ramet_result_free(first);
    ramet_result_free(second);
    close_engine(engine);
}

TEST(scores_are_the_log_probabilities_of_generation_and_change_nothing) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 7});
    ramet_session s = session_with(engine, text, 30);
    ramet_generate_options options = sampling(20);
    options.logprobs = 2;
    ramet_result *result = generated(fork_of(s, 30), options);
    ramet_token_score scores[20];
    CHECK_OK(ramet_session_score(s, result->token_ids, 20, scores, NULL, 0, &err));
    for (size_t i = 0; i < 20; i++) {
        CHECK(fabsf(scores[i].logprob - result->logprobs[i]) < 1e-3F, "%g for %g", scores[i].logprob,
              result->logprobs[i]);
        assert_int_equal(scores[i].is_top, result->top_logprobs[2 * i].token == result->token_ids[i]);
    }
    expect_history(s, text, 30);
    ramet_result_free(result);
    close_engine(engine);
}

static size_t message_count(ramet_session session) {
    ramet_messages *messages = NULL;
    CHECK_OK(ramet_session_messages(session, &messages, &err));
    size_t count = ramet_messages_count(messages);
    ramet_messages_free(messages);
    return count;
}

TEST(a_chat_computes_only_what_follows_the_first_difference) {
    ramet_engine *engine = open_engine_of_pages(16);
    ramet_session s = session_with(engine, NULL, 0);
    ramet_messages *chat =
        messages_of("[{\"role\": \"user\", \"content\": \"How many shoots are there on the hill?\"}]");
    ramet_generate_options options = sampling(6);
    ramet_result *first = NULL, *second = NULL;
    CHECK_OK(ramet_session_chat(s, chat, &options, &first, &err));
    assert_int_equal(first->cached_tokens, 0);
    ramet_messages *kept = NULL;
    CHECK_OK(ramet_session_messages(s, &kept, &err));
    assert_string_equal(ramet_messages_role(kept, 1), "assistant");
    assert_string_equal(ramet_messages_content(kept, 1), first->text);

    CHECK_OK(ramet_messages_add(chat, "assistant", "Edited.", &err));
    CHECK_OK(ramet_messages_add(chat, "user", "Why?", &err));
    uint64_t before = stats_of(engine).computed_tokens;
    CHECK_OK(ramet_session_chat(s, chat, &options, &second, &err));
    expect_cost(second->cached_tokens, first->prompt_tokens);
    expect_cost(stats_of(engine).computed_tokens - before, second->prompt_tokens - second->cached_tokens + 5);

    assert_int_equal(message_count(s), 4);
    assert_int_equal(message_count(fork_of(s, length_of(s) - 1)), 3);
    assert_int_equal(message_count(fork_of(s, first->prompt_tokens)), 1);
    assert_int_equal(message_count(fork_of(s, 0)), 0);
    ramet_messages_free(chat), ramet_messages_free(kept);
    ramet_result_free(first), ramet_result_free(second);
    close_engine(engine);
}

TEST(each_session_of_a_batch_answers_its_own_conversation) {
    ramet_engine *engine = open_engine_of_pages(16);
    ramet_session batch[] = {session_with(engine, NULL, 0), session_with(engine, NULL, 0)};
    ramet_messages *chats[] = {
        messages_of("[{\"role\": \"user\", \"content\": \"How many shoots?\"}]"),
        messages_of("[{\"role\": \"user\", \"content\": \"Where does the root go from here?\"}]")};
    ramet_generate_options options = sampling(8);
    options.temperature = 0;
    ramet_result *results[2], *alone = NULL;
    ramet_outcome outcomes[2];
    ramet_status status =
        ramet_batch_chat(batch, 2, (ramet_messages *[]){chats[0], NULL}, &options, results, outcomes, &err);
    CHECK(status == RAMET_ERR_ARGUMENT && strstr(err.message, "conversation 1"), "%s", err.message);
    CHECK_OK(ramet_batch_chat(batch, 2, chats, &options, results, outcomes, &err));
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(ramet_session_chat(session_with(engine, NULL, 0), chats[i], &options, &alone, &err));
        CHECK(results[i]->prompt_tokens == alone->prompt_tokens && same_tokens(results[i], alone), "session %zu", i);
        ramet_result_free(alone), ramet_result_free(results[i]);
        ramet_messages_free(chats[i]);
    }
    CHECK_OK(ramet_session_close((ramet_session){0}, &err));
    close_engine(engine);
}

TEST(each_session_of_a_batch_has_its_own_outcome) {
    ramet_engine *engine = open_engine_of_pages(16);
    ramet_session good = session_with(engine, text, 50), closed = session_with(engine, text, 5);
    CHECK_OK(ramet_session_close(closed, &err));
    ramet_session batch[] = {good, closed, session_with(engine, NULL, 0), good, session_with(engine, text, 50)};
    static const ramet_status expected[] = {RAMET_OK, RAMET_ERR_NOT_FOUND, RAMET_ERR_RANGE, RAMET_ERR_BUSY, RAMET_OK};
    ramet_result *results[5], *alone = generated(fork_of(good, 50), sampling(12));
    ramet_outcome outcomes[5];
    ramet_generate_options options = sampling(12);
    CHECK_OK(ramet_batch_generate(batch, 5, &options, results, outcomes, &err));
    for (size_t i = 0; i < 5; i++)
        CHECK(outcomes[i].status == expected[i] && !results[i] == (expected[i] != RAMET_OK), "session %zu", i);
    CHECK(same_tokens(results[0], alone) && !same_tokens(results[4], alone), "choice 0 is the draw of one alone");
    for (size_t i = 0; i < 5; i++) ramet_result_free(results[i]);
    ramet_result_free(alone);
    close_engine(engine);
}

TEST(the_hosts_rounding_mode_changes_no_logit_and_is_kept) {
    ramet_engine *engine = open_engine((ramet_engine_options){.threads = 2});
    float logits[MOST_LOGITS];
    fesetround(FE_UPWARD);
    ramet_status status = ramet_session_logits(session_with(engine, text, 50), logits, MOST_LOGITS, &err);
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    CHECK(status == RAMET_OK && mode == FE_UPWARD && logits_follow(logits, text, 50, NULL), "mode %d", mode);
    close_engine(engine);
}

int run_turn_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stop_string_is_left_out_of_the_text_but_not_of_the_history),
        cmocka_unit_test(an_end_token_is_in_the_history_but_not_in_the_text),
        cmocka_unit_test(a_draw_depends_on_the_seed_and_the_position_and_not_on_the_calls),
        cmocka_unit_test(scores_are_the_log_probabilities_of_generation_and_change_nothing),
        cmocka_unit_test(a_chat_computes_only_what_follows_the_first_difference),
        cmocka_unit_test(each_session_of_a_batch_answers_its_own_conversation),
        cmocka_unit_test(each_session_of_a_batch_has_its_own_outcome),
        cmocka_unit_test(the_hosts_rounding_mode_changes_no_logit_and_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
