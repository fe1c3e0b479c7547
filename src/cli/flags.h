/* The one table of flags, from which a command line is parsed, and --help, the man page and the shells' completions
 * are written. */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "commands.h"

/* Flags come in groups, and a command takes some of the groups. */
enum {
    FLAGS_RUN = 1 << 0,
    FLAGS_TOKENIZE = 1 << 1,
    FLAGS_SCORE = 1 << 2,
    FLAGS_BENCH = 1 << 3,
    FLAGS_PULL = 1 << 4,
    FLAGS_COMMON = 1 << 5,
    FLAGS_SAMPLING = 1 << 6,
    FLAGS_LOADING = 1 << 7,
    FLAGS_SERVE = 1 << 8,
    FLAGS_ANSWER = 1 << 9,
    FLAGS_EMBED = 1 << 10,
    FLAGS_CACHE = 1 << 11,
    FLAGS_ENGINE = 1 << 12,
};

typedef struct {
    const char *name;
    const char *operands; /* As the usage line shows them. */
    size_t least_operands, most_operands;
    unsigned groups;
    ramet_status (*run)(const command_line *line, ramet_error *err);
    const char *summary, *description;
} command;

typedef enum { SWITCH, TEXT, LIST, CHOICE, INTEGER, REAL, BYTES, STOP, BIAS } flag_kind;

typedef struct {
    const char *name;
    const char *value; /* What --help calls it; for a CHOICE, the choices. */
    unsigned groups;
    flag_kind kind;
    size_t offset, size; /* Of its field in a command_line. */
    const char *help;
    double least, most; /* For a number. */
} flag;

/* Steps through the flags of any of `groups`, and gives false after the last. *option starts as NULL. */
bool flags_next(unsigned groups, const flag **option);

extern const command_line flags_unset; /* What holds where no flag is given. */

/* Groups that are listed under a title of their own. */
enum { FLAG_SECTION_COUNT = 4, FLAGS_IN_SECTIONS = FLAGS_ANSWER | FLAGS_SAMPLING | FLAGS_LOADING | FLAGS_ENGINE };
typedef struct {
    unsigned group;
    const char *title;
} flag_section;
extern const flag_section flag_sections[FLAG_SECTION_COUNT];

extern const char model_help[]; /* What the operand MODEL may be. */

#endif
