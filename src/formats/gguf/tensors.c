/* A GGUF model's tensors under the names that transformers gives them, with the converter's changes undone. */
#include "formats/tensors.h"

#include "base/math.h"
#include "formats/gguf/model.h"
#include "formats/readers.h"

#include <stdio.h>
#include <stdlib.h>

/* Which rows of the file's tensor a module is. */
typedef enum { ALL, FIRST, LAST, NEXT_TO_LAST } share;

typedef enum {
    AS_IT_IS,
    ROTARY_ROWS,         /* The architecture may have reordered them. */
    NEGATED_EXPONENTIAL, /* It is -exp(w). */
    ALL_OF_QKV,          /* One matrix only if no rows are reordered. */
    GATE_AND_UP          /* One matrix only if the gate has no tensor of its own. */
} change;

/* Where a module has several rows, the first that the file has is the one. */
typedef struct {
    const char *ours, *theirs;
    share share;
    change change;
} renaming;

#define WHOLE(ours, theirs)                                                                                            \
    { ours, theirs, ALL, AS_IT_IS }

static const renaming outer_modules[] = {
    WHOLE("embed_tokens", "token_embd"),    WHOLE("wte", "token_embd"),   WHOLE("wpe", "position_embd"),
    WHOLE("norm", "output_norm"),           WHOLE("ln_f", "output_norm"), WHOLE("embedding_norm", "token_embd_norm"),
    WHOLE("embedding_norm", "output_norm"), WHOLE("lm_head", "output"),
};

static const renaming layer_modules[] = {
    WHOLE("input_layernorm", "attn_norm"),
    WHOLE("post_attention_layernorm", "post_attention_norm"),
    WHOLE("post_attention_layernorm", "ffn_norm"),
    WHOLE("pre_feedforward_layernorm", "ffn_norm"),
    WHOLE("post_feedforward_layernorm", "post_ffw_norm"),

    {"self_attn.q_proj", "attn_q", ALL, ROTARY_ROWS},
    {"self_attn.k_proj", "attn_k", ALL, ROTARY_ROWS},
    WHOLE("self_attn.v_proj", "attn_v"),
    {"self_attn.q_proj", "attn_qkv", FIRST, ROTARY_ROWS},
    {"self_attn.k_proj", "attn_qkv", NEXT_TO_LAST, ROTARY_ROWS},
    {"self_attn.v_proj", "attn_qkv", LAST, AS_IT_IS},
    {"self_attn.qkv_proj", "attn_qkv", ALL, ALL_OF_QKV},
    WHOLE("self_attn.o_proj", "attn_output"),
    WHOLE("self_attn.q_norm", "attn_q_norm"),
    WHOLE("self_attn.k_norm", "attn_k_norm"),
    WHOLE("self_attn.sinks", "attn_sinks.weight"),
    WHOLE("self_attn.sinks", "attn_sinks"),

    WHOLE("mlp.gate_proj", "ffn_gate"),
    WHOLE("mlp.up_proj", "ffn_up"),
    {"mlp.gate_up_proj", "ffn_up", ALL, GATE_AND_UP},
    WHOLE("mlp.down_proj", "ffn_down"),

    /* GPT-2 */
    WHOLE("ln_1", "attn_norm"),
    WHOLE("ln_2", "ffn_norm"),
    WHOLE("attn.c_attn", "attn_qkv"),
    WHOLE("attn.c_proj", "attn_output"),
    WHOLE("mlp.c_fc", "ffn_up"),
    WHOLE("mlp.c_proj", "ffn_down"),

    /* Routers, and the expert that every row takes */
    WHOLE("mlp.gate", "ffn_gate_inp"),
    WHOLE("mlp.router", "ffn_gate_inp"),
    WHOLE("block_sparse_moe.gate", "ffn_gate_inp"),
    WHOLE("block_sparse_moe.router.layer", "ffn_gate_inp"),
    WHOLE("mlp.shared_expert_gate", "ffn_gate_inp_shexp"),
    WHOLE("mlp.shared_expert.gate_proj", "ffn_gate_shexp"),
    WHOLE("mlp.shared_expert.up_proj", "ffn_up_shexp"),
    WHOLE("mlp.shared_expert.down_proj", "ffn_down_shexp"),

    /* LFM2 */
    WHOLE("operator_norm", "attn_norm"),
    WHOLE("ffn_norm", "ffn_norm"),
    WHOLE("self_attn.out_proj", "attn_output"),
    WHOLE("self_attn.q_layernorm", "attn_q_norm"),
    WHOLE("self_attn.k_layernorm", "attn_k_norm"),
    WHOLE("conv.conv", "shortconv.conv"),
    WHOLE("conv.in_proj", "shortconv.in_proj"),
    WHOLE("conv.out_proj", "shortconv.out_proj"),
    WHOLE("feed_forward.w1", "ffn_gate"),
    WHOLE("feed_forward.w3", "ffn_up"),
    WHOLE("feed_forward.w2", "ffn_down"),

    /* The gated delta rule */
    WHOLE("linear_attn.in_proj_qkv", "attn_qkv"),
    WHOLE("linear_attn.in_proj_z", "attn_gate"),
    WHOLE("linear_attn.in_proj_b", "ssm_beta"),
    WHOLE("linear_attn.in_proj_a", "ssm_alpha"),
    {"linear_attn.in_proj_qkv", "attn_qkv_gate", FIRST, AS_IT_IS},
    {"linear_attn.in_proj_z", "attn_qkv_gate", LAST, AS_IT_IS},
    {"linear_attn.in_proj_b", "ssm_beta_alpha", FIRST, AS_IT_IS},
    {"linear_attn.in_proj_a", "ssm_beta_alpha", LAST, AS_IT_IS},
    WHOLE("linear_attn.conv1d", "ssm_conv1d"),
    WHOLE("linear_attn.dt_bias", "ssm_dt.bias"),
    {"linear_attn.A_log", "ssm_a", ALL, NEGATED_EXPONENTIAL},
    WHOLE("linear_attn.norm", "ssm_norm"),
    WHOLE("linear_attn.out_proj", "ssm_out"),
};

