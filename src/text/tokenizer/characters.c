#include "text/tokenizer/characters.h"

#include "text/utf8.h"

/* ---- Single characters ---- */

/* Copies what has stayed as it was, up to the character at `at`. Gives the end of that character. */
static size_t copy_before(rmt_piece_writer *writer, rmt_piece piece, size_t copied, size_t at) {
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, at));
    return at + rmt_utf8_size(piece.bytes[at]);
}

void rmt_write_lowercase(rmt_piece_writer *writer, rmt_piece piece) {
    enum { CAPITAL_I_WITH_DOT = 0x130, COMBINING_DOT = 0x307 }; /* The one letter whose lower case is two. */
    size_t copied = 0;
    for (size_t at = 0; at < piece.size; at += rmt_utf8_size(piece.bytes[at])) {
        int32_t code = rmt_utf8_code(piece.bytes + at), lower = utf8proc_tolower(code);
        if (lower == code) continue;
        copied = copy_before(writer, piece, copied, at);
        rmt_piece_write_code(writer, lower, piece.origins[at]);
        if (code == CAPITAL_I_WITH_DOT) rmt_piece_write_code(writer, COMBINING_DOT, piece.origins[at]);
    }
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, piece.size));
}

void rmt_write_clean(rmt_piece_writer *writer, rmt_piece piece) {
    size_t copied = 0;
    for (size_t at = 0; at < piece.size; at += rmt_utf8_size(piece.bytes[at])) {
        int32_t code = rmt_utf8_code(piece.bytes + at);
        if (code >= ' ' && code <= '~') continue;
        utf8proc_category_t category = utf8proc_category(code);
        bool space = code == '\t' || code == '\n' || code == '\r' || category == UTF8PROC_CATEGORY_ZS ||
                     category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
        bool unseen = code == 0xFFFD || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
                      category == UTF8PROC_CATEGORY_CO;
        if (space || unseen) copied = copy_before(writer, piece, copied, at);
        if (space) rmt_piece_write(writer, " ", 1, piece.origins[at]);
    }
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, piece.size));
}

/* The blocks that `tokenizers` lists, where extension E starts 256 late. */
static bool is_ideograph(int32_t code) {
    static const int32_t blocks[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                                        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < RMT_COUNT(blocks) && code >= blocks[i][0]; i++)
        if (code <= blocks[i][1]) return true;
    return false;
}

void rmt_write_spaced_ideographs(rmt_piece_writer *writer, rmt_piece piece) {
    size_t copied = 0;
    for (size_t at = 0; at < piece.size; at += rmt_utf8_size(piece.bytes[at])) {
        if (!is_ideograph(rmt_utf8_code(piece.bytes + at))) continue;
        copied = copy_before(writer, piece, copied, at);
        rmt_piece_write(writer, " ", 1, piece.origins[at]);
        rmt_piece_copy(writer, rmt_piece_cut(piece, at, copied));
        rmt_piece_write(writer, " ", 1, piece.origins[at]);
    }
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, piece.size));
}

/* ---- The byte-level alphabet ----
 * A byte that is visible in Latin-1 stands for itself. The others are numbered in order from U+0100. */

static const struct {
    int first, last, code;
} invisible[] = {{0x00, 0x20, 0x100}, {0x7F, 0xA0, 0x121}, {0xAD, 0xAD, 0x143}};

static int32_t alphabet_of_byte(int byte) {
    for (size_t i = 0; i < RMT_COUNT(invisible); i++)
        if (byte >= invisible[i].first && byte <= invisible[i].last)
            return invisible[i].code + byte - invisible[i].first;
    return byte;
}

int rmt_byte_of_alphabet(int32_t code) {
    if (code <= 0xFF) return alphabet_of_byte(code) == code ? code : -1;
    for (size_t i = 0; i < RMT_COUNT(invisible); i++) {
        int byte = invisible[i].first + code - invisible[i].code;
        if (byte <= invisible[i].last) return byte;
    }
    return -1;
}

void rmt_write_byte_alphabet(rmt_piece_writer *writer, rmt_piece piece) {
    size_t copied = 0;
    for (size_t at = 0; at < piece.size; at++) {
        int32_t code = alphabet_of_byte((uint8_t)piece.bytes[at]);
        if (code < 0x80) continue;
        rmt_piece_copy(writer, rmt_piece_cut(piece, copied, at));
        rmt_piece_write_code(writer, code, piece.origins[at]);
        copied = at + 1;
    }
    rmt_piece_copy(writer, rmt_piece_cut(piece, copied, piece.size));
}
