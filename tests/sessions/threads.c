/* Workers, and calls from several threads. These also run under ThreadSanitizer. */
#include "sessions/suite.h"

#include <sched.h>

enum { CALLERS = 4, ROUNDS = 4, PROMPT = 50, NEW = 9 };

/* ---- The model's backend, with a hook before each step ---- */

static const rmt_backend *real_backend;
static ramet_status (*before_step)(ramet_error *);
static atomic_int steps_begun;

static ramet_status hooked_run(rmt_worker *worker, rmt_feed *feeds, size_t count, const float **logits,
                               ramet_error *e) {
    steps_begun++;
    RMT_TRY(before_step(e));
    return real_backend->run(worker, feeds, count, logits, e);
}

static void hook(ramet_status (*function)(ramet_error *)) {
    static rmt_backend hooked;
    if (!real_backend) real_backend = model->backend; /* After a failed test the model is still hooked. */
    hooked = *real_backend;
    hooked.run = hooked_run;
    model->backend = &hooked;
    before_step = function;
    steps_begun = 0;
}

static void unhook(void) { model->backend = real_backend; }

/* ---- Several callers ---- */

typedef struct {
    ramet_session root;
    size_t index;
    pthread_t thread;
    ramet_token *history;
    size_t length;
} caller;

/* Branches from a session that all callers share, and then grows, goes back and saves. */
static void *converse(void *argument) {
    caller *c = argument;
    ramet_session s = fork_of(c->root, PROMPT - c->index % 2);
    char name[] = {(char)('a' + c->index), '\0'};
    for (size_t round = 0; round < ROUNDS; round++) {
        ramet_generate_options options = sampling(NEW);
        CHECK_OK(ramet_session_append(s, other_text + c->index / 3 * round, 7, &err));
        CHECK_OK(ramet_session_generate(s, &options, NULL, &err));
        CHECK_OK(ramet_session_rewind_by(s, round, &err));
        CHECK_OK(ramet_session_save(s, scratch_file(name), 0, &err));
        CHECK_OK(ramet_session_close(s, &err));
        CHECK_OK(ramet_session_load(c->root.engine, scratch_file(name), 0, NULL, &s, &err));
    }
    CHECK_OK(ramet_session_tokens(s, &c->history, &c->length, &err));
    return NULL;
}

/* Runs the callers at once, and checks that each ends as it does alone. Gives the most workers that ran together. */
static uint64_t converse_together(uint32_t workers, size_t pages, ramet_status (*function)(ramet_error *)) {
    caller together[CALLERS], alone[CALLERS];
    uint64_t budget = budget_for(pages, (ramet_engine_options){.chunk = 24});
    ramet_engine *engine =
        open_engine((ramet_engine_options){.threads = 6, .workers = workers, .chunk = 24, .kv_memory = budget});
    ramet_session root = session_with(engine, text, PROMPT);
    if (function) expect_history(root, text, PROMPT), hook(function); /* Else all would wait for one to compute it. */
    for (size_t i = 0; i < CALLERS; i++) {
        together[i] = (caller){.root = root, .index = i};
        assert_int_equal(pthread_create(&together[i].thread, NULL, converse, &together[i]), 0);
    }
    for (size_t i = 0; i < CALLERS; i++) pthread_join(together[i].thread, NULL);
    if (function) unhook();
    uint64_t peak = stats_of(engine).peak_running;
    close_engine(engine);
    for (size_t i = 0; i < CALLERS; i++) {
        engine = open_engine_of_pages(8);
        alone[i] = (caller){.root = session_with(engine, text, PROMPT), .index = i};
        converse(&alone[i]);
        assert_int_equal(together[i].length, alone[i].length);
        assert_memory_equal(together[i].history, alone[i].history, alone[i].length * sizeof(ramet_token));
        ramet_free(together[i].history), ramet_free(alone[i].history);
        close_engine(engine);
    }
    return peak;
}

TEST(one_worker_serves_four_callers_as_it_serves_each_alone) { assert_int_equal(converse_together(1, 64, NULL), 1); }

TEST(four_workers_share_a_budget_that_holds_one_conversation) {
    for (int i = 0; i < 3; i++) assert_in_range(converse_together(4, 4, NULL), 1, 4);
}

/* The first step goes on only once another has begun, which it can only if two run at once. */
static ramet_status await_company(ramet_error *e) {
    for (double since = rmt_seconds(); steps_begun < 2; sched_yield())
        if (rmt_seconds() - since > 60) return rmt_fail(e, RAMET_ERR_BACKEND, "no other step began");
    return RAMET_OK;
}

