/* Measuring a stranger's JSON before it is parsed. json-c spends some 800 bytes on "{}", so the size of a text says
 * little about the memory that it will take. */
#ifndef CLI_EXTENT_H
#define CLI_EXTENT_H

#include "common.h"

enum { JSON_MOST_CONTAINERS = 100000, JSON_MOST_VALUES = 2000000 };

typedef struct {
    size_t containers, values;
} json_extent;
void json_measure(const char *text, size_t size, json_extent *total);
ramet_status json_check_extent(json_extent extent, const char *subject, ramet_error *err);

#endif
