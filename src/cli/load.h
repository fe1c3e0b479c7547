/* Opening the model and the engine that a command line asks for. */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "commands.h"
#include "fetch.h"

/* Declare it SCOPED(loaded) and zeroed. */
typedef struct {
    ramet_model *model;
    ramet_engine *engine;
    const ramet_model_info *info;
    const ramet_tokenizer *tokenizer;
    double seconds; /* To open both, without any download. */
} loaded_model;

/* The form of weights that the chosen backend needs. */
fetch_need weights_needed(const command_line *line);

/* Downloads what is missing, and shows progress. Ctrl-C cancels either. */
ramet_status load_model(const command_line *line, loaded_model *loaded, ramet_error *err);
void release_loaded(const loaded_model *loaded);

#endif
