#include "text/parts/scanner.h"

#include <string.h>
#include <xxhash.h>

static const char any_space[] = " \t\r\n", line_breaks[] = "\r\n";

static void enter(rmt_answer_scanner *scanner, rmt_scanner_state state, const char *padding) {
    scanner->state = state;
    scanner->fresh = true;
    scanner->padding = padding;
}

rmt_answer_scanner rmt_answer_scan_start(const rmt_syntax *syntax, rmt_parts *parts, uint64_t id_seed) {
    rmt_answer_scanner scanner = {.syntax = syntax, .parts = parts, .id_seed = id_seed};
    if (syntax->starts_in_reasoning) enter(&scanner, RMT_IN_REASONING, any_space);
    else enter(&scanner, RMT_IN_TEXT, "");
    return scanner;
}

/* ---- Calls ---- */

static rmt_match read_arguments(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    rmt_match match = rmt_arguments_read(&scanner->arguments, cursor);
    if (match == RMT_MORE) return RMT_MORE;
    if (match == RMT_YES) rmt_parts_end_call(scanner->parts);
    if (scanner->syntax->one_call) rmt_parts_end(scanner->parts);
    char slot = *scanner->arguments.head.slot;
    scanner->state = slot == RMT_SLOT_OBJECT || slot == RMT_SLOT_LIST ? RMT_IN_OBJECT : RMT_IN_CLOSE;
    return RMT_YES;
}

/* Arguments that were held may also be null, or a string of JSON. The head borrows from *decoded. */
static bool unwrap_held(rmt_answer_scanner *scanner, rmt_call_head *head, json_object **decoded) {
    if (head->held_size == 4 && !memcmp(head->held, "null", 4)) head->held = "{}", head->held_size = 2;
    if (*head->held == '"') {
        scanner->parts->failed |= rmt_json_parse(head->held, head->held_size, decoded, NULL) == RAMET_ERR_MEMORY;
        if (!json_object_is_type(*decoded, json_type_string)) return false;
        head->held = json_object_get_string(*decoded);
        head->held_size = (size_t)json_object_get_string_len(*decoded);
    }
    return *head->held == '{';
}

static rmt_match begin_call(rmt_answer_scanner *scanner, rmt_call_head head) {
    json_object *decoded = NULL;
    bool is_call = !head.held || unwrap_held(scanner, &head, &decoded);
    if (is_call) {
        char id[RMT_ID_SIZE];
        uint64_t place = scanner->parts->list.count;
        rmt_call_id(&scanner->syntax->calls, XXH3_64bits_withSeed(&place, sizeof place, scanner->id_seed), id);
        rmt_parts_begin_call(scanner->parts, head.tool->name, id);
        scanner->arguments = (rmt_arguments){.style = &scanner->syntax->calls, .head = head, .parts = scanner->parts};
        scanner->state = RMT_IN_ARGUMENTS;
    }
    if (is_call && head.held &&
        read_arguments(scanner, &(rmt_cursor){head.held, head.held + head.held_size, true}) != RMT_YES)
        scanner->state = RMT_IN_OBJECT;
    json_object_put(decoded);
    return is_call ? RMT_YES : RMT_NO;
}

static rmt_match match_call(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    const rmt_syntax *syntax = scanner->syntax;
    bool in_text = scanner->state == RMT_IN_TEXT, leads = in_text && scanner->fresh;
    if (!syntax->tools.count || (in_text && syntax->text_is_bound && !leads)) return RMT_NO;
    for (size_t i = 0; i < rmt_pattern_count(&syntax->calls); i++) {
        if (!leads && !rmt_starts_marker(*syntax->calls.patterns[i])) continue;
        rmt_cursor after = *cursor;
        rmt_call_head head = {0};
        rmt_match match = rmt_match_head(&after, syntax, syntax->calls.patterns[i], &head);
        if (match == RMT_YES) match = begin_call(scanner, head);
        if (match == RMT_NO) continue;
        *cursor = after;
        return match;
    }
    return RMT_NO;
}

/* A call stands even if the model forgets a bracket or a tag after its arguments. One that it is cut off inside is
 * dropped, by waiting for more that never comes. */
static rmt_match read_object_end(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    rmt_cursor after = {cursor->at, cursor->end, .last = false};
    rmt_match match = rmt_match_object_end(&after);
    if (match == RMT_MORE) return RMT_MORE;
    if (match == RMT_YES) cursor->at = after.at;
    scanner->state = *scanner->arguments.head.slot == RMT_SLOT_LIST ? RMT_IN_LIST : RMT_IN_CLOSE;
    return RMT_YES;
}

