#include "engine/speculation/proposer.h"

/* A draft's errors cost only time, so that of a quantised model is quantised too. */
static const char *draft_weights(const ramet_model *model, const ramet_model_options *options) {
    if (strcmp(options->weights, "stored") != 0) return options->weights;
    return model->facts.weight_type[0] == 'q' ? "q8" : "stored";
}

static ramet_status open_draft_model(ramet_model *model, const rmt_package *package, const ramet_model_options *options,
                                     ramet_error *err) {
    ramet_model_options own = *options;
    own.draft = NULL;
    own.context = 0;
    own.weights = draft_weights(model, options);
    if (package->format != RMT_FORMAT_ONNX) own.backend = own.provider = NULL;
    RMT_TRY(ramet_model_open(package->path, &own, &model->draft.model, err));
    const ramet_model *draft = model->draft.model;
    if (!rmt_model_speaks(model, draft->tokenizer) || draft->facts.embedding_width)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s is not a decoder with the model's vocabulary", package->path);
    model->draft.proposer = &rmt_model_proposer;
    return RAMET_OK;
}

ramet_status rmt_open_with_draft(ramet_model *model, rmt_package *package, const ramet_model_options *options,
                                 ramet_error *err) {
    const char *name = options->draft;
    if (name && strcmp(name, "lookup") == 0) model->draft.proposer = &rmt_lookup_proposer;
    if (!name || model->draft.proposer)
        return model->backend->open(package, options, &model->weights, &model->facts, err);

    rmt_package draft;
    ramet_status status = rmt_package_open(name, model->backend->prefers, &draft, err);
    status = rmt_within(err, status, "the draft");
    if (status == RAMET_OK) status = model->backend->open(package, options, &model->weights, &model->facts, err);
    if (status == RAMET_OK) status = open_draft_model(model, &draft, options, err);
    rmt_package_close(&draft);
    return status;
}

void rmt_draft_close(rmt_draft *draft) { ramet_model_close(draft->model); }
