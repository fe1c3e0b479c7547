/* GBNF, the grammar notation of llama.cpp. A rule ends where the next one starts, so line breaks may go anywhere. */
#include "text/chat.h"
#include "text/grammar/grammar.h"
#include "text/grammar/names.h"
#include "text/grammar/scanner.h"
#include "text/grammar/sources.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

typedef struct {
    const char *name;
    size_t size;
    rmt_term call;
    bool defined;
} named_rule;

typedef struct {
    rmt_scanner s;
    rmt_builder *builder;
    RMT_VECTOR(named_rule) rules;
    rmt_names places; /* Of the rules. */
} reader;

/* Finds or declares the rule. NULL after a failure, and otherwise valid until the next call. */
static named_rule *rule_named(reader *r, const char *name, size_t size) {
    size_t i = 0;
    if (!rmt_names_number(&r->places, r->s.pool, name, size, &i)) return NULL;
    if (i < r->rules.count || rmt_vector_push(&r->rules, (named_rule){name, size, rmt_term_declare(r->s.pool), false}))
        return &r->rules.items[i];
    rmt_terms_out_of_memory(r->s.pool);
    return NULL;
}

static void skip_blanks(rmt_scanner *s) {
    while (rmt_scan_sees(s, " \t\r\n#"))
        if (s->text[s->at++] == '#')
            while (rmt_scan_more(s) && !rmt_scan_sees(s, "\r\n")) s->at++;
}

static size_t skip_name(rmt_scanner *s) {
    size_t start = s->at;
    while (rmt_scan_sees(s, NAME_CHARACTERS)) s->at++;
    return s->at - start;
}

/* Passes over "name ::=", and gives the name's size. If that is not next, gives 0 and stays. */
static size_t take_definition(rmt_scanner *s) {
    size_t start = s->at, size = skip_name(s);
    if (size) skip_blanks(s);
    if (size && rmt_scan_take(s, "::=")) return size;
    s->at = start;
    return 0;
}

static uint32_t read_escape(rmt_scanner *s, rmt_ranges *set) {
    (void)set;
    uint32_t letter = rmt_scan_character(s);
    switch (letter) {
    case 'x': return rmt_scan_number(s, 16, 2, 2, 0xFF);
    case 'u': return rmt_scan_number(s, 16, 4, 4, 0xFFFF);
    case 'U': return rmt_scan_number(s, 16, 8, 8, RMT_LAST_CHARACTER);
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case '\\':
    case '"':
    case '[':
    case ']':
    case '-':
    case '^': return letter;
    default: return rmt_scan_fail(s, RAMET_ERR_FORMAT, "there is no such escape");
    }
}

static rmt_term read_literal(rmt_scanner *s) {
    size_t base = s->pool->stack.count;
    while (rmt_terms_ok(s->pool) && !rmt_scan_take(s, "\"")) {
        /* A line break in a literal means the same however the file was saved. */
        uint32_t code = rmt_scan_take(s, "\r\n") ? '\n'
                        : rmt_scan_take(s, "\\") ? read_escape(s, NULL)
                                                 : rmt_scan_character(s);
        rmt_term_push(s->pool, rmt_term_character(s->pool, code));
    }
    return rmt_term_pop_sequence(s->pool, base);
}

/* <[id]>, or a token that is spelled <so>. */
static rmt_term read_token(reader *r) {
    rmt_scanner *s = &r->s;
    if (rmt_scan_take(s, "<[")) {
        uint32_t id = rmt_scan_number(s, 10, 1, SIZE_MAX, INT32_MAX);
        return rmt_scan_take(s, "]>") ? rmt_rule_token(r->builder, (ramet_token)id)
                                      : rmt_scan_fail(s, RAMET_ERR_FORMAT, "a ]> is missing");
    }
    size_t start = s->at;
    while (rmt_terms_ok(s->pool) && rmt_scan_character(s) != '>') {}
    char *spelling = rmt_format("%.*s", (int)(s->at - start), s->text + start);
    if (!spelling) return rmt_terms_out_of_memory(s->pool);
    ramet_token token = rmt_tokenizer_find(rmt_chat_tokenizer(r->builder->grammar.tokenizer), spelling);
    rmt_free(spelling);
    return token < 0 ? rmt_scan_fail(s, RAMET_ERR_FORMAT, "the vocabulary has no such token")
                     : rmt_rule_token(r->builder, token);
}

