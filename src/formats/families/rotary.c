/* How fast each pair of a head's features turns with the position.
 *
 * An error in a rate grows with the position, and a model was trained with the rates that PyTorch's f32 arithmetic gave
 * it. So each step here rounds where PyTorch does, which also divides a number by a tensor through the reciprocal. */
#include "base/math.h"
#include "formats/families/family.h"

#include <math.h>

typedef struct {
    rmt_builder *builder;
    const json_object *settings;
    double log_base;
    size_t pairs;
    float amplitude; /* Of the cosines and sines. */
} rotary;

/* transformers 5 moved settings from the config itself into the rotary ones. */
static double setting(const rotary *r, const char *key, double fallback) {
    return rmt_config_real(r->builder, rmt_json_get(r->settings, key) ? r->settings : r->builder->config, key,
                           fallback);
}

/* The context before it was stretched. Here the config itself has the last word. */
static size_t original_context(const rotary *r) {
    const char *key = "original_max_position_embeddings";
    const json_object *holder = rmt_json_get(r->builder->config, key) ? r->builder->config : r->settings;
    return rmt_config_count(r->builder, holder, key, RMT_MAX_CONTEXT, r->builder->package->context);
}

static double stretch(const rotary *r) {
    double by_context = (double)r->builder->package->context / (double)original_context(r);
    return rmt_config_real(r->builder, r->settings, "factor", by_context);
}

/* How many positions pair i takes to turn by a radian, before any scaling. */
static float slowness(const rotary *r, size_t i) {
    return (float)rmt_exp(r->log_base * ((float)(2 * i) / (float)(2 * r->pairs)));
}

/* Each fills the rates, and may set the amplitude. */
typedef void rate_rule(rotary *r, float *rates);

static void plain_rates(rotary *r, float *rates) {
    for (size_t i = 0; i < r->pairs; i++) rates[i] = 1 / slowness(r, i);
}

static void linear_rates(rotary *r, float *rates) {
    float factor = (float)rmt_config_real(r->builder, r->settings, "factor", 0);
    for (size_t i = 0; i < r->pairs; i++) rates[i] = 1 / slowness(r, i) / factor;
}

/* Long waves are stretched, short ones are kept, and those between are blended. */
static void llama3_rates(rotary *r, float *rates) {
    float factor = (float)rmt_config_real(r->builder, r->settings, "factor", 0);
    double low = setting(r, "low_freq_factor", 0), high = setting(r, "high_freq_factor", 0);
    double trained = (double)original_context(r);
    plain_rates(r, rates);
    for (size_t i = 0; i < r->pairs; i++) {
        float wavelength = 1 / rates[i] * (float)(2 * M_PI);
        if (wavelength > (float)(trained / low)) rates[i] /= factor;
        else if (wavelength >= (float)(trained / high)) {
            float kept = (1 / wavelength * (float)trained - (float)low) / (float)(high - low);
            rates[i] = (1 - kept) * rates[i] / factor + kept * rates[i];
        }
    }
}

/* The pair, as a real number, that makes so many turns over the original context. */
static double pair_that_turns(const rotary *r, double turns) {
    return (double)r->pairs * rmt_log((double)original_context(r) / (turns * 2 * M_PI)) / r->log_base;
}

static double yarn_amplitude(const rotary *r, double factor) {
    double growth = factor > 1 ? 0.1 * rmt_log(factor) : 0;
    double own = json_object_get_double(rmt_json_get(r->settings, "mscale"));
    double all = json_object_get_double(rmt_json_get(r->settings, "mscale_all_dim"));
    return own != 0 && all != 0 ? (1 + own * growth) / (1 + all * growth) : 1 + growth;
}

/* As Llama 3, but the blend is even in the index of the pair. */
static void yarn_rates(rotary *r, float *rates) {
    double factor = stretch(r);
    double first = pair_that_turns(r, setting(r, "beta_fast", 32)),
           last = pair_that_turns(r, setting(r, "beta_slow", 1));
    if (rmt_config_flag(r->builder, r->settings, "truncate", true)) first = floor(first), last = ceil(last);
    first = fmax(first, 0);
    last = fmin(last, (double)(2 * r->pairs - 1));
    float span = (float)(first == last ? 0.001 : last - first);
    for (size_t i = 0; i < r->pairs; i++) {
        float kept = 1 - fminf(fmaxf(((float)i - (float)first) / span, 0), 1);
        rates[i] = 1 / ((float)factor * slowness(r, i)) * (1 - kept) + 1 / slowness(r, i) * kept;
    }
    r->amplitude = (float)setting(r, "attention_factor", yarn_amplitude(r, factor));
}

/* Each pair is slowed by its own factor from a list. */
static void listed_rates(const rotary *r, const char *key, float *rates) {
    json_object *list = rmt_json_get(r->settings, key);
    if (!json_object_is_type(list, json_type_array) || json_object_array_length(list) != r->pairs)
        rmt_config_fail(r->builder, RAMET_ERR_FORMAT, "\"%s\" is not a list of %zu numbers", key, r->pairs);
    for (size_t i = 0; i < r->pairs && rmt_builder_ok(r->builder); i++)
        rates[i] = 1 / ((float)json_object_get_double(json_object_array_get_idx(list, i)) * slowness(r, i));
}

