/* What the program writes: results to standard output, and everything else to standard error. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "common.h"

#include <stdio.h>

/* Writes text that a model, a file or a hub may have chosen. A pipe or a file gets the exact bytes. A terminal gets
 * each control character that could drive it spelled out, as \u001b. */
void output_text(FILE *stream, const char *text, size_t size);

/* One line, through output_text. */
void output_line(FILE *stream, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

/* Flushes standard output. Gives the errno of its first failed write so far, or 0. One that Ctrl-C cut is forgiven. */
int output_flush(void);

/* Such as "1.5 GB". By value, so that it can be an argument. */
typedef struct {
    char text[16];
} size_text;
size_text size_to_text(uint64_t bytes);

/* A command gathers its result in a JSON object. A real number that is not finite becomes null. */
json_object *report_create(void);
void report_text(json_object *report, const char *key, const char *text);
void report_count(json_object *report, const char *key, uint64_t count);
void report_real(json_object *report, const char *key, double real);
void report_tokens(json_object *report, const char *key, const ramet_token *ids, size_t count);

/* Prints it as one line of JSON, or as a line for each field. */
void report_print(json_object *report, bool as_json);

#endif
