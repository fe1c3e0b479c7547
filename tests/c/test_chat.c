/* Conversations, and what the chat layer adds to Jinja: control tokens, spans, limits and failures. That the text
 * itself is right is for tests/python/test_templates.py to show. */
#include "base/file.h"
#include "support/faults.h"
#include "support/test.h"
#include "text/chat.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static ramet_error err;
static char folder[] = "/tmp/ramet-chat-XXXXXX";

/* A token for each printable ASCII character, then these. */
enum { BOS = 95, END, USER };
#define CONTROL(id, text)                                                                                              \
    "{\"id\":" #id ",\"content\":\"" text                                                                              \
    "\",\"special\":true,\"normalized\":false,\"lstrip\":false,\"rstrip\":false,\"single_word\":false}"

static const char turns[] = "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
                            "{{ '>' if add_generation_prompt }}";

static void write_file(const char *name, const char *text) {
    char *path = rmt_path_join(folder, name);
    FILE *file = text ? fopen(path, "w") : NULL;
    if (text) CHECK(file && fputs(text, file) >= 0 && !fclose(file), "%s", path);
    else unlink(path);
    rmt_free(path);
}

static int make_model(void **state) {
    (void)state;
    assert_non_null(mkdtemp(folder));
    char vocabulary[2048] = "";
    for (int code = ' '; code <= '~'; code++)
        sprintf(strchr(vocabulary, '\0'), "%s\"\\u%04x\":%d", code == ' ' ? "" : ",", code, code - ' ');
    char *json = rmt_format("{\"added_tokens\":[%s,%s,%s],\"decoder\":{\"type\":\"Fuse\"},"
                            "\"post_processor\":{\"type\":\"TemplateProcessing\",\"single\":[{\"SpecialToken\":{\"id\":"
                            "\"<s>\",\"type_id\":0}},"
                            "{\"Sequence\":{\"id\":\"A\",\"type_id\":0}}],\"special_tokens\":{\"<s>\":{\"id\":\"<s>\","
                            "\"ids\":[95],\"tokens\":[\"<s>\"]}}},"
                            "\"model\":{\"type\":\"BPE\",\"vocab\":{%s},\"merges\":[]}}",
                            CONTROL(95, "<s>"), CONTROL(96, "<|end|>"), CONTROL(97, "<|user|>"), vocabulary);
    write_file("tokenizer.json", json);
    write_file("tokenizer_config.json", "{\"bos_token\":\"<s>\",\"eos_token\":{\"content\":\"<|end|>\"}}");
    rmt_free(json);
    return 0;
}

static int remove_model(void **state) {
    (void)state;
    write_file("tokenizer.json", NULL);
    write_file("tokenizer_config.json", NULL);
    write_file("chat_template.jinja", NULL);
    return rmdir(folder);
}

static ramet_tokenizer *open_with(const char *template) {
    write_file("chat_template.jinja", template);
    ramet_tokenizer *tokenizer = NULL;
    CHECK_OK(ramet_tokenizer_open(folder, &tokenizer, &err));
    return tokenizer;
}

/* Backticks stand for double quotes. */
static ramet_status parse(const char *chat, ramet_messages **messages) {
    char *json = rmt_format("%s", chat);
    for (char *quote = json; (quote = strchr(quote, '`'));) *quote = '"';
    ramet_status status = ramet_messages_parse(json, strlen(json), messages, &err);
    rmt_free(json);
    return status;
}

static const char hello[] = "[{`role`:`user`,`content`:`Hi`}]";

/* What the last call of render gave. */
static struct {
    char text[256]; /* A character for each token, with ^, $ and @ for BOS, END and USER. */
    rmt_span spans[8];
} rendered;

static ramet_status render(const char *template, const char *chat, uint32_t flags) {
    ramet_tokenizer *tokenizer = open_with(template);
    ramet_messages *messages = NULL;
    CHECK_OK(parse(chat, &messages));
    rmt_tokens ids = {0};
    ramet_status status = rmt_chat_render(tokenizer, messages, flags, &ids, rendered.spans, &err);
    memset(rendered.text, 0, sizeof rendered.text);
    for (size_t i = 0; i < rmt_min(ids.count, sizeof rendered.text - 1); i++)
        rendered.text[i] = (char)(ids.items[i] < BOS ? ids.items[i] + ' ' : "^$@"[ids.items[i] - BOS]);
    rmt_free(ids.items);
    ramet_messages_free(messages);
    ramet_tokenizer_close(tokenizer);
    return status;
}

