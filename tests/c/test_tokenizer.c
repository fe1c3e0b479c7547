/* What `tokenizers` cannot judge: literal ranges, marks, streaming, damaged files and failed allocations. */
#include "support/faults.h"
#include "support/test.h"
#include "text/grammar/trie.h"
#include "text/tokenizer.h"

#include <stdio.h>
#include <unistd.h>

static ramet_error err;
static char path[] = "/tmp/ramet-tokenizer-XXXXXX";

/* The files below write JSON's double quotes as single ones. */
#define EMPTY_MODEL "'model': {'vocab': {'a': 0}, 'merges': []}"
#define WITH(part) "{" part ", " EMPTY_MODEL "}"
#define MODEL(fields) "{'model': {" fields "}}"

enum { UNKNOWN, BOS, EOS, MARK, A, B, AB, MARK_AB, LESS, S, MORE, LESS_S, E2, X82, AC, NUL, TOOL, END };

/* In the shape of Llama 2. Its merges can build <s>, and its normaliser can make <e> out of full-width letters. */
static const char sentence_piece[] =
    "{'added_tokens': [{'id': 1, 'content': '<s>', 'special': true}, {'id': 2, 'content': '</s>', 'special': true},"
    "  {'id': 16, 'content': 'tool', 'normalized': false, 'single_word': true, 'lstrip': true},"
    "  {'id': 17, 'content': '<e>', 'special': true, 'normalized': true}],"
    " 'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'NFKC'}, {'type': 'Lowercase'},"
    "  {'type': 'Replace', 'pattern': {'Regex': '-+'}, 'content': ''}]},"
    " 'pre_tokenizer': {'type': 'Metaspace', 'replacement': '▁', 'prepend_scheme': 'first'},"
    " 'post_processor': {'type': 'RobertaProcessing', 'cls': ['<s>', 1], 'sep': ['</s>', 2]},"
    " 'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Replace', 'pattern': {'String': '▁'}, 'content': ' '},"
    "  {'type': 'ByteFallback'}, {'type': 'Fuse'}, {'type': 'Strip', 'content': ' ', 'start': 1, 'stop': 0}]},"
    " 'model': {'type': 'BPE', 'unk_token': '<unk>', 'byte_fallback': true,"
    "  'vocab': {'<unk>': 0, '<s>': 1, '</s>': 2, '▁': 3, 'a': 4, 'b': 5, 'ab': 6, '▁ab': 7, '<': 8, 's': 9, '>': 10,"
    "   '<s': 11, '<0xE2>': 12, '<0x82>': 13, '<0xAC>': 14, '\\u0000': 15},"
    "  'merges': ['a b', ['▁', 'ab'], '< s', '<s >']}}";

/* Its map turns A into a. */
static const char unigram[] =
    "{'added_tokens': [{'id': 1, 'content': '<s>', 'special': true}], 'decoder': {'type': 'WordPiece'},"
    " 'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'BertNormalizer', 'lowercase': false},"
    "  {'type': 'Precompiled', 'precompiled_charsmap': 'DAAAAAAAAQBBDQAAAAAAgGEA'}]},"
    " 'model': {'unk_id': 0, 'vocab': [['?', 0], ['<s>', 0], ['<', -1.5], ['s>', -2e1], ['a', -1]]}}";

static const char wordpiece[] = "{'added_tokens': [{'id': 1, 'content': '<s>', 'special': true}],"
                                " 'model': {'type': 'WordPiece', 'vocab': {'[UNK]': 0, '<s>': 1, '<': 2, '##s>': 3}}}";

static void write_file(const char *json, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file, "%s", path);
    for (size_t i = 0; i < size; i++) fputc(json[i] == '\'' ? '"' : json[i], file);
    fclose(file);
}

static rmt_tokenizer *load(const char *json) {
    rmt_tokenizer *tokenizer = NULL;
    write_file(json, strlen(json));
    CHECK_OK(rmt_tokenizer_load(path, &tokenizer, &err));
    return tokenizer;
}

static void check_refused(const char *json, ramet_status status, const char *words) {
    rmt_tokenizer *tokenizer = NULL;
    write_file(json, strlen(json));
    CHECK(rmt_tokenizer_load(path, &tokenizer, &err) == status && strstr(err.message, words), "wanted '%s': %s", words,
          err.message);
    CHECK(!tokenizer && strstr(err.message, path), "%s", err.message);
}

