/* What window and recurrent layers cost: the same calls work on them, and compute only a short tail again. */
#include "sessions/suite.h"

enum { PROMPT = 600, ANSWER = 300 };

static bool is_recurrent(void) { return model->facts.layout.state_bytes; }

/* Gives how many tokens of its prompt the turn computed. */
static size_t generate(ramet_session session, int64_t tokens, int64_t seed) {
    ramet_generate_options options = sampling(tokens);
    options.seed = seed;
    ramet_result *result = NULL;
    CHECK_OK(ramet_session_generate(session, &options, &result, &err));
    size_t computed = result->prompt_tokens - result->cached_tokens;
    ramet_result_free(result);
    return computed;
}

static size_t expect_own_history(ramet_session session) {
    ramet_token *ids = NULL;
    size_t count = 0;
    CHECK_OK(ramet_session_tokens(session, &ids, &count, &err));
    size_t computed = expect_history(session, ids, count);
    ramet_free(ids);
    return computed;
}

TEST(asking_again_does_not_compute_the_prompt_again) {
    ramet_engine *engine = open_engine((ramet_engine_options){0});
    ramet_session s = session_with(engine, text, PROMPT);
    for (int64_t seed = 0; seed < 3; seed++) {
        assert_int_equal(generate(s, ANSWER, seed), seed ? 1 : PROMPT);
        assert_int_equal(expect_own_history(fork_of(s, RAMET_AT_END)), 1);
        CHECK_OK(ramet_session_rewind_to(s, PROMPT, &err));
    }
    close_engine(engine);
}

TEST(a_rewind_or_a_prefix_hit_anywhere_computes_a_short_tail) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 300});
    ramet_session s = session_with(engine, text, PROMPT);
    generate(s, ANSWER, 0);
    size_t most = is_recurrent() ? engine->cache.snapshot_interval : 1;
    for (size_t at = PROMPT + ANSWER - 3; at > 200; at -= 97)
        assert_in_range(expect_own_history(fork_of(s, at)), 1, most);
    assert_in_range(expect_history(session_with(engine, text, 333), text, 333), 1, most);
    close_engine(engine);
}

TEST(after_a_load_the_next_turn_computes_only_its_new_tokens) {
    ramet_engine *first = open_engine((ramet_engine_options){0}), *second = open_engine((ramet_engine_options){0});
    for (int64_t tokens = PAGE - 1; tokens <= PAGE + 2; tokens++) { /* Round the end of a page. */
        ramet_session s = session_with(first, text + tokens, 10 * PAGE);
        generate(s, tokens, 0);
        CHECK_OK(ramet_session_save(s, scratch_file("layers"), 0, &err));
        CHECK_OK(ramet_session_load(second, scratch_file("layers"), 0, NULL, &s, &err));
        CHECK_OK(ramet_session_append(s, other_text, 5, &err));
        assert_int_equal(expect_own_history(s), 1 + 5); /* An answer's last token has not run yet. */
    }
    close_engine(first), close_engine(second);
}

/* The budget has one window and one state to spare, besides those in use. */
TEST(old_windows_and_snapshots_give_way_but_those_of_the_prompts_end_stay) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 16});
    const rmt_cache *cache = &engine->cache;
    size_t budget = rmt_cache_bytes_for(cache, PROMPT + ANSWER) + cache->window_span * cache->window_bytes +
                    2 * cache->layout.state_bytes;
    CHECK(budget < rmt_pages_for(PROMPT + ANSWER) * (cache->page_bytes + cache->window_bytes) || is_recurrent(),
          "%zu bytes hold all", budget);
    close_engine(engine);
    engine = open_engine((ramet_engine_options){.chunk = 16, .kv_memory = budget});
    ramet_session s = session_with(engine, text, PROMPT);
    generate(s, ANSWER, 0);
    assert_int_equal(length_of(s), PROMPT + ANSWER);
    assert_int_equal(stats_of(engine).evicted_pages, 0);
    assert_int_equal(expect_own_history(fork_of(s, PROMPT)), 1);
    assert_int_equal(expect_own_history(fork_of(s, 300)), 300);
    close_engine(engine);
}

TEST(the_prompts_end_outlives_the_answer_that_was_taken_back) {
    ramet_engine *engine =
        open_engine((ramet_engine_options){.kv_memory = 4 * budget_for(12, (ramet_engine_options){0})});
    ramet_session s = session_with(engine, text, 300);
    for (int64_t seed = 0; seed < 3; seed++) {
        assert_int_equal(generate(s, 40, seed), seed ? 1 : 300);
        for (size_t i = 0; i < 60; i++) { /* Others fill the cache, and all that no session holds goes. */
            ramet_session other = session_with(engine, other_text + 60 * (size_t)seed + i, 2 * PAGE);
            generate(other, 0, 0);
            CHECK_OK(ramet_session_close(other, &err));
        }
        CHECK_OK(ramet_session_rewind_to(s, 300, &err));
    }
    close_engine(engine);
}

int run_layer_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asking_again_does_not_compute_the_prompt_again),
        cmocka_unit_test(a_rewind_or_a_prefix_hit_anywhere_computes_a_short_tail),
        cmocka_unit_test(after_a_load_the_next_turn_computes_only_its_new_tokens),
        cmocka_unit_test(old_windows_and_snapshots_give_way_but_those_of_the_prompts_end_stay),
        cmocka_unit_test(the_prompts_end_outlives_the_answer_that_was_taken_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
