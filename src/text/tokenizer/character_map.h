/* SentencePiece's compiled normaliser: a double-array trie from characters to the text that replaces them. */
#ifndef RMT_TEXT_TOKENIZER_CHARACTER_MAP_H
#define RMT_TEXT_TOKENIZER_CHARACTER_MAP_H

#include "text/tokenizer/piece.h"
#include "text/tokenizer/settings.h"

/* Both parts are borrowed. */
typedef struct {
    rmt_slice units;        /* Of 32 bits each. */
    rmt_slice replacements; /* Valid UTF-8. A NUL ends each. */
} rmt_character_map;

ramet_status rmt_character_map_read(rmt_character_map *map, rmt_slice base64, rmt_arena *arena, ramet_error *err);
void rmt_write_mapped(rmt_piece_writer *writer, rmt_piece piece, const rmt_character_map *map);

#endif
