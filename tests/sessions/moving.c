/* For a model on a device: pages that move to the host and back, and a device that is full or lost. */
#include "sessions/suite.h"

enum { LENGTH = 3 * PAGE + 4, SESSIONS = 3 };

/* ---- The model's device, with less memory, lost, or unreliable ---- */

static const rmt_device_functions *real;
static size_t bytes_left;
static bool is_lost;
static size_t transfers, failing_transfer; /* Counted from 1. */

static ramet_status allocate(rmt_device *device, size_t bytes, rmt_address *out, ramet_error *e) {
    if (bytes > bytes_left) return rmt_fail(e, RAMET_ERR_MEMORY, "the device is full");
    bytes_left -= bytes;
    return real->allocate(device, bytes, out, e);
}

static ramet_status begin_transfer(ramet_error *e) {
    return ++transfers == failing_transfer || is_lost ? rmt_fail(e, RAMET_ERR_DEVICE, "the device is lost") : RAMET_OK;
}

static ramet_status upload(rmt_device *device, rmt_address to, const void *from, size_t bytes, ramet_error *e) {
    RMT_TRY(real->clear(device, to, bytes, e)); /* Else the place may still hold the same page, from before it left. */
    RMT_TRY(begin_transfer(e));
    return real->upload(device, to, from, bytes, e);
}

static ramet_status download(rmt_device *device, void *to, rmt_address from, size_t bytes, ramet_error *e) {
    RMT_TRY(begin_transfer(e));
    return real->download(device, to, from, bytes, e);
}

static int hook(void **state) {
    (void)state;
    static rmt_device_functions hooked;
    hooked = *(real = model->facts.device->functions);
    hooked.allocate = allocate, hooked.upload = upload, hooked.download = download;
    model->facts.device->functions = &hooked;
    bytes_left = SIZE_MAX, is_lost = false, failing_transfer = 0;
    return 0;
}

static int unhook(void **state) {
    (void)state;
    model->facts.device->functions = real;
    return 0;
}

/* The logits of a fresh engine need memory too. */
static void expect_history_and_cost(ramet_session session, const ramet_token *ids, size_t count, size_t cost) {
    float logits[MOST_LOGITS];
    uint64_t before = stats_of(session.engine).computed_tokens;
    CHECK_OK(ramet_session_logits(session, logits, MOST_LOGITS, &err));
    assert_int_equal(stats_of(session.engine).computed_tokens - before, cost);
    size_t left = bytes_left;
    bytes_left = SIZE_MAX;
    assert_true(logits_follow(logits, ids, count, NULL));
    bytes_left = left;
}

static ramet_engine *open_with_room(size_t device_pages, size_t host_pages) {
    return open_engine(
        (ramet_engine_options){.kv_memory = budget_for(device_pages, (ramet_engine_options){0}),
                               .kv_host_memory = (int64_t)budget_for(host_pages, (ramet_engine_options){0})});
}

static void take_turns(ramet_engine *engine, ramet_session *sessions) {
    for (size_t i = 0; i < SESSIONS; i++) sessions[i] = session_with(engine, text + i, LENGTH);
    for (size_t i = 0; i < SESSIONS; i++) expect_history_and_cost(sessions[i], text + i, LENGTH, LENGTH);
    for (size_t i = 0; i < SESSIONS; i++) expect_history_and_cost(sessions[i], text + i, LENGTH, 1);
    ramet_engine_stats stats = stats_of(engine);
    CHECK(stats.kv_host_bytes && !stats.evicted_pages && stats.kv_bytes - stats.kv_host_bytes <= stats.kv_memory,
          "%zu of %zu bytes are on the host", (size_t)stats.kv_host_bytes, (size_t)stats.kv_bytes);
}

TEST(sessions_that_do_not_fit_together_take_turns_without_computing_again) {
    ramet_engine *engine = open_with_room(5, 32);
    ramet_session sessions[SESSIONS];
    take_turns(engine, sessions);

    /* A branch copies the page that it leaves, from the host. */
    ramet_token branch[PAGE + 8];
    memcpy(branch, text, sizeof branch);
    branch[PAGE + 7] = other_text[0];
    expect_history_and_cost(session_with(engine, branch, PAGE + 8), branch, PAGE + 8, 1);
    close_engine(engine);
}

TEST(the_host_takes_no_more_than_its_share) {
    ramet_engine *engine = open_with_room(4, 2);
    for (size_t i = 0; i < SESSIONS; i++) expect_history(session_with(engine, text + i, LENGTH), text + i, LENGTH);
    assert_int_equal(stats_of(engine).kv_host_bytes, 2 * engine->cache.page_bytes);
    assert_int_equal(stats_of(engine).evicted_pages, 4 * SESSIONS - 6);
    close_engine(engine);
}

