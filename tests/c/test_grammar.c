/* The builder, and what a matcher promises of failures, caches and threads. Which texts a source allows is for
 * tests/python/test_grammar_*.py to show. */
#include "base/file.h"
#include "support/faults.h"
#include "support/test.h"
#include "text/grammar/builder.h"
#include "text/grammar/matcher.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* A token for each printable ASCII character, then these. Only the first is a control token. */
enum { CONTROL = '~' - ' ' + 1, AB, QUOTE_COMMA, CLOSE_TAG, TOKENS, WORDS = (TOKENS + 31) / 32 };

static ramet_error err;
static char folder[] = "/tmp/ramet-grammar-XXXXXX";
static char *path;
static ramet_tokenizer *tokenizer;

static int open_tokenizer(void **state) {
    (void)state;
    assert_non_null(mkdtemp(folder));
    FILE *file = fopen(path = rmt_path_join(folder, "tokenizer.json"), "w");
    CHECK(file, "%s", path);
    fprintf(file,
            "{\"decoder\":{\"type\":\"Fuse\"},\"added_tokens\":[{\"id\":%d,\"content\":\"<s>\",\"special\":true,"
            "\"normalized\":false,\"lstrip\":false,\"rstrip\":false,\"single_word\":false}],"
            "\"model\":{\"type\":\"BPE\",\"merges\":[],\"vocab\":{",
            CONTROL);
    for (int code = ' '; code <= '~'; code++) fprintf(file, "\"\\u%04x\":%d,", code, code - ' ');
    fprintf(file, "\"<s>\":%d,\"ab\":%d,\"\\\",\":%d,\"</t>x\":%d}}}", CONTROL, AB, QUOTE_COMMA, CLOSE_TAG);
    fclose(file);
    CHECK_OK(ramet_tokenizer_open(folder, &tokenizer, &err));
    return 0;
}

static int close_tokenizer(void **state) {
    (void)state;
    ramet_tokenizer_close(tokenizer);
    unlink(path);
    rmt_free(path);
    return rmdir(folder);
}

/* A newline stands for the control token. */
static ramet_token token_of(char character) { return character == '\n' ? CONTROL : character - ' '; }
static bool allows(const uint32_t *mask, ramet_token token) { return mask[token / 32] >> token % 32 & 1; }

static ramet_grammar *compiled(ramet_grammar_kind kind, const char *source) {
    ramet_grammar *grammar = NULL;
    CHECK_OK(ramet_grammar_compile(tokenizer, kind, source, strlen(source), &grammar, &err));
    return grammar;
}

static ramet_grammar *finished(rmt_builder *builder, rmt_rule root) {
    ramet_grammar *grammar = NULL;
    CHECK_OK(rmt_builder_finish(builder, root, &grammar, &err));
    return grammar;
}

/* NULL if the masks do not allow the text. */
static rmt_matcher *matcher_after(const ramet_grammar *grammar, const char *text) {
    rmt_matcher *matcher = NULL;
    CHECK_OK(rmt_matcher_create(grammar, false, &matcher, &err));
    for (uint32_t mask[WORDS]; *text; text++) {
        CHECK_OK(rmt_matcher_mask(matcher, mask, WORDS, &err));
        if (!allows(mask, token_of(*text))) return rmt_matcher_free(matcher), NULL;
        CHECK_OK(rmt_matcher_accept(matcher, token_of(*text), &err));
    }
    return matcher;
}

static bool matches(const ramet_grammar *grammar, const char *text) {
    rmt_matcher *matcher = matcher_after(grammar, text);
    bool complete = matcher && rmt_matcher_is_complete(matcher);
    rmt_matcher_free(matcher);
    return complete;
}

static bool may_follow(const ramet_grammar *grammar, const char *text, ramet_token token) {
    uint32_t mask[WORDS];
    rmt_matcher *matcher = matcher_after(grammar, text);
    CHECK_OK(rmt_matcher_mask(matcher, mask, WORDS, &err));
    rmt_matcher_free(matcher);
    return allows(mask, token);
}

/* ---- The builder ---- */

