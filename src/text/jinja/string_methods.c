/* The methods of Python's str. */
#include "text/jinja/builtins.h"

static jinja_value strip_ends(jinja_context *context, jinja_value self, jinja_value characters, int ends) {
    if (!jinja_is_given(characters)) return jinja_text(rmt_jinja_strip(context, self.string, NULL, ends));
    jinja_string set = rmt_jinja_as_string(context, characters);
    return jinja_text(rmt_jinja_strip(context, self.string, &set, ends));
}

JINJA_BUILTIN(strip) { return strip_ends(context, self, given[0], JINJA_BOTH); }
JINJA_BUILTIN(lstrip) { return strip_ends(context, self, given[0], JINJA_LEFT); }
JINJA_BUILTIN(rstrip) { return strip_ends(context, self, given[0], JINJA_RIGHT); }

/* self[start:end], for the methods that take such bounds. */
static jinja_string window(jinja_context *context, jinja_value self, const jinja_value *bounds) {
    if (!jinja_is_given(bounds[0]) && !jinja_is_given(bounds[1])) return self.string;
    return rmt_jinja_slice(context, self, bounds[0], bounds[1], jinja_none()).string;
}

static bool has_affix(jinja_context *context, jinja_string string, jinja_value affixes, int end) {
    jinja_list choices = affixes.kind == JINJA_TUPLE ? affixes.list : (jinja_list){&affixes, 1, NULL};
    for (size_t i = 0; i < choices.count; i++) {
        jinja_string affix = rmt_jinja_as_string(context, choices.items[i]);
        jinja_spend_bytes(context, affix.size);
        if (affix.size > string.size) continue;
        size_t begin = end == JINJA_LEFT ? 0 : string.size - affix.size;
        if (jinja_same_text(jinja_cut(string, begin, begin + affix.size), affix)) return true;
    }
    return false;
}

JINJA_BUILTIN(startswith) {
    return jinja_boolean(has_affix(context, window(context, self, given + 1), given[0], JINJA_LEFT));
}
JINJA_BUILTIN(endswith) {
    return jinja_boolean(has_affix(context, window(context, self, given + 1), given[0], JINJA_RIGHT));
}

JINJA_BUILTIN(removeprefix) {
    size_t size = rmt_jinja_as_string(context, given[0]).size;
    return has_affix(context, self.string, given[0], JINJA_LEFT)
               ? jinja_text(jinja_cut(self.string, size, self.string.size))
               : self;
}

JINJA_BUILTIN(removesuffix) {
    size_t size = rmt_jinja_as_string(context, given[0]).size;
    return has_affix(context, self.string, given[0], JINJA_RIGHT)
               ? jinja_text(jinja_cut(self.string, 0, self.string.size - size))
               : self;
}

static size_t find_from(jinja_context *context, jinja_string string, jinja_string part, int end) {
    return end == JINJA_LEFT ? rmt_jinja_find(context, string, part, 0) : rmt_jinja_find_last(context, string, part);
}

static jinja_value position(jinja_context *context, jinja_value self, const jinja_value *given, int end) {
    jinja_string searched = window(context, self, given + 1);
    size_t at = find_from(context, searched, rmt_jinja_as_string(context, given[0]), end);
    if (at == SIZE_MAX) return jinja_integer(-1);
    return jinja_integer((int64_t)rmt_jinja_character_count(
        context, jinja_cut(self.string, 0, (size_t)(searched.bytes - self.string.bytes) + at)));
}

JINJA_BUILTIN(find) { return position(context, self, given, JINJA_LEFT); }
JINJA_BUILTIN(rfind) { return position(context, self, given, JINJA_RIGHT); }

JINJA_BUILTIN(index_of) {
    jinja_value found = position(context, self, given, JINJA_LEFT);
    if (found.integer < 0) jinja_fail(context, "substring not found");
    return found;
}