/* The file stacks a layer's experts along its outermost axis. */
static const renaming expert_modules[] = {
    WHOLE("gate_proj", "ffn_gate_exps"),
    WHOLE("up_proj", "ffn_up_exps"),
    WHOLE("down_proj", "ffn_down_exps"),
    {"gate_proj", "ffn_gate_up_exps", FIRST, AS_IT_IS},
    {"up_proj", "ffn_gate_up_exps", LAST, AS_IT_IS},
};

typedef struct {
    rmt_tensors access;
    rmt_gguf_model model;
    const char *path;
    size_t paired_head; /* 0 if the converter left Q and K alone. */
    rmt_arena *arena;   /* For the vectors that have to be rewritten. */
} translation;

/* ---- Names ---- */

typedef struct {
    char name[128]; /* If `weights` is NULL, the first that was looked for. */
    rmt_gguf_weights *weights;
    const renaming *rule;
    bool is_expert;
    size_t expert;
} match;

static bool skip(const char **text, const char *prefix) {
    size_t size = strlen(prefix);
    return strncmp(*text, prefix, size) == 0 && (*text += size, true);
}

/* Skips "PREFIX12.". */
static bool skip_numbered(const char **text, const char *prefix, size_t *number) {
    if (!skip(text, prefix)) return false;
    char *end = NULL;
    *number = strtoul(*text, &end, 10);
    *text = end;
    return skip(text, ".");
}

static void try_each(match *found, const translation *t, const char *scope, const char *module, const renaming *rules,
                     size_t count) {
    for (const renaming *rule = rules; rule < rules + count && !found->weights; rule++) {
        const char *rest = module;
        if (!skip(&rest, rule->ours) || (*rest && strcmp(rest, ".weight") != 0 && strcmp(rest, ".bias") != 0)) continue;
        char name[sizeof found->name];
        snprintf(name, sizeof name, "%sffn_gate.weight", scope);
        if (rule->change == GATE_AND_UP && rmt_gguf_model_find(&t->model, name)) continue;
        if (rule->change == ALL_OF_QKV && t->paired_head) continue;
        snprintf(name, sizeof name, "%s%s%s", scope, rule->theirs, rest);
        found->weights = rmt_gguf_model_find(&t->model, name);
        if (found->weights || !found->rule) memcpy(found->name, name, sizeof name), found->rule = rule;
    }
}

static match look_up(const translation *t, const char *name) {
    match found = {0};
    size_t layer = 0;
    if (!skip(&name, "model.")) skip(&name, "transformer.");
    if (!skip_numbered(&name, "layers.", &layer) && !skip_numbered(&name, "h.", &layer)) {
        try_each(&found, t, "", name, outer_modules, RMT_COUNT(outer_modules));
        return found;
    }
    char scope[32];
    snprintf(scope, sizeof scope, "blk.%zu.", layer);
    found.is_expert = skip_numbered(&name, "mlp.experts.", &found.expert);
    if (found.is_expert) try_each(&found, t, scope, name, expert_modules, RMT_COUNT(expert_modules));
    else try_each(&found, t, scope, name, layer_modules, RMT_COUNT(layer_modules));
    return found;
}

static bool has(const rmt_tensors *tensors, const char *name) {
    return look_up((const translation *)tensors, name).weights != NULL;
}

/* ---- Values ---- */

