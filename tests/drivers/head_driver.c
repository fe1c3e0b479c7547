/* Shows the logits from which a draft head guesses: head_driver MODEL BACKEND DRAFT KV SCRATCH_FILE.
 *
 * It generates, goes back, forks and loads a file, and writes a JSON line for each guess: the tokens before it, how
 * many of those were certain, and the logits, with null for a token that the head lacks. */
#include "engine/speculation/proposer.h"
#include "support/test.h"

#include <stdio.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names for wrapping. */
bool __real_rmt_guess_draw(const rmt_guess *guess, const float *logits, size_t vocabulary, rmt_sampler *sampler);
bool __wrap_rmt_guess_draw(const rmt_guess *guess, const float *logits, size_t vocabulary, rmt_sampler *sampler);

bool __wrap_rmt_guess_draw(const rmt_guess *guess, const float *logits, size_t vocabulary, rmt_sampler *sampler) {
    const rmt_goal *goal = guess->goal;
    printf("{\"certain\": %zu, \"tokens\": ", goal->known);
    for (size_t i = 0; i < goal->known + goal->proposed; i++) printf("%c%d", i ? ',' : '[', goal->tokens[i]);
    printf("], \"logits\": ");
    for (size_t i = 0; i < vocabulary; i++) {
        if (isinf(logits[i])) printf("%cnull", i ? ',' : '[');
        else printf("%c%.9g", i ? ',' : '[', logits[i]);
    }
    printf("]}\n");
    return __real_rmt_guess_draw(guess, logits, vocabulary, sampler);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static ramet_error err;

static void generate(const ramet_session *sessions, size_t count) {
    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.flags = RAMET_GENERATE_IGNORE_END;
    options.max_tokens = 9;
    options.temperature = 1;
    options.seed = 1;
    ramet_result *results[2];
    ramet_outcome outcomes[2];
    CHECK_OK(ramet_batch_generate(sessions, count, &options, results, outcomes, &err));
    for (size_t i = 0; i < count; i++) ramet_result_free(results[i]);
}

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    ramet_model_options loading = RAMET_MODEL_OPTIONS_INIT;
    loading.backend = argv[2];
    loading.draft = argv[3];
    ramet_engine_options running = {
        .struct_size = sizeof running, .threads = 2, .chunk = 20, .kv = argv[4], .draft_tokens = 3};
    ramet_model *model = NULL;
    ramet_engine *engines[2];
    CHECK_OK(ramet_model_open(argv[1], &loading, &model, &err));
    for (size_t i = 0; i < 2; i++) CHECK_OK(ramet_engine_open(model, &running, &engines[i], &err));

    ramet_token prompt[59];
    uint64_t seed = 1;
    for (size_t i = 0; i < RMT_COUNT(prompt); i++) prompt[i] = (ramet_token)test_below(&seed, model->info.vocabulary);
    ramet_session s[3];
    CHECK_OK(ramet_session_create(engines[0], NULL, &s[0], &err));
    CHECK_OK(ramet_session_append(s[0], prompt, RMT_COUNT(prompt), &err));
    generate(s, 1);
    CHECK_OK(ramet_session_fork(s[0], RMT_PAGE_TOKENS, &s[1], &err));
    CHECK_OK(ramet_session_rewind_to(s[0], 45, &err));
    for (size_t i = 0; i < 2; i++) CHECK_OK(ramet_session_append(s[i], prompt + i, 1, &err));
    generate(s, 2);
    CHECK_OK(ramet_session_save(s[0], argv[5], 0, &err));
    CHECK_OK(ramet_session_load(engines[1], argv[5], 0, NULL, &s[2], &err));
    generate(&s[2], 1);

    for (size_t i = 0; i < 3; i++) CHECK_OK(ramet_session_close(s[i], &err));
    ramet_engine_close(engines[0]), ramet_engine_close(engines[1]);
    ramet_model_close(model);
}
