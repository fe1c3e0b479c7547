#include "extent.h"

void json_measure(const char *text, size_t size, json_extent *total) {
    char quote = 0;
    total->values++;
    for (size_t at = 0; at < size; at++) {
        if (quote && text[at] == quote) quote = 0;
        else if (quote) at += text[at] == '\\';
        else if (text[at] == '"' || text[at] == '\'') quote = text[at]; /* Even strict json-c takes 'key'. */
        else if (text[at] == ',') total->values++;
        else total->containers += text[at] == '{' || text[at] == '[';
    }
}

ramet_status json_check_extent(json_extent extent, const char *subject, ramet_error *err) {
    if (extent.containers > JSON_MOST_CONTAINERS)
        return fail(err, RAMET_ERR_LIMIT, "%s has %zu objects and arrays; the limit is %d", subject, extent.containers,
                    JSON_MOST_CONTAINERS);
    if (extent.values > JSON_MOST_VALUES)
        return fail(err, RAMET_ERR_LIMIT, "%s has %zu values; the limit is %d", subject, extent.values,
                    JSON_MOST_VALUES);
    return RAMET_OK;
}
