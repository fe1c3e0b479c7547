/* The commands, and all that a command line can tell them. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "common.h"

typedef struct {
    const char *model;
    const char *operand; /* The PROMPT, TEXT or FILE; NULL if there is none. */
    bool help, json;
    ramet_model_options loading;
    ramet_engine_options engine;
    ramet_generate_options generating;
    bool raw, allow_control;
    const char *system, *session_file, *messages_file, *logits_file;
    struct {
        uint32_t prompt, generate, depth, streams;
    } bench;
} command_line;

ramet_status command_run(const command_line *line, ramet_error *err);
ramet_status command_tokenize(const command_line *line, ramet_error *err);
ramet_status command_score(const command_line *line, ramet_error *err);
ramet_status command_bench(const command_line *line, ramet_error *err);
ramet_status command_pull(const command_line *line, ramet_error *err);
ramet_status command_list(const command_line *line, ramet_error *err);
ramet_status command_show(const command_line *line, ramet_error *err);

/* What `run` does on a terminal when it has no prompt. */
ramet_status command_chat(const command_line *line, ramet_error *err);

#endif
