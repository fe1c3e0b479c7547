/* One use of an ONNX operator, which a translation turns into public ops. Failures stick in the exec. */
#ifndef RMT_FORMATS_ONNX_PROGRAM_USE_H
#define RMT_FORMATS_ONNX_PROGRAM_USE_H

#include "formats/onnx/data.h"
#include "tensor/core/tensor.h"

enum { RMT_ONNX_MOST_AXES = 32, RMT_ONNX_NEWEST_OPSET = 29 };

typedef struct rmt_onnx_row rmt_onnx_row;

typedef struct {
    ramet_exec *exec;
    rmt_package *files;
    const rmt_onnx_node *node;
    const rmt_onnx_row *row;
    ramet_tensor **x; /* As many as the node or its row has. One that is left out is NULL. */
    ramet_tensor **y; /* As many as the node has. The translation sets all but the first, which it returns. */
} rmt_onnx_use;

typedef ramet_tensor *rmt_onnx_translation(const rmt_onnx_use *use, ramet_exec *exec, ramet_tensor **x);
typedef ramet_tensor *rmt_onnx_reduction(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count,
                                         bool keep);

struct rmt_onnx_row {
    const char *type;
    /* A letter for each input, in capitals if it is optional. 'v': a value. 'f': one that is read while tracing, and so
     * is fixed. 's': one of which only the shape and type matter. "*" is one value or more. */
    const char *inputs;
    const char *attributes; /* Those that we know, between spaces. */
    rmt_onnx_translation *translate;
    union { /* The op that a shared translation calls. */
        ramet_tensor *(*unary)(ramet_exec *exec, ramet_tensor *x);
        ramet_tensor *(*binary)(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b);
        ramet_tensor *(*along)(ramet_exec *exec, ramet_tensor *x, int64_t axis);
        ramet_tensor *(*search)(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool keep);
        rmt_onnx_reduction *reduce;
    };
    uint64_t since; /* The operator set before which it meant something else. */
};

/* Each family's rows end in one without a type. */
extern const rmt_onnx_row rmt_onnx_elementwise_rows[], rmt_onnx_reducing_rows[], rmt_onnx_moving_rows[],
    rmt_onnx_indexing_rows[];
const rmt_onnx_row *rmt_onnx_row_of(const rmt_onnx_node *node); /* NULL if we do not have it. */
/* That we have it in this operator set, with these attributes and so many inputs. */
ramet_status rmt_onnx_check_node(const rmt_onnx_node *node, uint64_t opset, ramet_error *err);

#define RMT_TRANSLATION(name)                                                                                          \
    static ramet_tensor *name(const rmt_onnx_use *use __attribute__((unused)), ramet_exec *exec,                       \
                              ramet_tensor **x __attribute__((unused)))
#define RMT_ROW(name, letters, known, ...)                                                                             \
    { .type = #name, .inputs = (letters), .attributes = (known), .translate = __VA_ARGS__ }
#define rmt_use_invalid(use, ...) rmt_refuse((use)->exec, RAMET_ERR_FORMAT, "invalid", __VA_ARGS__)
#define rmt_use_unsupported(use, ...) rmt_refuse((use)->exec, RAMET_ERR_UNSUPPORTED, "not supported", __VA_ARGS__)

/* Attributes. After a failure these give the fallback, or nothing. */
const rmt_onnx_attribute *rmt_use_attribute(const rmt_onnx_use *use, const char *name, rmt_onnx_attribute_kind kind);
int64_t rmt_use_integer(const rmt_onnx_use *use, const char *name, int64_t fallback);
double rmt_use_real(const rmt_onnx_use *use, const char *name, double fallback);
const char *rmt_use_text(const rmt_onnx_use *use, const char *name, const char *fallback);
/* The attribute "axis", counted from the start of the first input. */
int64_t rmt_use_axis(const rmt_onnx_use *use, int64_t fallback);

typedef struct {
    int64_t *items; /* NULL if it is not given, or after a failure. */
    size_t count;
} rmt_onnx_list;
/* The integers of a fixed input (may be NULL), or of the attribute that older operator sets have in its place. */
rmt_onnx_list rmt_use_list(const rmt_onnx_use *use, ramet_tensor *input, const char *name);
int64_t rmt_use_single(const rmt_onnx_use *use, ramet_tensor *input, const char *name); /* A list of one. */
rmt_onnx_list rmt_use_shape(const rmt_onnx_use *use, ramet_tensor *input); /* Of at most RMT_ONNX_MOST_AXES. */

ramet_tensor *rmt_use_load(const rmt_onnx_use *use, const rmt_onnx_tensor *tensor);

#endif
