#include "text/parts/habits.h"

static const char tool_probe[] =
    "{\"tools\": [{\"type\": \"function\", \"function\": {\"name\": \"probe\", \"description\": \"ProbeDefinition\","
    "  \"parameters\": {\"type\": \"object\", \"required\": [\"key\"],"
    "    \"properties\": {\"key\": {\"type\": \"string\", \"description\": \"Any\"}}}}}],"
    " \"messages\": [{\"role\": \"user\", \"content\": \"Question\"},"
    "  {\"role\": \"assistant\", \"content\": \"\", \"tool_calls\": [{\"id\": \"123456789\", \"type\": \"function\","
    "    \"function\": {\"name\": \"probe\", \"arguments\": {\"key\": \"ProbeArgument\"}}}]},"
    "  {\"role\": \"tool\", \"tool_call_id\": \"123456789\", \"name\": \"probe\", \"content\": \"Result\"}]}";

static const char string_probe[] = "[{\"role\": \"user\", \"content\": \"ProbeContent\"}]";
static const char bare_probe[] =
    "{\"tools\": [{\"name\": \"ProbeContent\"}], \"messages\": [{\"role\": \"user\", \"content\": \"Question\"}]}";

/* Gives the text without its white space, to free; an empty one if the template refuses the conversation. */
static ramet_status show(const rmt_template *template, const ramet_messages *messages, const char *conversation,
                         char **text, ramet_error *err) {
    ramet_messages *probe = NULL;
    RMT_TRY(ramet_messages_parse(conversation, strlen(conversation), &probe, err));
    rmt_jinja_output output = {0};
    rmt_application application = {template, rmt_template_choose(template, messages), probe, .generation_prompt = true};
    ramet_status status = rmt_template_apply(&application, &output, NULL);
    *text = status == RAMET_ERR_MEMORY ? NULL : rmt_calloc(output.text.count + 1, 1);
    for (size_t i = 0, kept = 0; *text && i < output.text.count; i++)
        if ((unsigned char)output.text.items[i] > ' ') (*text)[kept++] = output.text.items[i];
    rmt_jinja_output_free(&output);
    ramet_messages_free(probe);
    return *text ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_habits_find(const rmt_template *template, const ramet_messages *messages, rmt_habits *habits,
                             ramet_error *err) {
    char *text = NULL;
    RMT_TRY(show(template, messages, tool_probe, &text, err));
    *habits = (rmt_habits){.drops_calls = !strstr(text, "ProbeArgument")};
    for (size_t i = 0; !habits->style && i < rmt_call_style_count; i++)
        if (strstr(text, rmt_call_styles[i].sign)) habits->style = &rmt_call_styles[i];
    if (!strstr(text, "ProbeDefinition") || (habits->drops_calls && !habits->style))
        *habits = (rmt_habits){.style = &rmt_call_styles[0], .needs_lesson = true, .drops_calls = true};
    rmt_free(text);
    return RAMET_OK;
}

static ramet_status shows_content(const rmt_template *template, const ramet_messages *messages, const char *probe,
                                  bool *shows, ramet_error *err) {
    char *text = NULL;
    RMT_TRY(show(template, messages, probe, &text, err));
    *shows = strstr(text, "ProbeContent");
    rmt_free(text);
    return RAMET_OK;
}

ramet_status rmt_habits_takes_strings(const rmt_template *template, const ramet_messages *messages, bool *takes,
                                      ramet_error *err) {
    return shows_content(template, messages, string_probe, takes, err);
}

ramet_status rmt_habits_takes_bare_tools(const rmt_template *template, const ramet_messages *messages, bool *takes,
                                         ramet_error *err) {
    return shows_content(template, messages, bare_probe, takes, err);
}
