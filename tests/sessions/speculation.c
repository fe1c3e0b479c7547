/* Whatever a draft proposes, the tokens are those of plain decoding. SESSION_DRAFT names the model's draft. */
#include "engine/speculation/widths.h"
#include "sessions/suite.h"

enum { TURNS = 3, FAVOURED = 4 };

typedef struct {
    RMT_VECTOR(ramet_token) tokens;
    size_t proposed, accepted;
} transcript;

typedef void script(ramet_engine *engine, ramet_generate_options options, transcript *out);

static void note(transcript *out, ramet_result *result) {
    for (size_t i = 0; i < result->token_count; i++) assert_true(rmt_vector_push(&out->tokens, result->token_ids[i]));
    assert_true(rmt_vector_push(&out->tokens, (ramet_token)result->text_size));
    out->proposed += result->proposed_tokens;
    out->accepted += result->accepted_tokens;
    ramet_result_free(result);
}

static void turn(ramet_session session, ramet_generate_options options, transcript *out) {
    ramet_result *result = NULL;
    CHECK_OK(ramet_session_generate(session, &options, &result, &err));
    note(out, result);
}

/* A few letters are all but certain, so that even a draft of random weights is often right. */
static ramet_generate_options few_letters(float temperature) {
    static ramet_token_value bias[FAVOURED];
    for (size_t i = 0; i < FAVOURED; i++)
        bias[i] = (ramet_token_value){
            rmt_tokenizer_find(rmt_chat_tokenizer(model->tokenizer), (char[]){(char)('a' + i), 0}), 30};
    ramet_generate_options options = sampling(70);
    options.temperature = temperature;
    options.logit_bias = bias;
    options.logit_bias_count = FAVOURED;
    return options;
}

static transcript play(script *run, ramet_generate_options options, ramet_engine_options how) {
    transcript out = {0};
    ramet_engine *engine = open_engine(how);
    run(engine, options, &out);
    close_engine(engine);
    return out;
}

static void expect_plain_tokens(script *run, ramet_generate_options options, size_t pages) {
    rmt_draft draft = model->draft;
    model->draft = (rmt_draft){0};
    transcript plain = play(run, options, (ramet_engine_options){0});
    model->draft = draft;
    for (uint32_t *width = (uint32_t[]){1, 5, RMT_MOST_PROPOSED, 0};;
         width++) { /* 0 adapts, and may propose nothing. */
        ramet_engine_options how = {.threads = 2, .chunk = 40, .draft_tokens = *width};
        if (pages) how.kv_memory = budget_for(pages, how);
        transcript got = play(run, options, how);
        assert_int_equal(got.tokens.count, plain.tokens.count);
        assert_memory_equal(got.tokens.items, plain.tokens.items, got.tokens.count * sizeof(ramet_token));
        rmt_free(got.tokens.items);
        if (!*width) break;
        CHECK(got.accepted > plain.accepted && got.accepted < got.proposed, "%zu of %zu at width %u", got.accepted,
              got.proposed, *width);
    }
    rmt_free(plain.tokens.items);
}

static void go_back_and_branch(ramet_engine *engine, ramet_generate_options options, transcript *out) {
    ramet_session s = session_with(engine, text, 45), loaded;
    turn(s, options, out);
    CHECK_OK(ramet_session_rewind_by(s, 19, &err));
    CHECK_OK(ramet_session_append(s, other_text, 3, &err));
    turn(s, options, out);
    options.seed++;
    turn(fork_of(s, 3 * PAGE), options, out);
    CHECK_OK(ramet_session_save(s, scratch_file("drafted"), 0, &err));
    CHECK_OK(ramet_session_load(engine, scratch_file("drafted"), 0,
                                &(ramet_session_options){.struct_size = sizeof(ramet_session_options), .salt = 1},
                                &loaded, &err));
    turn(loaded, options, out);
}

TEST(greedy_tokens_are_the_same) {
    ramet_generate_options options = few_letters(0);
    options.frequency_penalty = 0.5F; /* Else one letter may follow itself for ever, and no guess be wrong. */
    expect_plain_tokens(go_back_and_branch, options, 0);
}

TEST(sampled_tokens_are_the_same_with_penalties_and_log_probabilities) {
    ramet_generate_options options = few_letters(1.5F);
    options.top_p = 0.95F;
    options.repetition_penalty = 1.1F;
    options.presence_penalty = 0.3F;
    options.logprobs = 1;
    expect_plain_tokens(go_back_and_branch, options, 0);
}

