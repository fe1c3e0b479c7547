/* A safetensors file is the size of its header in 8 bytes, the header, and the data. The header is a JSON object:
 *
 *     "NAME": {"dtype": "BF16", "shape": [576, 1536], "data_offsets": [BEGIN, END]}
 *
 * The index of a sharded checkpoint gives each name's file under "weight_map". */
#include "formats/safetensors.h"

#include "formats/readers.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_RANK = 8, MAX_HEADER_BYTES = 64 << 20 /* Over all shards. */ };

typedef struct rmt_safetensor {
    const char *name, *dtype, *path;
    size_t rank, shape[MAX_RANK];
    const uint8_t *data;
    size_t size;
} tensor;

static int compare_names(const void *a, const void *b) {
    return strcmp(((const tensor *)a)->name, ((const tensor *)b)->name);
}

/* False unless `list` is at most `most` counts. */
static bool read_counts(json_object *list, size_t most, size_t *counts, size_t *length) {
    if (!json_object_is_type(list, json_type_array) || (*length = json_object_array_length(list)) > most) return false;
    for (size_t i = 0; i < *length; i++) {
        json_object *item = json_object_array_get_idx(list, i);
        if (!json_object_is_type(item, json_type_int) || json_object_get_int64(item) < 0) return false;
        counts[i] = (size_t)json_object_get_int64(item);
    }
    return true;
}

static ramet_status add_tensor(rmt_safetensors *checkpoint, const rmt_file *file, size_t start, const char *name,
                               const json_object *entry, ramet_error *err) {
    tensor added = {.path = file->path};
    const char *dtype = rmt_json_text(entry, "dtype");
    json_object *shape = rmt_json_get(entry, "shape");
    if (json_object_is_type(shape, json_type_array) && json_object_array_length(shape) > MAX_RANK)
        return rmt_fail(err, RAMET_ERR_LIMIT, "tensor '%.200s' has %zu axes; the limit is %d", name,
                        json_object_array_length(shape), MAX_RANK);
    size_t range[2], ends = 0;
    if (!dtype || !read_counts(shape, MAX_RANK, added.shape, &added.rank) ||
        !read_counts(rmt_json_get(entry, "data_offsets"), 2, range, &ends) || ends != 2 || range[0] > range[1])
        return rmt_fail(err, RAMET_ERR_FORMAT, "tensor '%.200s' has no valid dtype, shape and offsets", name);
    if (range[1] > file->size - start)
        return rmt_fail(err, RAMET_ERR_FORMAT,
                        "the file is cut short: it has %zu bytes, and tensor '%.200s' ends at %zu", file->size, name,
                        start + range[1]);
    added.data = file->data + start + range[0];
    added.size = range[1] - range[0];
    added.name = rmt_arena_text(&checkpoint->arena, name, strlen(name));
    added.dtype = rmt_arena_text(&checkpoint->arena, dtype, strlen(dtype));
    return added.name && added.dtype && rmt_vector_push(&checkpoint->tensors, added) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status add_tensors(rmt_safetensors *checkpoint, const rmt_file *file, size_t start, json_object *header,
                                ramet_error *err) {
    if (!json_object_is_type(header, json_type_object))
        return rmt_fail(err, RAMET_ERR_FORMAT, "the header is not a JSON object");
    size_t first = checkpoint->tensors.count, bytes = 0;
    json_object_iter member;
    json_object_object_foreachC(header, member) {
        if (strcmp(member.key, "__metadata__") != 0)
            RMT_TRY(add_tensor(checkpoint, file, start, member.key, member.val, err));
    }
    /* Each is copied when it is packed, so tensors that share bytes would let a small file fill any memory. */
    for (size_t i = first; i < checkpoint->tensors.count; i++) bytes += checkpoint->tensors.items[i].size;
    if (bytes <= file->size) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "its tensors overlap: they have %zu bytes, and it has %zu", bytes,
                    file->size);
}

static ramet_status read_header(rmt_safetensors *checkpoint, const rmt_file *file, ramet_error *err) {
    uint64_t size = 0;
    if (file->size <= sizeof size)
        return rmt_fail(err, RAMET_ERR_FORMAT, "the file is cut short: it has %zu bytes", file->size);
    if (file->data[sizeof size] != '{') return rmt_fail(err, RAMET_ERR_FORMAT, "not a safetensors file");
    memcpy(&size, file->data, sizeof size);
    if (size > file->size - sizeof size)
        return rmt_fail(err, RAMET_ERR_FORMAT, "the file is cut short: it has %zu bytes, and its header alone %zu",
                        file->size, (size_t)size);
    if ((checkpoint->header_bytes += size) > MAX_HEADER_BYTES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu bytes of headers; the limit is %d", checkpoint->header_bytes,
                        MAX_HEADER_BYTES);
    json_object *header = NULL;
    RMT_TRY(rmt_json_parse((const char *)file->data + sizeof size, size, &header, err));
    ramet_status status = add_tensors(checkpoint, file, sizeof size + size, header, err);
    json_object_put(header);
    return status;
}

