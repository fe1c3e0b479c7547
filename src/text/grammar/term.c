/* Making terms in their simplest form. */
#include "text/grammar/term.h"

#include <stdlib.h>

/* ---- Sequences ---- */

static bool is_star(const rmt_term_node *node) {
    return node->kind == RMT_TERM_REPEAT && node->x == 0 && node->y == RMT_UNBOUNDED;
}

rmt_term rmt_term_then(rmt_terms *pool, rmt_term first, rmt_term second) {
    if (!first || !second) return RMT_NOTHING;
    if (first == RMT_EMPTY) return second;
    if (second == RMT_EMPTY) return first;
    /* a* a* is a*. Without this, the stack of a rule such as e ::= e "+" e would grow with every operand. */
    const rmt_term_node *next = rmt_node(pool, second);
    if (first == (next->kind == RMT_TERM_SEQUENCE ? next->first : second) && is_star(rmt_node(pool, first)))
        return second;
    return rmt_term_make(pool, RMT_TERM_SEQUENCE, first, second, 0, 0);
}

rmt_term rmt_term_sequence(rmt_terms *pool, const rmt_term *parts, size_t count) {
    rmt_term term = RMT_EMPTY;
    while (count--) term = rmt_term_then(pool, parts[count], term);
    return term;
}

void rmt_term_push(rmt_terms *pool, rmt_term term) {
    if (!rmt_vector_push(&pool->stack, term)) rmt_terms_out_of_memory(pool);
}

rmt_term rmt_term_pop_sequence(rmt_terms *pool, size_t base) {
    rmt_term term = RMT_EMPTY;
    while (pool->stack.count > base) term = rmt_term_then(pool, pool->stack.items[--pool->stack.count], term);
    return term;
}

rmt_term rmt_term_take_head(rmt_terms *pool, rmt_term *term) {
    rmt_term head = *term;
    *term = RMT_EMPTY;
    while (rmt_node(pool, head)->kind == RMT_TERM_SEQUENCE) {
        *term = rmt_term_then(pool, rmt_node(pool, head)->second, *term);
        head = rmt_node(pool, head)->first;
    }
    return head;
}

/* ---- Choices ---- */

static int compare_terms(const void *a, const void *b) {
    return (*(const rmt_term *)a > *(const rmt_term *)b) - (*(const rmt_term *)a < *(const rmt_term *)b);
}

/* A choice lists each option once, the newest first. */
rmt_term rmt_term_pop_choice(rmt_terms *pool, size_t base) {
    size_t given = pool->stack.count;
    if (given == base) return RMT_NOTHING;
    if (given == base + 1) return pool->stack.items[--pool->stack.count];
    bool anything = false;
    for (size_t i = base; i < given; i++)
        for (rmt_term rest = pool->stack.items[i]; rest && rmt_terms_spend(pool, 1);) {
            rmt_term option = rmt_term_take_option(pool, &rest);
            anything |= option == RMT_ANYTHING;
            rmt_term_push(pool, option);
        }
    rmt_term *options = pool->stack.items + given, choice = RMT_NOTHING;
    size_t count = pool->stack.count - given;
    qsort(options, count, sizeof *options, compare_terms);
    for (size_t i = 0; i < count; i++) {
        bool included = anything && options[i] != RMT_ANYTHING && !rmt_node(pool, options[i])->holds;
        if (included || (i && options[i] == options[i - 1])) continue;
        choice = choice ? rmt_term_make(pool, RMT_TERM_CHOICE, options[i], choice, 0, 0) : options[i];
    }
    pool->stack.count = base;
    return choice;
}

rmt_term rmt_term_either(rmt_terms *pool, rmt_term first, rmt_term second) {
    if (!first || !second) return first | second;
    /* A new option goes in front at no cost, so a long choice can be built one option at a time. */
    if (first > second && second != RMT_ANYTHING && first != RMT_ANYTHING &&
        rmt_node(pool, first)->kind != RMT_TERM_CHOICE)
        return rmt_term_make(pool, RMT_TERM_CHOICE, first, second, 0, 0);
    size_t base = pool->stack.count;
    rmt_term_push(pool, first);
    rmt_term_push(pool, second);
    return rmt_term_pop_choice(pool, base);
}

/* ---- The rest ---- */

rmt_term rmt_term_both(rmt_terms *pool, rmt_term first, rmt_term second) {
    if (first > second) return rmt_term_both(pool, second, first);
    if (!first || first == second || second == RMT_ANYTHING) return first;
    if (first == RMT_ANYTHING) return second;
    const rmt_term_node *a = rmt_node(pool, first), *b = rmt_node(pool, second);
    if (first == RMT_EMPTY) return b->nullable ? RMT_EMPTY : RMT_NOTHING;
    if (a->shortest > b->longest || b->shortest > a->longest) return RMT_NOTHING;
    return rmt_term_make(pool, RMT_TERM_BOTH, first, second, 0, 0);
}

rmt_term rmt_term_not(rmt_terms *pool, rmt_term term) {
    if (term == RMT_ANYTHING || !rmt_terms_ok(pool)) return RMT_NOTHING;
    return term ? rmt_term_make(pool, RMT_TERM_NOT, term, 0, 0, 0) : RMT_ANYTHING;
}

rmt_term rmt_term_repeat(rmt_terms *pool, rmt_term term, uint32_t min, uint32_t max) {
    if (min > max || (!term && min)) return RMT_NOTHING;
    if (!max || term <= RMT_EMPTY) return RMT_EMPTY;
    if ((min == 1 && max == 1) || is_star(rmt_node(pool, term))) return term;
    return rmt_term_make(pool, RMT_TERM_REPEAT, term, 0, min, max);
}

rmt_term rmt_term_declare(rmt_terms *pool) {
    if (!rmt_vector_push(&pool->rules, (rmt_term_rule){0})) return rmt_terms_out_of_memory(pool);
    return rmt_term_make(pool, RMT_TERM_CALL, 0, 0, (uint32_t)pool->rules.count - 1, 0);
}

void rmt_term_define(rmt_terms *pool, rmt_term call, rmt_term body) {
    if (call) pool->rules.items[rmt_node(pool, call)->x].body = body;
}
