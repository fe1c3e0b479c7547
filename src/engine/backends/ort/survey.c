#include "engine/backends/ort/survey.h"

#include "formats/allowance.h"
#include "formats/onnx/data.h"
#include "formats/onnx/files.h"

#include <xxhash.h>

enum { MAX_BRANCHES = 1 << 10 }; /* Each costs a pass over the nodes. */

typedef struct {
    rmt_package *package;
    rmt_onnx_model model;
    rmt_ort_survey *survey;
    ramet_error *err;
} surveyor;

/* ---- Windows ---- */

static ramet_status note_window(surveyor *s, const rmt_onnx_node *node) {
    const rmt_onnx_attribute *slides = rmt_onnx_find_attribute(node, "sliding_window_cache");
    const rmt_onnx_attribute *window = rmt_onnx_find_attribute(node, "local_window_size");
    if (!slides || !slides->integer || !window || window->integer <= 0) return RAMET_OK;
    if (window->integer > RMT_MAX_CONTEXT)
        return rmt_fail(s->err, RAMET_ERR_LIMIT, "a window is past the limit of %d tokens", RMT_MAX_CONTEXT);
    s->survey->window = rmt_max(s->survey->window, (size_t)window->integer);
    return RAMET_OK;
}

/* ---- Two rotary tables ---- */

/* The node before `user` that makes *name, seen through those that only pass a value on, which change *name. */
static const rmt_onnx_node *find_source(const surveyor *s, const rmt_onnx_node *user, const char **name) {
    for (const rmt_onnx_node *node = user; node != s->model.nodes;) {
        node--;
        if (!node->outputs.count || strcmp(node->outputs.items[0], *name) != 0) continue;
        if (!node->inputs.count ||
            !(rmt_onnx_is(node, "Cast") || rmt_onnx_is(node, "Identity") || rmt_onnx_is(node, "Squeeze")))
            return node;
        *name = node->inputs.items[0];
    }
    return NULL;
}

static const rmt_onnx_tensor *find_constant(const surveyor *s, const rmt_onnx_node *user, const char *name) {
    const rmt_onnx_node *source = find_source(s, user, &name);
    const rmt_onnx_attribute *value =
        source && rmt_onnx_is(source, "Constant") ? rmt_onnx_find_attribute(source, "value") : NULL;
    for (size_t i = 0; !source && i < s->model.initializer_count; i++)
        if (strcmp(s->model.initializers[i].name, name) == 0) return &s->model.initializers[i];
    return value ? value->tensor : NULL;
}

static ramet_status read_integer(surveyor *s, const rmt_onnx_tensor *tensor, int64_t *value) {
    rmt_arena decoded = {0};
    rmt_onnx_constant constant;
    ramet_status status = rmt_onnx_find_data(s->package, tensor, &decoded, &constant, s->err);
    if (status == RAMET_OK) memcpy(value, constant.data, sizeof *value);
    rmt_arena_free(&decoded);
    return status;
}

/* The tables are chosen by If(Greater(length, N)). A choice by any other order of sizes might also change old keys,
 * and as we could not tell when, the graph is refused. */
static ramet_status note_branch(surveyor *s, const rmt_onnx_node *branch) {
    const char *condition = branch->inputs.count ? branch->inputs.items[0] : "";
    const rmt_onnx_node *test = find_source(s, branch, &condition);
    if (!test || !(rmt_onnx_is(test, "Greater") || rmt_onnx_is(test, "GreaterOrEqual") || rmt_onnx_is(test, "Less") ||
                   rmt_onnx_is(test, "LessOrEqual")))
        return RAMET_OK;
    const rmt_onnx_tensor *bound =
        rmt_onnx_is(test, "Greater") && test->inputs.count == 2 ? find_constant(s, test, test->inputs.items[1]) : NULL;
    int64_t length = -1;
    if (bound && bound->type == RMT_ONNX_INT64 && bound->count == 1) RMT_TRY(read_integer(s, bound, &length));
    if (length == 0 || length == 1) return RAMET_OK; /* It asks whether there is a past, or more than one token. */
    if (length < 0 || (s->survey->rotary_switch && s->survey->rotary_switch != (size_t)length))
        return rmt_fail(s->err, RAMET_ERR_UNSUPPORTED,
                        "cannot tell at which length the If node '%.200s' changes its branch", branch->name);
    s->survey->rotary_switch = (size_t)length;
    return RAMET_OK;
}

/* A graph traced from PyTorch may choose with arithmetic, or inside a subgraph. It comes with its config.json. */
static ramet_status note_configured_switch(surveyor *s) {
    static const char key[] = "original_max_position_embeddings";
    const json_object *config = s->package->config, *rope = rmt_json_get(config, "rope_parameters");
    if (!rope) rope = rmt_json_get(config, "rope_scaling");
    if (s->survey->rotary_switch || !rmt_json_get(rope, "long_factor")) return RAMET_OK;
    return rmt_json_size(rmt_json_get(config, key) ? config : rope, key, RMT_MAX_CONTEXT, &s->survey->rotary_switch,
                         s->err);
}

/* ---- Files ---- */

static void hash_files(surveyor *s) {
    s->survey->bytes = rmt_mapped_bytes(s->package);
    for (size_t i = 0; i < s->package->files.count; i++) {
        const rmt_file *file = &s->package->files.items[i];
        s->survey->hash = XXH3_64bits_withSeed(file->data, file->size, s->survey->hash);
        rmt_file_release(file);
    }
}

static ramet_status walk(surveyor *s) {
    RMT_TRY(rmt_onnx_map_data(s->package, s->model.file, s->err));
    for (size_t i = 0, branches = 0; i < s->model.node_count; i++) {
        const rmt_onnx_node *node = &s->model.nodes[i];
        RMT_TRY(note_window(s, node));
        if (!rmt_onnx_is(node, "If")) continue;
        if (++branches > MAX_BRANCHES)
            return rmt_fail(s->err, RAMET_ERR_LIMIT, "the graph has more than %d If nodes", MAX_BRANCHES);
        RMT_TRY(note_branch(s, node));
    }
    hash_files(s);
    return note_configured_switch(s);
}

ramet_status rmt_ort_survey_read(rmt_package *package, rmt_ort_survey *survey, ramet_error *err) {
    surveyor s = {.package = package, .survey = survey, .err = err};
    rmt_proto file;
    *survey = (rmt_ort_survey){0};
    RMT_TRY(rmt_onnx_map_model(package, &file, err));
    ramet_status status = rmt_onnx_model_read(file, &s.model, err);
    if (status == RAMET_OK) status = walk(&s);
    rmt_onnx_model_free(&s.model);
    return rmt_within(err, status, "%s", package->path);
}