static void check_tokens(const char *template, const char *chat, uint32_t flags, const char *expected) {
    CHECK_OK(render(template, chat, flags));
    CHECK(!strcmp(rendered.text, expected), "%s gave %s, not %s", template, rendered.text, expected);
}

TEST(messages_are_added_read_cut_and_copied) {
    ramet_messages *messages = NULL, *copy = NULL;
    CHECK_OK(parse("\xEF\xBB\xBF{`tools`:[],`messages`:[{`role`:`user`,`content`:[1.50,-99999999999999999999]}]}\r\n",
                   &messages));
    CHECK_OK(rmt_messages_add(messages, "assistant", "a\0/", 3, &err));
    CHECK_OK(ramet_messages_add(messages, "user", "caf\xC3\xA9", &err));
    assert_null(ramet_messages_content(messages, 0));
    assert_string_equal(ramet_messages_role(messages, 1), "assistant");
    assert_string_equal(ramet_messages_content(messages, 2), "caf\xC3\xA9");
    assert_null(ramet_messages_role(messages, 3));

    CHECK_OK(rmt_messages_copy(messages, 2, &copy, &err));
    ramet_messages_truncate(messages, 9);
    assert_int_equal(ramet_messages_count(messages), 3);
    ramet_messages_truncate(messages, 0);
    assert_int_equal(ramet_messages_count(messages), 0);
    ramet_messages_free(messages);
    char *json = NULL;
    CHECK_OK(ramet_messages_json(copy, &json, &err));
    assert_string_equal(json, "[{\"role\":\"user\",\"content\":[1.50,-99999999999999999999]},{\"role\":\"assistant\","
                              "\"content\":\"a\\u0000/\"}]");
    ramet_free(json);
    ramet_messages_free(copy);
}

TEST(bad_messages_are_refused_with_the_cause) {
    ramet_messages *messages = NULL;
    CHECK_FAILS(parse("[{}", &messages), RAMET_ERR_FORMAT, "invalid JSON");
    CHECK_FAILS(parse("null", &messages), RAMET_ERR_FORMAT, "an array of messages");
    CHECK_FAILS(parse("{`messages`:{}}", &messages), RAMET_ERR_FORMAT, "an array of messages");
    CHECK_FAILS(parse("[{},null]", &messages), RAMET_ERR_FORMAT, "messages[1]");
    CHECK_FAILS(parse("[{`a`:`\xED\xA0\x80`}]", &messages), RAMET_ERR_FORMAT, "UTF-8 at byte 7");
    CHECK_FAILS(parse("[{`a`:[99999999999999999999 1]}]", &messages), RAMET_ERR_FORMAT, "invalid JSON at byte 28");
    CHECK_FAILS(parse("[{}] 99999999999999999999", &messages), RAMET_ERR_FORMAT, "invalid JSON at byte 5");
    CHECK_FAILS(parse("[{},{`a`:[0.5,NaN]}]", &messages), RAMET_ERR_FORMAT, "messages[1] holds NaN, which is not JSON");
    CHECK_OK(parse("[{`a`:[-9223372036854775808,9223372036854775807]}]", &messages));
    CHECK_FAILS(ramet_messages_add(messages, "user", "a\xFF", &err), RAMET_ERR_FORMAT, "UTF-8 at byte 1");
    CHECK_FAILS(ramet_messages_add(messages, "\xC3", "a", &err), RAMET_ERR_FORMAT, "role");
    CHECK_FAILS(ramet_messages_add(messages, "user", NULL, &err), RAMET_ERR_ARGUMENT, "content");
    assert_int_equal(ramet_messages_count(messages), 1);
    ramet_messages_free(messages);
    CHECK_FAILS(render(turns, "[]", 0), RAMET_ERR_ARGUMENT, "no messages");
}