static void append_times(rmt_bytes *bytes, const char *text, size_t times) {
    while (times--) assert_true(rmt_bytes_append(bytes, text, strlen(text)));
}

#define TEXT(literal) .text = (literal), .size = sizeof(literal) - 1
#define LITERAL(begin, end) .literal = &(rmt_span){(begin), (end)}, .literal_count = 1
#define IDS(...) (const ramet_token[]){__VA_ARGS__}, sizeof((ramet_token[]){__VA_ARGS__}) / sizeof(ramet_token)

static void check_ids(const rmt_tokenizer *tokenizer, rmt_encode_request request, const ramet_token *wanted,
                      size_t count) {
    rmt_tokens ids = {0};
    CHECK_OK(rmt_tokenizer_encode(tokenizer, &request, &ids, &err));
    CHECK(ids.count == count && memcmp(ids.items, wanted, count * sizeof *wanted) == 0, "'%s'", request.text);
    rmt_free(ids.items);
}

/* `wanted` has a | after what each id gives, and then what finishing does. */
static void check_stream(rmt_decoder *decoder, const char *wanted, const ramet_token *ids, size_t count) {
    rmt_bytes text = {0};
    for (size_t i = 0; i < count; i++) {
        CHECK_OK(rmt_decoder_push(decoder, ids[i], &text, &err));
        append_times(&text, "|", 1);
    }
    CHECK_OK(rmt_decoder_finish(decoder, &text, &err));
    assert_string_equal(text.items, wanted);
    rmt_free(text.items);
    rmt_decoder_free(decoder);
}

TEST(a_control_token_in_a_literal_range_stays_text) {
    rmt_tokenizer *t = load(sentence_piece);
    check_ids(t, (rmt_encode_request){TEXT("<s><s><s>")}, IDS(BOS, BOS, BOS));
    check_ids(t, (rmt_encode_request){TEXT("<s><s><s>"), LITERAL(3, 6)}, IDS(BOS, LESS_S, MORE, BOS));
    check_ids(t, (rmt_encode_request){TEXT("<s><s><s>"), LITERAL(5, 7)}, IDS(BOS, LESS_S, MORE, LESS_S, MORE));
    check_ids(t, (rmt_encode_request){TEXT("<s><s><s>"), LITERAL(4, 4)}, IDS(BOS, BOS, BOS));
    check_ids(t, (rmt_encode_request){TEXT("tool"), LITERAL(0, 4)}, IDS(TOOL));
    rmt_span two[] = {{3, 4}, {11, 12}};
    check_ids(t, (rmt_encode_request){TEXT("<s><s><s><s><s>"), .literal = two, .literal_count = 2},
              IDS(BOS, LESS_S, MORE, BOS, LESS_S, MORE, BOS));
    rmt_tokenizer_free(t);
}

TEST(a_literal_range_holds_through_the_normaliser) {
    rmt_tokenizer *t = load(sentence_piece);
    check_ids(t, (rmt_encode_request){TEXT("<e>＜Ｅ--＞<e>")}, IDS(END, END, END));
    check_ids(t, (rmt_encode_request){TEXT("<e>＜Ｅ--＞<e>"), LITERAL(3, 14)}, IDS(END, LESS, UNKNOWN, MORE, END));
    rmt_tokenizer_free(t);
}

TEST(a_literal_word_is_not_looked_up_as_a_control_token) {
    rmt_tokenizer *t = load("{'added_tokens': [{'id': 2, 'content': 'ab', 'special': true}],"
                            " 'model': {'vocab': {'a': 0, 'b': 1, 'ab': 2}, 'merges': [], 'ignore_merges': true}}");
    check_ids(t, (rmt_encode_request){TEXT("ab"), LITERAL(0, 2)}, IDS(0, 1));
    rmt_tokenizer_free(t);
    t = load(unigram);
    check_ids(t, (rmt_encode_request){TEXT("<s><s>A"), LITERAL(0, 3)}, IDS(2, 3, 1, 4));
    rmt_tokenizer_free(t);
    t = load(wordpiece);
    check_ids(t, (rmt_encode_request){TEXT("<s><s>"), LITERAL(0, 3)}, IDS(2, 3, 1));
    rmt_tokenizer_free(t);
}

