/* Session files. Those that cross models or backends are in tests/python/test_session_files.py. */
#include "engine/sections.h"
#include "sessions/suite.h"

#include <stdio.h>

static ramet_session load(ramet_engine *engine, const char *name, uint32_t flags) {
    ramet_session loaded;
    CHECK_OK(ramet_session_load(engine, scratch_file(name), flags, NULL, &loaded, &err));
    return loaded;
}

/* Saves the first `length` tokens of a session that has computed `computed`. */
static void save_text(const char *name, size_t computed, size_t length, uint32_t flags) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, computed);
    expect_history(s, text, computed);
    CHECK_OK(ramet_session_replace(s, text, length, &err));
    CHECK_OK(ramet_session_save(s, scratch_file(name), flags, &err));
    close_engine(engine);
}

static rmt_bytes contents_of(const char *name) {
    rmt_file file;
    rmt_bytes bytes = {0};
    CHECK_OK(rmt_file_map(scratch_file(name), &file, &err));
    assert_true(rmt_bytes_append(&bytes, file.data, file.size));
    rmt_file_close(&file);
    return bytes;
}

static size_t cost_of_loading(size_t pages, const char *name, uint32_t flags, size_t length) {
    ramet_engine *engine = open_engine_of_pages(pages);
    size_t computed = expect_history(load(engine, name, flags), text, length);
    close_engine(engine);
    return computed;
}

TEST(a_loaded_session_computes_only_what_the_file_lacks) {
    save_text("whole", 100, 100, 0);
    assert_int_equal(cost_of_loading(8, "whole", 0, 100), 1);
    assert_int_equal(cost_of_loading(8, "whole", RAMET_FILE_NO_KV, 100), 100);
    save_text("ahead", 70, 100, 0);
    expect_cost(cost_of_loading(8, "ahead", 0, 100), 30);
    save_text("bare", 100, 100, RAMET_FILE_NO_KV);
    assert_int_equal(cost_of_loading(8, "bare", 0, 100), 100);
}

TEST(a_file_larger_than_the_budget_loads) {
    save_text("whole", 100, 100, 0);
    ramet_engine *engine = open_engine_of_pages(2);
    ramet_session s = load(engine, "whole", 0);
    assert_int_equal(length_of(s), 100);
    CHECK_OK(ramet_session_rewind_to(s, 60, &err));
    expect_cost(expect_history(s, text, 60), 1);
    close_engine(engine);
}

TEST(a_file_holds_nothing_of_tokens_that_were_rewound) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, text, 40);
    expect_history(s, text, 40);
    CHECK_OK(ramet_session_save(s, scratch_file("a"), 0, &err));
    CHECK_OK(ramet_session_append(s, text + 40, 20, &err));
    expect_history(s, text, 60);
    CHECK_OK(ramet_session_rewind_to(s, 40, &err));
    CHECK_OK(ramet_session_save(s, scratch_file("b"), 0, &err));
    close_engine(engine);
    rmt_bytes a = contents_of("a"), b = contents_of("b");
    CHECK(a.count == b.count && memcmp(a.items, b.items, a.count) == 0, "%zu and %zu bytes", a.count, b.count);
    rmt_free(a.items), rmt_free(b.items);
}

TEST(messages_metadata_and_checkpoints_outlive_a_save) {
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = session_with(engine, NULL, 0);
    ramet_messages *chat = messages_of("[{\"role\": \"user\", \"content\": \"Caf\xC3\xA9?\", \"name\": \"x\"}]"),
                   *kept = NULL;
    ramet_generate_options options = sampling(4);
    ramet_checkpoint mark;
    CHECK_OK(ramet_session_chat(s, chat, &options, NULL, &err));
    CHECK_OK(ramet_session_checkpoint(s, &mark, &err));
    CHECK_OK(ramet_session_set_metadata(s, "a\0b", 3, &err));
    CHECK_OK(ramet_session_save(s, scratch_file("un caf\xC3\xA9.ramet"), 0, &err));

    ramet_session loaded = load(engine, "un caf\xC3\xA9.ramet", 0);
    void *metadata = NULL;
    size_t size = 0;
    CHECK_OK(ramet_session_metadata(loaded, &metadata, &size, &err));
    CHECK(size == 3 && memcmp(metadata, "a\0b", 4) == 0, "%zu bytes", size);
    CHECK_OK(ramet_session_restore(loaded, mark, &err));
    CHECK_OK(ramet_session_rewind_by(loaded, 1, &err));
    CHECK_OK(ramet_session_messages(loaded, &kept, &err));
    char *json[2] = {0};
    CHECK_OK(ramet_messages_json(chat, &json[0], &err));
    CHECK_OK(ramet_messages_json(kept, &json[1], &err));
    assert_string_equal(json[0], json[1]);
    ramet_free(json[0]), ramet_free(json[1]), ramet_free(metadata);
    ramet_messages_free(chat), ramet_messages_free(kept);
    close_engine(engine);
}

