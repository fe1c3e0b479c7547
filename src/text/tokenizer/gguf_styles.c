#include "text/tokenizer/gguf_styles.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define SPACES "|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* Words of letters, and words that also end where the case rises. */
#define WORDS(letters, digits)                                                                                         \
    CONTRACTION "|" LEAD "[" letters "]+|\\p{N}" digits "| ?[^\\s" letters "\\p{N}]+[\\r\\n]*" SPACES
#define CASED_WORDS(ending, digits)                                                                                    \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|\\p{N}" digits                               \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*" SPACES

static const rmt_gguf_style styles[] = {
    {.names = {"gpt-2", "phi-2", "granite-docling"}},
    {.names = {"refact"}}, /* The converter cannot tell Granite 3.1 from that older model, which splits digits. */
    {.names = {"smollm", "starcoder"}, .single_digits = true},
    {{"llama-bpe", "llama3", "llama-v3", "lfm2"}, WORDS("\\p{L}", "{1,3}"), .ignore_merges = true, .adds_bos = true},
    {.names = {"dbrx", "smaug-bpe"}, .pattern = WORDS("\\p{L}", "{1,3}")},
    {{"qwen2", "deepseek-r1-qwen"}, WORDS("\\p{L}", ""), .composes = true},
    {{"qwen35"}, WORDS("\\p{L}\\p{M}", ""), .composes = true},
    {{"gpt-4o"}, CASED_WORDS(CONTRACTION "?", "{1,3}"), .ignore_merges = true},
    {{"tekken", "pixtral"}, CASED_WORDS("", ""), .ignore_merges = true, .adds_bos = true},
};

const rmt_gguf_style *rmt_gguf_style_named(rmt_gguf_text name) {
    for (size_t i = 0; i < RMT_COUNT(styles); i++)
        for (const char *const *known = styles[i].names; *known; known++)
            if (rmt_gguf_text_is(name, *known)) return &styles[i];
    return NULL;
}
