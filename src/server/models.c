#include "models.h"

#include "json.h"

#include <stdlib.h>
#include <unistd.h>

/* A Hugging Face name is kept. Of a path only the last part is, since clients have no business with the rest. */
static char *default_name(const char *model) {
    if (access(model, F_OK) != 0) return format("%s", model);
    SCOPED(heap) char *path = format("%s", model);
    for (size_t size = strlen(path); size > 1 && path[size - 1] == '/';) path[--size] = '\0';
    return format("%s", basename(path));
}

static ramet_status name_models(const command_line *line, model_list *models, ramet_error *err) {
    const word_list *aliases = &line->serve.aliases;
    if (aliases->count && aliases->count != models->count)
        return fail(err, RAMET_ERR_ARGUMENT, "give one --alias for each model: there are %zu, for %zu", aliases->count,
                    models->count);
    for (size_t i = 0; i < models->count; i++) {
        char *name = aliases->count ? format("%s", aliases->items[i]) : default_name(line->operands.items[i]);
        models->items[i].name = name;
        if (!is_utf8(name, strlen(name)))
            return fail(err, RAMET_ERR_ARGUMENT, "the name '%s' is not UTF-8; give another with --alias", name);
        for (size_t k = 0; k < i; k++)
            if (strcmp(models->items[k].name, name) == 0)
                return fail(err, RAMET_ERR_ARGUMENT, "two models are called '%s'; name them with --alias", name);
    }
    return RAMET_OK;
}

/* Adds NAME=PATH, as an adapter of the first model that generates. */
static ramet_status add_adapter(model_list *models, const char *word, ramet_error *err) {
    size_t size = strcspn(word, "=");
    if (!size || !word[size] || !is_utf8(word, size))
        return fail(err, RAMET_ERR_ARGUMENT, "--adapter '%s' is not NAME=PATH with a name in UTF-8", word);
    const served_model *base = NULL;
    TRY(models_find(models, NULL, MODEL_TO_GENERATE, &base, err));
    served_model *added = &models->items[models->count++];
    *added = (served_model){format("%.*s", (int)size, word), base->loaded, base};
    for (const served_model *other = models->items; other < added; other++)
        if (strcmp(other->name, added->name) == 0)
            return fail(err, RAMET_ERR_ARGUMENT, "--adapter: the name '%s' is taken", added->name);
    return ramet_adapter_open(base->loaded.model, word + size + 1, &added->loaded.sessions.adapter, err);
}

ramet_status models_open(const command_line *line, model_list *models, ramet_error *err) {
    const word_list *adapters = &line->serve.adapters;
    models->items = must(calloc(line->operands.count + adapters->count, sizeof *models->items));
    models->count = line->operands.count;
    TRY(name_models(line, models, err));
    for (size_t i = 0; i < models->count; i++) {
        command_line one = *line;
        one.model = line->operands.items[i];
        TRY(load_model_for(LOAD_FOR_EITHER, &one, &models->items[i].loaded, err));
    }
    for (size_t i = 0; i < adapters->count; i++) TRY(add_adapter(models, adapters->items[i], err));
    models->loaded_at = time(NULL);
    return RAMET_OK;
}

void models_close(const model_list *models) {
    for (size_t i = 0; i < models->count; i++) {
        if (models->items[i].base) ramet_adapter_close(models->items[i].loaded.sessions.adapter);
        else release_loaded(&models->items[i].loaded);
        free(models->items[i].name);
    }
    free(models->items);
}

ramet_status models_find(const model_list *models, const char *name, model_use use, const served_model **out,
                         ramet_error *err) {
    const char *ability = use == MODEL_TO_EMBED ? "makes embeddings" : "generates text";
    for (const served_model *model = models->items; model < models->items + models->count; model++) {
        bool suits = use == MODEL_TO_DESCRIBE || !model->loaded.engine == (use == MODEL_TO_EMBED);
        if (models->count > 1 && (name ? strcmp(model->name, name) != 0 : !suits)) continue;
        *out = model;
        return suits ? RAMET_OK
                     : fail(err, RAMET_ERR_ARGUMENT, "'model' is '%s', which is not one that %s", model->name, ability);
    }
    if (!name) return fail(err, RAMET_ERR_ARGUMENT, "no model that is served here %s", ability);
    return fail(err, RAMET_ERR_NOT_FOUND, "'model' is '%.200s', which is not served; /v1/models lists those that are",
                name);
}
