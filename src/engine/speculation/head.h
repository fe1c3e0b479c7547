/* A draft head, compiled. It runs on our own kernels whichever backend runs the model. */
#ifndef RMT_ENGINE_SPECULATION_HEAD_H
#define RMT_ENGINE_SPECULATION_HEAD_H

#include "formats/heads/head.h"
#include "program/program.h"

typedef struct rmt_head {
    rmt_program program;
    rmt_head_shape shape;
} rmt_head;

#endif
