/* Reads a LoRA adapter as PEFT saves it: a config, and a pair of tensors for each module that it changes. */
#ifndef RMT_ENGINE_ADAPTERS_PEFT_H
#define RMT_ENGINE_ADAPTERS_PEFT_H

#include "engine/adapters/config.h"
#include "formats/safetensors.h"
#include "program/adaptation.h"

typedef struct {
    RMT_VECTOR(rmt_update) updates;      /* They point into the mapped file. */
    RMT_VECTOR(rmt_peft_module) modules; /* One for each of those. */
    rmt_package package;
    rmt_safetensors tensors;
} rmt_peft;

/* Checks that all of the adapter applies to `program`. Close *out even if this fails. */
ramet_status rmt_peft_open(const char *path, const rmt_program *program, rmt_peft *out, ramet_error *err);
void rmt_peft_close(rmt_peft *peft);

#endif
