/* A station's speculation: after each step it sees how the last guesses did, and makes the next. Text that a grammar
 * forces is always proposed; other guesses need a model that was opened with a draft. */
#ifndef RMT_ENGINE_SPECULATION_SPECULATOR_H
#define RMT_ENGINE_SPECULATION_SPECULATOR_H

#include "engine/engine.h"

/* Sets the station's speculator, which is to be closed even if this fails. */
ramet_status rmt_speculator_open(const ramet_engine *engine, rmt_station *station, ramet_error *err);
void rmt_speculator_close(rmt_speculator *speculator); /* Accepts NULL. */

/* Inside a step, once its logits have been handed out. The model took `seconds` for it. */
void rmt_speculate(const ramet_engine *engine, const rmt_station *station, double seconds);

#endif
