/* A bar on one line of standard error, drawn only if that is a terminal. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "common.h"

/* Declare it SCOPED(progress), which erases the bar at the end. */
typedef struct {
    const char *label;
    uint64_t bytes; /* If not 0, the size of the whole, to show beside the bar. */
    double drawn_at;
} progress_bar;

/* A ramet_progress_fn, whose `bar` is a progress_bar. False after Ctrl-C. */
bool progress_update(void *bar, double fraction);
void release_progress(const progress_bar *bar);

#endif