TEST(marks_count_the_new_ids_that_start_before_them) {
    rmt_tokenizer *t = load(sentence_piece);
    size_t marks[] = {0, 1, 4, 4, 7, 10, 14, 17, 99}, wanted[] = {1, 2, 2, 2, 3, 4, 4, 7, 7};
    rmt_encode_request request = {TEXT("Ａb ab-- tool€"), .add_special = true, .marks = marks,
                                  .mark_count = RMT_COUNT(marks)};
    rmt_tokens ids = {0};
    assert_true(rmt_vector_push(&ids, 99));
    CHECK_OK(rmt_tokenizer_encode(t, &request, &ids, &err));
    ramet_token all[] = {99, BOS, MARK_AB, MARK_AB, TOOL, E2, X82, AC, EOS};
    assert_int_equal(ids.count, RMT_COUNT(all));
    assert_memory_equal(ids.items, all, sizeof all);
    assert_memory_equal(marks, wanted, sizeof wanted);
    rmt_free(ids.items);
    rmt_tokenizer_free(t);
}

TEST(text_may_hold_nul_but_must_be_utf8_and_within_the_limit) {
    rmt_tokenizer *t = load(sentence_piece);
    check_ids(t, (rmt_encode_request){TEXT("ab\0b")}, IDS(MARK_AB, NUL, B));
    check_ids(t, (rmt_encode_request){.add_special = true}, IDS(BOS, EOS));
    rmt_tokens ids = {0};
    CHECK_FAILS(rmt_tokenizer_encode(t, &(rmt_encode_request){TEXT("ab\xE2\x82")}, &ids, &err), RAMET_ERR_FORMAT,
                "byte 2");
    CHECK_FAILS(rmt_tokenizer_encode(t, &(rmt_encode_request){TEXT("\xED\xA0\x80")}, &ids, &err), RAMET_ERR_FORMAT,
                "byte 0");
    rmt_encode_request huge = {.text = "", .size = RMT_TOKENIZER_MAX_TEXT + 1};
    CHECK_FAILS(rmt_tokenizer_encode(t, &huge, &ids, &err), RAMET_ERR_LIMIT, "67108864");
    rmt_tokenizer_free(t);
}

TEST(a_character_split_across_tokens_is_held_until_whole) {
    rmt_tokenizer *t = load(sentence_piece);
    check_stream(rmt_decoder_create(t, false, false), "||€|a|", IDS(E2, X82, AC, A));
    check_stream(rmt_decoder_create(t, false, false), "||€|||\uFFFD\uFFFD", IDS(E2, X82, AC, E2, X82));
    check_stream(rmt_decoder_create(t, false, false), "|\uFFFDa|\uFFFD|", IDS(E2, A, AC));
    check_stream(rmt_decoder_create(t, true, false), "|||||€|", IDS(E2, BOS, -1, 1000, X82, AC));
    rmt_tokenizer_free(t);

    t = load("{'decoder': {'type': 'ByteLevel'}, 'model': {'vocab': {'aâ': 0, 'Ĥ': 1, '¬b': 2}, 'merges': []}}");
    check_stream(rmt_decoder_create(t, false, false), "a||€b|", IDS(0, 1, 2));
    check_stream(rmt_decoder_create(t, false, false), "a||\uFFFDa|\uFFFD", IDS(0, 1, 0));
    rmt_tokenizer_free(t);
}

TEST(only_the_start_of_a_text_loses_its_space) {
    rmt_tokenizer *t = load(sentence_piece);
    check_stream(rmt_decoder_create(t, true, false), "|ab| ab|", IDS(BOS, MARK_AB, MARK_AB));
    check_stream(rmt_decoder_create(t, true, true), " ab| ab|", IDS(MARK_AB, MARK_AB));
    rmt_tokenizer_free(t);

    t = load("{'decoder': {'type': 'Metaspace', 'replacement': '_'}, 'model': {'vocab': {'_a': 0}, 'merges': []}}");
    check_stream(rmt_decoder_create(t, false, false), "a| a|", IDS(0, 0));
    check_stream(rmt_decoder_create(t, false, true), " a| a|", IDS(0, 0));
    rmt_tokenizer_free(t);
}

TEST(a_text_that_continues_gets_no_space) {
    rmt_tokenizer *t = load(sentence_piece);
    assert_true(rmt_tokenizer_strips_space(t));
    check_ids(t, (rmt_encode_request){TEXT("ab ab"), .continues = true}, IDS(AB, MARK_AB));
    rmt_tokenizer_free(t);
}

