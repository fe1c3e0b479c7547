/* A split model is NAME-00001-of-0000N.gguf and its siblings. Each has some of the tensors, and the first the metadata.
 */
#include "formats/gguf/model.h"

#include "formats/readers.h"

#include <stdio.h>
#include <stdlib.h>

/* By the file's code. Those that are neither float nor have an encoding are here to be refused by name. */
static const struct {
    const char *name;
    rmt_encoding encoding;
    bool is_float;
    rmt_dtype dtype;
} types[] = {
    [0] = {"F32", .is_float = true, RMT_F32},
    [1] = {"F16", .is_float = true, RMT_F16},
    [30] = {"BF16", .is_float = true, RMT_BF16},
    [2] = {"Q4_0", .encoding = RMT_Q4_0},
    [3] = {"Q4_1", .encoding = RMT_Q4_1},
    [6] = {"Q5_0", .encoding = RMT_Q5_0},
    [7] = {"Q5_1", .encoding = RMT_Q5_1},
    [8] = {"Q8_0", .encoding = RMT_Q8_0},
    [10] = {"Q2_K", .encoding = RMT_Q2_K},
    [11] = {"Q3_K", .encoding = RMT_Q3_K},
    [12] = {"Q4_K", .encoding = RMT_Q4_K},
    [13] = {"Q5_K", .encoding = RMT_Q5_K},
    [14] = {"Q6_K", .encoding = RMT_Q6_K},
    [20] = {"IQ4_NL", .encoding = RMT_IQ4_NL},
    [23] = {"IQ4_XS", .encoding = RMT_IQ4_XS},
    [39] = {"MXFP4", .encoding = RMT_MXFP4},
    [9] = {.name = "Q8_1"},
    [15] = {.name = "Q8_K"},
    [16] = {.name = "IQ2_XXS"},
    [17] = {.name = "IQ2_XS"},
    [18] = {.name = "IQ3_XXS"},
    [19] = {.name = "IQ1_S"},
    [21] = {.name = "IQ3_S"},
    [22] = {.name = "IQ2_S"},
    [24] = {.name = "I8"},
    [25] = {.name = "I16"},
    [26] = {.name = "I32"},
    [27] = {.name = "I64"},
    [28] = {.name = "F64"},
    [29] = {.name = "IQ1_M"},
    [31] = {.name = "Q4_0_4_4"},
    [32] = {.name = "Q4_0_4_8"},
    [33] = {.name = "Q4_0_8_8"},
    [34] = {.name = "TQ1_0"},
    [35] = {.name = "TQ2_0"},
    [40] = {.name = "NVFP4"},
    [41] = {.name = "Q1_0"},
    [42] = {.name = "Q2_0"},
    [43] = {.name = "F8_E4M3"},
};

static ramet_status refuse_type(uint32_t type, ramet_error *err) {
    char number[16];
    snprintf(number, sizeof number, "%u", type);
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                    "type %s is not supported; use a file of type Q8_0, Q4_0 to Q5_1, Q2_K to Q6_K, IQ4_NL, IQ4_XS or "
                    "MXFP4, or of floats",
                    type < RMT_COUNT(types) && types[type].name ? types[type].name : number);
}

/* Adds its bytes to *claimed. Weights are copied when they are packed, so tensors that share bytes would let a small
 * file fill any memory. */
static ramet_status describe(const rmt_gguf_tensor *entry, const rmt_file *file, size_t *claimed, rmt_stored *out,
                             ramet_error *err) {
    uint32_t type = entry->type;
    if (type >= RMT_COUNT(types) || !(types[type].is_float || types[type].encoding)) return refuse_type(type, err);
    size_t depth = entry->shape[0], rows = 1, size = 0, end = 0;
    for (size_t axis = 0; axis < RMT_GGUF_MAX_RANK; axis++)
        if (!entry->shape[axis] || entry->shape[axis] > RMT_MAX_WIDTH ||
            (axis && !rmt_mul(rows, entry->shape[axis], &rows)))
            return rmt_fail(err, RAMET_ERR_LIMIT, "an axis has %zu items, not from 1 to %d", entry->shape[axis],
                            RMT_MAX_WIDTH);
    *out = (rmt_stored){.rows = rows, .depth = depth, .dtype = types[type].dtype};
    if (types[type].encoding && !rmt_stored_encoded(types[type].encoding, NULL, rows, depth, out))
        return rmt_fail(err, RAMET_ERR_FORMAT, "its rows of %zu are not whole %s blocks of %zu", depth,
                        types[type].name, out->block);
    if (!rmt_mul(rows, out->bits ? out->row_bytes : depth * rmt_dtype_size(out->dtype), &size) ||
        !rmt_add(entry->offset, size, &end) || end > file->size)
        return rmt_fail(err, RAMET_ERR_FORMAT, "the file is cut short: the tensor ends past its %zu bytes", file->size);
    if ((*claimed += size) > file->size) return rmt_fail(err, RAMET_ERR_FORMAT, "the tensors so far overlap");
    out->data = file->data + entry->offset;
    return RAMET_OK;
}

