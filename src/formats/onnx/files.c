/* This walks the messages themselves, and not what model.c reads of them: that leaves out subgraphs, functions and
 * sparse tensors, and takes the last of two fields where protobuf's own parser merges them. */
#include "formats/onnx/files.h"

#include "formats/readers.h"

#include <string.h>

enum { MOST_DEPTH = 100 /* As in protobuf's own parser. */, MOST_NAME = 4096 };
enum { NODE_TYPE = 4, ENTRY_KEY = 1, ENTRY_VALUE = 2 };

typedef enum { MODEL, TRAINING, FUNCTION, GRAPH, NODE, ATTRIBUTE, SPARSE_TENSOR, TENSOR, ENTRY } message_type;

/* Each field of onnx.proto on a way to an entry of a tensor's external_data. */
static const struct {
    message_type parent;
    uint32_t number;
    message_type child;
} ways[] = {
    {MODEL, 7, GRAPH},
    {MODEL, 20, TRAINING},
    {MODEL, 25, FUNCTION},
    {TRAINING, 1, GRAPH},
    {TRAINING, 2, GRAPH},
    {FUNCTION, 7, NODE},
    {FUNCTION, 11, ATTRIBUTE},
    {GRAPH, 1, NODE},
    {GRAPH, 5, TENSOR},
    {GRAPH, 15, SPARSE_TENSOR},
    {NODE, 5, ATTRIBUTE},
    {ATTRIBUTE, 5, TENSOR},
    {ATTRIBUTE, 6, GRAPH},
    {ATTRIBUTE, 10, TENSOR},
    {ATTRIBUTE, 11, GRAPH},
    {ATTRIBUTE, 22, SPARSE_TENSOR},
    {ATTRIBUTE, 23, SPARSE_TENSOR},
    {SPARSE_TENSOR, 1, TENSOR},
    {SPARSE_TENSOR, 2, TENSOR},
    {TENSOR, 13, ENTRY},
};

static rmt_proto last_string(rmt_proto message, uint32_t number) {
    rmt_proto found = {(const uint8_t *)"", 0};
    for (rmt_proto_field field; rmt_proto_next(&message, &field);)
        if (field.number == number && field.bytes.data) found = field.bytes;
    return found;
}

static bool says(rmt_proto message, uint32_t number, const char *text) {
    rmt_proto given = last_string(message, number);
    return given.size == strlen(text) && memcmp(given.data, text, given.size) == 0;
}

/* ONNX Runtime takes the offset of some locations that start with a star for an address in its process. */
static ramet_status map_location(rmt_package *package, rmt_proto location, ramet_error *err) {
    char name[MOST_NAME] = "";
    memcpy(name, location.data, rmt_min(location.size, sizeof name - 1));
    if (strlen(name) != location.size || *name == '*')
        return rmt_fail(err, RAMET_ERR_FORMAT, "the location '%.200s' of a tensor is not a file's name", name);
    return rmt_package_map(package, name, &(rmt_file){0}, err);
}

static ramet_status walk(rmt_package *package, rmt_proto message, message_type type, size_t depth, ramet_error *err) {
    if (depth > MOST_DEPTH) return rmt_fail(err, RAMET_ERR_LIMIT, "its messages are nested over %d deep", MOST_DEPTH);
    if (type == NODE && says(message, NODE_TYPE, "EPContext"))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "operator EPContext is not supported: it loads compiled code");
    if (type == ENTRY && says(message, ENTRY_KEY, "location"))
        RMT_TRY(map_location(package, last_string(message, ENTRY_VALUE), err));
    for (rmt_proto_field field; rmt_proto_next(&message, &field);)
        for (size_t i = 0; field.bytes.size && i < RMT_COUNT(ways); i++)
            if (ways[i].parent == type && ways[i].number == field.number)
                RMT_TRY(walk(package, field.bytes, ways[i].child, depth + 1, err));
    return message.size ? rmt_fail(err, RAMET_ERR_FORMAT, "cut short, damaged or not ONNX: an incomplete field")
                        : RAMET_OK;
}

ramet_status rmt_onnx_map_data(rmt_package *package, rmt_proto model, ramet_error *err) {
    return walk(package, model, MODEL, 0, err);
}

ramet_status rmt_onnx_map_model(rmt_package *package, rmt_proto *model, ramet_error *err) {
    rmt_file file;
    RMT_TRY(rmt_package_map(package, rmt_package_file_name(package), &file, err));
    *model = (rmt_proto){file.data, file.size};
    return RAMET_OK;
}
