/* The defaults and the ranges of the options of a turn. */
#include "engine/sampler.h"

#include "base/memory.h"

#include <float.h>
#include <inttypes.h>

enum { MOST_LOGPROBS = 100 };

static ramet_status resolve_reals(ramet_generate_options *options, const ramet_model_info *model, ramet_error *err) {
    const struct {
        const char *name;
        float *value, fallback, least, most;
        const char *range;
    } reals[] = {
        {"temperature", &options->temperature, model->temperature, 0, FLT_MAX, "finite, and 0 or more"},
        {"top_p", &options->top_p, model->top_p, 0, 1, "from 0 to 1"},
        {"min_p", &options->min_p, model->min_p, 0, 1, "from 0 to 1"},
        {"typical_p", &options->typical_p, model->typical_p, FLT_MIN, 1, "above 0, and 1 at most"},
        {"repetition_penalty", &options->repetition_penalty, model->repetition_penalty, FLT_MIN, FLT_MAX,
         "finite, and above 0"},
        {"frequency_penalty", &options->frequency_penalty, 0, -2, 2, "from -2 to 2"},
        {"presence_penalty", &options->presence_penalty, 0, -2, 2, "from -2 to 2"},
    };
    for (size_t i = 0; i < RMT_COUNT(reals); i++) {
        bool unset = isnan(*reals[i].value);
        float value = unset ? reals[i].fallback : *reals[i].value;
        if (!(value >= reals[i].least && value <= reals[i].most))
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "%s%s is %g; it must be %s", unset ? "the model's default " : "",
                            reals[i].name, value, reals[i].range);
        *reals[i].value = value;
    }
    return RAMET_OK;
}

static ramet_status check_count(const char *name, int64_t value, ramet_error *err) {
    if (value >= 0 || value == RAMET_UNSET) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "%s is %" PRId64 "; it must be 0 or more", name, value);
}

static ramet_status resolve_integers(ramet_generate_options *options, const ramet_model_info *model, ramet_error *err) {
    if (options->top_k == RAMET_UNSET) options->top_k = model->top_k;
    /* 53 bits, so that it comes back unchanged from a client that reads JSON numbers as doubles. */
    if (options->seed == RAMET_UNSET) options->seed = (int64_t)(rmt_entropy() >> 11);
    RMT_TRY(check_count("top_k", options->top_k, err));
    RMT_TRY(check_count("seed", options->seed, err));
    RMT_TRY(check_count("max_tokens", options->max_tokens, err));
    int most = (int)rmt_min(MOST_LOGPROBS, model->vocabulary);
    if (options->logprobs < RAMET_UNSET || options->logprobs > most)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "logprobs is %d; it must be from 0 to %d", options->logprobs, most);
    if (options->flags & RAMET_GENERATE_SCORE_PROMPT && options->logprobs == RAMET_UNSET) options->logprobs = 0;
    return RAMET_OK;
}

static ramet_status check_bias(const ramet_generate_options *options, size_t vocabulary, ramet_error *err) {
    if (options->logit_bias_count > 0) RMT_REQUIRE(options->logit_bias, err);
    for (size_t i = 0; i < options->logit_bias_count; i++) {
        ramet_token_value bias = options->logit_bias[i];
        if (bias.token < 0 || (size_t)bias.token >= vocabulary)
            return rmt_fail(err, RAMET_ERR_RANGE, "logit_bias names token %d; the vocabulary has %zu", bias.token,
                            vocabulary);
        if (!(bias.value < INFINITY))
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "logit_bias for token %d is %g; it must be finite, or -infinity",
                            bias.token, bias.value);
    }
    return RAMET_OK;
}

static ramet_status check_stops(const ramet_generate_options *options, ramet_error *err) {
    if (options->stop_count > 0) RMT_REQUIRE(options->stop, err);
    for (size_t i = 0; i < options->stop_count; i++)
        if (!options->stop[i] || !options->stop[i][0])
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "stop string %zu is empty", i);
    return RAMET_OK;
}

ramet_status rmt_sampling_resolve(ramet_generate_options *options, const ramet_model_info *model, ramet_error *err) {
    enum { TURN = RAMET_GENERATE_IGNORE_END | RAMET_GENERATE_SCORE_PROMPT | RAMET_GENERATE_ONE_CALL };
    RMT_TRY(rmt_flags_check(options->flags, TURN | RAMET_TEXT_ALLOW_CONTROL | RAMET_TEXT_CONTINUE, err));
    RMT_TRY(resolve_reals(options, model, err));
    RMT_TRY(resolve_integers(options, model, err));
    RMT_TRY(check_bias(options, model->vocabulary, err));
    return check_stops(options, err);
}
