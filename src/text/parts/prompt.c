#include "text/parts/prompt.h"

#include "text/apply.h"
#include "text/jinja/builtins.h"

static void put_json(jinja_context *context, jinja_string *text, jinja_value value) {
    const jinja_value defaults[] = {jinja_none(), jinja_none(), jinja_none(), jinja_none()};
    rmt_jinja_append(context, text, rmt_jinja_tojson(context, value, defaults).string);
}

static void put_content(jinja_context *context, jinja_string *text, jinja_list message) {
    jinja_value content = rmt_field(context, message, "content");
    if (content.kind == JINJA_STRING) rmt_jinja_append(context, text, content.string);
    else put_json(context, text, content);
}

static void set_content(jinja_context *context, jinja_list *message, jinja_string text) {
    rmt_jinja_store(context, message, jinja_word("content"), jinja_text(text));
}

static bool has_role(jinja_context *context, jinja_list message, const char *role) {
    return rmt_jinja_equal(context, rmt_field(context, message, "role"), jinja_word(role));
}

/* ---- Calls ---- */

jinja_list *rmt_prompt_function(jinja_context *context, jinja_value *call) {
    jinja_value *function = rmt_jinja_lookup(context, call->list, jinja_word("function"));
    return function && function->kind == JINJA_DICT ? &function->list : &call->list;
}

static void put_objects(jinja_context *context, jinja_string *text, const rmt_call_style *style, jinja_list calls) {
    for (size_t i = 0; i < calls.count; i++) {
        jinja_list function = *rmt_prompt_function(context, &calls.items[i]);
        jinja_put(context, text, i ? ", {\"name\": " : "{\"name\": ");
        put_json(context, text, rmt_field(context, function, "name"));
        rmt_jinja_append(context, text, rmt_jinja_printf(context, ", \"%s\": ", style->arguments_key));
        put_json(context, text, rmt_field(context, function, "arguments"));
        jinja_put(context, text, "}");
    }
}

/* Only styles of objects and lists have templates that drop calls: the others' signs are written calls. */
static void put_pattern(jinja_context *context, jinja_string *text, const rmt_call_style *style, jinja_list calls) {
    for (const char *at = style->patterns[0]; *at; at++) {
        if (*at == RMT_SLOT_LIST) jinja_put(context, text, "[");
        if (rmt_is_slot(*at)) put_objects(context, text, style, calls);
        else rmt_jinja_append(context, text, jinja_borrow(at, 1, RMT_ORIGIN_TEMPLATE));
        if (*at == RMT_SLOT_LIST) jinja_put(context, text, "]");
    }
}

void rmt_prompt_write_calls(jinja_context *context, const rmt_call_style *style, jinja_list *message) {
    jinja_list calls = rmt_field(context, *message, "tool_calls").list;
    size_t together = strchr(style->patterns[0], RMT_SLOT_LIST) ? calls.count : 1;
    jinja_string text = jinja_literal("");
    put_content(context, &text, *message);
    for (size_t i = 0; i < calls.count; i += together) {
        if (text.size) jinja_put(context, &text, "\n");
        put_pattern(context, &text, style, jinja_sublist(calls, i, i + together));
    }
    set_content(context, message, text);
    rmt_field_remove(context, message, "tool_calls");
}

/* ---- Definitions and results ---- */

static void supply(jinja_context *context, jinja_list *dict, const char *key, jinja_value value) {
    if (rmt_field(context, *dict, key).kind == JINJA_NONE) rmt_jinja_store(context, dict, jinja_word(key), value);
}

void rmt_prompt_complete_tool(jinja_context *context, jinja_value *tool) {
    if (rmt_field(context, tool->list, "function").kind != JINJA_DICT) {
        jinja_list whole = {0};
        supply(context, &whole, "type", jinja_word("function"));
        supply(context, &whole, "function", *tool);
        tool->list = whole;
    }
    jinja_list *function = rmt_prompt_function(context, tool), none = {0};
    supply(context, &none, "type", jinja_word("object"));
    supply(context, &none, "properties", jinja_collection(JINJA_DICT, (jinja_list){0}));
    supply(context, function, "description", jinja_word(""));
    supply(context, function, "parameters", jinja_collection(JINJA_DICT, none));
}

static void put_lesson(jinja_context *context, jinja_string *text, jinja_list tools) {
    jinja_put(context, text, "You can call these tools:\n<tools>\n");
    for (size_t i = 0; i < tools.count; i++) {
        put_json(context, text, tools.items[i]);
        jinja_put(context, text, "\n");
    }
    jinja_put(context, text,
              "</tools>\nTo call one, write its name and its arguments as JSON in this form:\n"
              "<tool_call>\n{\"name\": <name>, \"arguments\": <object>}\n</tool_call>\n"
              "Its result will come back between <tool_response> tags.");
}

/* No system message is added: some templates refuse one, and others would lose their own. */
static void explain_tools(jinja_context *context, jinja_list tools, jinja_list *message) {
    bool follows = has_role(context, *message, "system");
    jinja_string text = jinja_literal("");
    if (follows) put_content(context, &text, *message);
    else put_lesson(context, &text, tools);
    jinja_put(context, &text, "\n\n");
    if (follows) put_lesson(context, &text, tools);
    else put_content(context, &text, *message);
    set_content(context, message, text);
}

/* Templates may demand that the user and the assistant take turns, so a run of results is one message, together with
 * what the user says next. Gives the index after them. */
static size_t gather_results(jinja_context *context, jinja_list messages, size_t at, jinja_list *message) {
    jinja_string text = jinja_literal("");
    for (; at < messages.count && has_role(context, messages.items[at].list, "tool"); at++) {
        jinja_put(context, &text, text.size ? "\n<tool_response>\n" : "<tool_response>\n");
        put_content(context, &text, messages.items[at].list);
        jinja_put(context, &text, "\n</tool_response>");
    }
    if (at < messages.count && has_role(context, messages.items[at].list, "user")) {
        jinja_put(context, &text, "\n\n");
        put_content(context, &text, messages.items[at++].list);
    }
    *message = (jinja_list){0};
    rmt_jinja_store(context, message, jinja_word("role"), jinja_word("user"));
    set_content(context, message, text);
    return at;
}

void rmt_prompt_teach(jinja_context *context, jinja_value tools, jinja_list *messages) {
    jinja_list taught = {0};
    for (size_t at = 0; at < messages->count;) {
        jinja_list message = messages->items[at].list;
        at = has_role(context, message, "tool") ? gather_results(context, *messages, at, &message) : at + 1;
        if (!taught.count && rmt_jinja_truth(tools)) explain_tools(context, rmt_jinja_items(context, tools), &message);
        rmt_jinja_push(context, &taught, jinja_collection(JINJA_DICT, message));
    }
    *messages = taught;
}
