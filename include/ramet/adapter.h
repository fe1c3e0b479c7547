/* LoRA adapters, as PEFT saves them. A session has one or none (ramet_session_options), and sessions with different
 * adapters share the model's weights and its steps. */
#ifndef RAMET_ADAPTER_H
#define RAMET_ADAPTER_H

#include "ramet/model.h"

typedef struct ramet_adapter ramet_adapter; /* Immutable, so threads and engines may share it. */

/* `path` is a folder with adapter_config.json and adapter_model.safetensors, or the second of them. Takes a reference
 * to `model`. An adapter with anything that would not be applied is RAMET_ERR_UNSUPPORTED, and the message names it. */
RAMET_API ramet_status ramet_adapter_open(ramet_model *model, const char *path, ramet_adapter **out, ramet_error *err);

/* Drops your reference. Sessions that use the adapter keep it alive. Accepts NULL. */
RAMET_API void ramet_adapter_close(ramet_adapter *adapter);

#endif
