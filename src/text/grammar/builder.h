/* Grammars composed in C, from rules that each stand for a set of texts. A rule may be used any number of times.
 *
 * The builder remembers its first failure, after which every call does nothing, and finishing reports it. So only
 * rmt_builder_create and rmt_builder_finish need checking. Arguments are borrowed for the call, and text is UTF-8. */
#ifndef RMT_TEXT_GRAMMAR_BUILDER_H
#define RMT_TEXT_GRAMMAR_BUILDER_H

#include "base/json.h"
#include "ramet/grammar.h"
#include "text/grammar/limits.h"

typedef struct rmt_builder rmt_builder;
typedef uint32_t rmt_rule;

ramet_status rmt_builder_create(const ramet_tokenizer *tokenizer, rmt_builder **out, ramet_error *err);
void rmt_builder_free(rmt_builder *builder); /* Accepts NULL. */

/* Whether all has gone well so far, for a caller that wants to say which of its parts did not. */
ramet_status rmt_builder_status(const rmt_builder *builder, ramet_error *err);

/* Makes the grammar of `root`. Frees the builder, also when it fails. */
ramet_status rmt_builder_finish(rmt_builder *builder, rmt_rule root, ramet_grammar **out, ramet_error *err);

/* As finishing, but it only says whether that would succeed, and adds the steps of work that it all took to *work. */
ramet_status rmt_builder_try(rmt_builder *builder, rmt_rule root, size_t *work);

/* Exactly this text, which may be empty. A control token never matches as text. */
rmt_rule rmt_rule_text(rmt_builder *builder, const char *text, size_t size);

/* A control token. An ordinary token stands for its text, however that is spelled. */
rmt_rule rmt_rule_token(rmt_builder *builder, ramet_token token);

/* A sequence of none is the empty text, and a choice of none matches nothing. */
rmt_rule rmt_rule_sequence(rmt_builder *builder, const rmt_rule *parts, size_t count);
rmt_rule rmt_rule_choice(rmt_builder *builder, const rmt_rule *options, size_t count);
rmt_rule rmt_rule_repeat(rmt_builder *builder, rmt_rule rule, uint32_t min, uint32_t max); /* Or RMT_UNBOUNDED. */

#define RMT_RULE_LIST(...) (const rmt_rule[]){__VA_ARGS__}, sizeof((const rmt_rule[]){__VA_ARGS__}) / sizeof(rmt_rule)
#define RMT_SEQUENCE(builder, ...) rmt_rule_sequence((builder), RMT_RULE_LIST(__VA_ARGS__))
#define RMT_CHOICE(builder, ...) rmt_rule_choice((builder), RMT_RULE_LIST(__VA_ARGS__))

/* A JSON value that the schema allows, and any JSON object; both without whitespace around them. References point
 * into `root`. */
rmt_rule rmt_rule_schema(rmt_builder *builder, json_object *root, json_object *schema);
rmt_rule rmt_rule_json_object(rmt_builder *builder);

/* Whether a keyword, such as "title", says nothing about which values a schema allows. */
bool rmt_schema_is_annotation(const char *keyword);

/* The part of a schema that a "$ref" names. *target is NULL after a failure. */
ramet_status rmt_schema_follow(json_object *root, const char *reference, json_object **target, ramet_error *err);

/* The bounded whitespace, perhaps none, that may stand between the tokens of JSON. */
rmt_rule rmt_rule_space(rmt_builder *builder);

/* A copy of a grammar for the same tokenizer. */
rmt_rule rmt_rule_grammar(rmt_builder *builder, const ramet_grammar *grammar);

/* Any text, perhaps none, that holds none of these strings. With no strings, and a control token next in a sequence,
 * it is free text up to that token. */
rmt_rule rmt_rule_text_without(rmt_builder *builder, const char *const *strings, size_t count);

/* The texts that a regular expression matches as a whole. */
rmt_rule rmt_rule_regex(rmt_builder *builder, const char *pattern, size_t size);

#endif
