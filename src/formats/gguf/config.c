/* The config.json and generation_config.json that a GGUF file was converted from, as far as it tells, in one object. */
#include "formats/gguf/model.h"
#include "formats/readers.h"

#include <math.h>
#include <stdio.h>

/* It remembers its first failure. */
typedef struct {
    const rmt_gguf_model *model;
    const rmt_gguf_architecture *architecture;
    json_object *config;
    ramet_status status;
    ramet_error *err;
} writer;

#define REFUSE(w, failure, ...)                                                                                        \
    (void)((w)->status == RAMET_OK && ((w)->status = rmt_fail((w)->err, failure, __VA_ARGS__)))

/* Takes `value`, which is NULL if there was no memory for it. Without a key, `parent` is an array. Gives it back,
 * borrowed, unless that failed. */
static json_object *put(writer *w, json_object *parent, const char *key, json_object *value) {
    if (parent && value &&
        (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value)) == 0)
        return value;
    json_object_put(value);
    REFUSE(w, RAMET_ERR_MEMORY, "out of memory for the config");
    return NULL;
}

static void put_count(writer *w, const char *key, int64_t count) {
    put(w, w->config, key, json_object_new_int64(count));
}
static void put_flag(writer *w, const char *key, bool flag) { put(w, w->config, key, json_object_new_boolean(flag)); }
static int64_t count_of(const writer *w, const char *key) { return json_object_get_int(rmt_json_get(w->config, key)); }
static bool is(const writer *w, const char *name) { return strcmp(w->architecture->name, name) == 0; }
static bool has_tensor(const writer *w, const char *name) { return rmt_gguf_model_find(w->model, name) != NULL; }

/* A key that starts with a dot follows the architecture's name. */
static const rmt_gguf_value *find(const writer *w, const char *key) {
    char whole[96];
    snprintf(whole, sizeof whole, "%s%s", *key == '.' ? w->architecture->name : "", key);
    return rmt_gguf_find(&w->model->metadata, whole);
}

/* ---- Settings that only change their names ---- */

typedef struct {
    const char *theirs, *ours;
} renaming;

static const renaming model_keys[] = {
    {".context_length", "max_position_embeddings"},
    {".embedding_length", "hidden_size"},
    {".block_count", "num_hidden_layers"},
    {".feed_forward_length", "intermediate_size"},
    {".attention.head_count", "num_attention_heads"},
    {".attention.head_count_kv", "num_key_value_heads"},
    {".attention.key_length", "head_dim"},
    {".attention.layer_norm_rms_epsilon", "rms_norm_eps"},
    {".attention.sliding_window", "sliding_window"},
    {".rope.freq_base", "rope_theta"},
    {".rope.scaling.original_context_length", "original_max_position_embeddings"},
    {".rope.freq_base_swa", "rope_local_base_freq"},
    {".attn_logit_softcapping", "attn_logit_softcapping"},
    {".final_logit_softcapping", "final_logit_softcapping"},

    /* Granite */
    {".attention.scale", "attention_multiplier"},
    {".embedding_scale", "embedding_multiplier"},
    {".residual_scale", "residual_multiplier"},
    {".logit_scale", "logits_scaling"},

    /* GPT-2 */
    {".context_length", "n_positions"},
    {".embedding_length", "n_embd"},
    {".block_count", "n_layer"},
    {".feed_forward_length", "n_inner"},
    {".attention.head_count", "n_head"},
    {".attention.layer_norm_epsilon", "layer_norm_epsilon"},

    /* Experts */
    {".expert_count", "num_local_experts"},
    {".expert_count", "num_experts"},
    {".expert_used_count", "num_experts_per_tok"},
    {".expert_feed_forward_length", "moe_intermediate_size"},
    {".expert_shared_feed_forward_length", "shared_expert_intermediate_size"},

    /* Hybrids */
    {".attention.layer_norm_rms_epsilon", "norm_eps"},
    {".shortconv.l_cache", "conv_L_cache"},
    {".ssm.conv_kernel", "linear_conv_kernel_dim"},
    {".ssm.state_size", "linear_key_head_dim"},
    {".ssm.group_count", "linear_num_key_heads"},
    {".ssm.time_step_rank", "linear_num_value_heads"},
    {".ssm.inner_size", "linear_value_size"},
    {".nextn_predict_layers", "mtp_num_hidden_layers"},
};

