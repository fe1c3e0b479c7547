/* The policy: bounds, ids, checkpoints and lifetimes. */
#include "sessions/suite.h"

#define CHECK_SAYS(call, status, whole)                                                                                \
    CHECK((call) == (status) && strcmp(err.message, (whole)) == 0, "%s", err.message)

TEST(a_position_past_the_end_is_refused_in_the_same_words_and_changes_nothing) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 40), branch;
    CHECK_SAYS(ramet_session_rewind_by(s, 41, &err), RAMET_ERR_RANGE,
               "cannot rewind session 1 by 41 tokens from length 40");
    CHECK_FAILS(ramet_session_rewind_by(s, SIZE_MAX, &err), RAMET_ERR_RANGE, "from length 40");
    CHECK_SAYS(ramet_session_rewind_to(s, 41, &err), RAMET_ERR_RANGE,
               "cannot rewind session 1 to token 41; current length is 40");
    CHECK_SAYS(ramet_session_fork(s, 41, &branch, &err), RAMET_ERR_RANGE,
               "cannot fork session 1 at token 41; current length is 40");
    expect_history(s, text, 40);
    close_engine(engine);
}

TEST(a_rewind_may_drop_nothing_or_everything) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 70);
    CHECK_OK(ramet_session_rewind_by(s, 0, &err));
    CHECK_OK(ramet_session_rewind_to(s, 70, &err));
    expect_history(s, text, 70);
    CHECK_OK(ramet_session_rewind_by(s, 70, &err));
    float logits[MOST_LOGITS];
    CHECK_FAILS(ramet_session_logits(s, logits, MOST_LOGITS, &err), RAMET_ERR_RANGE, "session 1 is empty");
    CHECK_FAILS(ramet_session_generate(s, NULL, NULL, &err), RAMET_ERR_RANGE, "session 1 is empty");
    CHECK_OK(ramet_session_append(s, other_text, 5, &err));
    expect_history(s, other_text, 5);
    close_engine(engine);
}

TEST(a_rewind_or_a_fork_costs_one_row) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 100);
    assert_int_equal(expect_history(s, text, 100), 100);
    static const size_t positions[] = {100, 97, 96, 65, 64, 33, 1};
    for (size_t i = 0; i < RMT_COUNT(positions); i++) {
        expect_cost(expect_history(fork_of(s, positions[i]), text, positions[i]), 1);
        CHECK_OK(ramet_session_rewind_to(s, positions[i], &err));
        assert_int_equal(expect_history(s, text, positions[i]), 1);
    }
    expect_cost(engine->cache.live, 4 * engine->cache.page_bytes);
    close_engine(engine);
}

TEST(reset_keeps_the_id_and_close_retires_it) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 40);
    expect_history(s, text, 40);
    expect_cost(stats_of(engine).kv_held_bytes, 2 * engine->cache.page_bytes);
    CHECK_OK(ramet_session_reset(s, &err));
    assert_int_equal(stats_of(engine).kv_held_bytes, 0);
    assert_int_equal(length_of(s), 0);
    CHECK_OK(ramet_session_close(s, &err));
    assert_int_equal(session_with(engine, text, 1).id, 2);
    CHECK_SAYS(ramet_session_close(s, &err), RAMET_ERR_NOT_FOUND, "session 1 not found");
    CHECK_SAYS(ramet_session_rewind_by(s, 99, &err), RAMET_ERR_NOT_FOUND, "session 1 not found");
    CHECK_SAYS(ramet_session_generate(s, NULL, NULL, &err), RAMET_ERR_NOT_FOUND, "session 1 not found");
    CHECK_SAYS(ramet_session_reset((ramet_session){0}, &err), RAMET_ERR_NOT_FOUND, "session 0 not found");
    close_engine(engine);
}

TEST(a_checkpoint_holds_wherever_its_tokens_do) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 20);
    ramet_checkpoint mark;
    CHECK_OK(ramet_session_checkpoint(s, &mark, &err));
    CHECK_OK(ramet_session_append(s, other_text, 30, &err));
    ramet_session branch = fork_of(s, RAMET_AT_END);
    CHECK_OK(ramet_session_restore(branch, mark, &err));
    expect_history(branch, text, 20);

    CHECK_OK(ramet_session_rewind_to(s, 19, &err));
    CHECK_FAILS(ramet_session_restore(s, mark, &err), RAMET_ERR_STALE, "that history is gone");
    CHECK_OK(ramet_session_append(s, other_text + 19, 30, &err));
    CHECK_FAILS(ramet_session_restore(s, mark, &err), RAMET_ERR_STALE, "that history is gone");
    assert_int_equal(length_of(s), 49);
    CHECK_OK(ramet_session_replace(s, text, 25, &err));
    CHECK_OK(ramet_session_restore(s, mark, &err));
    expect_history(s, text, 20);
    close_engine(engine);
}

