/* What each normaliser and pre-tokeniser of tokenizer.json means, in steps. */
#include "text/tokenizer/pipeline.h"

#include <string.h>

/* Takes over the step's pattern, also when it fails. */
static ramet_status add(rmt_pipeline *pipeline, rmt_step step, ramet_error *err) {
    if (pipeline->count == RMT_PIPELINE_MAX_STEPS) {
        rmt_regex_free(step.pattern);
        return rmt_fail(err, RAMET_ERR_LIMIT, "more than %d steps", RMT_PIPELINE_MAX_STEPS);
    }
    pipeline->steps[pipeline->count++] = step;
    return RAMET_OK;
}

static ramet_status add_with_regex(rmt_pipeline *pipeline, rmt_step step, const char *regex, ramet_error *err) {
    RMT_TRY(rmt_regex_compile(regex, strlen(regex), false, &step.pattern, err));
    return add(pipeline, step, err);
}

static rmt_step replace_with(rmt_slice text) { return (rmt_step){.kind = RMT_STEP_REPLACE, .text = text}; }
static rmt_step split_as(rmt_split_behavior behavior) {
    return (rmt_step){.kind = RMT_STEP_SPLIT, .behavior = behavior};
}

/* ---- Normalisers ---- */

static ramet_status read_normal_form(void *pipeline, const json_object *settings, ramet_error *err) {
    const char *form = rmt_json_text(settings, "type");
    rmt_step step = {.kind = RMT_STEP_NORMAL_FORM, .compose = strchr(form, 'C'), .compatible = strchr(form, 'K')};
    return add(pipeline, step, err);
}

static ramet_status read_lowercase(void *pipeline, const json_object *settings, ramet_error *err) {
    (void)settings;
    return add(pipeline, (rmt_step){.kind = RMT_STEP_LOWERCASE}, err);
}

static ramet_status read_strip(void *pipeline, const json_object *settings, ramet_error *err) {
    bool left = false, right = false;
    RMT_TRY(rmt_json_flag(settings, "strip_left", &left, err));
    RMT_TRY(rmt_json_flag(settings, "strip_right", &right, err));
    if (left) RMT_TRY(add_with_regex(pipeline, replace_with(RMT_SLICE("")), "\\A\\s+", err));
    /* The look-behind tries each run of spaces once, which keeps it linear. */
    return right ? add_with_regex(pipeline, replace_with(RMT_SLICE("")), "(?<!\\s)\\s+\\z", err) : RAMET_OK;
}

static ramet_status read_strip_accents(void *pipeline, const json_object *settings, ramet_error *err) {
    (void)settings;
    return add_with_regex(pipeline, replace_with(RMT_SLICE("")), "\\p{M}", err);
}

static ramet_status read_replace(void *builder, const json_object *settings, ramet_error *err) {
    rmt_pipeline *pipeline = builder;
    rmt_step step = {.kind = RMT_STEP_REPLACE};
    RMT_TRY(rmt_settings_text(settings, "content", &pipeline->texts, &step.text, err));
    RMT_TRY(rmt_settings_pattern(settings, &pipeline->texts, &step.pattern, err));
    return add(pipeline, step, err);
}

static ramet_status read_prepend(void *builder, const json_object *settings, ramet_error *err) {
    rmt_pipeline *pipeline = builder;
    rmt_step step = {.kind = RMT_STEP_PREPEND};
    RMT_TRY(rmt_settings_text(settings, "prepend", &pipeline->texts, &step.text, err));
    return add(pipeline, step, err);
}

