/* What one answer may hold, and how that is marked: its styles, in the terms of the model's vocabulary, and the tools
 * that it may call.
 *
 * A marker may be a control token, which ordinary tokens that spell it must not be taken for. So here, and in the text
 * that the scanner reads, such a token is one byte that UTF-8 never uses. */
#ifndef RMT_TEXT_PARTS_SYNTAX_H
#define RMT_TEXT_PARTS_SYNTAX_H

#include "ramet/generate.h"
#include "text/parts/styles.h"
#include "text/parts/tools.h"

enum { RMT_FIRST_CONTROL_BYTE = 0xF5, RMT_MAX_CONTROLS = 0x100 - RMT_FIRST_CONTROL_BYTE };
static inline bool rmt_is_control(char byte) { return (unsigned char)byte >= RMT_FIRST_CONTROL_BYTE; }
static inline bool rmt_starts_marker(char byte) { return byte == '<' || byte == '[' || rmt_is_control(byte); }

/* Zeroed, it is that of plain text. */
typedef struct {
    rmt_reasoning_style reasoning; /* `open` is NULL if there can be none. */
    bool starts_in_reasoning;      /* The prompt has opened it. */
    rmt_call_style calls;          /* Without patterns unless the conversation has tools. */
    rmt_tools tools;               /* Those that may be called: none under the choice "none". */
    bool call_required, one_call;
    bool text_is_bound; /* By the caller's grammar. Whatever such a text holds is text. */
    ramet_token controls[RMT_MAX_CONTROLS];
    size_t control_count;
    rmt_arena arena;
} rmt_syntax;

/* Fills a zeroed `syntax`, whose arena you free also after a failure. It borrows `messages`, which are NULL for a turn
 * that is no chat. `prompt` is what they were rendered to. */
ramet_status rmt_syntax_find(rmt_syntax *syntax, const ramet_tokenizer *tokenizer, const ramet_messages *messages,
                             const ramet_generate_options *options, const ramet_token *prompt, size_t prompt_size,
                             ramet_error *err);

/* The byte that stands for a token in markers, or 0. */
char rmt_syntax_control(const rmt_syntax *syntax, ramet_token token);

static inline size_t rmt_pattern_count(const rmt_call_style *style) {
    size_t count = 0;
    while (count < RMT_STYLE_MAX_PATTERNS && style->patterns[count]) count++;
    return count;
}

#endif
