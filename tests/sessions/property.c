/* Random calls over several sessions and a tiny budget, against a plain list of tokens for each. */
#include "sessions/suite.h"

#include <stdlib.h>

enum { SESSIONS = 5, PAGES = 7, LONGEST = 6 * PAGE, CALLS = 1500 };

typedef struct {
    ramet_token ids[LONGEST];
    size_t length;
} list;

typedef struct {
    ramet_engine *engine;
    const char *kv;
    uint64_t seed;
    ramet_session sessions[SESSIONS];
    list lists[SESSIONS], marked;
    ramet_checkpoint mark;
} world;

static size_t below(world *w, size_t bound) { return test_below(&w->seed, bound); }

/* Mostly one of two texts, so that sessions run into each other's prefixes. */
static size_t extend(world *w, list *l, size_t most) {
    size_t count = below(w, rmt_min(most, LONGEST - l->length) + 1);
    const ramet_token *source = below(w, 4) ? text : other_text;
    for (size_t i = 0; i < count; i++, l->length++) l->ids[l->length] = source[l->length];
    return count;
}

static void append(world *w, size_t s) {
    list *l = &w->lists[s];
    size_t count = extend(w, l, 70);
    CHECK_OK(ramet_session_append(w->sessions[s], l->ids + l->length - count, count, &err));
}

static void replace(world *w, size_t s) {
    list *l = &w->lists[s];
    *l = w->lists[below(w, SESSIONS)];
    l->length = below(w, l->length + 1);
    extend(w, l, 100);
    CHECK_OK(ramet_session_replace(w->sessions[s], l->ids, l->length, &err));
}

static void rewind_some(world *w, size_t s) {
    size_t length = w->lists[s].length, n = below(w, length + 3);
    bool by = below(w, 2);
    if (by) n = below(w, n + 1);
    ramet_status status = (by ? ramet_session_rewind_by : ramet_session_rewind_to)(w->sessions[s], n, &err);
    assert_int_equal(status, n <= length ? RAMET_OK : RAMET_ERR_RANGE);
    if (n <= length) w->lists[s].length = by ? length - n : n;
}

static void take_place(world *w, size_t s, ramet_session session, size_t from, size_t length) {
    CHECK_OK(ramet_session_close(w->sessions[s], &err));
    w->sessions[s] = session;
    w->lists[s] = w->lists[from];
    w->lists[s].length = length;
}

static void branch(world *w, size_t s) {
    size_t from = below(w, SESSIONS), length = w->lists[from].length, at = below(w, 2) ? length : below(w, length + 1);
    take_place(w, s, fork_of(w->sessions[from], at), from, at);
}

static void save_and_load(world *w, size_t s) {
    size_t from = below(w, SESSIONS);
    ramet_session loaded;
    ramet_session_options salted = {sizeof salted, .salt = below(w, 3)};
    CHECK_OK(ramet_session_save(w->sessions[from], scratch_file("random"), below(w, 4) ? 0 : RAMET_FILE_NO_KV, &err));
    CHECK_OK(ramet_session_load(w->engine, scratch_file("random"), 0, &salted, &loaded, &err));
    take_place(w, s, loaded, from, w->lists[from].length);
}

static void checkpoint_or_restore(world *w, size_t s) {
    list *l = &w->lists[s];
    size_t at = w->marked.length;
    if (!below(w, 3)) {
        CHECK_OK(ramet_session_checkpoint(w->sessions[s], &w->mark, &err));
        w->marked = *l;
        return;
    }
    bool holds = at <= l->length && rmt_common_prefix(l->ids, w->marked.ids, at) == at;
    assert_int_equal(ramet_session_restore(w->sessions[s], w->mark, &err), holds ? RAMET_OK : RAMET_ERR_STALE);
    if (holds) l->length = at;
}

static void check(world *w, size_t s) { expect_history(w->sessions[s], w->lists[s].ids, w->lists[s].length); }

static void score(world *w, size_t s) {
    list longer = w->lists[s];
    size_t start = longer.length, count = extend(w, &longer, 4);
    if (!start) return;
    float logits[5 * MOST_LOGITS];
    ramet_token_score scores[4];
    CHECK_OK(ramet_session_score(w->sessions[s], longer.ids + start, count, scores, logits, RMT_COUNT(logits), &err));
    for (size_t i = 0; i <= count; i++)
        CHECK(logits_follow(logits + i * model->info.vocabulary, longer.ids, start + i, w->kv), "row %zu", i);
}

