#include "arguments.h"

#include "suggest.h"

#include <float.h>
#include <stdlib.h>

/* ---- Values. Each reader gives false for a value that is not of its kind. ---- */

static void add_word(word_list *list, const char *word) {
    list->items = must(reallocarray(list->items, list->count + 1, sizeof *list->items));
    list->items[list->count++] = word;
}

static bool read_choice(const flag *option, const char *text, const char **field) {
    SCOPED(heap) char *choices = format("|%s|", option->value);
    SCOPED(heap) char *choice = format("|%s|", text);
    *field = text;
    return !strchr(text, '|') && strstr(choices, choice);
}

static bool read_integer(const flag *option, const char *text, void *field) {
    char *end = NULL;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (option->size == sizeof(int64_t)) *(int64_t *)field = value;
    else *(int32_t *)field = (int32_t)value;
    return end != text && !*end && !errno && (double)value >= option->least && (double)value <= option->most;
}

static bool read_real(const flag *option, const char *text, float *field) {
    char *end = NULL;
    *field = strtof(text, &end);
    return end != text && !*end && *field >= option->least && *field <= option->most;
}

/* K, M, G and T are powers of 1024, with or without "B" or "iB" after them. */
static bool read_bytes(const flag *option, const char *text, uint64_t *field) {
    static const char units[] = "kKmMgGtT";
    char *end = NULL;
    double value = strtod(text, &end);
    bool has_number = end != text;
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) {
        value = ldexp(value, 10 * (int)((unit - units) / 2 + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (*end == 'B' || *end == 'b') end++;
    if (*end || !has_number || !(value >= option->least && value < option->most)) return false;
    *field = (uint64_t)value;
    return true;
}

static bool read_stop(const char *text, ramet_generate_options *options) {
    const char **stops = must(reallocarray((void *)options->stop, options->stop_count + 1, sizeof *stops));
    stops[options->stop_count++] = text;
    options->stop = stops;
    return *text;
}

static bool read_bias(const char *text, ramet_generate_options *options) {
    char *equals = NULL, *end = NULL;
    long id = strtol(text, &equals, 10);
    if (equals == text || *equals != '=' || id < 0 || id > INT32_MAX) return false;
    float value = strtof(equals + 1, &end);
    ramet_token_value *biases =
        must(reallocarray((void *)options->logit_bias, options->logit_bias_count + 1, sizeof *biases));
    biases[options->logit_bias_count++] = (ramet_token_value){(ramet_token)id, value};
    options->logit_bias = biases;
    return end != equals + 1 && !*end && value < INFINITY;
}

static bool read_value(const flag *option, const char *text, command_line *line) {
    void *field = (char *)line + option->offset;
    switch (option->kind) {
    case SWITCH: *(bool *)field = true; return !text;
    case TEXT: *(const char **)field = text; return true;
    case LIST: add_word(field, text); return *text;
    case CHOICE: return read_choice(option, text, field);
    case INTEGER: return read_integer(option, text, field);
    case REAL: return read_real(option, text, field);
    case BYTES: return read_bytes(option, text, field);
    case STOP: return read_stop(text, &line->generating);
    case BIAS: return read_bias(text, &line->generating);
    }
    return false;
}

/* What a flag takes, in words. You free it. */
static char *describe_value(const flag *option) {
    switch (option->kind) {
    case SWITCH: return format("no value");
    case INTEGER:
        if (option->most > INT32_MAX) return format("a whole number from %.0f to 2^63 - 1", option->least);
        return format("a whole number from %.0f to %.0f", option->least, option->most);
    case REAL:
        if (option->most < FLT_MAX) return format("a number from %g to %g", option->least, option->most);
        return format("a number of %g or more", option->least);
    case BYTES: return format("a size such as 512M or 2G");
    default: return format("%s", option->value);
    }
}

/* ---- Command lines ---- */

static const flag *find_flag(const command *chosen, const char *name) {
    for (const flag *option = NULL; flags_next(chosen->groups, &option);)
        if (strcmp(option->name, name) == 0) return option;
    return NULL;
}

static ramet_status refuse_flag(const command *chosen, const char *name, ramet_error *err) {
    suggestion guess = {.typed = name};
    for (const flag *option = NULL; flags_next(chosen->groups, &option);) suggestion_offer(&guess, option->name);
    SCOPED(heap) char *help = format("ramet %s --help", chosen->name);
    return suggestion_fail(&guess, "flag", help, err);
}

/* Takes "--name", "--name=value" or "--name value", and leaves *cursor on its last word. */
static ramet_status parse_flag(const command *chosen, char *const **cursor, command_line *line, ramet_error *err) {
    const char *word = strcmp(**cursor, "-h") == 0 ? "--help" : **cursor, *equals = strchr(word, '=');
    SCOPED(heap) char *name = format("%.*s", (int)strcspn(word, "="), word);
    const flag *option = find_flag(chosen, name);
    if (!option) return refuse_flag(chosen, name, err);
    const char *value = equals ? equals + 1 : option->kind == SWITCH ? NULL : *++*cursor;
    SCOPED(heap) char *wanted = describe_value(option);
    if (!value && option->kind != SWITCH) return fail(err, RAMET_ERR_ARGUMENT, "%s needs a value: %s", name, wanted);
    if (!read_value(option, value, line))
        return fail(err, RAMET_ERR_ARGUMENT, "%s takes %s, not '%s'", name, wanted, value);
    return RAMET_OK;
}

/* A prompt may well start with a dash, as "- item" and "-5 + 3" do. */
static bool looks_like_flag(const char *word) {
    size_t dashes = strspn(word, "-");
    return (dashes == 1 || dashes == 2) && word[dashes] >= 'a' && word[dashes] <= 'z';
}

ramet_status arguments_parse(const command *chosen, char *const *words, command_line *line, ramet_error *err) {
    *line = flags_unset;
    word_list *operands = &line->operands;
    for (bool flags_ended = false; *words && !line->help; words++) {
        if (!flags_ended && strcmp(*words, "--") == 0) flags_ended = true;
        else if (!flags_ended && looks_like_flag(*words)) TRY(parse_flag(chosen, &words, line, err));
        else if (operands->count == chosen->most_operands)
            return fail(err, RAMET_ERR_ARGUMENT,
                        "unexpected argument '%s' (text with spaces needs quotes); usage: ramet %s%s", *words,
                        chosen->name, chosen->operands);
        else add_word(operands, *words);
    }
    if (operands->count > 0) line->model = operands->items[0];
    if (operands->count > 1) line->operand = operands->items[1];
    if (operands->count < chosen->least_operands && !line->help)
        return fail(err, RAMET_ERR_ARGUMENT, "an argument is missing; usage: ramet %s%s", chosen->name,
                    chosen->operands);
    if (line->allow_control) line->generating.flags |= RAMET_TEXT_ALLOW_CONTROL;
    return RAMET_OK;
}

void release_line(const command_line *line) {
    for (const flag *option = NULL; flags_next(~0U, &option);)
        if (option->kind == LIST) free(((const word_list *)((const char *)line + option->offset))->items);
    free(line->operands.items);
    free((void *)line->generating.stop);
    free((void *)line->generating.logit_bias);
}