JINJA_BUILTIN(count) {
    jinja_string string = window(context, self, given + 1), part = rmt_jinja_as_string(context, given[0]);
    if (!part.size) return jinja_integer((int64_t)rmt_jinja_character_count(context, string) + 1);
    int64_t matches = 0;
    for (size_t at = 0; (at = rmt_jinja_find(context, string, part, at)) != SIZE_MAX; at += part.size) matches++;
    return jinja_integer(matches);
}

/* The first or last occurrence of the separator, or of a white space character if there is none. Empty if absent. */
static jinja_string next_separator(jinja_context *context, jinja_string string, jinja_value separator, int end) {
    if (jinja_is_given(separator)) {
        jinja_string part = rmt_jinja_as_string(context, separator);
        if (!part.size) jinja_fail(context, "the separator is empty");
        size_t at = find_from(context, string, part, end);
        return at == SIZE_MAX ? jinja_literal("") : jinja_cut(string, at, at + part.size);
    }
    for (size_t at = end == JINJA_LEFT ? 0 : string.size; end == JINJA_LEFT ? at < string.size : at > 0;) {
        jinja_spend(context, 1);
        size_t from = at;
        if (rmt_jinja_is_space(end == JINJA_LEFT ? rmt_jinja_next_character(string, &at)
                                                 : rmt_jinja_previous_character(string, &at)))
            return jinja_cut(string, rmt_min(from, at), rmt_max(from, at));
    }
    return jinja_literal("");
}

static jinja_string before(jinja_string string, jinja_string part) {
    return jinja_cut(string, 0, (size_t)(part.bytes - string.bytes));
}
static jinja_string after(jinja_string string, jinja_string part) {
    return jinja_cut(string, (size_t)(part.bytes - string.bytes) + part.size, string.size);
}

static jinja_value split_from(jinja_context *context, jinja_value self, const jinja_value *given, int end) {
    bool words = !jinja_is_given(given[0]);
    int64_t limit = rmt_jinja_as_integer(context, jinja_or(given[1], jinja_integer(-1)));
    jinja_list parts = {0};
    jinja_string rest = self.string;
    for (;;) {
        if (words) rest = rmt_jinja_strip(context, rest, NULL, end);
        jinja_string separator = next_separator(context, rest, given[0], end);
        if (!separator.size || (int64_t)parts.count == limit) break;
        rmt_jinja_push(context, &parts,
                       jinja_text(end == JINJA_LEFT ? before(rest, separator) : after(rest, separator)));
        rest = end == JINJA_LEFT ? after(rest, separator) : before(rest, separator);
    }
    if (!words || rest.size) rmt_jinja_push(context, &parts, jinja_text(rest));
    jinja_value list = jinja_collection(JINJA_LIST, parts);
    return end == JINJA_LEFT ? list : rmt_jinja_slice(context, list, jinja_none(), jinja_none(), jinja_integer(-1));
}

JINJA_BUILTIN(split) { return split_from(context, self, given, JINJA_LEFT); }
JINJA_BUILTIN(rsplit) { return split_from(context, self, given, JINJA_RIGHT); }

static jinja_value partition_from(jinja_context *context, jinja_string string, jinja_string wanted, int end) {
    jinja_string separator = next_separator(context, string, jinja_text(wanted), end);
    if (!separator.size)
        separator = end == JINJA_LEFT ? jinja_cut(string, string.size, string.size) : jinja_cut(string, 0, 0);
    jinja_list parts = {0};
    rmt_jinja_extend(context, &parts,
                     (jinja_list){(jinja_value[]){jinja_text(before(string, separator)), jinja_text(separator),
                                                  jinja_text(after(string, separator))},
                                  3, NULL});
    return jinja_collection(JINJA_TUPLE, parts);
}

