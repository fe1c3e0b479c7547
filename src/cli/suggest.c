#include "suggest.h"

#include <string.h>

enum { MAX_WORD = 32, MAX_DISTANCE = 2 };

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Levenshtein's distance, one row at a time. `word` is shorter than MAX_WORD. */
static size_t edit_distance(const char *typed, const char *word) {
    size_t size = strlen(word), row[MAX_WORD] = {0};
    for (size_t j = 0; j <= size; j++) row[j] = j;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (*typed != word[j - 1]);
            diagonal = row[j];
            row[j] = least(replaced, least(row[j], row[j - 1]) + 1);
        }
    }
    return row[size];
}

void suggestion_offer(suggestion *guess, const char *word) {
    if (strlen(word) >= MAX_WORD) return;
    size_t distance = edit_distance(guess->typed, word);
    if (strlen(guess->typed) > 3 && starts_with(word, guess->typed)) distance = 1; /* Cut short. */
    if (distance > MAX_DISTANCE || (guess->nearest && distance >= guess->distance)) return;
    guess->nearest = word;
    guess->distance = distance;
}

ramet_status suggestion_fail(const suggestion *guess, const char *kind, const char *help, ramet_error *err) {
    if (guess->nearest)
        return fail(err, RAMET_ERR_ARGUMENT, "unknown %s '%s'; did you mean '%s'?", kind, guess->typed, guess->nearest);
    return fail(err, RAMET_ERR_ARGUMENT, "unknown %s '%s'; see '%s'", kind, guess->typed, help);
}
