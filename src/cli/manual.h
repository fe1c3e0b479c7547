/* A command's --help, and the man page, made from the tables of commands and flags. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "flags.h"

void manual_print_help(const command *chosen);
void manual_print(const command *commands, size_t count);

#endif
