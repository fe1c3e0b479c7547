#include "shelf.h"

#include <stdlib.h>

shelved *shelf_find(shelf *held, const unique_id *id) {
    shelved *entry = NULL;
    TAILQ_FOREACH(entry, &held->entries, link) {
        if (strcmp(entry->id.text, id->text) != 0) continue;
        TAILQ_REMOVE(&held->entries, entry, link);
        TAILQ_INSERT_TAIL(&held->entries, entry, link);
        entry->used_at = seconds_now();
        break;
    }
    return entry;
}

shelved *shelf_add(shelf *held, const shelved *contents) {
    shelved *entry = must(malloc(sizeof *entry));
    *entry = *contents;
    entry->used_at = entry->changed_at = seconds_now();
    TAILQ_INSERT_TAIL(&held->entries, entry, link);
    held->count++;
    held->note_bytes += entry->note_bytes;
    return entry;
}

void shelf_remove(shelf *held, shelved *entry) {
    TAILQ_REMOVE(&held->entries, entry, link);
    held->count--;
    held->note_bytes -= entry->note_bytes;
    release_session(&entry->session);
    free(entry);
}

void shelf_trim(shelf *held, size_t most, size_t most_note_bytes) {
    for (shelved *entry = TAILQ_FIRST(&held->entries), *next; entry && (next = TAILQ_NEXT(entry, link)); entry = next) {
        if (held->count <= most && held->note_bytes <= most_note_bytes) return;
        if (!entry->changer) shelf_remove(held, entry);
    }
}
