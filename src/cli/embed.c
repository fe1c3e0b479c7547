/* ramet embed: a vector for each argument, or for each line of piped input. */
#include "files.h"
#include "load.h"
#include "output.h"
#include "profiling.h"
#include "progress.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static ramet_embed_input *list_arguments(const word_list *operands, size_t *count) {
    *count = operands->count - 1;
    ramet_embed_input *inputs = must(calloc(*count, sizeof *inputs));
    for (size_t i = 0; i < *count; i++)
        inputs[i] = (ramet_embed_input){.text = operands->items[i + 1], .size = strlen(operands->items[i + 1])};
    return inputs;
}

/* An empty line counts too, so that line n of the output is for line n of the input. */
static ramet_embed_input *list_lines(const text_buffer *text, size_t *count) {
    size_t most = 1;
    for (size_t at = 0; at < text->size; at++) most += text->bytes[at] == '\n';
    ramet_embed_input *inputs = must(calloc(most, sizeof *inputs));
    *count = 0;
    for (const char *at = text->bytes, *end = at + text->size; at < end; at += inputs[(*count)++].size + 1) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        inputs[*count] = (ramet_embed_input){.text = at, .size = (size_t)((line_end ? line_end : end) - at)};
    }
    return inputs;
}

/* Nine digits give a float back exactly. */
static void print_vectors(const float *vectors, size_t count, size_t width, json_object *report, bool as_json) {
    if (as_json) {
        const char *rest = json_object_to_json_string_ext(report, JSON_C_TO_STRING_PLAIN);
        printf("%.*s,\"embeddings\":[", (int)strlen(rest) - 1, rest); /* Without its closing brace. */
    }
    for (size_t i = 0; i < count; i++) {
        if (as_json) fputs(i ? ",[" : "[", stdout);
        for (size_t k = 0; k < width; k++) {
            if (k) putchar(as_json ? ',' : ' ');
            if (as_json && !isfinite(vectors[i * width + k])) fputs("null", stdout);
            else printf("%.9g", (double)vectors[i * width + k]);
        }
        putchar(as_json ? ']' : '\n');
    }
    if (as_json) puts("]}");
}

static ramet_status embed(const command_line *line, const loaded_model *loaded, const ramet_embed_input *inputs,
                          size_t count, float *vectors, size_t *tokens, ramet_error *err) {
    SCOPED(progress) progress_bar bar = {.label = "embedding"};
    ramet_embed_options options = line->embed.options;
    options.truncate = line->embed.truncate;
    if (line->embed.normalize) options.normalize = strcmp(line->embed.normalize, "yes") == 0;
    options.progress = progress_update;
    options.progress_user = &bar;
    return ramet_embed(loaded->embedder, inputs, count, &options, vectors,
                       count * ramet_model_describe(loaded->model)->embedding_width, tokens, err);
}

ramet_status command_embed(const command_line *line, ramet_error *err) {
    if (!line->operand && isatty(STDIN_FILENO))
        return fail(err, RAMET_ERR_ARGUMENT, "nothing to embed: give TEXT, or piped input with a text on each line");
    SCOPED(text) text_buffer piped = {0};
    if (!line->operand) {
        TRY(text_read("-", &piped, err));
        text_unify_line_ends(&piped);
    }
    size_t count = 0, tokens = 0;
    SCOPED(heap)
    ramet_embed_input *inputs = line->operand ? list_arguments(&line->operands, &count) : list_lines(&piped, &count);

    SCOPED(loaded) loaded_model loaded = {0};
    TRY(load_model_for(LOAD_TO_EMBED, line, &loaded, err));
    size_t width = ramet_model_describe(loaded.model)->embedding_width, dimensions = line->embed.options.dimensions;
    SCOPED(heap) float *vectors = calloc(count + 1, width * sizeof *vectors);
    if (!vectors) return fail(err, RAMET_ERR_MEMORY, "out of memory for %zu vectors of %zu", count, width);
    TRY(embed(line, &loaded, inputs, count, vectors, &tokens, err));
    SCOPED(json) json_object *report = report_create();
    report_count(report, "token_count", tokens);
    TRY(profiling_finish(line, &loaded, report, err));
    print_vectors(vectors, count, dimensions ? dimensions : width, report, line->json);
    return RAMET_OK;
}