static void many_turns(ramet_engine *engine, ramet_generate_options options, transcript *out) {
    for (options.seed = 0; options.seed < 12; options.seed++) turn(session_with(engine, text, 20), options, out);
}

TEST(a_stop_string_ends_the_same_tokens) {
    ramet_generate_options options = few_letters(4);
    options.stop = (const char *[]){"abc", "dda"};
    options.stop_count = 2;
    expect_plain_tokens(many_turns, options, 0);
}

static ramet_grammar *regex(const char *pattern) {
    ramet_grammar *grammar = NULL;
    CHECK_OK(ramet_grammar_compile(model->tokenizer, RAMET_GRAMMAR_REGEX, pattern, strlen(pattern), &grammar, &err));
    return grammar;
}

TEST(a_grammar_gives_the_same_tokens) {
    ramet_grammar *grammar = regex("(<<<[ab]{9}[cd]{9}){2}");
    ramet_generate_options options = few_letters(4);
    options.flags = 0;
    options.grammar = grammar;
    expect_plain_tokens(many_turns, options, 0);
    ramet_grammar_free(grammar);
}

static void batch_of(ramet_engine *engine, ramet_generate_options options, transcript *out, size_t length,
                     size_t more) {
    ramet_session batch[TURNS];
    ramet_result *results[TURNS];
    ramet_outcome outcomes[TURNS];
    for (size_t i = 0; i < TURNS; i++) batch[i] = session_with(engine, text + i / 2, length + more * i);
    CHECK_OK(ramet_batch_generate(batch, TURNS, &options, results, outcomes, &err));
    for (size_t i = 0; i < TURNS; i++) note(out, results[i]);
}

static void one_batch(ramet_engine *engine, ramet_generate_options options, transcript *out) {
    batch_of(engine, options, out, 30, 10);
}

TEST(a_batch_gives_the_same_tokens_also_when_it_is_preempted) {
    expect_plain_tokens(one_batch, few_letters(4), 0);
    expect_plain_tokens(one_batch, few_letters(4), 6);
}

TEST(text_that_a_grammar_forces_takes_one_step) {
    ramet_grammar *grammar = regex("[12]:=:=:=:=:=:=[34]");
    ramet_generate_options options = sampling(50);
    options.flags = 0;
    options.grammar = grammar;
    ramet_engine *engine = open_engine((ramet_engine_options){0});
    transcript got = {0};
    turn(session_with(engine, text, 20), options, &got);
    CHECK(got.accepted >= 11 && stats_of(engine).steps <= 4, "%zu accepted", got.accepted);
    rmt_free(got.tokens.items);
    close_engine(engine);
    ramet_grammar_free(grammar);
}

static bool note_step(void *user, const ramet_token_event *event) {
    size_t *tokens = user; /* Of each turn. No turn may be many steps behind the first. */
    tokens[event->choice]++;
    CHECK(tokens[0] < 60 || tokens[TURNS - 1] > 1, "the last turn has %zu tokens", tokens[TURNS - 1]);
    return true;
}

static void short_prompts(ramet_engine *engine, ramet_generate_options options, transcript *out) {
    batch_of(engine, options, out, 2, 0);
}

TEST(wide_guesses_leave_every_turn_its_row) {
    size_t tokens[TURNS] = {0};
    ramet_generate_options options = few_letters(4);
    options.max_tokens = 200;
    options.on_token = note_step;
    options.user = tokens;
    rmt_free(play(short_prompts, options, (ramet_engine_options){.chunk = 16, .draft_tokens = RMT_MOST_PROPOSED})
                 .tokens.items);
    assert_int_equal(tokens[TURNS - 1], 200);
}

static bool call_another(void *user, const ramet_token_event *event) {
    ramet_session *other = user;
    ramet_generate_options options = sampling(1);
    if (other->id && event->text_size) CHECK_OK(ramet_session_generate(*other, &options, NULL, &err));
    other->id = 0;
    return true;
}

