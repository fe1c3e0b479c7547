/* Field numbers are those of onnx.proto. Fields that we do not know are skipped, as the format intends. */
#include "formats/onnx/model.h"

#include "base/dtype.h"

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, OPSET_DOMAIN = 1, OPSET_VERSION };
enum {
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TENSOR_ELEMENT = 1,
    TENSOR_SHAPE = 2,
    SHAPE_DIMENSION = 1,
    DIMENSION_LENGTH = 1
};
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, VALUE_NAME = 1 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_TYPE, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_F,
    ATTRIBUTE_I,
    ATTRIBUTE_S,
    ATTRIBUTE_T,
    ATTRIBUTE_G,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_KIND = 20
};
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_RAW, TENSOR_EXTERNAL = 13, TENSOR_IS_EXTERNAL };
enum { ENTRY_KEY = 1, ENTRY_VALUE };

/* Remembers its first failure; from then on every message seems to have ended. */
typedef struct {
    rmt_proto file;
    rmt_arena *arena;
    ramet_status status;
    ramet_error *err;
} reader;

static void fail_at(reader *r, const uint8_t *place, const char *fault) {
    if (r->status == RAMET_OK)
        r->status = rmt_fail(r->err, RAMET_ERR_FORMAT, "cut short, damaged or not ONNX: %s at byte %zu of %zu", fault,
                             (size_t)(place - r->file.data), r->file.size);
}

static bool next(reader *r, rmt_proto *message, rmt_proto_field *field) {
    if (r->status != RAMET_OK) return false;
    if (rmt_proto_next(message, field)) return true;
    if (message->size) fail_at(r, message->data, "an incomplete field");
    return false;
}

static void *allocate(reader *r, size_t count, size_t size) {
    if (r->status != RAMET_OK) return NULL;
    void *items = NULL;
    if (r->arena->bytes + count * size > RMT_ONNX_MAX_STRUCTURE)
        r->status =
            rmt_fail(r->err, RAMET_ERR_LIMIT, "the graph needs more than the limit of %d MiB without its weights",
                     RMT_ONNX_MAX_STRUCTURE >> 20);
    else if (!(items = rmt_arena_alloc(r->arena, count, size))) r->status = rmt_fail_memory(r->err);
    return items;
}

static const char *text(reader *r, rmt_proto bytes) {
    if (bytes.size && memchr(bytes.data, 0, bytes.size)) fail_at(r, bytes.data, "a NUL in a name");
    char *copy = bytes.size ? allocate(r, bytes.size + 1, 1) : NULL;
    return copy ? memcpy(copy, bytes.data, bytes.size) : "";
}

/* The last field of that number, which is the one that counts. */
static rmt_proto_field member(reader *r, rmt_proto message, uint32_t number) {
    rmt_proto_field found = {0};
    for (rmt_proto_field field; next(r, &message, &field);)
        if (field.number == number) found = field;
    return found;
}

static const char *text_member(reader *r, rmt_proto message, uint32_t number) {
    return text(r, member(r, message, number).bytes);
}

static size_t decimal(reader *r, const char *digits, const uint8_t *place) {
    size_t value = 0;
    do {
        if (*digits < '0' || *digits > '9' || !rmt_mul(value, 10, &value) ||
            !rmt_add(value, (size_t)(*digits - '0'), &value)) {
            fail_at(r, place, "a bad offset or length");
            return 0;
        }
    } while (*++digits);
    return value;
}

static void read_external(reader *r, rmt_proto message, rmt_onnx_tensor *tensor) {
    tensor->location = "";
    for (rmt_proto_field field; next(r, &message, &field);) {
        if (field.number != TENSOR_EXTERNAL) continue;
        const char *key = text_member(r, field.bytes, ENTRY_KEY), *value = text_member(r, field.bytes, ENTRY_VALUE);
        if (strcmp(key, "location") == 0) tensor->location = value;
        else if (strcmp(key, "offset") == 0) tensor->offset = decimal(r, value, field.bytes.data);
        else if (strcmp(key, "length") == 0) tensor->length = decimal(r, value, field.bytes.data);
    }
}

