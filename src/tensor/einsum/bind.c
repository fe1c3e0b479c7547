/* Fits an equation to its operands' shapes, and finds every fault that it can have.
 *
 * A name is a label as the caller wrote it. The axes under an ellipsis are named ..., -2, -1, so they line up from the
 * end, and names in rising order are in the order of an implicit output. */
#include "tensor/einsum/einsum.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

typedef struct {
    size_t uses, last_operand;
    int64_t last_length;
    size_t source; /* The operand that gave its length. */
    bool in_output;
} label_facts;

typedef struct {
    ramet_exec *exec;
    ramet_tensor *const *operands;
    size_t count;
    bool is_text;
    const int64_t *next, *end;         /* The tokens that are left. */
    int64_t *written, *names;          /* For each axis; then sorted, for each label. */
    size_t axis_count, broadcast_rank; /* The most axes under an ellipsis. */
    label_facts *facts;
    rmt_binding *out;
} binder;

typedef struct {
    char text[40];
} name_text;

static name_text describe(const binder *b, int64_t name) {
    name_text out;
    uint8_t letter[5] = {0};
    if (b->is_text && name >= 0) utf8proc_encode_char((int32_t)name, letter);
    if (name < 0) snprintf(out.text, sizeof out.text, "axis %" PRId64 " of \"...\"", name);
    else if (!b->is_text) snprintf(out.text, sizeof out.text, "label %" PRId64, name);
    else snprintf(out.text, sizeof out.text, "label '%s'", letter);
    return out;
}

static bool check_punctuation(const binder *b) {
    size_t terms = 1, ellipses = 0;
    bool in_output = false;
    for (const int64_t *token = b->next; token < b->end; token++) {
        if (*token < RAMET_EINSUM_ELLIPSIS)
            return rmt_einsum_refuse(b->exec, RAMET_ERR_ARGUMENT, "label %" PRId64 " is negative", *token);
        if (*token == RAMET_EINSUM_ELLIPSIS && ellipses++)
            return rmt_einsum_refuse(b->exec, RAMET_ERR_ARGUMENT, "term %zu has \"...\" twice", terms - !in_output);
        if (*token != RAMET_EINSUM_COMMA && *token != RAMET_EINSUM_ARROW) continue;
        if (in_output)
            return rmt_einsum_refuse(b->exec, RAMET_ERR_ARGUMENT, "the output has a \"%s\" in it",
                                     *token == RAMET_EINSUM_COMMA ? "," : "->");
        in_output = *token == RAMET_EINSUM_ARROW, terms += !in_output, ellipses = 0;
    }
    return terms == b->count ||
           rmt_einsum_refuse(b->exec, RAMET_ERR_ARGUMENT, "the equation is for %zu operands, not %zu", terms, b->count);
}

/* Reads the tokens of one operand, and the comma after them. */
static bool name_axes(binder *b, size_t operand) {
    const ramet_tensor *x = b->operands[operand];
    const int64_t *first = b->next;
    size_t letters = 0;
    for (; b->next < b->end && (*b->next >= 0 || *b->next == RAMET_EINSUM_ELLIPSIS); b->next++)
        letters += *b->next >= 0;
    bool has_ellipsis = first + letters != b->next;
    if (has_ellipsis ? letters > x->rank : letters != x->rank)
        return rmt_einsum_refuse(b->exec, RAMET_ERR_SHAPE, "operand %zu is %s, and has %zu labels", operand,
                                 RMT_SHAPE_TEXT(x), letters);
    b->broadcast_rank = rmt_max(b->broadcast_rank, x->rank - letters);
    for (const int64_t *token = first; token < b->next; token++) {
        if (*token >= 0) b->written[b->axis_count++] = *token;
        else
            for (size_t back = x->rank - letters; back; back--) b->written[b->axis_count++] = -(int64_t)back;
    }
    b->next += operand + 1 < b->count;
    return true;
}

