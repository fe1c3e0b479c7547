#include "base/memory.h"
#include "support/faults.h"
#include "support/test.h"
#include "text/stop.h"

static ramet_error err;

static rmt_stop_scanner *create(const char *const *stops, size_t count) {
    rmt_stop_scanner *scanner = NULL;
    CHECK_OK(rmt_stop_create(stops, count, &scanner, &err));
    return scanner;
}

static void check_scan(rmt_stop_scanner *scanner, const char *text, bool stopped, size_t safe) {
    size_t got = SIZE_MAX;
    CHECK(rmt_stop_scan(scanner, text, strlen(text), &got) == stopped && got == safe, "'%s' gave %zu", text, got);
}

TEST(a_stop_string_is_found_inside_a_token) {
    rmt_stop_scanner *scanner = create((const char *[]){"END"}, 1);
    check_scan(scanner, "one", false, 3);
    check_scan(scanner, "one, END, two", true, 5);
    check_scan(scanner, "one, END, two END", true, 5);
    rmt_stop_free(scanner);
}

TEST(the_start_of_a_stop_string_is_held_back_across_tokens) {
    rmt_stop_scanner *scanner = create((const char *[]){"\nUser:", "éé"}, 2);
    check_scan(scanner, "Hi\n", false, 2);
    check_scan(scanner, "Hi\nUse", false, 2);
    check_scan(scanner, "Hi\nUsed", false, 7);
    check_scan(scanner, "Hi\nUsedé", false, 7);
    check_scan(scanner, "Hi\nUsedéè\n\nU", false, 12);
    check_scan(scanner, "Hi\nUsedéè\n\nUser: x", true, 12);
    rmt_stop_free(scanner);
}

TEST(without_stop_strings_all_text_is_safe) {
    rmt_stop_scanner *scanner = create(NULL, 0);
    check_scan(scanner, "", false, 0);
    check_scan(scanner, "abc", false, 3);
    rmt_stop_free(scanner);
}

/* The definition, by brute force. */
static bool scan_slowly(const char *const *stops, size_t count, const char *text, size_t size, size_t *safe) {
    for (size_t end = 0; end <= size; end++)
        for (*safe = 0; *safe < end; ++*safe)
            for (size_t i = 0; i < count; i++)
                if (strlen(stops[i]) == end - *safe && memcmp(stops[i], text + *safe, end - *safe) == 0) return true;
    for (*safe = 0; *safe < size; ++*safe)
        for (size_t i = 0; i < count; i++)
            if (strlen(stops[i]) > size - *safe && memcmp(stops[i], text + *safe, size - *safe) == 0) return false;
    return false;
}

TEST(any_cut_of_any_text_gives_what_the_definition_does) {
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char stops[3][8] = {{0}}, text[40];
        const char *list[] = {stops[0], stops[1], stops[2]};
        for (size_t i = 0; i < RMT_COUNT(list); i++)
            for (size_t j = 0, size = 2 + test_below(&seed, 6); j < size; j++) stops[i][j] = "ab"[test_below(&seed, 2)];
        for (size_t i = 0; i < sizeof text; i++) text[i] = "aaabbb\0"[test_below(&seed, 7)];
        rmt_stop_scanner *scanner = create(list, RMT_COUNT(list));
        for (size_t size = 0; size <= sizeof text; size += test_below(&seed, 6)) {
            size_t safe = 0, wanted = 0;
            bool stopped = scan_slowly(list, RMT_COUNT(list), text, size, &wanted);
            CHECK(rmt_stop_scan(scanner, text, size, &safe) == stopped && safe == wanted, "round %d", round);
        }
        rmt_stop_free(scanner);
    }
}

TEST(bad_stop_strings_are_refused) {
    static char huge[RMT_STOP_MAX_BYTES + 1];
    memset(huge, 'a', RMT_STOP_MAX_BYTES);
    rmt_stop_scanner *scanner = NULL;
    CHECK_FAILS(rmt_stop_create(NULL, 1, &scanner, &err), RAMET_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(rmt_stop_create((const char *[]){"a", NULL}, 2, &scanner, &err), RAMET_ERR_ARGUMENT, "1 is NULL");
    CHECK_FAILS(rmt_stop_create((const char *[]){""}, 1, &scanner, &err), RAMET_ERR_ARGUMENT, "0 is empty");
    CHECK_FAILS(rmt_stop_create((const char *[]){"a\xC3"}, 1, &scanner, &err), RAMET_ERR_ARGUMENT, "UTF-8");
    CHECK_FAILS(rmt_stop_create((const char *[]){huge, "b"}, 2, &scanner, &err), RAMET_ERR_LIMIT, "1048576 bytes");
    CHECK_FAILS(rmt_stop_create((const char *[]){"a"}, RMT_STOP_MAX_COUNT + 1, &scanner, &err), RAMET_ERR_LIMIT,
                "4096");
    assert_null(scanner);
    rmt_stop_free(create((const char *[]){huge}, 1));
}

TEST(creating_survives_each_allocation_failing) {
    for (long n = 0;; n++) {
        rmt_stop_scanner *scanner = NULL;
        test_fail_allocation(n);
        ramet_status status = rmt_stop_create((const char *[]){"a long stop string", "another"}, 2, &scanner, &err);
        if (!test_allocation_failed()) {
            CHECK(status == RAMET_OK && n > 2, "after %ld allocations", n);
            rmt_stop_free(scanner);
            break;
        }
        CHECK(status == RAMET_ERR_MEMORY && !scanner, "allocation %ld", n);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stop_string_is_found_inside_a_token),
        cmocka_unit_test(the_start_of_a_stop_string_is_held_back_across_tokens),
        cmocka_unit_test(without_stop_strings_all_text_is_safe),
        cmocka_unit_test(any_cut_of_any_text_gives_what_the_definition_does),
        cmocka_unit_test(bad_stop_strings_are_refused),
        cmocka_unit_test(creating_survives_each_allocation_failing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
