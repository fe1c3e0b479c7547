/* Python's two ways to format a string, '%5d' % n and '{:5d}'.format(n), which lay out a field alike. */
#include "text/jinja/value.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_FIELD = 1 << 16 };

typedef struct {
    jinja_string fill;
    char align; /* '<', '>', '^', or '=' for after the sign. 0: as suits the value. */
    char sign;  /* '+' or ' ' to mark a number that is not negative. */
    char type;
    bool grouped;
    int width, precision; /* A precision of -1 is none. */
} field;

/* Takes the first byte of `rest` if it is one of `choices`; else gives 0. */
static char take(jinja_string *rest, const char *choices) {
    if (!rest->size || !rest->bytes[0] || !strchr(choices, rest->bytes[0])) return 0;
    *rest = jinja_cut(*rest, 1, rest->size);
    return rest->bytes[-1];
}

static int take_number(jinja_context *context, jinja_string *rest) {
    int number = 0;
    for (char digit = 0; (digit = take(rest, "0123456789"));)
        if ((number = number * 10 + digit - '0') > MAX_FIELD)
            rmt_jinja_raise(context, RAMET_ERR_LIMIT, "a number in a format is over %d", MAX_FIELD);
    return number;
}

/* Takes the text before the first of `stops`. */
static jinja_string take_until(jinja_string *rest, const char *stops) {
    size_t size = 0;
    while (size < rest->size && !(rest->bytes[size] && strchr(stops, rest->bytes[size]))) size++;
    jinja_string taken = jinja_cut(*rest, 0, size);
    *rest = jinja_cut(*rest, size, rest->size);
    return taken;
}

static jinja_string group_thousands(jinja_context *context, jinja_string digits) {
    size_t whole = 0;
    while (whole < digits.size && digits.bytes[whole] >= '0' && digits.bytes[whole] <= '9') whole++;
    jinja_string grouped = jinja_literal("");
    for (size_t i = 0; i < digits.size; i++) {
        if (i && i < whole && (whole - i) % 3 == 0) jinja_put(context, &grouped, ",");
        rmt_jinja_append(context, &grouped, jinja_cut(digits, i, i + 1));
    }
    return grouped;
}

/* A number without its sign. */
static jinja_string magnitude(jinja_context *context, jinja_value number, const field *spec) {
    if (spec->type ? strchr("dxXo", spec->type) != NULL : jinja_is_whole(number)) {
        int64_t integer = rmt_jinja_as_integer(context, number);
        uint64_t size = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
        const char type = spec->type;
        return rmt_jinja_printf(context,
                                type == 'x'   ? "%.*" PRIx64
                                : type == 'X' ? "%.*" PRIX64
                                : type == 'o' ? "%.*" PRIo64
                                              : "%.*" PRIu64,
                                spec->precision, size);
    }
    double real = fabs(rmt_jinja_as_real(context, number));
    if (spec->type == '%') return rmt_jinja_printf(context, "%.*f%%", spec->precision, 100 * real);
    if (!spec->type && spec->precision < 0) return rmt_jinja_real_repr(context, real);
    return rmt_jinja_printf(context,
                            spec->type == 'f'   ? "%.*f"
                            : spec->type == 'e' ? "%.*e"
                                                : "%.*g",
                            spec->precision, real);
}

static void write_field(jinja_context *context, jinja_string *out, jinja_value value, field spec) {
    bool numeric = spec.type ? spec.type != 's' : value.kind == JINJA_INTEGER || value.kind == JINJA_REAL;
    jinja_string body = numeric ? magnitude(context, value, &spec) : rmt_jinja_str(context, value);
    if (numeric && spec.grouped) body = group_thousands(context, body);
    if (!numeric && spec.precision >= 0)
        body = jinja_cut(body, 0, rmt_jinja_character_offset(context, body, (size_t)spec.precision));
    char sign[2] = "";
    if (numeric) sign[0] = signbit(rmt_jinja_as_real(context, value)) ? '-' : spec.sign;
    if (!spec.align) spec.align = numeric ? '>' : '<';

    int64_t padding = spec.width - (int64_t)(strlen(sign) + rmt_jinja_character_count(context, body));
    int64_t before = spec.align == '<' ? 0 : spec.align == '^' ? padding / 2 : padding;
    if (spec.align == '=') jinja_put(context, out, sign);
    rmt_jinja_append_repeated(context, out, spec.fill, before);
    if (spec.align != '=') jinja_put(context, out, sign);
    rmt_jinja_append(context, out, body);
    rmt_jinja_append_repeated(context, out, spec.fill, padding - before);
}

static jinja_value repr_of(jinja_context *context, jinja_value value) {
    jinja_string text = jinja_literal("");
    rmt_jinja_repr(context, &text, value);
    return jinja_text(text);
}

static jinja_value named_argument(jinja_context *context, jinja_list dict, jinja_string name) {
    const jinja_value *found = rmt_jinja_lookup(context, dict, jinja_text(name));
    if (!found) jinja_fail(context, "the format has no argument '%.*s'", JINJA_SHOW(name));
    return *found;
}