static ramet_status map_shards(rmt_package *package, json_object *weight_map, ramet_error *err) {
    if (!json_object_is_type(weight_map, json_type_object))
        return rmt_fail(err, RAMET_ERR_FORMAT, "\"weight_map\" is missing");
    json_object_iter member;
    json_object_object_foreachC(weight_map, member) {
        if (!json_object_is_type(member.val, json_type_string))
            return rmt_fail(err, RAMET_ERR_FORMAT, "tensor '%.200s' has no file name", member.key);
        RMT_TRY(rmt_package_map(package, json_object_get_string(member.val), &(rmt_file){0}, err));
    }
    return RAMET_OK;
}

static ramet_status map_files(rmt_package *package, ramet_error *err) {
    const char *name = rmt_package_file_name(package);
    if (!rmt_path_ends_with(name, ".json")) return rmt_package_map(package, name, &(rmt_file){0}, err);
    json_object *index = NULL;
    RMT_TRY(rmt_json_load(package->folder, name, true, &index, err));
    ramet_status status = map_shards(package, rmt_json_get(index, "weight_map"), err);
    json_object_put(index);
    return rmt_within(err, status, "%s", package->path);
}

static const tensor *find(const rmt_safetensors *checkpoint, const char *name) {
    return bsearch(&(tensor){.name = name}, checkpoint->tensors.items, checkpoint->tensors.count, sizeof(tensor),
                   compare_names);
}

static bool has(const rmt_tensors *tensors, const char *name) {
    return find((const rmt_safetensors *)tensors, name) != NULL;
}

typedef struct {
    char text[MAX_RANK * 24];
} shape_text;

static shape_text spell(const size_t *shape, size_t rank) {
    shape_text out = {""};
    for (size_t i = 0, used = 0; i < rank; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%zu", i ? ", " : "", shape[i]);
    return out;
}

/* A matrix may spread its rows over several axes, as stacked experts and depthwise convolutions do. `inner` is the axes
 * of one row. */
static ramet_status check_shape(const rmt_safetensors *checkpoint, const tensor *found, size_t rows,
                                const size_t *inner, size_t inner_rank, size_t item_size, ramet_error *err) {
    size_t outer_rank = found->rank - rmt_min(inner_rank, found->rank), size = 1;
    bool fits = found->rank >= inner_rank && !outer_rank == !rows;
    for (size_t i = 0; i < outer_rank; i++) fits = fits && rmt_mul(size, found->shape[i], &size);
    if (!fits || size != rmt_max(rows, 1) || memcmp(found->shape + outer_rank, inner, inner_rank * sizeof *inner) != 0)
        return rmt_fail(err, RAMET_ERR_FORMAT, "its shape is [%s], but %s makes it [%s%s%s]",
                        spell(found->shape, found->rank).text, checkpoint->shaped_by, spell(&rows, rows != 0).text,
                        rows ? ", " : "", spell(inner, inner_rank).text);
    for (size_t i = 0; i < inner_rank; i++) fits = fits && rmt_mul(size, inner[i], &size);
    if (!fits || !rmt_mul(size, item_size, &size) || size != found->size)
        return rmt_fail(err, RAMET_ERR_FORMAT, "its %zu bytes do not fit its shape and type", found->size);
    return RAMET_OK;
}

static ramet_status describe(const rmt_safetensors *checkpoint, const tensor *found, size_t rows, size_t depth,
                             rmt_stored *out, ramet_error *err) {
    static const char *const floats[] = {[RMT_F32] = "F32", [RMT_F16] = "F16", [RMT_BF16] = "BF16"};
    size_t dtype = 0;
    while (dtype < RMT_COUNT(floats) && strcmp(found->dtype, floats[dtype]) != 0) dtype++;
    if (dtype == RMT_COUNT(floats))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "type %.20s is not supported; BF16, F16 and F32 are", found->dtype);
    *out = (rmt_stored){.rows = rmt_max(rows, 1), .depth = depth, .data = found->data, .dtype = (rmt_dtype)dtype};
    return check_shape(checkpoint, found, rows, &depth, 1, rmt_dtype_size(out->dtype), err);
}

