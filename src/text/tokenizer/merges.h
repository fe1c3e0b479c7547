/* The table of a BPE model's merges. */
#ifndef RMT_TEXT_TOKENIZER_MERGES_H
#define RMT_TEXT_TOKENIZER_MERGES_H

#include "text/tokenizer/source.h"

typedef struct {
    ramet_token left, right, merged;
} rmt_merge;

/* Zeroed, it can be freed. */
typedef struct {
    rmt_merge *by_rank; /* The first is applied first. */
    uint32_t *by_pair;  /* A hash table of ranks plus one. */
    size_t mask;
} rmt_merges;

/* From the source's list. The right half of each merge loses `prefix_size` bytes. */
ramet_status rmt_merges_read(rmt_merges *merges, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                             size_t prefix_size, ramet_error *err);

/* From the source's scores, as SentencePiece has them: any two tokens that spell a third merge, the best one first. */
ramet_status rmt_merges_derive(rmt_merges *merges, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                               ramet_error *err);
void rmt_merges_free(rmt_merges *merges);

/* Gives the merge of two tokens, or NULL. */
const rmt_merge *rmt_merges_find(const rmt_merges *merges, ramet_token left, ramet_token right);

#endif
