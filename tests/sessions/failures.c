/* Each allocation of each call fails in turn. Nothing may change, and LeakSanitizer sees that nothing leaks. */
#include "sessions/suite.h"
#include "support/faults.h"

static ramet_messages *chat;

static ramet_status create(ramet_session s) { return ramet_session_create(s.engine, NULL, &s, &err); }
static ramet_status append(ramet_session s) { return ramet_session_append(s, text, 200, &err); }
static ramet_status append_text(ramet_session s) { return ramet_session_append_text(s, "a grove", 7, 0, &err); }
static ramet_status replace(ramet_session s) { return ramet_session_replace(s, other_text, 50, &err); }
static ramet_status branch(ramet_session s) { return ramet_session_fork(s, 20, &s, &err); }
static ramet_status set_metadata(ramet_session s) { return ramet_session_set_metadata(s, "new", 3, &err); }
static ramet_status save(ramet_session s) { return ramet_session_save(s, scratch_file("saved"), 0, &err); }

static ramet_status load(ramet_session s) {
    return ramet_session_load(s.engine, scratch_file("saved"), 0, &(ramet_session_options){16, .salt = 5}, &s, &err);
}

static ramet_status score(ramet_session s) {
    ramet_token_score scores[40];
    return ramet_session_score(s, text, 40, scores, NULL, 0, &err);
}

static ramet_status generate(ramet_session s) {
    ramet_generate_options options = sampling(36);
    options.logprobs = 2;
    options.stop = (const char *[]){"never said"};
    options.stop_count = 1;
    return ramet_session_generate(s, &options, NULL, &err);
}

static ramet_status chat_again(ramet_session s) {
    ramet_generate_options options = sampling(3);
    return ramet_session_chat(s, chat, &options, NULL, &err);
}

static ramet_status read_everything(ramet_session s) {
    ramet_token *ids = NULL;
    ramet_messages *messages = NULL;
    void *metadata = NULL;
    size_t size = 0;
    float logits[MOST_LOGITS];
    ramet_status status = ramet_session_tokens(s, &ids, &size, &err);
    if (status == RAMET_OK) status = ramet_session_messages(s, &messages, &err);
    if (status == RAMET_OK) status = ramet_session_metadata(s, &metadata, &size, &err);
    if (status == RAMET_OK) status = ramet_session_logits(s, logits, MOST_LOGITS, &err);
    ramet_free(ids), ramet_free(metadata), ramet_messages_free(messages);
    return status;
}

/* Gives whether the allocation was reached. */
static bool fail_once(ramet_status (*call)(ramet_session), long allocation) {
    ramet_engine *engine = open_engine_of_pages(4);
    ramet_session s = session_with(engine, NULL, 0);
    ramet_messages *first = messages_of("[{\"role\": \"user\", \"content\": \"How many shoots are on the hill?\"}]");
    ramet_generate_options options = sampling(4);
    CHECK_OK(ramet_session_chat(s, first, &options, NULL, &err));
    CHECK_OK(ramet_session_set_metadata(s, "old", 3, &err));
    CHECK_OK(ramet_session_save(s, scratch_file("saved"), 0, &err));
    ramet_messages_free(first);
    rmt_conversation before = rmt_conversation_share(&engine->sessions.items[0]->conversation);

    size_t held = engine->cache.held;

    test_fail_allocation(allocation);
    ramet_status status = call(s);
    bool reached = test_allocation_failed();
    CHECK(status == RAMET_OK || (reached && status == RAMET_ERR_MEMORY), "allocation %ld: %s", allocation, err.message);
    if (status != RAMET_OK) {
        CHECK(memcmp(&before, &engine->sessions.items[0]->conversation, sizeof before) == 0, "allocation %ld",
              allocation);
        assert_int_equal(engine->sessions.count, 1);
        assert_int_equal(engine->cache.held, held);
        CHECK(expect_history(s, before.tokens, before.length) == 1, "allocation %ld lost KV", allocation);
        CHECK_OK(load(s));
    }
    rmt_conversation_free(&before);
    close_engine(engine);
    return reached;
}

TEST(a_call_without_memory_changes_nothing) {
    static ramet_status (*const calls[])(ramet_session) = {create, append,       append_text, replace,
                                                           branch, set_metadata, save,        load,
                                                           score,  generate,     chat_again,  read_everything};
    chat = messages_of("[{\"role\": \"user\", \"content\": \"How many roots?\"}]");
    for (size_t i = 0; i < RMT_COUNT(calls); i++) {
        long allocation = 0;
        while (fail_once(calls[i], allocation)) allocation++;
        CHECK(allocation > 0, "call %zu allocates nothing", i);
    }
    ramet_messages_free(chat);
}

TEST(a_turn_without_memory_does_not_fail_the_rest_of_its_batch) {
    for (long allocation = 0, reached = 1; reached; allocation++) {
        ramet_engine *engine = open_engine_of_pages(8);
        ramet_session batch[] = {session_with(engine, text, 30), session_with(engine, text, 31)};
        ramet_generate_options options = sampling(4);
        ramet_result *results[2];
        ramet_outcome outcomes[2];
        test_fail_allocation(allocation);
        ramet_status status = ramet_batch_generate(batch, 2, &options, results, outcomes, &err);
        reached = test_allocation_failed();
        for (size_t i = 0; i < 2; i++) {
            CHECK(status != RAMET_OK || outcomes[i].status == (results[i] ? RAMET_OK : RAMET_ERR_MEMORY), "%ld",
                  allocation);
            assert_int_equal(length_of(batch[i]), 30 + i + (results[i] ? 4 : 0));
        }
        /* A failure inside a backend's step fails all that the step held. */
        CHECK(status != RAMET_OK || results[0] || results[1] || model->backend != &rmt_native_backend, "%ld",
              allocation);
        ramet_result_free(results[0]), ramet_result_free(results[1]);
        close_engine(engine);
    }
}

TEST(opening_without_memory_leaves_nothing) {
    ramet_model_options model_options = loading_options();
    model_options.threads = 2;
    ramet_engine_options engine_options = RAMET_ENGINE_OPTIONS_INIT;
    engine_options.workers = 2;
    for (long allocation = 0, reached = 1; reached; allocation++) {
        ramet_model *own = NULL;
        ramet_engine *engine = NULL;
        test_fail_allocation(allocation);
        ramet_status status = ramet_model_open(model_path, &model_options, &own, &err);
        if (status == RAMET_OK) status = ramet_engine_open(own, &engine_options, &engine, &err);
        reached = test_allocation_failed();
        CHECK(status == (reached ? RAMET_ERR_MEMORY : RAMET_OK) && (engine == NULL) == reached, "%ld: %s", allocation,
              err.message);
        ramet_model_close(own);
        ramet_engine_close(engine);
    }
}

static bool give_up(void *user, double fraction) {
    *(double *)user = fraction;
    return false;
}

TEST(opening_can_be_cancelled) {
    double fraction = -1;
    ramet_model_options options = loading_options();
    options.progress = give_up;
    options.progress_user = &fraction;
    ramet_model *own = NULL;
    CHECK_FAILS(ramet_model_open(model_path, &options, &own, &err), RAMET_ERR_CANCELLED, "cancelled");
    CHECK(!own && fraction >= 0 && fraction < 1, "%g", fraction);
}

int run_failure_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_without_memory_changes_nothing),
        cmocka_unit_test(a_turn_without_memory_does_not_fail_the_rest_of_its_batch),
        cmocka_unit_test(opening_without_memory_leaves_nothing),
        cmocka_unit_test(opening_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
