/* The header of one GGUF file: its metadata, and the table of its tensors. Everything points into the mapped file. */
#ifndef RMT_FORMATS_GGUF_HEADER_H
#define RMT_FORMATS_GGUF_HEADER_H

#include "base/file.h"

enum { RMT_GGUF_MAX_ENTRIES = 1 << 16, RMT_GGUF_MAX_ITEMS = 1 << 24, RMT_GGUF_MAX_RANK = 4 };

/* It ends in no NUL, and need not be UTF-8. */
typedef struct {
    const char *data;
    size_t size;
} rmt_gguf_text;

typedef enum { RMT_GGUF_INTEGER, RMT_GGUF_REAL, RMT_GGUF_FLAG, RMT_GGUF_TEXT, RMT_GGUF_NESTED } rmt_gguf_kind;

/* A value that is no array has one item. All its items lie within the file. */
typedef struct {
    rmt_gguf_text key;
    rmt_gguf_kind kind;
    uint32_t type; /* The file's code for an item. */
    bool is_array;
    size_t count;
    const uint8_t *items;
} rmt_gguf_value;

typedef struct {
    rmt_gguf_text name;
    uint32_t type;
    size_t shape[RMT_GGUF_MAX_RANK]; /* Innermost first, and filled up with ones. */
    size_t offset;                   /* From the file's start. Not checked against its size. */
} rmt_gguf_tensor;

/* Zeroed, it is empty. */
typedef struct {
    RMT_VECTOR(rmt_gguf_value) values; /* Sorted by key. */
    RMT_VECTOR(rmt_gguf_tensor) tensors;
} rmt_gguf;

/* `file` must stay mapped while *out is used. Errors name it. Free *out even if this fails. */
ramet_status rmt_gguf_read(const rmt_file *file, rmt_gguf *out, ramet_error *err);
void rmt_gguf_free(rmt_gguf *gguf);

/* NULL if there is no such key. */
const rmt_gguf_value *rmt_gguf_find(const rmt_gguf *gguf, const char *key);

/* The same, but it fails if the value is of another kind, or an array where none is wanted, or the reverse. */
ramet_status rmt_gguf_get(const rmt_gguf *gguf, const char *key, rmt_gguf_kind kind, bool is_array,
                          const rmt_gguf_value **out, ramet_error *err);

/* Item `index` of integers or flags, and of reals. An integer too large for the result gives INT64_MAX. */
int64_t rmt_gguf_integer(const rmt_gguf_value *value, size_t index);
double rmt_gguf_real(const rmt_gguf_value *value, size_t index);

/* Texts are read in turn: start `cursor` at the value's items, and call this at most `count` times. */
rmt_gguf_text rmt_gguf_next_text(const uint8_t **cursor);

/* The value of `key` if it is one integer, or one text. Else the fallback, or a text whose data is NULL. */
int64_t rmt_gguf_find_integer(const rmt_gguf *gguf, const char *key, int64_t fallback);
rmt_gguf_text rmt_gguf_find_text(const rmt_gguf *gguf, const char *key);

int rmt_gguf_text_order(rmt_gguf_text a, rmt_gguf_text b);
bool rmt_gguf_text_is(rmt_gguf_text text, const char *expected);

/* The arguments of "%.*s" in a message. */
#define RMT_GGUF_SHOWN(text) (int)rmt_min((text).size, 100), (text).data

#endif
