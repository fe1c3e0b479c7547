#include "text/parts/match.h"

#include <string.h>

enum { MAX_ID = 64 };

typedef struct {
    const char *bytes;
    size_t size;
} span;

static rmt_match ran_out(const rmt_cursor *cursor) { return cursor->last ? RMT_NO : RMT_MORE; }

void rmt_skip_space(rmt_cursor *cursor) {
    while (cursor->at < cursor->end && rmt_is_space(*cursor->at)) cursor->at++;
}

rmt_match rmt_match_literal(rmt_cursor *cursor, const char *pattern) {
    for (; *pattern && !rmt_is_slot(*pattern); pattern++) {
        if (rmt_is_space(*pattern)) rmt_skip_space(cursor);
        if (cursor->at == cursor->end) return ran_out(cursor);
        if (!rmt_is_space(*pattern) && *cursor->at++ != *pattern) return RMT_NO;
    }
    return RMT_YES;
}

/* Whether one of two literals comes next. */
static rmt_match peek(rmt_cursor cursor, const char *one, const char *other) {
    rmt_cursor copy = cursor;
    rmt_match match = rmt_match_literal(&copy, one);
    return match == RMT_NO ? rmt_match_literal(&cursor, other) : match;
}

/* ---- JSON ---- */

bool rmt_json_step(rmt_json_walk *walk, char byte) {
    if (walk->in_string) {
        walk->in_string = walk->escaped || byte != '"';
        walk->escaped = !walk->escaped && byte == '\\';
    } else if (byte == '"') {
        walk->in_string = true;
    } else if (byte == '{' || byte == '[') {
        walk->depth++;
    } else if (byte == '}' || byte == ']') {
        if (!walk->depth) return false;
        walk->depth--;
    } else {
        return rmt_is_space(byte) || (byte && strchr(",:0123456789+-.Etruefalsn", byte));
    }
    return true;
}

/* A key or a value in an object. */
static rmt_match match_value(rmt_cursor *cursor, span *value) {
    rmt_skip_space(cursor);
    rmt_json_walk walk = {0};
    for (const char *start = cursor->at; cursor->at < cursor->end; cursor->at++) {
        char byte = *cursor->at;
        if (!walk.depth && !walk.in_string && (byte == ',' || byte == ':' || byte == '}' || rmt_is_space(byte))) {
            *value = (span){start, (size_t)(cursor->at - start)};
            return value->size ? RMT_YES : RMT_NO;
        }
        if (!rmt_json_step(&walk, byte)) return RMT_NO;
    }
    return ran_out(cursor);
}

static rmt_match match_key(rmt_cursor *cursor, span *key) {
    RMT_MATCH(match_value(cursor, key));
    return key->size && *key->bytes == '"' ? rmt_match_literal(cursor, " :") : RMT_NO;
}

static bool spells(span key, const char *word) {
    return key.size == strlen(word) + 2 && !memcmp(key.bytes + 1, word, key.size - 2);
}

/* A call is announced only once its arguments look like JSON, since it cannot become text after that. */
static rmt_match peek_arguments(rmt_cursor *cursor) {
    rmt_skip_space(cursor);
    return peek(*cursor, "{ \"", "{ }");
}

/* ---- Calls ---- */

static const rmt_tool *tool_named(const rmt_syntax *syntax, span value) {
    return *value.bytes == '"' ? rmt_tools_find(syntax->tools, value.bytes + 1, value.size - 2) : NULL;
}

/* Beside a caller's grammar, an object is its text unless it starts just as the turn's grammar writes a call. */
static rmt_match match_exact_object(rmt_cursor *cursor, const rmt_syntax *syntax, rmt_call_head *head) {
    span name = {0}, key = {0};
    RMT_MATCH(rmt_match_literal(cursor, " { \"name\" :"));
    RMT_MATCH(match_value(cursor, &name));
    if (!(head->tool = tool_named(syntax, name))) return RMT_NO;
    RMT_MATCH(rmt_match_literal(cursor, " ,"));
    RMT_MATCH(match_key(cursor, &key));
    return spells(key, syntax->calls.arguments_key) ? peek_arguments(cursor) : RMT_NO;
}