/* What converters make of any rule that leaves the amplitude alone. */
static void divided_rates(rotary *r, float *rates) { listed_rates(r, "factors", rates); }

static void short_rates(rotary *r, float *rates) { listed_rates(r, "short_factor", rates); }

static void long_rates(rotary *r, float *rates) {
    double factor = stretch(r), growth = factor > 1 ? rmt_log(factor) / rmt_log((double)original_context(r)) : 0;
    r->amplitude = (float)setting(r, "attention_factor", sqrt(1 + growth));
    listed_rates(r, "long_factor", rates);
}

static rmt_node *rates_by(rotary *r, rate_rule *rule) {
    float *rates = NULL;
    rmt_node *vector = rmt_part_vector(r->builder, r->pairs, &rates);
    if (!vector) return NULL;
    rule(r, rates);
    for (size_t i = 0; i < r->pairs; i++) /* Keeps every angle within the reach of rmt_sin; a NaN fails too. */
        if (!(rates[i] >= 0 && rates[i] <= 64))
            rmt_config_fail(r->builder, RAMET_ERR_FORMAT, "the rope settings give a rate that is not from 0 to 64");
    return vector;
}

static rmt_node *longrope_rates(rotary *r) {
    rmt_node *is_long = rmt_part_input(r->builder, RMT_INPUT_IS_LONG);
    rmt_node *when_short = rates_by(r, short_rates), *when_long = rates_by(r, long_rates);
    size_t long_after = original_context(r);
    return rmt_emit(r->builder->graph, RMT_OP_BY_LENGTH, .inputs = {is_long, when_short, when_long},
                    .attributes.long_after = long_after);
}

static rmt_node *emit_rates(rotary *r) {
    static const struct {
        const char *type;
        rate_rule *rule;
    } rules[] = {{"default", plain_rates},
                 {"linear", linear_rates},
                 {"llama3", llama3_rates},
                 {"yarn", yarn_rates},
                 {"divided", divided_rates}};
    json_object *given = rmt_json_get(r->settings, rmt_json_get(r->settings, "rope_type") ? "rope_type" : "type");
    const char *type = given ? json_object_get_string(given) : "default";
    bool has_older_name =
        strcmp(type, "su") == 0 || (strcmp(type, "yarn") == 0 && rmt_json_get(r->settings, "long_factor"));
    if (has_older_name || strcmp(type, "longrope") == 0) return longrope_rates(r);
    for (size_t i = 0; i < RMT_COUNT(rules); i++)
        if (strcmp(type, rules[i].type) == 0) return rates_by(r, rules[i].rule);
    rmt_config_fail(r->builder, RAMET_ERR_UNSUPPORTED, "rope type '%.60s' is not supported", type);
    return NULL;
}

/* `base_key` names the base in the config itself, for settings that have none. */
static rmt_angles emit_angles(rmt_builder *builder, const json_object *settings, const char *base_key,
                              size_t head_size) {
    if (settings && !json_object_is_type(settings, json_type_object))
        rmt_config_fail(builder, RAMET_ERR_FORMAT, "the rope settings are not an object");
    rotary r = {builder, settings, .amplitude = 1};
    r.log_base = rmt_log((float)setting(&r, rmt_json_get(settings, "rope_theta") ? "rope_theta" : base_key, 10000));
    double turned = floor((double)head_size * setting(&r, "partial_rotary_factor", 1));
    if (turned > (double)head_size || turned == 0 || (size_t)turned % 2)
        rmt_config_fail(builder, RAMET_ERR_FORMAT, "rope cannot turn %.0f of a head's %zu features in pairs", turned,
                        head_size);
    r.pairs = rmt_builder_ok(builder) ? (size_t)turned / 2 : 1;

    rmt_node *rates = emit_rates(&r), *positions = rmt_part_input(builder, RMT_INPUT_POSITIONS), *waves[2];
    for (size_t i = 0; i < 2; i++) {
        waves[i] =
            rmt_emit(builder->graph, RMT_OP_SINUSOID, .inputs = {positions, rates}, .attributes.is_sine = i == 1);
        waves[i] = rmt_part_scale(builder, waves[i], r.amplitude);
    }
    return (rmt_angles){waves[0], waves[1]};
}

/* Settings are for all layers, or under the type of those that they are for. Before transformers 5 there were only the
 * former, and "rope_local_base_freq" gave the layers with a window plain rates of their own. */
void rmt_part_angles(rmt_builder *builder, size_t head_size, rmt_angles *window, rmt_angles *full) {
    const json_object *config = builder->config;
    const json_object *all =
        rmt_json_get(config, rmt_json_get(config, "rope_scaling") ? "rope_scaling" : "rope_parameters");
    const json_object *for_full = rmt_json_get(all, "full_attention"),
                      *for_window = rmt_json_get(all, "sliding_attention");
    const char *local = rmt_json_get(config, "rope_local_base_freq") ? "rope_local_base_freq" : NULL;
    fenv_t modes = rmt_float_modes_enter();
    *window = *full = emit_angles(builder, for_full || for_window ? for_full : all, "rope_theta", head_size);
    if (for_window || local) *window = emit_angles(builder, for_window, local ? local : "rope_theta", head_size);
    rmt_float_modes_leave(&modes);
}
