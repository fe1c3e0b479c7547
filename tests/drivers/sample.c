/* Draws from one row of logits many times, for tests/python/test_sampler.py.
 *
 *     sample NAME=VALUE... < LOGITS
 *
 * LOGITS are raw floats. The names are the sampling options, and `draws`; `past` and `turn`, which each add a token to
 * the history; and `bias=TOKEN:VALUE`. `vary` is 0, 1 or 2, to count through seeds, choices or positions. It prints the
 * tokens, then a line of `logprobs` likeliest tokens with their log-probabilities. */
#include "engine/sampler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM = 1 << 18 };
static float logits[ROOM];
static ramet_token history[ROOM];
static ramet_token_value bias[ROOM], top[ROOM];
static ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
static rmt_draw draw = {.options = &options, .history = history};
static long draws, vary;

static bool read_argument(char *name) {
    char *rest = strchr(name, '=');
    if (!rest) return false;
    *rest = 0;
    float value = strtof(rest + 1, &rest);
    if (strcmp(name, "temperature") == 0) options.temperature = value;
    else if (strcmp(name, "top_k") == 0) options.top_k = (int32_t)value;
    else if (strcmp(name, "top_p") == 0) options.top_p = value;
    else if (strcmp(name, "min_p") == 0) options.min_p = value;
    else if (strcmp(name, "typical_p") == 0) options.typical_p = value;
    else if (strcmp(name, "repetition_penalty") == 0) options.repetition_penalty = value;
    else if (strcmp(name, "frequency_penalty") == 0) options.frequency_penalty = value;
    else if (strcmp(name, "presence_penalty") == 0) options.presence_penalty = value;
    else if (strcmp(name, "logprobs") == 0) options.logprobs = (int32_t)value;
    else if (strcmp(name, "draws") == 0) draws = (long)value;
    else if (strcmp(name, "vary") == 0) vary = (long)value;
    else if (strcmp(name, "past") == 0 || strcmp(name, "turn") == 0) history[draw.length++] = (ramet_token)value;
    else if (strcmp(name, "bias") == 0)
        bias[options.logit_bias_count++] = (ramet_token_value){(ramet_token)value, strtof(rest + 1, NULL)};
    else return false;
    if (strcmp(name, "past") == 0) draw.turn_start = draw.length;
    return true;
}

static ramet_status print_draws(rmt_sampler *sampler, ramet_error *err) {
    for (long i = 0; i < draws; i++) {
        ramet_token token = 0;
        RMT_TRY(rmt_sample(sampler, &draw, logits, &token, err));
        printf("%d ", token);
        options.seed += vary == 0;
        draw.choice += vary == 1;
        draw.length += vary == 2;
    }
    printf("\n");
    rmt_score(sampler, logits, 0, top, (size_t)options.logprobs);
    for (int i = 0; i < options.logprobs; i++) printf("%d %.9g ", top[i].token, top[i].value);
    printf("\n");
    return RAMET_OK;
}

int main(int count, char **arguments) {
    options.seed = options.logprobs = 0;
    options.logit_bias = bias;
    for (int i = 1; i < count; i++)
        if (!read_argument(arguments[i])) return 2;
    ramet_model_info model = {.temperature = 1, .top_p = 1, .typical_p = 1, .repetition_penalty = 1};
    model.vocabulary = (uint32_t)fread(logits, sizeof *logits, ROOM, stdin);

    ramet_error err;
    rmt_isa isa = RMT_ISA_SCALAR;
    rmt_isa_choose(NULL, &isa, NULL);
    rmt_sampler *sampler = rmt_sampler_create(rmt_kernels_for(isa), model.vocabulary);
    if (!sampler) return 1;
    ramet_status status = rmt_sampling_resolve(&options, &model, &err);
    if (status == RAMET_OK) status = print_draws(sampler, &err);
    if (status != RAMET_OK) fprintf(stderr, "%s\n", err.message);
    rmt_sampler_free(sampler);
    return status != RAMET_OK;
}
