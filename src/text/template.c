/* Renders a conversation as clients send it, which is not always what its template can read: arguments come as strings,
 * content is null or a list, and the template may know nothing of tools. */
#include "text/template.h"

#include "text/messages.h"
#include "text/parts/habits.h"
#include "text/parts/prompt.h"

#include <xxhash.h>

typedef struct {
    rmt_habits habits; /* Zeroed unless the conversation has tools or calls. */
    bool joins_text, takes_bare_tools;
    json_object *arguments; /* For every call in order: those that came as a string, or else null. */
} adaptation;

/* ---- Before the template runs ---- */

static ramet_status read_arguments(json_object *call, json_object *all, ramet_error *err) {
    json_object *function = rmt_json_get(call, "function"), *parsed = NULL;
    if (!json_object_is_type(function, json_type_object)) function = call;
    if (!rmt_json_text(function, "name")) return rmt_fail(err, RAMET_ERR_ARGUMENT, "it has no name");
    json_object *given = rmt_json_get(function, "arguments");
    size_t size = (size_t)json_object_get_string_len(given);
    bool is_string = json_object_is_type(given, json_type_string);
    ramet_status status = size ? rmt_messages_parse_json(json_object_get_string(given), size, &parsed, err) : RAMET_OK;
    if (status != RAMET_OK)
        status = rmt_within(err, status == RAMET_ERR_FORMAT ? RAMET_ERR_ARGUMENT : status, "arguments");
    else if ((size || (given && !is_string)) && !json_object_is_type(size ? parsed : given, json_type_object))
        status = rmt_fail(err, RAMET_ERR_ARGUMENT, "its arguments are not a JSON object");
    else if (json_object_array_add(all, parsed)) status = rmt_fail_memory(err);
    if (status != RAMET_OK) json_object_put(parsed);
    return status;
}

static ramet_status make_plan(const rmt_template *template, const ramet_messages *messages, adaptation *plan,
                              ramet_error *err) {
    bool has_lists = false;
    for (size_t i = 0; i < ramet_messages_count(messages); i++) {
        json_object *message = json_object_array_get_idx(messages->list, i), *calls = rmt_messages_calls(messages, i);
        has_lists |= json_object_is_type(rmt_json_get(message, "content"), json_type_array);
        if (!calls && rmt_json_get(message, "tool_calls"))
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "messages[%zu].tool_calls is no array", i);
        for (size_t k = 0; calls && k < json_object_array_length(calls); k++) {
            ramet_status status = read_arguments(json_object_array_get_idx(calls, k), plan->arguments, err);
            RMT_TRY(rmt_within(err, status, "messages[%zu].tool_calls[%zu]", i, k));
        }
    }
    if (has_lists) RMT_TRY(rmt_habits_takes_strings(template, messages, &plan->joins_text, err));
    json_object *tools = rmt_json_get(messages->variables, "tools");
    bool has_tools = json_object_is_type(tools, json_type_array) && json_object_array_length(tools);
    if (!has_tools && !json_object_array_length(plan->arguments)) return RAMET_OK;
    if (has_tools) RMT_TRY(rmt_habits_takes_bare_tools(template, messages, &plan->takes_bare_tools, err));
    return rmt_habits_find(template, messages, &plan->habits, err);
}

/* ---- As it runs ---- */

/* A list with anything but text in it is the template's to understand. */
static jinja_value join_text(jinja_context *context, jinja_value content) {
    jinja_string joined = jinja_literal("");
    for (size_t i = 0; i < content.list.count; i++) {
        jinja_value part = content.list.items[i];
        if (part.kind != JINJA_DICT) return content;
        jinja_value text = rmt_field(context, part.list, "text"), type = rmt_field(context, part.list, "type");
        if (text.kind != JINJA_STRING || !rmt_jinja_equal(context, type, jinja_word("text"))) return content;
        if (i) jinja_put(context, &joined, "\n");
        rmt_jinja_append(context, &joined, text.string);
    }
    return jinja_text(joined);
}