TEST(a_token_gives_its_own_bytes_whole_characters_or_not) {
    static const struct {
        const char *file, *bytes[4];
    } cases[] = {
        {sentence_piece, {"<unk>", "<s>", "</s>", " "}},
        {"{'decoder': {'type': 'ByteFallback'}, 'model': {'vocab': {'<0xE2>': 0, 'a': 1, '<0x82>': 3}, 'merges': []}}",
         {"\xE2", "a", "", "\x82"}},
        {"{'decoder': {'type': 'ByteLevel'}, 'model': {'vocab': {'aâ': 0, 'Ĥ': 1, 'Ġb': 2}, 'merges': []}}",
         {"a\xE2", "\x82", " b", ""}},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++) {
        rmt_tokenizer *t = load(cases[i].file);
        rmt_decoder *decoder = rmt_decoder_create(t, false, false);
        for (ramet_token id = 3; id >= 0; id--) {
            rmt_bytes bytes = {0};
            CHECK_OK(rmt_decoder_token_bytes(decoder, id, &bytes, &err));
            assert_string_equal(bytes.items, cases[i].bytes[id]);
            rmt_free(bytes.items);
        }
        rmt_decoder_free(decoder);
        rmt_tokenizer_free(t);
    }
}

TEST(what_may_be_stripped_from_the_end_is_held_back) {
    rmt_tokenizer *t = load("{'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Fuse'},"
                            " {'type': 'Strip', 'content': '_', 'start': 0, 'stop': 2}]},"
                            " 'model': {'vocab': {'a': 0, '_': 1}, 'merges': []}}");
    check_stream(rmt_decoder_create(t, false, false), "a||_a|||_|", IDS(0, 1, 0, 1, 1, 1));
    rmt_tokenizer_free(t);
}

static uint64_t fingerprint_of(const char *json) {
    rmt_tokenizer *t = load(json);
    uint64_t fingerprint = rmt_tokenizer_fingerprint(t);
    rmt_tokenizer_free(t);
    return fingerprint;
}

TEST(the_fingerprint_follows_the_ids_and_not_the_layout) {
    uint64_t plain = fingerprint_of(MODEL("'vocab': {'a': 0, 'b': 1}, 'merges': []"));
    assert_int_equal(plain, 0x424F6847E227A546U); /* Session files hold it. */
    assert_int_equal(plain, fingerprint_of(MODEL("'merges': [], 'vocab': {'\\u0062': 1, 'a': 0}")));
    assert_int_equal(plain, fingerprint_of(WITH("'added_tokens': [{'id': 1, 'content': 'b'}]")));
    assert_int_not_equal(plain, fingerprint_of(MODEL("'vocab': {'a': 1, 'b': 0}, 'merges': []")));
    assert_int_not_equal(plain, fingerprint_of(MODEL("'vocab': {'a': 0, 'b': 2}, 'merges': []")));
}

TEST(added_tokens_count_as_vocabulary) {
    rmt_tokenizer *t = load(sentence_piece);
    assert_int_equal(rmt_tokenizer_size(t), END + 1);
    assert_int_equal(rmt_tokenizer_find(t, "<e>"), END);
    assert_int_equal(rmt_tokenizer_find(t, "▁ab"), MARK_AB);
    assert_int_equal(rmt_tokenizer_find(t, "ba"), -1);
    rmt_tokenizer_free(t);
}