static void expect_refused(ramet_engine *engine, const char *bytes, size_t size) {
    FILE *file = fopen(scratch_file("damaged"), "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
    ramet_session loaded;
    ramet_status status = ramet_session_load(engine, scratch_file("damaged"), 0, NULL, &loaded, &err);
    CHECK((status == RAMET_ERR_FORMAT || status == RAMET_ERR_UNSUPPORTED) && strstr(err.message, "/damaged: "), "%s",
          err.message);
}

TEST(any_cut_or_flipped_byte_is_an_error_that_names_the_file) {
    save_text("whole", 5, 5, 0);
    rmt_bytes bytes = contents_of("whole");
    ramet_engine *engine = open_engine_of_pages(8);
    for (size_t at = 0; at < bytes.count; at += at < 250 || at + 200 > bytes.count ? 1 : 97) {
        expect_refused(engine, bytes.items, at);
        bytes.items[at] ^= 0x10;
        expect_refused(engine, bytes.items, bytes.count);
        bytes.items[at] ^= 0x10;
    }
    expect_refused(engine, bytes.items, bytes.count + 1);
    assert_int_equal(engine->cache.live + engine->sessions.count, 0);
    rmt_free(bytes.items);
    close_engine(engine);
}

/* Writes the tokens of a saved session after another section. */
static void save_with_section(const char *name, const char *tag) {
    save_text("whole", 5, 5, 0);
    rmt_file file;
    rmt_section sections[] = {{tag, (const uint8_t *)"12345", 5}, {"tokens  ", NULL, 0}};
    CHECK_OK(rmt_file_map(scratch_file("whole"), &file, &err));
    CHECK_OK(rmt_sections_read(&file, &sections[1], 1, &err));
    rmt_section_writer writer;
    CHECK_OK(rmt_sections_create(&writer, scratch_file(name), &err));
    for (size_t i = 0; i < 2; i++) {
        rmt_section_begin(&writer, sections[i].tag, sections[i].size);
        rmt_section_put(&writer, sections[i].data, sections[i].size);
        rmt_section_end(&writer);
    }
    CHECK_OK(rmt_sections_finish(&writer, &err));
    rmt_file_close(&file);
}

TEST(a_section_from_a_later_release_is_skipped) {
    save_with_section("later", "future  ");
    assert_int_equal(cost_of_loading(8, "later", 0, 5), 5);
}

TEST(a_section_that_is_there_twice_and_an_unknown_flag_are_refused) {
    save_with_section("twice", "tokens  ");
    ramet_engine *engine = open_engine_of_pages(8);
    ramet_session s = load(engine, "whole", 0), other;
    CHECK_FAILS(ramet_session_load(engine, scratch_file("twice"), 0, NULL, &other, &err), RAMET_ERR_FORMAT, "twice");
    CHECK_FAILS(ramet_session_load(engine, scratch_file("whole"), 2, NULL, &other, &err), RAMET_ERR_ARGUMENT, "0x2");
    CHECK_FAILS(ramet_session_save(s, scratch_file("whole"), 2, &err), RAMET_ERR_ARGUMENT, "0x2");
    close_engine(engine);
}

int run_file_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_session_computes_only_what_the_file_lacks),
        cmocka_unit_test(a_file_larger_than_the_budget_loads),
        cmocka_unit_test(a_file_holds_nothing_of_tokens_that_were_rewound),
        cmocka_unit_test(messages_metadata_and_checkpoints_outlive_a_save),
        cmocka_unit_test(any_cut_or_flipped_byte_is_an_error_that_names_the_file),
        cmocka_unit_test(a_section_from_a_later_release_is_skipped),
        cmocka_unit_test(a_section_that_is_there_twice_and_an_unknown_flag_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
