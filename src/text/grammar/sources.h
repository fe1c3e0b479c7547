/* The languages that compile to terms. */
#ifndef RMT_TEXT_GRAMMAR_SOURCES_H
#define RMT_TEXT_GRAMMAR_SOURCES_H

#include "base/json.h"
#include "text/grammar/builder.h"
#include "text/grammar/term.h"

/* A regular expression in ECMAScript's syntax. It matches the whole text, or with `anywhere` some part of it. */
rmt_term rmt_term_pattern(rmt_terms *pool, const char *pattern, size_t size, bool anywhere);

/* The strings of a JSON Schema format. Gives false for a name that it does not know. */
bool rmt_term_format(rmt_terms *pool, const char *name, rmt_term *term);

/* Only reads the schema, so threads may share it. */
rmt_term rmt_term_schema(rmt_terms *pool, json_object *root, json_object *schema);
rmt_term rmt_term_json(rmt_terms *pool, bool only_objects);
rmt_term rmt_term_json_space(rmt_terms *pool);

rmt_term rmt_term_gbnf(rmt_builder *builder, const char *text, size_t size);

#endif
