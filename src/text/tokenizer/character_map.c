#include "text/tokenizer/character_map.h"

#include "text/utf8.h"

#include <string.h>

/* Gives the number of bytes, or 0 for text that is not base64. */
static size_t decode_base64(rmt_slice text, char *bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    for (size_t i = 0, bits = 0, held = 0; i < text.size && text.bytes[i] != '='; i++) {
        const char *digit = memchr(digits, text.bytes[i], sizeof digits - 1);
        if (!digit) return 0;
        held = held << 6 | (size_t)(digit - digits), bits += 6;
        if (bits >= 8) bytes[size++] = (char)(held >> (bits -= 8));
    }
    return size;
}

/* The bytes are the size of the units, the units, and the replacements. */
ramet_status rmt_character_map_read(rmt_character_map *map, rmt_slice base64, rmt_arena *arena, ramet_error *err) {
    char *bytes = rmt_arena_alloc(arena, base64.size + sizeof(uint32_t), 1); /* So a NUL follows. */
    if (!bytes) return rmt_fail_memory(err);
    size_t size = decode_base64(base64, bytes);
    uint32_t unit_bytes = 0;
    memcpy(&unit_bytes, bytes, sizeof unit_bytes);
    size_t end = sizeof unit_bytes + unit_bytes;
    if (end > size || !rmt_utf8_is_valid(bytes + end, size - end))
        return rmt_fail(err, RAMET_ERR_FORMAT, "its character map is damaged");
    *map = (rmt_character_map){{bytes + sizeof unit_bytes, unit_bytes}, {bytes + end, size - end}};
    return RAMET_OK;
}

/* Outside the array it is 0, whose label matches no byte of a key. */
static uint32_t unit_at(const rmt_character_map *map, size_t index) {
    uint32_t unit = 0;
    if (index < map->units.size / sizeof unit) memcpy(&unit, map->units.bytes + index * sizeof unit, sizeof unit);
    return unit;
}

static size_t children_of(uint32_t unit) { return (unit >> 10) << (unit & 0x200 ? 8 : 0); }

/* The replacement for the shortest start of the text that has one, or NULL. */
static const char *look_up(const rmt_character_map *map, const char *text, size_t size) {
    const uint32_t is_value = 1U << 31, has_value = 0x100;
    size_t index = children_of(unit_at(map, 0));
    for (size_t i = 0; i < size && text[i]; i++) {
        index ^= (uint8_t)text[i];
        uint32_t unit = unit_at(map, index);
        if ((unit & (is_value | 0xFF)) != (uint8_t)text[i]) return NULL;
        index ^= children_of(unit);
        if (!(unit & has_value)) continue;
        size_t offset = unit_at(map, index) & ~is_value;
        bool starts_character = offset < map->replacements.size && (map->replacements.bytes[offset] & 0xC0) != 0x80;
        return starts_character ? map->replacements.bytes + offset : NULL;
    }
    return NULL;
}

static size_t end_of_grapheme(rmt_piece piece, size_t at) {
    int32_t state = 0;
    for (;;) {
        size_t next = at + rmt_utf8_size(piece.bytes[at]);
        if (next == piece.size) return next;
        bool plain = (uint8_t)(piece.bytes[at] | piece.bytes[next]) < 0x80 && piece.bytes[at] != '\r';
        if (plain || utf8proc_grapheme_break_stateful(rmt_utf8_code(piece.bytes + at),
                                                      rmt_utf8_code(piece.bytes + next), &state))
            return next;
        at = next;
    }
}

/* SentencePiece takes the longest match. This follows `tokenizers`, which tries a short grapheme whole, and then each
 * character alone. */
void rmt_write_mapped(rmt_piece_writer *writer, rmt_piece piece, const rmt_character_map *map) {
    enum { LONGEST_WHOLE = 5 };
    size_t copied = 0;
    for (size_t at = 0, end = 0, size = 0; at < piece.size && writer->status == RAMET_OK; at += size) {
        const char *replacement = NULL;
        if (at == end) {
            end = end_of_grapheme(piece, at), size = end - at;
            if (size <= LONGEST_WHOLE) replacement = look_up(map, piece.bytes + at, size);
        }
        if (!replacement) replacement = look_up(map, piece.bytes + at, size = rmt_utf8_size(piece.bytes[at]));
        if (!replacement) continue;
        rmt_piece_copy(writer, rmt_piece_cut(piece, copied, at));
        rmt_piece_write(writer, replacement, strlen(replacement), piece.origins[at]);
        copied = at + size;
    }
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, piece.size));
}
