/* The input is a tokenizer.json, a NUL, and a text to encode and decode. */
#include "text/tokenizer.h"
#include "fuzz.h"
#include "text/grammar/trie.h"
#include "text/utf8.h"

#include <string.h>

enum { FEW_TOKENS = 1024 };

static ramet_error err;

static bool decode(const rmt_tokenizer *tokenizer, const rmt_tokens *ids) {
    rmt_bytes text = {0};
    rmt_decoder *decoder = rmt_decoder_create(tokenizer, ids->count % 2, ids->count % 3 == 0);
    ramet_status status = RAMET_OK;
    for (size_t i = 0; status == RAMET_OK && i < ids->count; i++)
        status = rmt_decoder_push(decoder, ids->items[i], &text, &err);
    if (status == RAMET_OK) status = rmt_decoder_finish(decoder, &text, &err);
    FUZZ_REQUIRE(status == RAMET_OK || status == RAMET_ERR_LIMIT);
    FUZZ_REQUIRE(rmt_utf8_is_valid(text.items, text.count));
    rmt_decoder_free(decoder);
    rmt_free(text.items);
    return status == RAMET_OK;
}

static bool encode_and_decode(const rmt_tokenizer *tokenizer, const char *text, size_t size) {
    size_t marks[] = {0, size / 2, size};
    rmt_encode_request request = {.text = text,
                                  .size = size,
                                  .add_special = true,
                                  .continues = size % 2,
                                  .literal = &(rmt_span){size / 2, size},
                                  .literal_count = 1,
                                  .marks = marks,
                                  .mark_count = RMT_COUNT(marks)};
    rmt_tokens ids = {0};
    bool encoded = rmt_tokenizer_encode(tokenizer, &request, &ids, &err) == RAMET_OK;
    FUZZ_REQUIRE(encoded ? marks[0] <= marks[1] && marks[1] <= marks[2] : !ids.count && *err.message);
    FUZZ_REQUIRE(!encoded || marks[2] + rmt_tokenizer_closing_count(tokenizer) == ids.count);
    for (size_t i = 0; i < ids.count; i++) FUZZ_REQUIRE(rmt_tokenizer_spelling(tokenizer, ids.items[i], &(size_t){0}));
    for (ramet_token id = 0; (size_t)id <= rmt_min(rmt_tokenizer_size(tokenizer), FEW_TOKENS); id++)
        FUZZ_REQUIRE(rmt_vector_push(&ids, id));
    bool decoded = decode(tokenizer, &ids);
    rmt_free(ids.items);
    return encoded && decoded;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    size_t file_size = strnlen((const char *)data, size), start = rmt_min(file_size + 1, size);
    fuzz_write("tokenizer.json", data, file_size);
    rmt_tokenizer *tokenizer = NULL;
    *err.message = '\0';
    if (rmt_tokenizer_load("tokenizer.json", &tokenizer, &err) != RAMET_OK) {
        FUZZ_REQUIRE(!tokenizer && *err.message);
        return false;
    }
    const rmt_trie *trie = NULL;
    bool taken = encode_and_decode(tokenizer, (const char *)data + start, size - start) &&
                 rmt_tokenizer_size(tokenizer) <= FEW_TOKENS && rmt_trie_of(tokenizer, &trie, &err) == RAMET_OK;
    rmt_tokenizer_free(tokenizer);
    return taken;
}