static const renaming scaling_keys[] = {
    {".rope.scale_linear", "factor"}, /* The next one's older name. */
    {".rope.scaling.factor", "factor"},
    {".rope.scaling.attn_factor", "attention_factor"},
    {".rope.scaling.yarn_attn_factor", "attention_factor"},
    {".rope.scaling.yarn_beta_fast", "beta_fast"},
    {".rope.scaling.yarn_beta_slow", "beta_slow"},
    {".rope.scaling.yarn_truncate", "truncate"},
};

static const renaming sampling_keys[] = {
    {"general.sampling.temp", "temperature"},
    {"general.sampling.top_k", "top_k"},
    {"general.sampling.top_p", "top_p"},
    {"general.sampling.min_p", "min_p"},
};

/* A count may be given for each layer, with 0 for those that lack the part. */
static int64_t common_count(writer *w, const rmt_gguf_value *value) {
    int64_t common = 0;
    for (size_t i = 0; i < value->count; i++) {
        int64_t count = rmt_gguf_integer(value, i);
        if (count && common && count != common)
            REFUSE(w, RAMET_ERR_UNSUPPORTED, "'%.*s' differs between layers", RMT_GGUF_SHOWN(value->key));
        if (count) common = count;
    }
    return common;
}

/* Gives whether the file has the key. A zero is the converter's way to write none. */
static bool copy_key(writer *w, json_object *to, renaming key) {
    const rmt_gguf_value *value = find(w, key.theirs);
    if (!value) return false;
    if (value->kind == RMT_GGUF_INTEGER) {
        int64_t count = common_count(w, value);
        if (count) put(w, to, key.ours, json_object_new_int64(count));
    } else if (value->kind == RMT_GGUF_FLAG && !value->is_array) {
        put(w, to, key.ours, json_object_new_boolean(rmt_gguf_integer(value, 0) != 0));
    } else if (value->kind == RMT_GGUF_REAL && !value->is_array && isfinite(rmt_gguf_real(value, 0))) {
        put(w, to, key.ours, json_object_new_double(rmt_gguf_real(value, 0)));
    } else {
        REFUSE(w, RAMET_ERR_FORMAT, "'%.*s' is not a number", RMT_GGUF_SHOWN(value->key));
    }
    return true;
}

static bool copy_keys(writer *w, json_object *to, const renaming *keys, size_t count) {
    bool any = false;
    for (size_t i = 0; i < count; i++) any |= copy_key(w, to, keys[i]);
    return any;
}

/* ---- Settings that follow from others, or from the tensors ---- */

static bool layer_has(const writer *w, size_t layer, const char *tensor) {
    char name[64];
    snprintf(name, sizeof name, "blk.%zu.%s", layer, tensor);
    return has_tensor(w, name);
}

/* No more than there are tensors, whatever the metadata says. */
static size_t layer_count(const writer *w) {
    return rmt_min((size_t)count_of(w, "num_hidden_layers"), w->model->tensors.count);
}

static bool any_layer_has(const writer *w, const char *tensor) {
    for (size_t layer = 0; layer < layer_count(w); layer++)
        if (layer_has(w, layer, tensor)) return true;
    return false;
}

static void derive_sizes(writer *w) {
    static const char *const required[] = {".embedding_length", ".block_count", ".attention.head_count"};
    for (size_t i = 0; i < RMT_COUNT(required); i++)
        if (!find(w, required[i])) REFUSE(w, RAMET_ERR_FORMAT, "'%s%s' is missing", w->architecture->name, required[i]);
    const rmt_gguf_weights *table = rmt_gguf_model_find(w->model, "token_embd.weight");
    if (table) put_count(w, "vocab_size", (int64_t)table->entry.shape[1]);
    else REFUSE(w, RAMET_ERR_FORMAT, "tensor 'token_embd.weight' is missing");
    put_flag(w, "tie_word_embeddings", !has_tensor(w, "output.weight"));
    put_flag(w, "attention_bias", any_layer_has(w, "attn_output.bias"));
    put_flag(w, "mlp_bias", any_layer_has(w, "ffn_down.bias"));
    put_flag(w, "conv_bias", any_layer_has(w, "shortconv.conv.bias"));

    int64_t heads = count_of(w, "num_attention_heads"), value_heads = count_of(w, "linear_num_value_heads");
    int64_t share = heads > 0 ? count_of(w, "hidden_size") / heads : 0;
    int64_t layers = count_of(w, "num_hidden_layers") - count_of(w, "mtp_num_hidden_layers");
    put_count(w, "num_hidden_layers", layers);
    if (!count_of(w, "head_dim")) put_count(w, "head_dim", share);
    if (!count_of(w, "num_key_value_heads")) put_count(w, "num_key_value_heads", heads);
    if (value_heads > 0) put_count(w, "linear_value_head_dim", count_of(w, "linear_value_size") / value_heads);

    /* The converter drops this. Only the 27B models differ, and llama.cpp too knows them by their depth. */
    bool is_27b = (is(w, "gemma2") && layers == 46) || (is(w, "gemma3") && layers == 62);
    put_count(w, "query_pre_attn_scalar", is_27b ? share : count_of(w, "head_dim"));
}