static void read_tensor(reader *r, rmt_proto message, rmt_onnx_tensor *tensor) {
    *tensor = (rmt_onnx_tensor){.message = message, .count = 1, .length = SIZE_MAX};
    tensor->name = text_member(r, message, TENSOR_NAME);
    tensor->type = member(r, message, TENSOR_TYPE).integer;
    tensor->raw = member(r, message, TENSOR_RAW).bytes;
    if (member(r, message, TENSOR_IS_EXTERNAL).integer) read_external(r, message, tensor);
    tensor->rank = rmt_proto_numbers(message, TENSOR_DIMS, false, tensor->shape, sizeof(size_t), RMT_ONNX_MAX_RANK);
    bool valid = tensor->rank != SIZE_MAX;
    if (!valid && r->status == RAMET_OK)
        r->status = rmt_fail(r->err, RAMET_ERR_LIMIT, "tensor '%.200s' has more than %d axes, or a damaged shape",
                             tensor->name, RMT_ONNX_MAX_RANK);
    for (size_t i = 0; valid && i < tensor->rank; i++)
        valid = rmt_mul(tensor->count, tensor->shape[i], &tensor->count) && tensor->count <= SIZE_MAX / 64;
    if (!valid) fail_at(r, message.data, "an impossible shape");
}

static void read_attribute(reader *r, rmt_proto message, rmt_onnx_attribute *attribute) {
    attribute->message = message;
    attribute->name = text_member(r, message, ATTRIBUTE_NAME);
    attribute->kind = (uint32_t)member(r, message, ATTRIBUTE_KIND).integer;
    attribute->real = rmt_bits_float((uint32_t)member(r, message, ATTRIBUTE_F).integer);
    attribute->integer = (int64_t)member(r, message, ATTRIBUTE_I).integer;
    if (attribute->kind == RMT_ONNX_TENSOR && (attribute->tensor = allocate(r, 1, sizeof *attribute->tensor)))
        read_tensor(r, member(r, message, ATTRIBUTE_T).bytes, attribute->tensor);
}

