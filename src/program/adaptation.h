/* Fits low-rank updates of a checkpoint's modules to the products that the passes have made of them. */
#ifndef RMT_PROGRAM_ADAPTATION_H
#define RMT_PROGRAM_ADAPTATION_H

#include "program/program.h"
#include "tensor/low_rank.h"

/* A module's weights W become W + scale * b a. */
typedef struct {
    const char *name; /* As rmt_program_find_weights gave it. */
    rmt_stored a, b;  /* Floats: [rank, depth] and [rows, rank]. */
    float scale;
} rmt_update;

/* The weights that a product has of a module, and their depth; NULL if none has. Wrappers such as "model." before
 * either name do not count, since checkpoints and adapters differ in them. */
const rmt_origin *rmt_program_find_weights(const rmt_program *program, const char *module, size_t *depth);

/* The result is in `arena`, and refers to no update. False without memory. */
bool rmt_adaptation_make(const rmt_program *program, const rmt_update *updates, size_t count, rmt_arena *arena,
                         rmt_adaptation *out);

#endif
