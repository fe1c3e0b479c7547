#include "text/apply.h"

#include "text/messages.h"

jinja_value rmt_field(jinja_context *context, jinja_list dict, const char *key) {
    const jinja_value *value = rmt_jinja_lookup(context, dict, jinja_word(key));
    return value ? *value : jinja_none();
}

void rmt_field_remove(jinja_context *context, jinja_list *dict, const char *key) {
    jinja_value *value = rmt_jinja_lookup(context, *dict, jinja_word(key));
    if (!value) return;
    memmove(value - 1, value + 1, (size_t)(dict->items + dict->count - (value + 1)) * sizeof *value);
    dict->count -= 2;
}

/* A template may build a control token around one of these, as in '<|' + role + '|>', so they count as its own text.
 * Any other role is the caller's text: "end" must not become <|end|>. */
static bool is_ordinary_role(jinja_value role) {
    static const char *const roles[] = {"system", "developer", "user",    "assistant",  "model",
                                        "tool",   "function",  "ipython", "observation"};
    for (size_t i = 0; role.kind == JINJA_STRING && i < RMT_COUNT(roles); i++)
        if (jinja_spells(role.string, roles[i])) return true;
    return false;
}

/* Templates disagree on what reasoning is called, so it gets two names. "thinking" goes first, as in Python. */
static jinja_list alias_reasoning(jinja_context *context, jinja_list message) {
    static const char *const names[] = {"reasoning_content", "thinking", "reasoning"};
    for (size_t i = 0; i < RMT_COUNT(names); i++) {
        const jinja_value *reasoning = rmt_jinja_lookup(context, message, jinja_word(names[i]));
        if (!reasoning) continue;
        jinja_list aliased = {0};
        rmt_jinja_store(context, &aliased, jinja_word("thinking"), *reasoning);
        for (size_t k = 0; k < message.count; k += 2)
            rmt_jinja_store(context, &aliased, message.items[k], message.items[k + 1]);
        rmt_jinja_store(context, &aliased, jinja_word("reasoning_content"), *reasoning);
        return aliased;
    }
    return message;
}

/* Null fields are left out: templates cope with a missing "content", but would print a null one as "None". */
static jinja_value message_value(jinja_context *context, json_object *json, uint32_t origin) {
    jinja_list message = rmt_jinja_from_json(context, json, origin).list;
    size_t kept = 0;
    for (size_t i = 0; i < message.count; i += 2) {
        jinja_value key = message.items[i], value = message.items[i + 1];
        if (value.kind == JINJA_NONE) continue;
        if (jinja_spells(key.string, "role") && is_ordinary_role(value)) value.string.origin = RMT_ORIGIN_TEMPLATE;
        message.items[kept++] = key;
        message.items[kept++] = value;
    }
    return jinja_collection(JINJA_DICT, alias_reasoning(context, jinja_sublist(message, 0, kept)));
}

static void define(jinja_context *context, jinja_list *variables, const char *name, jinja_value value) {
    rmt_jinja_push(context, variables, jinja_word(name));
    rmt_jinja_push(context, variables, value);
}

/* Of two definitions of a name, the later holds. */
static jinja_list chat_variables(jinja_context *context, const void *user) {
    const rmt_application *request = user;
    jinja_list variables = rmt_jinja_from_json(context, request->template->special_tokens, RMT_ORIGIN_TEMPLATE).list,
               messages = {0};
    define(context, &variables, "documents", jinja_none());
    define(context, &variables, "add_generation_prompt", jinja_boolean(true));
    if (request->messages->variables)
        rmt_jinja_extend(context, &variables,
                         rmt_jinja_from_json(context, request->messages->variables, RMT_ORIGIN_VARIABLE).list);
    if (!request->generation_prompt) define(context, &variables, "add_generation_prompt", jinja_boolean(false));
    for (size_t i = 0; i < ramet_messages_count(request->messages); i++)
        rmt_jinja_push(context, &messages,
                       message_value(context, json_object_array_get_idx(request->messages->list, i),
                                     (uint32_t)(RMT_ORIGIN_MESSAGE + i)));
    jinja_value tools = rmt_field(context, variables, "tools");
    if (request->adapt) request->adapt(context, request->user, &messages, &tools);
    define(context, &variables, "tools", tools);
    define(context, &variables, "messages", jinja_collection(JINJA_LIST, messages));
    return variables;
}

const rmt_template_variant *rmt_template_choose(const rmt_template *template, const ramet_messages *messages) {
    bool for_tools = rmt_json_get(messages->variables, "tools") && rmt_template_exists(&template->for_tools);
    return for_tools ? &template->for_tools : &template->usual;
}

ramet_status rmt_template_apply(const rmt_application *application, rmt_jinja_output *output, ramet_error *err) {
    const rmt_template_variant *variant = application->variant;
    if (variant->status != RAMET_OK) return rmt_fail(err, variant->status, "%s", variant->error.message);
    if (!ramet_messages_count(application->messages))
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "the conversation has no messages");
    ramet_status status = rmt_jinja_render(variant->compiled, chat_variables, application, output, err);
    return rmt_within(err, status, "the chat template in %s", variant->file);
}
