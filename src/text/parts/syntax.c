#include "text/parts/syntax.h"

#include "text/chat.h"
#include "text/parts/habits.h"

#include <assert.h>

enum { MAX_MARKER = 32, PROMPT_TAIL = 32 /* Tokens, which hold any marker with the white space after it. */ };

char rmt_syntax_control(const rmt_syntax *syntax, ramet_token token) {
    for (size_t i = 0; i < syntax->control_count; i++)
        if (syntax->controls[i] == token) return (char)(RMT_FIRST_CONTROL_BYTE + i);
    return 0;
}

/* The control token that a text starts with, or -1. */
static ramet_token leading_control(const rmt_tokenizer *vocabulary, const char *text, size_t *size) {
    char spelling[MAX_MARKER] = "";
    *size = strcspn(text, ">]") + 1;
    if (!rmt_starts_marker(*text) || *size >= sizeof spelling) return -1;
    ramet_token token = rmt_tokenizer_find(vocabulary, memcpy(spelling, text, *size));
    return rmt_tokenizer_is_control(vocabulary, token) ? token : -1;
}

/* Replaces a marker or a pattern, unless it is NULL, by one with a byte for each control token. */
static bool resolve(rmt_syntax *syntax, const rmt_tokenizer *vocabulary, const char **marker) {
    const char *from = *marker;
    if (!from) return true;
    char *to = rmt_arena_alloc(&syntax->arena, strlen(from) + 1, 1);
    if (!(*marker = to)) return false;
    while (*from) {
        size_t size = 0;
        ramet_token token = leading_control(vocabulary, from, &size);
        if (token >= 0 && !rmt_syntax_control(syntax, token)) {
            assert(syntax->control_count < RMT_MAX_CONTROLS);
            syntax->controls[syntax->control_count++] = token;
        }
        *to++ = token < 0 ? *from : rmt_syntax_control(syntax, token);
        from += token < 0 ? 1 : size;
    }
    return true;
}

static bool resolve_all(rmt_syntax *syntax, const rmt_tokenizer *vocabulary) {
    rmt_reasoning_style *reasoning = &syntax->reasoning;
    const char **markers[] = {&reasoning->open, &reasoning->close, &reasoning->next, &reasoning->final,
                              &reasoning->remark};
    for (size_t i = 0; i < RMT_COUNT(markers); i++)
        if (!resolve(syntax, vocabulary, markers[i])) return false;
    for (size_t i = 0; i < RMT_STYLE_MAX_PATTERNS; i++)
        if (!resolve(syntax, vocabulary, &syntax->calls.patterns[i])) return false;
    return true;
}

/* ---- Reasoning ---- */

static const rmt_reasoning_style *find_reasoning(const char *source, const rmt_tokenizer *vocabulary) {
    for (size_t i = 0; source && i < rmt_reasoning_style_count; i++) {
        const rmt_reasoning_style *style = &rmt_reasoning_styles[i];
        /* Some templates only ever cut old reasoning off. But the end of a message says nothing about reasoning. */
        if (strstr(source, style->open) || (!style->next && strstr(source, style->close))) return style;
    }
    for (size_t i = 0; i < rmt_reasoning_style_count; i++)
        if (rmt_tokenizer_find(vocabulary, rmt_reasoning_styles[i].open) >= 0) return &rmt_reasoning_styles[i];
    return NULL;
}

static bool ends_with(const char *text, size_t size, const char *marker) {
    while (size && (unsigned char)text[size - 1] <= ' ') size--;
    return size >= strlen(marker) && !memcmp(text + size - strlen(marker), marker, strlen(marker));
}

/* The prompt may have opened the reasoning, or have closed an empty one to turn it off. */
static ramet_status choose_reasoning(rmt_syntax *syntax, const ramet_tokenizer *tokenizer,
                                     const ramet_messages *messages, const ramet_token *prompt, size_t prompt_size,
                                     ramet_error *err) {
    const char *source = rmt_template_choose(rmt_chat_template(tokenizer), messages)->source;
    const rmt_reasoning_style *style = find_reasoning(source, rmt_chat_tokenizer(tokenizer));
    if (!style) return RAMET_OK;
    char *tail = NULL;
    size_t count = rmt_min(prompt_size, PROMPT_TAIL), size = 0;
    RMT_TRY(
        ramet_tokenizer_decode(tokenizer, count ? prompt + prompt_size - count : NULL, count, 0, &tail, &size, err));
    syntax->starts_in_reasoning = ends_with(tail, size, style->open);
    if (style->next || !ends_with(tail, size, style->close)) syntax->reasoning = *style;
    rmt_free(tail);
    return RAMET_OK;
}

/* ---- Calls ---- */

static ramet_status choose_tools(rmt_syntax *syntax, const ramet_generate_options *options, ramet_error *err) {
    const char *choice = options->tool_choice ? options->tool_choice : "auto", *name = options->tool_name;
    bool none = !strcmp(choice, "none"), required = !strcmp(choice, "required");
    if (!none && !required && strcmp(choice, "auto") != 0)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "tool_choice is '%.80s'; it must be auto, none or required", choice);
    if (none && name) return rmt_fail(err, RAMET_ERR_ARGUMENT, "tool_choice is none, but tool_name requires a call");
    if (required && !syntax->tools.count)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "tool_choice is required, but there are no tools");
    if (none) syntax->tools.count = 0;
    if (name) syntax->tools = (rmt_tools){rmt_tools_find(syntax->tools, name, strlen(name)), 1};
    if (name && !syntax->tools.items)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "tool_name is '%.80s', but there is no such tool", name);
    syntax->call_required = required || name;
    syntax->one_call = name || syntax->calls.single || (options->flags & RAMET_GENERATE_ONE_CALL);
    return RAMET_OK;
}

ramet_status rmt_syntax_find(rmt_syntax *syntax, const ramet_tokenizer *tokenizer, const ramet_messages *messages,
                             const ramet_generate_options *options, const ramet_token *prompt, size_t prompt_size,
                             ramet_error *err) {
    syntax->text_is_bound = options->grammar;
    if (!messages) return choose_tools(syntax, options, err);
    rmt_habits habits = {0};
    RMT_TRY(rmt_tools_read(messages, &syntax->arena, &syntax->tools, err));
    if (syntax->tools.count) RMT_TRY(rmt_habits_find(rmt_chat_template(tokenizer), messages, &habits, err));
    if (habits.style) syntax->calls = *habits.style;
    RMT_TRY(choose_tools(syntax, options, err));
    if (syntax->tools.count && !habits.style)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "the chat template writes tool calls in a style that Ramet cannot read; leave the tools out");
    RMT_TRY(choose_reasoning(syntax, tokenizer, messages, prompt, prompt_size, err));
    return resolve_all(syntax, rmt_chat_tokenizer(tokenizer)) ? RAMET_OK : rmt_fail_memory(err);
}
