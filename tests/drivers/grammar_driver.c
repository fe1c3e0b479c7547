/* Runs grammars, with no model, for tests/python/test_grammar*.py and bench/grammar.py.
 *
 *     grammar_driver FOLDER_WITH_A_TOKENIZER < requests > replies
 *
 * Each is a line of JSON. A request that has a "kind" and a "source" first compiles them, and else the last grammar
 * stays. Then comes an answer for each item of its lists, from a new matcher that "continues" or not:
 *
 *     texts    whether the grammar takes the text, fed a byte at a time
 *     walks    for a seed, the tokens of a random answer, or null if it does not end; with "check", each mask on the
 *              way is compared with trying every token
 *     masks    for a list of tokens, those that may follow it
 *     forced   for a list of tokens, those that are forced after it
 *     times    for a list of tokens, the microseconds that the mask before each took
 *
 * A failure is {"status": name, "message": text}. */
#include "base/cpu.h"
#include "base/json.h"
#include "support/random.h"
#include "text/chat.h"
#include "text/grammar/matcher.h"
#include "text/grammar/trie.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WANDER = 40, GIVE_UP = 3000 }; /* Tokens of a walk. */

typedef struct {
    ramet_tokenizer *tokenizer;
    const rmt_trie *trie;
    ramet_token bytes[256]; /* A token for each. */
    ramet_grammar *grammar;
    rmt_matcher *matcher;
    uint32_t *mask;
    bool check;
    ramet_error err;
} driver;

static bool allows(const driver *d, ramet_token token) { return token >= 0 && d->mask[token / 32] >> token % 32 & 1; }

static ramet_status fill_mask(driver *d) {
    RMT_TRY(rmt_matcher_mask(d->matcher, d->mask, d->trie->words, &d->err));
    for (ramet_token token = 0; d->check && (size_t)token < d->trie->token_count; token++) {
        size_t allowed = 0;
        RMT_TRY(rmt_matcher_try(d->matcher, &token, 1, &allowed, &d->err));
        if (allowed != allows(d, token))
            return rmt_fail(&d->err, RAMET_ERR_RANGE, "the mask is wrong about token %d", token);
    }
    return RAMET_OK;
}

static ramet_token token_at(json_object *list, size_t index) {
    return json_object_get_int(json_object_array_get_idx(list, index));
}

static ramet_status take_all(driver *d, json_object *tokens) {
    for (size_t i = 0; i < json_object_array_length(tokens); i++)
        RMT_TRY(rmt_matcher_accept(d->matcher, token_at(tokens, i), &d->err));
    return RAMET_OK;
}

/* ---- Walks ---- */

/* The first allowed token from a random place in the vocabulary, or -1. */
static ramet_token any_token(const driver *d, uint64_t *seed) {
    size_t start = test_below(seed, d->trie->token_count);
    for (size_t i = 0; i < d->trie->token_count; i++)
        if (allows(d, (ramet_token)((start + i) % d->trie->token_count)))
            return (ramet_token)((start + i) % d->trie->token_count);
    return -1;
}

/* An allowed token for one of these bytes, or with NULL for any byte; or -1. */
static ramet_token any_byte(const driver *d, const char *bytes, uint64_t *seed) {
    ramet_token found[256];
    size_t count = 0;
    for (size_t byte = 0; byte < 256; byte++)
        if (allows(d, d->bytes[byte]) && (!bytes || (byte && strchr(bytes, (int)byte))))
            found[count++] = d->bytes[byte];
    return count ? found[test_below(seed, count)] : -1;
}

/* Mixes whole tokens, single bytes and punctuation, and in time leans to what closes things. */
static ramet_token choose(const driver *d, size_t taken, uint64_t *seed) {
    size_t way = test_below(seed, 16);
    bool closing = taken > WANDER && way < 14;
    ramet_token token = closing ? any_byte(d, way < 3 ? "\"]})" : "]})", seed) : -1;
    if (token < 0 && (closing || way < 4)) token = any_byte(d, "\",:.@", seed);
    if (token < 0 && way == 4) token = any_byte(d, "\\u-{[", seed);
    if (token < 0 && way < 11) token = any_byte(d, NULL, seed);
    return token < 0 ? any_token(d, seed) : token;
}

static ramet_status walk(driver *d, json_object *item, json_object **answer) {
    uint64_t seed = json_object_get_uint64(item);
    *answer = json_object_new_array();
    for (size_t taken = 0; taken < GIVE_UP; taken++) {
        RMT_TRY(fill_mask(d));
        ramet_token token = choose(d, taken, &seed);
        if (rmt_matcher_is_complete(d->matcher) && (token < 0 || !test_below(&seed, 4))) return RAMET_OK;
        if (token < 0)
            return rmt_fail(&d->err, RAMET_ERR_RANGE, "a dead end after %s", json_object_get_string(*answer));
        RMT_TRY(rmt_matcher_accept(d->matcher, token, &d->err));
        json_object_array_add(*answer, json_object_new_int(token));
    }
    json_object_put(*answer);
    *answer = NULL;
    return RAMET_OK;
}

/* ---- The other questions ---- */

