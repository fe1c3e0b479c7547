/* Protocol buffers, walked by field number. Nothing is copied: a field's bytes stay where they are. */
#ifndef RMT_FORMATS_ONNX_PROTO_H
#define RMT_FORMATS_ONNX_PROTO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The fields of a message that are still to be read, or the bytes of a string. */
typedef struct {
    const uint8_t *data;
    size_t size;
} rmt_proto;

/* A field has an integer or bytes, by its wire type, and the other is zero. Floats are their bits. */
typedef struct {
    uint32_t number;
    uint64_t integer;
    rmt_proto bytes;
} rmt_proto_field;

/* Takes the first field off `message`. False at its end, and at a damaged field, which stays: so a message was whole if
 * its size is then 0. */
bool rmt_proto_next(rmt_proto *message, rmt_proto_field *field);

size_t rmt_proto_count(rmt_proto message, uint32_t number);
/* The last whole field of that number, which is the one that counts; zero if there is none. */
rmt_proto_field rmt_proto_member(rmt_proto message, uint32_t number);

/* Reads a repeated field of varints, or of floats, packed or not, into items of `item_size` bytes. Gives how many there
 * were, or SIZE_MAX if they are damaged or more than `most`. */
size_t rmt_proto_numbers(rmt_proto message, uint32_t number, bool floats, void *items, size_t item_size, size_t most);

#endif