/* Without a marker before it, an object may well be the answer, which should not be held back for long. */
static rmt_match match_object(rmt_cursor *cursor, const rmt_syntax *syntax, bool marked, rmt_call_head *head) {
    if (!marked && syntax->text_is_bound) return match_exact_object(cursor, syntax, head);
    RMT_MATCH(rmt_match_literal(cursor, " {"));
    for (;;) {
        span key = {0}, value = {0};
        RMT_MATCH(match_key(cursor, &key));
        bool is_name = spells(key, "name"), is_arguments = spells(key, "arguments") || spells(key, "parameters");
        if (!marked && !is_name && !is_arguments && !spells(key, "type") && !spells(key, "id")) return RMT_NO;
        rmt_match flows = is_arguments && head->tool ? peek_arguments(cursor) : RMT_NO;
        if (flows != RMT_NO) return flows;

        RMT_MATCH(match_value(cursor, &value));
        if (is_arguments) head->held = value.bytes, head->held_size = value.size;
        if (is_name && !(head->tool = tool_named(syntax, value))) return RMT_NO;
        if (head->tool && head->held) return RMT_YES;

        RMT_MATCH(peek(*cursor, " ,", " }"));
        rmt_skip_space(cursor);
        if (*cursor->at == '}') break;
        cursor->at++;
    }
    head->held = "{}", head->held_size = 2;
    return head->tool ? RMT_YES : RMT_NO;
}

rmt_match rmt_match_next_head(rmt_cursor *cursor, const rmt_syntax *syntax, rmt_call_head *head) {
    RMT_MATCH(rmt_match_literal(cursor, " ,"));
    return match_object(cursor, syntax, true, head);
}

rmt_match rmt_match_object_end(rmt_cursor *cursor) {
    for (span skipped = {0};;) {
        RMT_MATCH(peek(*cursor, " ,", " }"));
        rmt_skip_space(cursor);
        if (*cursor->at++ == '}') return RMT_YES;
        RMT_MATCH(match_key(cursor, &skipped));
        RMT_MATCH(match_value(cursor, &skipped));
    }
}

/* One name may begin another, so it takes what follows to tell which it is. */
static rmt_match match_name(rmt_cursor *cursor, const rmt_syntax *syntax, const char *rest, rmt_call_head *head) {
    rmt_skip_space(cursor);
    for (size_t i = 0; i < syntax->tools.count; i++) {
        rmt_cursor after = *cursor;
        head->tool = &syntax->tools.items[i];
        rmt_match match = rmt_match_literal(&after, head->tool->name);
        if (match == RMT_YES) match = rmt_match_head(&after, syntax, rest, head);
        if (match == RMT_NO) continue;
        *cursor = after;
        return match;
    }
    return RMT_NO;
}

rmt_match rmt_match_head(rmt_cursor *cursor, const rmt_syntax *syntax, const char *pattern, rmt_call_head *head) {
    RMT_MATCH(rmt_match_literal(cursor, pattern));
    for (head->slot = pattern; !rmt_is_slot(*head->slot);) head->slot++;
    const char *rest = head->slot + 1;
    switch (*head->slot) {
    case RMT_SLOT_NAME: return match_name(cursor, syntax, rest, head);
    case RMT_SLOT_ID:
        for (int i = 0; i < MAX_ID && cursor->at < cursor->end && *cursor->at != *rest; i++) cursor->at++;
        return rmt_match_head(cursor, syntax, rest, head);
    case RMT_SLOT_OBJECT: return match_object(cursor, syntax, head->slot > pattern, head);
    case RMT_SLOT_LIST: RMT_MATCH(rmt_match_literal(cursor, " [")); return match_object(cursor, syntax, true, head);
    case RMT_SLOT_ARGUMENTS: return peek_arguments(cursor);
    default: return peek(*cursor, syntax->calls.key_open, rest);
    }
}