/* A vector is taken as a matrix of depth 1 meanwhile, so that its items are rows like a matrix's. */
static ramet_status select_rows(const match *found, size_t rows, size_t depth, rmt_stored *out, ramet_error *err) {
    rmt_stored whole = found->weights->stored;
    const size_t *shape = found->weights->entry.shape, axis = rows ? 1 : 0;
    size_t wanted = rows ? rows : depth, each = shape[axis], stacked = found->is_expert ? shape[axis + 1] : 1;
    if (!rows && whole.bits) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "a vector must have a float type");
    if (!rows) whole.rows *= whole.depth, whole.depth = 1;
    share part = found->rule->share;
    size_t from_end = part == LAST ? wanted : part == NEXT_TO_LAST ? 2 * wanted : each;
    if (whole.depth != (rows ? depth : 1) || whole.rows != each * stacked || found->expert >= stacked ||
        (part == ALL ? wanted != each : rmt_max(wanted, from_end) > each))
        return rmt_fail(err, RAMET_ERR_FORMAT,
                        "its shape is [%zu, %zu, %zu], which does not fit the metadata's [%zu, %zu]", shape[2],
                        shape[1], shape[0], rmt_max(rows, 1), depth);
    *out = rmt_stored_rows(&whole, found->expert * each + each - from_end, wanted, 1);
    return RAMET_OK;
}

static ramet_status copy_vector(const translation *t, change changed, rmt_stored *column, ramet_error *err) {
    float *items = rmt_arena_alloc(t->arena, column->rows, sizeof *items);
    if (!items) return rmt_fail_memory(err);
    for (size_t i = 0; i < column->rows; i++) {
        items[i] = rmt_load_float(column->dtype, column->data, rmt_stored_row(column, i));
        if (changed != NEGATED_EXPONENTIAL) continue;
        if (!(items[i] < 0 && items[i] > -1e38F)) return rmt_fail(err, RAMET_ERR_FORMAT, "item %zu is not negative", i);
        items[i] = (float)rmt_log(-items[i]);
    }
    *column = (rmt_stored){.rows = 1, .depth = column->rows, .data = items, .dtype = RMT_F32};
    return RAMET_OK;
}

static ramet_status describe(const translation *t, const match *found, size_t rows, size_t depth, rmt_stored *out,
                             ramet_error *err) {
    RMT_TRY(select_rows(found, rows, depth, out, err));
    if (found->rule->change == ROTARY_ROWS && t->paired_head) {
        if (t->paired_head % 2 || out->rows % t->paired_head)
            return rmt_fail(err, RAMET_ERR_FORMAT, "its rows are not pairs in heads of %zu", t->paired_head);
        out->paired_head = (uint32_t)t->paired_head;
    }
    return rows ? RAMET_OK : copy_vector(t, found->rule->change, out, err);
}

static ramet_status get(const rmt_tensors *tensors, const char *name, size_t rows, size_t depth, rmt_stored *out,
                        ramet_error *err) {
    const translation *t = (const translation *)tensors;
    match found = look_up(t, name);
    if (!found.weights)
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: tensor '%s' is missing", t->path, found.rule ? found.name : name);
    found.weights->is_used = true;
    ramet_status status = describe(t, &found, rows, depth, out, err);
    return rmt_within(err, status, "%s: tensor '%s'", found.weights->path, found.name);
}

/* The metadata says little, so a tensor that is left over is often the only sign of a variant that we do not know.
 * Rotary factors went into the config, and layers past the last are a head that drafts. */
static ramet_status check_all_used(const translation *t, const json_object *config, ramet_error *err) {
    size_t layers = json_object_get_uint64(rmt_json_get(config, "num_hidden_layers"));
    for (size_t i = 0; i < t->model.tensors.count; i++) {
        const rmt_gguf_weights *weights = &t->model.tensors.items[i];
        if (weights->is_used) continue;
        char name[128];
        snprintf(name, sizeof name, "%.*s", RMT_GGUF_SHOWN(weights->entry.name));
        size_t layer = 0;
        if (strstr(name, "rope_f") || (skip_numbered(&(const char *){name}, "blk.", &layer) && layer >= layers))
            continue;
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: tensor '%s' has no place in a %s model", weights->path, name,
                        rmt_json_text(config, "model_type"));
    }
    return RAMET_OK;
}

static ramet_status build(translation *t, rmt_package *package, rmt_graph *graph) {
    const rmt_gguf_architecture *architecture = NULL;
    RMT_TRY(rmt_gguf_model_open(package, &t->model, graph->err));
    RMT_TRY(rmt_gguf_architecture_of(&t->model.metadata, &architecture, graph->err));
    if (architecture->pairs_rotary_rows)
        t->paired_head = json_object_get_uint64(rmt_json_get(package->config, "head_dim"));
    RMT_TRY(rmt_build_family(package, &t->access, graph));
    return check_all_used(t, package->config, graph->err);
}

ramet_status rmt_read_gguf(rmt_package *package, rmt_graph *graph) {
    translation t = {.access = {.has = has, .get = get, .gains_include_one = true, .conv1d_is_transposed = true},
                     .path = package->path,
                     .arena = &graph->arena};
    ramet_status status = build(&t, package, graph);
    rmt_gguf_model_close(&t.model);
    return status;
}
