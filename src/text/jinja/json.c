/* JSON into values, and values into JSON as Python's json.dumps writes it. */
#include "text/jinja/builtins.h"

#include "base/long_integers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static jinja_value from_number(jinja_context *context, json_object *number) {
    const char *digits = rmt_json_long_integer(number);
    if (json_object_is_type(number, json_type_double) && !digits) return jinja_real(json_object_get_double(number));
    if (!digits && json_object_get_uint64(number) <= INT64_MAX) return jinja_integer(json_object_get_int64(number));
    return (jinja_value){.kind = JINJA_LONG_INTEGER,
                         .string = digits ? jinja_literal(digits)
                                          : rmt_jinja_printf(context, "%" PRIu64, json_object_get_uint64(number))};
}

jinja_value rmt_jinja_from_json(jinja_context *context, json_object *json, uint32_t origin) {
    jinja_list list = {0};
    switch (json_object_get_type(json)) {
    case json_type_boolean: return jinja_boolean(json_object_get_boolean(json));
    case json_type_int:
    case json_type_double: return from_number(context, json);
    case json_type_string:
        return jinja_text(jinja_borrow(json_object_get_string(json), (size_t)json_object_get_string_len(json), origin));
    case json_type_array:
        rmt_jinja_reserve(context, &list, json_object_array_length(json));
        for (size_t i = 0; i < json_object_array_length(json); i++)
            rmt_jinja_push(context, &list, rmt_jinja_from_json(context, json_object_array_get_idx(json, i), origin));
        return jinja_collection(JINJA_LIST, list);
    case json_type_object: {
        rmt_jinja_reserve(context, &list, 2 * (size_t)json_object_object_length(json));
        json_object_iter member;
        json_object_object_foreachC(json, member) {
            rmt_jinja_push(context, &list, jinja_text(jinja_borrow(member.key, strlen(member.key), origin)));
            rmt_jinja_push(context, &list, rmt_jinja_from_json(context, member.val, origin));
        }
        return jinja_collection(JINJA_DICT, list);
    }
    default: return jinja_none();
    }
}

typedef struct {
    jinja_string out, indent, comma, colon;
    bool ascii, indented, sorted;
} json_writer;

static int escape_for_json(int32_t code, char *replacement, void *ascii) {
    static const char letters[] = {
        ['"'] = '"', ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    unsigned unit = (unsigned)code;
    if (unit < sizeof letters && letters[unit])
        return snprintf(replacement, JINJA_MAX_REPLACEMENT, "\\%c", letters[unit]);
    if (unit >= ' ' && (unit <= '~' || !*(const bool *)ascii)) return 0;
    if (unit < 0x10000) return snprintf(replacement, JINJA_MAX_REPLACEMENT, "\\u%04x", unit);
    return snprintf(replacement, JINJA_MAX_REPLACEMENT, "\\u%04x\\u%04x", 0xD800 + ((unit - 0x10000) >> 10 & 0x3FF),
                    0xDC00 + (unit & 0x3FF));
}

static jinja_string scalar_text(jinja_context *context, jinja_value value) {
    switch (value.kind) {
    case JINJA_NONE: return jinja_literal("null");
    case JINJA_BOOLEAN: return jinja_literal(value.integer ? "true" : "false");
    case JINJA_REAL:
        if (isfinite(value.real)) return rmt_jinja_real_repr(context, value.real);
        return jinja_literal(isnan(value.real) ? "NaN" : value.real < 0 ? "-Infinity" : "Infinity");
    case JINJA_INTEGER:
    case JINJA_LONG_INTEGER:
    case JINJA_STRING: return rmt_jinja_str(context, value);
    default: rmt_jinja_fail_type(context, value, "something that JSON can hold");
    }
}

static void write_quoted(jinja_context *context, json_writer *writer, jinja_value value) {
    jinja_put(context, &writer->out, "\"");
    rmt_jinja_translate(context, &writer->out, scalar_text(context, value), escape_for_json, &writer->ascii);
    jinja_put(context, &writer->out, "\"");
}

static void start_line(jinja_context *context, json_writer *writer, int level) {
    if (!writer->indented) return;
    jinja_put(context, &writer->out, "\n");
    rmt_jinja_append_repeated(context, &writer->out, writer->indent, level);
}

static void write_value(jinja_context *context, json_writer *writer, jinja_value value, int level);

static void write_collection(jinja_context *context, json_writer *writer, jinja_value value, int level) {
    bool dict = value.kind == JINJA_DICT;
    jinja_list items = dict ? rmt_jinja_pairs(context, value.list) : value.list;
    if (dict && writer->sorted) items = rmt_jinja_sort(context, items, rmt_jinja_items(context, value), false);
    jinja_put(context, &writer->out, dict ? "{" : "[");
    for (size_t i = 0; i < items.count; i++) {
        jinja_value item = items.items[i];
        if (i) rmt_jinja_append(context, &writer->out, writer->comma);
        start_line(context, writer, level + 1);
        if (dict) {
            write_quoted(context, writer, item.list.items[0]);
            rmt_jinja_append(context, &writer->out, writer->colon);
            item = item.list.items[1];
        }
        write_value(context, writer, item, level + 1);
    }
    if (items.count) start_line(context, writer, level);
    jinja_put(context, &writer->out, dict ? "}" : "]");
}

static void write_value(jinja_context *context, json_writer *writer, jinja_value value, int level) {
    jinja_enter(context);
    if (value.kind == JINJA_DICT || jinja_is_array(value)) write_collection(context, writer, value, level);
    else if (value.kind == JINJA_STRING) write_quoted(context, writer, value);
    else rmt_jinja_append(context, &writer->out, scalar_text(context, value));
    jinja_leave(context);
}

jinja_value rmt_jinja_tojson(jinja_context *context, jinja_value self, const jinja_value *given) {
    jinja_value ensure_ascii = given[0], indent = given[1], separators = given[2], sort_keys = given[3];
    json_writer writer = {.out = jinja_literal(""),
                          .indent = jinja_literal(""),
                          .comma = jinja_literal(jinja_is_given(indent) ? "," : ", "),
                          .colon = jinja_literal(": "),
                          .ascii = rmt_jinja_truth(ensure_ascii),
                          .indented = jinja_is_given(indent),
                          .sorted = rmt_jinja_truth(sort_keys)};
    if (writer.indented) writer.indent = rmt_jinja_indentation(context, indent);
    if (jinja_is_given(separators)) {
        jinja_list both = rmt_jinja_items(context, separators);
        if (both.count != 2) jinja_fail(context, "tojson needs two separators, not %zu", both.count);
        writer.comma = rmt_jinja_as_string(context, both.items[0]);
        writer.colon = rmt_jinja_as_string(context, both.items[1]);
    }
    write_value(context, &writer, self, 0);
    return jinja_text(writer.out);
}