/* MXFP4 weights are the bytes NAME_blocks, which are [rows, blocks, 16], and NAME_scales. */
static ramet_status describe_blocks(const rmt_safetensors *checkpoint, const tensor *blocks, size_t rows, size_t depth,
                                    rmt_stored *out, ramet_error *err) {
    char name[256];
    snprintf(name, sizeof name, "%.*s_scales", (int)(strlen(blocks->name) - strlen("_blocks")), blocks->name);
    const tensor *scales = find(checkpoint, name);
    if (!scales) return rmt_fail(err, RAMET_ERR_FORMAT, "tensor '%s' is missing", name);
    if (!rmt_stored_encoded(RMT_MXFP4_APART, blocks->data, rows, depth, out))
        return rmt_fail(err, RAMET_ERR_FORMAT, "rows of %zu are not whole blocks of %zu", depth, out->block);
    out->scales = scales->data;
    size_t row[] = {depth / out->block, out->block / 2};
    RMT_TRY(check_shape(checkpoint, blocks, rows, row, 2, 1, err));
    ramet_status status = check_shape(checkpoint, scales, rows, row, 1, 1, err);
    return rmt_within(err, status, "tensor '%s'", name);
}

static ramet_status get(const rmt_tensors *tensors, const char *name, size_t rows, size_t depth, rmt_stored *out,
                        ramet_error *err) {
    const rmt_safetensors *checkpoint = (const rmt_safetensors *)tensors;
    const tensor *found = find(checkpoint, name);
    if (!found) return rmt_fail(err, RAMET_ERR_FORMAT, "%s: tensor '%s' is missing", checkpoint->path, name);
    ramet_status status = rmt_path_ends_with(name, "_blocks")
                              ? describe_blocks(checkpoint, found, rows, depth, out, err)
                              : describe(checkpoint, found, rows, depth, out, err);
    return rmt_within(err, status, "%s: tensor '%s'", found->path, name);
}

ramet_status rmt_safetensors_integers(const rmt_safetensors *checkpoint, const char *name, size_t count, int32_t *out,
                                      ramet_error *err) {
    const tensor *found = find(checkpoint, name);
    bool is_sound = found && strcmp(found->dtype, "I64") == 0 && found->size == count * sizeof(int64_t);
    for (size_t i = 0; is_sound && i < count; i++) {
        uint64_t value = 0;
        memcpy(&value, found->data + i * sizeof value, sizeof value);
        out[i] = (int32_t)value;
        is_sound = value <= INT32_MAX;
    }
    if (is_sound) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "%s: tensor '%s' is not %zu small I64 values", checkpoint->path, name,
                    count);
}

ramet_status rmt_safetensors_open(rmt_package *package, rmt_safetensors *out, ramet_error *err) {
    *out = (rmt_safetensors){.access = {.has = has, .get = get}, .path = package->path, .shaped_by = "config.json"};
    RMT_TRY(map_files(package, err));
    for (size_t i = 0; i < package->files.count; i++) {
        const rmt_file *file = &package->files.items[i];
        ramet_status status = read_header(out, file, err);
        RMT_TRY(rmt_within(err, status, "%s", file->path));
    }
    if (!out->tensors.count) return rmt_fail(err, RAMET_ERR_FORMAT, "%s: holds no tensors", out->path);
    tensor *tensors = out->tensors.items;
    qsort(tensors, out->tensors.count, sizeof *tensors, compare_names);
    for (size_t i = 1; i < out->tensors.count; i++)
        if (compare_names(&tensors[i - 1], &tensors[i]) == 0)
            return rmt_fail(err, RAMET_ERR_FORMAT, "%s: tensor '%.200s' is in two shards", out->path, tensors[i].name);
    return RAMET_OK;
}

const char *rmt_safetensors_name(const rmt_safetensors *checkpoint, size_t index) {
    return checkpoint->tensors.items[index].name;
}

void rmt_safetensors_close(rmt_safetensors *checkpoint) {
    rmt_free(checkpoint->tensors.items);
    rmt_arena_free(&checkpoint->arena);
}

ramet_status rmt_read_checkpoint(rmt_package *package, rmt_graph *graph) {
    rmt_safetensors checkpoint;
    ramet_status status = rmt_safetensors_open(package, &checkpoint, graph->err);
    if (status == RAMET_OK) status = rmt_build_family(package, &checkpoint.access, graph);
    rmt_safetensors_close(&checkpoint);
    return status;
}
