/* Separate calls that share steps and memory. A call made from another's callback stands for another thread here: it
 * runs the steps of both, and in an order that is the same every time. */
#include "sessions/suite.h"

typedef struct call {
    ramet_session session;
    ramet_generate_options options;
    struct call *inner; /* Made from the callback of this one's first token. */
    ramet_result *result;
    size_t delivered;
    ramet_engine_stats at_first_token;
} call;

static void make(call *c);

static bool on_token(void *user, const ramet_token_event *event) {
    (void)event;
    call *c = user;
    if (c->delivered++) return true;
    c->at_first_token = stats_of(c->session.engine);
    if (c->inner) make(c->inner);
    return true;
}

static void make(call *c) {
    c->options.on_token = on_token;
    c->options.user = c;
    CHECK_OK(ramet_session_generate(c->session, &c->options, &c->result, &err));
}

static call call_with(ramet_engine *engine, const ramet_token *ids, size_t count, int64_t tokens) {
    return (call){.session = session_with(engine, ids, count), .options = sampling(tokens)};
}

/* Also frees its result. */
static void expect_as_alone(call *c, const ramet_token *ids) {
    ramet_engine *engine = open_engine((ramet_engine_options){0});
    call alone = call_with(engine, ids, c->result->prompt_tokens, c->options.max_tokens);
    make(&alone);
    assert_int_equal(c->delivered, c->options.max_tokens);
    assert_memory_equal(c->result->token_ids, alone.result->token_ids, c->delivered * sizeof *ids);
    ramet_result_free(c->result), ramet_result_free(alone.result);
    close_engine(engine);
}

TEST(separate_calls_share_steps) {
    ramet_engine *engine = open_engine((ramet_engine_options){0});
    call second = call_with(engine, other_text, 20, 6), first = call_with(engine, text, 20, 7);
    first.inner = &second;
    make(&first);
    assert_int_equal(stats_of(engine).steps, 7);
    assert_int_equal(second.at_first_token.running_turns, 2);
    expect_as_alone(&first, text), expect_as_alone(&second, other_text);
    close_engine(engine);
}

TEST(a_long_prompt_goes_in_pieces_between_the_tokens_of_others) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 128});
    call second = call_with(engine, other_text, 6 * 32, 1), first = call_with(engine, text, 20, 7);
    first.inner = &second;
    make(&first);
    assert_int_equal(second.at_first_token.steps, 1 + 6);
    assert_int_equal(stats_of(engine).steps, 7);
    expect_as_alone(&first, text), expect_as_alone(&second, other_text);
    close_engine(engine);
}

TEST(a_short_prompt_does_not_wait_for_a_long_one_before_it) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 32});
    call c = call_with(engine, text + 1, 1, 1); /* It starts as the second long one does, which gets no rows yet. */
    CHECK_OK(ramet_session_append(c.session, other_text, 29, &err));
    c.options.on_token = on_token;
    c.options.user = &c;
    ramet_result *results[3];
    ramet_outcome outcomes[3];
    ramet_session batch[] = {session_with(engine, text, 200), session_with(engine, text + 1, 250), c.session};
    CHECK_OK(ramet_batch_generate(batch, 3, &c.options, results, outcomes, &err));
    assert_int_equal(c.at_first_token.steps, 2);
    for (size_t i = 0; i < 3; i++) ramet_result_free(results[i]);
    close_engine(engine);
}

/* The two do not fit together. Gives the steps that had run when the second got its first token. */
static uint64_t steps_until_second(int32_t priority) {
    ramet_engine *engine = open_engine_of_pages(4);
    call second = call_with(engine, other_text, 90, 20), first = call_with(engine, text, 90, 20);
    first.inner = &second;
    second.options.priority = priority;
    make(&first);
    CHECK(stats_of(engine).preemptions == 1 && stats_of(engine).evicted_pages > 0, "priority %d", priority);
    assert_int_equal(second.at_first_token.waiting_turns, 1);
    expect_as_alone(&first, text), expect_as_alone(&second, other_text);
    close_engine(engine);
    return second.at_first_token.steps;
}

TEST(a_higher_priority_takes_the_memory_at_once) { assert_int_equal(steps_until_second(1), 2); }

TEST(a_turn_whose_caller_is_slow_pauses_and_gives_its_memory_up) {
    expect_cost(steps_until_second(0), RMT_MOST_AHEAD + 1);
}

