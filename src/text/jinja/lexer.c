#include "text/jinja/lexer.h"

#include <ctype.h>
#include <utf8proc.h>

jinja_lexer rmt_jinja_lexer(jinja_context *context, const char *source, size_t size) {
    /* Every kind of line ending is a newline, and the last one is dropped. */
    char *copy = rmt_jinja_allocate(context, size + 1, 1), *end = copy;
    for (size_t i = 0; i < size; i++) {
        if (source[i] != '\r') *end++ = source[i];
        else if (i + 1 == size || source[i + 1] != '\n') *end++ = '\n';
    }
    if (end > copy && end[-1] == '\n') *--end = '\0';
    return (jinja_lexer){.context = context, .source = copy, .at = copy, .end = end, .line = 1};
}

static jinja_string between(const char *begin, const char *end) {
    return jinja_borrow(begin, (size_t)(end - begin), 0);
}
static bool starts(const char *at, const char *prefix) { return !strncmp(at, prefix, strlen(prefix)); }
static bool is_sign(char byte) { return byte == '-' || byte == '+'; }

static const char *past_space(const jinja_lexer *lexer, const char *at) {
    return rmt_jinja_strip(lexer->context, between(at, lexer->end), NULL, JINJA_LEFT).bytes;
}

static void move_to(jinja_lexer *lexer, const char *to) {
    for (; lexer->at < to; lexer->at++) lexer->line += *lexer->at == '\n';
}

/* If the end of a tag is at `at`: the place after it and after the white space that it swallows. Else NULL. */
static const char *past_closer(const jinja_lexer *lexer, const char *at, const char *closer) {
    bool block = closer[0] != '}';
    if (*at == '-' && starts(at + 1, closer)) return past_space(lexer, at + 3);
    if (*at == '+' && block && starts(at + 1, closer)) return at + 3;
    return starts(at, closer) ? at + 2 + (block && at[2] == '\n') : NULL;
}

/* If the tag at `tag` is {% word %}: where its end is. Else NULL. */
static const char *closer_of_bare_tag(const jinja_lexer *lexer, const char *tag, const char *word) {
    if (!starts(tag, "{%")) return NULL;
    const char *at = past_space(lexer, tag + 2 + is_sign(tag[2]));
    if (!starts(at, word)) return NULL;
    at = past_space(lexer, at + strlen(word));
    return past_closer(lexer, at, "%}") ? at : NULL;
}

/* The text from here to `tag`, without the white space that the tag swallows. */
static jinja_string text_before(const jinja_lexer *lexer, const char *tag) {
    jinja_string text = between(lexer->at, tag);
    if (tag == lexer->end || tag[2] == '+') return text;
    jinja_string stripped = rmt_jinja_strip(lexer->context, text, NULL, JINJA_RIGHT);
    if (tag[2] == '-') return stripped;
    if (tag[1] == '{') return text;
    const char *newline = memrchr(text.bytes + stripped.size, '\n', text.size - stripped.size);
    if (newline) return between(text.bytes, newline + 1);
    bool starts_line = lexer->at == lexer->source || lexer->at[-1] == '\n';
    return starts_line && !stripped.size ? stripped : text;
}

static jinja_string read_raw(jinja_lexer *lexer, const char *closer) {
    move_to(lexer, *closer == '-' ? past_closer(lexer, closer, "%}") : strchr(closer, '}') + 1);
    for (const char *tag = lexer->at; tag < lexer->end; tag++) {
        if (!(closer = closer_of_bare_tag(lexer, tag, "endraw"))) continue;
        jinja_string text = text_before(lexer, tag);
        move_to(lexer, past_closer(lexer, closer, "%}"));
        return text;
    }
    jinja_fail(lexer->context, "this raw block has no end");
}

static void skip_comment(jinja_lexer *lexer) {
    for (const char *at = lexer->at + 2 + is_sign(lexer->at[2]); at < lexer->end; at++) {
        const char *after = past_closer(lexer, at, "#}");
        if (!after) continue;
        move_to(lexer, after);
        return;
    }
    jinja_fail(lexer->context, "this comment has no end");
}

/* Text, which may be empty, or the start of a tag. */
static void read_outside_tag(jinja_lexer *lexer, jinja_token *token) {
    const char *tag = lexer->at, *raw = NULL;
    while (tag < lexer->end && !(tag[0] == '{' && (tag[1] == '{' || tag[1] == '%' || tag[1] == '#'))) tag++;
    token->kind = JINJA_TOKEN_TEXT;
    if (tag > lexer->at) {
        token->text = text_before(lexer, tag);
        move_to(lexer, tag);
    } else if (tag[1] == '#') {
        skip_comment(lexer);
    } else if ((raw = closer_of_bare_tag(lexer, tag, "raw"))) {
        token->text = read_raw(lexer, raw);
    } else {
        token->kind = JINJA_TOKEN_SYMBOL;
        token->text = between(tag, tag + 2);
        lexer->closer = tag[1] == '{' ? "}}" : "%}";
        lexer->at += 2 + is_sign(tag[2]);
    }
}

static int32_t read_code(jinja_lexer *lexer, const char **at, int base, int least, int most) {
    static const char digits[] = "0123456789abcdef";
    int64_t code = 0;
    int count = 0;
    for (const char *digit = NULL; count < most && (digit = memchr(digits, tolower((unsigned char)**at), (size_t)base));
         count++, ++*at)
        code = code * base + (digit - digits);
    if (count < least || code > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code))
        jinja_fail(lexer->context, "a string has an invalid escape");
    return (int32_t)code;
}

