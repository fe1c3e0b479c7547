#include "text/parts/grammar.h"

#include "text/parts/tool_rules.h"

enum { MAX_BANS = RMT_STYLE_MAX_PATTERNS + 1, MAX_OPENER = 32 };

/* Steps of work for trying all the schemas that are only advice. Each may take as many as a whole grammar. */
enum { ADVICE_BUDGET = 1 << 22 };

typedef struct {
    rmt_builder *builder;
    const rmt_syntax *syntax;
    rmt_rule *arguments; /* For each tool. */
} composer;

static rmt_rule word(const composer *c, const char *text) { return rmt_rule_word(c->builder, text); }
static rmt_rule nothing(const composer *c) { return rmt_rule_choice(c->builder, NULL, 0); }
static rmt_rule maybe(const composer *c, rmt_rule rule) { return rmt_rule_repeat(c->builder, rule, 0, 1); }

/* A marker, or a pattern up to its end or its next slot. */
static rmt_rule literal(const composer *c, const char *text) {
    size_t size = 0;
    while (text[size] && !rmt_is_slot(text[size]) && !rmt_is_control(text[size])) size++;
    rmt_rule plain = rmt_rule_text(c->builder, text, size);
    if (!rmt_is_control(text[size])) return plain;
    ramet_token token = c->syntax->controls[(unsigned char)text[size] - RMT_FIRST_CONTROL_BYTE];
    return RMT_SEQUENCE(c->builder, plain, rmt_rule_token(c->builder, token), literal(c, text + size + 1));
}

/* Any text in which no call starts, and `end` does not stand. Markers that are control tokens are never in text. */
static rmt_rule prose(const composer *c, const char *end) {
    char openers[MAX_BANS][MAX_OPENER] = {""};
    const char *bans[MAX_BANS] = {end};
    size_t count = end && !rmt_is_control(*end);
    for (size_t i = 0; i < rmt_pattern_count(&c->syntax->calls); i++) {
        const char *pattern = c->syntax->calls.patterns[i];
        if (!rmt_starts_marker(*pattern) || rmt_is_control(*pattern)) continue;
        bans[count++] = memcpy(openers[i], pattern, strcspn(pattern, ">]") + 1);
    }
    return rmt_rule_text_without(c->builder, bans, count);
}

/* ---- Calls ---- */

static rmt_rule any_object(const composer *c) {
    rmt_builder *b = c->builder;
    rmt_rule any = nothing(c), space = rmt_rule_space(b);
    rmt_rule key = RMT_SEQUENCE(b, word(c, "\", \""), word(c, c->syntax->calls.arguments_key), word(c, "\": "));
    for (size_t i = 0; i < c->syntax->tools.count; i++)
        any = RMT_CHOICE(b, any, RMT_SEQUENCE(b, word(c, c->syntax->tools.items[i].name), key, c->arguments[i]));
    return RMT_SEQUENCE(b, word(c, "{"), space, word(c, "\"name\": \""), any, space, word(c, "}"));
}

static rmt_rule any_list(const composer *c) {
    rmt_builder *b = c->builder;
    rmt_rule object = any_object(c), space = rmt_rule_space(b);
    rmt_rule more = rmt_rule_repeat(b, RMT_SEQUENCE(b, word(c, ","), space, object), 0, RMT_UNBOUNDED);
    return RMT_SEQUENCE(b, maybe(c, word(c, " ")), word(c, "["), space, object, more, space, word(c, "]"));
}

/* `tool` is the one that an earlier slot has named. */
static rmt_rule from_pattern(const composer *c, const char *pattern, size_t tool) {
    static const char id[] = "[A-Za-z0-9]{9}";
    rmt_builder *b = c->builder;
    rmt_rule start = literal(c, pattern), slot = nothing(c);
    while (*pattern && !rmt_is_slot(*pattern)) pattern++;
    switch (*pattern++) {
    case '\0': return start;
    case RMT_SLOT_NAME:
        for (size_t i = 0; i < c->syntax->tools.count; i++)
            slot = RMT_CHOICE(b, slot,
                              RMT_SEQUENCE(b, word(c, c->syntax->tools.items[i].name), from_pattern(c, pattern, i)));
        return RMT_SEQUENCE(b, start, slot);
    case RMT_SLOT_ID: slot = rmt_rule_regex(b, id, sizeof id - 1); break;
    case RMT_SLOT_OBJECT: slot = any_object(c); break;
    case RMT_SLOT_LIST: slot = any_list(c); break;
    default: slot = c->arguments[tool];
    }
    return RMT_SEQUENCE(b, start, slot, from_pattern(c, pattern, tool));
}

/* One call or more, whose first starts with a marker or does not. Where one is the limit, the scanner ends the answer.
 */
static rmt_rule calls(const composer *c, bool marked) {
    rmt_builder *b = c->builder;
    rmt_rule first = nothing(c);
    for (size_t i = 0; c->syntax->tools.count && i < rmt_pattern_count(&c->syntax->calls); i++)
        if (rmt_starts_marker(*c->syntax->calls.patterns[i]) == marked)
            first = RMT_CHOICE(b, first, from_pattern(c, c->syntax->calls.patterns[i], 0));
    rmt_rule line = maybe(c, word(c, "\n"));
    return rmt_rule_repeat(b, RMT_SEQUENCE(b, first, line), 1, c->syntax->one_call ? 1 : RMT_UNBOUNDED);
}

/* ---- The turn ---- */