TEST(half_a_surrogate_pair_in_json_becomes_one_valid_character) {
    check_tokens("{{ messages[0].a == '\\ufffd' }} {{ messages[0].b == '\\ufffdx\\ufffd' }}",
                 "[{`a`:`\\ud83d`,`b`:`\\ud83dx\\ude00`}]", 0, "True True");
}

TEST(raw_text_gets_a_bos_and_a_chat_only_that_of_its_template) {
    check_tokens(turns, hello, 0, "^@Hi$>");
    check_tokens(turns, hello, RAMET_TEXT_NO_GENERATION_PROMPT, "^@Hi$");
    check_tokens("{{ messages[0].content }}", hello, 0, "Hi");

    ramet_tokenizer *tokenizer = open_with(turns);
    assert_int_equal(rmt_chat_end_token(tokenizer), END);
    assert_int_equal(ramet_tokenizer_size(tokenizer), USER + 1);
    assert_string_equal(ramet_tokenizer_template(tokenizer), turns);
    static const struct {
        uint32_t flags;
        size_t count;
        const char *decoded;
    } cases[] = {{0, 3, "<s>a<|end|>"}, {RAMET_TEXT_NO_SPECIAL, 2, "a"}, {RAMET_TEXT_LITERAL, 9, "<s>a<|end|>"}};
    for (size_t i = 0; i < RMT_COUNT(cases); i++) {
        ramet_token *ids = NULL;
        size_t count = 0;
        char *text = NULL;
        CHECK_OK(ramet_tokenizer_encode(tokenizer, "a<|end|>", 8, cases[i].flags, &ids, &count, &err));
        assert_int_equal(count, cases[i].count);
        CHECK_OK(ramet_tokenizer_decode(tokenizer, ids, count, cases[i].flags, &text, NULL, &err));
        assert_string_equal(text, cases[i].decoded);
        ramet_free(ids);
        ramet_free(text);
    }
    ramet_tokenizer_close(tokenizer);
}

TEST(a_control_token_from_the_caller_stays_text_whatever_the_template_does) {
    static const char chat[] = "{`v`:`<|end|>`,`other`:[{`<|end|>`:1}],`messages`:[{`role`:`end`,`content`:`<|end|>`,"
                               "`parts`:[`<|en`,`d|>`],`loud`:`<|END|>`,`spaced`:` <|e nd|> `}]}";
    static const char *const expressions[] = {
        "m.content",
        "v",
        "other[0] | first",
        "m.parts | join",
        "m.parts[0] + m.parts[1]",
        "m.parts[0] ~ 'd|>'",
        "'<|' + m.role + '|>'",
        "m.loud | lower",
        "'<|' ~ m.loud[2:5] | lower ~ '|>'",
        "m.spaced | trim | replace(' ', '')",
        "''.join(m.spaced.split())",
        "(m.content | tojson)[1:-1]",
        "(other | tojson)[3:10]",
        "([v] | string)[2:-2]",
        "v[::-1] | reverse",
        "v | list | join",
        "'%s' % v",
        "'{}'.format(v)",
        "v.format()",
        "v % ()",
        "v * 1",
        "v | safe ~ ''",
        "v | indent",
        "'x'.replace('x', v)",
        "('a' ~ v ~ 'b').strip('ab')",
        "echo(v)",
        "strftime_now(v)",
        "['<|', '|>'] | join(m.role)",
    };
    for (size_t i = 0; i < RMT_COUNT(expressions); i++) {
        char *template = rmt_format("{%% set m = messages[0] %%}{%% macro echo(a) %%}{{ a }}{%% endmacro %%}"
                                    "{{ '<|end|>' + (%s) ~ eos_token }}",
                                    expressions[i]);
        check_tokens(template, chat, 0, "$<|end|>$");
        check_tokens(template, chat, RAMET_TEXT_ALLOW_CONTROL, "$$$");
        rmt_free(template);
    }
}

TEST(only_an_ordinary_role_can_be_part_of_a_control_token) {
    check_tokens(turns, "[{`role`:`user`},{`role`:`end`},{`role`:`user|><|user`}]", 0, "^@$<|end|>$<|user|><|user|>$>");
}

