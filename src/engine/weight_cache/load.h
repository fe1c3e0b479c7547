/* Giving a planned program its weights by way of the cache. docs/performance.md has the rules. */
#ifndef RMT_ENGINE_WEIGHT_CACHE_LOAD_H
#define RMT_ENGINE_WEIGHT_CACHE_LOAD_H

#include "formats/package.h"
#include "program/weights.h"

/* As rmt_weights_load, for a program that was read from `package`. `option` is the model option `weight_cache`.
 * Trouble with the cache is no failure: the weights are then packed into memory, and program->weight_cache says why. */
ramet_status rmt_weights_load_cached(rmt_program *program, const rmt_compile_options *options,
                                     const rmt_package *package, const char *option);

#endif