static rmt_builder *new_builder(void) {
    rmt_builder *builder = NULL;
    CHECK_OK(rmt_builder_create(tokenizer, &builder, &err));
    return builder;
}

TEST(free_text_can_avoid_strings_and_end_at_a_control_token) {
    rmt_builder *b = new_builder();
    rmt_rule text = rmt_rule_text_without(b, (const char *[]){"</t>", "aab"}, 2);
    ramet_grammar *grammar = finished(b, RMT_SEQUENCE(b, text, rmt_rule_token(b, CONTROL), rmt_rule_token(b, AB)));
    assert_true(matches(grammar, "\nab") && matches(grammar, "aa b</t<s>\nab"));
    assert_false(matches(grammar, "aaab\nab") || matches(grammar, "<s>ab") || matches(grammar, "\n\nab"));
    assert_false(may_follow(grammar, "", CLOSE_TAG) || may_follow(grammar, "a", AB));
    ramet_grammar_free(grammar);
}

TEST(a_grammar_becomes_a_rule_with_its_recursion_and_its_control_tokens) {
    ramet_grammar *inner = compiled(RAMET_GRAMMAR_GBNF, "root ::= root \"(\" root \")\" | <s> | \"\"");
    rmt_builder *b = new_builder();
    rmt_rule object = rmt_rule_json_object(b), item = RMT_CHOICE(b, object, rmt_rule_grammar(b, inner));
    ramet_grammar_free(inner);
    item = RMT_SEQUENCE(b, item, rmt_rule_text(b, ";", 1), rmt_rule_space(b));
    ramet_grammar *grammar = finished(b, rmt_rule_repeat(b, item, 2, 3));
    assert_true(matches(grammar, "(\n())(); {\"a\":[{}]};;"));
    assert_false(matches(grammar, "();") || matches(grammar, ";;;;") || matches(grammar, "[];;"));
    ramet_grammar_free(grammar);
}

TEST(a_builder_reports_its_first_failure) {
    rmt_builder *b = new_builder();
    rmt_rule rule = rmt_rule_text(b, "\xFF", 1);
    CHECK_FAILS(rmt_builder_status(b, &err), RAMET_ERR_FORMAT, "UTF-8");
    rule = RMT_CHOICE(b, rule, rmt_rule_token(b, -1), rmt_rule_json_object(b), rmt_rule_regex(b, ".", 1));
    ramet_grammar *grammar = NULL;
    CHECK_FAILS(rmt_builder_finish(b, rule, &grammar, &err), RAMET_ERR_FORMAT, "UTF-8");
    assert_null(grammar);
}

TEST(bad_arguments_are_named) {
    ramet_grammar *grammar = NULL;
    CHECK_FAILS(ramet_grammar_compile(NULL, RAMET_GRAMMAR_JSON, NULL, 0, &grammar, &err), RAMET_ERR_ARGUMENT,
                "tokenizer");
    CHECK_FAILS(ramet_grammar_compile(tokenizer, RAMET_GRAMMAR_REGEX, NULL, 1, &grammar, &err), RAMET_ERR_ARGUMENT,
                "source");
    CHECK_FAILS(ramet_grammar_compile(tokenizer, (ramet_grammar_kind)9, "", 0, &grammar, &err), RAMET_ERR_ARGUMENT,
                "9");
    CHECK_FAILS(ramet_grammar_compile(tokenizer, RAMET_GRAMMAR_GBNF, "#\xE9", 2, &grammar, &err), RAMET_ERR_FORMAT,
                "UTF-8");
}

/* ---- Matchers ---- */

TEST(trying_and_refusing_leave_a_matcher_where_it_was) {
    ramet_grammar *grammar = compiled(RAMET_GRAMMAR_REGEX, "(ab)+c");
    rmt_matcher *matcher = matcher_after(grammar, "ab");
    size_t allowed = 0;
    CHECK_OK(rmt_matcher_try(matcher, (ramet_token[]){AB, token_of('c'), AB}, 3, &allowed, &err));
    assert_int_equal(allowed, 2);
    const ramet_token refused[] = {token_of('b'), CONTROL, -1, TOKENS};
    for (size_t i = 0; i < RMT_COUNT(refused); i++)
        CHECK_FAILS(rmt_matcher_accept(matcher, refused[i], &err), RAMET_ERR_ARGUMENT, "does not allow");
    CHECK_OK(rmt_matcher_accept(matcher, token_of('c'), &err));
    assert_true(rmt_matcher_is_complete(matcher));
    rmt_matcher_free(matcher);
    ramet_grammar_free(grammar);
}

