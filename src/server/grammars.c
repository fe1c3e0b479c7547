#include "grammars.h"

#include <stdlib.h>

enum { KEPT = 16 };

struct grammar_cache {
    pthread_mutex_t lock;
    shared_grammar *recent[KEPT]; /* The latest first. */
};

struct grammar_cache *grammars_create(void) {
    struct grammar_cache *cache = must(calloc(1, sizeof *cache));
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void release_grammar(shared_grammar *const *grammar) {
    if (!*grammar || --(*grammar)->users) return;
    ramet_grammar_free((*grammar)->compiled);
    free((*grammar)->key);
    free(*grammar);
}

void grammars_free(struct grammar_cache *cache) {
    if (!cache) return;
    for (size_t i = 0; i < KEPT; i++) release_grammar(&cache->recent[i]);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* Puts a grammar first, over what was at `place`. */
static shared_grammar *use(struct grammar_cache *cache, shared_grammar *grammar, size_t place) {
    memmove(cache->recent + 1, cache->recent, place * sizeof *cache->recent);
    grammar->users++;
    return cache->recent[0] = grammar;
}

static shared_grammar *look_up(struct grammar_cache *cache, const char *key) {
    HOLD(&cache->lock);
    for (size_t i = 0; i < KEPT && cache->recent[i]; i++)
        if (strcmp(cache->recent[i]->key, key) == 0) return use(cache, cache->recent[i], i);
    return NULL;
}

ramet_status grammars_find(const http_exchange *exchange, const served_model *model, ramet_grammar_kind kind,
                           const char *source, shared_grammar **out, ramet_error *err) {
    struct grammar_cache *cache = exchange->server->grammars;
    SCOPED(heap) char *key = format("%s %p %d %s", exchange->tenant->name, (const void *)model, kind, source);
    if ((*out = look_up(cache, key))) return RAMET_OK;

    ramet_grammar *compiled = NULL;
    TRY(ramet_grammar_compile(model->loaded.tokenizer, kind, source, strlen(source), &compiled, err));
    shared_grammar *grammar = must(malloc(sizeof *grammar));
    *grammar = (shared_grammar){compiled, 1, format("%s", key)};
    HOLD(&cache->lock);
    release_grammar(&cache->recent[KEPT - 1]);
    *out = use(cache, grammar, KEPT - 1);
    return RAMET_OK;
}
