/* Reads a command line by the table of flags. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "flags.h"

/* Parses the words after the command's name, which end in NULL and which `line` borrows. Declare it SCOPED(line). */
ramet_status arguments_parse(const command *chosen, char *const *words, command_line *line, ramet_error *err);
void release_line(const command_line *line);

#endif
