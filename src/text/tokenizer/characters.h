/* Rewrites that go character by character: Unicode's normal forms, lower case, BERT's cleaning, and the
 * byte-level alphabet. */
#ifndef RMT_TEXT_TOKENIZER_CHARACTERS_H
#define RMT_TEXT_TOKENIZER_CHARACTERS_H

#include "text/tokenizer/piece.h"

/* NFD; with `compose`, NFC; with `compatible`, NFKD or NFKC. */
void rmt_write_normal_form(rmt_piece_writer *writer, rmt_piece piece, bool compose, bool compatible);
void rmt_write_lowercase(rmt_piece_writer *writer, rmt_piece piece);

/* Drops control and format characters, and writes a plain space for every other kind. */
void rmt_write_clean(rmt_piece_writer *writer, rmt_piece piece);
void rmt_write_spaced_ideographs(rmt_piece_writer *writer, rmt_piece piece);

/* Byte-level vocabularies spell each byte as one visible character. */
void rmt_write_byte_alphabet(rmt_piece_writer *writer, rmt_piece piece);
int rmt_byte_of_alphabet(int32_t code); /* -1 for a character outside it. */

#endif
