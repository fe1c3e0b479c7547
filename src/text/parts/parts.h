/* The parts of an answer as they grow, with the stop strings that end its text.
 *
 * After an allocation fails, or the answer ends, writes do nothing. So a writer checks `failed` once, at its end. */
#ifndef RMT_TEXT_PARTS_PARTS_H
#define RMT_TEXT_PARTS_PARTS_H

#include "ramet/generate.h"
#include "text/parts/styles.h"
#include "text/stop.h"

typedef struct {
    ramet_part_kind kind;
    const char *name;
    char id[RMT_ID_SIZE];
    rmt_bytes text;
    size_t settled; /* How much of the text can no longer turn out to be a stop string. */
    bool whole;     /* A call whose arguments have ended, and are a JSON object. */
} rmt_part;

/* Zeroed but for `stops`, which it owns, it is empty. */
typedef struct {
    RMT_VECTOR(rmt_part) list;
    rmt_bytes text; /* What is settled of the parts that are text. */
    rmt_stop_scanner *stops;
    const char *stop; /* The one that was found. */
    bool ended, failed;
} rmt_parts;

void rmt_parts_free(rmt_parts *parts);

/* Adds whole characters to the last part, or to a new one if that is of another kind. */
void rmt_parts_write(rmt_parts *parts, ramet_part_kind kind, const char *text, size_t size);

void rmt_parts_begin_call(rmt_parts *parts, const char *name, const char *id);
void rmt_parts_end_call(rmt_parts *parts);

/* Settles the text that was held back, and ends the answer. */
void rmt_parts_end(rmt_parts *parts);

/* How many there are to show: text counts only once some of it is settled. */
size_t rmt_parts_count(const rmt_parts *parts);

/* What is settled of a part, from an offset on. */
ramet_part rmt_parts_view(const rmt_parts *parts, size_t index, size_t from);

/* A copy of them all in one allocation, or NULL without memory. */
ramet_part *rmt_parts_copy(const rmt_parts *parts);

/* Adds them to a conversation's last message, in OpenAI's form. A call that is not whole is left out. After a failure
 * the message may have some of them. */
ramet_status rmt_parts_record(const rmt_parts *parts, ramet_messages *messages, ramet_error *err);

#endif