JINJA_BUILTIN(partition) {
    return partition_from(context, self.string, rmt_jinja_as_string(context, given[0]), JINJA_LEFT);
}
JINJA_BUILTIN(rpartition) {
    return partition_from(context, self.string, rmt_jinja_as_string(context, given[0]), JINJA_RIGHT);
}

static bool ends_line(int32_t code) {
    return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
           code == 0x2029;
}

jinja_list rmt_jinja_split_lines(jinja_context *context, jinja_string string, bool keep_ends) {
    jinja_spend(context, string.size);
    jinja_list lines = {0};
    size_t begin = 0;
    for (size_t at = 0; at < string.size;) {
        size_t end = at;
        int32_t code = rmt_jinja_next_character(string, &at);
        if (!ends_line(code)) continue;
        if (code == '\r' && at < string.size && string.bytes[at] == '\n') at++;
        rmt_jinja_push(context, &lines, jinja_text(jinja_cut(string, begin, keep_ends ? at : end)));
        begin = at;
    }
    if (begin < string.size) rmt_jinja_push(context, &lines, jinja_text(jinja_cut(string, begin, string.size)));
    return lines;
}

JINJA_BUILTIN(splitlines) {
    return jinja_collection(JINJA_LIST, rmt_jinja_split_lines(context, self.string, rmt_jinja_truth(given[0])));
}

jinja_string rmt_jinja_replace(jinja_context *context, jinja_string string, jinja_string old, jinja_string new,
                               jinja_value limit) {
    jinja_string out = jinja_literal("");
    size_t kept = 0, from = 0;
    for (uint64_t left = jinja_is_given(limit) ? (uint64_t)rmt_jinja_as_integer(context, limit) : UINT64_MAX; left;
         left--) {
        size_t at = rmt_jinja_find(context, string, old, from);
        if (at == SIZE_MAX) break;
        rmt_jinja_append(context, &out, jinja_cut(string, kept, at));
        rmt_jinja_append(context, &out, new);
        kept = from = at + old.size;
        if (kept == string.size) break;
        if (!old.size) rmt_jinja_next_character(string, &from); /* Nothing matches between every two characters. */
    }
    if (!kept && !out.size) return string;
    rmt_jinja_append(context, &out, jinja_cut(string, kept, string.size));
    return out;
}

JINJA_BUILTIN(replace) {
    return jinja_text(rmt_jinja_replace(context, self.string, rmt_jinja_as_string(context, given[0]),
                                        rmt_jinja_as_string(context, given[1]), given[2]));
}

jinja_string rmt_jinja_join(jinja_context *context, jinja_list items, jinja_string separator) {
    jinja_spend(context, items.count);
    jinja_string out = jinja_literal("");
    for (size_t i = 0; i < items.count; i++) {
        if (i) rmt_jinja_append(context, &out, separator);
        rmt_jinja_append(context, &out, rmt_jinja_str(context, items.items[i]));
    }
    return out;
}

JINJA_BUILTIN(join) {
    jinja_list items = rmt_jinja_items(context, given[0]);
    for (size_t i = 0; i < items.count; i++) rmt_jinja_as_string(context, items.items[i]);
    return jinja_text(rmt_jinja_join(context, items, self.string));
}

static jinja_value pad(jinja_context *context, jinja_string string, jinja_value width, jinja_value fill, int end) {
    jinja_string filler = rmt_jinja_as_string(context, jinja_or(fill, jinja_word(" "))), out = jinja_literal("");
    int64_t wanted = rmt_jinja_as_integer(context, width), length = (int64_t)rmt_jinja_character_count(context, string);
    if (wanted <= length) return jinja_text(string);
    int64_t padding = wanted - length, left = end == JINJA_LEFT    ? padding
                                              : end == JINJA_RIGHT ? 0
                                                                   : padding / 2 + (padding & wanted & 1);
    rmt_jinja_append_repeated(context, &out, filler, left);
    rmt_jinja_append(context, &out, string);
    rmt_jinja_append_repeated(context, &out, filler, padding - left);
    return jinja_text(out);
}

