/* Reads subscripts as the integer form of an equation. A letter's label is its code point. */
#include "tensor/einsum/einsum.h"

#include <utf8proc.h>

static bool is_space(int32_t c) {
    return (c >= '\t' && c <= '\r') || utf8proc_category(c) == UTF8PROC_CATEGORY_ZS || c == 0xFEFF;
}
static bool is_label(int32_t c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c > 0x7F; }

bool rmt_einsum_tokens(ramet_exec *exec, const char *subscripts, const int64_t **tokens, size_t *count) {
    size_t size = strlen(subscripts);
    int64_t *out = rmt_scratch(exec, size, sizeof *out);
    if (!out) return false;
    *tokens = out, *count = 0;
    for (size_t at = 0; at < size;) {
        const char *rest = subscripts + at;
        int32_t c;
        utf8proc_ssize_t width = utf8proc_iterate((const uint8_t *)rest, (utf8proc_ssize_t)(size - at), &c);
        if (width < 0)
            return rmt_einsum_refuse(exec, RAMET_ERR_ARGUMENT, "byte %zu of the subscripts is not UTF-8", at);
        if (c == ',') out[(*count)++] = RAMET_EINSUM_COMMA;
        else if (strncmp(rest, "->", 2) == 0) out[(*count)++] = RAMET_EINSUM_ARROW, width = 2;
        else if (strncmp(rest, "...", 3) == 0) out[(*count)++] = RAMET_EINSUM_ELLIPSIS, width = 3;
        else if (is_label(c) && !is_space(c)) out[(*count)++] = c;
        else if (!is_space(c))
            return rmt_einsum_refuse(exec, RAMET_ERR_ARGUMENT, "'%c' at byte %zu of \"%s\" is not a label", *rest, at,
                                     subscripts);
        at += (size_t)width;
    }
    return true;
}
