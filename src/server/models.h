/* The models that are served, each with its engine, and the names that requests call them by. */
#ifndef SERVER_MODELS_H
#define SERVER_MODELS_H

#include "cli/load.h"
#include "tenants.h"

#include <time.h>

typedef struct served_model {
    char *name;
    loaded_model loaded;
    const struct served_model *base; /* Of an adapter, which borrows all else in `loaded` from it. Otherwise NULL. */
} served_model;

static inline ramet_session_options session_options(const served_model *model, const tenant *owner) {
    ramet_session_options options = model->loaded.sessions;
    options.salt = owner->salt;
    return options;
}

typedef struct {
    served_model *items;
    size_t count;
    time_t loaded_at;
} model_list;

/* `models` starts zeroed, and is closed even if this fails. */
ramet_status models_open(const command_line *line, model_list *models, ramet_error *err);
void models_close(const model_list *models);

/* A model that generates has an engine, and one that embeds has none. */
typedef enum { MODEL_TO_DESCRIBE, MODEL_TO_GENERATE, MODEL_TO_EMBED } model_use;

/* NULL names the first that suits. A server of one model takes any name for it. */
ramet_status models_find(const model_list *models, const char *name, model_use use, const served_model **out,
                         ramet_error *err);

#endif