TEST(turns_that_outgrow_the_budget_are_preempted_and_end_as_they_do_alone) {
    enum { TURNS = 4, TOKENS = 100 };
    ramet_engine *engine = open_engine_of_pages(6), *roomy = open_engine((ramet_engine_options){0});
    ramet_result *results[2][TURNS];
    ramet_outcome outcomes[TURNS];
    ramet_generate_options options = sampling(TOKENS);
    for (size_t e = 0; e < 2; e++) {
        ramet_session batch[TURNS];
        for (size_t i = 0; i < TURNS; i++) batch[i] = session_with(e ? roomy : engine, text + i, 20 + i);
        CHECK_OK(ramet_batch_generate(batch, TURNS, &options, results[e], outcomes, &err));
    }
    assert_in_range(stats_of(engine).preemptions, TURNS - 1, 3 * TURNS);
    for (size_t i = 0; i < TURNS; i++) {
        assert_memory_equal(results[0][i]->token_ids, results[1][i]->token_ids, TOKENS * sizeof *text);
        ramet_result_free(results[0][i]), ramet_result_free(results[1][i]);
    }
    close_engine(engine), close_engine(roomy);
}

static bool stop_after_inner(void *user, const ramet_token_event *event) { return on_token(user, event) && false; }

TEST(a_turn_that_ran_ahead_keeps_only_what_it_delivered) {
    ramet_engine *engine = open_engine((ramet_engine_options){0});
    call second = call_with(engine, other_text, 20, 6), first = call_with(engine, text, 20, 50);
    first.inner = &second;
    first.options.on_token = stop_after_inner;
    first.options.user = &first;
    CHECK_OK(ramet_session_generate(first.session, &first.options, &first.result, &err));
    CHECK(first.result->token_count == 1 && length_of(first.session) == 21, "%zu", first.result->token_count);
    assert_int_equal(stats_of(engine).running_turns, 0);
    ramet_result_free(first.result), ramet_result_free(second.result);
    close_engine(engine);
}

static bool note_prompt(void *user, const ramet_prompt_event *event) {
    size_t *seen = user;
    seen[++seen[0]] = event->done_tokens;
    return event->prompt_tokens == 100 && event->done_tokens < 80;
}

TEST(a_prompt_reports_its_progress_and_can_be_given_up) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 40});
    size_t seen[8] = {0};
    call c = call_with(engine, text, 100, 5);
    c.options.on_prompt = note_prompt;
    c.options.user = seen;
    CHECK_OK(ramet_session_generate(c.session, &c.options, &c.result, &err));
    assert_memory_equal(seen, ((size_t[]){3, 0, 40, 80}), 4 * sizeof *seen);
    CHECK(!c.result->token_count && strcmp(c.result->finish_reason, "cancelled") == 0, "%s", c.result->finish_reason);
    ramet_result_free(c.result);
    close_engine(engine);
}

TEST(a_prompts_log_probabilities_are_its_scores_warm_or_cold) {
    enum { LENGTH = 70 };
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 30});
    call cold = call_with(engine, text, LENGTH, 0), warm = call_with(engine, text, LENGTH, 2);
    cold.options.flags = warm.options.flags = RAMET_GENERATE_SCORE_PROMPT;
    cold.options.logprobs = warm.options.logprobs = 1;
    make(&cold), make(&warm);
    ramet_token_score scores[LENGTH];
    CHECK_OK(ramet_session_score(session_with(engine, text, 1), text + 1, LENGTH - 1, scores + 1, NULL, 0, &err));
    for (ramet_result **result = (ramet_result *[]){cold.result, warm.result, NULL}; *result; result++) {
        CHECK(isnan((*result)->prompt_logprobs[0]) && !(*result)->cached_tokens, "%zu cached",
              (*result)->cached_tokens);
        for (size_t i = 1; i < LENGTH; i++) {
            CHECK(fabsf((*result)->prompt_logprobs[i] - scores[i].logprob) <= (is_exact() ? 0 : 1e-3F), "token %zu", i);
            assert_int_equal((*result)->prompt_top_logprobs[i].token == text[i], scores[i].is_top);
        }
        ramet_result_free(*result);
    }
    close_engine(engine);
}

int run_scheduling_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separate_calls_share_steps),
        cmocka_unit_test(a_long_prompt_goes_in_pieces_between_the_tokens_of_others),
        cmocka_unit_test(a_short_prompt_does_not_wait_for_a_long_one_before_it),
        cmocka_unit_test(a_higher_priority_takes_the_memory_at_once),
        cmocka_unit_test(a_turn_whose_caller_is_slow_pauses_and_gives_its_memory_up),
        cmocka_unit_test(turns_that_outgrow_the_budget_are_preempted_and_end_as_they_do_alone),
        cmocka_unit_test(a_turn_that_ran_ahead_keeps_only_what_it_delivered),
        cmocka_unit_test(a_prompt_reports_its_progress_and_can_be_given_up),
        cmocka_unit_test(a_prompts_log_probabilities_are_its_scores_warm_or_cold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
