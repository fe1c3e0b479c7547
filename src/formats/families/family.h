/* Model families: each builds its decoder from a checkpoint's config and tensors, out of the parts declared here.
 *
 * Like the graph, the parts remember their first failure, and give NULL or a harmless value from then on. So a family
 * reads like the model's definition, and checks nothing. */
#ifndef RMT_FORMATS_FAMILY_H
#define RMT_FORMATS_FAMILY_H

#include "formats/tensors.h"

enum { RMT_MAX_LAYERS = 1 << 10 };

typedef struct {
    rmt_package *package;
    const rmt_tensors *tensors;
    rmt_graph *graph;
    char scope[64];  /* What the names of tensors start with, such as "model.layers.3.". */
    bool file_named; /* The failure's message says already which file is at fault. */
} rmt_builder;

/* Gives the logits. A new family is one of these, and a row in the table of families.c. */
typedef rmt_node *rmt_family(rmt_builder *builder);
rmt_family rmt_family_llama;

static inline bool rmt_builder_ok(const rmt_builder *builder) { return builder->graph->status == RAMET_OK; }

/* Records that config.json is at fault, unless something failed before. */
#define rmt_config_fail(builder, failure, ...)                                                                         \
    (void)(rmt_builder_ok(builder) &&                                                                                  \
           ((builder)->graph->status = rmt_fail((builder)->graph->err, failure, __VA_ARGS__)))

/* Members of `config` or of an object in it. Counts and reals are above 0, and are required if `fallback` is 0. */
size_t rmt_config_count(rmt_builder *builder, const json_object *config, const char *key, size_t most, size_t fallback);
double rmt_config_real(rmt_builder *builder, const json_object *config, const char *key, double fallback);
bool rmt_config_flag(rmt_builder *builder, const json_object *config, const char *key, bool fallback);

void rmt_builder_scope(rmt_builder *builder, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Parts take the name of their module within the scope, and add ".weight" and ".bias" to it. */
rmt_node *rmt_part_weight(rmt_builder *builder, const char *module, size_t rows, size_t depth);
rmt_node *rmt_part_linear(rmt_builder *builder, const char *module, rmt_node *x, size_t width, bool has_bias);
rmt_node *rmt_part_rms_norm(rmt_builder *builder, const char *module, rmt_node *x, float epsilon);
rmt_node *rmt_part_activation(rmt_builder *builder, rmt_node *x); /* The one that "hidden_act" names. */
rmt_node *rmt_part_gated_mlp(rmt_builder *builder, rmt_node *x, size_t inner, bool has_bias);

typedef struct {
    size_t heads, kv_heads, head_size;
    bool has_bias;
    rmt_node *cos, *sin;
} rmt_attention_part;
rmt_node *rmt_part_attention(rmt_builder *builder, rmt_node *x, const rmt_attention_part *part);

/* Sets the part's cos and sin from the config's rotary settings. */
void rmt_part_rotary_angles(rmt_builder *builder, rmt_attention_part *part);

#endif
