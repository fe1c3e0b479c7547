/* Text on its way to the model. Each byte remembers where in the caller's text it came from, through every rewrite,
 * which is how literal ranges and marks keep their meaning. */
#ifndef RMT_TEXT_TOKENIZER_PIECE_H
#define RMT_TEXT_TOKENIZER_PIECE_H

#include "text/tokenizer.h"

/* Borrowed, and valid UTF-8. Origins never decrease. */
typedef struct {
    const char *bytes;
    const uint32_t *origins;
    size_t size;
} rmt_piece;

static inline rmt_piece rmt_piece_cut(rmt_piece piece, size_t begin, size_t end) {
    return (rmt_piece){piece.bytes + begin, piece.origins + begin, end - begin};
}

/* Whether a piece, which is not empty, came in part from one of the request's literal ranges. */
bool rmt_piece_is_literal(rmt_piece piece, const rmt_encode_request *request);

/* A piece that is being written. After a write fails, later ones do nothing, so check `status` once at the end. */
typedef struct {
    rmt_bytes bytes;
    RMT_VECTOR(uint32_t) origins;
    size_t room;         /* How many more bytes it may take. */
    ramet_status status; /* RAMET_ERR_MEMORY, or RAMET_ERR_LIMIT for a lack of room. */
} rmt_piece_writer;

void rmt_piece_copy(rmt_piece_writer *writer, rmt_piece piece);
void rmt_piece_write(rmt_piece_writer *writer, const char *bytes, size_t size, uint32_t origin);
void rmt_piece_write_code(rmt_piece_writer *writer, int32_t code, uint32_t origin);
void rmt_piece_writer_free(rmt_piece_writer *writer);

#endif
