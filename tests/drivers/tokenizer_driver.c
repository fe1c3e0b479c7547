/* Runs a tokenizer for tests/python/test_tokenizer.py.
 *
 *     tokenizer_driver JSON_OR_GGUF encode|decode|fingerprint FLAG < records > records
 *
 * A record is a 32-bit size and that many bytes: a text, or 32-bit ids. FLAG is 1 to add special tokens when encoding,
 * or to skip them when decoding. */
#include "text/chat.h"

#include <stdio.h>
#include <string.h>

static bool read_record(rmt_bytes *record) {
    uint32_t size = 0;
    if (fread(&size, sizeof size, 1, stdin) != 1 || !rmt_vector_reserve(record, (size_t)size + 1)) return false;
    record->count = fread(record->items, 1, size, stdin);
    return record->count == size;
}

static void write_record(const void *data, size_t size) {
    fwrite(&(uint32_t){(uint32_t)size}, sizeof(uint32_t), 1, stdout);
    if (size) fwrite(data, 1, size, stdout);
}

static ramet_status encode(const rmt_tokenizer *tokenizer, const rmt_bytes *record, bool flag, ramet_error *err) {
    rmt_tokens ids = {0};
    rmt_encode_request request = {.text = record->items, .size = record->count, .add_special = flag};
    ramet_status status = rmt_tokenizer_encode(tokenizer, &request, &ids, err);
    write_record(ids.items, ids.count * sizeof *ids.items);
    rmt_free(ids.items);
    return status;
}

static ramet_status decode(const rmt_tokenizer *tokenizer, const rmt_bytes *record, bool flag, ramet_error *err) {
    rmt_bytes text = {0};
    rmt_decoder *decoder = rmt_decoder_create(tokenizer, flag, false);
    ramet_status status = decoder ? RAMET_OK : rmt_fail_memory(err);
    for (size_t at = 0; status == RAMET_OK && at < record->count; at += sizeof(ramet_token)) {
        ramet_token id = 0;
        memcpy(&id, record->items + at, sizeof id);
        status = rmt_decoder_push(decoder, id, &text, err);
    }
    if (status == RAMET_OK) status = rmt_decoder_finish(decoder, &text, err);
    write_record(text.items, text.count);
    rmt_decoder_free(decoder);
    rmt_free(text.items);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    ramet_error err;
    rmt_tokenizer *alone = NULL;
    ramet_tokenizer *whole = NULL;
    rmt_bytes record = {0};
    ramet_status status = rmt_path_ends_with(argv[1], ".gguf") ? rmt_chat_load(argv[1], &whole, &err)
                                                               : rmt_tokenizer_load(argv[1], &alone, &err);
    const rmt_tokenizer *tokenizer = whole ? rmt_chat_tokenizer(whole) : alone;
    if (tokenizer && strcmp(argv[2], "fingerprint") == 0)
        write_record(&(uint64_t){rmt_tokenizer_fingerprint(tokenizer)}, sizeof(uint64_t));
    while (status == RAMET_OK && read_record(&record))
        status = (strcmp(argv[2], "encode") == 0 ? encode : decode)(tokenizer, &record, argv[3][0] == '1', &err);
    if (status != RAMET_OK) fprintf(stderr, "%s: %s\n", ramet_status_name(status), err.message);
    rmt_free(record.items);
    rmt_tokenizer_free(alone);
    ramet_tokenizer_close(whole);
    return status != RAMET_OK;
}