TEST(a_damaged_file_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"", "invalid JSON"},
        {"[]", "no \"model\""},
        {"{" EMPTY_MODEL "} x", "trailing garbage"},
        {MODEL("'vocab': {}"), "\"merges\" list"},
        {MODEL("'vocab': {}, 'merges': {}"), "\"merges\" is not a list"},
        {MODEL("'vocab': {'a': -1}"), "'a' is not a count"},
        {MODEL("'vocab': {'a': 1.5}"), "'a' is not a count"},
        {MODEL("'vocab': {'a': 1e1}"), "'a' is not a count"},
        {MODEL("'vocab': {'a': [0]}"), "'a' is not a count"},
        {MODEL("'vocab': {'a': 18446744073709551616}"), "'a' is not a count"},
        {MODEL("'vocab': {'a': 0, 'b': 0}"), "two tokens have the id 0"},
        {MODEL("'vocab': {'a': 0, 'a': 1}"), "'a' is listed twice"},
        {MODEL("'vocab': {'\xC3': 0}"), "token 0 is not valid UTF-8"},
        {MODEL("'vocab': {'\\udc00': 0}"), "token 0 is not valid UTF-8"},
        {MODEL("'vocab': {'a': 0}, 'merges': ['a b']"), "merge 0 needs the token 'b'"},
        {MODEL("'vocab': {'a': 0}, 'merges': ['a a']"), "merge 0 needs the token 'aa'"},
        {MODEL("'merges': ['a']"), "not a pair"},
        {MODEL("'merges': [['a']]"), "not a pair"},
        {MODEL("'merges': [['a', 'a', 'a']]"), "not a pair"},
        {MODEL("'merges': [[['a', 'a']]]"), "not a pair"},
        {MODEL("'vocab': [['a']]"), "not a token and its score"},
        {MODEL("'vocab': [[0, 'a']]"), "not a token and its score"},
        {MODEL("'vocab': [['a', 0, 0]]"), "not a token and its score"},
        {MODEL("'vocab': ['a', 0]"), "not a token and its score"},
        {MODEL("'vocab': []"), "a Unigram model needs"},
        {MODEL("'vocab': {'a': 7}, 'vocab': [['b', 0]]"), "given twice"},
        {WITH("'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'CAAAAAAA'}"), "map is damaged"},
        {WITH("'added_tokens': [{'content': 'b'}]"), "added token 0: \"id\" is missing"},
        {WITH("'added_tokens': [null]"), "\"content\" is missing"},
        {WITH("'normalizer': 7"), "a normalizer has no \"type\""},
        {WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '('}}"), "Split: pattern '('"},
        {WITH("'pre_tokenizer': {'type': 'Metaspace', 'replacement': ''}"), "not one character"},
        {WITH("'post_processor': {'type': 'RobertaProcessing', 'cls': ['a', 0], 'sep': ['b', 1]}"), "the id 1"},
        {WITH("'post_processor': {'type': 'TemplateProcessing', 'single': [{}]}"), "none of its special tokens"},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++) check_refused(cases[i][0], RAMET_ERR_FORMAT, cases[i][1]);
}

TEST(what_is_not_supported_is_named) {
    static const char *const cases[][2] = {
        {MODEL("'type': 'WordLevel', 'vocab': {}"), "'WordLevel'"},
        {MODEL("'vocab': {}, 'merges': [], 'dropout': 0.1"), "dropout"},
        {WITH("'normalizer': {'type': 'Sequence', 'normalizers': [{'type': 'Nmt'}]}"), "normalizer 'Nmt'"},
        {WITH("'pre_tokenizer': {'type': 'Unicode\\nScripts'}"), "pre_tokenizer 'Unicode Scripts'"},
        {WITH("'pre_tokenizer': {'type': 'Punctuation', 'behavior': 'Odd'}"), "behavior 'Odd'"},
        {WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '(a)\\\\g<1>'}}"), "calling a group"},
        {WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '(?iL)a'}}"), "option (?L)"},
        {WITH("'post_processor': {'type': 'Other'}"), "post_processor 'Other'"},
        {WITH("'decoder': {'type': 'CTC'}"), "decoder 'CTC'"},
        {WITH("'decoder': {'type': 'Sequence', 'decoders': [{'type': 'Fuse'}, {'type': 'ByteLevel'}]}"), "after Fuse"},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++) check_refused(cases[i][0], RAMET_ERR_UNSUPPORTED, cases[i][1]);
}

TEST(a_file_past_a_limit_is_refused) {
    static const struct {
        const char *start, *repeated, *end;
        size_t times;
        const char *words;
    } cases[] = {
        {"{'model': {'vocab': {'a': 4194304", "", "", 0, "the limit is 4194303"},
        {"{'added_tokens': [{'id': 4000000000, 'content': 'b'}]", "", "", 0, "the limit is 4194303"},
        {"{'added_tokens': [{'id': 1, 'content': '", "b", "'}]", 1025, "the limit is 1024"},
        {"{'x': ", "[", "", 100000, "nested"},
        {"{'x': [", "{},", "0]", 600000, "objects and arrays"},
        {"{'normalizer': {'type': 'Sequence', 'normalizers': [", "{'type': 'StripAccents'},", "0]}", 65, "64 steps"},
        {"{'decoder': {'type': 'Sequence', 'decoders': [",
         "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaa'},", "0]}", 3, "16 times longer"},
        {"{'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '", "(", "'}}", 513, "the limit is 512"},
        {"{'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': 'a", "{1,2}", "'}}", 513, "the limit is 512"},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++) {
        rmt_bytes json = {0};
        append_times(&json, cases[i].start, 1);
        append_times(&json, cases[i].repeated, cases[i].times);
        append_times(&json, cases[i].end, 1);
        append_times(&json, ", " EMPTY_MODEL "}", 1);
        check_refused(json.items, RAMET_ERR_LIMIT, cases[i].words);
        rmt_free(json.items);
    }
}

