#include "formats/onnx/proto.h"

#include <pb_decode.h>
#include <string.h>

static bool read_value(pb_istream_t *stream, pb_wire_type_t type, const uint8_t *end, rmt_proto_field *field) {
    if (type == PB_WT_VARINT) return pb_decode_varint(stream, &field->integer);
    if (type == PB_WT_64BIT) return pb_decode_fixed64(stream, &field->integer);
    if (type == PB_WT_32BIT) return pb_decode_fixed32(stream, &field->integer);
    uint64_t size = 0;
    if (type != PB_WT_STRING || !pb_decode_varint(stream, &size) || size > stream->bytes_left) return false;
    field->bytes = (rmt_proto){end - stream->bytes_left, size};
    return pb_read(stream, NULL, size);
}

bool rmt_proto_next(rmt_proto *message, rmt_proto_field *field) {
    if (!message->size) return false;
    *field = (rmt_proto_field){0};
    const uint8_t *end = message->data + message->size;
    pb_istream_t stream = pb_istream_from_buffer(message->data, message->size);
    pb_wire_type_t type = PB_WT_VARINT;
    bool at_end = false;
    if (!pb_decode_tag(&stream, &type, &field->number, &at_end) || !field->number) return false;
    if (!read_value(&stream, type, end, field)) return false;
    *message = (rmt_proto){end - stream.bytes_left, stream.bytes_left};
    return true;
}

size_t rmt_proto_count(rmt_proto message, uint32_t number) {
    size_t count = 0;
    for (rmt_proto_field field; rmt_proto_next(&message, &field);) count += field.number == number;
    return count;
}

rmt_proto_field rmt_proto_member(rmt_proto message, uint32_t number) {
    rmt_proto_field found = {0};
    for (rmt_proto_field field; rmt_proto_next(&message, &field);)
        if (field.number == number) found = field;
    return found;
}

size_t rmt_proto_numbers(rmt_proto message, uint32_t number, bool floats, void *items, size_t item_size, size_t most) {
    pb_wire_type_t type = !floats ? PB_WT_VARINT : item_size == sizeof(double) ? PB_WT_64BIT : PB_WT_32BIT;
    size_t count = 0;
    for (rmt_proto_field field; rmt_proto_next(&message, &field);) {
        if (field.number != number) continue;
        bool packed = field.bytes.data != NULL;
        pb_istream_t stream = pb_istream_from_buffer(field.bytes.data, field.bytes.size);
        for (bool more = !packed || stream.bytes_left; more; more = stream.bytes_left != 0) {
            if (packed && !read_value(&stream, type, NULL, &field)) return SIZE_MAX;
            if (count == most) return SIZE_MAX;
            memcpy((uint8_t *)items + count++ * item_size, &field.integer, item_size); /* The low bytes. */
        }
    }
    return count;
}
