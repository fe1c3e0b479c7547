/* A GGUF file is little-endian, and a text in it is a 64-bit size and that many bytes.
 *
 *     "GGUF", version u32, tensor count u64, value count u64
 *     each value:   key, type u32, and the item; for an array, its items' type u32, their count u64, and the items
 *     each tensor:  name, rank u32, extents u64, type u32, offset u64
 *     the data that the offsets count from, at the next multiple of general.alignment */
#include "formats/gguf/header.h"

#include <stdlib.h>
#include <string.h>

enum { TYPE_ARRAY = 9, MAX_NESTING = 4, USUAL_ALIGNMENT = 32 };

static const struct {
    rmt_gguf_kind kind;
    uint8_t size;
    bool is_signed;
} types[] = {
    {RMT_GGUF_INTEGER, 1, false}, {RMT_GGUF_INTEGER, 1, true},  {RMT_GGUF_INTEGER, 2, false},
    {RMT_GGUF_INTEGER, 2, true},  {RMT_GGUF_INTEGER, 4, false}, {RMT_GGUF_INTEGER, 4, true},
    {RMT_GGUF_REAL, 4, true},     {RMT_GGUF_FLAG, 1, false},    {RMT_GGUF_TEXT, 0, false},
    {RMT_GGUF_NESTED, 0, false},  {RMT_GGUF_INTEGER, 8, false}, {RMT_GGUF_INTEGER, 8, true},
    {RMT_GGUF_REAL, 8, true},
};

/* It remembers its first failure, and gives zeros from then on. */
typedef struct {
    const rmt_file *file;
    size_t at, items;
    ramet_status status;
    ramet_error *err;
} reader;

#define REFUSE(in, failure, ...)                                                                                       \
    (void)((in)->status == RAMET_OK && ((in)->status = rmt_fail((in)->err, failure, __VA_ARGS__)))

/* NULL on failure. */
static const uint8_t *take(reader *in, size_t size) {
    if (size > in->file->size - in->at)
        REFUSE(in, RAMET_ERR_FORMAT, "the file is cut short: its %zu bytes end inside the header", in->file->size);
    if (in->status != RAMET_OK) return NULL;
    in->at += size;
    return in->file->data + in->at - size;
}

static uint64_t unsigned_at(const uint8_t *bytes, size_t size) {
    uint64_t number = 0;
    if (bytes) memcpy(&number, bytes, size);
    return number;
}

static uint32_t take_32(reader *in) { return (uint32_t)unsigned_at(take(in, 4), 4); }
static uint64_t take_64(reader *in) { return unsigned_at(take(in, 8), 8); }

static rmt_gguf_text take_text(reader *in) {
    size_t size = take_64(in);
    const uint8_t *data = take(in, size);
    return data ? (rmt_gguf_text){(const char *)data, size} : (rmt_gguf_text){"", 0};
}

static rmt_gguf_value take_value(reader *in, rmt_gguf_text key, uint32_t type, size_t nesting) {
    rmt_gguf_value value = {.key = key, .is_array = type == TYPE_ARRAY};
    value.type = value.is_array ? take_32(in) : type;
    value.count = value.is_array ? take_64(in) : 1;
    if (value.type >= RMT_COUNT(types))
        REFUSE(in, RAMET_ERR_FORMAT, "'%.*s' has the unknown type %u", RMT_GGUF_SHOWN(key), value.type);
    if (value.count > RMT_GGUF_MAX_ITEMS - in->items || nesting > MAX_NESTING)
        REFUSE(in, RAMET_ERR_LIMIT, "'%.*s' takes the metadata past %d items or %d levels", RMT_GGUF_SHOWN(key),
               RMT_GGUF_MAX_ITEMS, MAX_NESTING);
    if (in->status != RAMET_OK) return value;
    in->items += value.count;
    value.kind = types[value.type].kind;
    value.items = take(in, value.count * types[value.type].size);
    for (size_t i = 0; !types[value.type].size && i < value.count && in->status == RAMET_OK; i++)
        if (value.kind == RMT_GGUF_TEXT) take_text(in);
        else take_value(in, key, TYPE_ARRAY, nesting + 1);
    return value;
}