static void check_encoding_fails(const char *json, ramet_status status, const char *words) {
    rmt_tokenizer *t = load(json);
    rmt_tokens ids = {0};
    rmt_encode_request request = {TEXT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab")};
    CHECK_FAILS(rmt_tokenizer_encode(t, &request, &ids, &err), status, words);
    assert_int_equal(ids.count, 0);
    rmt_free(ids.items);
    rmt_tokenizer_free(t);
}

TEST(a_file_that_cannot_encode_a_text_gives_an_error) {
#define GROW "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'}"
    check_encoding_fails(WITH("'normalizer': {'type': 'Sequence', 'normalizers': [" GROW "," GROW "," GROW "]}"),
                         RAMET_ERR_LIMIT, "grow");
    check_encoding_fails(WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '(a|aa)+(?=c)'}}"),
                         RAMET_ERR_LIMIT, "backtracks");
    /* No single search of this one is past the limit. */
    check_encoding_fails(WITH("'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '(?:a|a){0,15}(?=c)|.'}}"),
                         RAMET_ERR_LIMIT, "backtracks");
    check_encoding_fails(MODEL("'vocab': {'a': 0}, 'merges': [], 'unk_token': '?'"), RAMET_ERR_FORMAT, "unk_token '?'");
}

TEST(a_decoder_that_backtracks_too_much_says_so) {
    rmt_tokenizer *t = load("{'decoder': {'type': 'Replace', 'pattern': {'Regex': '(a|a)+(?=c)'}, 'content': ''},"
                            " 'model': {'vocab': {'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa': 0}, 'merges': []}}");
    rmt_decoder *decoder = rmt_decoder_create(t, false, false);
    rmt_bytes text = {0};
    CHECK_FAILS(rmt_decoder_push(decoder, 0, &text, &err), RAMET_ERR_LIMIT, "decoder: a pattern backtracks");
    CHECK_FAILS(rmt_trie_of(t, &(const rmt_trie *){NULL}, &err), RAMET_ERR_LIMIT, "decoder: a pattern backtracks");
    rmt_free(text.items);
    rmt_decoder_free(decoder);
    rmt_tokenizer_free(t);
}

TEST(a_vocabulary_with_too_much_text_for_a_grammar_is_refused) {
    rmt_bytes json = {0};
    append_times(&json,
                 "{'decoder': {'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaaaaaaaaaaaaaa'},"
                 " 'model': {'merges': [], 'vocab': {'b': 0",
                 1);
    for (int id = 1; id <= 17; id++) {
        char end[32];
        snprintf(end, sizeof end, "%d': %d", id, id);
        append_times(&json, ", '", 1);
        append_times(&json, "a", 65000);
        append_times(&json, end, 1);
    }
    append_times(&json, "}}}", 1);
    rmt_tokenizer *t = load(json.items);
    CHECK_FAILS(rmt_trie_of(t, &(const rmt_trie *){NULL}, &err), RAMET_ERR_LIMIT, "16777216 bytes");
    rmt_tokenizer_free(t);
    rmt_free(json.items);
}

