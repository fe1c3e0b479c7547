#include "text/parts/arguments.h"

#include <stdio.h>
#include <string.h>

enum { STRING = 1U << json_type_string };

static void put_bytes(rmt_arguments *arguments, const char *bytes, size_t size) {
    rmt_parts_write(arguments->parts, RAMET_PART_CALL, bytes, size);
}
static void put(rmt_arguments *arguments, const char *text) { put_bytes(arguments, text, strlen(text)); }

/* A byte of a string. JSON forbids line breaks and the like there, but models write them. */
static void put_legal(rmt_arguments *arguments, char byte) {
    char escape[8] = "\\n";
    if (rmt_is_control(byte)) return;
    if ((unsigned char)byte >= ' ') escape[0] = byte, escape[1] = '\0';
    else if (byte != '\n') snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)byte);
    put(arguments, escape);
}

static rmt_match read_json(rmt_arguments *arguments, rmt_cursor *cursor) {
    rmt_json_walk *walk = &arguments->walk;
    while (cursor->at < cursor->end) {
        if (!rmt_json_step(walk, *cursor->at)) return RMT_NO;
        if (walk->in_string) put_legal(arguments, *cursor->at);
        else put_bytes(arguments, cursor->at, 1);
        cursor->at++;
        if (!walk->depth) return RMT_YES;
    }
    return RMT_MORE;
}

/* ---- Between tags ---- */

static void put_escaped(rmt_arguments *arguments, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"' || text[i] == '\\') put(arguments, "\\");
        put_legal(arguments, text[i]);
    }
}

/* Whether a value is known to be a string before it is seen. */
static bool flows(rmt_parameter parameter) { return parameter.types == STRING && !parameter.intricate; }

/* Templates print what is not a string either as JSON or as Python does. */
static bool put_if_json(rmt_arguments *arguments, const char *text, size_t size) {
    static const char *const words[][2] = {{"True", "true"}, {"False", "false"}, {"None", "null"}};
    for (size_t i = 0; i < RMT_COUNT(words); i++)
        if (size == strlen(words[i][0]) && !memcmp(text, words[i][0], size)) text = words[i][1];
    json_object *value = NULL;
    ramet_status status = rmt_json_parse_strictly(text, size, &value, NULL);
    arguments->parts->failed |= status == RAMET_ERR_MEMORY;
    unsigned type = 1U << json_object_get_type(value), types = arguments->parameter.types;
    json_object_put(value);
    bool fits = !(types & STRING) || (type == STRING ? arguments->parameter.intricate : (type & types) != 0);
    if (status == RAMET_OK && fits) put_bytes(arguments, text, size);
    return status == RAMET_OK && fits;
}

static rmt_match read_value(rmt_arguments *arguments, rmt_cursor *cursor) {
    rmt_match match = RMT_MORE;
    const char *end = cursor->at;
    rmt_cursor after = *cursor;
    for (rmt_json_walk walk = {0}; end < cursor->end; end++) {
        /* In a string of JSON the closing tag is data, unless a line break shows that the string was left open. */
        bool is_data = walk.in_string && *end != '\n';
        after.at = end + (*end == '\n');
        if (!is_data && (match = rmt_match_literal(&after, arguments->style->value_end)) != RMT_NO) break;
        if (rmt_parameter_is_json(arguments->parameter)) rmt_json_step(&walk, *end);
    }
    size_t size = (size_t)(end - cursor->at);
    if (flows(arguments->parameter)) {
        put_escaped(arguments, cursor->at, size);
        cursor->at = end;
        if (match == RMT_YES) put(arguments, "\"");
    } else if ((match == RMT_YES || cursor->last) && !put_if_json(arguments, cursor->at, size)) {
        put(arguments, "\"");
        put_escaped(arguments, cursor->at, size);
        if (match == RMT_YES) put(arguments, "\"");
    }
    if (match != RMT_YES) return RMT_MORE;
    *cursor = after;
    arguments->in_value = false;
    return RMT_YES;
}

static rmt_match read_key(rmt_arguments *arguments, rmt_cursor *cursor) {
    rmt_cursor after = *cursor;
    RMT_MATCH(rmt_match_literal(&after, arguments->style->key_open));
    char key[RMT_MAX_TAGGED_KEY + 1] = "";
    size_t size = 0;
    while (size < RMT_MAX_TAGGED_KEY && after.at < after.end && *after.at != *arguments->style->key_close)
        key[size++] = *after.at++;
    RMT_MATCH(rmt_match_literal(&after, arguments->style->key_close));
    if (after.at == after.end) return RMT_MORE;
    cursor->at = after.at + (*after.at == '\n');

    arguments->parts->failed |= !rmt_tool_parameter(arguments->head.tool, key, &arguments->parameter);
    arguments->in_value = true;
    put(arguments, arguments->keys++ ? ", \"" : "{\"");
    put_escaped(arguments, key, size);
    put(arguments, flows(arguments->parameter) ? "\": \"" : "\": ");
    return RMT_YES;
}

/* They are whole only at the tags that end the call, which the cursor is left before. */
static rmt_match read_parameters(rmt_arguments *arguments, rmt_cursor *cursor) {
    rmt_match match = RMT_YES;
    while (match == RMT_YES) {
        if (arguments->in_value) RMT_MATCH(read_value(arguments, cursor));
        rmt_skip_space(cursor);
        match = read_key(arguments, cursor);
    }
    if (match == RMT_MORE) return RMT_MORE;
    rmt_cursor after = *cursor;
    RMT_MATCH(rmt_match_literal(&after, arguments->head.slot + 1));
    put(arguments, arguments->keys ? "}" : "{}");
    return RMT_YES;
}

rmt_match rmt_arguments_read(rmt_arguments *arguments, rmt_cursor *cursor) {
    return *arguments->head.slot == RMT_SLOT_PARAMETERS ? read_parameters(arguments, cursor)
                                                        : read_json(arguments, cursor);
}
