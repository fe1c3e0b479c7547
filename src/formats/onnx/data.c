#include "formats/onnx/data.h"

#include "formats/readers.h"
#include "tensor/core/tensor.h"

enum { FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, DOUBLE_DATA = 10, UINT64_DATA = 11 };

ramet_dtype rmt_onnx_dtype(uint64_t type) {
    switch (type) {
    case RMT_ONNX_FLOAT: return RAMET_F32;
    case RMT_ONNX_UINT8: return RAMET_U8;
    case RMT_ONNX_INT8: return RAMET_I8;
    case RMT_ONNX_UINT16: return RAMET_U16;
    case RMT_ONNX_INT16: return RAMET_I16;
    case RMT_ONNX_INT32: return RAMET_I32;
    case RMT_ONNX_INT64: return RAMET_I64;
    case RMT_ONNX_BOOL: return RAMET_BOOL;
    case RMT_ONNX_FLOAT16: return RAMET_F16;
    case RMT_ONNX_DOUBLE: return RAMET_F64;
    case RMT_ONNX_UINT32: return RAMET_U32;
    case RMT_ONNX_UINT64: return RAMET_U64;
    case RMT_ONNX_BFLOAT16: return RAMET_BF16;
    default: return RAMET_DTYPE_COUNT;
    }
}

/* 0 for a type that we do not read. */
static size_t bits_of(uint64_t type) {
    return type == RMT_ONNX_INT4 || type == RMT_ONNX_UINT4 ? 4 : 8 * ramet_dtype_size(rmt_onnx_dtype(type));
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
static ramet_status decode(const rmt_onnx_tensor *tensor, size_t size, rmt_arena *arena, rmt_onnx_constant *constant,
                           ramet_error *err) {
    size_t item_size = rmt_div_up(bits_of(tensor->type), 8), count = size / item_size;
    if (count > tensor->message.size) return fail_size(err, size);
    uint8_t *items = rmt_arena_alloc(arena, count, item_size);
    if (!items) return rmt_fail_memory(err);
    uint32_t field = field_of(tensor->type);
    bool floats = field == FLOAT_DATA || field == DOUBLE_DATA;
    constant->data = items;
    if (rmt_proto_numbers(tensor->message, field, floats, items, item_size, count) == count) return RAMET_OK;
    return fail_size(err, size);
}

static ramet_status find(rmt_package *package, const rmt_onnx_tensor *tensor, rmt_arena *arena,
                         rmt_onnx_constant *constant, ramet_error *err) {
    size_t bits = bits_of(tensor->type), size = rmt_div_up(tensor->count * bits, 8);
    if (!bits) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "element type %zu is not supported", (size_t)tensor->type);
    if (tensor->location) return find_external(package, tensor, size, constant, err);
    rmt_proto raw = !tensor->raw.data && tensor->type == RMT_ONNX_FLOAT ? packed_floats(tensor->message) : tensor->raw;
    if (!raw.data) return decode(tensor, size, arena, constant, err);
    constant->data = raw.data;
    return raw.size == size ? RAMET_OK : fail_size(err, size);
}

ramet_status rmt_onnx_find_data(rmt_package *package, const rmt_onnx_tensor *tensor, rmt_arena *arena,
                                rmt_onnx_constant *constant, ramet_error *err) {
    *constant = (rmt_onnx_constant){.type = (rmt_onnx_type)tensor->type, .rank = tensor->rank, .count = tensor->count};
    memcpy(constant->shape, tensor->shape, sizeof constant->shape);
    ramet_status status = find(package, tensor, arena, constant, err);
    return rmt_within(err, status, "tensor '%.200s'", tensor->name);
}

ramet_tensor *rmt_onnx_copy_data(ramet_exec *exec, const rmt_onnx_constant *constant) {
    ramet_dtype dtype = rmt_onnx_dtype(constant->type);
    if (dtype == RAMET_DTYPE_COUNT)
        return rmt_refuse(exec, RAMET_ERR_UNSUPPORTED, "not supported", "element type %d", (int)constant->type);
    int64_t shape[RMT_ONNX_MAX_RANK];
    for (size_t i = 0; i < constant->rank; i++) shape[i] = (int64_t)constant->shape[constant->transposed ? 1 - i : i];
    ramet_dtype stored = dtype == RAMET_BOOL ? RAMET_U8 : dtype; /* A file's bool may be any byte. */
    ramet_tensor *x = ramet_from_data(exec, stored, shape, constant->rank, constant->data);
    return ramet_cast(exec, constant->transposed ? ramet_matrix_transpose(exec, x) : x, dtype);
}
