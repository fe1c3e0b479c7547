/* The terminal chat. Each branch is a session; what the user types is a message for the current one, or a command. */
#include "conversation.h"
#include "editor.h"
#include "interrupt.h"
#include "load.h"
#include "output.h"
#include "suggest.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ramet_session session;
    char *system; /* For the next turns. NULL: the one in the session's messages, if any. */
} chat_branch;

typedef struct {
    loaded_model loaded;
    answer_terms terms;
    chat_branch *branches;
    size_t branch_count, current;
    char *figures; /* Of the last turn. */
    bool ended;
} chat_state;

#define say(...) output_line(stderr, __VA_ARGS__)

static void release_chat(const chat_state *chat) {
    for (size_t i = 0; i < chat->branch_count; i++) {
        release_session(&chat->branches[i].session);
        free(chat->branches[i].system);
    }
    free(chat->branches);
    free(chat->figures);
    release_terms(&chat->terms);
    release_loaded(&chat->loaded);
}

static chat_branch *current(const chat_state *chat) { return &chat->branches[chat->current]; }

static void set_system(chat_branch *branch, const char *system) {
    free(branch->system);
    branch->system = system ? format("%s", system) : NULL;
}

static bool has_role(const ramet_messages *messages, size_t index, const char *role) {
    const char *actual = ramet_messages_role(messages, index);
    return actual && strcmp(actual, role) == 0;
}

/* Takes `session` over as a new branch, and switches to it. */
static ramet_status add_branch(chat_state *chat, ramet_session session, const char *system, ramet_error *err) {
    SCOPED(messages) ramet_messages *messages = NULL;
    ramet_status status = conversation_messages(session, system, &messages, err);
    if (status != RAMET_OK) {
        release_session(&session);
        return status;
    }
    chat->branches = must(reallocarray(chat->branches, chat->branch_count + 1, sizeof *chat->branches));
    chat->current = chat->branch_count++;
    *current(chat) = (chat_branch){.session = session};
    set_system(current(chat), has_role(messages, 0, "system") ? ramet_messages_content(messages, 0) : system);
    return RAMET_OK;
}

/* ---- Turns ---- */

/* The index of the user's last message, or the number of messages if there is none. */
static size_t last_question(const ramet_messages *messages) {
    for (size_t i = ramet_messages_count(messages); i-- > 0;)
        if (has_role(messages, i, "user")) return i;
    return ramet_messages_count(messages);
}

/* Rewinds to the shortest history that still holds `count` messages. Only the session knows where a message ends, and
 * forks are cheap, so we bisect with them. */
static ramet_status keep_messages(ramet_session session, size_t count, ramet_error *err) {
    size_t low = 0, high = 0;
    TRY(ramet_session_token_count(session, &high, err));
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        SCOPED(session) ramet_session probe = {0};
        SCOPED(messages) ramet_messages *held = NULL;
        TRY(ramet_session_fork(session, middle, &probe, err));
        TRY(ramet_session_messages(probe, &held, err));
        if (ramet_messages_count(held) >= count) high = middle;
        else low = middle + 1;
    }
    return ramet_session_rewind_to(session, low, err);
}

static ramet_status drop_last_exchange(ramet_session session, ramet_error *err) {
    SCOPED(messages) ramet_messages *messages = NULL;
    TRY(ramet_session_messages(session, &messages, err));
    size_t question = last_question(messages);
    if (question == ramet_messages_count(messages)) return fail(err, RAMET_ERR_RANGE, "there is nothing to undo");
    return keep_messages(session, question, err);
}

/* The turn runs in a fork, which takes the branch's place unless Ctrl-C came before the first token. */
static ramet_status answer(chat_state *chat, const ramet_messages *messages, ramet_error *err) {
    SCOPED(session) ramet_session other = {0};
    SCOPED(result) ramet_result *result = NULL;
    TRY(ramet_session_fork(current(chat)->session, RAMET_AT_END, &other, err));
    TRY(conversation_turn(other, messages, &chat->terms, true, &result, err));
    free(chat->figures);
    chat->figures = conversation_figures(result);
    bool stopped = strcmp(result->finish_reason, "cancelled") == 0;
    if (stopped && !result->token_count) {
        say("(stopped before the answer; the conversation is as it was)");
        return RAMET_OK;
    }
    ramet_session answered = other;
    other = current(chat)->session;
    current(chat)->session = answered;
    if (stopped) say("(stopped)");
    if (strcmp(result->finish_reason, "length") == 0) say("(cut off at --max-tokens or the end of the context)");
    return RAMET_OK;
}

