/* Unicode's normal forms. utf8proc decomposes and composes. Its own loop over a string would lose the origins, and
 * sorts marks in quadratic time, so ours goes cluster by cluster: a character, with all that may combine with it. */
#include "text/tokenizer/characters.h"
#include "text/utf8.h"

#include <stdlib.h>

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