static ramet_status read_bert_normalizer(void *pipeline, const json_object *settings, ramet_error *err) {
    bool cleans = true, spaces = true, lowers = true;
    RMT_TRY(rmt_json_flag(settings, "clean_text", &cleans, err));
    RMT_TRY(rmt_json_flag(settings, "handle_chinese_chars", &spaces, err));
    RMT_TRY(rmt_json_flag(settings, "lowercase", &lowers, err));
    bool strips = lowers;
    RMT_TRY(rmt_json_flag(settings, "strip_accents", &strips, err));
    if (cleans) RMT_TRY(add(pipeline, (rmt_step){.kind = RMT_STEP_CLEAN}, err));
    if (spaces) RMT_TRY(add(pipeline, (rmt_step){.kind = RMT_STEP_SPACE_IDEOGRAPHS}, err));
    if (strips) RMT_TRY(add(pipeline, (rmt_step){.kind = RMT_STEP_NORMAL_FORM}, err));
    if (strips) RMT_TRY(add_with_regex(pipeline, replace_with(RMT_SLICE("")), "\\p{Mn}", err));
    return lowers ? read_lowercase(pipeline, settings, err) : RAMET_OK;
}

static ramet_status read_precompiled(void *builder, const json_object *settings, ramet_error *err) {
    rmt_pipeline *pipeline = builder;
    rmt_step step = {.kind = RMT_STEP_CHARACTER_MAP};
    rmt_slice base64 = RMT_SLICE("");
    RMT_TRY(rmt_settings_text(settings, "precompiled_charsmap", &pipeline->texts, &base64, err));
    if (!base64.size) return RAMET_OK;
    RMT_TRY(rmt_character_map_read(&step.map, base64, &pipeline->texts, err));
    return add(pipeline, step, err);
}

ramet_status rmt_pipeline_read_normalizer(rmt_pipeline *pipeline, const json_object *root, ramet_error *err) {
    static const rmt_component components[] = {
        {"NFC", read_normal_form},
        {"NFD", read_normal_form},
        {"NFKC", read_normal_form},
        {"NFKD", read_normal_form},
        {"Lowercase", read_lowercase},
        {"StripAccents", read_strip_accents},
        {"Strip", read_strip},
        {"Replace", read_replace},
        {"Prepend", read_prepend},
        {"BertNormalizer", read_bert_normalizer},
        {"Precompiled", read_precompiled},
    };
    static const rmt_section section = {"normalizer", "normalizers", components, RMT_COUNT(components)};
    return rmt_settings_section(root, &section, pipeline, err);
}

/* ---- Pre-tokenisers ---- */

#define PUNCTUATION "\\p{P}$+<=>^`|~" /* ASCII's symbols count too. */

static ramet_status read_behavior(const json_object *settings, rmt_step *step, ramet_error *err) {
    static const char *const names[] = {
        [RMT_SPLIT_ISOLATED] = "Isolated",
        [RMT_SPLIT_REMOVED] = "Removed",
        [RMT_SPLIT_WITH_PREVIOUS] = "MergedWithPrevious",
        [RMT_SPLIT_WITH_NEXT] = "MergedWithNext",
        [RMT_SPLIT_CONTIGUOUS] = "Contiguous",
    };
    size_t index = RMT_SPLIT_ISOLATED;
    RMT_TRY(rmt_settings_choice(settings, "behavior", names, RMT_COUNT(names), &index, err));
    *step = split_as((rmt_split_behavior)index);
    return RAMET_OK;
}

static ramet_status read_split(void *builder, const json_object *settings, ramet_error *err) {
    rmt_pipeline *pipeline = builder;
    rmt_step step;
    RMT_TRY(read_behavior(settings, &step, err));
    RMT_TRY(rmt_json_flag(settings, "invert", &step.invert, err));
    RMT_TRY(rmt_settings_pattern(settings, &pipeline->texts, &step.pattern, err));
    return add(pipeline, step, err);
}

