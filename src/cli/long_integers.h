/* Tools and their arguments pass through the program, and may have integers that 64 bits cannot hold. Left to itself,
 * json-c rounds those, or from 0.17 on refuses the document. */
#ifndef CLI_LONG_INTEGERS_H
#define CLI_LONG_INTEGERS_H

#include "common.h"

/* As json_tokener_parse_ex on a text that a NUL ends, but such an integer becomes a double that is written with its
 * digits. */
json_object *parse_keeping_digits(json_tokener *parser, const char *text);

#endif
