#include "terms.h"

#include "files.h"

ramet_status terms_check(const command_line *line, ramet_error *err) {
    const answer_settings *answer = &line->answer;
    if (answer->any_json + !!answer->schema_file + !!answer->regex + !!answer->choices.count + !!answer->grammar_file >
        1)
        return fail(err, RAMET_ERR_ARGUMENT, "give only one of --any-json, --schema, --regex, --choice and --grammar");
    if (line->raw && answer->tools_file)
        return fail(err, RAMET_ERR_ARGUMENT, "--tools needs the template that --raw leaves out");
    if (!answer->tools_file && (line->generating.tool_choice || line->generating.tool_name))
        return fail(err, RAMET_ERR_ARGUMENT, "--tool-choice and --tool-name need --tools");
    return RAMET_OK;
}

/* `origin` names the source in an error. */
static ramet_status compile(const ramet_tokenizer *tokenizer, ramet_grammar_kind kind, const char *origin,
                            const char *source, size_t size, ramet_grammar **grammar, ramet_error *err) {
    ramet_error cause;
    ramet_status status = ramet_grammar_compile(tokenizer, kind, source, size, grammar, &cause);
    return status == RAMET_OK ? RAMET_OK : fail(err, status, "%s: %s", origin, cause.message);
}

static ramet_status read_grammar(const answer_settings *answer, const ramet_tokenizer *tokenizer,
                                 ramet_grammar **grammar, ramet_error *err) {
    if (answer->any_json) return ramet_grammar_compile(tokenizer, RAMET_GRAMMAR_JSON, "", 0, grammar, err);
    if (answer->regex)
        return compile(tokenizer, RAMET_GRAMMAR_REGEX, "--regex", answer->regex, strlen(answer->regex), grammar, err);
    if (answer->choices.count) {
        SCOPED(json) json_object *list = must(json_object_new_array());
        for (size_t i = 0; i < answer->choices.count; i++)
            json_object_array_add(list, must(json_object_new_string(answer->choices.items[i])));
        const char *json = json_object_to_json_string(list);
        return compile(tokenizer, RAMET_GRAMMAR_CHOICES, "--choice", json, strlen(json), grammar, err);
    }
    const char *path = answer->schema_file ? answer->schema_file : answer->grammar_file;
    if (!path) return RAMET_OK;
    SCOPED(text) text_buffer text = {0};
    TRY(text_read(path, &text, err));
    text_unify_line_ends(&text);
    ramet_grammar_kind kind = answer->schema_file ? RAMET_GRAMMAR_SCHEMA : RAMET_GRAMMAR_GBNF;
    return compile(tokenizer, kind, path, text.bytes, text.size, grammar, err);
}

/* The library reads the text itself, and more strictly. This only makes sure that it is one array. */
static ramet_status read_tools(const char *path, text_buffer *tools, ramet_error *err) {
    TRY(text_read(path, tools, err));
    const char *fault = NULL;
    SCOPED(json) json_object *list = parse_json(tools->bytes, &fault);
    if (fault) return fail(err, RAMET_ERR_FORMAT, "%s: invalid JSON: %s", path, fault);
    if (json_object_is_type(list, json_type_array)) return RAMET_OK;
    return fail(err, RAMET_ERR_FORMAT, "%s: not a JSON array of tools", path);
}

ramet_status terms_open(const command_line *line, const ramet_tokenizer *tokenizer, answer_terms *terms,
                        ramet_error *err) {
    if (line->answer.tools_file && !ramet_tokenizer_template(tokenizer))
        return fail(err, RAMET_ERR_UNSUPPORTED, "%s has no chat template, which --tools needs", line->model);
    if (line->answer.tools_file) TRY(read_tools(line->answer.tools_file, &terms->tools, err));
    TRY(read_grammar(&line->answer, tokenizer, &terms->grammar, err));
    terms->options = line->generating;
    terms->options.grammar = terms->grammar;
    return RAMET_OK;
}

void release_terms(const answer_terms *terms) {
    release_text(&terms->tools);
    ramet_grammar_free(terms->grammar);
}

ramet_status terms_add_tools(const answer_terms *terms, const ramet_messages *messages, ramet_messages **out,
                             ramet_error *err) {
    SCOPED(library) char *list = NULL;
    TRY(ramet_messages_json(messages, &list, err));
    SCOPED(heap) char *json = format("{\"tools\": %s, \"messages\": %s}", terms->tools.bytes, list);
    return ramet_messages_parse(json, strlen(json), out, err);
}
