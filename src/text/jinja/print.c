/* Python's str and repr. */
#include "text/jinja/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

enum { REAL_SIZE = 32 };

/* Whether the number can be written with so many decimals, in exponent form, and read back as itself. */
static bool round_trips(double real, int decimals, char text[REAL_SIZE]) {
    snprintf(text, REAL_SIZE, "%.*e", decimals, real);
    if (strtod(text, NULL) == real) return true;
    /* Doubles lie further apart above a power of two, so there the next decimal up may do where the nearest does not.
     */
    char *last = strchr(text, 'e') - 1;
    return *last != '9' && (++*last, strtod(text, NULL) == real);
}

jinja_string rmt_jinja_real_repr(jinja_context *context, double real) {
    if (!isfinite(real)) return jinja_literal(isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
    char shortest[REAL_SIZE];
    int decimals = 0;
    while (!round_trips(real, decimals, shortest)) decimals++;
    jinja_spend(context, 100 * (size_t)(decimals + 1));
    int exponent = (int)strtol(strchr(shortest, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) return rmt_jinja_printf(context, "%s", shortest);
    return rmt_jinja_printf(context, "%.*f", decimals > exponent ? decimals - exponent : 1, real);
}

static bool is_printable(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    /* The separators and the "other" categories, but for the unassigned, come last. */
    return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

static int escape_for_python(int32_t code, char *replacement, void *quote) {
    if (code == '\\' || code == *(const char *)quote) return snprintf(replacement, JINJA_MAX_REPLACEMENT, "\\%c", code);
    if (code == '\n' || code == '\r' || code == '\t')
        return snprintf(replacement, JINJA_MAX_REPLACEMENT, "\\%c", code == '\n' ? 'n' : code == '\r' ? 'r' : 't');
    if (is_printable(code)) return 0;
    return snprintf(replacement, JINJA_MAX_REPLACEMENT,
                    code < 0x100     ? "\\x%02x"
                    : code < 0x10000 ? "\\u%04x"
                                     : "\\U%08x",
                    (unsigned)code);
}

static void repr_string(jinja_context *context, jinja_string *out, jinja_string string) {
    bool apostrophes = memchr(string.bytes, '\'', string.size) && !memchr(string.bytes, '"', string.size);
    char quote[] = {apostrophes ? '"' : '\'', '\0'};
    jinja_put(context, out, quote);
    rmt_jinja_translate(context, out, string, escape_for_python, quote);
    jinja_put(context, out, quote);
}

static void repr_items(jinja_context *context, jinja_string *out, const char *open, jinja_list items, bool pairs,
                       const char *close) {
    jinja_put(context, out, open);
    for (size_t i = 0; i < items.count; i++) {
        if (i) jinja_put(context, out, pairs && i % 2 ? ": " : ", ");
        rmt_jinja_repr(context, out, items.items[i]);
    }
    jinja_put(context, out, close);
}

void rmt_jinja_repr(jinja_context *context, jinja_string *out, jinja_value value) {
    jinja_enter(context);
    switch (value.kind) {
    case JINJA_UNDEFINED: jinja_put(context, out, "Undefined"); break;
    case JINJA_STRING: repr_string(context, out, value.string); break;
    case JINJA_LIST: repr_items(context, out, "[", value.list, false, "]"); break;
    case JINJA_TUPLE: repr_items(context, out, "(", value.list, false, value.list.count == 1 ? ",)" : ")"); break;
    case JINJA_DICT: repr_items(context, out, "{", value.list, true, "}"); break;
    case JINJA_NAMESPACE: repr_items(context, out, "<Namespace {", *value.shared, true, "}>"); break;
    case JINJA_NONE:
    case JINJA_BOOLEAN:
    case JINJA_INTEGER:
    case JINJA_LONG_INTEGER:
    case JINJA_REAL: rmt_jinja_append(context, out, rmt_jinja_str(context, value)); break;
    default:
        rmt_jinja_append(
            context, out,
            rmt_jinja_printf(context, "<%s>", rmt_jinja_type_name(value))); /* Python shows most of these by address. */
    }
    jinja_leave(context);
}

jinja_string rmt_jinja_str(jinja_context *context, jinja_value value) {
    jinja_string text = jinja_literal("");
    switch (value.kind) {
    case JINJA_ABSENT:
    case JINJA_UNDEFINED: return text;
    case JINJA_NONE: return jinja_literal("None");
    case JINJA_BOOLEAN: return jinja_literal(value.integer ? "True" : "False");
    case JINJA_INTEGER: return rmt_jinja_printf(context, "%" PRId64, value.integer);
    case JINJA_REAL: return rmt_jinja_real_repr(context, value.real);
    case JINJA_LONG_INTEGER:
    case JINJA_STRING: return value.string;
    default: rmt_jinja_repr(context, &text, value); return text;
    }
}

static int escape_for_html(int32_t code, char *replacement, void *state) {
    (void)state;
    static const char *const entities[] = {['&'] = "amp", ['<'] = "lt", ['>'] = "gt", ['"'] = "#34", ['\''] = "#39"};
    if ((size_t)code >= RMT_COUNT(entities) || !entities[code]) return 0;
    return snprintf(replacement, JINJA_MAX_REPLACEMENT, "&%s;", entities[code]);
}

jinja_value rmt_jinja_escape(jinja_context *context, jinja_value value) {
    if (value.markup) return value;
    jinja_value escaped = {.kind = JINJA_STRING, .markup = true, .string = jinja_literal("")};
    rmt_jinja_translate(context, &escaped.string, rmt_jinja_str(context, value), escape_for_html, NULL);
    return escaped;
}
