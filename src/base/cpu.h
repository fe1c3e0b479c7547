/* What this machine offers the process: instruction sets, cores, memory and a clock. */
#ifndef RMT_BASE_CPU_H
#define RMT_BASE_CPU_H

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* AVX2 includes FMA and F16C; AVX-512 is F, BW, DQ, VL and VNNI; NEON includes the dot product. */
typedef enum { RMT_ISA_SCALAR, RMT_ISA_AVX2, RMT_ISA_AVX512, RMT_ISA_NEON, RMT_ISA_COUNT } rmt_isa;

const char *rmt_isa_name(rmt_isa isa);
bool rmt_cpu_has(rmt_isa isa);

/* The named instruction set if the processor has it; for NULL, its best. */
ramet_status rmt_isa_choose(const char *name, rmt_isa *out, ramet_error *err);

/* Physical cores, within the affinity mask and the container's quota. */
size_t rmt_cpu_cores(void);
size_t rmt_cpu_threads(void); /* How many can run at once, within the same. */

/* The machine's memory, or the container's limit if that is less. */
uint64_t rmt_memory_limit(void);
uint64_t rmt_memory_available(void); /* How much of that could be had without swapping; 0 if there is no telling. */

double rmt_seconds(void);        /* Monotonic. */
double rmt_thread_seconds(void); /* That the processor has spent on this thread. */
uint64_t rmt_entropy(void);

#endif
