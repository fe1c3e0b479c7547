/* Where a tensor's data is: in raw_data, in another file, or in the field for its type. */
#include "formats/onnx/importer.h"
#include "formats/readers.h"

enum { FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, DOUBLE_DATA = 10, UINT64_DATA = 11, MAX_COPIED_BYTES = 1 << 30 };

/* 0 for a type that we do not read. */
static size_t bits_of(uint64_t type) {
    static const uint8_t bits[] = {
        [RMT_ONNX_FLOAT] = 32, [RMT_ONNX_UINT8] = 8,    [RMT_ONNX_INT32] = 32,
        [RMT_ONNX_INT64] = 64, [RMT_ONNX_FLOAT16] = 16, [RMT_ONNX_BFLOAT16] = 16,
        [RMT_ONNX_UINT4] = 4,  [RMT_ONNX_INT4] = 4,     [RMT_ONNX_BOOL] = 8,
    };
    return type < RMT_COUNT(bits) ? bits[type] : 0;
}

void *rmt_onnx_allocate(rmt_graph *graph, size_t count, size_t size) {
    if (graph->status != RAMET_OK) return NULL;
    void *items = NULL;
    if (graph->arena.bytes + count * size > MAX_COPIED_BYTES)
        graph->status = rmt_fail(graph->err, RAMET_ERR_LIMIT, "over %d MiB of tensors cannot be read in place",
                                 MAX_COPIED_BYTES >> 20);
    else if (!(items = rmt_arena_alloc(&graph->arena, count, size))) graph->status = rmt_fail_memory(graph->err);
    return items;
}

static ramet_status fail_size(ramet_error *err, size_t size) {
    return rmt_fail(err, RAMET_ERR_FORMAT, "its data is not the %zu bytes that its shape and type need", size);
}

static ramet_status find_external(rmt_package *package, const rmt_onnx_tensor *tensor, size_t size,
                                  rmt_onnx_constant *constant, ramet_error *err) {
    if (tensor->length != SIZE_MAX && tensor->length != size) return fail_size(err, size);
    rmt_file file;
    RMT_TRY(rmt_package_map(package, tensor->location, &file, err));
    if (tensor->offset > file.size || size > file.size - tensor->offset)
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s is cut short: it has %zu bytes, and %zu are needed from byte %zu",
                        file.path, file.size, size, tensor->offset);
    constant->data = file.data + tensor->offset;
    return RAMET_OK;
}

/* Packed floats lie as raw data does. */
static rmt_proto packed_floats(rmt_proto message) {
    if (rmt_proto_count(message, FLOAT_DATA) == 1)
        for (rmt_proto_field field; rmt_proto_next(&message, &field);)
            if (field.number == FLOAT_DATA) return field.bytes;
    return (rmt_proto){0};
}

static uint32_t field_of(uint64_t type) {
    switch (type) {
    case RMT_ONNX_FLOAT: return FLOAT_DATA;
    case RMT_ONNX_DOUBLE: return DOUBLE_DATA;
    case RMT_ONNX_INT64: return INT64_DATA;
    case RMT_ONNX_UINT32:
    case RMT_ONNX_UINT64: return UINT64_DATA;
    default: return INT32_DATA;
    }
}

/* Types under 32 bits have a varint for each element, or for each pair of 4-bit ones. */
static ramet_status decode(rmt_graph *graph, const rmt_onnx_tensor *tensor, size_t size, size_t bits,
                           rmt_onnx_constant *constant) {
    size_t item_size = rmt_div_up(bits, 8), count = size / item_size;
    if (count > tensor->message.size) return fail_size(graph->err, size);
    uint8_t *items = rmt_onnx_allocate(graph, count, item_size);
    if (!items) return graph->status;
    uint32_t field = field_of(tensor->type);
    bool floats = field == FLOAT_DATA || field == DOUBLE_DATA;
    constant->data = items;
    if (rmt_proto_numbers(tensor->message, field, floats, items, item_size, count) == count) return RAMET_OK;
    return fail_size(graph->err, size);
}

ramet_status rmt_onnx_find_data(rmt_package *package, rmt_graph *graph, const rmt_onnx_tensor *tensor, size_t bits,
                                rmt_onnx_constant *constant) {
    if (!bits)
        return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "element type %zu is not supported", (size_t)tensor->type);
    *constant = (rmt_onnx_constant){.type = (rmt_onnx_type)tensor->type, .rank = tensor->rank, .count = tensor->count};
    memcpy(constant->shape, tensor->shape, sizeof constant->shape);
    size_t size = rmt_div_up(tensor->count * bits, 8);
    if (tensor->location) return find_external(package, tensor, size, constant, graph->err);
    rmt_proto raw = !tensor->raw.data && tensor->type == RMT_ONNX_FLOAT ? packed_floats(tensor->message) : tensor->raw;
    if (!raw.data) return decode(graph, tensor, size, bits, constant);
    constant->data = raw.data;
    return raw.size == size ? RAMET_OK : fail_size(graph->err, size);
}

rmt_onnx_value rmt_onnx_load(rmt_package *package, rmt_graph *graph, const rmt_onnx_tensor *tensor) {
    rmt_onnx_constant *constant = rmt_onnx_allocate(graph, 1, sizeof *constant);
    if (!constant) return (rmt_onnx_value){0};
    ramet_status status = rmt_onnx_find_data(package, graph, tensor, bits_of(tensor->type), constant);
    graph->status = rmt_within(graph->err, status, "tensor '%.200s'", tensor->name);
    return status == RAMET_OK ? (rmt_onnx_value){.kind = RMT_ONNX_CONSTANT, .constant = constant} : (rmt_onnx_value){0};
}
