/* The usual decoder: an embedding; layers that each add a mixer of rows and then an MLP to the residual, after a norm;
 * a last norm; and a head. A family starts from Llama's description, and changes what it does otherwise. */
#ifndef RMT_FORMATS_FAMILIES_DECODER_H
#define RMT_FORMATS_FAMILIES_DECODER_H

#include "formats/families/family.h"

typedef struct rmt_decoder rmt_decoder;

/* Half of a layer, from its normed input to what it adds to the residual. The builder's scope is the layer's. */
typedef rmt_node *rmt_block(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x);
rmt_block rmt_block_attention, rmt_block_gated_mlp;

struct rmt_decoder {
    size_t vocabulary, width, layers;
    rmt_norm norm;
    rmt_block *mixer, *mlp;
    const void *own; /* For blocks of the family's own. */
    float embedding_factor, residual_factor, logit_factor;
    float logit_cap; /* 0: none. */
    bool is_tied;

    /* Attention. `attention.window` is that of the layers that "layer_types" gives one. Without that list they are
     * those from `first_window_layer` on, less every `full_period`th unless that is 0. */
    rmt_attention attention;
    size_t head_size, first_window_layer, full_period;
    bool has_qkv_bias, has_output_bias;
    rmt_angles window_angles, full_angles;

    /* The gated MLP. */
    size_t inner;
    rmt_activation activation;
    bool has_mlp_bias;

    /* For the blocks of experts.h. */
    struct {
        size_t count, inner, shared_inner;
        rmt_mixture mixture;
        bool has_bias; /* The router too. */
    } experts;

    /* Modules. A norm or a tensor whose name is NULL is left out. */
    struct {
        const char *before_mixer, *after_mixer, *before_mlp, *after_mlp, *last_norm;
        const char *query_norm, *key_norm, *sinks, *attention_output;
        const char *gate, *up, *down;
    } names;
};

/* A new family is one of these, and a row in families.c. */
typedef rmt_decoder rmt_description(rmt_builder *builder);
rmt_description rmt_describe_llama, rmt_describe_mistral, rmt_describe_phi3, rmt_describe_granite, rmt_describe_qwen2,
    rmt_describe_qwen3, rmt_describe_gemma2, rmt_describe_gemma3, rmt_describe_lfm2, rmt_describe_qwen3_5,
    rmt_describe_qwen3_5_moe;
rmt_description rmt_describe_granite_moe, rmt_describe_mixtral, rmt_describe_qwen2_moe, rmt_describe_qwen3_moe,
    rmt_describe_gpt_oss;

/* Gives the logits. */
rmt_node *rmt_decoder_build(rmt_builder *builder, const rmt_decoder *decoder);

/* One layer, in the builder's scope. */
rmt_node *rmt_decoder_layer(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x);

/* The middle of rmt_block_attention: from projected queries, keys and values, by their norms and rotary, to the mixed
 * values. */
rmt_node *rmt_decoder_attend(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *const qkv[3]);

/* A whole layer of Qwen3.5 with full attention, in the builder's scope, whatever its number. */
rmt_node *rmt_qwen3_5_attending_layer(rmt_builder *builder, const rmt_decoder *decoder, rmt_node *x);

#endif
