/* JSON integers that 64 bits cannot hold, as in a tool's schema or the usual "model_max_length". Left to itself, json-c
 * rounds them to the nearest that fits, or from 0.17 on refuses the document. */
#ifndef RMT_BASE_LONG_INTEGERS_H
#define RMT_BASE_LONG_INTEGERS_H

#include <json-c/json.h>

/* As json_tokener_parse_ex on a whole document, but such an integer becomes a double that keeps its digits, and is
 * written with them. *end is where the parser stopped. */
json_object *rmt_json_parse_keeping_digits(json_tokener *parser, const char *text, size_t size, size_t *end);

/* The sign and digits of such a double, and NULL for any other value. */
const char *rmt_json_long_integer(json_object *value);

#endif