/* Loads the file, encodes a text and decodes it. A failed encoding must change nothing. */
static ramet_status use_file(void) {
    rmt_tokenizer *t = NULL;
    RMT_TRY(rmt_tokenizer_load(path, &t, &err));
    size_t mark = 3;
    rmt_encode_request request = {TEXT("<s>Ab ab e\u0307\u0323 € tool<e> ababababababababab"), LITERAL(0, 1),
                                  .add_special = true, .marks = &mark, .mark_count = 1};
    rmt_tokens ids = {0};
    rmt_bytes text = {0};
    ramet_status status = rmt_tokenizer_encode(t, &request, &ids, &err);
    CHECK(status == RAMET_OK || (ids.count == 0 && mark == 3), "%s", err.message);
    rmt_decoder *decoder = rmt_decoder_create(t, false, false);
    if (!decoder) status = RAMET_ERR_MEMORY;
    for (size_t i = 0; status == RAMET_OK && i < ids.count; i++)
        status = rmt_decoder_push(decoder, ids.items[i], &text, &err);
    if (status == RAMET_OK) status = rmt_decoder_finish(decoder, &text, &err);
    rmt_decoder_free(decoder);
    rmt_free(text.items);
    rmt_free(ids.items);
    rmt_tokenizer_free(t);
    return status;
}

TEST(each_allocation_may_fail) {
    static const char *const files[] = {
        sentence_piece,
        unigram,
        wordpiece,
        "{'pre_tokenizer': {'type': 'ByteLevel'}, 'decoder': {'type': 'Sequence', 'decoders': ["
        " {'type': 'BPEDecoder', 'suffix': '$'}, {'type': 'ByteLevel'}]},"
        " 'model': {'vocab': {'a': 0, 'b$': 1, 'ab$': 2}, 'merges': ['a b$'], 'end_of_word_suffix': '$'}}",
    };
    for (size_t i = 0; i < RMT_COUNT(files); i++) {
        write_file(files[i], strlen(files[i]));
        for (long n = 0;; n++) {
            test_fail_allocation(n);
            ramet_status status = use_file();
            if (!test_allocation_failed()) {
                CHECK(status == RAMET_OK && n > 20, "after %ld allocations: %s", n, err.message);
                break;
            }
            CHECK(status == RAMET_ERR_MEMORY, "file %zu, allocation %ld: %s", i, n, err.message);
        }
    }
}

TEST(a_cut_or_altered_file_works_or_is_refused) {
    static const char bytes[] = "0179-ab{}[],:' \\\xFF";
    uint64_t seed = 1;
    size_t worked = 0;
    for (size_t at = 0; at < sizeof sentence_piece - 1; at++) {
        char altered[sizeof sentence_piece];
        memcpy(altered, sentence_piece, sizeof altered);
        write_file(altered, at);
        CHECK_FAILS(use_file(), RAMET_ERR_FORMAT, at ? "cut short" : "invalid JSON");
        altered[at] = bytes[test_below(&seed, sizeof bytes)];
        write_file(altered, sizeof altered - 1);
        ramet_status status = use_file();
        CHECK(status == RAMET_OK || status == RAMET_ERR_FORMAT || status == RAMET_ERR_UNSUPPORTED, "byte %zu: %s", at,
              err.message);
        worked += status == RAMET_OK;
    }
    CHECK(worked > 100, "only %zu altered files reached the encoder", worked);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_control_token_in_a_literal_range_stays_text),
        cmocka_unit_test(a_literal_range_holds_through_the_normaliser),
        cmocka_unit_test(a_literal_word_is_not_looked_up_as_a_control_token),
        cmocka_unit_test(marks_count_the_new_ids_that_start_before_them),
        cmocka_unit_test(text_may_hold_nul_but_must_be_utf8_and_within_the_limit),
        cmocka_unit_test(a_character_split_across_tokens_is_held_until_whole),
        cmocka_unit_test(only_the_start_of_a_text_loses_its_space),
        cmocka_unit_test(a_text_that_continues_gets_no_space),
        cmocka_unit_test(a_token_gives_its_own_bytes_whole_characters_or_not),
        cmocka_unit_test(what_may_be_stripped_from_the_end_is_held_back),
        cmocka_unit_test(the_fingerprint_follows_the_ids_and_not_the_layout),
        cmocka_unit_test(added_tokens_count_as_vocabulary),
        cmocka_unit_test(a_damaged_file_is_refused_with_its_cause),
        cmocka_unit_test(what_is_not_supported_is_named),
        cmocka_unit_test(a_file_past_a_limit_is_refused),
        cmocka_unit_test(a_file_that_cannot_encode_a_text_gives_an_error),
        cmocka_unit_test(a_decoder_that_backtracks_too_much_says_so),
        cmocka_unit_test(a_vocabulary_with_too_much_text_for_a_grammar_is_refused),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(a_cut_or_altered_file_works_or_is_refused),
    };
    if (close(mkstemp(path)) != 0) return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failures;
}
