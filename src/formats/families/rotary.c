/* How fast each pair of a head's features turns with the position.
 *
 * An error in a rate grows with the position, and a model was trained with the rates that PyTorch's f32 arithmetic gave
 * it. So each step here rounds where PyTorch does, which also divides a number by a tensor through the reciprocal. */
#include "base/math.h"
#include "formats/families/family.h"

typedef void scaling_rule(rmt_builder *builder, const json_object *settings, float *rates, size_t count);

static void scale_linear(rmt_builder *builder, const json_object *settings, float *rates, size_t count) {
    float factor = (float)rmt_config_real(builder, settings, "factor", 0);
    for (size_t i = 0; i < count; i++) rates[i] /= factor;
}

/* Long waves are stretched, short ones are kept, and those between are blended. */
static void scale_llama3(rmt_builder *builder, const json_object *settings, float *rates, size_t count) {
    const float turn = 6.283185307179586F;
    float factor = (float)rmt_config_real(builder, settings, "factor", 0);
    double low = rmt_config_real(builder, settings, "low_freq_factor", 0);
    double high = rmt_config_real(builder, settings, "high_freq_factor", 0);
    double trained =
        rmt_config_real(builder, settings, "original_max_position_embeddings", (double)builder->package->context);
    for (size_t i = 0; i < count; i++) {
        float wavelength = 1 / rates[i] * turn;
        if (wavelength > (float)(trained / low)) rates[i] /= factor;
        else if (wavelength >= (float)(trained / high)) {
            float kept = (1 / wavelength * (float)trained - (float)low) / (float)(high - low);
            rates[i] = (1 - kept) * rates[i] / factor + kept * rates[i];
        }
    }
}

static void scale(rmt_builder *builder, const json_object *settings, float *rates, size_t count) {
    static const struct {
        const char *type;
        scaling_rule *rule;
    } scalings[] = {{"linear", scale_linear}, {"llama3", scale_llama3}};
    json_object *given = rmt_json_get(settings, rmt_json_get(settings, "rope_type") ? "rope_type" : "type");
    const char *type = given ? json_object_get_string(given) : "default";
    size_t i = 0;
    while (i < RMT_COUNT(scalings) && strcmp(type, scalings[i].type) != 0) i++;
    if (i < RMT_COUNT(scalings)) scalings[i].rule(builder, settings, rates, count);
    else if (strcmp(type, "default") != 0)
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "rope type '%.60s' is not supported", type);
}

/* transformers 5 moved settings from the config itself into the rotary ones. */
static double setting(rmt_builder *builder, const json_object *settings, const char *key, double fallback) {
    return rmt_config_real(builder, rmt_json_get(settings, key) ? settings : builder->package->config, key, fallback);
}

static rmt_node *emit_rates(rmt_builder *builder, size_t head_size) {
    const json_object *config = builder->package->config;
    json_object *settings =
        rmt_json_get(config, rmt_json_get(config, "rope_scaling") ? "rope_scaling" : "rope_parameters");
    if (settings && !json_object_is_type(settings, json_type_object))
        rmt_config_fail(builder, RAMET_ERR_FORMAT, "the rope settings are not an object");
    if (setting(builder, settings, "partial_rotary_factor", 1) != 1)
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "partial_rotary_factor is not supported");
    if (head_size % 2) rmt_config_fail(builder, RAMET_ERR_FORMAT, "a head of %zu features has no pairs", head_size);
    double log_base = rmt_log((float)setting(builder, settings, "rope_theta", 10000));

    size_t count = head_size / 2;
    float *rates = rmt_arena_alloc(&builder->graph->arena, count, sizeof *rates);
    if (!rates) {
        rmt_config_fail(builder, RAMET_ERR_MEMORY, "out of memory for the rotary rates");
        return NULL;
    }
    for (size_t i = 0; i < count; i++) rates[i] = 1 / (float)rmt_exp(log_base * ((float)(2 * i) / (float)head_size));
    scale(builder, settings, rates, count);
    for (size_t i = 0; i < count; i++) /* Keeps every angle within the reach of rmt_sin; a NaN fails too. */
        if (!(rates[i] >= 0 && rates[i] <= 64))
            rmt_config_fail(builder, RAMET_ERR_FORMAT, "the rope settings give a rate that is not from 0 to 64");
    return rmt_emit(builder->graph, RMT_OP_CONSTANT,
                    .attributes.stored = {.rows = 1, .depth = count, .data = rates, .dtype = RMT_F32});
}

void rmt_part_rotary_angles(rmt_builder *builder, rmt_attention_part *part) {
    fenv_t modes = rmt_float_modes_enter();
    rmt_node *rates = emit_rates(builder, part->head_size);
    rmt_float_modes_leave(&modes);
    rmt_node *positions = rmt_emit(builder->graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    part->cos = rmt_emit(builder->graph, RMT_OP_SINUSOID, .inputs = {positions, rates});
    part->sin = rmt_emit(builder->graph, RMT_OP_SINUSOID, .inputs = {positions, rates}, .attributes.is_sine = true);
}
