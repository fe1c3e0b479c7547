/* What an operator's import function is given: one node, whose inputs are imported already.
 *
 * Like the graph, a step remembers its first failure, and its accessors give harmless values from then on. An attribute
 * that the function never asks for fails the step, so that none can be ignored by accident. */
#ifndef RMT_FORMATS_ONNX_IMPORTER_H
#define RMT_FORMATS_ONNX_IMPORTER_H

#include "formats/onnx/model.h"
#include "formats/package.h"

enum { RMT_ONNX_MAX_ARITY = 20, RMT_ONNX_MAX_ATTRIBUTES = 32 };

/* A tensor of the file, with its data found. */
typedef struct {
    rmt_onnx_type type;
    size_t rank, shape[RMT_ONNX_MAX_RANK], count;
    const uint8_t *data;
    bool transposed; /* A matrix whose data lies as that of its transpose does. */
} rmt_onnx_constant;

typedef enum {
    RMT_ONNX_ABSENT,
    RMT_ONNX_CONSTANT,
    RMT_ONNX_ROWS,  /* Floats [batch, sequence, width], which are a row for each token to us. */
    RMT_ONNX_IDS,   /* The tokens or their positions, [batch, sequence]. */
    RMT_ONNX_OTHER, /* Another input of the graph, such as the mask or a layer's past. */
} rmt_onnx_kind;

typedef struct {
    rmt_onnx_kind kind;
    rmt_node *node;
    const rmt_onnx_constant *constant;
} rmt_onnx_value;

typedef struct {
    rmt_package *package;
    rmt_graph *graph;
    const rmt_onnx_node *node;
    rmt_onnx_value inputs[RMT_ONNX_MAX_ARITY], outputs[RMT_ONNX_MAX_ARITY];
    bool asked[RMT_ONNX_MAX_ATTRIBUTES];
} rmt_onnx_step;

/* A new operator is one of these, and a row in the table of operators.c. */
typedef void rmt_onnx_import(rmt_onnx_step *step);
rmt_onnx_import rmt_import_add, rmt_import_cast, rmt_import_constant, rmt_import_gather, rmt_import_gather_quantized,
    rmt_import_group_query_attention, rmt_import_identity, rmt_import_matmul, rmt_import_matmul_nbits, rmt_import_mul,
    rmt_import_reshape, rmt_import_rms_norm, rmt_import_rotary, rmt_import_rotary_contrib, rmt_import_sigmoid,
    rmt_import_skip_rms_norm, rmt_import_slice, rmt_import_split, rmt_import_transpose;

typedef struct {
    const char *domain, *type;
    /* A letter for each input that it may have. 'v': its value is imported first. '-': it is not, for it only repeats
     * what the engine knows, or is refused. */
    const char *inputs;
    rmt_onnx_import *import;
} rmt_onnx_operator;

const rmt_onnx_operator *rmt_onnx_operator_of(const rmt_onnx_node *node); /* NULL if we do not have it. */

static inline bool rmt_onnx_ok(const rmt_onnx_step *step) { return step->graph->status == RAMET_OK; }

/* Both fail the step unless the condition holds, and give whether it is still sound. The first is for what the
 * operator's definition demands, the second for what only we do. */
#define rmt_onnx_valid(step, condition, ...) RMT_ONNX_CHECK(step, condition, RAMET_ERR_FORMAT, __VA_ARGS__)
#define rmt_onnx_supported(step, condition, ...) RMT_ONNX_CHECK(step, condition, RAMET_ERR_UNSUPPORTED, __VA_ARGS__)
#define RMT_ONNX_CHECK(step, condition, failure, ...)                                                                  \
    (rmt_onnx_ok(step) &&                                                                                              \
     ((condition) || ((step)->graph->status = rmt_fail((step)->graph->err, failure, __VA_ARGS__)) == RAMET_OK))

/* Attributes. */
const rmt_onnx_attribute *rmt_onnx_attribute_of(rmt_onnx_step *step, const char *name, unsigned kind); /* Or NULL. */
int64_t rmt_onnx_integer(rmt_onnx_step *step, const char *name, int64_t fallback);
size_t rmt_onnx_size(rmt_onnx_step *step, const char *name, size_t least, size_t fallback); /* To RMT_MAX_WIDTH. */
float rmt_onnx_real(rmt_onnx_step *step, const char *name, float fallback);                 /* Finite, not negative. */
void rmt_onnx_only(rmt_onnx_step *step, const char *name, int64_t value); /* Refuses it if it has another value. */
void rmt_onnx_last_axis(rmt_onnx_step *step, int64_t axis); /* Refuses any but that of a row's features. */

/* Inputs. The nodes are NULL after a failure. */
bool rmt_onnx_has(const rmt_onnx_step *step, size_t input);
rmt_node *rmt_onnx_rows(rmt_onnx_step *step, size_t input);
rmt_node *rmt_onnx_ids(rmt_onnx_step *step, size_t input);
const rmt_onnx_constant *rmt_onnx_constant_at(rmt_onnx_step *step, size_t input);
rmt_node *rmt_onnx_vector(rmt_onnx_step *step, size_t input, size_t width);
rmt_node *rmt_onnx_matrix(rmt_onnx_step *step, size_t input, bool transpose);
size_t rmt_onnx_integers(rmt_onnx_step *step, size_t input, int64_t *items, size_t most); /* Gives their count. */

/* Our name for a constant's float type; any other is refused. */
rmt_dtype rmt_onnx_float_type(rmt_onnx_step *step, const rmt_onnx_constant *constant);

static inline rmt_onnx_value rmt_onnx_result(rmt_node *rows) { return (rmt_onnx_value){RMT_ONNX_ROWS, rows, NULL}; }

/* Zeroed memory that lives as long as the graph; NULL, with the failure recorded, past a limit on all of it. */
void *rmt_onnx_allocate(rmt_graph *graph, size_t count, size_t size);

/* Finds a tensor's data: in place, unless it is stored as numbers of varying length. Absent after a failure. */
rmt_onnx_value rmt_onnx_load(rmt_package *package, rmt_graph *graph, const rmt_onnx_tensor *tensor);
/* The same, for a caller that knows the bits of an element. 0 refuses the type. */
ramet_status rmt_onnx_find_data(rmt_package *package, rmt_graph *graph, const rmt_onnx_tensor *tensor, size_t bits,
                                rmt_onnx_constant *constant);

#endif
