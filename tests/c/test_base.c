#include "base/inside.h"
#include "base/json.h"
#include "support/faults.h"
#include "support/test.h"

static ramet_error err;

TEST(a_message_is_one_line_of_valid_text) {
    rmt_error_write(&err, "%s", "caf\xC3\xA9\n\x1B[2J\xFF");
    rmt_error_prefix(&err, "file %d", 1);
    assert_string_equal(err.message, "file 1: caf\xC3\xA9  [2J?");
}

TEST(options_of_an_older_or_newer_caller_are_read) {
    typedef struct {
        uint32_t struct_size, first;
        uint64_t second, unknown;
    } newer;
    newer ours = {16, 1, 2, 0};
    CHECK_OK(rmt_options_copy(&ours, 16, &(newer){8, 5, 6, 7}, &err));
    CHECK(ours.first == 5 && ours.second == 2, "a field that the caller lacks keeps its default");
    CHECK_OK(rmt_options_copy(&ours, 16, &(newer){24, 5, 6, 0}, &err));
    assert_int_equal(ours.second, 6);
    CHECK_FAILS(rmt_options_copy(&ours, 16, &(newer){24, 5, 6, 7}, &err), RAMET_ERR_UNSUPPORTED, "byte 16");
    CHECK_FAILS(rmt_options_copy(&ours, 16, &(newer){0}, &err), RAMET_ERR_ARGUMENT, "INIT");
}

TEST(a_size_that_overflows_is_refused) {
    assert_null(rmt_malloc(SIZE_MAX / 2, 4));
    assert_null(rmt_aligned(SIZE_MAX, 1));
    rmt_arena arena = {0};
    assert_null(rmt_arena_alloc(&arena, SIZE_MAX - 1, 1));
}

TEST(bytes_survive_a_failed_append) {
    static const char more[100];
    rmt_bytes bytes = {0};
    assert_true(rmt_bytes_append(&bytes, "abc", 3));
    test_fail_allocation(0);
    assert_false(rmt_bytes_append(&bytes, more, sizeof more));
    assert_true(test_allocation_failed());
    assert_string_equal(bytes.items, "abc");
    rmt_free(bytes.items);
}

TEST(a_name_cannot_climb_out_of_its_folder) {
    static const char *const inside[] = {"a", "a/b", "..a", "a../b", "./a"};
    static const char *const outside[] = {"", "/a", "..", "../a", "a/../../b", "a//.."};
    for (size_t i = 0; i < RMT_COUNT(inside); i++) CHECK(rmt_name_stays_inside(inside[i]), "%s", inside[i]);
    for (size_t i = 0; i < RMT_COUNT(outside); i++) CHECK(!rmt_name_stays_inside(outside[i]), "%s", outside[i]);
}

TEST(json_must_be_one_whole_value) {
    json_object *value = NULL;
    CHECK_OK(rmt_json_parse("12", 2, &value, &err));
    assert_int_equal(json_object_get_int(value), 12);
    json_object_put(value);
    CHECK_OK(rmt_json_parse("{}\r\n", 4, &value, &err));
    json_object_put(value);
    CHECK_FAILS(rmt_json_parse("{\"a\": 1", 7, &value, &err), RAMET_ERR_FORMAT, "byte 7");
    CHECK_FAILS(rmt_json_parse("{} x", 4, &value, &err), RAMET_ERR_FORMAT, "invalid JSON");
    CHECK_FAILS(rmt_json_parse("{}\0x", 4, &value, &err), RAMET_ERR_FORMAT, "invalid JSON");
    CHECK_FAILS(rmt_json_parse("", 0, &value, &err), RAMET_ERR_FORMAT, "invalid JSON");
}

/* "[ITEM,ITEM,...]" */
static ramet_status parse_list(const char *item, size_t count) {
    rmt_bytes text = {0};
    for (size_t i = 0; i < count; i++)
        assert_true(rmt_bytes_append(&text, i ? "," : "[", 1) && rmt_bytes_append(&text, item, strlen(item)));
    assert_true(rmt_bytes_append(&text, "]", 1));
    json_object *value = NULL;
    ramet_status status = rmt_json_parse(text.items, text.count, &value, &err);
    json_object_put(value);
    rmt_free(text.items);
    return status;
}

TEST(json_is_counted_before_it_takes_memory) {
    CHECK_FAILS(parse_list("{}", RMT_JSON_MAX_CONTAINERS), RAMET_ERR_LIMIT, "300001 JSON objects and arrays");
    CHECK_FAILS(parse_list("0", RMT_JSON_MAX_VALUES + 1), RAMET_ERR_LIMIT, "3000001 JSON values");
    CHECK_FAILS(parse_list("{'\"':[]}", RMT_JSON_MAX_CONTAINERS / 2), RAMET_ERR_LIMIT, "300001 JSON objects");
    CHECK_OK(parse_list("\"\\\"[[[[[[[[[[\"", RMT_JSON_MAX_CONTAINERS / 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_is_one_line_of_valid_text),
        cmocka_unit_test(options_of_an_older_or_newer_caller_are_read),
        cmocka_unit_test(a_size_that_overflows_is_refused),
        cmocka_unit_test(bytes_survive_a_failed_append),
        cmocka_unit_test(a_name_cannot_climb_out_of_its_folder),
        cmocka_unit_test(json_must_be_one_whole_value),
        cmocka_unit_test(json_is_counted_before_it_takes_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
