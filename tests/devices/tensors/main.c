/* The conformance suite of the tensor API: device_tensors DEVICE [WORDS OF A TEST'S NAME] */
#include "devices/command_line.h"
#include "devices/tensors/rig.h"

ramet_exec *cpu, *gpu;
ramet_error err;

static ramet_status open_exec(ramet_device device, ramet_exec **out) {
    ramet_runtime *runtime = NULL;
    RMT_TRY(ramet_runtime_create(&(ramet_runtime_options){sizeof(ramet_runtime_options), device, 1}, &runtime, &err));
    return ramet_exec_create(runtime, out, &err);
}

static void close_exec(ramet_exec *exec) {
    ramet_runtime_free(exec->runtime);
    ramet_exec_free(exec);
}

int main(int argc, char **argv) {
    if (open_exec(named_device(argc, argv), &gpu) != RAMET_OK) exit_as_skipped(err.message);
    CHECK_OK(open_exec(RAMET_DEVICE_CPU, &cpu));
    guard_device(gpu->device);

    const struct CMUnitTest *const suites[] = {row_tests, shape_tests, rule_tests, dense_tests, extreme_tests};
    struct CMUnitTest chosen[64];
    size_t count = 0;
    for (size_t i = 0; i < RMT_COUNT(suites); i++)
        for (const struct CMUnitTest *test = suites[i]; test->name; test++)
            if (argc == 2 || strstr(test->name, argv[2])) chosen[count++] = *test;
    int failures = _cmocka_run_group_tests(gpu->device->name, chosen, count, NULL, NULL);

    close_exec(cpu), close_exec(gpu);
    if (guard.held_bytes) printf("%zu bytes of buffers outlived the runtime\n", (size_t)guard.held_bytes);
    return failures || !count || guard.held_bytes;
}
