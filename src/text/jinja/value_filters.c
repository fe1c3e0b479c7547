/* Filters of one string or number. */
#include "text/jinja/builtins.h"

#include <math.h>
#include <stdlib.h>

JINJA_BUILTIN(fallback) {
    bool missing = self.kind == JINJA_UNDEFINED || (rmt_jinja_truth(given[1]) && !rmt_jinja_truth(self));
    return missing ? jinja_or(given[0], jinja_word("")) : self;
}

JINJA_BUILTIN(string) { return self.kind == JINJA_STRING ? self : jinja_text(rmt_jinja_str(context, self)); }
JINJA_BUILTIN(safe) {
    return (jinja_value){.kind = JINJA_STRING, .markup = true, .string = rmt_jinja_str(context, self)};
}
JINJA_BUILTIN(escape) { return rmt_jinja_escape(context, self); }
JINJA_BUILTIN(lower) { return jinja_text(rmt_jinja_change_case(context, rmt_jinja_str(context, self), JINJA_LOWER)); }
JINJA_BUILTIN(upper) { return jinja_text(rmt_jinja_change_case(context, rmt_jinja_str(context, self), JINJA_UPPER)); }
JINJA_BUILTIN(capitalize) {
    return jinja_text(rmt_jinja_change_case(context, rmt_jinja_str(context, self), JINJA_CAPITALIZED));
}
JINJA_BUILTIN(title) {
    return jinja_text(rmt_jinja_change_case(context, rmt_jinja_str(context, self), JINJA_TITLE_FILTER));
}

static jinja_value through_method(jinja_context *context, const char *name, jinja_value self, jinja_value argument) {
    return rmt_jinja_find_builtin(rmt_jinja_string_methods, jinja_literal(name))
        ->run(context, jinja_text(rmt_jinja_str(context, self)), (jinja_value[]){argument, {0}});
}

JINJA_BUILTIN(trim) { return through_method(context, "strip", self, given[0]); }
JINJA_BUILTIN(center) { return through_method(context, "center", self, jinja_or(given[0], jinja_integer(80))); }
JINJA_BUILTIN(replace) {
    return jinja_text(rmt_jinja_replace(context, rmt_jinja_str(context, self), rmt_jinja_str(context, given[0]),
                                        rmt_jinja_str(context, given[1]), given[2]));
}
JINJA_BUILTIN(format) {
    return jinja_text(
        rmt_jinja_percent_format(context, rmt_jinja_str(context, self), given[1].list.count ? given[1] : given[0]));
}

jinja_string rmt_jinja_indentation(jinja_context *context, jinja_value width) {
    if (width.kind == JINJA_STRING) return width.string;
    jinja_string spaces = jinja_literal("");
    rmt_jinja_append_repeated(context, &spaces, jinja_literal(" "), rmt_jinja_as_integer(context, width));
    return spaces;
}

JINJA_BUILTIN(indent) {
    jinja_string text = rmt_jinja_as_string(context, self),
                 margin = rmt_jinja_indentation(context, jinja_or(given[0], jinja_integer(4))), out = jinja_literal("");
    bool first = rmt_jinja_truth(given[1]), blank = rmt_jinja_truth(given[2]);
    jinja_put(context, &text, "\n"); /* So that a newline at the end counts as starting a line. */
    jinja_list lines = rmt_jinja_split_lines(context, text, false);
    for (size_t i = 0; i < lines.count; i++) {
        jinja_string line = lines.items[i].string;
        if (i) jinja_put(context, &out, "\n");
        if (i ? blank || line.size : first) rmt_jinja_append(context, &out, margin);
        rmt_jinja_append(context, &out, line);
    }
    return jinja_text(out);
}

JINJA_BUILTIN(shorten) {
    jinja_string text = rmt_jinja_str(context, self),
                 end = rmt_jinja_as_string(context, jinja_or(given[2], jinja_word("...")));
    int64_t length = rmt_jinja_as_integer(context, jinja_or(given[0], jinja_integer(255))),
            ending = (int64_t)rmt_jinja_character_count(context, end);
    int64_t leeway = jinja_is_given(given[3]) ? rmt_jinja_as_integer(context, given[3]) : 5;
    if (length < ending) jinja_fail(context, "truncate's length is less than that of its ending");
    if ((int64_t)rmt_jinja_character_count(context, text) - length <= leeway) return self;
    text = jinja_cut(text, 0, rmt_jinja_character_offset(context, text, (size_t)(length - ending)));
    size_t space = rmt_jinja_truth(given[1]) ? SIZE_MAX : rmt_jinja_find_last(context, text, jinja_literal(" "));
    if (space != SIZE_MAX) text = jinja_cut(text, 0, space);
    rmt_jinja_append(context, &text, end);
    return jinja_text(text);
}