/* The conversation may have begun with another model, whose ids this template would refuse. */
static void shorten_id(jinja_context *context, const rmt_call_style *style, jinja_list dict, const char *key) {
    jinja_value *id = rmt_jinja_lookup(context, dict, jinja_word(key));
    if (!style || !style->short_ids || !id || id->kind != JINJA_STRING || id->string.size == RMT_SHORT_ID) return;
    char shorter[RMT_ID_SIZE];
    rmt_call_id(style, XXH3_64bits(id->string.bytes, id->string.size), shorter);
    jinja_string copy = rmt_jinja_printf(context, "%s", shorter);
    id->string = jinja_borrow(copy.bytes, copy.size, rmt_jinja_origin(id->string));
}

static void adapt_calls(jinja_context *context, const adaptation *plan, size_t index, size_t *seen,
                        jinja_list *message) {
    const rmt_call_style *style = plan->habits.style;
    jinja_value given = rmt_field(context, *message, "tool_calls");
    jinja_list calls = given.kind == JINJA_LIST ? given.list : (jinja_list){0};
    if (style && style->single && calls.count > 1)
        rmt_jinja_raise(context, RAMET_ERR_ARGUMENT, "messages[%zu] has %zu calls, but it writes only one in a message",
                        index, calls.count);
    for (size_t i = 0; i < calls.count; i++) {
        jinja_list *function = rmt_prompt_function(context, &calls.items[i]);
        json_object *parsed = json_object_array_get_idx(plan->arguments, (*seen)++);
        jinja_value arguments = parsed ? rmt_jinja_from_json(context, parsed, (uint32_t)(RMT_ORIGIN_MESSAGE + index))
                                       : rmt_field(context, *function, "arguments");
        if (arguments.kind != JINJA_DICT) arguments = jinja_collection(JINJA_DICT, (jinja_list){0});
        rmt_jinja_store(context, function, jinja_word("arguments"), arguments);
        shorten_id(context, style, calls.items[i].list, "id");
    }
    if (!calls.count) rmt_field_remove(context, message, "tool_calls"); /* Templates take even none for a call. */
    else if (style && plan->habits.drops_calls) rmt_prompt_write_calls(context, style, message);
}

static void adapt(jinja_context *context, const void *user, jinja_list *messages, jinja_value *tools) {
    const adaptation *plan = user;
    for (size_t i = 0, seen = 0; i < messages->count; i++) {
        jinja_list *message = &messages->items[i].list;
        jinja_value content = rmt_field(context, *message, "content");
        if (content.kind == JINJA_NONE) content = jinja_word("");
        if (content.kind == JINJA_LIST && plan->joins_text) content = join_text(context, content);
        rmt_jinja_store(context, message, jinja_word("content"), content);
        shorten_id(context, plan->habits.style, *message, "tool_call_id");
        adapt_calls(context, plan, i, &seen, message);
    }
    if (plan->habits.needs_lesson) {
        rmt_prompt_teach(context, *tools, messages);
        *tools = jinja_none();
    }
    for (size_t i = 0; tools->kind == JINJA_LIST && !plan->takes_bare_tools && i < tools->list.count; i++)
        if (tools->list.items[i].kind == JINJA_DICT) rmt_prompt_complete_tool(context, &tools->list.items[i]);
}

ramet_status rmt_template_render(const rmt_template *template, const ramet_messages *messages, bool generation_prompt,
                                 rmt_jinja_output *output, ramet_error *err) {
    adaptation changes = {.arguments = json_object_new_array()};
    ramet_status status = changes.arguments ? make_plan(template, messages, &changes, err) : rmt_fail_memory(err);
    rmt_application application = {
        template, rmt_template_choose(template, messages), messages, generation_prompt, adapt, &changes};
    if (status == RAMET_OK) status = rmt_template_apply(&application, output, err);
    json_object_put(changes.arguments);
    return status;
}
