/* A decoder compiled to run: a lowered graph, its weights in the kernels' layout, and its schedule.
 * It is immutable, and refers to none of the model's files. */
#ifndef RMT_PROGRAM_PROGRAM_H
#define RMT_PROGRAM_PROGRAM_H

#include "base/file.h"
#include "base/pool.h"
#include "kernels/kv.h"
#include "program/schedule.h"
#include "ramet/model.h"

typedef struct {
    rmt_graph graph;
    uint8_t *own_weights; /* One of these two holds the block of weights. */
    rmt_file cached_weights;
    size_t weight_bytes;
    rmt_schedule schedule;

    size_t vocabulary, layers;
    size_t hidden_width;      /* Of the hidden rows that a step gives; 0 if it gives none. */
    bool is_encoder;          /* It gives hidden rows and no logits. */
    size_t context;           /* The length of the shortest table of positions; 0 if there is none. */
    rmt_memory_layout layout; /* But for the type of its KV, which each engine chooses. */
    uint64_t parameters;
    uint64_t identity; /* A hash of the ops and the weights. */
    const char *weight_type;
    const char *weight_cache; /* What became of the cache, in words. NULL if there was none. */
} rmt_program;

typedef struct {
    unsigned bits; /* 4 or 8 to quantise float weights, else 0. */
    size_t threads;
    size_t most_bytes; /* For the weights, a short step, a page of KV and the state. 0 for no limit. */
    /* Called after every few megabytes of weights, when none of their source is being read. */
    ramet_progress_fn progress;
    void *user;
    /* NULL, or a program that was compiled from the same files, which have stayed mapped since. A matrix that both have
     * is borrowed from it, so it must outlive this one. */
    const rmt_program *donor;
} rmt_compile_options;

/* Compiles the plain graph in program->graph. Errors go to that graph's `err`. Free the program even if this fails. */
ramet_status rmt_program_compile(rmt_program *program, const rmt_compile_options *options);
void rmt_program_free(rmt_program *program);
void rmt_program_drop_weights(rmt_program *program); /* For one that runs elsewhere. Its graph stays. */

/* All of compiling but the packing and binding of weights.h. */
ramet_status rmt_program_plan(rmt_program *program, const rmt_compile_options *options);

#endif
