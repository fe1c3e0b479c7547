/* Explores several continuations of one text:  branches MODEL TEXT
 * The forks share the text's keys and values, and each step of the model serves them all. */
#include <ramet/ramet.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BRANCHES = 4 };

static void check(ramet_status status, const ramet_error *err) {
    if (status == RAMET_OK) return;
    fprintf(stderr, "%s\n", err->message);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: branches MODEL TEXT\n", stderr), 2;
    ramet_error err;
    ramet_model *model = NULL;
    ramet_engine *engine = NULL;
    check(ramet_model_open(argv[1], NULL, &model, &err), &err);
    check(ramet_engine_open(model, NULL, &engine, &err), &err);

    ramet_session branches[BRANCHES];
    check(ramet_session_create(engine, NULL, &branches[0], &err), &err);
    check(ramet_session_append_text(branches[0], argv[2], strlen(argv[2]), 0, &err), &err);
    for (int i = 1; i < BRANCHES; i++) check(ramet_session_fork(branches[0], RAMET_AT_END, &branches[i], &err), &err);

    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.max_tokens = 24;
    options.temperature = 0.8F;
    options.seed = 1; /* Each session of a batch draws differently from one seed. */
    ramet_result *results[BRANCHES];
    ramet_outcome outcomes[BRANCHES];
    check(ramet_batch_generate(branches, BRANCHES, &options, results, outcomes, &err), &err);

    for (int i = 0; i < BRANCHES; i++) {
        check(outcomes[i].status, &outcomes[i].error);
        printf("[%d] %s%s\n", i + 1, argv[2], results[i]->text);
        ramet_result_free(results[i]);
        ramet_session_close(branches[i], NULL);
    }
    ramet_engine_close(engine);
    ramet_model_close(model);
    return 0;
}
