/* The input's first byte chooses the styles and the mode of a turn, and the rest is what a model wrote in it. The parts
 * must be the same whether that comes whole or a character at a time. */
#include "base/file.h"
#include "fuzz.h"
#include "text/parts/scanner.h"
#include "text/utf8.h"

#include <string.h>

static rmt_tools tools(void) {
    static rmt_tools read;
    static rmt_arena arena;
    static ramet_messages *messages;
    if (messages) return read;
    rmt_file file;
    FUZZ_REQUIRE(rmt_file_map("chat.json", &file, NULL) == RAMET_OK);
    FUZZ_REQUIRE(ramet_messages_parse((const char *)file.data, file.size, &messages, NULL) == RAMET_OK);
    FUZZ_REQUIRE(rmt_tools_read(messages, &arena, &read, NULL) == RAMET_OK);
    rmt_file_close(&file);
    return read;
}

static rmt_parts scan(const rmt_syntax *syntax, const char *text, size_t size, bool in_pieces) {
    static const char *const stops[] = {"stop here"};
    rmt_parts parts = {0};
    FUZZ_REQUIRE(rmt_stop_create(stops, RMT_COUNT(stops), &parts.stops, NULL) == RAMET_OK);
    rmt_answer_scanner scanner = rmt_answer_scan_start(syntax, &parts, 0);
    for (size_t end = 0; in_pieces && end < size; end++)
        if ((text[end] & 0xC0) != 0x80) rmt_answer_scan(&scanner, text, end, false);
    rmt_answer_scan(&scanner, text, size, true);
    FUZZ_REQUIRE(parts.ended && !parts.failed);
    return parts;
}

/* Characters, and the bytes that stand for control tokens. */
static bool could_be_written(const char *text, size_t size) {
    for (size_t at = 0; (at += rmt_utf8_valid_size(text + at, size - at)) < size; at++)
        if (!rmt_is_control(text[at])) return false;
    return true;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    if (!size || !could_be_written((const char *)data + 1, size - 1)) return false;
    size_t mode = data[0] / rmt_call_style_count / rmt_reasoning_style_count;
    rmt_syntax syntax = {.calls = rmt_call_styles[data[0] % rmt_call_style_count],
                         .reasoning = rmt_reasoning_styles[data[0] / rmt_call_style_count % rmt_reasoning_style_count],
                         .tools = tools(),
                         .starts_in_reasoning = mode & 1,
                         .one_call = mode & 2,
                         .text_is_bound = mode & 4};
    rmt_parts whole = scan(&syntax, (const char *)data + 1, size - 1, false);
    rmt_parts cut = scan(&syntax, (const char *)data + 1, size - 1, true);
    FUZZ_REQUIRE(rmt_parts_count(&whole) == rmt_parts_count(&cut));
    bool has_call = false;
    for (size_t i = 0; i < rmt_parts_count(&whole); i++) {
        ramet_part one = rmt_parts_view(&whole, i, 0), other = rmt_parts_view(&cut, i, 0);
        FUZZ_REQUIRE(one.kind == other.kind && one.name == other.name && one.text_size == other.text_size);
        FUZZ_REQUIRE(!memcmp(one.text, other.text, one.text_size) && rmt_utf8_is_valid(one.text, one.text_size));
        FUZZ_REQUIRE(whole.list.items[i].whole == cut.list.items[i].whole);
        has_call |= whole.list.items[i].whole;
    }
    rmt_parts_free(&whole);
    rmt_parts_free(&cut);
    return has_call;
}
