/* json-c keeps the text of a double. So it is fed an exponent after each long integer, which is then cut off again. */
#include "long_integers.h"

#include <json-c/json_visit.h>
#include <stdlib.h>

/* The end of the integer that a text starts with if that is a long one, and else NULL. */
static char *past_long_integer(const char *text) {
    char *end = NULL;
    errno = 0;
    (void)(*text == '-' ? (uint64_t)strtoll(text, &end, 10) : strtoull(text, &end, 10));
    return errno == ERANGE ? end : NULL;
}

/* The end of the next long integer that is outside a string, or NULL. */
static const char *find_long_integer(const char *at) {
    for (char quote = 0; *at;) {
        size_t number = quote ? 0 : strspn(at, "0123456789+-.eE");
        if (number && past_long_integer(at) == at + number) return at + number;
        if (*at == '"' || *at == '\'') quote = !quote ? *at : quote == *at ? '\0' : quote;
        at += number ? number : *at == '\\' && at[1] ? 2 : 1;
    }
    return NULL;
}

static int cut_exponent(json_object *value, int flags, json_object *parent, const char *key, size_t *index,
                        void *user) {
    (void)flags, (void)parent, (void)key, (void)index, (void)user;
    char *end = json_object_is_type(value, json_type_double) && json_object_get_userdata(value)
                    ? past_long_integer(json_object_get_userdata(value))
                    : NULL;
    if (end && strcmp(end, "e0") == 0) *end = '\0';
    return JSON_C_VISIT_RETURN_CONTINUE;
}

json_object *parse_keeping_digits(json_tokener *parser, const char *text) {
    for (const char *pause; (pause = find_long_integer(text)); text = pause) {
        json_object_put(json_tokener_parse_ex(parser, text, (int)(pause - text)));
        if (json_tokener_get_error(parser) != json_tokener_continue) return NULL;
        json_tokener_parse_ex(parser, "e0", 2);
    }
    json_object *value = json_tokener_parse_ex(parser, text, -1);
    json_c_visit(value, 0, cut_exponent, NULL);
    return value;
}
