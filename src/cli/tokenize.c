/* ramet tokenize: text, or a chat through its template, as token ids. */
#include "commands.h"
#include "fetch.h"
#include "files.h"
#include "output.h"

#include <string.h>
#include <unistd.h>

static void print_tokens(const char *text, size_t size, const ramet_token *ids, size_t count, bool as_json) {
    if (!as_json) {
        for (size_t i = 0; i < count; i++) printf("%s%d", i ? " " : "", ids[i]);
        putchar('\n');
        return;
    }
    SCOPED(json) json_object *report = report_create();
    report_tokens(report, "token_ids", ids, count);
    json_object_object_add(report, "text", must(json_object_new_string_len(text, (int)size)));
    report_print(report, true);
}

static ramet_status tokenize_text(const command_line *line, const ramet_tokenizer *tokenizer, const text_buffer *text,
                                  ramet_error *err) {
    /* Elsewhere line ends are unified. This command is for seeing exactly what a tokenizer makes of a text. */
    if (!line->operand && strstr(text->bytes, "\r\n"))
        output_line(stderr, "note: the input has CRLF line ends, whose carriage returns are tokenized too");
    SCOPED(library) ramet_token *ids = NULL;
    size_t count = 0;
    TRY(ramet_tokenizer_encode(tokenizer, text->bytes, text->size, 0, &ids, &count, err));
    print_tokens(text->bytes, text->size, ids, count, line->json);
    return RAMET_OK;
}

static ramet_status tokenize_chat(const command_line *line, const ramet_tokenizer *tokenizer, const text_buffer *json,
                                  ramet_error *err) {
    SCOPED(messages) ramet_messages *messages = NULL;
    if (ramet_messages_parse(json->bytes, json->size, &messages, err) != RAMET_OK)
        return fail(err, RAMET_ERR_FORMAT, "%s: %s", line->messages_file, err->message);
    SCOPED(library) char *text = NULL;
    SCOPED(library) ramet_token *ids = NULL;
    size_t size = 0, count = 0;
    TRY(ramet_tokenizer_render(tokenizer, messages, line->generating.flags, &text, &size, &ids, &count, err));
    print_tokens(text, size, ids, count, line->json);
    return RAMET_OK;
}

ramet_status command_tokenize(const command_line *line, ramet_error *err) {
    if (line->messages_file && line->operand) return fail(err, RAMET_ERR_ARGUMENT, "give TEXT or --messages, not both");
    if (!line->messages_file && !line->operand && isatty(STDIN_FILENO))
        return fail(err, RAMET_ERR_ARGUMENT, "nothing to tokenize: give TEXT, piped input or --messages FILE");
    SCOPED(text) text_buffer input = {0};
    TRY(line->messages_file ? text_read(line->messages_file, &input, err)
                            : text_from_argument(line->operand, &input, err));

    SCOPED(heap) char *path = NULL;
    SCOPED(tokenizer) ramet_tokenizer *tokenizer = NULL;
    TRY(fetch_missing(line->model, FETCH_TOKENIZER, &path, err));
    TRY(ramet_tokenizer_open(path, &tokenizer, err));
    return (line->messages_file ? tokenize_chat : tokenize_text)(line, tokenizer, &input, err);
}