/* The second turn waits for memory, and runs the first one's steps while that one's caller is in its callback. */
TEST(many_tokens_from_one_step_do_not_make_a_caller_slow) {
    ramet_grammar *grammar = regex("1(:=){30}");
    ramet_engine *engine = open_engine((ramet_engine_options){.kv_memory = budget_for(3, (ramet_engine_options){0})});
    ramet_session other = session_with(engine, other_text, 3 * PAGE);
    ramet_generate_options options = sampling(61);
    options.grammar = grammar;
    options.on_token = call_another;
    options.user = &other;
    CHECK_OK(ramet_session_generate(session_with(engine, text, 10), &options, NULL, &err));
    assert_int_equal(stats_of(engine).preemptions, 0);
    close_engine(engine);
    ramet_grammar_free(grammar);
}

TEST(a_batch_that_starts_without_guesses_finds_out_that_they_pay) {
    enum { STREAMS = 5 };
    rmt_widths widths = {0};
    rmt_drawing drawings[STREAMS] = {0};
    rmt_goal goals[STREAMS];
    size_t rows = 0;
    for (size_t step = 0; step < 300; step++) {
        rmt_guess guesses[STREAMS];
        for (size_t i = 0; i < STREAMS; i++) goals[i].drawing = &drawings[i], guesses[i] = (rmt_guess){&goals[i], 8, 0};
        rmt_widths_choose(&widths, guesses, STREAMS, STREAMS, 100, false);
        rows = STREAMS;
        for (size_t i = 0; i < STREAMS; rows += guesses[i++].width) {
            rmt_widths_note_guesses(&widths, drawings[i].streak, guesses[i].width, guesses[i].width);
            drawings[i].streak += guesses[i].width;
        }
        rmt_widths_note_step(&widths, rows, 1 + 0.05 * (double)rows);
    }
    assert_in_range(rows, 4 * STREAMS, 9 * STREAMS);
}

/* The mean width over some steps, on a machine where one more row costs a tenth of a step. */
static double mean_width(rmt_widths *widths, double chance, double guess_seconds, uint64_t *seed) {
    enum { SETTLING = 100, STEPS = 1000 };
    rmt_drawing drawing = {0};
    size_t total = 0;
    for (size_t step = 0; step < SETTLING + STEPS; step++) {
        rmt_guess guess = {&(rmt_goal){.drawing = &drawing}, RMT_MOST_PROPOSED, 0};
        rmt_widths_choose(widths, &guess, 1, 1, 100, false);
        size_t right = 0;
        while (right < guess.width && (double)test_below(seed, 1000) < 1000 * chance) right++;
        if (guess.width) rmt_widths_note_proposal(widths, guess.width, (double)guess.width * guess_seconds);
        rmt_widths_note_step(widths, 1 + guess.width, 1 + 0.1 * (double)guess.width);
        rmt_widths_note_guesses(widths, drawing.streak, guess.width, right);
        drawing.streak = right == guess.width ? drawing.streak + right : 0;
        if (step >= SETTLING) total += guess.width;
    }
    return (double)total / STEPS;
}

TEST(the_width_follows_acceptance_and_cost_down_to_none_and_back) {
    static const struct {
        double chance, guess_seconds, least, most;
    } phases[] = {{0.98, 0, 12, 23}, {0.6, 0.1, 1, 4}, {0, 0.1, 0, 0.1}, {0.98, 0, 12, 23}, {0.9, 3, 0, 0.1}};
    rmt_widths widths = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < RMT_COUNT(phases); i++) {
        double width = mean_width(&widths, phases[i].chance, phases[i].guess_seconds, &seed);
        CHECK(width >= phases[i].least && width <= phases[i].most, "phase %zu: %g", i, width);
    }
}

int run_speculation_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(greedy_tokens_are_the_same),
        cmocka_unit_test(sampled_tokens_are_the_same_with_penalties_and_log_probabilities),
        cmocka_unit_test(a_stop_string_ends_the_same_tokens),
        cmocka_unit_test(a_grammar_gives_the_same_tokens),
        cmocka_unit_test(a_batch_gives_the_same_tokens_also_when_it_is_preempted),
        cmocka_unit_test(text_that_a_grammar_forces_takes_one_step),
        cmocka_unit_test(the_width_follows_acceptance_and_cost_down_to_none_and_back),
        cmocka_unit_test(wide_guesses_leave_every_turn_its_row),
        cmocka_unit_test(many_tokens_from_one_step_do_not_make_a_caller_slow),
        cmocka_unit_test(a_batch_that_starts_without_guesses_finds_out_that_they_pay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
