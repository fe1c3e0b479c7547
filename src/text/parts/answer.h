/* A turn's answer, from its tokens to its parts. Only a chat's has reasoning and calls; any other is one text. */
#ifndef RMT_TEXT_PARTS_ANSWER_H
#define RMT_TEXT_PARTS_ANSWER_H

#include "text/parts/scanner.h"
#include "text/tokenizer.h"

/* It must not move once it is open. */
typedef struct {
    rmt_syntax syntax;
    rmt_decoder *decoder;
    rmt_bytes written; /* As the model wrote it. */
    rmt_answer_scanner scanner;
    rmt_parts parts;
    size_t reasoning_tokens; /* With its markers. */
    RMT_VECTOR(ramet_part) pieces;
    size_t told_parts, told_size, told_text; /* What events have had: parts, bytes of the last of them, and text. */
} rmt_answer;

/* All of it is borrowed for the answer's life, but the prompt. */
typedef struct {
    const ramet_tokenizer *tokenizer;
    const ramet_generate_options *options; /* With the seed settled. */
    uint32_t choice;
    const ramet_messages *messages; /* Of a chat, else NULL. */
    const ramet_token *prompt;
    size_t prompt_size;
} rmt_question;

/* Whether the answer goes on with a text, so that its first token keeps a leading space. */
static inline bool rmt_question_continues(const rmt_question *question) {
    return !question->messages || (question->options->flags & RAMET_TEXT_CONTINUE);
}

/* Fills a zeroed `answer`, which you free also after a failure. */
ramet_status rmt_answer_open(rmt_answer *answer, const rmt_question *question, ramet_error *err);
void rmt_answer_free(rmt_answer *answer);

/* Takes a token, after which `parts.ended` tells whether a stop string or a call has ended the answer. Ending it
 * releases what was held back. */
ramet_status rmt_answer_push(rmt_answer *answer, ramet_token token, ramet_error *err);
ramet_status rmt_answer_end(rmt_answer *answer, ramet_error *err);

/* Sets an event's text and parts to what is new since the last event. False without memory. */
bool rmt_answer_tell(rmt_answer *answer, ramet_token_event *event);

/* Why an ended answer ended: "stop", "tool_calls" or "length". */
const char *rmt_answer_reason(const rmt_answer *answer, bool out_of_tokens);

#endif
