/* An input is the start of a GGUF file. If its size is even, weights follow it. */
#include "base/memory.h"
#include "models.h"

#include <string.h>

enum { FILE_BYTES = 512 << 10 };

/* The template is rendered too, with the tokens that the metadata names. */
static void render(void) {
    static const char conversation[] = "[{\"role\": \"user\", \"content\": \"ab a\\u00e9\"}]";
    ramet_error err = {""};
    ramet_tokenizer *tokenizer = NULL;
    ramet_messages *messages = NULL;
    ramet_token *ids = NULL;
    char *text = NULL;
    size_t count = 0;
    FUZZ_REQUIRE(ramet_messages_parse(conversation, sizeof conversation - 1, &messages, &err) == RAMET_OK);
    if (fuzz_succeeded(ramet_tokenizer_open("model.gguf", &tokenizer, &err), &err) &&
        fuzz_succeeded(ramet_tokenizer_render(tokenizer, messages, 0, NULL, NULL, &ids, &count, &err), &err))
        fuzz_succeeded(ramet_tokenizer_decode(tokenizer, ids, count, 0, &text, &(size_t){0}, &err), &err);
    ramet_free(text);
    ramet_free(ids);
    ramet_messages_free(messages);
    ramet_tokenizer_close(tokenizer);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    static uint8_t file[FILE_BYTES];
    size = rmt_min(size, sizeof file);
    memset(file, 0xBC, sizeof file); /* Small and negative in every type of float. */
    fuzz_write("model.gguf", memcpy(file, data, size), size % 2 ? size : sizeof file);
    render();
    return fuzz_run_model("model.gguf", NULL);
}
