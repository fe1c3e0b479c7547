#include "text/grammar/trie.h"

#include "text/utf8.h"

#include <stdlib.h>
#include <string.h>

/* Not what JSON escapes, nor the delete and the line separators, which a dot or a class for strings often lacks. */
const rmt_range rmt_plain_characters[6] = {
    {' ', '!'}, {'#', '['}, {']', '~'}, {0x80, 0x2027}, {0x202A, 0xD7FF}, {0xE000, RMT_LAST_CHARACTER},
};

typedef struct {
    const char *bytes;
    size_t size;
    ramet_token token;
    bool plain;
} spelling;

/* The size of the plain character at the start of the text, or 0. If it is cut short, some ending must make it one. */
static size_t plain_size(const char *text, size_t size) {
    static const uint8_t fillers[] = {0x80, 0xBF};
    for (size_t attempt = 0; attempt < RMT_COUNT(fillers); attempt++) {
        uint8_t padded[4];
        for (size_t i = 0; i < sizeof padded; i++) padded[i] = i < size ? (uint8_t)text[i] : fillers[attempt];
        int32_t code = 0;
        utf8proc_ssize_t length = utf8proc_iterate(padded, sizeof padded, &code);
        for (size_t i = 0; length > 0 && i < RMT_COUNT(rmt_plain_characters); i++)
            if ((uint32_t)code >= rmt_plain_characters[i].low && (uint32_t)code <= rmt_plain_characters[i].high)
                return (size_t)length;
    }
    return 0;
}

/* In characters, or 0 if the token is not plain. */
static size_t plain_length(const char *text, size_t size) {
    size_t length = 0;
    for (size_t at = 0, step; at < size; at += step)
        if (!(step = plain_size(text + at, size - at)) || ++length > RMT_MAX_PLAIN) return 0;
    return length;
}

static int compare_spellings(const void *left, const void *right) {
    const spelling *a = left, *b = right;
    if (a->plain != b->plain) return b->plain - a->plain;
    int order = memcmp(a->bytes, b->bytes, rmt_min(a->size, b->size));
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static ramet_status read_token(rmt_trie *trie, rmt_decoder *decoder, size_t id, ramet_error *err) {
    RMT_TRY(rmt_decoder_token_bytes(decoder, (ramet_token)id, &trie->bytes, err));
    trie->offsets[id + 1] = trie->bytes.count;
    trie->longest = rmt_max(trie->longest, trie->bytes.count - trie->offsets[id]);
    if (trie->bytes.count <= RMT_TRIE_MAX_BYTES) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_LIMIT, "the vocabulary's text is past a grammar's limit of %d bytes",
                    RMT_TRIE_MAX_BYTES);
}

static ramet_status read_tokens(rmt_trie *trie, const rmt_tokenizer *tokenizer, ramet_error *err) {
    rmt_decoder *decoder = rmt_decoder_create(tokenizer, true, true);
    trie->offsets = rmt_calloc(trie->token_count + 1, sizeof *trie->offsets);
    ramet_status status = decoder && trie->offsets ? RAMET_OK : rmt_fail_memory(err);
    for (size_t id = 0; status == RAMET_OK && id < trie->token_count; id++) status = read_token(trie, decoder, id, err);
    rmt_decoder_free(decoder);
    return status;
}

/* Lists the tokens that have bytes, in the trie's order, and fills the plain masks. Gives their number. */
static size_t sort_tokens(rmt_trie *trie, spelling *list) {
    size_t count = 0;
    for (ramet_token token = 0; (size_t)token < trie->token_count; token++) {
        spelling item = {.token = token};
        item.bytes = rmt_trie_bytes(trie, token, &item.size);
        size_t length = plain_length(item.bytes, item.size);
        if ((item.plain = length > 0)) rmt_mask_allow(trie->plain_masks + length * trie->words, token);
        if (item.size) list[count++] = item;
    }
    for (size_t i = 0; i < RMT_MAX_PLAIN * trie->words; i++) trie->plain_masks[i + trie->words] |= trie->plain_masks[i];
    qsort(list, count, sizeof *list, compare_spellings);
    return count;
}

/* `path` has room for the nodes that lead to the longest token. */
static bool add_nodes(rmt_trie *trie, const spelling *list, size_t count, size_t *path) {
    size_t depth = 0;
    for (size_t i = 0; i < count; i++) {
        const spelling *item = &list[i];
        size_t shared = 0, most = depth && item[-1].plain == item->plain ? rmt_min(depth, item->size - 1) : 0;
        while (shared < most && item[-1].bytes[shared] == item->bytes[shared]) shared++;
        while (depth > shared) trie->nodes.items[path[--depth]].end = (uint32_t)trie->nodes.count;
        for (; depth < item->size; depth++) {
            path[depth] = trie->nodes.count;
            rmt_trie_node node = {.token = depth + 1 == item->size ? item->token : -1,
                                  .depth = depth & 0xFFFFFF,
                                  .byte = (uint8_t)item->bytes[depth]};
            if (!rmt_vector_push(&trie->nodes, node)) return false;
        }
        if (item->plain) trie->plain_end = trie->nodes.count;
    }
    while (depth) trie->nodes.items[path[--depth]].end = (uint32_t)trie->nodes.count;
    return true;
}

static void free_trie(void *index) {
    rmt_trie *trie = index;
    rmt_free(trie->nodes.items);
    rmt_free(trie->plain_masks);
    rmt_free(trie->bytes.items);
    rmt_free(trie->offsets);
    rmt_free(trie);
}

static ramet_status arrange_tokens(rmt_trie *trie, ramet_error *err) {
    trie->plain_masks = rmt_calloc((RMT_MAX_PLAIN + 1) * trie->words, sizeof *trie->plain_masks);
    spelling *list = rmt_malloc(trie->token_count, sizeof *list);
    size_t *path = rmt_malloc(trie->longest, sizeof *path);
    bool ok = trie->plain_masks && list && path && add_nodes(trie, list, sort_tokens(trie, list), path);
    rmt_free(list);
    rmt_free(path);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status build_trie(const rmt_tokenizer *tokenizer, void **index, ramet_error *err) {
    rmt_trie *trie = rmt_calloc(1, sizeof *trie);
    if (!trie) return rmt_fail_memory(err);
    trie->token_count = rmt_tokenizer_size(tokenizer);
    trie->words = rmt_div_up(trie->token_count, 32);
    ramet_status status = read_tokens(trie, tokenizer, err);
    if (status == RAMET_OK) status = arrange_tokens(trie, err);
    if (status == RAMET_OK) *index = trie;
    else free_trie(trie);
    return status;
}

ramet_status rmt_trie_of(const rmt_tokenizer *tokenizer, const rmt_trie **out, ramet_error *err) {
    const void *index = NULL;
    ramet_status status = rmt_tokenizer_index(tokenizer, &(rmt_token_indexer){build_trie, free_trie}, &index, err);
    *out = index;
    return status;
}

rmt_span rmt_trie_below(const rmt_trie *trie, rmt_span nodes, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        rmt_span found = {0};
        for (size_t at = nodes.begin; at < nodes.end; at = trie->nodes.items[at].end)
            if (trie->nodes.items[at].byte == (uint8_t)bytes[i]) found = (rmt_span){at + 1, trie->nodes.items[at].end};
        nodes = found;
    }
    return nodes;
}
