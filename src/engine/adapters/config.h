/* What PEFT's adapter_config.json says. */
#ifndef RMT_ENGINE_ADAPTERS_CONFIG_H
#define RMT_ENGINE_ADAPTERS_CONFIG_H

#include "base/json.h"

/* Refuses any setting that we would not apply. */
ramet_status rmt_peft_check_config(const json_object *config, ramet_error *err);

typedef struct {
    char name[256];
    size_t rank;
    float scale;
} rmt_peft_module;

/* Sets the rank and the scale of each module, by its name. */
ramet_status rmt_peft_read_settings(const json_object *config, rmt_peft_module *modules, size_t count,
                                    ramet_error *err);

#endif
