/* Graphs that were traced from PyTorch, which spell out their shapes, masks, rotary positions and attention.
 *
 * Exporters spell those in too many ways to match. So the graph is run on a few probes, which are lengths of a past and
 * of new tokens, by the tensor library's ONNX operators:
 *  - What does not depend on the tokens, such as a shape or a mask, is *known*: it has a value at each probe.
 *  - Activations that are reshaped, transposed or joined are *arranged*: in place of each number there is a label that
 *    says which token's and which node's feature it is. The operator that then uses them checks every label. */
#ifndef RMT_FORMATS_ONNX_TRACED_H
#define RMT_FORMATS_ONNX_TRACED_H

#include "formats/onnx/importer.h"
#include "tensor/core/tensor.h"

/* The first tokens, one a little later, and one at the end of the context. A graph without a past has only first
 * tokens: few, fewer and many. Labels for the last probe would be too many, so there they have only a shape. */
enum { RMT_PROBE_FIRST, RMT_PROBE_NEXT, RMT_PROBE_FAR, RMT_PROBES, RMT_LABELLED_PROBES = RMT_PROBE_FAR };
/* A mask has a row for each new token, so without a past the far probe must be much shorter. */
enum { RMT_PROBE_MOST_TOKENS = 1 << 10 };

typedef struct {
    int64_t past, tokens;
} rmt_probe;

struct rmt_onnx_prober {
    rmt_probe probes[RMT_PROBES];
    bool has_past, is_encoder;
    bool sees_all;                  /* The far probe reaches as far back as any token may. */
    bool one_at_a_time;             /* The graph is only run on single tokens, so its mask for several means nothing. */
    ramet_exec *exec;               /* It has the budget of the whole import. */
    RMT_VECTOR(rmt_node *) sources; /* Of labels. NULL is a past. */
};

struct rmt_onnx_probed {
    ramet_tensor *at[RMT_PROBES]; /* Known floats are f32. Scores have only a shape. */
    float factor;                 /* That arranged activations or scores are still to be multiplied by. */
    size_t longer_than;           /* If it is known to be whether the sequence is longer than some length, that. */
    const rmt_onnx_probed *operands[2]; /* Of a product, or the queries and keys of scores. */

    /* Of scores: what has been done to them, in this order. */
    float inner_factor;
    bool is_capped; /* By tanh, between `inner_factor` and `factor`. */
    ramet_tensor *mask[RMT_PROBES];
    enum { RMT_SCORES_RAW, RMT_SCORES_SOFTMAXED, RMT_SCORES_TESTED_FOR_NAN } stage;
};

/* Opens a zeroed prober, which you close even if this fails. The package has all its files mapped. */
ramet_status rmt_onnx_prober_open(rmt_onnx_prober *prober, const rmt_package *package, ramet_error *err);
void rmt_onnx_prober_aim(rmt_onnx_prober *prober, bool has_past, size_t context);
void rmt_onnx_prober_close(rmt_onnx_prober *prober);

/* ---- probes.c ---- */

bool rmt_probe_ok(rmt_onnx_step *step); /* Makes a failure of the exec the step's. */
rmt_onnx_value rmt_probed_value(rmt_onnx_step *step, rmt_onnx_kind kind, const rmt_onnx_probed *probed);

/* An input that does not depend on the tokens, at each probe. */
bool rmt_probe_known(rmt_onnx_step *step, size_t input, ramet_tensor *at[RMT_PROBES]);
/* Whether those are each token's position plus a number, which is then in *offset. */
bool rmt_probe_are_positions(rmt_onnx_step *step, ramet_tensor *const at[RMT_PROBES], int64_t *offset);
/* A row-major copy, which the graph's arena holds. */
rmt_onnx_value rmt_probe_constant(rmt_onnx_step *step, ramet_tensor *x);
bool rmt_probe_equal(rmt_onnx_step *step, ramet_tensor *a, ramet_tensor *b);

/* Runs the step's node at the first `probes` probes. Both lists have an entry for each input or output. */
typedef ramet_tensor *rmt_probe_values[RMT_ONNX_MAX_ARITY][RMT_PROBES];
bool rmt_probe_run(rmt_onnx_step *step, size_t probes, rmt_probe_values given, rmt_probe_values results);

/* ---- labels.c ---- */

typedef struct {
    rmt_node *node; /* NULL for a past, whose tokens count from position 0. */
    size_t token, feature;
    bool is_negated;
} rmt_label;

/* Reads the labels of a tensor in row-major order, and pays for a pass over them. NULL after a failure. */
const int64_t *rmt_labels_read(rmt_onnx_step *step, ramet_tensor *labels);
rmt_label rmt_label_of(const rmt_onnx_step *step, int64_t code);
bool rmt_label_is(const rmt_onnx_step *step, int64_t code, rmt_label wanted);

/* The labels of [tokens, width] of a node, or of [past, width] if that is NULL. */
bool rmt_labels_new(rmt_onnx_step *step, rmt_node *node, size_t width, ramet_tensor *at[RMT_LABELLED_PROBES]);
/* An input that depends on the tokens, as arranged. NULL after a failure. */
const rmt_onnx_probed *rmt_labels_of(rmt_onnx_step *step, size_t input);
/* The value with these labels: rows if they lie as rows do, else arranged. */
rmt_onnx_value rmt_labels_value(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES], float factor);

/* Some features of a node. */
typedef struct {
    rmt_node *node;
    size_t start, width;
} rmt_features;
/* Those that the labels span, if their last axis runs over neighbours in the rows of one node. Else it has no node. */
rmt_features rmt_labels_span(rmt_onnx_step *step, const rmt_onnx_probed *x);
rmt_node *rmt_features_emit(rmt_onnx_step *step, rmt_features features, float factor);
/* `x` with the features of `node` in place of those that it spans. */
rmt_onnx_value rmt_labels_replace(rmt_onnx_step *step, const rmt_onnx_probed *x, rmt_features spanned, rmt_node *node,
                                  float factor);
/* Rows as [1, heads, tokens, head size]. */
rmt_onnx_value rmt_labels_heads(rmt_onnx_step *step, rmt_node *rows, size_t heads, float factor);

/* ---- layouts.c ---- */

/* An input as rows if it lies as [1, width, tokens], else NULL; and rows in that form. */
rmt_node *rmt_onnx_channels(rmt_onnx_step *step, size_t input);
rmt_onnx_value rmt_onnx_channels_result(rmt_onnx_step *step, rmt_node *rows);
bool rmt_channels_multiply(rmt_onnx_step *step); /* False if either input lies otherwise. */
/* Labels [1, tokens, width] as rows if they are the same range of each head of a node, else NULL. */
rmt_node *rmt_labels_head_ranges(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES], float factor);

/* ---- rotation.c and scores.c: the forms that arithmetic takes on what is not rows ---- */

rmt_onnx_import rmt_rotation_multiply, rmt_rotation_add, rmt_scores_multiply, rmt_scores_add, rmt_scores_tanh;

/* Narrows `how` to the band that a mask leaves visible. It is added to the scores, and is NULLs if there is none. */
void rmt_scores_read_mask(rmt_onnx_step *step, ramet_tensor *const *mask, rmt_attention *how);

#endif