static int compare_keys(const void *a, const void *b) {
    return rmt_gguf_text_order(((const rmt_gguf_value *)a)->key, ((const rmt_gguf_value *)b)->key);
}

static void take_values(reader *in, rmt_gguf *gguf, size_t count) {
    for (size_t i = 0; i < count && in->status == RAMET_OK; i++) {
        rmt_gguf_text key = take_text(in);
        rmt_gguf_value value = take_value(in, key, take_32(in), 1);
        if (in->status == RAMET_OK && !rmt_vector_push(&gguf->values, value)) in->status = rmt_fail_memory(in->err);
    }
    if (!gguf->values.count) return;
    rmt_gguf_value *values = gguf->values.items;
    qsort(values, gguf->values.count, sizeof *values, compare_keys);
    for (size_t i = 1; i < gguf->values.count; i++)
        if (compare_keys(&values[i - 1], &values[i]) == 0)
            REFUSE(in, RAMET_ERR_FORMAT, "the key '%.*s' is there twice", RMT_GGUF_SHOWN(values[i].key));
}

static void take_tensor(reader *in, rmt_gguf *gguf) {
    rmt_gguf_tensor tensor = {.name = take_text(in)};
    uint32_t rank = take_32(in);
    if (rank > RMT_GGUF_MAX_RANK)
        REFUSE(in, RAMET_ERR_LIMIT, "tensor '%.*s' has %u axes; the limit is %d", RMT_GGUF_SHOWN(tensor.name), rank,
               RMT_GGUF_MAX_RANK);
    for (size_t axis = 0; axis < RMT_GGUF_MAX_RANK; axis++) tensor.shape[axis] = axis < rank ? take_64(in) : 1;
    tensor.type = take_32(in);
    tensor.offset = take_64(in);
    if (in->status == RAMET_OK && !rmt_vector_push(&gguf->tensors, tensor)) in->status = rmt_fail_memory(in->err);
}

static ramet_status place_tensors(rmt_gguf *gguf, size_t header_end, ramet_error *err) {
    const rmt_gguf_value *given = NULL;
    RMT_TRY(rmt_gguf_get(gguf, "general.alignment", RMT_GGUF_INTEGER, false, &given, err));
    int64_t alignment = given ? rmt_gguf_integer(given, 0) : USUAL_ALIGNMENT;
    if (alignment < 1 || alignment > UINT32_MAX)
        return rmt_fail(err, RAMET_ERR_FORMAT, "'general.alignment' is %lld", (long long)alignment);
    for (size_t i = 0; i < gguf->tensors.count; i++) {
        size_t *offset = &gguf->tensors.items[i].offset;
        if (!rmt_add(*offset, rmt_round_up(header_end, (size_t)alignment), offset)) *offset = SIZE_MAX;
    }
    return RAMET_OK;
}

ramet_status rmt_gguf_read(const rmt_file *file, rmt_gguf *out, ramet_error *err) {
    *out = (rmt_gguf){0};
    reader in = {.file = file, .err = err};
    const uint8_t *magic = take(&in, 4);
    if (magic && memcmp(magic, "GGUF", 4) != 0) REFUSE(&in, RAMET_ERR_FORMAT, "not a GGUF file");
    uint32_t version = take_32(&in);
    if (version && !(version & 0xFFFF)) REFUSE(&in, RAMET_ERR_UNSUPPORTED, "big-endian GGUF is not supported");
    if (version != 2 && version != 3)
        REFUSE(&in, RAMET_ERR_UNSUPPORTED, "GGUF version %u is not supported; 2 and 3 are", version);
    size_t tensors = take_64(&in), values = take_64(&in);
    if (rmt_max(tensors, values) > RMT_GGUF_MAX_ENTRIES)
        REFUSE(&in, RAMET_ERR_LIMIT, "%zu tensors and %zu keys; the limit for each is %d", tensors, values,
               RMT_GGUF_MAX_ENTRIES);
    take_values(&in, out, values);
    for (size_t i = 0; i < tensors && in.status == RAMET_OK; i++) take_tensor(&in, out);
    if (in.status == RAMET_OK) in.status = place_tensors(out, in.at, err);
    return rmt_within(err, in.status, "%s", file->path);
}

