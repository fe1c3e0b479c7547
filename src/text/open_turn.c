/* A template has no way to leave a turn open. So a mark goes after the content, and the text is cut where it shows. */
#include "text/open_turn.h"

#include "text/messages.h"

#include <string.h>

static const char mark[] = "RAMET_OPEN_TURN "; /* Its space tells whether the template trims. */
enum { MARK_SIZE = sizeof mark - 1, TRIMMED_SIZE = MARK_SIZE - 1 };

static ramet_status cut_at_mark(rmt_jinja_output *output, ramet_error *err) {
    char *text = output->text.items;
    size_t end = output->text.count;
    while (end >= TRIMMED_SIZE && memcmp(text + end - TRIMMED_SIZE, mark, TRIMMED_SIZE) != 0) end--;
    if (end < TRIMMED_SIZE)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "the chat template drops the end of the message to continue");
    bool trims = text[end] != ' ';
    end -= TRIMMED_SIZE;
    while (trims && end && text[end - 1] && strchr(" \t\n\v\f\r", text[end - 1])) end--;
    text[output->text.count = end] = '\0';
    jinja_run *runs = output->runs.items;
    while (output->runs.count > 1 && runs[output->runs.count - 2].end >= end) output->runs.count--;
    runs[output->runs.count - 1].end = (uint32_t)end;
    return RAMET_OK;
}

ramet_status rmt_template_render_open(const rmt_template *template, const ramet_messages *messages,
                                      rmt_jinja_output *output, ramet_error *err) {
    ramet_messages *copy = NULL;
    RMT_TRY(rmt_messages_copy(messages, ramet_messages_count(messages), &copy, err));
    ramet_messages marked = *messages;
    marked.list = copy->list;
    ramet_status status = rmt_messages_extend(&marked, mark, MARK_SIZE, err);
    if (status == RAMET_OK) status = rmt_template_render(template, &marked, false, output, err);
    ramet_messages_free(copy);
    return status == RAMET_OK ? cut_at_mark(output, err) : status;
}
