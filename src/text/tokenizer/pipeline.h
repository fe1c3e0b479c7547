/* Normalisers and pre-tokenisers. Each of the file's components is read as one or more of a few steps, which either
 * rewrite a piece of text or split it. */
#ifndef RMT_TEXT_TOKENIZER_PIPELINE_H
#define RMT_TEXT_TOKENIZER_PIPELINE_H

#include "text/tokenizer/character_map.h"

enum { RMT_PIPELINE_MAX_STEPS = 64 };

/* What Whitespace and single_word take for a character of a word, to put inside brackets. It is not Oniguruma's \w. */
#define RMT_WORD_CHARACTERS "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\p{Join_Control}"

typedef enum {
    RMT_STEP_NORMAL_FORM,
    RMT_STEP_LOWERCASE,
    RMT_STEP_BYTE_ALPHABET,
    RMT_STEP_CHARACTER_MAP,
    RMT_STEP_CLEAN,
    RMT_STEP_SPACE_IDEOGRAPHS,
    RMT_STEP_PREPEND,
    RMT_STEP_REPLACE,
    RMT_STEP_SPLIT,
} rmt_step_kind;

/* What a split does with the matches of its pattern. */
typedef enum {
    RMT_SPLIT_ISOLATED,
    RMT_SPLIT_REMOVED,
    RMT_SPLIT_WITH_PREVIOUS,
    RMT_SPLIT_WITH_NEXT,
    RMT_SPLIT_CONTIGUOUS,
} rmt_split_behavior;

typedef struct {
    rmt_step_kind kind;
    rmt_regex *pattern; /* Replace and split. */
    rmt_slice text;     /* Replace and prepend. */
    rmt_character_map map;
    rmt_split_behavior behavior;        /* Split. */
    bool invert;                        /* Split: the text between the matches counts as the matches. */
    bool compose, compatible;           /* Normal form. */
    bool unless_present, only_at_start; /* Prepend. */
} rmt_step;

/* Zeroed, it passes text through. */
typedef struct {
    rmt_step steps[RMT_PIPELINE_MAX_STEPS];
    size_t count;
    rmt_arena texts;
} rmt_pipeline;

ramet_status rmt_pipeline_read_normalizer(rmt_pipeline *pipeline, const json_object *root, ramet_error *err);
ramet_status rmt_pipeline_read_pre_tokenizer(rmt_pipeline *pipeline, const json_object *root, ramet_error *err);
void rmt_pipeline_free(rmt_pipeline *pipeline);

/* Takes each piece that comes out of a pipeline, in order. None is empty. */
typedef ramet_status (*rmt_piece_sink)(void *context, rmt_piece piece);

/* One thread's use of a pipeline. Set the first group of fields and zero the rest. */
typedef struct {
    const rmt_pipeline *pipeline;
    rmt_piece_sink sink;
    void *context;
    rmt_regex_scratch *regex_scratch;
    size_t room;    /* How many bytes its steps may still write, for all pieces together: see rmt_pipeline_room. */
    bool continues; /* Nothing is put before the start of the text. */
    ramet_error *err;

    rmt_piece_writer writers[RMT_PIPELINE_MAX_STEPS];
} rmt_pipeline_run;

/* Ample room for any real pipeline on a text of this size. A file could otherwise double the text at every step. */
size_t rmt_pipeline_room(size_t text_size);
ramet_status rmt_pipeline_feed(rmt_pipeline_run *run, rmt_piece piece);
void rmt_pipeline_run_free(rmt_pipeline_run *run);

#endif
