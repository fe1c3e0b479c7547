#include "text/parts/answer.h"

#include "text/chat.h"

#include <string.h>
#include <xxhash.h>

/* The same request and seed give the same ids. Those of earlier calls go in too, since many templates do not print
 * them, and a client that drops old messages could otherwise come back to the same prompt. */
static uint64_t seed_for_ids(const rmt_question *question) {
    const uint64_t turn[] = {(uint64_t)question->options->seed, question->choice};
    uint64_t hash = XXH3_64bits(turn, sizeof turn);
    hash = XXH3_64bits_withSeed(question->prompt, question->prompt_size * sizeof *question->prompt, hash);
    for (size_t i = 0; i < ramet_messages_count(question->messages); i++) {
        json_object *calls = rmt_messages_calls(question->messages, i);
        for (size_t k = 0; calls && k < json_object_array_length(calls); k++) {
            const char *id = rmt_json_text(json_object_array_get_idx(calls, k), "id");
            if (id) hash = XXH3_64bits_withSeed(id, strlen(id), hash);
        }
    }
    return hash;
}

ramet_status rmt_answer_open(rmt_answer *answer, const rmt_question *question, ramet_error *err) {
    const ramet_generate_options *options = question->options;
    RMT_TRY(rmt_stop_create(options->stop, options->stop_count, &answer->parts.stops, err));
    RMT_TRY(rmt_syntax_find(&answer->syntax, question->tokenizer, question->messages, options, question->prompt,
                            question->prompt_size, err));
    uint64_t seed = answer->syntax.tools.count ? seed_for_ids(question) : 0;
    answer->scanner = rmt_answer_scan_start(&answer->syntax, &answer->parts, seed);
    answer->decoder =
        rmt_decoder_create(rmt_chat_tokenizer(question->tokenizer), true, rmt_question_continues(question));
    bool stored =
        answer->decoder && rmt_bytes_append(&answer->written, "", 0) && rmt_bytes_append(&answer->parts.text, "", 0);
    return stored ? RAMET_OK : rmt_fail_memory(err);
}

void rmt_answer_free(rmt_answer *answer) {
    rmt_arena_free(&answer->syntax.arena);
    rmt_decoder_free(answer->decoder);
    rmt_free(answer->written.items);
    rmt_parts_free(&answer->parts);
    rmt_free(answer->pieces.items);
}

static ramet_status scan(rmt_answer *answer, bool last, ramet_error *err) {
    rmt_answer_scan(&answer->scanner, answer->written.items, answer->written.count, last);
    return answer->parts.failed ? rmt_fail_memory(err) : RAMET_OK;
}

ramet_status rmt_answer_push(rmt_answer *answer, ramet_token token, ramet_error *err) {
    char control = rmt_syntax_control(&answer->syntax, token);
    if (!control) RMT_TRY(rmt_decoder_push(answer->decoder, token, &answer->written, err));
    else if (!rmt_bytes_append(&answer->written, &control, 1)) return rmt_fail_memory(err);
    bool was_reasoning = answer->scanner.state == RMT_IN_REASONING;
    RMT_TRY(scan(answer, false, err));
    answer->reasoning_tokens += was_reasoning || answer->scanner.state == RMT_IN_REASONING;
    return RAMET_OK;
}

ramet_status rmt_answer_end(rmt_answer *answer, ramet_error *err) {
    if (answer->parts.ended) return RAMET_OK;
    RMT_TRY(rmt_decoder_finish(answer->decoder, &answer->written, err));
    return scan(answer, true, err);
}

bool rmt_answer_tell(rmt_answer *answer, ramet_token_event *event) {
    const rmt_parts *parts = &answer->parts;
    answer->pieces.count = 0;
    for (size_t i = answer->told_parts - (answer->told_parts > 0); i < rmt_parts_count(parts); i++) {
        bool is_new = i == answer->told_parts;
        ramet_part piece = rmt_parts_view(parts, i, is_new ? 0 : answer->told_size);
        if ((is_new || piece.text_size) && !rmt_vector_push(&answer->pieces, piece)) return false;
        answer->told_parts = i + 1;
        answer->told_size = parts->list.items[i].settled;
    }
    event->parts = answer->pieces.items;
    event->part_count = answer->pieces.count;
    event->text = parts->text.items + answer->told_text;
    event->text_size = parts->text.count - answer->told_text;
    answer->told_text = parts->text.count;
    return true;
}

const char *rmt_answer_reason(const rmt_answer *answer, bool out_of_tokens) {
    bool has_calls = false;
    for (size_t i = 0; i < answer->parts.list.count; i++) {
        const rmt_part *part = &answer->parts.list.items[i];
        if (part->kind == RAMET_PART_CALL && !part->whole) return "length";
        has_calls |= part->whole;
    }
    if (out_of_tokens && !answer->parts.stop) return "length";
    return has_calls ? "tool_calls" : "stop";
}
