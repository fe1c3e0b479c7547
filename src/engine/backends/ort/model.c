#include "engine/backends/ort/model.h"

#include <xxhash.h>

/* Pages hold the state if it is nothing but caches of one shape, whose rows never change once they are written. The
 * caches then pair up as a page's keys and values; which of a pair is really the key is of no concern to anyone. */
static rmt_kv_format choose_page_format(const rmt_ort_model *model) {
    const rmt_ort_decoder *decoder = &model->decoder;
    const rmt_ort_state *first = decoder->states;
    bool fits = decoder->only_caches && !model->survey.rotary_switch && decoder->state_count % 2 == 0 &&
                first->width <= RMT_MAX_HEAD_SIZE;
    for (const rmt_ort_state *state = first; state < first + decoder->state_count; state++)
        fits &= state->dtype == first->dtype && state->heads == first->heads && state->width == first->width;
    return (rmt_kv_format){first->dtype, fits ? decoder->state_count / 2 * first->heads : 0, fits ? first->width : 0};
}

static uint64_t hash_text(const char *text, uint64_t seed) { return XXH3_64bits_withSeed(text, strlen(text), seed); }

static ramet_status report(const ramet_model_options *options, double fraction, ramet_error *err) {
    if (!options->progress || options->progress(options->progress_user, fraction)) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_CANCELLED, "loading was cancelled");
}

static ramet_status check_request(const rmt_package *package, const ramet_model_options *options, ramet_error *err) {
    if (package->format != RMT_FORMAT_ONNX)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "%s: the ort backend runs ONNX models only; use the native backend for this one",
                        package->path);
    if (strcmp(options->weights, "stored") != 0)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "the ort backend runs weights as they are stored; use the native backend for '%s'",
                        options->weights);
    return RAMET_OK;
}

ramet_status rmt_ort_model_open(rmt_ort_model *model, rmt_package *package, const ramet_model_options *options,
                                const rmt_taps *taps, rmt_backend_facts *facts, ramet_error *err) {
    const char *provider = options->provider && strcmp(options->provider, "cpu") != 0 ? options->provider : NULL;
    RMT_TRY(check_request(package, options, err));
    RMT_TRY(rmt_ort_open(&model->ort, err));
    RMT_TRY(rmt_ort_survey_read(package, &model->survey, err));
    RMT_TRY(report(options, 0.1, err)); /* The library does the rest in one call, and tells nothing meanwhile. */
    /* Each worker runs the graph on its own thread, and ONNX Runtime counts one of those in the size of its pool. */
    size_t threads = options->threads - rmt_min(options->threads, rmt_max(1, options->workers)) + 1;
    ramet_status status = rmt_ort_open_graph(&model->ort, package->path, provider, threads, err);
    if (status == RAMET_OK)
        status = rmt_ort_decoder_read(&model->ort, package, taps, &model->arena, &model->decoder, err);
    RMT_TRY(rmt_within(err, status, "%s", package->path));

    /* A sliding layer's present has the shape of its past, whatever the config says. */
    if (model->survey.window) model->decoder.shares_buffer = true;
    size_t context = options->context ? options->context : package->context;
    if (context && context <= model->survey.rotary_switch) model->survey.rotary_switch = 0;
    model->kv = choose_page_format(model);

    *facts = (rmt_backend_facts){
        .vocabulary = model->decoder.vocabulary,
        .layers = model->decoder.layers,
        .weight_bytes = model->survey.bytes,
        .weight_type = "stored",
        .identity = hash_text(model->ort.version, hash_text(provider ? provider : "cpu", model->survey.hash)),
        .layout = {.full = model->kv, .hidden_width = model->decoder.hidden_width},
        .worker_keeps_state = !model->kv.heads,
        .kv_type_is_fixed = true,
        .concurrent = !provider,
    };
    return report(options, 1, err);
}

void rmt_ort_model_close(rmt_ort_model *model) {
    rmt_ort_close(&model->ort);
    rmt_arena_free(&model->arena);
}
