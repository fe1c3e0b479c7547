/* The input is a chat template, which renders the conversation in chat.json. */
#include "fuzz.h"
#include "text/apply.h"
#include "text/open_turn.h"
#include "text/utf8.h"

#include <string.h>

static const char users_mark[] = "☃"; /* Each string of the conversation has one. */

static ramet_error err;

static const ramet_messages *conversation(void) {
    static ramet_messages *messages;
    if (messages) return messages;
    rmt_file file;
    FUZZ_REQUIRE(rmt_file_map("chat.json", &file, NULL) == RAMET_OK);
    FUZZ_REQUIRE(ramet_messages_parse((const char *)file.data, file.size, &messages, NULL) == RAMET_OK);
    rmt_file_close(&file);
    return messages;
}

/* Reaching the real limits takes seconds, so the first rendering starts close to them. */
static void use_up_limits(jinja_context *context, const void *user, jinja_list *messages, jinja_value *tools) {
    (void)user, (void)messages, (void)tools;
    context->steps = JINJA_MAX_STEPS - 100000;
    context->arena->bytes = JINJA_MAX_MEMORY - (1 << 20);
}

/* Frees the output. What the user wrote must never count as the template's, whose control tokens are obeyed. */
static ramet_status check(ramet_status status, rmt_jinja_output *output, bool could_write_mark) {
    FUZZ_REQUIRE(status == RAMET_OK || (status != RAMET_ERR_MEMORY && *err.message));
    size_t begin = 0;
    for (size_t i = 0; status == RAMET_OK && i < output->runs.count; begin = output->runs.items[i++].end) {
        jinja_run run = output->runs.items[i];
        const char *text = output->text.items + begin;
        FUZZ_REQUIRE(run.end >= begin && rmt_utf8_is_valid(text, run.end - begin));
        FUZZ_REQUIRE(run.origin < RMT_ORIGIN_MESSAGE + ramet_messages_count(conversation()));
        if (run.origin == RMT_ORIGIN_TEMPLATE && !could_write_mark)
            FUZZ_REQUIRE(!memmem(text, run.end - begin, users_mark, strlen(users_mark)));
    }
    FUZZ_REQUIRE(status != RAMET_OK || begin == output->text.count);
    rmt_jinja_output_free(output);
    *output = (rmt_jinja_output){0};
    return status;
}

bool fuzz_one(const uint8_t *data, size_t size) {
    rmt_template template = {.usual.file = "the input"};
    *err.message = '\0';
    if (rmt_jinja_compile((const char *)data, size, &template.usual.compiled, &err) != RAMET_OK) {
        FUZZ_REQUIRE(*err.message);
        return false;
    }
    bool could_write_mark = memmem(data, size, users_mark, strlen(users_mark)) || memmem(data, size, "2603", 4);
    rmt_jinja_output output = {0};
    rmt_application bare = {&template, &template.usual, conversation(), true, use_up_limits, NULL};
    bool taken = check(rmt_template_apply(&bare, &output, &err), &output, could_write_mark) == RAMET_OK;
    if (taken && memmem(data, size, "messages", strlen("messages"))) /* With the probes of its habits. */
        check(rmt_template_render_open(&template, conversation(), &output, &err), &output, could_write_mark);
    rmt_template_free(&template);
    return taken;
}