static rmt_match read_close(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    rmt_cursor after = {cursor->at, cursor->end, .last = false};
    const char *slot = scanner->arguments.head.slot;
    rmt_match match = rmt_match_literal(&after, *slot == RMT_SLOT_LIST ? " ]" : slot + 1);
    if (match == RMT_MORE) return RMT_MORE;
    if (match == RMT_YES) cursor->at = after.at;
    enter(scanner, RMT_IN_TEXT, any_space);
    return RMT_YES;
}

static rmt_match read_list(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    rmt_cursor after = *cursor;
    rmt_call_head head = {.slot = scanner->arguments.head.slot};
    rmt_match match = rmt_match_next_head(&after, scanner->syntax, &head);
    if (match == RMT_MORE) return RMT_MORE;
    if (match == RMT_YES && begin_call(scanner, head) == RMT_YES) *cursor = after;
    else scanner->state = RMT_IN_CLOSE;
    return RMT_YES;
}

/* ---- Text and reasoning ---- */

static rmt_match match_marker(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    const rmt_reasoning_style *style = &scanner->syntax->reasoning;
    const struct {
        const char *marker;
        rmt_scanner_state state;
        const char *padding;
    } turns[] = {
        {scanner->fresh ? style->open : NULL, RMT_IN_REASONING, any_space},
        {scanner->state == RMT_IN_REASONING || style->next ? style->close : NULL, RMT_IN_TEXT, line_breaks},
        {style->next, RMT_IN_TEXT, any_space},
        {style->final, RMT_IN_TEXT, ""},
        {style->remark, RMT_IN_TEXT, ""},
    };
    for (size_t i = 0; i < RMT_COUNT(turns); i++) {
        rmt_cursor after = *cursor;
        rmt_match match = turns[i].marker ? rmt_match_literal(&after, turns[i].marker) : RMT_NO;
        if (match == RMT_NO) continue;
        if (match == RMT_YES) enter(scanner, turns[i].state, turns[i].padding);
        *cursor = after;
        return match;
    }
    return match_call(scanner, cursor);
}

/* Whether a marker could come, which would take the white space before it along. */
static bool expects_marker(const rmt_answer_scanner *scanner) {
    const rmt_syntax *syntax = scanner->syntax;
    return scanner->state == RMT_IN_REASONING || syntax->reasoning.next || (scanner->fresh && syntax->reasoning.open) ||
           (syntax->tools.count && (scanner->fresh || !syntax->text_is_bound));
}

/* Takes a marker, or else white space and the word after it. */
static rmt_match read_prose(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    ramet_part_kind kind = scanner->state == RMT_IN_TEXT ? RAMET_PART_TEXT : RAMET_PART_REASONING;
    while (scanner->fresh && cursor->at < cursor->end && *cursor->at && strchr(scanner->padding, *cursor->at))
        cursor->at++;
    rmt_cursor word = *cursor;
    rmt_skip_space(&word);
    if (word.at == word.end) {
        if (expects_marker(scanner) && (!word.last || kind == RAMET_PART_REASONING)) return RMT_MORE;
    } else if (scanner->fresh || rmt_starts_marker(*word.at)) {
        rmt_cursor after = word;
        rmt_match match = match_marker(scanner, &after);
        if (match == RMT_YES) *cursor = after;
        if (match != RMT_NO) return match;
    }
    bool is_stray = word.at < word.end && rmt_is_control(*word.at);
    if (word.at < word.end && !is_stray) {
        do word.at++;
        while (word.at < word.end && !rmt_is_space(*word.at) && !rmt_starts_marker(*word.at));
    }
    if (cursor->at == cursor->end) return RMT_MORE;
    rmt_parts_write(scanner->parts, kind, cursor->at, (size_t)(word.at - cursor->at));
    cursor->at = word.at + is_stray;
    scanner->fresh = false;
    return RMT_YES;
}

static rmt_match advance(rmt_answer_scanner *scanner, rmt_cursor *cursor) {
    switch (scanner->state) {
    case RMT_IN_ARGUMENTS: return read_arguments(scanner, cursor);
    case RMT_IN_OBJECT: return read_object_end(scanner, cursor);
    case RMT_IN_LIST: return read_list(scanner, cursor);
    case RMT_IN_CLOSE: return read_close(scanner, cursor);
    default: return read_prose(scanner, cursor);
    }
}

void rmt_answer_scan(rmt_answer_scanner *scanner, const char *text, size_t size, bool last) {
    rmt_cursor cursor = {text + scanner->at, text + size, last};
    while (!scanner->parts->ended && !scanner->parts->failed && advance(scanner, &cursor) == RMT_YES) continue;
    scanner->at = (size_t)(cursor.at - text);
    if (last) rmt_parts_end(scanner->parts);
}
