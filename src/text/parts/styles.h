/* The ways in which models write reasoning and tool calls, as data. The scanner reads by these patterns, and a turn's
 * grammar writes by them. */
#ifndef RMT_TEXT_PARTS_STYLES_H
#define RMT_TEXT_PARTS_STYLES_H

#include "base/memory.h"

#include <stdint.h>

/* A pattern is text with slots. White space in it is how the model was taught to write, and any amount is read. A
 * pattern that starts with a marker, <...> or [...], opens a call anywhere; another only where a part begins. */
enum {
    RMT_SLOT_NAME = 1,   /* A tool's. */
    RMT_SLOT_ID,         /* The model's own id for the call, which is dropped. */
    RMT_SLOT_OBJECT,     /* {"name": ..., "arguments": {...}}. It and those below hold arguments, and come last. */
    RMT_SLOT_LIST,       /* A JSON array of such objects. */
    RMT_SLOT_ARGUMENTS,  /* A JSON object. */
    RMT_SLOT_PARAMETERS, /* Each key and value between tags. */
};
static inline bool rmt_is_slot(char byte) { return byte >= RMT_SLOT_NAME && byte <= RMT_SLOT_PARAMETERS; }

enum { RMT_STYLE_MAX_PATTERNS = 5, RMT_SHORT_ID = 9, RMT_ID_SIZE = 17 };

typedef struct {
    const char *sign; /* In what its templates make of a call of the tool "probe", white space aside. */
    const char *patterns[RMT_STYLE_MAX_PATTERNS];
    const char *arguments_key;                    /* That RMT_SLOT_OBJECT is written with. Both usual ones are read. */
    const char *key_open, *key_close, *value_end; /* Of RMT_SLOT_PARAMETERS. A value has its lines to itself. */
    bool single;                                  /* A message holds one call at most. */
    bool short_ids;                               /* Ids must be RMT_SHORT_ID letters and digits. */
} rmt_call_style;

typedef struct {
    const char *open, *close;
    /* Where an answer is several messages: what starts the next one, the final text, and a remark before a call. */
    const char *next, *final, *remark;
} rmt_reasoning_style;

/* The first is also taught to models whose templates know no tools. */
extern const rmt_call_style rmt_call_styles[];
extern const rmt_reasoning_style rmt_reasoning_styles[];
extern const size_t rmt_call_style_count, rmt_reasoning_style_count;

/* Spells a hash as the id of a call. */
void rmt_call_id(const rmt_call_style *style, uint64_t hash, char id[RMT_ID_SIZE]);

#endif
