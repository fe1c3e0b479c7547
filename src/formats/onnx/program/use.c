#include "formats/onnx/program/use.h"

const rmt_onnx_row *rmt_onnx_row_of(const rmt_onnx_node *node) {
    const rmt_onnx_row *families[] = {rmt_onnx_elementwise_rows, rmt_onnx_reducing_rows, rmt_onnx_moving_rows,
                                      rmt_onnx_indexing_rows};
    for (size_t i = 0; !*node->domain && i < RMT_COUNT(families); i++)
        for (const rmt_onnx_row *row = families[i]; row->type; row++)
            if (rmt_onnx_is(node, row->type)) return row;
    return NULL;
}

static bool lists(const char *words, const char *name) {
    for (size_t length; *words; words += length + (words[length] == ' '))
        if ((length = strcspn(words, " ")) == strlen(name) && memcmp(words, name, length) == 0) return true;
    return false;
}

ramet_status rmt_onnx_check_node(const rmt_onnx_node *node, uint64_t opset, ramet_error *err) {
    const rmt_onnx_row *row = rmt_onnx_row_of(node);
    if (!row)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "operator '%.100s%s%.100s' is not supported", node->domain,
                        *node->domain ? "." : "", node->type);
    if (opset < rmt_max(row->since, 1) || opset > RMT_ONNX_NEWEST_OPSET)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "operator set %zu is not supported", (size_t)opset);
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!lists(row->attributes, node->attributes[i].name))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "attribute '%.200s' is not supported",
                            node->attributes[i].name);
    if (!node->outputs.count || (*row->inputs != '*' && node->inputs.count > strlen(row->inputs)))
        return rmt_fail(err, RAMET_ERR_FORMAT, "it has %zu inputs and %zu outputs", node->inputs.count,
                        node->outputs.count);
    return RAMET_OK;
}

const rmt_onnx_attribute *rmt_use_attribute(const rmt_onnx_use *use, const char *name, rmt_onnx_attribute_kind kind) {
    const rmt_onnx_attribute *attribute = rmt_onnx_find_attribute(use->node, name);
    if (!attribute || attribute->kind == kind) return attribute;
    (void)rmt_use_invalid(use, "attribute '%s' has the wrong type", name);
    return NULL;
}

int64_t rmt_use_integer(const rmt_onnx_use *use, const char *name, int64_t fallback) {
    const rmt_onnx_attribute *attribute = rmt_use_attribute(use, name, RMT_ONNX_INTEGER);
    return attribute ? attribute->integer : fallback;
}

double rmt_use_real(const rmt_onnx_use *use, const char *name, double fallback) {
    const rmt_onnx_attribute *attribute = rmt_use_attribute(use, name, RMT_ONNX_REAL);
    return attribute ? attribute->real : fallback;
}

const char *rmt_use_text(const rmt_onnx_use *use, const char *name, const char *fallback) {
    const rmt_onnx_attribute *attribute = rmt_use_attribute(use, name, RMT_ONNX_TEXT);
    rmt_proto bytes = attribute ? rmt_onnx_attribute_text(attribute) : (rmt_proto){0};
    char *text = bytes.data ? rmt_scratch(use->exec, bytes.size + 1, 1) : NULL;
    if (!text) return fallback;
    text[bytes.size] = 0;
    return memcpy(text, bytes.data, bytes.size);
}

int64_t rmt_use_axis(const rmt_onnx_use *use, int64_t fallback) {
    int64_t axis = rmt_use_integer(use, "axis", fallback);
    return rmt_axis(use->exec, "axis", &axis, use->x[0]->rank) ? axis : 0;
}

rmt_onnx_list rmt_use_list(const rmt_onnx_use *use, ramet_tensor *input, const char *name) {
    const rmt_onnx_attribute *attribute = input ? NULL : rmt_use_attribute(use, name, RMT_ONNX_INTEGERS);
    if (input && (input->rank > 1 || !rmt_dtype_in(input->dtype, RAMET_INTEGERS)))
        (void)rmt_use_invalid(use, "'%s' is %s %s, not a list of integers", name, rmt_dtype_name(input->dtype),
                              RMT_SHAPE_TEXT(input));
    if (!input && !attribute) return (rmt_onnx_list){0};
    size_t room = input ? input->size : attribute->message.size;
    int64_t *items = rmt_scratch(use->exec, room, sizeof *items);
    if (!items) return (rmt_onnx_list){0};
    size_t count = input ? room : rmt_onnx_attribute_integers(attribute, items, room);
    if (count == SIZE_MAX) return (void)rmt_use_invalid(use, "'%s' is damaged", name), (rmt_onnx_list){0};
    if (input) rmt_read_as(use->exec, input, RAMET_I64, items);
    return (rmt_onnx_list){items, count};
}

int64_t rmt_use_single(const rmt_onnx_use *use, ramet_tensor *input, const char *name) {
    rmt_onnx_list list = rmt_use_list(use, input, name);
    if (list.count == 1) return list.items[0];
    (void)rmt_use_invalid(use, "'%s' has %zu elements, not one", name, list.count);
    return 0;
}

rmt_onnx_list rmt_use_shape(const rmt_onnx_use *use, ramet_tensor *input) {
    if (input->size > RMT_ONNX_MOST_AXES)
        rmt_exec_report(use->exec, RAMET_ERR_LIMIT, "shape", "it has %zu axes, and the limit is %d", input->size,
                        RMT_ONNX_MOST_AXES);
    return rmt_use_list(use, input, "shape");
}

ramet_tensor *rmt_use_load(const rmt_onnx_use *use, const rmt_onnx_tensor *tensor) {
    ramet_exec *exec = use->exec;
    rmt_arena decoded = {0};
    rmt_onnx_constant constant;
    if (exec->status != RAMET_OK) return NULL;
    exec->status = rmt_onnx_find_data(use->files, tensor, &decoded, &constant, &exec->error);
    ramet_tensor *x = exec->status == RAMET_OK ? rmt_onnx_copy_data(exec, &constant) : NULL;
    rmt_arena_free(&decoded);
    return x;
}