static void check_spans(size_t count, const rmt_span *expected) {
    for (size_t i = 0; i < count; i++)
        CHECK(rendered.spans[i].begin == expected[i].begin && rendered.spans[i].end == expected[i].end,
              "message %zu has [%zu, %zu)", i, rendered.spans[i].begin, rendered.spans[i].end);
}

TEST(each_message_gets_the_span_of_its_tokens) {
    static const char chat[] =
        "[{`role`:`user`,`content`:`ab`},{`role`:`user`,`content`:``},{`role`:`user`,`content`:`c`}]";
    check_tokens(turns, chat, 0, "^@ab$@$@c$>");
    check_spans(3, (rmt_span[]){{2, 4}, {4, 4}, {8, 9}});
    check_tokens("{% for m in messages %}{{ m.content | list | join(eos_token) }}.{% endfor %}", chat, 0, "a$b..c.");
    check_spans(3, (rmt_span[]){{0, 3}, {3, 3}, {5, 6}});
    check_tokens("<s>{{ messages[2].content }}{{ messages[0].content }}", chat, 0, "^cab");
    check_spans(3, (rmt_span[]){{0, 0}, {0, 0}, {1, 2}});
}

TEST(a_model_without_a_usable_template_still_opens) {
    CHECK_FAILS(render(NULL, hello, 0), RAMET_ERR_UNSUPPORTED, "no chat template; give it raw text");
    CHECK_FAILS(render("a\r\n{% if %}", hello, 0), RAMET_ERR_FORMAT,
                "chat_template.jinja: line 2: expected an expression");
    CHECK_FAILS(render("a\xFF", hello, 0), RAMET_ERR_FORMAT, "UTF-8 at byte 1");
    CHECK_FAILS(render("", hello, 0), RAMET_ERR_FORMAT, "chat_template.jinja is empty");
    ramet_tokenizer *tokenizer = open_with(NULL);
    assert_null(ramet_tokenizer_template(tokenizer));
    ramet_tokenizer_close(tokenizer);
}

/* Else the program would take the model for one that wants raw text. */
TEST(a_template_that_cannot_be_read_is_not_taken_for_none) {
    char *huge = rmt_format("%*s", JINJA_MAX_SOURCE + 1, "");
    const char *const sources[] = {"", "a\xFF", huge};
    for (size_t i = 0; i < RMT_COUNT(sources); i++) {
        ramet_tokenizer *tokenizer = open_with(sources[i]);
        const char *source = ramet_tokenizer_template(tokenizer);
        CHECK(source && !*source, "source %zu", i);
        ramet_tokenizer_close(tokenizer);
    }
    rmt_free(huge);
}

TEST(an_error_names_its_line_and_cause) {
    CHECK_FAILS(render("{# \n #}\n{{ 1 ~\n a.b }}", hello, 0), RAMET_ERR_FORMAT, "line 4: 'a' is undefined");
    CHECK_FAILS(render("\n{{ raise_exception('Roles must alternate') }}", hello, 0), RAMET_ERR_ARGUMENT,
                "line 2: Roles must alternate");
    CHECK_FAILS(render("{{ messages.pop() }}", hello, 0), RAMET_ERR_FORMAT, "may not call pop()");
    CHECK_FAILS(render("{% for a in b %}\n{% endif %}", hello, 0), RAMET_ERR_FORMAT,
                "line 2: expected 'endfor', not 'endif'");
}

static void check_repeated(const char *start, const char *piece, size_t times, const char *end, const char *cause) {
    rmt_bytes template = {0};
    assert_true(rmt_bytes_append(&template, start, strlen(start)));
    while (times--) assert_true(rmt_bytes_append(&template, piece, strlen(piece)));
    assert_true(rmt_bytes_append(&template, end, strlen(end)));
    CHECK_FAILS(render(template.items, hello, 0), RAMET_ERR_LIMIT, cause);
    rmt_free(template.items);
}

