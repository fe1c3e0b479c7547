#include "text/tokenizer/characters.h"

#include "text/utf8.h"

#include <stdlib.h>

/* ---- Normal forms ----
 * utf8proc decomposes and composes. Its own loop over a string would lose the origins, and sorts marks in quadratic
 * time, so ours goes cluster by cluster: a character, with all that may combine with it. */

enum { LONGEST_DECOMPOSITION = 18, CODE_BITS = 21, POSITION_BITS = 35 };

typedef struct {
    RMT_VECTOR(int32_t) codes;
    RMT_VECTOR(uint64_t) sort_keys;
    uint32_t origin;
} cluster;

static uint64_t combining_class(int32_t code) { return (uint64_t)utf8proc_get_property(code)->combining_class; }

/* Only marks, and the vowels and final consonants of Hangul, ever move or combine with what is before them. */
static bool continues_cluster(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC || (code >= 0x1161 && code <= 0x1175) ||
           (code >= 0x11A8 && code <= 0x11C2);
}

static int compare_keys(const void *a, const void *b) {
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* A stable sort, by combining class, of each run of characters that have one. */
static bool order_marks(cluster *c) {
    if (!rmt_vector_reserve(&c->sort_keys, c->codes.count)) return false;
    uint64_t *keys = c->sort_keys.items;
    for (size_t start = 0, count = 0; start < c->codes.count; start += count + 1) {
        int32_t *run = c->codes.items + start;
        for (count = 0; start + count < c->codes.count && combining_class(run[count]); count++)
            keys[count] = (combining_class(run[count]) << POSITION_BITS | count) << CODE_BITS | (uint64_t)run[count];
        if (count < 2) continue;
        qsort(keys, count, sizeof *keys, compare_keys);
        for (size_t i = 0; i < count; i++) run[i] = (int32_t)(keys[i] & ((1U << CODE_BITS) - 1));
    }
    return true;
}

static void flush_cluster(rmt_piece_writer *writer, cluster *c, bool compose) {
    utf8proc_ssize_t count = (utf8proc_ssize_t)c->codes.count;
    if (count > 1 && !order_marks(c)) writer->status = RAMET_ERR_MEMORY;
    if (count > 1 && compose)
        count = utf8proc_normalize_utf32(c->codes.items, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (utf8proc_ssize_t i = 0; i < count; i++) rmt_piece_write_code(writer, c->codes.items[i], c->origin);
    c->codes.count = 0;
}

/* The end of the ASCII from `at` that no form changes. That leaves out a last character, which a mark may follow. */
static size_t end_of_plain_text(rmt_piece piece, size_t at) {
    size_t end = at;
    while (end < piece.size && (uint8_t)piece.bytes[end] < 0x80) end++;
    return end > at && end < piece.size ? end - 1 : end;
}

void rmt_write_normal_form(rmt_piece_writer *writer, rmt_piece piece, bool compose, bool compatible) {
    utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0);
    cluster c = {0};
    for (size_t at = 0; at < piece.size && writer->status == RAMET_OK;) {
        size_t plain_end = end_of_plain_text(piece, at);
        if (plain_end > at) {
            flush_cluster(writer, &c, compose);
            rmt_piece_copy(writer, rmt_piece_cut(piece, at, plain_end));
            at = plain_end;
            continue;
        }
        int32_t parts[LONGEST_DECOMPOSITION];
        utf8proc_ssize_t count =
            utf8proc_decompose_char(rmt_utf8_code(piece.bytes + at), parts, LONGEST_DECOMPOSITION, options, NULL);
        if (!continues_cluster(parts[0])) flush_cluster(writer, &c, compose);
        if (!c.codes.count) c.origin = piece.origins[at];
        for (utf8proc_ssize_t i = 0; i < count; i++)
            if (!rmt_vector_push(&c.codes, parts[i])) writer->status = RAMET_ERR_MEMORY;
        at += rmt_utf8_size(piece.bytes[at]);
    }
    flush_cluster(writer, &c, compose);
    rmt_free(c.codes.items);
    rmt_free(c.sort_keys.items);
}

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