static ramet_status read_byte_level(void *pipeline, const json_object *settings, ramet_error *err) {
    static const char words[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    bool prepends = true, splits = true;
    RMT_TRY(rmt_json_flag(settings, "add_prefix_space", &prepends, err));
    RMT_TRY(rmt_json_flag(settings, "use_regex", &splits, err));
    rmt_step space = {.kind = RMT_STEP_PREPEND, .text = RMT_SLICE(" "), .unless_present = true};
    if (prepends) RMT_TRY(add(pipeline, space, err));
    if (splits) RMT_TRY(add_with_regex(pipeline, split_as(RMT_SPLIT_ISOLATED), words, err));
    return add(pipeline, (rmt_step){.kind = RMT_STEP_BYTE_ALPHABET}, err);
}

static ramet_status read_metaspace(void *builder, const json_object *settings, ramet_error *err) {
    rmt_pipeline *pipeline = builder;
    rmt_slice marker = {0};
    rmt_prepend_scheme scheme = RMT_PREPEND_ALWAYS;
    bool splits = true;
    RMT_TRY(rmt_settings_character(settings, "replacement", &pipeline->texts, &marker, err));
    RMT_TRY(rmt_settings_prepend_scheme(settings, &scheme, err));
    RMT_TRY(rmt_json_flag(settings, "split", &splits, err));

    RMT_TRY(add_with_regex(pipeline, replace_with(marker), " ", err));
    rmt_step prepend = {
        .kind = RMT_STEP_PREPEND, .text = marker, .unless_present = true, .only_at_start = scheme == RMT_PREPEND_FIRST};
    if (scheme != RMT_PREPEND_NEVER) RMT_TRY(add(pipeline, prepend, err));
    if (!splits) return RAMET_OK;
    rmt_step split = split_as(RMT_SPLIT_WITH_NEXT);
    RMT_TRY(rmt_regex_compile(marker.bytes, marker.size, true, &split.pattern, err));
    return add(pipeline, split, err);
}

static ramet_status read_digits(void *pipeline, const json_object *settings, ramet_error *err) {
    bool individual = false;
    RMT_TRY(rmt_json_flag(settings, "individual_digits", &individual, err));
    return add_with_regex(pipeline, split_as(individual ? RMT_SPLIT_ISOLATED : RMT_SPLIT_CONTIGUOUS), "\\p{N}", err);
}

static ramet_status read_punctuation(void *pipeline, const json_object *settings, ramet_error *err) {
    rmt_step step;
    RMT_TRY(read_behavior(settings, &step, err));
    return add_with_regex(pipeline, step, "[" PUNCTUATION "]", err);
}

static ramet_status read_whitespace(void *pipeline, const json_object *settings, ramet_error *err) {
    (void)settings;
    rmt_step step = {.kind = RMT_STEP_SPLIT, .behavior = RMT_SPLIT_REMOVED, .invert = true};
    return add_with_regex(pipeline, step, "[" RMT_WORD_CHARACTERS "]+|[^" RMT_WORD_CHARACTERS "\\s]+", err);
}

static ramet_status read_whitespace_split(void *pipeline, const json_object *settings, ramet_error *err) {
    (void)settings;
    return add_with_regex(pipeline, split_as(RMT_SPLIT_REMOVED), "\\s", err);
}

static ramet_status read_bert_words(void *pipeline, const json_object *settings, ramet_error *err) {
    (void)settings;
    rmt_step step = {.kind = RMT_STEP_SPLIT, .behavior = RMT_SPLIT_REMOVED, .invert = true};
    return add_with_regex(pipeline, step, "[^\\s" PUNCTUATION "]++|\\S", err);
}

ramet_status rmt_pipeline_read_pre_tokenizer(rmt_pipeline *pipeline, const json_object *root, ramet_error *err) {
    static const rmt_component components[] = {
        {"Split", read_split},
        {"ByteLevel", read_byte_level},
        {"Metaspace", read_metaspace},
        {"Digits", read_digits},
        {"Punctuation", read_punctuation},
        {"Whitespace", read_whitespace},
        {"WhitespaceSplit", read_whitespace_split},
        {"BertPreTokenizer", read_bert_words},
    };
    static const rmt_section section = {"pre_tokenizer", "pretokenizers", components, RMT_COUNT(components)};
    return rmt_settings_section(root, &section, pipeline, err);
}

void rmt_pipeline_free(rmt_pipeline *pipeline) {
    for (size_t i = 0; i < pipeline->count; i++) rmt_regex_free(pipeline->steps[i].pattern);
    rmt_arena_free(&pipeline->texts);
}
