/* An input is a digit that chooses the type of the weights, config.json, a NUL, and the header of a checkpoint. If the
 * NUL comes too early for a config, or never, it is a whole safetensors file.
 *
 * Hardly any change to a config would fit the tensors. So one that the header lacks, or has as {}, gets the shape that
 * the family asks for. */
#include "formats/tensors.h"
#include "models.h"

#include <stdio.h>

enum { DATA_BYTES = 64 << 10 };

typedef struct {
    rmt_tensors access;
    json_object *header;
    size_t *used;
} tailor;

static uint8_t data[DATA_BYTES];

static bool has(const rmt_tensors *tensors, const char *name) {
    return rmt_json_get(((const tailor *)tensors)->header, name) != NULL;
}

static ramet_status get(const rmt_tensors *tensors, const char *name, size_t rows, size_t depth, rmt_stored *out,
                        ramet_error *err) {
    const tailor *t = (const tailor *)tensors;
    *out = (rmt_stored){.rows = rmt_max(rows, 1), .depth = depth, .data = data, .dtype = RMT_BF16};
    size_t size = 0, begin = *t->used;
    if (!rmt_mul(out->rows, 2 * depth, &size) || size > DATA_BYTES - begin)
        return rmt_fail(err, RAMET_ERR_LIMIT, "too large");
    if (rmt_json_get(rmt_json_get(t->header, name), "dtype")) return RAMET_OK;
    char outer[32] = "", entry[256];
    if (rows) snprintf(outer, sizeof outer, "%zu,", rows);
    snprintf(entry, sizeof entry, "{\"dtype\":\"BF16\",\"shape\":[%s%zu],\"data_offsets\":[%zu,%zu]}", outer, depth,
             begin, *t->used += size);
    json_object_object_add(t->header, name, json_tokener_parse(entry));
    return RAMET_OK;
}

static void fit_to_config(json_object *header) {
    rmt_package package;
    rmt_graph graph = {0};
    if (rmt_package_open("model", RMT_FORMAT_SAFETENSORS, &package, NULL) == RAMET_OK)
        rmt_build_family(&package, &(tailor){{.has = has, .get = get}, header, &(size_t){0}}.access, &graph);
    rmt_graph_free(&graph);
    rmt_package_close(&package);
    json_object_object_foreach(header, name, entry) {
        if (json_object_is_type(entry, json_type_object) && !json_object_object_length(entry))
            json_object_object_del(header, name);
    }
}

static void write_checkpoint(const char *text, uint64_t size) {
    json_object *header = NULL;
    if (rmt_json_parse(text, size, &header, NULL) == RAMET_OK && json_object_is_type(header, json_type_object)) {
        fit_to_config(header);
        text = json_object_to_json_string_length(header, JSON_C_TO_STRING_PLAIN, &size);
    }
    rmt_bytes file = {0};
    FUZZ_REQUIRE(rmt_bytes_append(&file, &size, sizeof size) && rmt_bytes_append(&file, text, size) &&
                 rmt_bytes_append(&file, data, sizeof data));
    fuzz_write("model/model.safetensors", file.items, file.count);
    rmt_free(file.items);
    json_object_put(header);
}

bool fuzz_one(const uint8_t *input, size_t size) {
    static const char *const weights[] = {"stored", "q8", "q4"};
    if (!size) return false;
    memset(data, 0x3C, sizeof data);
    const uint8_t *config = input + 1, *end = memchr(config, 0, size - 1);
    bool is_whole = !end || end == config || end == config + 1; /* The size of a header has NULs. */
    if (is_whole) {
        fuzz_write("model/config.json", "{}", 2);
        fuzz_write("model/model.safetensors", input, size);
    } else {
        fuzz_write("model/config.json", config, (size_t)(end - config));
        write_checkpoint((const char *)end + 1, size - (size_t)(end + 1 - input));
    }
    return fuzz_run_model("model", weights[*input % RMT_COUNT(weights)]);
}
