/* The grammars that were used last, kept compiled: a client sends the same schema again and again. Tenants share none,
 * since a hit would tell one what another has asked. */
#ifndef SERVER_GRAMMARS_H
#define SERVER_GRAMMARS_H

#include "exchange.h"

struct grammar_cache *grammars_create(void);
void grammars_free(struct grammar_cache *cache); /* Accepts NULL. */

typedef struct {
    ramet_grammar *compiled;
    atomic_size_t users;
    char *key;
} shared_grammar;

/* Declare what `out` points to SCOPED(grammar) and NULL. */
ramet_status grammars_find(const http_exchange *exchange, const served_model *model, ramet_grammar_kind kind,
                           const char *source, shared_grammar **out, ramet_error *err);
void release_grammar(shared_grammar *const *grammar);

#endif
