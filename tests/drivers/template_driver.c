/* Renders conversations through the public calls. Each line of input is a JSON object with a "model", the text of a
 * "chat", "flags", and whether to "encode". Each line of output is one with the "text" and its "ids", or an "error".
 * With "verbatim" the template gets the conversation without any change for its sake, and there are no ids. */
#include "base/json.h"
#include "text/apply.h"
#include "text/chat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ramet_status apply(const rmt_template *template, const ramet_messages *messages, char **text, size_t *size,
                          ramet_error *err) {
    rmt_jinja_output output = {0};
    rmt_application application = {template, rmt_template_choose(template, messages), messages,
                                   .generation_prompt = true};
    ramet_status status = rmt_template_apply(&application, &output, err);
    if (status == RAMET_OK) *text = rmt_copy(output.text.items, *size = output.text.count, 1);
    rmt_jinja_output_free(&output);
    return status;
}

static ramet_status render(const ramet_tokenizer *tokenizer, json_object *request, json_object *reply,
                           ramet_error *err) {
    const char *chat = rmt_json_text(request, "chat");
    ramet_messages *messages = NULL;
    RMT_TRY(ramet_messages_parse(chat, strlen(chat), &messages, err));
    char *text = NULL;
    ramet_token *ids = NULL;
    size_t size = 0, count = 0;
    uint32_t flags = (uint32_t)json_object_get_int(rmt_json_get(request, "flags"));
    bool encode = json_object_get_boolean(rmt_json_get(request, "encode"));
    ramet_status status = json_object_get_boolean(rmt_json_get(request, "verbatim"))
                              ? apply(rmt_chat_template(tokenizer), messages, &text, &size, err)
                              : ramet_tokenizer_render(tokenizer, messages, flags, &text, &size, encode ? &ids : NULL,
                                                       encode ? &count : NULL, err);
    ramet_messages_free(messages);
    RMT_TRY(status);
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < count; i++) json_object_array_add(list, json_object_new_int(ids[i]));
    json_object_object_add(reply, "ids", list);
    json_object_object_add(reply, "text", json_object_new_string_len(text, (int)size));
    ramet_free(text);
    ramet_free(ids);
    return RAMET_OK;
}

static ramet_status serve(const char *line, json_object *reply, ramet_error *err) {
    json_object *request = NULL;
    RMT_TRY(rmt_json_parse(line, strlen(line), &request, err));
    ramet_tokenizer *tokenizer = NULL;
    ramet_status status = ramet_tokenizer_open(rmt_json_text(request, "model"), &tokenizer, err);
    if (status == RAMET_OK) status = render(tokenizer, request, reply, err);
    ramet_tokenizer_close(tokenizer);
    json_object_put(request);
    return status;
}

int main(void) {
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        ramet_error err;
        json_object *reply = json_object_new_object();
        if (serve(line, reply, &err) != RAMET_OK)
            json_object_object_add(reply, "error", json_object_new_string(err.message));
        puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
        fflush(stdout);
        json_object_put(reply);
    }
    free(line);
    return 0;
}