/* The pattern is a flag for each layer, or the period of the layers that have no window. */
static bool slides(const rmt_gguf_value *pattern, size_t layer) {
    if (pattern->is_array) return rmt_gguf_integer(pattern, layer) != 0;
    int64_t period = rmt_gguf_integer(pattern, 0);
    return period <= 0 || (int64_t)(layer + 1) % period;
}

/* A recurrent layer is known by its tensors. */
static const char *layer_type(const writer *w, const rmt_gguf_value *pattern, size_t layer) {
    if (layer_has(w, layer, "shortconv.conv.weight")) return "conv";
    if (layer_has(w, layer, "ssm_conv1d.weight")) return "linear_attention";
    return pattern && slides(pattern, layer) ? "sliding_attention" : "full_attention";
}

/* Where the file has a window but no pattern, the family's own holds. */
static void derive_layer_types(writer *w) {
    const rmt_gguf_value *pattern = find(w, ".attention.sliding_window_pattern");
    if (!pattern && count_of(w, "sliding_window")) return;
    if (pattern && (pattern->is_array ? pattern->kind != RMT_GGUF_FLAG || pattern->count < layer_count(w)
                                      : pattern->kind != RMT_GGUF_INTEGER))
        REFUSE(w, RAMET_ERR_FORMAT, "'%.*s' is neither a period nor a flag for each layer",
               RMT_GGUF_SHOWN(pattern->key));
    json_object *types = put(w, w->config, "layer_types", json_object_new_array());
    for (size_t layer = 0; layer < layer_count(w) && w->status == RAMET_OK; layer++)
        put(w, types, NULL, json_object_new_string(layer_type(w, pattern, layer)));
}

/* Gives whether the file has the tensor. */
static bool copy_factors(writer *w, json_object *scaling, const char *key, const char *tensor) {
    enum { MOST_FACTORS = 1 << 12 };
    const rmt_gguf_weights *found = rmt_gguf_model_find(w->model, tensor);
    if (!found) return false;
    const rmt_stored *factors = &found->stored;
    if (factors->bits || factors->rows != 1)
        REFUSE(w, RAMET_ERR_FORMAT, "tensor '%s' is not a vector of floats", tensor);
    if (factors->depth > MOST_FACTORS)
        REFUSE(w, RAMET_ERR_LIMIT, "tensor '%s' has %zu factors; the limit is %d", tensor, factors->depth,
               MOST_FACTORS);
    json_object *list = put(w, scaling, key, json_object_new_array());
    for (size_t i = 0; i < factors->depth && w->status == RAMET_OK; i++)
        put(w, list, NULL, json_object_new_double(rmt_load_float(factors->dtype, factors->data, i)));
    return true;
}

static void derive_rotary(writer *w) {
    const rmt_gguf_value *turned = find(w, ".rope.dimension_count");
    int64_t head = count_of(w, "head_dim"),
            features = turned && turned->kind == RMT_GGUF_INTEGER ? common_count(w, turned) : head;
    if (head > 0) /* Rounded up a little, since its product with the head's size will be cut to an integer. */
        put(w, w->config, "partial_rotary_factor",
            json_object_new_double(features == head ? 1 : ((double)features + 0.001) / (double)head));

    json_object *scaling = rmt_json_get(w->config, "rope_scaling");
    if (!scaling) scaling = put(w, w->config, "rope_scaling", json_object_new_object());
    copy_keys(w, scaling, scaling_keys, RMT_COUNT(scaling_keys));
    const rmt_gguf_value *given = find(w, ".rope.scaling.type");
    rmt_gguf_text named = given && given->kind == RMT_GGUF_TEXT && given->count
                              ? rmt_gguf_next_text(&(const uint8_t *){given->items})
                              : (rmt_gguf_text){0};
    char type[101] = "default";
    if (named.data && !rmt_gguf_text_is(named, "none")) snprintf(type, sizeof type, "%.*s", RMT_GGUF_SHOWN(named));
    else if (!named.data && json_object_get_double(rmt_json_get(scaling, "factor")) > 0) strcpy(type, "linear");
    if (copy_factors(w, scaling, "factors", "rope_freqs.weight")) strcpy(type, "divided");
    if (copy_factors(w, scaling, "long_factor", "rope_factors_long.weight")) strcpy(type, "longrope");
    copy_factors(w, scaling, "short_factor", "rope_factors_short.weight");
    put(w, scaling, "rope_type", json_object_new_string(type));
}

