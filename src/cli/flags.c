#include "flags.h"

#include "suggest.h"

#include <errno.h>
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

#define FIELD(name) offsetof(command_line, name), sizeof((command_line *)0)->name
#define NO_RANGE 0, 0
#define FROM(least) least, INT32_MAX
#define SIZE_FROM(least) least, 0x1p63

static const flag flags[] = {
    {"--system", "TEXT", FLAGS_RUN, TEXT, FIELD(system), "the system message", NO_RANGE},
    {"--raw", NULL, FLAGS_RUN, SWITCH, FIELD(raw), "continue the prompt, with no chat template", NO_RANGE},
    {"--session", "FILE", FLAGS_RUN, TEXT, FIELD(session_file), "continue this session (or start it), then save it",
     NO_RANGE},
    {"--adapter", "PATH", FLAGS_RUN | FLAGS_SCORE | FLAGS_BENCH, TEXT, FIELD(adapter), "a LoRA adapter's folder",
     NO_RANGE},
    {"--messages", "FILE", FLAGS_TOKENIZE, TEXT, FIELD(messages_file), "render this JSON list of chat messages",
     NO_RANGE},
    {"--allow-control-tokens", NULL, FLAGS_RUN | FLAGS_TOKENIZE | FLAGS_SERVE, SWITCH, FIELD(allow_control),
     "let a message spell tokens such as <|im_end|>", NO_RANGE},
    {"--truncate", NULL, FLAGS_EMBED, SWITCH, FIELD(embed.truncate), "cut a text that is too long for the model",
     NO_RANGE},
    {"--dimensions", "N", FLAGS_EMBED, INTEGER, FIELD(embed.options.dimensions), "keep the first N features (all)",
     FROM(1)},
    {"--normalize", "yes|no", FLAGS_EMBED, CHOICE, FIELD(embed.normalize), "scale to length 1 (as the model does)",
     NO_RANGE},
    {"--pooling", "NAME", FLAGS_EMBED, TEXT, FIELD(embed.options.pooling), "such as mean, cls or max (the model's own)",
     NO_RANGE},
    {"--prompt-name", "NAME", FLAGS_EMBED, TEXT, FIELD(embed.options.prompt_name),
     "one of the model's prompts, such as query", NO_RANGE},
    {"--prompt", "TEXT", FLAGS_EMBED, TEXT, FIELD(embed.options.prompt), "or your own, to put before each text",
     NO_RANGE},
    {"--logits", "OUT.npy", FLAGS_SCORE, TEXT, FIELD(logits_file), "write the f32 logits; row i follows token i",
     NO_RANGE},
    {"--prompt", "N", FLAGS_BENCH, INTEGER, FIELD(bench.prompt), "tokens of prefill to time; 0 skips it (512)",
     FROM(0)},
    {"--generate", "N", FLAGS_BENCH, INTEGER, FIELD(bench.generate), "steps of decode to time; 0 skips it (128)",
     FROM(0)},
    {"--depth", "N", FLAGS_BENCH, INTEGER, FIELD(bench.depth), "tokens already in the context for both (0)", FROM(0)},
    {"--streams", "N", FLAGS_BENCH, INTEGER, FIELD(bench.streams), "sessions in one batch; rates are summed (1)", 1,
     4096},
    {"--random", "SHAPE", FLAGS_BENCH, TEXT, FIELD(bench.shape), "first write MODEL, a new .gguf, with random weights",
     NO_RANGE},
    {"--host", "ADDRESS", FLAGS_SERVE, TEXT, FIELD(serve.host), "where to listen (127.0.0.1)", NO_RANGE},
    {"--port", "N", FLAGS_SERVE, INTEGER, FIELD(serve.port), "0 takes a free one (8080)", 0, 65535},
    {"--adapter", "NAME=PATH", FLAGS_SERVE, LIST, FIELD(serve.adapters),
     "serve a LoRA adapter by that name; may be repeated", NO_RANGE},
    {"--alias", "NAME", FLAGS_SERVE, LIST, FIELD(serve.aliases), "what requests call a model; one for each, in order",
     NO_RANGE},
    {"--api-key", "KEY", FLAGS_SERVE, LIST, FIELD(serve.keys), "each key is a tenant; may be repeated", NO_RANGE},
    {"--api-key-file", "FILE", FLAGS_SERVE, TEXT, FIELD(serve.key_file), "the same, with one key on each line",
     NO_RANGE},
    {"--allow-origin", "ORIGIN", FLAGS_SERVE, LIST, FIELD(serve.allowed_origins),
     "let this site's pages call; may be repeated", NO_RANGE},
    {"--allow-host", "NAME", FLAGS_SERVE, LIST, FIELD(serve.allowed_hosts),
     "a name that reaches loopback; may be repeated", NO_RANGE},
    {"--session-dir", "FOLDER", FLAGS_SERVE, TEXT, FIELD(serve.session_dir), "keep sessions here; servers may share it",
     NO_RANGE},
    {"--max-sessions", "N", FLAGS_SERVE, INTEGER, FIELD(serve.max_sessions), "in memory, for each tenant (1024)",
     FROM(1)},
    {"--session-idle", "SECONDS", FLAGS_SERVE, INTEGER, FIELD(serve.session_idle),
     "unused so long, a session's KV is saved (60)", FROM(1)},
    {"--session-age", "SECONDS", FLAGS_SERVE, INTEGER, FIELD(serve.session_age),
     "unchanged so long, a session is deleted (never)", FROM(1)},
    {"--session-disk", "SIZE", FLAGS_SERVE, BYTES, FIELD(serve.session_disk),
     "the most that the folder may hold (no limit)", SIZE_FROM(1)},
    {"--max-requests", "N", FLAGS_SERVE, INTEGER, FIELD(serve.max_requests),
     "answers running or waiting; then 429 (256)", FROM(1)},
    {"--max-connections", "N", FLAGS_SERVE, INTEGER, FIELD(serve.max_connections), "open at once (512)", 1, 65536},
    {"--max-body", "SIZE", FLAGS_SERVE, BYTES, FIELD(serve.max_body), "of one request (16M)", SIZE_FROM(1)},
    {"--idle-timeout", "SECONDS", FLAGS_SERVE, INTEGER, FIELD(serve.idle_timeout),
     "drop a client that stalls so long (60)", 1, 86400},
    {"--keep-alive", "SECONDS", FLAGS_SERVE, INTEGER, FIELD(serve.keep_alive), "between pings on a silent stream (5)",
     1, 86400},
    {"--drain-timeout", "SECONDS", FLAGS_SERVE, INTEGER, FIELD(serve.drain_timeout),
     "for answers to finish after SIGTERM (25)", 0, 86400},
    {"--chunk", "N", FLAGS_EMBED | FLAGS_SCORE | FLAGS_BENCH | FLAGS_SERVE, INTEGER, FIELD(engine.chunk),
     "most tokens in one step of the model", FROM(1)},
    {"--clear", NULL, FLAGS_CACHE, SWITCH, FIELD(cache.clear), "remove every entry", NO_RANGE},
    {"--limit", "SIZE", FLAGS_CACHE, BYTES, FIELD(cache.limit), "the most that it may hold from now on (32G)",
     SIZE_FROM(1)},
    {"--profile", NULL, FLAGS_RUN | FLAGS_EMBED | FLAGS_SCORE | FLAGS_BENCH, SWITCH, FIELD(profile),
     "report time by op, and this machine's ceiling", NO_RANGE},
    {"--trace", "OUT.json", FLAGS_RUN | FLAGS_EMBED | FLAGS_SCORE | FLAGS_BENCH, TEXT, FIELD(trace_file),
     "write each op's span, for Perfetto", NO_RANGE},
    {"--json", NULL, FLAGS_COMMON, SWITCH, FIELD(json), "print the result as one line of JSON", NO_RANGE},
    {"--help", NULL, FLAGS_COMMON, SWITCH, FIELD(help), "print this", NO_RANGE},

    {"--schema", "FILE", FLAGS_ANSWER, TEXT, FIELD(answer.schema_file), "JSON that this JSON Schema allows", NO_RANGE},
    {"--any-json", NULL, FLAGS_ANSWER, SWITCH, FIELD(answer.any_json), "any JSON value", NO_RANGE},
    {"--regex", "PATTERN", FLAGS_ANSWER, TEXT, FIELD(answer.regex), "text that this matches as a whole", NO_RANGE},
    {"--choice", "TEXT", FLAGS_ANSWER, LIST, FIELD(answer.choices), "one of these texts; repeat it for each", NO_RANGE},
    {"--grammar", "FILE", FLAGS_ANSWER, TEXT, FIELD(answer.grammar_file), "text of this GBNF grammar", NO_RANGE},
    {"--tools", "FILE", FLAGS_ANSWER, TEXT, FIELD(answer.tools_file), "calls of these tools: JSON in OpenAI's form",
     NO_RANGE},
    {"--tool-choice", "auto|none|required", FLAGS_ANSWER, CHOICE, FIELD(generating.tool_choice),
     "whether it calls one (auto)", NO_RANGE},
    {"--tool-name", "NAME", FLAGS_ANSWER, TEXT, FIELD(generating.tool_name), "a call of this tool", NO_RANGE},

    {"--max-tokens", "N", FLAGS_SAMPLING, INTEGER, FIELD(generating.max_tokens), "stop after this many tokens",
     FROM(0)},
    {"--stop", "TEXT", FLAGS_SAMPLING, STOP, FIELD(generating.stop), "stop before this text; may be repeated",
     NO_RANGE},
    {"--temperature", "X", FLAGS_SAMPLING, REAL, FIELD(generating.temperature), "0 is greedy", 0, FLT_MAX},
    {"--top-k", "N", FLAGS_SAMPLING, INTEGER, FIELD(generating.top_k), "keep the N likeliest tokens; 0 is off",
     FROM(0)},
    {"--top-p", "X", FLAGS_SAMPLING, REAL, FIELD(generating.top_p), "keep the likeliest up to this mass; 1 is off", 0,
     1},
    {"--min-p", "X", FLAGS_SAMPLING, REAL, FIELD(generating.min_p), "drop those under X times the top one; 0 is off", 0,
     1},
    {"--typical-p", "X", FLAGS_SAMPLING, REAL, FIELD(generating.typical_p),
     "keep the most typical up to this mass; 1 is off", 0, 1},
    {"--repetition-penalty", "X", FLAGS_SAMPLING, REAL, FIELD(generating.repetition_penalty),
     "on every token in the history; 1 is off", 0, FLT_MAX},
    {"--frequency-penalty", "X", FLAGS_SAMPLING, REAL, FIELD(generating.frequency_penalty),
     "for each use of a token in the answer; 0 is off", -2, 2},
    {"--presence-penalty", "X", FLAGS_SAMPLING, REAL, FIELD(generating.presence_penalty),
     "for any use of a token in the answer; 0 is off", -2, 2},
    {"--logit-bias", "ID=VALUE", FLAGS_SAMPLING, BIAS, FIELD(generating.logit_bias),
     "add to a logit (-inf bans); may be repeated", NO_RANGE},
    {"--seed", "N", FLAGS_SAMPLING, INTEGER, FIELD(generating.seed), "the same seed gives the same answer", 0,
     (double)INT64_MAX},
    {"--logprobs", "N", FLAGS_SAMPLING, INTEGER, FIELD(generating.logprobs),
     "with --json: log-probabilities, and the top N", FROM(0)},

    {"--weights", "stored|q8|q4", FLAGS_LOADING, CHOICE, FIELD(loading.weights),
     "quantise float weights while loading (stored)", NO_RANGE},
    {"--weight-cache", "DIR|off", FLAGS_LOADING | FLAGS_CACHE, TEXT, FIELD(loading.weight_cache),
     "of packed weights (~/.cache/ramet/weights)", NO_RANGE},
    {"--backend", "native|ort", FLAGS_LOADING | FLAGS_PULL, CHOICE, FIELD(loading.backend),
     "ort is ONNX Runtime, and needs ONNX (native)", NO_RANGE},
    {"--device", "cpu|cuda|webgpu", FLAGS_LOADING, CHOICE, FIELD(loading.device), "where the native backend runs (cpu)",
     NO_RANGE},
    {"--provider", "NAME", FLAGS_LOADING, TEXT, FIELD(loading.provider), "ONNX Runtime's execution provider (cpu)",
     NO_RANGE},
    {"--threads", "N", FLAGS_LOADING, INTEGER, FIELD(loading.threads), "in all (one for each core)", FROM(1)},
    {"--workers", "N", FLAGS_LOADING, INTEGER, FIELD(engine.workers), "turns that may run the model at once (1)",
     FROM(1)},
    {"--context", "N", FLAGS_LOADING, INTEGER, FIELD(loading.context),
     "most tokens in a conversation (the model's own)", FROM(1)},
    {"--kv", "f16|f32|q8", FLAGS_LOADING, CHOICE, FIELD(engine.kv), "the type of the KV cache (f16)", NO_RANGE},
    {"--kv-memory", "SIZE", FLAGS_LOADING, BYTES, FIELD(engine.kv_memory),
     "its budget, such as 512M or 2G (a share of RAM)", SIZE_FROM(1)},
    {"--kv-host-memory", "SIZE", FLAGS_LOADING, BYTES, FIELD(engine.kv_host_memory),
     "for idle KV that leaves a GPU (a share of RAM)", SIZE_FROM(0)},
    {"--draft", "MODEL|lookup|mtp", FLAGS_LOADING, TEXT, FIELD(loading.draft),
     "what guesses tokens, to save time (nothing)", NO_RANGE},
    {"--draft-tokens", "N", FLAGS_LOADING, INTEGER, FIELD(engine.draft_tokens),
     "how many in each step (as many as pay)", FROM(1)},
    {"--isa", "NAME", FLAGS_LOADING, TEXT, FIELD(loading.isa), "scalar, avx2, avx512 or neon (the best here)",
     NO_RANGE},
};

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

