/* A position that the session policy has checked against its session's length.
 *
 * The type is complete in policy.c alone. So whatever cuts or shares a session's state cannot be handed an unchecked
 * number, and has no bound of its own to get wrong. */
#ifndef RMT_ENGINE_POSITION_H
#define RMT_ENGINE_POSITION_H

#include <stddef.h>

typedef struct rmt_position rmt_position;

/* How many tokens come before it. */
size_t rmt_position_tokens(const rmt_position *position);

#endif