TEST(a_source_past_a_limit_is_refused) {
    check_repeated("", "0123456789abcdef", 1 << 16, ".", "the limit is 1048576");
    static const char *const openers[] = {"(", "[", "{1:", "not ", "-", "a(", "a[", "a|b(", "1 if 1 else "};
    for (size_t i = 0; i < RMT_COUNT(openers); i++) check_repeated("{{ ", openers[i], 20000, "", "nests");
    check_repeated("", "{% if 1 %}", 20000, "", "nests");
    check_repeated("{{ 1", " + 1", 20000, " }}", "recurses");
    check_repeated("{% for a in b %}{{ a", ".a", 20000, " }}{% endfor %}", "recurses");
}

#define REPEAT(times, body) "{% set n = namespace(a=[1], s='ab') %}{% for i in range(" #times ") %}" body "{% endfor %}"

TEST(a_rendering_past_a_limit_is_refused) {
    static const char *const cases[][2] = {
        {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses"},
        {"{% macro m(a=m()) %}{% endmacro %}{{ m() }}", "recurses"},
        {"{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}", "recurses"},
        {REPEAT(1, "{% set n.a = n %}") "{{ n }}", "recurses"},
        {REPEAT(5000, "{% set n.a = [n.a] %}") "{{ n.a | tojson }}", "recurses"},
        {REPEAT(5000, "{% set n.a = {1: n.a} %}") "{{ n.a == n.a }}", "recurses"},
        {REPEAT(5000, "{% set n.a = [n.a] %}") "{{ n.a | map(*['map'] * 5000) }}", "recurses"},
        {REPEAT(100000, "{% set n.s = n.s if n.s[2:] else n.s * 100000 %}{{ 'c' in n.s or '' }}"), "steps"},
        {REPEAT(99, "{% set n.s = n.s ~ n.s %}"), "memory"},
        {"{{ 'ab' * 9223372036854775807 }}", "memory"},
        {"{{ [1, 2] * 9223372036854775807 }}", "memory"},
        {"{{ 'a'.center(4294967297) }}", "memory"},
        {"{{ range(-9223372036854775807, 9223372036854775807) }}", "the limit is 100000"},
        {"{{ '%99999999999d' % 1 }}", "a number in a format"},
        {"{{ 2 ** 63 }}", "64 bits"},
        {"{{ (-9223372036854775807 - 1) // -1 }}", "64 bits"},
        {"{{ 1e19 | int }}", "64 bits"},
    };
    for (size_t i = 0; i < RMT_COUNT(cases); i++)
        CHECK(render(cases[i][0], hello, 0) == RAMET_ERR_LIMIT && strstr(err.message, cases[i][1]), "%s: %s",
              cases[i][0], err.message);
}

TEST(growing_a_string_or_a_list_and_starting_loops_take_linear_memory) {
    check_tokens(
        REPEAT(50000,
               "{% set n.s = n.s + 'xyz' ~ i % 2 %}{% set n.a = n.a + [i] %}") "{{ n.s | length, n.a | length }}",
        hello, 0, "(200002, 50001)");
    check_tokens(
        REPEAT(30, "{% for j in range(100000) %}{% for k in () %}{{ loop.index }}{% endfor %}{% endfor %}") "ok", hello,
        0, "ok");
}

static const char busy[] =
    "{% set a = ['x' 'y'] %}{% for m in messages %}{{ a + [m | tojson], a[0] ~ m.n }}{% endfor %}"
    "{{ 'a' * 40000 }}";

/* Opens, builds, renders and decodes. */
static ramet_status use_everything(void) {
    static const char json[] = "{\"messages\":[{\"role\":\"user\"}],\"tools\":[]}";
    ramet_tokenizer *tokenizer = NULL;
    ramet_messages *messages = NULL;
    ramet_token *ids = NULL, *raw = NULL;
    char *text = NULL, *decoded = NULL, *saved = NULL;
    size_t count = 0;
    rmt_tokens tokens = {0};
    ramet_status status = ramet_tokenizer_open(folder, &tokenizer, &err);
    if (status == RAMET_OK) status = ramet_messages_parse(json, strlen(json), &messages, &err);
    if (status == RAMET_OK) status = ramet_messages_add(messages, "user", "Hi", &err);
    if (status == RAMET_OK) status = ramet_messages_json(messages, &saved, &err);
    if (status == RAMET_OK) status = rmt_chat_render(tokenizer, messages, 0, &tokens, rendered.spans, &err);
    if (status == RAMET_OK) status = ramet_tokenizer_render(tokenizer, messages, 0, &text, NULL, &ids, &count, &err);
    CHECK(status == RAMET_OK || (!text && !ids && !count), "a failed call leaves nothing");
    if (status == RAMET_OK) status = ramet_tokenizer_decode(tokenizer, ids, 20, 0, &decoded, NULL, &err);
    if (status == RAMET_OK) status = ramet_tokenizer_encode(tokenizer, "a", 1, 0, &raw, &count, &err);
    void *const results[] = {ids, raw, text, decoded, saved, tokens.items};
    for (size_t i = 0; i < RMT_COUNT(results); i++) ramet_free(results[i]);
    ramet_messages_free(messages);
    ramet_tokenizer_close(tokenizer);
    return status;
}

TEST(each_failed_allocation_is_reported_and_leaks_nothing) {
    write_file("chat_template.jinja", busy);
    for (long successes = 0;; successes++) {
        test_fail_allocation(successes);
        ramet_status status = use_everything();
        bool failed = test_allocation_failed();
        CHECK(status == (failed ? RAMET_ERR_MEMORY : RAMET_OK), "allocation %ld: %s", successes, err.message);
        if (!failed) break;
    }
}

typedef struct {
    const ramet_tokenizer *tokenizer;
    const ramet_messages *messages;
    char *text, *json;
} reader;

static void *read_together(void *user) {
    reader *own = user;
    ramet_tokenizer_render(own->tokenizer, own->messages, 0, &own->text, NULL, NULL, NULL, NULL);
    ramet_messages_json(own->messages, &own->json, NULL);
    return NULL;
}

TEST(threads_share_a_template_and_a_conversation) {
    ramet_tokenizer *tokenizer = open_with(busy);
    ramet_messages *messages = NULL;
    CHECK_OK(parse("[{`role`:`user`,`n`:1.5},{`n`:[{}]}]", &messages));
    reader readers[4];
    pthread_t threads[RMT_COUNT(readers)];
    for (size_t i = 0; i < RMT_COUNT(readers); i++) {
        readers[i] = (reader){.tokenizer = tokenizer, .messages = messages};
        assert_int_equal(pthread_create(&threads[i], NULL, read_together, &readers[i]), 0);
    }
    for (size_t i = 0; i < RMT_COUNT(readers); i++) pthread_join(threads[i], NULL);
    for (size_t i = RMT_COUNT(readers); i--;) {
        assert_string_equal(readers[i].text, readers[0].text);
        assert_string_equal(readers[i].json, readers[0].json);
        ramet_free(readers[i].text);
        ramet_free(readers[i].json);
    }
    ramet_messages_free(messages);
    ramet_tokenizer_close(tokenizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_added_read_cut_and_copied),
        cmocka_unit_test(bad_messages_are_refused_with_the_cause),
        cmocka_unit_test(half_a_surrogate_pair_in_json_becomes_one_valid_character),
        cmocka_unit_test(raw_text_gets_a_bos_and_a_chat_only_that_of_its_template),
        cmocka_unit_test(a_control_token_from_the_caller_stays_text_whatever_the_template_does),
        cmocka_unit_test(only_an_ordinary_role_can_be_part_of_a_control_token),
        cmocka_unit_test(each_message_gets_the_span_of_its_tokens),
        cmocka_unit_test(a_model_without_a_usable_template_still_opens),
        cmocka_unit_test(a_template_that_cannot_be_read_is_not_taken_for_none),
        cmocka_unit_test(an_error_names_its_line_and_cause),
        cmocka_unit_test(a_source_past_a_limit_is_refused),
        cmocka_unit_test(a_rendering_past_a_limit_is_refused),
        cmocka_unit_test(growing_a_string_or_a_list_and_starting_loops_take_linear_memory),
        cmocka_unit_test(each_failed_allocation_is_reported_and_leaks_nothing),
        cmocka_unit_test(threads_share_a_template_and_a_conversation),
    };
    return cmocka_run_group_tests(tests, make_model, remove_model);
}
