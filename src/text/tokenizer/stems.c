#include "text/tokenizer/stems.h"

#include "text/utf8.h"

/* A hash that grows by a byte at a time, with its best bits on top. */
static uint64_t extend(uint64_t hash, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = ((hash ^ hash >> 29) + (uint8_t)bytes[i] + 1) * 0x9E3779B97F4A7C15U;
    return hash;
}

static void enter(rmt_stems *stems, rmt_slice spelling) {
    uint64_t hash = 0;
    for (size_t at = 0; at < spelling.size; at += rmt_utf8_size(spelling.bytes[at])) {
        hash = extend(hash, spelling.bytes + at, rmt_utf8_size(spelling.bytes[at]));
        size_t bit = hash >> stems->shift;
        stems->bits[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
    stems->longest = rmt_max(stems->longest, spelling.size);
}

ramet_status rmt_stems_build(rmt_stems *stems, const rmt_vocabulary *vocabulary, ramet_error *err) {
    enum { BITS_PER_TOKEN = 32 }; /* A token brings about two new starts, so one bit in 16 is set. */
    size_t bits = 8;
    for (stems->shift = 61; bits < BITS_PER_TOKEN * vocabulary->entries.count; stems->shift--) bits *= 2;
    if (!(stems->bits = rmt_calloc(bits / 8, 1))) return rmt_fail_memory(err);
    for (size_t i = 0; i < vocabulary->entries.count; i++) {
        const rmt_vocabulary_entry *entry = &vocabulary->entries.items[i];
        if (!entry->in_model) continue;
        if (entry->size > RMT_STEMS_MAX_SPELLING)
            return rmt_fail(err, RAMET_ERR_LIMIT, "token %d has %u bytes; the limit is %d", entry->id, entry->size,
                            RMT_STEMS_MAX_SPELLING);
        enter(stems, rmt_vocabulary_spelling(vocabulary, entry));
    }
    return RAMET_OK;
}

size_t rmt_stems_reach(const rmt_stems *stems, rmt_slice prefix, rmt_slice text) {
    uint64_t hash = extend(0, prefix.bytes, prefix.size);
    size_t reach = 0;
    for (; reach < rmt_min(text.size, stems->longest); reach += rmt_utf8_size(text.bytes[reach])) {
        hash = extend(hash, text.bytes + reach, rmt_utf8_size(text.bytes[reach]));
        size_t bit = hash >> stems->shift;
        if (!(stems->bits[bit / 8] >> bit % 8 & 1)) break;
    }
    return reach;
}