TEST(a_session_is_saved_from_wherever_its_pages_are) {
    ramet_engine *engine = open_with_room(6, 32), *other = open_with_room(6, 1);
    ramet_session sessions[SESSIONS], loaded;
    take_turns(engine, sessions);
    for (size_t i = 0; i < SESSIONS; i++) {
        CHECK_OK(ramet_session_save(sessions[i], scratch_file("moved"), 0, &err));
        CHECK_OK(ramet_session_load(other, scratch_file("moved"), 0, NULL, &loaded, &err));
        expect_history_and_cost(loaded, text + i, LENGTH, 1);
    }
    close_engine(other);
    close_engine(engine);
}

TEST(idle_pages_make_way_when_the_device_has_less_room_than_the_budget) {
    ramet_engine *engine = open_with_room(32, 1);
    ramet_session sessions[SESSIONS];
    bytes_left = 5 * engine->cache.page_bytes;
    take_turns(engine, sessions);
    close_engine(engine);
}

TEST(a_full_device_is_a_status_and_loses_nothing) {
    ramet_engine *engine = open_with_room(32, 32), *other = NULL;
    ramet_session session = session_with(engine, text, LENGTH);
    float logits[MOST_LOGITS];
    bytes_left = 2 * engine->cache.page_bytes;
    CHECK_FAILS(ramet_session_logits(session, logits, MOST_LOGITS, &err), RAMET_ERR_MEMORY, "the device is full");
    CHECK_FAILS(ramet_engine_open(model, NULL, &other, &err), RAMET_ERR_MEMORY, "the device is full");
    bytes_left = SIZE_MAX;
    expect_history(session, text, LENGTH);
    close_engine(engine);
}

TEST(a_conversation_is_saved_though_its_device_is_lost) {
    ramet_engine *engine = open_with_room(32, 32), *other = open_with_room(32, 32);
    ramet_session session = session_with(engine, text, LENGTH), loaded;
    expect_history(session, text, LENGTH);
    is_lost = true;
    CHECK_OK(ramet_session_save(session, scratch_file("lost"), 0, &err));
    is_lost = false;
    CHECK_OK(ramet_session_load(other, scratch_file("lost"), 0, NULL, &loaded, &err));
    expect_history_and_cost(loaded, text, LENGTH, LENGTH);
    close_engine(other);
    close_engine(engine);
}

/* The branch leaves a page that is on the host, so it takes a copy, and moves both ways. False if nothing failed. */
static bool branch_with_a_failure(size_t nth) {
    enum { COUNT = PAGE + 3 };
    ramet_engine *engine = open_with_room(2, 32);
    ramet_token branch[COUNT];
    memcpy(branch, text, sizeof branch);
    branch[COUNT - 1] = other_text[COUNT - 1];
    ramet_session first = session_with(engine, text, COUNT), session = session_with(engine, branch, COUNT);
    float logits[MOST_LOGITS];
    CHECK_OK(ramet_session_logits(first, logits, MOST_LOGITS, &err));
    CHECK_OK(ramet_session_logits(session_with(engine, other_text, COUNT), logits, MOST_LOGITS, &err));

    transfers = 0, failing_transfer = nth;
    ramet_status status = ramet_session_logits(session, logits, MOST_LOGITS, &err);
    bool has_failed = transfers >= nth;
    failing_transfer = 0;
    CHECK(status == RAMET_OK || (has_failed && status == RAMET_ERR_DEVICE), "%s", err.message);
    assert_int_equal(expect_history(session, branch, COUNT), 1);
    assert_int_equal(expect_history(first, text, COUNT), 1);
    close_engine(engine);
    return has_failed;
}

TEST(a_failed_transfer_leaves_no_wrong_page) {
    size_t nth = 1;
    while (branch_with_a_failure(nth)) nth++;
    assert_true(nth > 4); /* Two pages left the device, and two came to it. */
}

#define HOOKED(test) cmocka_unit_test_setup_teardown(test, hook, unhook)

int run_moving_tests(void) {
    const struct CMUnitTest tests[] = {
        HOOKED(sessions_that_do_not_fit_together_take_turns_without_computing_again),
        HOOKED(the_host_takes_no_more_than_its_share),
        HOOKED(a_session_is_saved_from_wherever_its_pages_are),
        HOOKED(idle_pages_make_way_when_the_device_has_less_room_than_the_budget),
        HOOKED(a_full_device_is_a_status_and_loses_nothing),
        HOOKED(a_conversation_is_saved_though_its_device_is_lost),
        HOOKED(a_failed_transfer_leaves_no_wrong_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
