/* What an operator's import function is given: one node, whose inputs are imported already.
 *
 * Like the graph, a step remembers its first failure, and its accessors give harmless values from then on. An attribute
 * that the function never asks for fails the step, so that none can be ignored by accident. */
#ifndef RMT_FORMATS_ONNX_IMPORTER_H
#define RMT_FORMATS_ONNX_IMPORTER_H

#include "formats/onnx/data.h"
#include "formats/onnx/symbols.h"

enum { RMT_ONNX_MAX_ARITY = 20, RMT_ONNX_MAX_ATTRIBUTES = 32 };

typedef enum {
    RMT_ONNX_ABSENT,
    RMT_ONNX_CONSTANT,
    RMT_ONNX_ROWS,  /* Floats [batch, sequence, width], which are a row for each token to us. */
    RMT_ONNX_IDS,   /* The tokens or their positions, [batch, sequence]. */
    RMT_ONNX_TABLE, /* A table of positions, of which the node is each token's row. */
    RMT_ONNX_MASK,
    RMT_ONNX_TOKEN_TYPES,
    RMT_ONNX_OTHER, /* Another input of the graph, such as a layer's past. */

    /* See traced/traced.h. */
    RMT_ONNX_KNOWN,
    RMT_ONNX_ARRANGED,
    RMT_ONNX_PRODUCT, /* Of two arranged values. */
    RMT_ONNX_SCORES,
} rmt_onnx_kind;

typedef struct rmt_onnx_probed rmt_onnx_probed;
typedef struct rmt_onnx_prober rmt_onnx_prober;

typedef struct {
    rmt_onnx_kind kind;
    rmt_node *node;
    const rmt_onnx_constant *constant;
    const rmt_onnx_probed *probed;
    const rmt_onnx_input *input; /* Of the graph, if it is one. */
    rmt_node *last_of;           /* The rows of which it is the last token's, if it is. */
} rmt_onnx_value;

bool rmt_onnx_depends_on_tokens(const rmt_onnx_value *value);

typedef struct {
    rmt_package *package;
    rmt_graph *graph;
    rmt_onnx_model *model;
    const rmt_onnx_symbols *symbols;
    rmt_onnx_prober *prober;
    const rmt_onnx_node *node;
    rmt_onnx_value inputs[RMT_ONNX_MAX_ARITY], outputs[RMT_ONNX_MAX_ARITY];
    bool asked[RMT_ONNX_MAX_ATTRIBUTES];
} rmt_onnx_step;

/* A new operator is one of these, and a row in the table of operators.c. */
typedef void rmt_onnx_import(rmt_onnx_step *step);
rmt_onnx_import rmt_import_add, rmt_import_cast, rmt_import_constant, rmt_import_gather, rmt_import_gather_quantized,
    rmt_import_group_query_attention, rmt_import_identity, rmt_import_matmul, rmt_import_matmul_nbits, rmt_import_mul,
    rmt_import_reshape, rmt_import_rms_norm, rmt_import_rotary, rmt_import_rotary_contrib, rmt_import_sigmoid,
    rmt_import_skip_rms_norm, rmt_import_transpose, rmt_import_unsqueeze;

rmt_onnx_import rmt_import_gated_add, rmt_import_moe, rmt_import_quantized_moe;

rmt_onnx_import rmt_import_causal_convolution, rmt_import_gated_rms_norm, rmt_import_linear_attention,
    rmt_import_linear_attention_gate, rmt_import_lp_normalization, rmt_import_multimodal_rotary;

rmt_onnx_import rmt_import_concat, rmt_import_div, rmt_import_fast_gelu, rmt_import_gelu, rmt_import_gemm,
    rmt_import_greater, rmt_import_if, rmt_import_is_nan, rmt_import_known, rmt_import_known_gather,
    rmt_import_layer_norm, rmt_import_move, rmt_import_multi_head_attention, rmt_import_relu, rmt_import_shape,
    rmt_import_sinusoid, rmt_import_skip_layer_norm, rmt_import_softmax, rmt_import_tanh, rmt_import_where;

typedef struct {
    const char *domain, *type;
    /* A letter for each input that it may have. 'v': its value is imported first. '-': it is not, for it only repeats
     * what the engine knows, or is refused. */
    const char *inputs;
    rmt_onnx_import *import;
} rmt_onnx_operator;

const rmt_onnx_operator *rmt_onnx_operator_of(const rmt_onnx_node *node); /* NULL if we do not have it. */
/* What imports the node if none of its inputs depends on the tokens. NULL if that makes no difference. */
rmt_onnx_import *rmt_onnx_known_import_of(const rmt_onnx_node *node);

/* What genai_config.json says of the decoder, or NULL. */
static inline json_object *rmt_onnx_decoder_config(const rmt_package *package) {
    return rmt_json_get(rmt_json_get(package->genai_config, "model"), "decoder");
}

static inline bool rmt_onnx_ok(const rmt_onnx_step *step) { return step->graph->status == RAMET_OK; }