static rmt_term read_choice(reader *r);

static rmt_term read_atom(reader *r) {
    rmt_scanner *s = &r->s;
    if (rmt_scan_take(s, "\"")) return read_literal(s);
    if (rmt_scan_take(s, "[")) return rmt_scan_class(s, read_escape);
    if (rmt_scan_take(s, ".")) return RMT_ANY_CHARACTER;
    if (rmt_scan_sees(s, "<")) return read_token(r);
    if (rmt_scan_take(s, "!<")) return rmt_scan_fail(s, RAMET_ERR_UNSUPPORTED, "negated tokens are not supported");
    if (rmt_scan_take(s, "(")) {
        rmt_term group = rmt_scan_open_group(s) ? read_choice(r) : RMT_NOTHING;
        rmt_scan_close_group(s);
        return group;
    }
    const char *name = s->text + s->at;
    size_t size = skip_name(s);
    if (!size) return rmt_scan_character(s), rmt_scan_fail(s, RAMET_ERR_FORMAT, "this cannot start an item");
    const named_rule *rule = rule_named(r, name, size);
    return rule ? rule->call : RMT_NOTHING;
}

static bool sequence_goes_on(rmt_scanner *s) {
    skip_blanks(s);
    rmt_scanner ahead = *s;
    return rmt_scan_more(s) && !rmt_scan_sees(s, "|)") && !take_definition(&ahead);
}

static rmt_term read_sequence(reader *r) {
    size_t base = r->s.pool->stack.count;
    while (sequence_goes_on(&r->s)) {
        rmt_term item = read_atom(r);
        do skip_blanks(&r->s);
        while (rmt_scan_quantifier(&r->s, &item));
        rmt_term_push(r->s.pool, item);
    }
    return rmt_term_pop_sequence(r->s.pool, base);
}

static rmt_term read_choice(reader *r) {
    size_t base = r->s.pool->stack.count;
    do rmt_term_push(r->s.pool, read_sequence(r));
    while (rmt_scan_take(&r->s, "|"));
    return rmt_term_pop_choice(r->s.pool, base);
}

static void read_rule(reader *r) {
    const char *name = r->s.text + r->s.at;
    size_t size = take_definition(&r->s);
    if (!size) rmt_scan_character(&r->s), rmt_scan_fail(&r->s, RAMET_ERR_FORMAT, "a rule must start with: name ::=");
    named_rule *rule = rule_named(r, name, size);
    if (!rule) return;
    if (rule->defined) rmt_scan_fail(&r->s, RAMET_ERR_FORMAT, "this rule is defined twice");
    rule->defined = true;
    rmt_term call = rule->call;
    rmt_term_define(r->s.pool, call, read_choice(r));
}

rmt_term rmt_term_gbnf(rmt_builder *builder, const char *text, size_t size) {
    rmt_terms *pool = &builder->grammar.pool;
    reader r = {.s = rmt_scanner_start(pool, "the grammar", text, size), .builder = builder};
    const named_rule *start = rule_named(&r, "root", strlen("root"));
    rmt_term root = start ? start->call : RMT_NOTHING;
    for (skip_blanks(&r.s); rmt_scan_more(&r.s);) read_rule(&r);
    for (size_t i = 0; i < r.rules.count; i++)
        if (!r.rules.items[i].defined)
            root = rmt_terms_fail(pool, RAMET_ERR_FORMAT, "the grammar does not define the rule \"%.*s\"",
                                  (int)rmt_min(r.rules.items[i].size, 100), r.rules.items[i].name);
    rmt_free(r.rules.items);
    rmt_names_free(&r.places);
    return root;
}
