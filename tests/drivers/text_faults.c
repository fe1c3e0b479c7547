/* Fails each allocation in turn, for tests that have a model to give.
 *
 *     text_faults MODEL         opens an encoder, and embeds some inputs
 *     text_faults MODEL chat    opens a tokenizer alone, and renders an open turn
 *
 * Every failure must be RAMET_ERR_MEMORY, and leak nothing. It prints how many allocations there were. */
#include "base/error.h"
#include "ramet/ramet.h"
#include "support/faults.h"

#include <stdio.h>
#include <string.h>

static ramet_status embed(const char *path, ramet_error *err) {
    enum { DIMENSIONS = 4 };
    const ramet_embed_input inputs[] = {{.text = "A shoot", .size = 7}, {.ids = (ramet_token[]){1, 2}, .size = 2}};
    float vectors[2][DIMENSIONS];
    ramet_model_options loading = RAMET_MODEL_OPTIONS_INIT;
    ramet_embed_options options = RAMET_EMBED_OPTIONS_INIT;
    loading.threads = 1, options.dimensions = DIMENSIONS, options.prompt = "query: ";
    ramet_model *model = NULL;
    ramet_embedder *embedder = NULL;
    RMT_TRY(ramet_model_open(path, &loading, &model, err));
    ramet_status status = ramet_embedder_open(model, NULL, &embedder, err);
    ramet_model_close(model);
    size_t room = sizeof vectors / sizeof **vectors;
    if (status == RAMET_OK &&
        ramet_embed(embedder, inputs, 2, &options, *vectors, room - 1, NULL, NULL) != RAMET_ERR_ARGUMENT)
        status = rmt_fail(err, RAMET_ERR_RANGE, "too little room was not refused");
    if (status == RAMET_OK) status = ramet_embed(embedder, inputs, 2, &options, *vectors, room, NULL, err);
    ramet_embedder_close(embedder);
    return status;
}

static ramet_status chat(const char *path, ramet_error *err) {
    static const char json[] = "[{\"role\": \"assistant\", \"content\": \"It is\"}]";
    ramet_tokenizer *tokenizer = NULL;
    ramet_messages *messages = NULL;
    RMT_TRY(ramet_tokenizer_open(path, &tokenizer, err));
    ramet_status status = ramet_messages_parse(json, strlen(json), &messages, err);
    if (status == RAMET_OK)
        status = ramet_tokenizer_render(tokenizer, messages, RAMET_TEXT_CONTINUE, NULL, NULL, NULL, &(size_t){0}, err);
    ramet_messages_free(messages);
    ramet_tokenizer_close(tokenizer);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    for (long n = 0;; n++) {
        ramet_error err = {""};
        test_fail_allocation(n);
        ramet_status status = (argc > 2 ? chat : embed)(argv[1], &err);
        bool failed = test_allocation_failed();
        if (status != (failed ? RAMET_ERR_MEMORY : RAMET_OK)) {
            fprintf(stderr, "allocation %ld: %s: %s\n", n, ramet_status_name(status), err.message);
            return 1;
        }
        if (!failed) return printf("%ld\n", n) < 0;
    }
}
