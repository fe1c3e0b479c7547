/* The structure of an ONNX file: its nodes, tensors, inputs and outputs. It knows nothing of our graph. */
#ifndef RMT_FORMATS_ONNX_MODEL_H
#define RMT_FORMATS_ONNX_MODEL_H

#include "base/error.h"
#include "base/memory.h"
#include "formats/onnx/proto.h"

#include <string.h>

enum { RMT_ONNX_MAX_RANK = 8, RMT_ONNX_MAX_STRUCTURE = 128 << 20 /* Bytes of memory, without the tensors' data. */ };

/* The element types that we read, by ONNX's numbers. */
typedef enum {
    RMT_ONNX_FLOAT = 1,
    RMT_ONNX_UINT8 = 2,
    RMT_ONNX_INT8 = 3,
    RMT_ONNX_UINT16 = 4,
    RMT_ONNX_INT16 = 5,
    RMT_ONNX_INT32 = 6,
    RMT_ONNX_INT64 = 7,
    RMT_ONNX_BOOL = 9,
    RMT_ONNX_FLOAT16 = 10,
    RMT_ONNX_DOUBLE = 11,
    RMT_ONNX_UINT32 = 12,
    RMT_ONNX_UINT64 = 13,
    RMT_ONNX_BFLOAT16 = 16,
    RMT_ONNX_UINT4 = 21,
    RMT_ONNX_INT4 = 22,
} rmt_onnx_type;

typedef struct {
    const char *name;
    uint64_t type;
    size_t rank, shape[RMT_ONNX_MAX_RANK], count;
    rmt_proto message, raw; /* The whole TensorProto, and its raw_data. */
    const char *location;   /* The file of its external data, as written and so unchecked; NULL if it has none. */
    size_t offset, length;  /* The length is SIZE_MAX if it is not given. */
} rmt_onnx_tensor;

typedef enum {
    RMT_ONNX_REAL = 1,
    RMT_ONNX_INTEGER = 2,
    RMT_ONNX_TEXT = 3,
    RMT_ONNX_TENSOR = 4,
    RMT_ONNX_GRAPH = 5,
    RMT_ONNX_REALS = 6,
    RMT_ONNX_INTEGERS = 7
} rmt_onnx_attribute_kind;

typedef struct {
    const char *name;
    rmt_onnx_attribute_kind kind;
    float real;
    int64_t integer;
    rmt_onnx_tensor *tensor;
    rmt_proto message;
} rmt_onnx_attribute;

typedef struct {
    const char **items; /* "" stands for an optional input or output that is left out. */
    size_t count;
} rmt_onnx_names;

typedef struct {
    const char *name, *domain, *type; /* The default domain is "". */
    rmt_onnx_names inputs, outputs;
    rmt_onnx_attribute *attributes;
    size_t attribute_count;
    size_t bytes; /* That it takes in the file. */
} rmt_onnx_node;

/* An input of a graph, as it is declared. */
typedef struct {
    const char *name;
    bool is_tensor, has_shape;
    uint64_t type;
    size_t rank;
    int64_t *shape; /* 0 for a length that is left open. */
} rmt_onnx_input;

/* One graph, without those in its attributes. */
typedef struct {
    rmt_onnx_node *nodes;
    rmt_onnx_tensor *initializers;
    rmt_onnx_input *inputs;
    size_t node_count, initializer_count, input_count;
    rmt_onnx_names outputs;
    uint64_t opset; /* Of the default domain. */
    rmt_proto file;
    rmt_arena arena;
} rmt_onnx_model;

/* The model points into `file`, and reads no tensor's data. Free it even if this fails. Errors do not name the file. */
ramet_status rmt_onnx_model_read(rmt_proto file, rmt_onnx_model *model, ramet_error *err);
void rmt_onnx_model_free(rmt_onnx_model *model);

/* The graph in an attribute of one of the model's nodes. Its memory is the model's. */
ramet_status rmt_onnx_subgraph_read(rmt_onnx_model *model, const rmt_onnx_attribute *attribute, rmt_onnx_model *graph,
                                    ramet_error *err);

static inline bool rmt_onnx_is(const rmt_onnx_node *node, const char *type) { return strcmp(node->type, type) == 0; }
const rmt_onnx_attribute *rmt_onnx_find_attribute(const rmt_onnx_node *node, const char *name); /* Or NULL. */

rmt_proto rmt_onnx_attribute_text(const rmt_onnx_attribute *attribute);
/* The attribute's list. Both give its length, or SIZE_MAX if it is damaged or longer than `most`. */
size_t rmt_onnx_attribute_integers(const rmt_onnx_attribute *attribute, int64_t *items, size_t most);
size_t rmt_onnx_attribute_reals(const rmt_onnx_attribute *attribute, float *items, size_t most);

#endif
