/* The tokens, by spelling and by id. */
#ifndef RMT_TEXT_TOKENIZER_VOCABULARY_H
#define RMT_TEXT_TOKENIZER_VOCABULARY_H

#include "text/tokenizer.h"
#include "text/tokenizer/settings.h"

enum { RMT_VOCABULARY_MAX_IDS = 1 << 22, RMT_VOCABULARY_MAX_SPELLING = 64 << 10 };

typedef struct {
    uint32_t offset, size; /* Of the spelling. */
    ramet_token id;
    bool in_model; /* Else it is only an added token, which the model must never give. */
    bool control;
} rmt_vocabulary_entry;

/* Zeroed, it is empty. Both indexes hold an entry's position plus one, and 0 for none. */
typedef struct {
    rmt_bytes spellings;
    RMT_VECTOR(rmt_vocabulary_entry) entries;
    RMT_VECTOR(uint32_t) by_id;
    uint32_t *by_spelling; /* A hash table. */
    size_t mask;
} rmt_vocabulary;

/* Adds a token of the model. Lookups by spelling must wait for rmt_vocabulary_index. */
ramet_status rmt_vocabulary_append(rmt_vocabulary *vocabulary, rmt_slice spelling, size_t id, ramet_error *err);

/* Indexes the model's tokens, leaving room for `added` calls of rmt_vocabulary_add. */
ramet_status rmt_vocabulary_index(rmt_vocabulary *vocabulary, size_t added, ramet_error *err);

/* Enters an added token. A spelling that is known keeps its id, which replaces *id. */
ramet_status rmt_vocabulary_add(rmt_vocabulary *vocabulary, rmt_slice spelling, bool control, size_t *id,
                                ramet_error *err);

/* Changes the spelling that a known id gives, and not the one that finds it. False without memory. */
bool rmt_vocabulary_respell(rmt_vocabulary *vocabulary, ramet_token id, rmt_slice spelling);
void rmt_vocabulary_free(rmt_vocabulary *vocabulary);

/* Both give NULL if there is no such token. */
const rmt_vocabulary_entry *rmt_vocabulary_find(const rmt_vocabulary *vocabulary, rmt_slice spelling);
const rmt_vocabulary_entry *rmt_vocabulary_at(const rmt_vocabulary *vocabulary, ramet_token id);

/* The id of one of the model's own tokens, or -1. */
static inline ramet_token rmt_vocabulary_model_id(const rmt_vocabulary *vocabulary, rmt_slice spelling) {
    const rmt_vocabulary_entry *entry = rmt_vocabulary_find(vocabulary, spelling);
    return entry && entry->in_model ? entry->id : -1;
}

static inline rmt_slice rmt_vocabulary_spelling(const rmt_vocabulary *vocabulary, const rmt_vocabulary_entry *entry) {
    return (rmt_slice){vocabulary->spellings.items + entry->offset, entry->size};
}

/* An empty table for linear probing that `count` items fill to half at most, or NULL without memory. Seed its hash with
 * its address, so that a file cannot be written to make every key collide. */
uint32_t *rmt_hash_table_create(size_t count, size_t *mask);

#endif
