#include "text/tokenizer/merges.h"

#include "text/utf8.h"

#include <stdlib.h>
#include <xxhash.h>

/* The slot that holds this pair, or the empty one where it belongs. */
static uint32_t *slot_for(const rmt_merges *merges, ramet_token left, ramet_token right) {
    uint64_t pair = (uint64_t)left << 32 | (uint32_t)right;
    for (size_t i = XXH3_64bits_withSeed(&pair, sizeof pair, (uintptr_t)merges->by_pair);; i++) {
        uint32_t *slot = &merges->by_pair[i & merges->mask];
        if (!*slot || (merges->by_rank[*slot - 1].left == left && merges->by_rank[*slot - 1].right == right))
            return slot;
    }
}

const rmt_merge *rmt_merges_find(const rmt_merges *merges, ramet_token left, ramet_token right) {
    uint32_t found = *slot_for(merges, left, right);
    return found ? &merges->by_rank[found - 1] : NULL;
}

static ramet_status create(rmt_merges *merges, size_t count, ramet_error *err) {
    merges->by_rank = rmt_malloc(count, sizeof *merges->by_rank);
    merges->by_pair = rmt_hash_table_create(count, &merges->mask);
    return merges->by_rank && merges->by_pair ? RAMET_OK : rmt_fail_memory(err);
}

/* A pair that is entered twice takes its later rank. */
static void enter(rmt_merges *merges, size_t rank, rmt_merge merge) {
    merges->by_rank[rank] = merge;
    *slot_for(merges, merge.left, merge.right) = (uint32_t)rank + 1;
}

void rmt_merges_free(rmt_merges *merges) {
    rmt_free(merges->by_rank);
    rmt_free(merges->by_pair);
}

/* ---- From a list ---- */

typedef struct {
    const rmt_tokenizer_source *source;
    const rmt_vocabulary *vocabulary;
    size_t prefix_size;
    rmt_bytes joined;
    ramet_error *err;
} reader;

static ramet_status require_token(const reader *r, size_t rank, rmt_slice spelling, ramet_token *id) {
    *id = rmt_vocabulary_model_id(r->vocabulary, spelling);
    if (*id >= 0) return RAMET_OK;
    return rmt_fail(r->err, RAMET_ERR_FORMAT, "merge %zu needs the token '%.*s', which is not in the vocabulary", rank,
                    RMT_SLICE_SHOWN(spelling));
}

static ramet_status read_merge(reader *r, rmt_merges *merges, size_t rank) {
    const uint32_t *ends = r->source->merge_ends.items + 2 * rank;
    size_t begin = rank ? ends[-1] : 0;
    rmt_slice left = {r->source->merge_text.items + begin, ends[0] - begin};
    rmt_slice right = {r->source->merge_text.items + ends[0], ends[1] - ends[0]};
    size_t prefix = rmt_min(r->prefix_size, right.size);
    r->joined.count = 0;
    if (!rmt_bytes_append(&r->joined, left.bytes, left.size) ||
        !rmt_bytes_append(&r->joined, right.bytes + prefix, right.size - prefix))
        return rmt_fail_memory(r->err);

    rmt_merge merge;
    RMT_TRY(require_token(r, rank, left, &merge.left));
    RMT_TRY(require_token(r, rank, right, &merge.right));
    RMT_TRY(require_token(r, rank, (rmt_slice){r->joined.items, r->joined.count}, &merge.merged));
    enter(merges, rank, merge);
    return RAMET_OK;
}

ramet_status rmt_merges_read(rmt_merges *merges, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                             size_t prefix_size, ramet_error *err) {
    reader r = {.source = source, .vocabulary = vocabulary, .prefix_size = prefix_size, .err = err};
    size_t count = source->merge_ends.count / 2;
    ramet_status status = create(merges, count, err);
    for (size_t rank = 0; rank < count && status == RAMET_OK; rank++) status = read_merge(&r, merges, rank);
    rmt_free(r.joined.items);
    return status;
}

/* ---- From scores ---- */

typedef struct {
    double score;
    uint32_t left_length, right_length; /* In characters. */
    rmt_merge merge;
} candidate;
typedef RMT_VECTOR(candidate) candidates;

/* Ties go as in the tokenizer.json that `transformers` makes of such a model. */
static int best_first(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->left_length != b->left_length) return a->left_length > b->left_length ? -1 : 1;
    if (a->right_length != b->right_length) return a->right_length > b->right_length ? -1 : 1;
    return a->merge.merged - b->merge.merged;
}

static ramet_status list_splits(candidates *list, const rmt_vocabulary *vocabulary, const rmt_vocabulary_entry *entry,
                                double score, ramet_error *err) {
    enum { LONGEST = 512 }; /* The work grows with its square. */
    rmt_slice whole = rmt_vocabulary_spelling(vocabulary, entry);
    if (whole.size > LONGEST)
        return rmt_fail(err, RAMET_ERR_LIMIT, "token %d has %zu bytes; the limit is %d", entry->id, whole.size,
                        LONGEST);
    candidate split = {.score = score, .right_length = (uint32_t)rmt_utf8_length(whole.bytes, whole.size)};
    for (size_t at = 0; split.right_length > 1;) {
        at += rmt_utf8_size(whole.bytes[at]), split.left_length++, split.right_length--;
        ramet_token left = rmt_vocabulary_model_id(vocabulary, (rmt_slice){whole.bytes, at});
        ramet_token right =
            left < 0 ? -1 : rmt_vocabulary_model_id(vocabulary, (rmt_slice){whole.bytes + at, whole.size - at});
        split.merge = (rmt_merge){left, right, entry->id};
        if (right >= 0 && !rmt_vector_push(list, split)) return rmt_fail_memory(err);
    }
    return list->count <= RMT_MAX_MERGES ? RAMET_OK
                                         : rmt_fail(err, RAMET_ERR_LIMIT, "more than %d merges", RMT_MAX_MERGES);
}

ramet_status rmt_merges_derive(rmt_merges *merges, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                               ramet_error *err) {
    candidates list = {0};
    ramet_status status = RAMET_OK;
    for (size_t i = 0; i < source->scores.count && status == RAMET_OK; i++)
        status = list_splits(&list, vocabulary, &vocabulary->entries.items[i], source->scores.items[i], err);
    if (status == RAMET_OK) status = create(merges, list.count, err);
    if (status == RAMET_OK && list.count) qsort(list.items, list.count, sizeof *list.items, best_first);
    for (size_t rank = 0; rank < list.count && status == RAMET_OK; rank++) enter(merges, rank, list.items[rank].merge);
    rmt_free(list.items);
    return status;
}
