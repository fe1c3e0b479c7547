#include "engine/backends/compile.h"

#include "base/math.h"
#include "engine/weight_cache/load.h"
#include "formats/allowance.h"

typedef struct {
    const rmt_package *package;
    const ramet_model_options *options;
} loading;

/* Dropping the source as it is packed means that the process never holds two copies of the weights. */
static bool release_source_and_report(void *user, double fraction) {
    const loading *load = user;
    for (size_t i = 0; i < load->package->files.count; i++) rmt_file_release(&load->package->files.items[i]);
    return !load->options->progress || load->options->progress(load->options->progress_user, fraction);
}

static ramet_status compile(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                            rmt_program *program, ramet_error *err) {
    rmt_compile_options how = {.bits = rmt_weight_bits(options->weights),
                               .threads = options->threads,
                               .progress = release_source_and_report,
                               .user = &(loading){package, options}};
    program->graph.err = err;
    RMT_TRY(rmt_package_read_graph(package, &program->graph));
    how.most_bytes = rmt_allowance(rmt_mapped_bytes(package));
    ramet_status status = rmt_taps_apply(taps, &program->graph);
    if (status == RAMET_OK) status = rmt_program_plan(program, &how);
    if (status == RAMET_OK) status = rmt_weights_load_cached(program, &how, package, options->weight_cache);
    return rmt_within(err, status, "%s", package->path);
}

ramet_status rmt_native_compile(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                                rmt_program *program, rmt_backend_facts *facts, ramet_error *err) {
    if (options->provider)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "provider '%s' needs the backend ort", options->provider);
    fenv_t modes = rmt_float_modes_enter();
    ramet_status status = compile(package, options, taps, program, err);
    rmt_float_modes_leave(&modes);
    RMT_TRY(status);
    *facts = (rmt_backend_facts){.vocabulary = program->vocabulary,
                                 .layers = program->layers,
                                 .embedding_width = program->is_encoder ? program->hidden_width : 0,
                                 .context = program->context,
                                 .parameters = program->parameters,
                                 .weight_bytes = program->weight_bytes,
                                 .weight_type = program->weight_type,
                                 .identity = program->identity,
                                 .layout = program->layout,
                                 .concurrent = true,
                                 .program = program};
    facts->layout.full.dtype = facts->layout.window.dtype = RMT_F16;
    if (taps->kind != RMT_TAP_NONE) facts->layout.hidden_width = program->hidden_width;
    return RAMET_OK;
}