static ramet_status ask(chat_state *chat, const char *text, ramet_error *err) {
    SCOPED(messages) ramet_messages *messages = NULL;
    TRY(conversation_messages(current(chat)->session, current(chat)->system, &messages, err));
    TRY(ramet_messages_add(messages, "user", text, err));
    return answer(chat, messages, err);
}

/* ---- Commands ---- */

typedef struct {
    chat_state *chat;
    const char *argument; /* Empty if there is none. */
    ramet_error *err;
} chat_call;

static ramet_status undo(chat_call call) {
    TRY(drop_last_exchange(current(call.chat)->session, call.err));
    say("Took back the last message and its answer.");
    return RAMET_OK;
}

static ramet_status retry(chat_call call) {
    SCOPED(messages) ramet_messages *messages = NULL;
    TRY(conversation_messages(current(call.chat)->session, current(call.chat)->system, &messages, call.err));
    size_t question = last_question(messages);
    if (question == ramet_messages_count(messages)) return fail(call.err, RAMET_ERR_RANGE, "there is nothing to retry");
    ramet_messages_truncate(messages, question + 1);
    int64_t *seed = &call.chat->terms.options.seed; /* The same one would give the same answer. */
    if (*seed != RAMET_UNSET) *seed = *seed < INT64_MAX ? *seed + 1 : 0;
    return answer(call.chat, messages, call.err);
}

static ramet_status fork_branch(chat_call call) {
    size_t parent = call.chat->current;
    ramet_session session;
    TRY(ramet_session_fork(current(call.chat)->session, RAMET_AT_END, &session, call.err));
    TRY(add_branch(call.chat, session, current(call.chat)->system, call.err));
    say("Now on branch %zu; /switch %zu goes back.", call.chat->current + 1, parent + 1);
    return RAMET_OK;
}

static ramet_status describe_branch(const chat_state *chat, size_t index, ramet_error *err) {
    enum { SHOWN_BYTES = 50 };
    SCOPED(messages) ramet_messages *messages = NULL;
    TRY(ramet_session_messages(chat->branches[index].session, &messages, err));
    const char *question = ramet_messages_content(messages, last_question(messages));
    if (!question) question = "";
    size_t size = strcspn(question, "\n");
    while (size > SHOWN_BYTES || (question[size] & 0xC0) == 0x80) size--;
    say("%c branch %zu, %zu messages  %.*s%s", index == chat->current ? '*' : ' ', index + 1,
        ramet_messages_count(messages), (int)size, question, question[size] ? "..." : "");
    return RAMET_OK;
}

static ramet_status switch_branch(chat_call call) {
    chat_state *chat = call.chat;
    if (*call.argument) {
        char *end = NULL;
        unsigned long number = strtoul(call.argument, &end, 10);
        if (*end || number < 1 || number > chat->branch_count)
            return fail(call.err, RAMET_ERR_RANGE, "there is no branch '%s'; /switch lists them", call.argument);
        chat->current = number - 1;
    }
    for (size_t i = 0; i < chat->branch_count; i++) TRY(describe_branch(chat, i, call.err));
    return RAMET_OK;
}

/* No shell has seen a path that is typed here. You free it. */
static char *expand_home(const char *path) {
    const char *home = variable("HOME");
    return home && starts_with(path, "~/") ? format("%s%s", home, path + 1) : format("%s", path);
}

static ramet_status save(chat_call call) {
    SCOPED(heap) char *path = expand_home(call.argument);
    TRY(ramet_session_save(current(call.chat)->session, path, 0, call.err));
    say("Saved to %s.", path);
    return RAMET_OK;
}

static ramet_status load(chat_call call) {
    SCOPED(heap) char *path = expand_home(call.argument);
    ramet_session session;
    TRY(ramet_session_load(call.chat->loaded.engine, path, 0, &call.chat->loaded.sessions, &session, call.err));
    TRY(add_branch(call.chat, session, NULL, call.err));
    return describe_branch(call.chat, call.chat->current, call.err);
}

static ramet_status reset(chat_call call) {
    TRY(ramet_session_reset(current(call.chat)->session, call.err));
    say("The conversation starts afresh.");
    return RAMET_OK;
}

static ramet_status system_message(chat_call call) {
    chat_branch *branch = current(call.chat);
    if (*call.argument) set_system(branch, call.argument);
    say("System message: %s", branch->system && *branch->system ? branch->system : "none, or the template's own");
    return RAMET_OK;
}

