/* The rule for a tool's arguments, in the form that a style writes them. */
#ifndef RMT_TEXT_PARTS_TOOL_RULES_H
#define RMT_TEXT_PARTS_TOOL_RULES_H

#include "text/grammar/builder.h"
#include "text/parts/styles.h"
#include "text/parts/tools.h"

#include <string.h>

static inline rmt_rule rmt_rule_word(rmt_builder *builder, const char *word) {
    return rmt_rule_text(builder, word, strlen(word));
}

/* Those that its schema allows. A failure may have spoilt the builder. */
ramet_status rmt_rule_arguments(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool, rmt_rule *rule,
                                ramet_error *err);

rmt_rule rmt_rule_any_arguments(rmt_builder *builder, const rmt_call_style *style);

#endif