/* ---- Generating ---- */

/* A file names one end token where the model's own config had several. The rest are known by their spellings. */
static void derive_end_tokens(writer *w) {
    static const char *const keys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                       "tokenizer.ggml.eom_token_id"};
    static const char *const spellings[] = {"<|end|>",       "<|return|>",      "<|call|>",
                                            "<|endoftext|>", "<|end_of_text|>", "<|im_end|>",
                                            "<|eot_id|>",    "<|eom_id|>",      "<end_of_turn>"};
    enum { END, RETURN };
    int64_t ids[RMT_COUNT(spellings)];
    memset(ids, -1, sizeof ids);
    const rmt_gguf_value *tokens = NULL;
    rmt_gguf_get(&w->model->metadata, "tokenizer.ggml.tokens", RMT_GGUF_TEXT, true, &tokens, NULL);
    const uint8_t *cursor = tokens ? tokens->items : NULL;
    for (size_t id = 0; tokens && id < tokens->count; id++) {
        rmt_gguf_text token = rmt_gguf_next_text(&cursor);
        for (size_t i = 0; token.size && *token.data == '<' && i < RMT_COUNT(spellings); i++)
            if (rmt_gguf_text_is(token, spellings[i])) ids[i] = (int64_t)id;
    }
    json_object *list = put(w, w->config, "eos_token_id", json_object_new_array());
    int64_t ends_a_part = ids[RETURN] < 0 ? -1 : ids[END]; /* In such a vocabulary the answer goes on after it. */
    for (size_t i = 0; i < RMT_COUNT(keys) + RMT_COUNT(ids); i++) {
        int64_t id =
            i < RMT_COUNT(keys) ? rmt_gguf_find_integer(&w->model->metadata, keys[i], -1) : ids[i - RMT_COUNT(keys)];
        if (id >= 0 && id < count_of(w, "vocab_size") && id != ends_a_part)
            put(w, list, NULL, json_object_new_int64(id));
    }
}

/* ---- The whole ---- */

static bool is_turned_off(writer *w, const char *key) {
    const rmt_gguf_value *flag = find(w, key);
    return flag && flag->kind == RMT_GGUF_FLAG && !common_count(w, flag);
}

static void refuse_variants(writer *w) {
    if (is_turned_off(w, ".attention.causal"))
        REFUSE(w, RAMET_ERR_UNSUPPORTED, "attention that is not causal is not supported in GGUF");
    if (is(w, "granite") && is_turned_off(w, ".rope.scaling.finetuned")) /* That is what the key means there. */
        REFUSE(w, RAMET_ERR_UNSUPPORTED, "Granite without rotary positions is not supported");
}

static ramet_status write_config(const rmt_gguf_model *model, json_object **out, ramet_error *err) {
    writer w = {.model = model, .err = err};
    RMT_TRY(rmt_gguf_architecture_of(&model->metadata, &w.architecture, err));
    const char *implied = w.architecture->implied ? w.architecture->implied : "{}";
    RMT_TRY(rmt_json_parse(implied, strlen(implied), out, err));
    w.config = *out;
    put(&w, w.config, "model_type", json_object_new_string(w.architecture->model_type));
    copy_keys(&w, w.config, model_keys, RMT_COUNT(model_keys));
    derive_sizes(&w);
    derive_layer_types(&w);
    derive_rotary(&w);
    derive_end_tokens(&w);
    put_flag(&w, "do_sample", copy_keys(&w, w.config, sampling_keys, RMT_COUNT(sampling_keys)));
    copy_key(&w, w.config, (renaming){"general.sampling.penalty_repeat", "repetition_penalty"});
    refuse_variants(&w);
    return w.status;
}

ramet_status rmt_read_gguf_config(rmt_package *package, ramet_error *err) {
    rmt_gguf_model model;
    ramet_status status = rmt_gguf_model_open(package, &model, err);
    if (status == RAMET_OK) {
        status = write_config(&model, &package->config, err);
        status = rmt_within(err, status, "%s", package->path);
    }
    rmt_gguf_model_close(&model);
    return status;
}