static ramet_status stats(chat_call call) {
    const loaded_model *loaded = &call.chat->loaded;
    size_t tokens = 0;
    ramet_engine_stats engine = RAMET_ENGINE_STATS_INIT;
    TRY(ramet_session_token_count(current(call.chat)->session, &tokens, call.err));
    TRY(ramet_engine_get_stats(loaded->engine, &engine, call.err));
    say("context: %zu of %u tokens; KV cache: %s of %s; weights: %s, %s", tokens, loaded->info->context,
        size_to_text(engine.kv_bytes).text, size_to_text(engine.kv_memory).text, loaded->info->weights,
        size_to_text(loaded->info->weight_bytes).text);
    if (call.chat->figures) say("%s", call.chat->figures);
    return RAMET_OK;
}

static ramet_status leave(chat_call call) {
    call.chat->ended = true;
    return RAMET_OK;
}

static ramet_status help(chat_call call);

static const struct {
    const char *name;
    const char *argument; /* Empty if it takes none, and in brackets if it may be left out. */
    ramet_status (*run)(chat_call call);
    const char *help;
} commands[] = {
    {"/undo", "", undo, "take back the last message and its answer"},
    {"/retry", "", retry, "answer the last message again"},
    {"/fork", "", fork_branch, "go on in a new branch, and keep this one"},
    {"/switch", "[N]", switch_branch, "list the branches, or go to one"},
    {"/save", "FILE", save, "write this branch to a session file"},
    {"/load", "FILE", load, "read a session file into a new branch"},
    {"/reset", "", reset, "empty this branch, but for its system message"},
    {"/system", "[TEXT]", system_message, "show the system message, or set it for the next answers"},
    {"/stats", "", stats, "show the context, the memory and the last answer's speed"},
    {"/help", "", help, "show this"},
    {"/exit", "", leave, "leave, as Ctrl-D does"},
};

static ramet_status help(chat_call call) {
    (void)call;
    for (size_t i = 0; i < COUNT(commands); i++)
        say("  %-7s %-7s %s", commands[i].name, commands[i].argument, commands[i].help);
    say("Ctrl-C stops an answer. End a line with \\ to add another. Start a message with\na space if it would start "
        "with /.");
    return RAMET_OK;
}

static ramet_status obey(chat_state *chat, char *typed, ramet_error *err) {
    while (ends_with(typed, " ")) typed[strlen(typed) - 1] = '\0';
    char *argument = typed + strcspn(typed, " \n");
    if (*argument) *argument++ = '\0';
    argument += strspn(argument, " ");
    suggestion guess = {.typed = typed};
    for (size_t i = 0; i < COUNT(commands); i++) {
        suggestion_offer(&guess, commands[i].name);
        if (strcmp(typed, commands[i].name) != 0) continue;
        const char *takes = commands[i].argument;
        if (*takes != '[' && !*takes != !*argument) return fail(err, RAMET_ERR_ARGUMENT, "usage: %s %s", typed, takes);
        return commands[i].run((chat_call){chat, argument, err});
    }
    return suggestion_fail(&guess, "command", "/help", err);
}

/* ---- The loop ---- */

static void converse(chat_state *chat) {
    SCOPED(editor) line_editor *editor = editor_open();
    while (!chat->ended) {
        SCOPED(heap) char *prompt = chat->branch_count > 1 ? format("%zu> ", chat->current + 1) : format("> ");
        SCOPED(heap) char *typed = editor_read(editor, prompt);
        if (!typed) return;
        char *text = typed + (starts_with(typed, " /") ? 1 : 0);
        if (text[strspn(text, " \t\n")]) {
            ramet_error err;
            if ((*typed == '/' ? obey(chat, typed, &err) : ask(chat, text, &err)) != RAMET_OK)
                say("error: %s", err.message);
            if (!chat->ended) fputc('\n', stderr);
        }
        interrupt_clear();
    }
}

ramet_status command_chat(const command_line *line, ramet_error *err) {
    SCOPED(chat) chat_state chat = {0};
    TRY(load_model(line, &chat.loaded, err));
    if (!ramet_tokenizer_template(chat.loaded.tokenizer))
        return fail(err, RAMET_ERR_UNSUPPORTED, "%s has no chat template; give a PROMPT for it to continue",
                    line->model);
    TRY(terms_open(line, chat.loaded.tokenizer, &chat.terms, err));
    ramet_session session;
    TRY(conversation_open(&chat.loaded, line->session_file, &session, err));
    TRY(add_branch(&chat, session, line->system, err));
    if (interrupted()) return fail_interrupted(err);

    say("Chatting with %s.\n/help lists the commands, Ctrl-C stops an answer, Ctrl-D leaves.\n", line->model);
    converse(&chat);
    return line->session_file ? ramet_session_save(current(&chat)->session, line->session_file, 0, err) : RAMET_OK;
}
