/* The structure of an ONNX file: its nodes, tensors, inputs and outputs. It knows nothing of our graph. */
#ifndef RMT_FORMATS_ONNX_MODEL_H
#define RMT_FORMATS_ONNX_MODEL_H

#include "base/file.h"
#include "formats/onnx/proto.h"

enum { RMT_ONNX_MAX_RANK = 8, RMT_ONNX_MAX_STRUCTURE = 128 << 20 /* Bytes of memory, without the tensors' data. */ };

/* The element types that we read, by ONNX's numbers. */
typedef enum {
    RMT_ONNX_FLOAT = 1,
    RMT_ONNX_UINT8 = 2,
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

typedef struct {
    const char *name;
    enum {
        RMT_ONNX_REAL = 1,
        RMT_ONNX_INTEGER = 2,
        RMT_ONNX_TEXT = 3,
        RMT_ONNX_TENSOR = 4,
        RMT_ONNX_GRAPH = 5,
        RMT_ONNX_INTEGERS = 7
    } kind;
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
} rmt_onnx_node;

/* One graph, without those in its attributes. */
typedef struct {
    rmt_onnx_node *nodes;
    rmt_onnx_tensor *initializers;
    size_t node_count, initializer_count;
    rmt_onnx_names inputs, outputs;
    rmt_proto *input_types; /* A TypeProto for each input. */
    uint64_t opset;         /* Of the default domain. */
    const rmt_file *file;
    rmt_arena arena;
} rmt_onnx_model;

/* The model points into `file`, and reads no tensor's data. Free it even if this fails. Errors do not name the file. */
ramet_status rmt_onnx_model_read(const rmt_file *file, rmt_onnx_model *model, ramet_error *err);
void rmt_onnx_model_free(rmt_onnx_model *model);

/* The graph in an attribute of one of the model's nodes. Its memory is the model's. */
ramet_status rmt_onnx_subgraph_read(rmt_onnx_model *model, const rmt_onnx_attribute *attribute, rmt_onnx_model *graph,
                                    ramet_error *err);

/* The lengths that an input declares, with 0 for one that is left open. Gives their count, or 0 if it has too many. */
size_t rmt_onnx_input_shape(const rmt_onnx_model *model, size_t input, size_t shape[RMT_ONNX_MAX_RANK]);

rmt_proto rmt_onnx_attribute_text(const rmt_onnx_attribute *attribute);
/* The attribute's list of integers. Gives their count, or SIZE_MAX if there are more than `most`. */
size_t rmt_onnx_attribute_integers(const rmt_onnx_attribute *attribute, int64_t *items, size_t most);

#endif
