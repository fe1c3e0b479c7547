#include "base/math.h"
#include "engine/speculation/head.h"
#include "engine/speculation/proposer.h"
#include "formats/allowance.h"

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

/* ---- Heads ---- */

/* Gives the head its place in the model's pages. */
static ramet_status lodge_head(ramet_model *model, const rmt_package *package, ramet_error *err) {
    const rmt_head *head = model->draft.head;
    const rmt_program *program = &head->program;
    rmt_backend_facts *facts = &model->facts;
    if (program->layout.window.heads || program->layout.state_bytes)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: a draft head's layers must attend to everything",
                        package->path);
    if (facts->layout.hidden_width != head->shape.tapped_width)
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: it reads hidden rows of %zu, but the model gives %zu",
                        package->path, head->shape.tapped_width, facts->layout.hidden_width);
    facts->layout.head = program->layout.full;
    facts->identity ^= program->identity;
    facts->weight_bytes += program->weight_bytes;

    model->draft.proposer = &rmt_head_proposer;
    return RAMET_OK;
}

/* The model's graph is read a second time, since compiling has replaced the constants that a head may share. */
static ramet_status open_head(ramet_model *model, rmt_package *own, rmt_package *package, const rmt_taps *taps,
                              const ramet_model_options *options, ramet_error *err) {
    rmt_head *head = model->draft.head = rmt_calloc(1, sizeof *head);
    if (!head) return rmt_fail_memory(err);
    rmt_graph plain = {.err = err};
    head->program.graph.err = err;
    rmt_compile_options how = {
        .bits = rmt_weight_bits(options->weights), .threads = options->threads, .donor = model->facts.program};
    fenv_t modes = rmt_float_modes_enter();
    ramet_status status = rmt_package_read_graph(own, &plain);
    if (status == RAMET_OK) status = rmt_taps_apply(taps, &plain);
    if (status == RAMET_OK) status = rmt_head_read(package, taps, &plain, &head->program.graph, &head->shape);
    how.most_bytes = rmt_allowance(rmt_mapped_bytes(own) + rmt_mapped_bytes(package));
    if (status == RAMET_OK) status = rmt_program_compile(&head->program, &how);
    rmt_float_modes_leave(&modes);
    rmt_graph_free(&plain);
    return status == RAMET_OK ? lodge_head(model, package, err) : status;
}

/* ---- Any of them ---- */

static ramet_status find_draft(const rmt_package *own, const char *name, rmt_format_kind prefer, rmt_package *draft,
                               rmt_taps *taps, ramet_error *err) {
    char *path = NULL;
    if (strcmp(name, "mtp") == 0) RMT_TRY(rmt_head_find_own(own, &path, err));
    ramet_status status = rmt_package_open(path ? path : name, prefer, draft, err);
    taps->kind = RMT_TAP_LAST;
    if (status == RAMET_OK && !path) status = rmt_taps_read(draft, taps, err);
    rmt_free(path);
    return rmt_within(err, status, "the draft");
}

ramet_status rmt_open_with_draft(ramet_model *model, rmt_package *package, const ramet_model_options *options,
                                 ramet_error *err) {
    const char *name = options->draft;
    if (name && strcmp(name, "lookup") == 0) model->draft.proposer = &rmt_lookup_proposer;
    bool has_weights = name && !model->draft.proposer;
    rmt_package draft = {0};
    rmt_taps taps = {.kind = RMT_TAP_NONE};
    ramet_status status =
        has_weights ? find_draft(package, name, model->backend->prefers, &draft, &taps, err) : RAMET_OK;
    if (status == RAMET_OK) status = model->backend->open(package, options, &taps, &model->weights, &model->facts, err);
    if (status == RAMET_OK && has_weights) {
        status = taps.kind == RMT_TAP_NONE ? open_draft_model(model, &draft, options, err)
                                           : open_head(model, package, &draft, &taps, options, err);
        status = rmt_within(err, status, "the draft");
    }
    rmt_package_close(&draft);
    return status;
}

void rmt_draft_close(rmt_draft *draft) {
    ramet_model_close(draft->model);
    if (draft->head) rmt_program_free(&draft->head->program);
    rmt_free(draft->head);
}
