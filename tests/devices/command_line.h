/* What the programs of the conformance suite share: how they are told a device, and say that it is absent. */
#ifndef TEST_DEVICES_COMMAND_LINE_H
#define TEST_DEVICES_COMMAND_LINE_H

#include "tensor/device/device.h"

#include <stdio.h>
#include <stdlib.h>

/* CTest and scripts/gpu-check know this status. */
static inline _Noreturn void exit_as_skipped(const char *reason) {
    printf("skipped: %s\n", reason);
    exit(77);
}

/* The first argument. */
static inline ramet_device named_device(int argc, char **argv) {
    ramet_device kind = RAMET_DEVICE_CPU;
    if (argc > 1 && rmt_device_kind_named(argv[1], &kind, NULL) == RAMET_OK && kind != RAMET_DEVICE_CPU) return kind;
    printf("usage: %s cuda|webgpu\n", argv[0]);
    exit(2);
}

static inline rmt_device *open_or_skip(ramet_device kind) {
    rmt_device *device = NULL;
    ramet_error error;
    if (rmt_device_open(kind, &device, &error) != RAMET_OK) exit_as_skipped(error.message);
    return device;
}

#endif
