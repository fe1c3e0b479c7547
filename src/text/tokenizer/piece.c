#include "text/tokenizer/piece.h"

#include <string.h>
#include <utf8proc.h>

bool rmt_piece_is_literal(rmt_piece piece, const rmt_encode_request *request) {
    size_t first = piece.origins[0], last = piece.origins[piece.size - 1];
    size_t low = 0, high = request->literal_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (request->literal[middle].end <= first) low = middle + 1;
        else high = middle;
    }
    for (; low < request->literal_count && request->literal[low].begin <= last; low++)
        if (request->literal[low].begin < request->literal[low].end) return true;
    return false;
}

/* Appends the bytes, and gives the place for their origins; or NULL. */
static uint32_t *extend(rmt_piece_writer *writer, const char *bytes, size_t size) {
    size_t count = writer->bytes.count;
    if (size > writer->room) writer->status = RAMET_ERR_LIMIT;
    if (!size || writer->status != RAMET_OK) return NULL;
    if (!rmt_vector_reserve(&writer->origins, count + size) || !rmt_bytes_append(&writer->bytes, bytes, size)) {
        writer->status = RAMET_ERR_MEMORY;
        return NULL;
    }
    writer->room -= size;
    return writer->origins.items + count;
}

void rmt_piece_copy(rmt_piece_writer *writer, rmt_piece piece) {
    uint32_t *origins = extend(writer, piece.bytes, piece.size);
    if (origins) memcpy(origins, piece.origins, piece.size * sizeof *origins);
}

void rmt_piece_write(rmt_piece_writer *writer, const char *bytes, size_t size, uint32_t origin) {
    uint32_t *origins = extend(writer, bytes, size);
    for (size_t i = 0; origins && i < size; i++) origins[i] = origin;
}

void rmt_piece_write_code(rmt_piece_writer *writer, int32_t code, uint32_t origin) {
    uint8_t bytes[4];
    size_t size = (size_t)utf8proc_encode_char(code, bytes);
    rmt_piece_write(writer, (const char *)bytes, size, origin);
}

void rmt_piece_writer_free(rmt_piece_writer *writer) {
    rmt_free(writer->bytes.items);
    rmt_free(writer->origins.items);
}
