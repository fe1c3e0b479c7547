#include "text/tokenizer/vocabulary.h"

#include "text/utf8.h"

#include <string.h>
#include <xxhash.h>

uint32_t *rmt_hash_table_create(size_t count, size_t *mask) {
    size_t slots = 2;
    while (slots < 2 * count) slots *= 2;
    *mask = slots - 1;
    return rmt_calloc(slots, sizeof(uint32_t));
}

/* The slot that holds this spelling, or the empty one where it belongs. */
static uint32_t *slot_for(const rmt_vocabulary *vocabulary, rmt_slice spelling) {
    uint32_t *table = vocabulary->by_spelling;
    for (size_t i = XXH3_64bits_withSeed(spelling.bytes, spelling.size, (uintptr_t)table);; i++) {
        uint32_t *slot = &table[i & vocabulary->mask];
        if (!*slot) return slot;
        rmt_slice held = rmt_vocabulary_spelling(vocabulary, &vocabulary->entries.items[*slot - 1]);
        if (held.size == spelling.size && memcmp(held.bytes, spelling.bytes, held.size) == 0) return slot;
    }
}

/* Stores the entry with its spelling, as the one that its id gives. */
static bool store(rmt_vocabulary *vocabulary, rmt_vocabulary_entry entry, rmt_slice spelling) {
    size_t id = (size_t)entry.id;
    entry.offset = (uint32_t)vocabulary->spellings.count;
    entry.size = (uint32_t)spelling.size;
    if (!rmt_vector_reserve(&vocabulary->by_id, id + 1) ||
        !rmt_bytes_append(&vocabulary->spellings, spelling.bytes, spelling.size) ||
        !rmt_vector_push(&vocabulary->entries, entry))
        return false;
    while (vocabulary->by_id.count <= id) vocabulary->by_id.items[vocabulary->by_id.count++] = 0;
    vocabulary->by_id.items[id] = (uint32_t)vocabulary->entries.count;
    return true;
}

/* An added token may take over the id of one of the model's, as when a fine-tune renames a reserved token. */
static ramet_status append(rmt_vocabulary *vocabulary, rmt_slice spelling, size_t id, bool in_model, ramet_error *err) {
    if (id >= RMT_VOCABULARY_MAX_IDS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "the token '%.*s' has the id %zu; the limit is %d",
                        RMT_SLICE_SHOWN(spelling), id, RMT_VOCABULARY_MAX_IDS - 1);
    if (spelling.size > RMT_VOCABULARY_MAX_SPELLING)
        return rmt_fail(err, RAMET_ERR_LIMIT, "token %zu has %zu bytes; the limit is %d", id, spelling.size,
                        RMT_VOCABULARY_MAX_SPELLING);
    if (!rmt_utf8_is_valid(spelling.bytes, spelling.size))
        return rmt_fail(err, RAMET_ERR_FORMAT, "token %zu is not valid UTF-8", id);
    const rmt_vocabulary_entry *holder = rmt_vocabulary_at(vocabulary, (ramet_token)id);
    if (holder && holder->in_model == in_model)
        return rmt_fail(err, RAMET_ERR_FORMAT, "two tokens have the id %zu", id);
    rmt_vocabulary_entry entry = {.id = (ramet_token)id, .in_model = in_model};
    return store(vocabulary, entry, spelling) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_vocabulary_append(rmt_vocabulary *vocabulary, rmt_slice spelling, size_t id, ramet_error *err) {
    return append(vocabulary, spelling, id, true, err);
}

ramet_status rmt_vocabulary_index(rmt_vocabulary *vocabulary, size_t added, ramet_error *err) {
    vocabulary->by_spelling = rmt_hash_table_create(vocabulary->entries.count + added, &vocabulary->mask);
    if (!vocabulary->by_spelling) return rmt_fail_memory(err);
    for (uint32_t i = 0; i < vocabulary->entries.count; i++) {
        rmt_slice spelling = rmt_vocabulary_spelling(vocabulary, &vocabulary->entries.items[i]);
        uint32_t *slot = slot_for(vocabulary, spelling);
        if (*slot)
            return rmt_fail(err, RAMET_ERR_FORMAT, "the token '%.*s' is listed twice", RMT_SLICE_SHOWN(spelling));
        *slot = i + 1;
    }
    return RAMET_OK;
}

ramet_status rmt_vocabulary_add(rmt_vocabulary *vocabulary, rmt_slice spelling, bool control, size_t *id,
                                ramet_error *err) {
    uint32_t *slot = slot_for(vocabulary, spelling);
    if (!*slot) {
        RMT_TRY(append(vocabulary, spelling, *id, false, err));
        *slot = (uint32_t)vocabulary->entries.count;
    }
    rmt_vocabulary_entry *entry = &vocabulary->entries.items[*slot - 1];
    entry->control |= control;
    *id = (size_t)entry->id;
    return RAMET_OK;
}

bool rmt_vocabulary_respell(rmt_vocabulary *vocabulary, ramet_token id, rmt_slice spelling) {
    return store(vocabulary, *rmt_vocabulary_at(vocabulary, id), spelling);
}

void rmt_vocabulary_free(rmt_vocabulary *vocabulary) {
    rmt_free(vocabulary->spellings.items);
    rmt_free(vocabulary->entries.items);
    rmt_free(vocabulary->by_id.items);
    rmt_free(vocabulary->by_spelling);
}

const rmt_vocabulary_entry *rmt_vocabulary_find(const rmt_vocabulary *vocabulary, rmt_slice spelling) {
    uint32_t found = *slot_for(vocabulary, spelling);
    return found ? &vocabulary->entries.items[found - 1] : NULL;
}

const rmt_vocabulary_entry *rmt_vocabulary_at(const rmt_vocabulary *vocabulary, ramet_token id) {
    uint32_t found = (size_t)id < vocabulary->by_id.count ? vocabulary->by_id.items[id] : 0;
    return found ? &vocabulary->entries.items[found - 1] : NULL;
}