/* Together the sessions need far more pages than there are. */
static void batch_logits(world *w, size_t s) {
    float logits[SESSIONS * MOST_LOGITS];
    ramet_outcome outcomes[SESSIONS];
    CHECK_OK(ramet_batch_logits(w->sessions + s, SESSIONS - s, logits, RMT_COUNT(logits), outcomes, &err));
    for (size_t i = 0; i < SESSIONS - s; i++) {
        const list *l = &w->lists[s + i];
        assert_int_equal(outcomes[i].status, l->length ? RAMET_OK : RAMET_ERR_RANGE);
        CHECK(!l->length || logits_follow(logits + i * model->info.vocabulary, l->ids, l->length, w->kv), "row %zu", i);
    }
}

static void batch_generate(world *w, size_t s) {
    size_t count = 1 + below(w, SESSIONS - s), most = below(w, 6);
    for (size_t i = 0; i < count; i++) most = rmt_min(most, LONGEST - w->lists[s + i].length);
    ramet_result *results[SESSIONS];
    ramet_outcome outcomes[SESSIONS];
    ramet_generate_options options = sampling((int64_t)most);
    CHECK_OK(ramet_batch_generate(w->sessions + s, count, &options, results, outcomes, &err));
    for (size_t i = 0; i < count; i++) {
        list *l = &w->lists[s + i];
        assert_int_equal(outcomes[i].status, l->length ? RAMET_OK : RAMET_ERR_RANGE);
        if (!l->length) continue;
        assert_int_equal(results[i]->token_count, most);
        for (size_t t = 0; t < most; t++) l->ids[l->length++] = results[i]->token_ids[t];
        ramet_result_free(results[i]);
    }
}

static void run_random_calls(uint64_t seed, const char *kv, uint32_t threads, uint32_t chunk) {
    static void (*const calls[])(world *, size_t) = {
        append, append, append, replace, rewind_some,  branch,         branch,         save_and_load,
        check,  check,  check,  score,   batch_logits, batch_generate, batch_generate, checkpoint_or_restore,
    };
    world w = {.seed = seed, .kv = model->facts.kv_type_is_fixed ? NULL : kv};
    uint64_t budget = budget_for(PAGES, (ramet_engine_options){.chunk = chunk, .kv = w.kv});
    w.engine = open_engine((ramet_engine_options){
        .threads = threads, .chunk = chunk, .kv_memory = budget, .kv = w.kv, .kv_host_memory = (int64_t)budget / 3});
    for (size_t s = 0; s < SESSIONS; s++) w.sessions[s] = session_with(w.engine, NULL, 0);
    CHECK_OK(ramet_session_checkpoint(w.sessions[0], &w.mark, &err));
    const char *fewer = getenv("SESSION_CALLS"); /* For a short run on each of many models. */
    size_t count = fewer ? strtoul(fewer, NULL, 10) : CALLS;
    for (size_t i = 0; i < count; i++) {
        size_t s = below(&w, SESSIONS);
        calls[below(&w, RMT_COUNT(calls))](&w, s);
        assert_int_equal(length_of(w.sessions[s]), w.lists[s].length);
        assert_int_equal(w.engine->cache.claimed, 0);
    }
    CHECK(stats_of(w.engine).evicted_pages >= count / 100, "the budget was not tight");
    close_engine(w.engine);
}

TEST(random_calls_give_a_fresh_engines_logits_with_f16_kv) { run_random_calls(1, "f16", 2, 128); }
TEST(random_calls_give_a_fresh_engines_logits_with_f32_kv) { run_random_calls(2, "f32", 1, 37); }
TEST(random_calls_give_a_fresh_engines_logits_with_q8_kv) { run_random_calls(3, "q8", 1, 11); }

int run_property_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_calls_give_a_fresh_engines_logits_with_f16_kv),
        cmocka_unit_test(random_calls_give_a_fresh_engines_logits_with_f32_kv),
        cmocka_unit_test(random_calls_give_a_fresh_engines_logits_with_q8_kv),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