TEST(four_workers_really_run_at_once) { assert_in_range(converse_together(4, 64, await_company), 2, 4); }

static ramet_status let_others_in(ramet_error *e) {
    (void)e;
    sched_yield();
    return RAMET_OK;
}

TEST(workers_take_turns_on_a_backend_that_declines_concurrent_runs) {
    model->facts.concurrent = false;
    assert_int_equal(converse_together(4, 64, let_others_in), 1);
    model->facts.concurrent = true;
}

/* ---- One turn, and what happens during it ---- */

static ramet_session running;

static void on_another_thread(void *(*function)(void *)) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, NULL), 0);
    pthread_join(thread, NULL);
}

static void *cancel(void *unused) {
    CHECK_OK(ramet_session_cancel(running, &err));
    return unused;
}

static void *meddle(void *unused) {
    float logits[MOST_LOGITS];
    CHECK_FAILS(ramet_session_generate(running, NULL, NULL, &err), RAMET_ERR_BUSY, "session 1 is busy");
    CHECK_FAILS(ramet_session_logits(running, logits, MOST_LOGITS, &err), RAMET_ERR_BUSY, "busy");
    CHECK_FAILS(ramet_session_rewind_by(running, 1, &err), RAMET_ERR_BUSY, "busy");
    CHECK_FAILS(ramet_session_close(running, &err), RAMET_ERR_BUSY, "busy");
    CHECK_OK(ramet_session_save(running, scratch_file("busy"), 0, &err));
    expect_history(fork_of(running, RAMET_AT_END), text, PROMPT);
    return cancel(unused);
}

static bool meddle_at_third_token(void *user, const ramet_token_event *event) {
    (void)event;
    if (++*(int *)user == 3) on_another_thread(meddle);
    return true;
}

TEST(a_running_turn_can_be_read_forked_and_cancelled_but_not_changed) {
    ramet_engine *engine = open_engine_of_pages(8);
    running = session_with(engine, text, PROMPT);
    int delivered = 0;
    ramet_generate_options options = sampling(20);
    options.on_token = meddle_at_third_token;
    options.user = &delivered;
    ramet_result *result = NULL;
    CHECK_OK(ramet_session_generate(running, &options, &result, &err));
    CHECK(delivered == 3 && result->token_count == 3 && strcmp(result->finish_reason, "cancelled") == 0, "%d",
          delivered);
    ramet_result_free(result);
    CHECK_OK(ramet_session_generate(running, &options, NULL, &err)); /* The cancellation was that turn's alone. */
    assert_int_equal(length_of(running), PROMPT + 23);
    close_engine(engine);
}

static ramet_status cancel_second_step(ramet_error *e) {
    (void)e;
    if (steps_begun == 2) on_another_thread(cancel);
    return RAMET_OK;
}

TEST(a_prefill_is_cancelled_between_chunks_and_its_work_is_kept) {
    ramet_engine *engine = open_engine((ramet_engine_options){.chunk = 20});
    running = session_with(engine, text, 200);
    ramet_result *result = NULL;
    hook(cancel_second_step);
    CHECK_OK(ramet_session_generate(running, NULL, &result, &err));
    unhook();
    CHECK(!result->token_count && strcmp(result->finish_reason, "cancelled") == 0, "%s", result->finish_reason);
    assert_int_equal(expect_history(running, text, 200), 160);
    ramet_result_free(result);
    close_engine(engine);
}

static ramet_status fail_fourth_step(ramet_error *e) {
    return steps_begun == 4 ? rmt_fail(e, RAMET_ERR_BACKEND, "planted") : RAMET_OK;
}

TEST(a_turn_whose_backend_fails_is_rolled_back) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, PROMPT);
    ramet_generate_options options = sampling(20);
    hook(fail_fourth_step);
    CHECK_FAILS(ramet_session_generate(s, &options, NULL, &err), RAMET_ERR_BACKEND, "planted");
    unhook();
    assert_int_equal(expect_history(s, text, PROMPT), 1);
    close_engine(engine);
}

int run_thread_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_worker_serves_four_callers_as_it_serves_each_alone),
        cmocka_unit_test(four_workers_share_a_budget_that_holds_one_conversation),
        cmocka_unit_test(four_workers_really_run_at_once),
        cmocka_unit_test(workers_take_turns_on_a_backend_that_declines_concurrent_runs),
        cmocka_unit_test(a_running_turn_can_be_read_forked_and_cancelled_but_not_changed),
        cmocka_unit_test(a_prefill_is_cancelled_between_chunks_and_its_work_is_kept),
        cmocka_unit_test(a_turn_whose_backend_fails_is_rolled_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