TEST(a_mask_may_be_longer_or_shorter_than_the_vocabulary) {
    ramet_grammar *grammar = compiled(RAMET_GRAMMAR_REGEX, ".*");
    rmt_matcher *matcher = matcher_after(grammar, "");
    uint32_t mask[WORDS + 1] = {0, 7, 7, 7, 7};
    CHECK_OK(rmt_matcher_mask(matcher, mask, 1, &err));
    assert_true(mask[0] == UINT32_MAX && mask[1] == 7);
    CHECK_OK(rmt_matcher_mask(matcher, mask, WORDS + 1, &err));
    for (ramet_token token = 0; token < 32 * (WORDS + 1); token++)
        CHECK(allows(mask, token) == (token < TOKENS && token != CONTROL), "token %d", token);
    rmt_matcher_free(matcher);
    ramet_grammar_free(grammar);
}

/* Each character is a new state, so the caches fill and are dropped more than once. */
TEST(masks_stay_right_when_the_caches_are_dropped) {
    enum { LENGTH = 40000 };
    ramet_grammar *grammar = compiled(RAMET_GRAMMAR_REGEX, "[ab]{40000}c");
    rmt_matcher *matcher = matcher_after(grammar, "");
    uint32_t mask[WORDS];
    for (size_t count = 0; count <= LENGTH; count++) {
        CHECK_OK(rmt_matcher_mask(matcher, mask, WORDS, &err));
        CHECK(allows(mask, AB) == (count + 2 <= LENGTH) && allows(mask, token_of('c')) == (count == LENGTH), "%zu",
              count);
        CHECK_OK(rmt_matcher_accept(matcher, token_of(count < LENGTH ? 'a' : 'c'), &err));
    }
    assert_true(rmt_matcher_is_complete(matcher));
    rmt_matcher_free(matcher);
    ramet_grammar_free(grammar);
}

static void *match_json(void *grammar) {
    static const char text[] = "{\"a\": [1.5, \"\\u00e9\", {}]}";
    rmt_matcher *matcher = NULL;
    bool ok = rmt_matcher_create(grammar, false, &matcher, NULL) == RAMET_OK;
    uint32_t mask[WORDS];
    for (const char *at = text; ok && *at; at++)
        ok = rmt_matcher_mask(matcher, mask, WORDS, NULL) == RAMET_OK && allows(mask, token_of(*at)) &&
             rmt_matcher_accept(matcher, token_of(*at), NULL) == RAMET_OK;
    rmt_matcher_free(matcher);
    return ok ? grammar : NULL;
}

TEST(threads_share_a_grammar) {
    ramet_grammar *grammar = compiled(RAMET_GRAMMAR_JSON, "");
    pthread_t threads[4];
    for (size_t i = 0; i < RMT_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, match_json, grammar), 0);
    for (size_t i = 0; i < RMT_COUNT(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_ptr_equal(result, grammar);
    }
    ramet_grammar_free(grammar);
}

/* ---- Running out of memory ---- */

static const struct {
    ramet_grammar_kind kind;
    const char *source, *text;
} samples[] = {
    {RAMET_GRAMMAR_SCHEMA,
     "{\"properties\":{\"name\":{\"pattern\":\"^(?!b)\\\\w+$\",\"maxLength\":3},\"n\":{\"minimum\":0.5,\"multipleOf\":"
     "3},"
     "\"more\":{\"oneOf\":[{\"enum\":[1,\"a\"]},{\"type\":\"array\",\"items\":{\"$ref\":\"#\"}}]}},\"required\":["
     "\"name\"]}",
     "{\"name\":\"ab\",\"n\":12,\"more\":[1],\"x\":\"\\n\"}"},
    {RAMET_GRAMMAR_GBNF, "root ::= root \"+\" item | item  item ::= [^+a-z]+ | <s> \"abc\"", "12+\nabc+3"},
    {RAMET_GRAMMAR_CHOICES, "[\"abc\",\"abd\"]", "abd"},
};

