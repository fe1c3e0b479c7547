#include "stream.h"

#include "dialects/dialect.h"

void stream_send(model_answer *answer, json_object *event) {
    outlet_send(&answer->exchange->outlet, member_text(event, "type"), json_text(event));
    json_object_put(event);
    answer->events++;
}

void stream_open(model_answer *answer) {
    if (answer->streaming || !answer->request->stream) return;
    answer->streaming = true;
    outlet_stream(&answer->exchange->outlet, answer->dialect->keep_alive);
    answer->dialect->open(answer);
}

static void close_part(model_answer *answer) {
    if (answer->open_text && answer->dialect->close_part) answer->dialect->close_part(answer, &answer->open_part);
    printbuf_free(answer->open_text);
    answer->open_text = NULL;
}

/* Keeps the open part whole, for a dialect that repeats it when it ends. */
static void gather_piece(model_answer *answer, const ramet_part *piece) {
    size_t id_size = piece->id ? strlen(piece->id) + 1 : 0, name_size = piece->name ? strlen(piece->name) + 1 : 0;
    if (!answer->open_text) {
        answer->open_text = buffer_create();
        buffer_add(answer->open_text, piece->id, id_size);
        buffer_add(answer->open_text, piece->name, name_size);
    }
    buffer_add(answer->open_text, piece->text, piece->text_size);
    const char *kept = answer->open_text->buf;
    size_t start = id_size + name_size;
    answer->open_part =
        (ramet_part){piece->kind,    piece->index, kept,
                     kept + id_size, kept + start, .text_size = (size_t)answer->open_text->bpos - start};
}

void stream_parts(model_answer *answer, const ramet_token_event *event) {
    for (size_t i = 0; i < event->part_count; i++) {
        const ramet_part *piece = &event->parts[i];
        bool begins = !answer->open_text || piece->index != answer->open_part.index;
        if (begins) close_part(answer);
        gather_piece(answer, piece);
        if (begins) answer->dialect->open_part(answer, piece);
        if (piece->text_size) answer->dialect->piece(answer, piece);
    }
}

void stream_close(model_answer *answer) {
    stream_open(answer);
    close_part(answer);
    answer->dialect->close(answer);
}