/* The character that the escape after a backslash stands for, or -1 if it is none and the backslash stays. */
static int32_t read_escape(jinja_lexer *lexer, const char **at) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char letter = **at;
    if (letter >= '0' && letter <= '7') return read_code(lexer, at, 8, 1, 3);
    int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    const char *known = memchr(letters, letter, sizeof letters - 1);
    if (!digits && !known) return -1;
    ++*at;
    return known ? meanings[known - letters] : read_code(lexer, at, 16, digits, digits);
}

static const char *read_string(jinja_lexer *lexer, jinja_value *value) {
    const char *close = lexer->at + 1;
    while (close < lexer->end && *close != *lexer->at) close += 1 + (*close == '\\');
    if (close >= lexer->end) jinja_fail(lexer->context, "this string has no end");
    char *text = rmt_jinja_allocate(lexer->context, (size_t)(close - lexer->at), 1), *end = text; /* No escape grows. */
    for (const char *at = lexer->at + 1; at < close;) {
        char byte = *at++;
        int32_t code = byte == '\\' ? read_escape(lexer, &at) : -1;
        if (code >= 0) end += utf8proc_encode_char(code, (uint8_t *)end);
        else if (byte == '\\' && *at == '\n') at++;
        else *end++ = byte;
    }
    *value = jinja_text(between(text, end));
    return close + 1;
}

static const char *past_digits(const char *at) { return at + strspn(at, "0123456789_"); }
static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static const char *read_number(jinja_lexer *lexer, jinja_value *value) {
    const char *begin = lexer->at, *whole = past_digits(begin), *end = whole;
    int prefix = *begin == '0' ? tolower((unsigned char)begin[1]) : 0;
    int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    if (base != 10) {
        begin += 2;
        end = whole = begin + strspn(begin, "0123456789abcdefABCDEF_");
    } else if (begin[-1] != '.') { /* In a.0.1, both are indices. */
        if (*end == '.' && is_digit(end[1])) end = past_digits(end + 1);
        if ((*end == 'e' || *end == 'E') && is_digit(end[1 + is_sign(end[1])]))
            end = past_digits(end + 1 + is_sign(end[1]));
    }
    *value = end == whole ? jinja_integer(0) : jinja_real(0);
    jinja_string digits = between(begin, end);
    if (end == whole ? !rmt_jinja_parse_integer(lexer->context, digits, base, &value->integer)
                     : !rmt_jinja_parse_real(lexer->context, digits, &value->real))
        jinja_fail(lexer->context, "'%.*s' is not a number", JINJA_SHOW(between(lexer->at, end)));
    return end;
}

static const char *past_name(const jinja_lexer *lexer) {
    jinja_string rest = between(lexer->at, lexer->end);
    size_t size = 0;
    for (size_t next = 0; size < rest.size; size = next) {
        int32_t code = rmt_jinja_next_character(rest, &next);
        if (code != '_' && !rmt_jinja_is_all(lexer->context, jinja_cut(rest, size, next), JINJA_ALL_ALPHANUMERIC))
            break;
    }
    return lexer->at + size;
}

static const char *read_symbol(jinja_lexer *lexer) {
    static const char *const pairs[] = {"//", "**", "==", "!=", "<=", ">="};
    for (size_t i = 0; i < RMT_COUNT(pairs); i++)
        if (starts(lexer->at, pairs[i])) return lexer->at + 2;
    char symbol = *lexer->at;
    if (!symbol || !strchr("+-*/%~[](){}<>=.:|,", symbol)) {
        jinja_string rest = between(lexer->at, lexer->end);
        jinja_fail(lexer->context, "unexpected character '%.*s'",
                   (int)rmt_jinja_character_offset(lexer->context, rest, 1), rest.bytes);
    }
    if (strchr("([{", symbol)) lexer->brackets++;
    if (strchr(")]}", symbol) && lexer->brackets) lexer->brackets--;
    return lexer->at + 1;
}

static void read_inside_tag(jinja_lexer *lexer, jinja_token *token) {
    const char *end = lexer->brackets ? NULL : past_closer(lexer, lexer->at, lexer->closer);
    token->kind = JINJA_TOKEN_SYMBOL;
    if (end) {
        token->text = jinja_literal(lexer->closer);
        lexer->closer = NULL;
        move_to(lexer, end);
        return;
    }
    if (*lexer->at == '"' || *lexer->at == '\'' || is_digit(*lexer->at)) {
        token->kind = JINJA_TOKEN_CONSTANT;
        end = is_digit(*lexer->at) ? read_number(lexer, &token->value) : read_string(lexer, &token->value);
    } else if ((end = past_name(lexer)) > lexer->at) {
        token->kind = JINJA_TOKEN_NAME;
    } else {
        end = read_symbol(lexer);
    }
    token->text = between(lexer->at, end);
    move_to(lexer, end);
}

jinja_token rmt_jinja_next_token(jinja_lexer *lexer) {
    jinja_token token;
    do {
        if (lexer->closer) move_to(lexer, past_space(lexer, lexer->at));
        token = (jinja_token){.kind = JINJA_TOKEN_END, .line = lexer->line, .text = jinja_literal("")};
        lexer->context->line = lexer->line;
        if (lexer->at == lexer->end) break;
        if (lexer->closer) read_inside_tag(lexer, &token);
        else read_outside_tag(lexer, &token);
    } while (token.kind == JINJA_TOKEN_TEXT && !token.text.size);
    return token;
}