static jinja_value numbered_argument(jinja_context *context, jinja_list arguments, size_t index) {
    if (index >= arguments.count) jinja_fail(context, "the format has too few arguments");
    return arguments.items[index];
}

static void write_percent_field(jinja_context *context, jinja_string *out, jinja_string *rest, jinja_value value) {
    field spec = {.fill = jinja_literal(" "), .align = '>', .precision = -1};
    bool zeros = false;
    for (char flag = 0; (flag = take(rest, "-+ 0"));) {
        if (flag == '-') spec.align = '<';
        else if (flag == '0') zeros = true;
        else spec.sign = flag;
    }
    spec.width = take_number(context, rest);
    if (take(rest, ".")) spec.precision = take_number(context, rest);
    if (!(spec.type = take(rest, "srdixXofeg"))) jinja_fail(context, "unsupported conversion in a %% format");
    if (spec.type == 'r') value = repr_of(context, value), spec.type = 's';
    if (spec.type == 'i') spec.type = 'd';
    if (spec.type == 'd' && value.kind == JINJA_REAL) value = jinja_integer(rmt_jinja_truncate(context, value.real));
    if (zeros && spec.align == '>' && spec.type != 's') spec.fill = jinja_literal("0"), spec.align = '=';
    write_field(context, out, value, spec);
}

jinja_string rmt_jinja_percent_format(jinja_context *context, jinja_string format, jinja_value arguments) {
    jinja_spend(context, format.size);
    jinja_list positional = arguments.kind == JINJA_TUPLE ? arguments.list : (jinja_list){&arguments, 1, NULL};
    jinja_string out = jinja_literal("");
    size_t used = 0;
    while (rmt_jinja_append(context, &out, take_until(&format, "%")), take(&format, "%")) {
        if (format.size && format.bytes[0] == '%') {
            rmt_jinja_append(context, &out, jinja_cut(format, 0, 1));
            take(&format, "%");
        } else if (take(&format, "(")) {
            if (arguments.kind != JINJA_DICT) rmt_jinja_fail_type(context, arguments, "a dict to format");
            jinja_value value = named_argument(context, arguments.list, take_until(&format, ")"));
            take(&format, ")");
            write_percent_field(context, &out, &format, value);
        } else {
            write_percent_field(context, &out, &format, numbered_argument(context, positional, used++));
        }
    }
    if (used < positional.count && arguments.kind != JINJA_DICT)
        jinja_fail(context, "the format has too many arguments");
    return out;
}

static void read_brace_spec(jinja_context *context, jinja_string *rest, field *spec) {
    size_t fill_size = rmt_jinja_character_offset(context, *rest, 1);
    jinja_string after_fill = jinja_cut(*rest, fill_size, rest->size);
    if (fill_size && rest->bytes[0] != '}' && (spec->align = take(&after_fill, "<>^="))) {
        spec->fill = jinja_cut(*rest, 0, fill_size);
        *rest = after_fill;
    } else {
        spec->align = take(rest, "<>^=");
    }
    spec->sign = take(rest, "+ ");
    if (take(rest, "0")) {
        spec->fill = jinja_literal("0");
        if (!spec->align) spec->align = '=';
    }
    spec->width = take_number(context, rest);
    spec->grouped = take(rest, ",");
    if (take(rest, ".")) spec->precision = take_number(context, rest);
    spec->type = take(rest, "sdxXofeg%");
}

static jinja_value brace_argument(jinja_context *context, jinja_string name, jinja_list positional, jinja_list keywords,
                                  size_t *used) {
    if (!name.size) return numbered_argument(context, positional, (*used)++);
    jinja_string rest = name;
    int index = take_number(context, &rest);
    return rest.size ? named_argument(context, keywords, name) : numbered_argument(context, positional, (size_t)index);
}

jinja_string rmt_jinja_brace_format(jinja_context *context, jinja_string format, jinja_list positional,
                                    jinja_list keywords) {
    jinja_spend(context, format.size);
    jinja_string out = jinja_literal("");
    size_t used = 0;
    while (rmt_jinja_append(context, &out, take_until(&format, "{}")), format.size) {
        if (format.size > 1 && format.bytes[0] == format.bytes[1]) {
            rmt_jinja_append(context, &out, jinja_cut(format, 0, 1));
            format = jinja_cut(format, 2, format.size);
            continue;
        }
        if (!take(&format, "{")) jinja_fail(context, "a single '}' in a format");
        jinja_value value = brace_argument(context, take_until(&format, "!:}"), positional, keywords, &used);
        if (take(&format, "!"))
            value = take(&format, "rs") == 'r' ? repr_of(context, value) : jinja_text(rmt_jinja_str(context, value));
        field spec = {.fill = jinja_literal(" "), .precision = -1};
        if (take(&format, ":")) {
            read_brace_spec(context, &format, &spec);
            if (spec.sign || spec.grouped || value.kind != JINJA_STRING)
                rmt_jinja_as_real(context, value); /* Or Python refuses. */
        }
        if (!take(&format, "}")) jinja_fail(context, "unsupported field in a format");
        write_field(context, &out, value, spec);
    }
    return out;
}
