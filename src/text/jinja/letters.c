/* The case and the class of letters, in all of Unicode. */
#include "text/jinja/text.h"

#include <stdio.h>
#include <utf8proc.h>

enum { SHARP_S = 0xDF };

static bool is_cased(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

typedef struct {
    jinja_case wanted;
    bool inside_word;
} case_state;

static int change_letter(int32_t code, char *replacement, void *user) {
    case_state *state = user;
    bool upper = state->wanted == JINJA_UPPER, capital = state->wanted != JINJA_LOWER && !state->inside_word;
    if (state->wanted == JINJA_TITLE) state->inside_word = is_cased(code);
    else if (state->wanted == JINJA_TITLE_FILTER)
        state->inside_word = !rmt_jinja_is_space(code) && !(code > 0 && code < 0x80 && strchr("-({[<", code));
    else state->inside_word = true;

    if (code == SHARP_S && (upper || capital)) return snprintf(replacement, JINJA_MAX_REPLACEMENT, upper ? "SS" : "Ss");
    int32_t changed = upper ? utf8proc_toupper(code) : capital ? utf8proc_totitle(code) : utf8proc_tolower(code);
    return changed == code ? 0 : (int)utf8proc_encode_char(changed, (uint8_t *)replacement);
}

jinja_string rmt_jinja_change_case(jinja_context *context, jinja_string string, jinja_case wanted) {
    jinja_string changed = jinja_literal("");
    rmt_jinja_translate(context, &changed, string, change_letter, &(case_state){wanted, false});
    return changed;
}

static bool belongs(int32_t code, jinja_class wanted) {
    utf8proc_category_t category = utf8proc_category(code);
    bool letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
    switch (wanted) {
    case JINJA_ALL_LOWER: return category == UTF8PROC_CATEGORY_LL;
    case JINJA_ALL_UPPER: return category == UTF8PROC_CATEGORY_LU;
    case JINJA_ALL_LETTERS: return letter;
    case JINJA_ALL_DIGITS: return category == UTF8PROC_CATEGORY_ND;
    case JINJA_ALL_ALPHANUMERIC:
        return letter || (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO);
    default: return rmt_jinja_is_space(code);
    }
}

bool rmt_jinja_is_all(jinja_context *context, jinja_string string, jinja_class wanted) {
    bool any = false;
    for (size_t at = 0; at < string.size;) {
        jinja_spend(context, 1);
        int32_t code = rmt_jinja_next_character(string, &at);
        if ((wanted == JINJA_ALL_LOWER || wanted == JINJA_ALL_UPPER) && !is_cased(code)) continue;
        if (!belongs(code, wanted)) return false;
        any = true;
    }
    return any;
}