TEST(a_history_must_fit_the_context_and_the_vocabulary) {
    ramet_engine *engine = open_engine_of_pages(32);
    ramet_session s = session_with(engine, text, 1000);
    CHECK_SAYS(ramet_session_append(s, text, 25, &err), RAMET_ERR_CONTEXT,
               "the conversation has 1025 tokens, but the context holds 1024");
    CHECK_FAILS(ramet_session_replace(s, (ramet_token[]){5, -1}, 2, &err), RAMET_ERR_RANGE, "token -1");
    CHECK_FAILS(ramet_session_append(s, (ramet_token[]){(ramet_token)model->info.vocabulary}, 1, &err), RAMET_ERR_RANGE,
                "vocabulary");
    ramet_generate_options options = sampling(RAMET_UNSET);
    ramet_result *result = NULL;
    CHECK_OK(ramet_session_generate(s, &options, &result, &err));
    CHECK(result->token_count == 24 && strcmp(result->finish_reason, "length") == 0, "%zu", result->token_count);
    ramet_result_free(result);
    CHECK_FAILS(ramet_session_generate(s, &options, NULL, &err), RAMET_ERR_CONTEXT, "1024 tokens, which fill");
    close_engine(engine);
}

TEST(a_flag_that_a_call_does_not_take_is_refused) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 5);
    CHECK_FAILS(ramet_session_append_text(s, "a", 1, RAMET_GENERATE_ONE_CALL, &err), RAMET_ERR_ARGUMENT, "0x400");
    ramet_generate_options options = sampling(1);
    options.flags |= 1U << 31;
    CHECK_SAYS(ramet_session_generate(s, &options, NULL, &err), RAMET_ERR_ARGUMENT,
               "flags has 0x80000000, which this call does not take");
    close_engine(engine);
}

TEST(a_batch_needs_one_engine_and_room_for_its_logits) {
    ramet_engine *engine = open_engine_of_pages(8), *other = open_engine_of_pages(8);
    ramet_session pair[] = {session_with(engine, text, 5), session_with(engine, text, 6)};
    ramet_outcome outcomes[2];
    size_t floats = 2 * (size_t)model->info.vocabulary;
    float *logits = rmt_malloc(floats, sizeof *logits);
    CHECK_FAILS(ramet_batch_logits(pair, 2, logits, floats - 1, outcomes, &err), RAMET_ERR_ARGUMENT,
                "cannot hold 2 rows");
    CHECK_FAILS(ramet_session_score(pair[0], text, 2, (ramet_token_score[2]){{0}}, logits, floats, &err),
                RAMET_ERR_ARGUMENT, "cannot hold 3 rows");
    pair[1] = session_with(other, text, 6);
    CHECK_FAILS(ramet_batch_logits(pair, 2, logits, floats, outcomes, &err), RAMET_ERR_ARGUMENT,
                "1 has another engine");
    rmt_free(logits);
    close_engine(engine);
    close_engine(other);
}

TEST(a_model_its_engine_and_its_sessions_close_in_any_order) {
    static const char *const orders[] = {"mes", "mse", "ems", "esm", "sme", "sem"};
    for (size_t i = 0; i < RMT_COUNT(orders); i++) {
        ramet_model *own = open_model();
        ramet_engine *engine = NULL;
        CHECK_OK(ramet_engine_open(own, NULL, &engine, &err));
        ramet_session s = session_with(engine, text, 40);
        for (const char *next = orders[i]; *next; next++) {
            if (strchr(next, 's')) expect_history(s, text, 40);
            if (*next == 'm') ramet_model_close(own);
            if (*next == 'e') ramet_engine_close(engine);
            if (*next == 's') CHECK_OK(ramet_session_close(s, &err));
        }
    }
}

int run_call_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_position_past_the_end_is_refused_in_the_same_words_and_changes_nothing),
        cmocka_unit_test(a_rewind_may_drop_nothing_or_everything),
        cmocka_unit_test(a_rewind_or_a_fork_costs_one_row),
        cmocka_unit_test(reset_keeps_the_id_and_close_retires_it),
        cmocka_unit_test(a_checkpoint_holds_wherever_its_tokens_do),
        cmocka_unit_test(a_history_must_fit_the_context_and_the_vocabulary),
        cmocka_unit_test(a_flag_that_a_call_does_not_take_is_refused),
        cmocka_unit_test(a_batch_needs_one_engine_and_room_for_its_logits),
        cmocka_unit_test(a_model_its_engine_and_its_sessions_close_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