static int compare_names(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static void list_names(binder *b) {
    memcpy(b->names, b->written, b->axis_count * sizeof *b->names);
    qsort(b->names, b->axis_count, sizeof *b->names, compare_names);
    for (size_t i = 0; i < b->axis_count; i++) {
        size_t label = b->out->label_count;
        if (label && b->names[label - 1] == b->names[i]) continue;
        b->names[label] = b->names[i], b->out->lengths[label] = 1, b->facts[label] = (label_facts){0};
        b->out->label_count++;
    }
}

/* The number of labels if there is none. */
static size_t label_named(const binder *b, int64_t name) {
    const int64_t *found = bsearch(&name, b->names, b->out->label_count, sizeof name, compare_names);
    return found ? (size_t)(found - b->names) : b->out->label_count;
}

static bool bind_axis(binder *b, size_t operand, size_t label, int64_t length) {
    label_facts *facts = &b->facts[label];
    int64_t *known = &b->out->lengths[label];
    if (facts->uses++ && facts->last_operand == operand && facts->last_length != length)
        return rmt_einsum_refuse(b->exec, RAMET_ERR_SHAPE,
                                 "%s has the lengths %" PRId64 " and %" PRId64 " in operand %zu, which is %s",
                                 describe(b, b->names[label]).text, facts->last_length, length, operand,
                                 RMT_SHAPE_TEXT(b->operands[operand]));
    if (length != 1 && *known != 1 && length != *known)
        return rmt_einsum_refuse(b->exec, RAMET_ERR_SHAPE,
                                 "%s has length %" PRId64 " in operand %zu and %" PRId64 " in operand %zu",
                                 describe(b, b->names[label]).text, *known, facts->source, length, operand);
    if (length != 1) *known = length, facts->source = operand;
    facts->last_operand = operand, facts->last_length = length;
    return true;
}

static bool add_to_output(binder *b, int64_t name) {
    size_t label = label_named(b, name);
    if (label == b->out->label_count || b->facts[label].in_output)
        return rmt_einsum_refuse(b->exec, RAMET_ERR_ARGUMENT, "%s is in the output %s", describe(b, name).text,
                                 label == b->out->label_count ? "but in no operand" : "twice");
    b->facts[label].in_output = true;
    b->out->output[b->out->output_rank++] = label;
    return true;
}

static bool bind_output(binder *b) {
    if (b->next == b->end) {
        for (size_t label = 0; label < b->out->label_count; label++)
            if (b->names[label] < 0 || b->facts[label].uses == 1) add_to_output(b, b->names[label]);
        return true;
    }
    while (++b->next < b->end) {
        if (*b->next >= 0 && !add_to_output(b, *b->next)) return false;
        for (size_t label = 0; *b->next < 0 && label < b->broadcast_rank; label++) add_to_output(b, b->names[label]);
    }
    return !b->broadcast_rank || b->facts[0].in_output ||
           rmt_einsum_refuse(b->exec, RAMET_ERR_SHAPE, "the output has no \"...\" for the %zu axes under it",
                             b->broadcast_rank);
}

static bool allocate(binder *b) {
    size_t axes = 0;
    for (size_t i = 0; i < b->count; i++) axes += b->operands[i]->rank;
    return (b->written = rmt_scratch(b->exec, axes, sizeof *b->written)) &&
           (b->names = rmt_scratch(b->exec, axes, sizeof *b->names)) &&
           (b->facts = rmt_scratch(b->exec, axes, sizeof *b->facts)) &&
           (b->out->lengths = rmt_scratch(b->exec, axes, sizeof *b->out->lengths)) &&
           (b->out->axes = rmt_scratch(b->exec, axes, sizeof *b->out->axes)) &&
           (b->out->output = rmt_scratch(b->exec, axes, sizeof *b->out->output));
}

bool rmt_einsum_bind(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands, size_t count,
                     rmt_binding *out) {
    *out = (rmt_binding){0};
    binder b = {exec, operands, count, .is_text = equation->subscripts, .out = out};
    size_t tokens = equation->label_count;
    if (b.is_text) rmt_einsum_tokens(exec, equation->subscripts, &b.next, &tokens);
    else b.next = rmt_scratch_list(exec, equation->labels, tokens);
    if (exec->status != RAMET_OK) return false;
    b.end = b.next + tokens;
    if (!check_punctuation(&b) || !allocate(&b)) return false;
    for (size_t i = 0; i < count; i++)
        if (!name_axes(&b, i)) return false;
    list_names(&b);
    for (size_t i = 0, at = 0; i < count; i++)
        for (size_t axis = 0; axis < operands[i]->rank; axis++, at++) {
            out->axes[at] = label_named(&b, b.written[at]);
            if (!bind_axis(&b, i, out->axes[at], operands[i]->shape[axis])) return false;
        }
    return bind_output(&b);
}