/* Says whether the call must be made again. */
static bool ran_out(ramet_status status) {
    CHECK(status == RAMET_OK || status == RAMET_ERR_MEMORY, "%s", err.message);
    return status != RAMET_OK;
}

/* One allocation fails, and its call is repeated. Gives a hash of all that the matcher said. */
static uint64_t follow_sample(size_t index) {
    ramet_grammar *grammar = NULL;
    rmt_matcher *matcher = NULL;
    const char *source = samples[index].source;
    while (ran_out(ramet_grammar_compile(tokenizer, samples[index].kind, source, strlen(source), &grammar, &err))) {}
    while (ran_out(rmt_matcher_create(grammar, false, &matcher, &err))) {}
    uint64_t hash = 0;
    for (const char *at = samples[index].text; *at; at++) {
        uint32_t mask[WORDS];
        ramet_token forced[8];
        size_t count = 0;
        while (ran_out(rmt_matcher_mask(matcher, mask, WORDS, &err))) {}
        while (ran_out(rmt_matcher_forced(matcher, forced, RMT_COUNT(forced), &count, &err))) {}
        while (ran_out(rmt_matcher_accept(matcher, token_of(*at), &err))) {}
        for (size_t i = 0; i < WORDS; i++) hash = hash * 1000003 + mask[i] + count;
    }
    assert_true(rmt_matcher_is_complete(matcher));
    rmt_matcher_free(matcher);
    ramet_grammar_free(grammar);
    return hash;
}

TEST(a_failed_allocation_changes_no_later_answer) {
    for (size_t i = 0; i < RMT_COUNT(samples); i++) {
        uint64_t wanted = follow_sample(i);
        for (long n = 0;; n++) {
            test_fail_allocation(n);
            uint64_t hash = follow_sample(i);
            if (!test_allocation_failed()) break;
            CHECK(hash == wanted, "sample %zu, allocation %ld", i, n);
        }
    }
}

TEST(a_trie_that_could_not_be_built_is_built_next_time) {
    ramet_tokenizer *fresh = NULL;
    CHECK_OK(ramet_tokenizer_open(folder, &fresh, &err));
    ramet_grammar *grammar = NULL;
    long failures = 0;
    for (; !grammar; failures++) {
        test_fail_allocation(failures);
        bool failed = ran_out(ramet_grammar_compile(fresh, RAMET_GRAMMAR_REGEX, "ab", 2, &grammar, &err));
        assert_int_equal(failed, test_allocation_failed());
    }
    assert_true(failures > 10 && may_follow(grammar, "", AB));
    rmt_builder *b = new_builder();
    rmt_rule_grammar(b, grammar);
    CHECK_FAILS(rmt_builder_status(b, &err), RAMET_ERR_ARGUMENT, "another tokenizer");
    rmt_builder_free(b);
    ramet_grammar_free(grammar);
    ramet_tokenizer_close(fresh);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(free_text_can_avoid_strings_and_end_at_a_control_token),
        cmocka_unit_test(a_grammar_becomes_a_rule_with_its_recursion_and_its_control_tokens),
        cmocka_unit_test(a_builder_reports_its_first_failure),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(trying_and_refusing_leave_a_matcher_where_it_was),
        cmocka_unit_test(a_mask_may_be_longer_or_shorter_than_the_vocabulary),
        cmocka_unit_test(masks_stay_right_when_the_caches_are_dropped),
        cmocka_unit_test(threads_share_a_grammar),
        cmocka_unit_test(a_failed_allocation_changes_no_later_answer),
        cmocka_unit_test(a_trie_that_could_not_be_built_is_built_next_time),
    };
    return cmocka_run_group_tests(tests, open_tokenizer, close_tokenizer);
}