const rmt_onnx_attribute *rmt_onnx_find_attribute(const rmt_onnx_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

rmt_proto rmt_onnx_attribute_text(const rmt_onnx_attribute *attribute) {
    return rmt_proto_member(attribute->message, ATTRIBUTE_S).bytes;
}

size_t rmt_onnx_attribute_integers(const rmt_onnx_attribute *attribute, int64_t *items, size_t most) {
    return rmt_proto_numbers(attribute->message, ATTRIBUTE_INTS, false, items, sizeof *items, most);
}

size_t rmt_onnx_attribute_reals(const rmt_onnx_attribute *attribute, float *items, size_t most) {
    return rmt_proto_numbers(attribute->message, ATTRIBUTE_FLOATS, true, items, sizeof *items, most);
}

/* The repeated field is the names themselves, or if it is `described`, a ValueInfoProto for each. */
static rmt_onnx_names read_names(reader *r, rmt_proto message, uint32_t number, bool described) {
    rmt_onnx_names names = {.items = allocate(r, rmt_proto_count(message, number), sizeof *names.items)};
    for (rmt_proto_field field; names.items && next(r, &message, &field);)
        if (field.number == number)
            names.items[names.count++] = described ? text_member(r, field.bytes, VALUE_NAME) : text(r, field.bytes);
    return names;
}

static void read_node(reader *r, rmt_proto message, rmt_onnx_node *node) {
    node->bytes = message.size;
    node->name = text_member(r, message, NODE_NAME);
    node->type = text_member(r, message, NODE_TYPE);
    node->domain = text_member(r, message, NODE_DOMAIN);
    if (strcmp(node->domain, "ai.onnx") == 0) node->domain = "";
    node->inputs = read_names(r, message, NODE_INPUT, false);
    node->outputs = read_names(r, message, NODE_OUTPUT, false);
    node->attributes = allocate(r, rmt_proto_count(message, NODE_ATTRIBUTE), sizeof *node->attributes);
    for (rmt_proto_field field; node->attributes && next(r, &message, &field);)
        if (field.number == NODE_ATTRIBUTE) read_attribute(r, field.bytes, &node->attributes[node->attribute_count++]);
}

static void read_input(reader *r, rmt_proto message, rmt_onnx_input *input) {
    rmt_proto tensor = member(r, member(r, message, VALUE_TYPE).bytes, TYPE_TENSOR).bytes;
    rmt_proto shape = member(r, tensor, TENSOR_SHAPE).bytes;
    input->name = text_member(r, message, VALUE_NAME);
    input->is_tensor = tensor.data != NULL;
    input->has_shape = shape.data != NULL;
    input->type = member(r, tensor, TENSOR_ELEMENT).integer;
    input->shape = allocate(r, rmt_proto_count(shape, SHAPE_DIMENSION), sizeof *input->shape);
    for (rmt_proto_field field; input->shape && next(r, &shape, &field);) {
        if (field.number != SHAPE_DIMENSION) continue;
        int64_t length = (int64_t)member(r, field.bytes, DIMENSION_LENGTH).integer;
        input->shape[input->rank++] = length > 0 ? length : 0;
    }
}

static void read_graph(reader *r, rmt_proto message, rmt_onnx_model *model) {
    model->outputs = read_names(r, message, GRAPH_OUTPUT, true);
    model->inputs = allocate(r, rmt_proto_count(message, GRAPH_INPUT), sizeof *model->inputs);
    model->nodes = allocate(r, rmt_proto_count(message, GRAPH_NODE), sizeof *model->nodes);
    model->initializers = allocate(r, rmt_proto_count(message, GRAPH_INITIALIZER), sizeof *model->initializers);
    for (rmt_proto_field field; model->inputs && model->nodes && model->initializers && next(r, &message, &field);) {
        if (field.number == GRAPH_INPUT) read_input(r, field.bytes, &model->inputs[model->input_count++]);
        if (field.number == GRAPH_NODE) read_node(r, field.bytes, &model->nodes[model->node_count++]);
        if (field.number == GRAPH_INITIALIZER)
            read_tensor(r, field.bytes, &model->initializers[model->initializer_count++]);
    }
}

static uint64_t read_opset(reader *r, rmt_proto message) {
    uint64_t opset = 0;
    for (rmt_proto_field field; next(r, &message, &field);) {
        if (field.number != MODEL_OPSET) continue;
        const char *domain = text_member(r, field.bytes, OPSET_DOMAIN);
        if (!*domain || strcmp(domain, "ai.onnx") == 0) opset = member(r, field.bytes, OPSET_VERSION).integer;
    }
    return opset;
}

ramet_status rmt_onnx_model_read(rmt_proto file, rmt_onnx_model *model, ramet_error *err) {
    *model = (rmt_onnx_model){.file = file};
    reader r = {.file = file, .arena = &model->arena, .err = err};
    rmt_proto graph = member(&r, file, MODEL_GRAPH).bytes;
    if (rmt_proto_count(file, MODEL_GRAPH) != 1 || !rmt_proto_count(file, MODEL_OPSET))
        fail_at(&r, file.data + file.size, "no single graph with its operator sets");
    model->opset = read_opset(&r, file);
    read_graph(&r, graph, model);
    return r.status;
}

ramet_status rmt_onnx_subgraph_read(rmt_onnx_model *model, const rmt_onnx_attribute *attribute, rmt_onnx_model *graph,
                                    ramet_error *err) {
    *graph = (rmt_onnx_model){.opset = model->opset, .file = model->file};
    reader r = {.file = model->file, .arena = &model->arena, .err = err};
    read_graph(&r, member(&r, attribute->message, ATTRIBUTE_G).bytes, graph);
    return r.status;
}

void rmt_onnx_model_free(rmt_onnx_model *model) { rmt_arena_free(&model->arena); }