static ramet_status find_flag(const command *chosen, const char *name, const flag **found, ramet_error *err) {
    suggestion guess = {.typed = name};
    for (const flag *option = flags; option < flags + COUNT(flags); option++) {
        if (!(option->groups & chosen->groups)) continue;
        *found = option;
        if (strcmp(option->name, name) == 0) return RAMET_OK;
        suggestion_offer(&guess, option->name);
    }
    SCOPED(heap) char *help = format("ramet %s --help", chosen->name);
    return suggestion_fail(&guess, "flag", help, err);
}

/* Takes "--name", "--name=value" or "--name value", and leaves *cursor on its last word. */
static ramet_status parse_flag(const command *chosen, char *const **cursor, command_line *line, ramet_error *err) {
    const char *word = strcmp(**cursor, "-h") == 0 ? "--help" : **cursor, *equals = strchr(word, '=');
    SCOPED(heap) char *name = format("%.*s", (int)strcspn(word, "="), word);
    const flag *option = flags;
    TRY(find_flag(chosen, name, &option, err));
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

ramet_status flags_parse(const command *chosen, char *const *words, command_line *line, ramet_error *err) {
    *line = (command_line){.loading = RAMET_MODEL_OPTIONS_INIT,
                           .engine = RAMET_ENGINE_OPTIONS_INIT,
                           .generating = RAMET_GENERATE_OPTIONS_INIT,
                           .embed.options = RAMET_EMBED_OPTIONS_INIT,
                           .bench = {.prompt = 512, .generate = 128, .streams = 1},
                           .serve = {.host = "127.0.0.1",
                                     .port = 8080,
                                     .max_requests = 256,
                                     .max_connections = 512,
                                     .max_sessions = 1024,
                                     .idle_timeout = 60,
                                     .keep_alive = 5,
                                     .drain_timeout = 25,
                                     .session_idle = 60,
                                     .max_body = 16 << 20}};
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
    for (const flag *option = flags; option < flags + COUNT(flags); option++)
        if (option->kind == LIST) free(((const word_list *)((const char *)line + option->offset))->items);
    free(line->operands.items);
    free((void *)line->generating.stop);
    free((void *)line->generating.logit_bias);
}

/* ---- Help ---- */

const flag_section flag_sections[FLAG_SECTION_COUNT] = {
    {FLAGS_ANSWER, "What the answer must or may be"},
    {FLAGS_SAMPLING, "Generating (the model's own defaults apply; 'ramet show' lists them)"},
    {FLAGS_LOADING, "Loading"},
};

const char model_help[] = "MODEL is a Hugging Face name (owner/model[@revision]), which is downloaded when\n"
                          "it is first needed, or the path of a folder or a weights file. MODEL:NAME\n"
                          "chooses among several GGUF or ONNX files, as in owner/model-GGUF:Q8_0.";

bool flags_next(unsigned groups, size_t *cursor, flag_summary *summary) {
    while (*cursor < COUNT(flags)) {
        const flag *option = &flags[(*cursor)++];
        *summary =
            (flag_summary){option->name, option->help, option->value, option->kind == CHOICE ? option->value : NULL};
        if (option->groups & groups) return true;
    }
    return false;
}

static void print_section(const char *title, unsigned groups) {
    if (groups) printf("\n%s:\n", title);
    flag_summary option;
    for (size_t cursor = 0; flags_next(groups, &cursor, &option);) {
        SCOPED(heap) char *usage = format("%s %s", option.name, option.value ? option.value : "");
        printf("  %-24s %s\n", usage, option.help);
    }
}

void flags_print_help(const command *chosen) {
    printf("Usage: ramet %s%s [FLAGS]\n\n%s\n", chosen->name, chosen->operands, chosen->description);
    if (chosen->most_operands) printf("\n%s\n", model_help);
    print_section("Flags", chosen->groups & ~(unsigned)FLAGS_IN_SECTIONS);
    for (size_t i = 0; i < FLAG_SECTION_COUNT; i++)
        print_section(flag_sections[i].title, chosen->groups & flag_sections[i].group);
}
