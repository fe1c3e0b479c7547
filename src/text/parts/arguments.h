/* Reads a call's arguments as they come, and writes them to the last part as a JSON object. */
#ifndef RMT_TEXT_PARTS_ARGUMENTS_H
#define RMT_TEXT_PARTS_ARGUMENTS_H

#include "text/parts/match.h"
#include "text/parts/parameters.h"
#include "text/parts/parts.h"

/* Zeroed but for the first three, it is at their start. */
typedef struct {
    const rmt_call_style *style;
    rmt_call_head head;
    rmt_parts *parts;
    rmt_json_walk walk;
    size_t keys;             /* Between tags: how many have come, */
    rmt_parameter parameter; /* and the last one's types, */
    bool in_value;           /* until its value ends. */
} rmt_arguments;

/* Moves the cursor past what it has written, whatever it gives: RMT_YES at their end, and RMT_NO where they break off.
 */
rmt_match rmt_arguments_read(rmt_arguments *arguments, rmt_cursor *cursor);

#endif