JINJA_BUILTIN(to_real) {
    rmt_jinja_require_defined(context, self);
    double real = 0;
    if (jinja_is_number(self)) return jinja_real(rmt_jinja_as_real(context, self));
    bool has_text = self.kind == JINJA_STRING || self.kind == JINJA_LONG_INTEGER;
    if (has_text && rmt_jinja_parse_real(context, self.string, &real)) return jinja_real(real);
    return jinja_or(given[0], jinja_real(0));
}

JINJA_BUILTIN(to_integer) {
    if (jinja_is_whole(self)) return jinja_integer(self.integer);
    if (self.kind == JINJA_LONG_INTEGER) return self;
    int64_t integer = 0, base = rmt_jinja_as_integer(context, jinja_or(given[1], jinja_integer(10)));
    if (self.kind == JINJA_STRING && base >= 2 && base <= 36 &&
        rmt_jinja_parse_integer(context, self.string, (int)base, &integer))
        return jinja_integer(integer);
    double real = to_real(context, self, &(jinja_value){.kind = JINJA_REAL, .real = NAN}).real;
    return isfinite(real) ? jinja_integer(rmt_jinja_truncate(context, real)) : jinja_or(given[0], jinja_integer(0));
}

JINJA_BUILTIN(absolute) {
    if (!jinja_is_whole(self)) return jinja_real(fabs(rmt_jinja_as_real(context, self)));
    return self.integer < 0 ? rmt_jinja_negate(context, self) : jinja_integer(self.integer);
}

JINJA_BUILTIN(rounded) {
    double real = rmt_jinja_as_real(context, self);
    int64_t digits = rmt_jinja_as_integer(context, jinja_or(given[0], jinja_integer(0)));
    if (digits < -300 || digits > 300) jinja_fail(context, "cannot round to %lld digits", (long long)digits);
    double scale = pow(10, (double)digits);
    jinja_string method = rmt_jinja_as_string(context, jinja_or(given[1], jinja_word("common")));
    if (jinja_spells(method, "ceil")) return jinja_real(ceil(real * scale) / scale + 0.0); /* Python's has no -0. */
    if (jinja_spells(method, "floor")) return jinja_real(floor(real * scale) / scale);
    if (!jinja_spells(method, "common")) jinja_fail(context, "round's method must be common, ceil or floor");
    if (digits < 0) {
        double unit = pow(10, (double)-digits);
        real = nearbyint(real / unit) * unit;
        return jinja_is_whole(self) ? jinja_integer(rmt_jinja_truncate(context, real)) : jinja_real(real);
    }
    /* Through decimal text, which rounds the exact value where scaling would round twice. */
    return jinja_is_whole(self) ? jinja_integer(self.integer)
                                : jinja_real(strtod(rmt_jinja_printf(context, "%.*f", (int)digits, real).bytes, NULL));
}

const jinja_builtin rmt_jinja_value_filters[] = {
    {"abs", absolute, NULL, 0},
    {"capitalize", capitalize, NULL, 0},
    {"center", center, "width", 0},
    {"d", fallback, "default_value boolean", 0},
    {"default", fallback, "default_value boolean", 0},
    {"e", escape, NULL, 0},
    {"escape", escape, NULL, 0},
    {"float", to_real, "default", 0},
    {"format", format, "*", 0},
    {"indent", indent, "width first blank", 0},
    {"int", to_integer, "default base", 0},
    {"lower", lower, NULL, 0},
    {"replace", replace, "old new count", 2},
    {"round", rounded, "precision method", 0},
    {"safe", safe, NULL, 0},
    {"string", string, NULL, 0},
    {"title", title, NULL, 0},
    {"tojson", rmt_jinja_tojson, "ensure_ascii indent separators sort_keys", 0},
    {"trim", trim, "chars", 0},
    {"truncate", shorten, "length killwords end leeway", 0},
    {"upper", upper, NULL, 0},
    {0},
};