/* Where a call needs no marker, an answer that began with a brace could be read as one that nothing has checked. */
static rmt_rule free_text(const composer *c) {
    static const char start[] = "[ \\t\\r\\n]*[^ \\t\\r\\n{]";
    const rmt_syntax *syntax = c->syntax;
    if (!syntax->tools.count || *syntax->calls.patterns[0] != RMT_SLOT_OBJECT) return prose(c, NULL);
    return maybe(c, RMT_SEQUENCE(c->builder, rmt_rule_regex(c->builder, start, sizeof start - 1), prose(c, NULL)));
}

/* What follows the reasoning. */
static rmt_rule body(const composer *c, rmt_rule marked_calls, const ramet_grammar *text_grammar) {
    rmt_builder *b = c->builder;
    const rmt_reasoning_style *style = &c->syntax->reasoning;
    rmt_rule any_calls = RMT_CHOICE(b, marked_calls, calls(c, false));
    if (c->syntax->call_required) return any_calls;
    rmt_rule text = text_grammar ? rmt_rule_grammar(b, text_grammar) : free_text(c);
    if (!style->next)
        return RMT_CHOICE(b, any_calls, text_grammar ? text : RMT_SEQUENCE(b, text, maybe(c, marked_calls)));
    rmt_rule remark = text_grammar ? nothing(c)
                                   : RMT_SEQUENCE(b, literal(c, style->remark), text, literal(c, style->close),
                                                  literal(c, style->next));
    return RMT_CHOICE(b, RMT_SEQUENCE(b, maybe(c, remark), any_calls), RMT_SEQUENCE(b, literal(c, style->final), text));
}

static rmt_rule turn(const composer *c, const ramet_grammar *text_grammar) {
    rmt_builder *b = c->builder;
    const rmt_reasoning_style *style = &c->syntax->reasoning;
    rmt_rule marked_calls = calls(c, true), rest = body(c, marked_calls, text_grammar);
    if (!style->open) return rest;
    rmt_rule between = style->next ? literal(c, style->next) : rmt_rule_repeat(b, word(c, "\n"), 0, 2);
    rmt_rule closed = RMT_SEQUENCE(b, literal(c, style->close), between, rest);
    rmt_rule reasoning = RMT_SEQUENCE(b, prose(c, style->close), RMT_CHOICE(b, closed, marked_calls));
    if (c->syntax->starts_in_reasoning) return reasoning;
    return RMT_CHOICE(b, rest, RMT_SEQUENCE(b, literal(c, style->open), reasoning));
}

/* A builder does not outlive a failure, so a schema that is only advice is tried on one of its own. */
static ramet_status try_schema(const rmt_syntax *syntax, const ramet_tokenizer *tokenizer, const rmt_tool *tool,
                               size_t *work, bool *usable, ramet_error *err) {
    rmt_builder *builder = NULL;
    RMT_TRY(rmt_builder_create(tokenizer, &builder, err));
    rmt_rule rule = 0;
    ramet_status read = rmt_rule_arguments(builder, &syntax->calls, tool, &rule, NULL);
    ramet_status tried = rmt_builder_try(builder, rule, work);
    *usable = read == RAMET_OK && tried == RAMET_OK;
    return read == RAMET_ERR_MEMORY || tried == RAMET_ERR_MEMORY ? rmt_fail_memory(err) : RAMET_OK;
}

static ramet_status compose(const rmt_syntax *syntax, const ramet_tokenizer *tokenizer,
                            const ramet_grammar *text_grammar, size_t advice_budget, ramet_grammar **out,
                            ramet_error *err) {
    composer c = {.syntax = syntax, .arguments = rmt_calloc(syntax->tools.count, sizeof *c.arguments)};
    ramet_status status = c.arguments ? rmt_builder_create(tokenizer, &c.builder, err) : rmt_fail_memory(err);
    rmt_rule any_arguments = status == RAMET_OK ? rmt_rule_any_arguments(c.builder, &syntax->calls) : 0;
    for (size_t i = 0, work = 0; status == RAMET_OK && i < syntax->tools.count; i++) {
        const rmt_tool *tool = &syntax->tools.items[i];
        bool usable = tool->strict;
        if (!usable && work < advice_budget) status = try_schema(syntax, tokenizer, tool, &work, &usable, err);
        if (usable) status = rmt_rule_arguments(c.builder, &syntax->calls, tool, &c.arguments[i], err);
        else c.arguments[i] = any_arguments;
    }
    if (status == RAMET_OK) status = rmt_builder_finish(c.builder, turn(&c, text_grammar), out, err);
    else rmt_builder_free(c.builder);
    rmt_free(c.arguments);
    return status;
}

static bool needs_grammar(const rmt_syntax *syntax) {
    bool bans_calls = syntax->calls.patterns[0] && !syntax->tools.count;
    if (syntax->text_is_bound) return syntax->reasoning.open || syntax->tools.count;
    for (size_t i = 0; i < syntax->tools.count; i++)
        if (syntax->tools.items[i].strict) return true;
    return syntax->call_required || bans_calls;
}

ramet_status rmt_turn_grammar(const rmt_syntax *syntax, const ramet_tokenizer *tokenizer,
                              const ramet_grammar *text_grammar, ramet_grammar **out, ramet_error *err) {
    *out = NULL;
    if (!needs_grammar(syntax)) return RAMET_OK;
    ramet_status status = compose(syntax, tokenizer, text_grammar, ADVICE_BUDGET, out, err);
    /* Schemas that each fit may be too much together. */
    return status == RAMET_ERR_LIMIT ? compose(syntax, tokenizer, text_grammar, 0, out, err) : status;
}
