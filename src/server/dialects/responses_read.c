#include "responses.h"
#include "server/transcript.h"

enum { MOST_NAMESPACE_BYTES = 256 }; /* It is repeated in the name of each of its tools. */

/* Templates know only functions with plain names. `tool` is a tool, a choice of one or a call. You free the name. */
static char *flat_name(const char *space, field tool) {
    const char *name = as_text(required(at(tool, "name")));
    return format("%s%s%s", space ? space : "", space && !ends_with(space, "__") ? "__" : "", name ? name : "");
}

/* ---- Input ---- */

static void read_call(field call, json_object *arguments, json_object *messages) {
    SCOPED(heap) char *name = flat_name(as_text(at(call, "namespace")), call);
    add_call(continue_message(messages, "assistant"), as_text(required(at(call, "call_id"))), name, arguments);
}

/* An assistant's reasoning, text and calls are items in a row, and make one message. */
static void read_item(field given, json_object *messages) {
    field type = at(given, "type");
    as_choice(type,
              "message, reasoning, function_call, function_call_output, custom_tool_call, custom_tool_call_output");
    if (says(type, "reasoning")) {
        json_object *text = read_content(at(given, "content"));
        if (text) extend_text(continue_message(messages, "assistant"), "reasoning_content", text);
    } else if (says(type, "function_call")) {
        read_call(given, share(as_string(at(given, "arguments"))), messages);
    } else if (says(type, "custom_tool_call")) {
        read_call(given, OBJECT({"input", share(as_string(at(given, "input")))}), messages);
    } else if (says(type, "function_call_output") || says(type, "custom_tool_call_output")) {
        add_call_result(messages, as_text(required(at(given, "call_id"))), read_content(at(given, "output")));
    } else {
        const char *role = as_choice(required(at(given, "role")), "system, developer, user, assistant");
        json_object *text = read_content(required(at(given, "content")));
        extend_text(continue_message(messages, strcmp(role, "developer") == 0 ? "system" : role), "content", text);
    }
}

void responses_read_items(field items, json_object *messages) {
    for (size_t i = 0; i < as_length(items); i++) read_item(item(items, i), messages);
}

/* ---- Tools ---- */

/* A custom tool takes free text, which the model gives as a function's one argument. */
static json_object *free_text_parameters(void) {
    return json_reread(
        "{\"type\": \"object\", \"properties\": {\"input\": {\"type\": \"string\"}}, \"required\": [\"input\"]}");
}

static void read_tool(field tool, const char *space, model_request *request) {
    field type = required(at(tool, "type"));
    as_choice(type, "function, custom");
    SCOPED(heap) char *name = flat_name(space, tool);
    add_tool(request->tools, name, tool,
             says(type, "custom") ? free_text_parameters() : share(as_object(at(tool, "parameters"))));
    put(member(request->dialect_state, "tools"), name,
        OBJECT({"type", share(type.value)}, {"name", share(at(tool, "name").value)}, {"namespace", string(space)}));
}

static void read_namespace(field space, model_request *request) {
    field name = required(at(space, "name")), members = at(space, "tools");
    const char *text = as_text(name);
    if (text && strlen(text) > MOST_NAMESPACE_BYTES) {
        field_refuse(name, "is longer than the limit of %d bytes", MOST_NAMESPACE_BYTES);
        return;
    }
    for (size_t i = 0; i < as_length(members); i++) read_tool(item(members, i), text, request);
}

/* Codex offers these without being asked to. They run at OpenAI, so our model is not told of them. */
static bool is_hosted_offer(field type) {
    return says(type, "web_search") || says(type, "image_generation") || says(type, "tool_search");
}

static void read_tools(field body, model_request *request) {
    field tools = at(body, "tools"), choice = at(body, "tool_choice");
    for (size_t i = 0; i < as_length(tools); i++) {
        field tool = item(tools, i), type = at(tool, "type");
        if (says(type, "namespace")) read_namespace(tool, request);
        else if (!is_hosted_offer(type)) read_tool(tool, NULL, request);
    }
    if (is_string(choice)) {
        request->options.tool_choice = as_choice(choice, "auto, none, required");
    } else if (choice.value) {
        as_choice(at(choice, "type"), "function, custom");
        SCOPED(heap) char *name = flat_name(as_text(at(choice, "namespace")), choice);
        request->options.tool_name = json_object_get_string(put(request->dialect_state, "chosen", string(name)));
    }
    read_parallel_calls(as_flag(at(body, "parallel_tool_calls"), true), request);
}

void responses_read(field body, model_request *request) {
    request->dialect_state = OBJECT({"tools", object()});
    request->previous_id = as_text(at(body, "previous_response_id"));
    field input = at(body, "input"), form = at(at(body, "text"), "format"), include = at(body, "include");
    if (!request->previous_id && !is_string(input) && !as_length(required(input))) field_refuse(input, "is empty");
    if (is_string(input)) add_message(request->messages, "user", share(input.value));
    else responses_read_items(input, request->messages);
    as_string(at(body, "instructions"));
    as_object(at(body, "metadata"));
    as_flag(at(body, "store"), true);
    read_tools(body, request);
    read_max_tokens(at(body, "max_output_tokens"), request);
    read_stops(at(body, "stop"), request);
    read_effort(at(at(body, "reasoning"), "effort"), request);
    openai_read_format(form, form, request);
    for (size_t i = 0; i < as_length(include); i++)
        if (says(item(include, i), "message.output_text.logprobs"))
            field_refuse(item(include, i), "is not supported here; chat completions have log-probabilities");
    field_only(at(body, "top_logprobs"), "0");
    field_only(at(body, "background"), "false");
    field_only(at(body, "truncation"), "\"disabled\"");
    openai_read_advice(body);
    fields_ignore(body, "stream_options client_metadata max_tool_calls storage_routing access_programs");
}
