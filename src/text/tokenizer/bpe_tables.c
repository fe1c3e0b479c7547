/* A BPE model's settings and its table of merges. */
#include "text/tokenizer/bpe.h"

#include <stdio.h>
#include <xxhash.h>

/* The slot that holds this pair, or the empty one where it belongs. */
static uint32_t *slot_for(const rmt_bpe *bpe, ramet_token left, ramet_token right) {
    uint64_t pair = (uint64_t)left << 32 | (uint32_t)right;
    for (size_t i = XXH3_64bits_withSeed(&pair, sizeof pair, (uintptr_t)bpe->by_pair);; i++) {
        uint32_t *slot = &bpe->by_pair[i & bpe->mask];
        if (!*slot || (bpe->merges[*slot - 1].left == left && bpe->merges[*slot - 1].right == right)) return slot;
    }
}

const rmt_merge *rmt_bpe_find_merge(const rmt_bpe *bpe, ramet_token left, ramet_token right) {
    uint32_t found = *slot_for(bpe, left, right);
    return found ? &bpe->merges[found - 1] : NULL;
}

ramet_token rmt_bpe_find_token(const rmt_bpe *bpe, rmt_slice spelling) {
    const rmt_vocabulary_entry *entry = rmt_vocabulary_find(bpe->vocabulary, spelling);
    return entry && entry->in_model ? entry->id : -1;
}

static ramet_status require_token(const rmt_bpe *bpe, size_t rank, rmt_slice spelling, ramet_token *id,
                                  ramet_error *err) {
    *id = rmt_bpe_find_token(bpe, spelling);
    if (*id >= 0) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "merge %zu needs the token '%.*s', which is not in the vocabulary", rank,
                    RMT_SLICE_SHOWN(spelling));
}

static ramet_status add_merge(rmt_bpe *bpe, const rmt_tokenizer_source *source, size_t rank, rmt_bytes *joined,
                              ramet_error *err) {
    const uint32_t *ends = source->merge_ends.items + 2 * rank;
    size_t begin = rank ? ends[-1] : 0;
    rmt_slice left = {source->merge_text.items + begin, ends[0] - begin};
    rmt_slice right = {source->merge_text.items + ends[0], ends[1] - ends[0]};
    size_t prefix = rmt_min(bpe->prefix.size, right.size);
    joined->count = 0;
    if (!rmt_bytes_append(joined, left.bytes, left.size) ||
        !rmt_bytes_append(joined, right.bytes + prefix, right.size - prefix))
        return rmt_fail_memory(err);

    rmt_merge *merge = &bpe->merges[rank];
    RMT_TRY(require_token(bpe, rank, left, &merge->left, err));
    RMT_TRY(require_token(bpe, rank, right, &merge->right, err));
    RMT_TRY(require_token(bpe, rank, (rmt_slice){joined->items, joined->count}, &merge->merged, err));
    *slot_for(bpe, merge->left, merge->right) = (uint32_t)rank + 1; /* A pair listed twice takes its later rank. */
    return RAMET_OK;
}

static ramet_status read_merges(rmt_bpe *bpe, const rmt_tokenizer_source *source, ramet_error *err) {
    size_t count = source->merge_ends.count / 2;
    bpe->merges = rmt_malloc(count, sizeof *bpe->merges);
    bpe->by_pair = rmt_hash_table_create(count, &bpe->mask);
    if (!bpe->merges || !bpe->by_pair) return rmt_fail_memory(err);
    rmt_bytes joined = {0};
    ramet_status status = RAMET_OK;
    for (size_t rank = 0; rank < count && status == RAMET_OK; rank++)
        status = add_merge(bpe, source, rank, &joined, err);
    rmt_free(joined.items);
    return status;
}

static ramet_status read_affix(const json_object *model, const char *key, rmt_arena *arena, rmt_slice *affix,
                               ramet_error *err) {
    enum { LONGEST = 16 }; /* With byte fallback, each of its bytes may become a token for each character. */
    RMT_TRY(rmt_settings_text(model, key, arena, affix, err));
    if (affix->size <= LONGEST) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_LIMIT, "\"%s\" has %zu bytes; the limit is %d", key, affix->size, LONGEST);
}

ramet_status rmt_bpe_read(rmt_bpe *bpe, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                          ramet_error *err) {
    const json_object *model = rmt_json_get(source->settings, "model");
    if (!json_object_is_type(rmt_json_get(model, "vocab"), json_type_object) ||
        !json_object_is_type(rmt_json_get(model, "merges"), json_type_array))
        return rmt_fail(err, RAMET_ERR_FORMAT, "a BPE model needs a \"vocab\" object and a \"merges\" list");
    bpe->vocabulary = vocabulary;
    bpe->prefix = bpe->suffix = bpe->unknown = RMT_SLICE("");
    bool byte_fallback = false;
    double dropout = 0;
    RMT_TRY(read_affix(model, "continuing_subword_prefix", &bpe->texts, &bpe->prefix, err));
    RMT_TRY(read_affix(model, "end_of_word_suffix", &bpe->texts, &bpe->suffix, err));
    RMT_TRY(rmt_settings_text(model, "unk_token", &bpe->texts, &bpe->unknown, err));
    RMT_TRY(rmt_json_flag(model, "fuse_unk", &bpe->fuse_unknown, err));
    RMT_TRY(rmt_json_flag(model, "ignore_merges", &bpe->ignore_merges, err));
    RMT_TRY(rmt_json_flag(model, "byte_fallback", &byte_fallback, err));
    RMT_TRY(rmt_json_real(model, "dropout", &dropout, err));
    if (dropout != 0) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "BPE dropout is not supported");
    for (unsigned byte = 0; byte < RMT_COUNT(bpe->byte_tokens); byte++) {
        char name[sizeof "<0x00>"];
        snprintf(name, sizeof name, "<0x%02X>", byte);
        bpe->byte_tokens[byte] = byte_fallback ? rmt_bpe_find_token(bpe, RMT_SLICE(name)) : -1;
    }
    return read_merges(bpe, source, err);
}

void rmt_bpe_free(rmt_bpe *bpe) {
    rmt_free(bpe->merges);
    rmt_free(bpe->by_pair);
    rmt_arena_free(&bpe->texts);
}