JINJA_BUILTIN(ljust) { return pad(context, self.string, given[0], given[1], JINJA_RIGHT); }
JINJA_BUILTIN(rjust) { return pad(context, self.string, given[0], given[1], JINJA_LEFT); }
JINJA_BUILTIN(center) { return pad(context, self.string, given[0], given[1], JINJA_BOTH); }

JINJA_BUILTIN(zfill) {
    jinja_string string = self.string;
    size_t sign = string.size && (string.bytes[0] == '-' || string.bytes[0] == '+');
    jinja_string out = jinja_cut(string, 0, sign);
    jinja_value width = rmt_jinja_operate(context, JINJA_SUBTRACT, given[0], jinja_integer((int64_t)sign));
    rmt_jinja_append(context, &out,
                     pad(context, jinja_cut(string, sign, string.size), width, jinja_word("0"), JINJA_LEFT).string);
    return jinja_text(out);
}

JINJA_BUILTIN(format) { return jinja_text(rmt_jinja_brace_format(context, self.string, given[0].list, given[1].list)); }
JINJA_BUILTIN(lower) { return jinja_text(rmt_jinja_change_case(context, self.string, JINJA_LOWER)); }
JINJA_BUILTIN(upper) { return jinja_text(rmt_jinja_change_case(context, self.string, JINJA_UPPER)); }
JINJA_BUILTIN(capitalize) { return jinja_text(rmt_jinja_change_case(context, self.string, JINJA_CAPITALIZED)); }
JINJA_BUILTIN(title) { return jinja_text(rmt_jinja_change_case(context, self.string, JINJA_TITLE)); }
JINJA_BUILTIN(is_lower) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_LOWER)); }
JINJA_BUILTIN(is_upper) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_UPPER)); }
JINJA_BUILTIN(is_alpha) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_LETTERS)); }
JINJA_BUILTIN(is_digit) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_DIGITS)); }
JINJA_BUILTIN(is_alnum) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_ALPHANUMERIC)); }
JINJA_BUILTIN(is_space) { return jinja_boolean(rmt_jinja_is_all(context, self.string, JINJA_ALL_SPACE)); }

const jinja_builtin rmt_jinja_string_methods[] = {
    {"capitalize", capitalize, NULL, 0},
    {"center", center, "width fillchar", 1},
    {"count", count, "sub start end", 1},
    {"endswith", endswith, "suffix start end", 1},
    {"find", find, "sub start end", 1},
    {"format", format, "*", 0},
    {"index", index_of, "sub start end", 1},
    {"isalnum", is_alnum, NULL, 0},
    {"isalpha", is_alpha, NULL, 0},
    {"isdigit", is_digit, NULL, 0},
    {"islower", is_lower, NULL, 0},
    {"isspace", is_space, NULL, 0},
    {"isupper", is_upper, NULL, 0},
    {"join", join, "iterable", 1},
    {"ljust", ljust, "width fillchar", 1},
    {"lower", lower, NULL, 0},
    {"lstrip", lstrip, "chars", 0},
    {"partition", partition, "sep", 1},
    {"removeprefix", removeprefix, "prefix", 1},
    {"removesuffix", removesuffix, "suffix", 1},
    {"replace", replace, "old new count", 2},
    {"rfind", rfind, "sub start end", 1},
    {"rjust", rjust, "width fillchar", 1},
    {"rpartition", rpartition, "sep", 1},
    {"rsplit", rsplit, "sep maxsplit", 0},
    {"rstrip", rstrip, "chars", 0},
    {"split", split, "sep maxsplit", 0},
    {"splitlines", splitlines, "keepends", 0},
    {"startswith", startswith, "prefix start end", 1},
    {"strip", strip, "chars", 0},
    {"title", title, NULL, 0},
    {"upper", upper, NULL, 0},
    {"zfill", zfill, "width", 1},
    {0},
};
