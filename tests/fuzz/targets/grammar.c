/* The input's first byte chooses the kind of grammar and the vocabulary, and the rest is the source. A random answer
 * is walked, on which the mask and the matcher must agree. */
#include "../../support/random.h"
#include "base/json.h"
#include "fuzz.h"
#include "text/grammar/matcher.h"

enum { KINDS = RAMET_GRAMMAR_GBNF + 1, WORDS = 10, TOKENS = 32 * WORDS, STEPS = 24, SAMPLES = 24 };

typedef struct {
    rmt_matcher *matcher;
    uint64_t seed;
    uint32_t mask[WORDS];
    ramet_token tokens[STEPS];
    size_t count;
} walk;

static ramet_error err;

static const ramet_tokenizer *vocabulary(bool drops_space) {
    static ramet_tokenizer *both[2];
    if (!both[drops_space])
        FUZZ_REQUIRE(ramet_tokenizer_open(drops_space ? "./marks" : "./bytes", &both[drops_space], NULL) == RAMET_OK);
    FUZZ_REQUIRE(ramet_tokenizer_size(both[drops_space]) <= TOKENS);
    return both[drops_space];
}

/* A limit is the only failure that a matcher may have. */
static bool within_limits(ramet_status status) {
    FUZZ_REQUIRE(status == RAMET_OK || status == RAMET_ERR_LIMIT);
    return status == RAMET_OK;
}

static bool is_allowed(const walk *w, size_t token) { return w->mask[token / 32] >> token % 32 & 1; }

static bool check_mask(walk *w) {
    if (!within_limits(rmt_matcher_mask(w->matcher, w->mask, WORDS, &err))) return false;
    for (size_t token = test_below(&w->seed, TOKENS / SAMPLES); token < TOKENS; token += TOKENS / SAMPLES) {
        size_t allowed = 0;
        if (!within_limits(rmt_matcher_try(w->matcher, &(ramet_token){(ramet_token)token}, 1, &allowed, &err)))
            return false;
        FUZZ_REQUIRE(allowed == is_allowed(w, token));
    }
    return true;
}

static bool check_forced(walk *w) {
    ramet_token forced[4];
    size_t count = 0, allowed = 0;
    if (!within_limits(rmt_matcher_forced(w->matcher, forced, RMT_COUNT(forced), &count, &err)) ||
        !within_limits(rmt_matcher_try(w->matcher, forced, count, &allowed, &err)))
        return false;
    FUZZ_REQUIRE(allowed == count && (!count || is_allowed(w, (size_t)forced[0])));
    return true;
}

/* Says whether the answer came to its end. */
static bool walk_answer(walk *w) {
    for (; w->count < STEPS && check_mask(w) && (w->count % 4 || check_forced(w)); w->count++) {
        size_t token = test_below(&w->seed, TOKENS), passed = 0;
        while (passed < TOKENS && !is_allowed(w, token)) token = (token + 1) % TOKENS, passed++;
        if (passed == TOKENS) {
            FUZZ_REQUIRE(rmt_matcher_is_complete(w->matcher)); /* There are no dead ends. */
            return true;
        }
        w->tokens[w->count] = (ramet_token)token;
        if (!within_limits(rmt_matcher_accept(w->matcher, w->tokens[w->count], &err))) break;
    }
    return false;
}

static void check_is_json(const ramet_tokenizer *tokenizer, const walk *w) {
    char *text = NULL;
    size_t size = 0;
    json_object *json = NULL;
    FUZZ_REQUIRE(ramet_tokenizer_decode(tokenizer, w->tokens, w->count, 0, &text, &size, &err) == RAMET_OK);
    FUZZ_REQUIRE(rmt_json_parse(text, size, &json, &err) == RAMET_OK);
    json_object_put(json);
    ramet_free(text);
}

bool fuzz_one(const uint8_t *data, size_t size) {
    if (!size) return false;
    const ramet_tokenizer *tokenizer = vocabulary(data[0] / KINDS % 2);
    ramet_grammar_kind kind = data[0] % KINDS;
    ramet_grammar *grammar = NULL;
    *err.message = '\0';
    ramet_status status = ramet_grammar_compile(tokenizer, kind, (const char *)data + 1, size - 1, &grammar, &err);
    FUZZ_REQUIRE(status == RAMET_OK || (status != RAMET_ERR_MEMORY && *err.message));
    walk w = {.seed = size << 8 | data[0]};
    if (grammar && within_limits(rmt_matcher_create(grammar, false, &w.matcher, &err)) && walk_answer(&w) &&
        kind <= RAMET_GRAMMAR_SCHEMA)
        check_is_json(tokenizer, &w);
    rmt_matcher_free(w.matcher);
    ramet_grammar_free(grammar);
    return status == RAMET_OK;
}
