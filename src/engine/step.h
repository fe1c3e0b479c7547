/* One step of the model at a station: a row or a few for each goal that is decoding, and a share of the prompts. */
#ifndef RMT_ENGINE_STEP_H
#define RMT_ENGINE_STEP_H

#include "engine/goal.h"

/* Under the lock: fills the feeds of a station that nobody has taken. False if there is nothing to run. */
bool rmt_step_plan(ramet_engine *engine, rmt_station *station);

/* Runs what was planned, hands out the logits and records the progress. It lets go of the lock meanwhile. */
void rmt_step_run(ramet_engine *engine, rmt_station *station);

#endif