static ramet_status take_text(driver *d, json_object *item, json_object **answer) {
    const char *text = json_object_get_string(item);
    ramet_status status = RAMET_OK;
    for (int i = 0; status == RAMET_OK && i < json_object_get_string_len(item); i++)
        status = rmt_matcher_accept(d->matcher, d->bytes[(uint8_t)text[i]], &d->err);
    *answer = json_object_new_boolean(status == RAMET_OK && rmt_matcher_is_complete(d->matcher));
    return status == RAMET_ERR_ARGUMENT ? RAMET_OK : status;
}

static ramet_status list_allowed(driver *d, json_object *item, json_object **answer) {
    RMT_TRY(take_all(d, item));
    RMT_TRY(fill_mask(d));
    *answer = json_object_new_array();
    for (ramet_token token = 0; (size_t)token < d->trie->token_count; token++)
        if (allows(d, token)) json_object_array_add(*answer, json_object_new_int(token));
    return RAMET_OK;
}

static ramet_status list_forced(driver *d, json_object *item, json_object **answer) {
    ramet_token forced[64];
    size_t count = 0;
    RMT_TRY(take_all(d, item));
    RMT_TRY(rmt_matcher_forced(d->matcher, forced, RMT_COUNT(forced), &count, &d->err));
    *answer = json_object_new_array();
    for (size_t i = 0; i < count; i++) json_object_array_add(*answer, json_object_new_int(forced[i]));
    return RAMET_OK;
}

static ramet_status time_masks(driver *d, json_object *item, json_object **answer) {
    *answer = json_object_new_array();
    for (size_t i = 0; i < json_object_array_length(item); i++) {
        double start = rmt_seconds();
        RMT_TRY(fill_mask(d));
        RMT_TRY(rmt_matcher_accept(d->matcher, token_at(item, i), &d->err));
        json_object_array_add(*answer, json_object_new_double((rmt_seconds() - start) * 1e6));
    }
    return RAMET_OK;
}

/* ---- Requests ---- */

static const struct {
    const char *name;
    ramet_status (*answer)(driver *d, json_object *item, json_object **answer);
} questions[] = {
    {"texts", take_text}, {"walks", walk}, {"masks", list_allowed}, {"forced", list_forced}, {"times", time_masks},
};

static ramet_status compile(driver *d, json_object *request, json_object *reply) {
    json_object *source = rmt_json_get(request, "source");
    ramet_grammar_free(d->grammar);
    ramet_grammar_kind kind = (ramet_grammar_kind)json_object_get_int(rmt_json_get(request, "kind"));
    double start = rmt_seconds();
    ramet_status status = ramet_grammar_compile(d->tokenizer, kind, json_object_get_string(source),
                                                (size_t)json_object_get_string_len(source), &d->grammar, &d->err);
    json_object_object_add(reply, "compile_time", json_object_new_double((rmt_seconds() - start) * 1e6));
    return status;
}

static ramet_status serve(driver *d, json_object *request, json_object *reply) {
    if (rmt_json_get(request, "kind")) RMT_TRY(compile(d, request, reply));
    d->check = json_object_get_boolean(rmt_json_get(request, "check"));
    bool continues = json_object_get_boolean(rmt_json_get(request, "continues"));
    for (size_t q = 0; q < RMT_COUNT(questions); q++) {
        json_object *items = rmt_json_get(request, questions[q].name), *answers = json_object_new_array();
        json_object_object_add(reply, questions[q].name, answers);
        for (size_t i = 0; items && i < json_object_array_length(items); i++) {
            RMT_TRY(rmt_matcher_create(d->grammar, continues, &d->matcher, &d->err));
            json_object *answer = NULL;
            ramet_status status = questions[q].answer(d, json_object_array_get_idx(items, i), &answer);
            json_object_array_add(answers, answer);
            rmt_matcher_free(d->matcher);
            RMT_TRY(status);
        }
    }
    return RAMET_OK;
}

static ramet_status start(driver *d, const char *folder) {
    RMT_TRY(rmt_chat_load(folder, &d->tokenizer, &d->err));
    RMT_TRY(rmt_trie_of(rmt_chat_tokenizer(d->tokenizer), &d->trie, &d->err));
    memset(d->bytes, -1, sizeof d->bytes);
    for (ramet_token token = 0; (size_t)token < d->trie->token_count; token++) {
        size_t size = 0;
        const char *bytes = rmt_trie_bytes(d->trie, token, &size);
        if (size == 1) d->bytes[(uint8_t)*bytes] = token;
    }
    return (d->mask = rmt_malloc(d->trie->words, sizeof *d->mask)) ? RAMET_OK : rmt_fail_memory(&d->err);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    driver d = {0};
    bool started = start(&d, argv[1]) == RAMET_OK;
    if (!started) fprintf(stderr, "%s\n", d.err.message);
    char *line = NULL;
    for (size_t capacity = 0; started && getline(&line, &capacity, stdin) > 0;) {
        json_object *request = json_tokener_parse(line), *reply = json_object_new_object();
        ramet_status status = serve(&d, request, reply);
        if (status != RAMET_OK) {
            json_object_object_add(reply, "status", json_object_new_string(ramet_status_name(status)));
            json_object_object_add(reply, "message", json_object_new_string(d.err.message));
        }
        puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
        fflush(stdout);
        json_object_put(request);
        json_object_put(reply);
    }
    free(line);
    rmt_free(d.mask);
    ramet_grammar_free(d.grammar);
    ramet_tokenizer_close(d.tokenizer);
    return !started;
}