void rmt_gguf_free(rmt_gguf *gguf) {
    rmt_free(gguf->values.items);
    rmt_free(gguf->tensors.items);
    *gguf = (rmt_gguf){0};
}

const rmt_gguf_value *rmt_gguf_find(const rmt_gguf *gguf, const char *key) {
    rmt_gguf_value wanted = {.key = {key, strlen(key)}};
    if (!gguf->values.count) return NULL;
    return bsearch(&wanted, gguf->values.items, gguf->values.count, sizeof wanted, compare_keys);
}

ramet_status rmt_gguf_get(const rmt_gguf *gguf, const char *key, rmt_gguf_kind kind, bool is_array,
                          const rmt_gguf_value **out, ramet_error *err) {
    static const char *const names[] = {"integer", "real number", "flag", "text", "array"};
    *out = rmt_gguf_find(gguf, key);
    if (!*out || ((*out)->kind == kind && (*out)->is_array == is_array)) return RAMET_OK;
    *out = NULL;
    return rmt_fail(err, RAMET_ERR_FORMAT, is_array ? "'%s' is not an array of %ss" : "'%s' is not one %s", key,
                    names[kind]);
}

int64_t rmt_gguf_integer(const rmt_gguf_value *value, size_t index) {
    size_t size = types[value->type].size, spare = 64 - 8 * size;
    uint64_t bits = unsigned_at(value->items + index * size, size);
    return types[value->type].is_signed ? (int64_t)(bits << spare) >> spare : (int64_t)rmt_min(bits, INT64_MAX);
}

double rmt_gguf_real(const rmt_gguf_value *value, size_t index) {
    union {
        float narrow;
        double wide;
    } real;
    size_t size = types[value->type].size;
    memcpy(&real, value->items + index * size, size);
    return size == sizeof real.narrow ? real.narrow : real.wide;
}

rmt_gguf_text rmt_gguf_next_text(const uint8_t **cursor) {
    rmt_gguf_text text = {(const char *)*cursor + 8, unsigned_at(*cursor, 8)};
    *cursor += 8 + text.size;
    return text;
}

int64_t rmt_gguf_find_integer(const rmt_gguf *gguf, const char *key, int64_t fallback) {
    const rmt_gguf_value *value = rmt_gguf_find(gguf, key);
    return value && value->kind == RMT_GGUF_INTEGER && !value->is_array ? rmt_gguf_integer(value, 0) : fallback;
}

rmt_gguf_text rmt_gguf_find_text(const rmt_gguf *gguf, const char *key) {
    const rmt_gguf_value *value = rmt_gguf_find(gguf, key);
    if (!value || value->kind != RMT_GGUF_TEXT || value->is_array) return (rmt_gguf_text){0};
    return rmt_gguf_next_text(&(const uint8_t *){value->items});
}

int rmt_gguf_text_order(rmt_gguf_text a, rmt_gguf_text b) {
    return a.size != b.size ? (a.size > b.size) - (a.size < b.size) : memcmp(a.data, b.data, a.size);
}

bool rmt_gguf_text_is(rmt_gguf_text text, const char *expected) {
    return text.data && rmt_gguf_text_order(text, (rmt_gguf_text){expected, strlen(expected)}) == 0;
}
