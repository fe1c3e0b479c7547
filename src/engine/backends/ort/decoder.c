#include "engine/backends/ort/decoder.h"

#include <stdio.h>

enum { MAX_DIMENSION = 1 << 24, MAX_STATE_ELEMENTS = 1 << 28, MAX_NAME = 256 };

typedef struct {
    rmt_ort_ports inputs, outputs;
    const json_object *input_names, *output_names; /* From genai_config.json; NULL in a plain folder. */
    size_t kv_heads, head_size;                    /* For graphs that leave them open; 0 if no config tells. */
    ramet_error *err;
} reader;

/* ---- Names ---- */

static const rmt_ort_port *find_named(const rmt_ort_ports *ports, const json_object *names, const char *usual) {
    const char *name = rmt_json_text(names, usual);
    return rmt_ort_ports_find(ports, name ? name : usual);
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* If `name` is pattern `from` with a number for its %d, writes pattern `to` with that number. */
static bool rename_layer(const char *name, const char *from, const char *to, char out[MAX_NAME]) {
    const char *from_hole = from ? strstr(from, "%d") : NULL, *to_hole = to ? strstr(to, "%d") : NULL;
    if (!from_hole || !to_hole || strncmp(name, from, (size_t)(from_hole - from)) != 0) return false;
    const char *number = name + (from_hole - from);
    size_t digits = strspn(number, "0123456789");
    return digits && strcmp(number + digits, from_hole + 2) == 0 &&
           snprintf(out, MAX_NAME, "%.*s%.*s%s", (int)(to_hole - to), to, (int)digits, number, to_hole + 2) < MAX_NAME;
}

/* The output that continues the input `past`, by the config's patterns or else by custom. NULL if there is none. */
static const rmt_ort_port *find_present(const reader *r, const char *past) {
    static const char *const patterns[][2] = {
        {"past_key_names", "present_key_names"},   {"past_value_names", "present_value_names"},
        {"past_conv_names", "present_conv_names"}, {"past_recurrent_names", "present_recurrent_names"},
        {"past_names", "present_names"},
    };
    char name[MAX_NAME];
    for (size_t i = 0; i < RMT_COUNT(patterns); i++)
        if (rename_layer(past, rmt_json_text(r->input_names, patterns[i][0]),
                         rmt_json_text(r->output_names, patterns[i][1]), name))
            return rmt_ort_ports_find(&r->outputs, name);
    const char *rest = after(past, "past_key_values");
    if (!rest) rest = after(past, "past");
    if (!rest || snprintf(name, sizeof name, "present%s", rest) >= MAX_NAME) return NULL;
    return rmt_ort_ports_find(&r->outputs, name);
}

/* ---- Types and shapes ---- */

static ramet_status read_float_type(const reader *r, const rmt_ort_port *port, rmt_dtype *dtype) {
    if (port->type == RMT_ORT_F32) *dtype = RMT_F32;
    else if (port->type == RMT_ORT_F16) *dtype = RMT_F16;
    else if (port->type == RMT_ORT_BF16) *dtype = RMT_BF16;
    else return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "'%s' is not a tensor of f32, f16 or bf16", port->name);
    return RAMET_OK;
}

/* Settles every axis but a cache's rows. The first open one is the batch, which is 1. */
static ramet_status read_state_shape(const reader *r, rmt_ort_state *state) {
    size_t rank = state->past.rank, elements = 1;
    int64_t *shape = state->past.shape;
    state->is_cache = rank >= 3 && shape[rank - 2] < 0;
    if (state->is_cache && rank == 4 && shape[1] < 0 && r->kv_heads) shape[1] = (int64_t)r->kv_heads;
    if (state->is_cache && shape[rank - 1] < 0 && r->head_size) shape[rank - 1] = (int64_t)r->head_size;
    for (size_t axis = 0, batch_axis = SIZE_MAX; axis < rank; axis++) {
        if (state->is_cache && axis == rank - 2) continue;
        if (shape[axis] < 0 && batch_axis == SIZE_MAX) shape[batch_axis = axis] = 1;
        if (shape[axis] <= 0)
            return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED,
                            "neither the graph nor a config gives the size of axis %zu of '%s'", axis,
                            state->past.name);
        if (!rmt_mul(elements, (size_t)shape[axis], &elements) || elements > MAX_STATE_ELEMENTS)
            return rmt_fail(r->err, RAMET_ERR_LIMIT, "'%s' has more than %d elements for one token", state->past.name,
                            MAX_STATE_ELEMENTS);
    }
    state->width = state->is_cache ? (size_t)shape[rank - 1] : elements;
    state->heads = elements / state->width;
    return RAMET_OK;
}

/* ---- Ports ---- */

static ramet_status read_roles(const reader *r, rmt_ort_decoder *decoder) {
    static const char *const names[RMT_ORT_ROLES] = {
        [RMT_ORT_TOKENS] = "input_ids",
        [RMT_ORT_MASK] = "attention_mask",
        [RMT_ORT_POSITIONS] = "position_ids",
        [RMT_ORT_CACHE_BRANCH] = "use_cache_branch",
    };
    for (size_t role = 0; role < RMT_ORT_ROLES; role++) {
        const rmt_ort_port *port = decoder->inputs[role] = find_named(&r->inputs, r->input_names, names[role]);
        if (port && port->type != RMT_ORT_I64 && port->type != RMT_ORT_I32 &&
            (port->type != RMT_ORT_BOOL || role == RMT_ORT_TOKENS || role == RMT_ORT_POSITIONS))
            return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "'%s' is not a tensor of int64 or int32", port->name);
    }
    if (decoder->inputs[RMT_ORT_TOKENS]) return RAMET_OK;
    return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "not a decoder: the graph has no input for input_ids");
}