static ramet_status add_tensors(rmt_gguf_model *model, const rmt_gguf *header, const rmt_file *file, ramet_error *err) {
    if (model->tensors.count + header->tensors.count > RMT_GGUF_MAX_ENTRIES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%s: the model has more than %d tensors", file->path,
                        RMT_GGUF_MAX_ENTRIES);
    for (size_t i = 0, claimed = 0; i < header->tensors.count; i++) {
        rmt_gguf_weights added = {.entry = header->tensors.items[i], .path = file->path};
        ramet_status status = describe(&added.entry, file, &claimed, &added.stored, err);
        RMT_TRY(rmt_within(err, status, "%s: tensor '%.*s'", file->path, RMT_GGUF_SHOWN(added.entry.name)));
        if (!rmt_vector_push(&model->tensors, added)) return rmt_fail_memory(err);
    }
    return RAMET_OK;
}

static ramet_status add_part(rmt_package *package, rmt_gguf_model *model, const char *name, int part,
                             ramet_error *err) {
    rmt_file file;
    RMT_TRY(rmt_package_map(package, name, &file, err));
    rmt_gguf header;
    ramet_status status = rmt_gguf_read(&file, &header, err);
    if (status == RAMET_OK && rmt_gguf_find_integer(&header, "split.no", 0) != part)
        status = rmt_fail(err, RAMET_ERR_FORMAT, "%s: its metadata does not make it part %d", file.path, part + 1);
    if (status == RAMET_OK) status = add_tensors(model, &header, &file, err);
    rmt_gguf_free(&header);
    return status;
}

static ramet_status add_later_parts(rmt_package *package, rmt_gguf_model *model, ramet_error *err) {
    int64_t parts = rmt_gguf_find_integer(&model->metadata, "split.count", 1);
    if (parts < 2) return RAMET_OK;
    if (parts > RMT_MAX_FILES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%s: the model has more than %d files", package->path, RMT_MAX_FILES);
    char ending[32];
    snprintf(ending, sizeof ending, "-00001-of-%05d.gguf", (int)parts);
    const char *first = rmt_package_file_name(package);
    if (rmt_gguf_find_integer(&model->metadata, "split.no", 0) != 0 || !rmt_path_ends_with(first, ending))
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: one of %d parts; give the first, whose name must end in %s",
                        package->path, (int)parts, ending);
    for (int part = 1; part < parts; part++) {
        char *name =
            rmt_format("%.*s-%05d-of-%05d.gguf", (int)(strlen(first) - strlen(ending)), first, part + 1, (int)parts);
        ramet_status status = name ? add_part(package, model, name, part, err) : rmt_fail_memory(err);
        rmt_free(name);
        RMT_TRY(status);
    }
    return RAMET_OK;
}

static int compare_names(const void *a, const void *b) {
    return rmt_gguf_text_order(((const rmt_gguf_weights *)a)->entry.name, ((const rmt_gguf_weights *)b)->entry.name);
}

ramet_status rmt_gguf_model_open(rmt_package *package, rmt_gguf_model *out, ramet_error *err) {
    *out = (rmt_gguf_model){0};
    rmt_file file;
    RMT_TRY(rmt_package_map(package, rmt_package_file_name(package), &file, err));
    RMT_TRY(rmt_gguf_read(&file, &out->metadata, err));
    RMT_TRY(add_tensors(out, &out->metadata, &file, err));
    RMT_TRY(add_later_parts(package, out, err));
    if (!out->tensors.count) return rmt_fail(err, RAMET_ERR_FORMAT, "%s: holds no tensors", package->path);
    rmt_gguf_weights *tensors = out->tensors.items;
    qsort(tensors, out->tensors.count, sizeof *tensors, compare_names);
    for (size_t i = 1; i < out->tensors.count; i++)
        if (compare_names(&tensors[i - 1], &tensors[i]) == 0)
            return rmt_fail(err, RAMET_ERR_FORMAT, "%s: tensor '%.*s' is there twice", tensors[i].path,
                            RMT_GGUF_SHOWN(tensors[i].entry.name));
    return RAMET_OK;
}

void rmt_gguf_model_close(rmt_gguf_model *model) {
    rmt_gguf_free(&model->metadata);
    rmt_free(model->tensors.items);
}

rmt_gguf_weights *rmt_gguf_model_find(const rmt_gguf_model *model, const char *name) {
    rmt_gguf_weights wanted = {.entry.name = {name, strlen(name)}};
    return bsearch(&wanted, model->tensors.items, model->tensors.count, sizeof wanted, compare_names);
}
