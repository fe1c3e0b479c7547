/* json-c keeps the text of a double. So it is fed an exponent after each long integer, which is then cut off again. */
#include "base/long_integers.h"

#include <json-c/json_visit.h>
#include <stdbool.h>
#include <string.h>

static const char exponent[] = "e0";

/* The size of the integer that a text starts with if that is a long one, and else 0. */
static size_t long_integer_size(const char *text, size_t size) {
    size_t sign = *text == '-', end = sign;
    const char *most = sign ? "9223372036854775808" : "18446744073709551615";
    while (end < size && text[end] >= '0' && text[end] <= '9') end++;
    bool is_long = end - sign == strlen(most) ? memcmp(text + sign, most, end - sign) > 0 : end - sign > strlen(most);
    return is_long && text[sign] != '0' ? end : 0;
}

static bool is_in_number(char byte) { return (byte >= '0' && byte <= '9') || (byte && strchr("+-.eE", byte)); }

/* Moves *at past the next number or string, or else one byte. Says whether that was a long integer. */
static bool pass_token(const char *text, size_t size, size_t *at) {
    size_t start = (*at)++;
    if (text[start] == '"' || text[start] == '\'') /* Even strict json-c takes 'key'. */
        while (*at < size && text[(*at)++] != text[start]) *at += text[*at - 1] == '\\';
    if (!is_in_number(text[start])) return false;
    while (*at < size && is_in_number(text[*at])) ++*at;
    return long_integer_size(text + start, *at - start) == *at - start;
}

static int cut_exponent(json_object *value, int flags, json_object *parent, const char *key, size_t *index,
                        void *user) {
    (void)flags, (void)parent, (void)key, (void)index, (void)user;
    char *text = json_object_is_type(value, json_type_double) ? json_object_get_userdata(value) : NULL;
    size_t size = text ? long_integer_size(text, strlen(text)) : 0;
    if (size && strcmp(text + size, exponent) == 0) text[size] = '\0';
    return JSON_C_VISIT_RETURN_CONTINUE;
}

static bool wants_more(json_tokener *parser) { return json_tokener_get_error(parser) == json_tokener_continue; }

json_object *rmt_json_parse_keeping_digits(json_tokener *parser, const char *text, size_t size, size_t *end) {
    json_object *value = NULL;
    bool has_long = false;
    size_t at = *end = 0;
    do {
        bool is_long = false;
        while (at < size && !is_long) is_long = pass_token(text, size, &at);
        value = json_tokener_parse_ex(parser, text + *end, (int)((at < size ? at : size) - *end));
        *end += json_tokener_get_parse_end(parser);
        if (is_long && wants_more(parser)) json_tokener_parse_ex(parser, exponent, sizeof exponent - 1);
        has_long |= is_long;
    } while (at < size && wants_more(parser));
    if (wants_more(parser)) value = json_tokener_parse_ex(parser, "", 1);
    if (has_long) json_c_visit(value, 0, cut_exponent, NULL);
    return value;
}

const char *rmt_json_long_integer(json_object *value) {
    const char *text = json_object_is_type(value, json_type_double) ? json_object_get_userdata(value) : NULL;
    return text && long_integer_size(text, strlen(text)) == strlen(text) ? text : NULL;
}
