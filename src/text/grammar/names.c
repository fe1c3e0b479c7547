#include "text/grammar/names.h"

/* NULL without memory. */
static json_object *find_or_add(json_object *numbers, const char *name) {
    json_object *number = rmt_json_get(numbers, name);
    if (number) return number;
    number = json_object_new_int(json_object_object_length(numbers));
    if (number && json_object_object_add(numbers, name, number) == 0) return number;
    json_object_put(number);
    return NULL;
}

bool rmt_names_number(rmt_names *names, rmt_terms *pool, const char *name, size_t size, size_t *number) {
    if (!rmt_terms_spend(pool, 4 + size / 8)) return false;
    if (!names->numbers) names->numbers = json_object_new_object();
    char *key = rmt_format("%.*s", (int)size, name);
    const json_object *found = key && names->numbers ? find_or_add(names->numbers, key) : NULL;
    rmt_free(key);
    if (found) *number = (size_t)json_object_get_int(found);
    else rmt_terms_out_of_memory(pool);
    return found;
}

void rmt_names_free(rmt_names *names) { json_object_put(names->numbers); }