/* Both fail the step unless the condition holds, and give whether it is still sound. The first is for what the
 * operator's definition demands, the second for what only we do. */
#define rmt_onnx_valid(step, condition, ...) RMT_ONNX_CHECK(step, condition, RAMET_ERR_FORMAT, __VA_ARGS__)
#define rmt_onnx_supported(step, condition, ...) RMT_ONNX_CHECK(step, condition, RAMET_ERR_UNSUPPORTED, __VA_ARGS__)
#define RMT_ONNX_CHECK(step, condition, failure, ...)                                                                  \
    (rmt_onnx_ok(step) &&                                                                                              \
     ((condition) || ((step)->graph->status = rmt_fail((step)->graph->err, failure, __VA_ARGS__)) == RAMET_OK))

/* Attributes. */
const rmt_onnx_attribute *rmt_onnx_attribute_of(rmt_onnx_step *step, const char *name,
                                                rmt_onnx_attribute_kind kind); /* Or NULL. */
int64_t rmt_onnx_integer(rmt_onnx_step *step, const char *name, int64_t fallback);
size_t rmt_onnx_size(rmt_onnx_step *step, const char *name, size_t least, size_t fallback); /* To RMT_MAX_WIDTH. */
float rmt_onnx_real(rmt_onnx_step *step, const char *name, float fallback);                 /* Finite, not negative. */
size_t rmt_onnx_choice(rmt_onnx_step *step, const char *name, const char *const *words);    /* To NULL; 0 by default. */
void rmt_onnx_only(rmt_onnx_step *step, const char *name, int64_t value); /* Refuses it if it has another value. */
void rmt_onnx_last_axis(rmt_onnx_step *step, size_t input, int64_t axis); /* Refuses any other of that input. */

/* Inputs. The nodes are NULL after a failure. */
bool rmt_onnx_has(const rmt_onnx_step *step, size_t input);
void rmt_onnx_check_input(rmt_onnx_step *step, size_t input, bool condition, const char *wanted);
/* Fails the step unless the input is there and is what is `wanted`. Inline, so that the analyser sees the condition. */
static inline bool rmt_onnx_expect(rmt_onnx_step *step, size_t input, bool condition, const char *wanted) {
    rmt_onnx_check_input(step, input, condition, wanted);
    return condition && rmt_onnx_ok(step);
}
rmt_node *rmt_onnx_rows(rmt_onnx_step *step, size_t input);
rmt_node *rmt_onnx_ids(rmt_onnx_step *step, size_t input);
const rmt_onnx_constant *rmt_onnx_constant_at(rmt_onnx_step *step, size_t input);
float rmt_onnx_scalar(rmt_onnx_step *step, size_t input);
rmt_node *rmt_onnx_vector(rmt_onnx_step *step, size_t input, size_t width);
rmt_node *rmt_onnx_matrix(rmt_onnx_step *step, size_t input, bool transpose);
rmt_node *rmt_onnx_by_position(rmt_onnx_step *step, size_t input, size_t offset); /* Row position + offset of it. */
size_t rmt_onnx_integers(rmt_onnx_step *step, size_t input, int64_t *items, size_t most); /* Gives their count. */

/* Activations of any shape whose last axis is `run` neighbouring features, such as heads; and a node of the same width
 * in their shape. */
rmt_node *rmt_onnx_runs(rmt_onnx_step *step, size_t input, size_t *run);
rmt_onnx_value rmt_onnx_like_runs(rmt_onnx_step *step, size_t input, rmt_node *result);
/* Rows as [tokens, width]. */
rmt_node *rmt_onnx_flat_rows(rmt_onnx_step *step, size_t input);
rmt_onnx_value rmt_onnx_flat_result(rmt_onnx_step *step, rmt_node *rows);

static inline bool rmt_onnx_is_float(int64_t type) {
    return type == RMT_ONNX_FLOAT || type == RMT_ONNX_FLOAT16 || type == RMT_ONNX_BFLOAT16;
}
/* Our name for a constant's float type; any other is refused. */
rmt_dtype rmt_onnx_float_type(rmt_onnx_step *step, const rmt_onnx_constant *constant);

static inline rmt_onnx_value rmt_onnx_result(rmt_node *rows) {
    return (rmt_onnx_value){.kind = RMT_ONNX_ROWS, .node = rows};
}

/* An import has one budget, which the ops that it runs draw on by themselves. A loop of its own must pay first, unless
 * it is short or reads each byte of the file only once. */
bool rmt_onnx_spend(rmt_onnx_step *step, size_t count, size_t cost_of_each);
/* Zeroed memory that lives as long as the graph. NULL after a failure. */
void *rmt_onnx_allocate(rmt_onnx_step *step, size_t count, size_t size);
/* A constant, or absent after a failure. */
rmt_onnx_value rmt_onnx_load(rmt_onnx_step *step, const rmt_onnx_tensor *tensor);

#endif