static ramet_status read_logits(const reader *r, rmt_ort_decoder *decoder) {
    const rmt_ort_port *port = decoder->logits = find_named(&r->outputs, r->output_names, "logits");
    if (!port || port->rank != 3)
        return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED,
                        "not a decoder: the graph has no output for logits of [batch, tokens, vocabulary]");
    decoder->last_logits_only = port->shape[1] == 1;
    if (port->shape[2] >= 0) decoder->vocabulary = (size_t)port->shape[2];
    if (!decoder->vocabulary || decoder->vocabulary > MAX_DIMENSION)
        return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED,
                        "neither the graph nor a config gives a vocabulary of 1 to %d tokens", MAX_DIMENSION);
    return read_float_type(r, port, &decoder->logits_dtype);
}

static ramet_status read_hidden(const reader *r, const rmt_taps *taps, rmt_ort_decoder *decoder) {
    if (taps->kind == RMT_TAP_NONE) return RAMET_OK;
    bool is_last = taps->kind == RMT_TAP_LAST;
    const char *name = is_last ? "hidden_states" : "aux_hidden_states";
    const rmt_ort_port *port = decoder->hidden = find_named(&r->outputs, r->output_names, name);
    if (!port || port->rank != 3 || port->shape[2] <= 0 || port->shape[2] > MAX_DIMENSION ||
        port->type != decoder->logits->type)
        return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED,
                        "the draft head needs the output %s: export the model with %s, or use the native backend", name,
                        is_last ? "include_hidden_states" : "aux_hidden_state_layers");
    decoder->hidden_width = (size_t)port->shape[2];
    return RAMET_OK;
}

static bool has_role(const rmt_ort_decoder *decoder, const rmt_ort_port *port) {
    for (size_t role = 0; role < RMT_ORT_ROLES; role++)
        if (decoder->inputs[role] == port) return true;
    return false;
}

/* Every input that has no role must be state. */
static ramet_status read_states(const reader *r, rmt_ort_decoder *decoder) {
    decoder->only_caches = true;
    for (const rmt_ort_port *port = r->inputs.items; port < r->inputs.items + r->inputs.count; port++) {
        if (has_role(decoder, port)) continue;
        const rmt_ort_port *present = find_present(r, port->name);
        if (!present)
            return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED,
                            "cannot feed the input '%s': it is not the tokens, the mask, the positions, or a past "
                            "with a present output",
                            port->name);
        rmt_ort_state *state = &decoder->states[decoder->state_count++];
        *state = (rmt_ort_state){.past = *port, .present = present->name};
        RMT_TRY(read_float_type(r, port, &state->dtype));
        RMT_TRY(read_state_shape(r, state));
        decoder->only_caches &= state->is_cache;
    }
    if (decoder->state_count) return RAMET_OK;
    return rmt_fail(r->err, RAMET_ERR_UNSUPPORTED, "the graph takes no past; export the model with its KV cache");
}

/* ---- Configs ---- */

static ramet_status read_sizes(reader *r, const json_object *model, const json_object *layers,
                               const char *head_size_key, rmt_ort_decoder *decoder) {
    RMT_TRY(rmt_json_size(model, "vocab_size", MAX_DIMENSION, &decoder->vocabulary, r->err));
    RMT_TRY(rmt_json_size(layers, "num_hidden_layers", MAX_DIMENSION, &decoder->layers, r->err));
    RMT_TRY(rmt_json_size(layers, "num_key_value_heads", MAX_DIMENSION, &r->kv_heads, r->err));
    return rmt_json_size(layers, head_size_key, MAX_DIMENSION, &r->head_size, r->err);
}

static ramet_status read_config(reader *r, const rmt_package *package, rmt_ort_decoder *decoder) {
    if (!package->genai_config) return read_sizes(r, package->config, package->config, "head_dim", decoder);
    const json_object *model = rmt_json_get(package->genai_config, "model"), *layers = rmt_json_get(model, "decoder");
    r->input_names = rmt_json_get(layers, "inputs");
    r->output_names = rmt_json_get(layers, "outputs");
    RMT_TRY(read_sizes(r, model, layers, "head_size", decoder));
    return rmt_json_flag(rmt_json_get(package->genai_config, "search"), "past_present_share_buffer",
                         &decoder->shares_buffer, r->err);
}

ramet_status rmt_ort_decoder_read(const rmt_ort *ort, const rmt_package *package, const rmt_taps *taps,
                                  rmt_arena *arena, rmt_ort_decoder *decoder, ramet_error *err) {
    reader r = {.err = err};
    ramet_status status = read_config(&r, package, decoder);
    RMT_TRY(rmt_within(err, status, "its %s", package->genai_config ? "genai_config.json" : "config.json"));
    RMT_TRY(rmt_ort_ports_read(ort, arena, &r.inputs, &r.outputs, err));
    decoder->states = rmt_arena_alloc(arena, r.inputs.count, sizeof *decoder->states);
    if (!decoder->states) return rmt_fail_memory(err);
    RMT_TRY(read_roles(&r, decoder));
    RMT_TRY(read_logits(&r, decoder));
    RMT_TRY(read_hidden(&r, taps, decoder));
    RMT_TRY(read_states(&r, decoder));
    if (!decoder->layers) decoder->layers = rmt_div_up(decoder->state_count, 2);
    return RAMET_OK;
}
