/* Finding the word that was meant. Start from {.typed = word}, and offer each word that would have been right. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "common.h"

typedef struct {
    const char *typed;
    const char *nearest; /* NULL while none is near enough. */
    size_t distance;
} suggestion;

void suggestion_offer(suggestion *guess, const char *word);

/* Fails with "unknown KIND 'TYPED'", followed by the nearest word, or else by a pointer to `help`. */
ramet_status suggestion_fail(const suggestion *guess, const char *kind, const char *help, ramet_error *err);

#endif
