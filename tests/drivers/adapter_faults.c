/* adapter_faults MODEL ADAPTER: opens both, failing each allocation in turn. Every failure must be RAMET_ERR_MEMORY,
 * and leak nothing. It prints how many allocations there were. */
#include "base/error.h"
#include "ramet/ramet.h"
#include "support/faults.h"

#include <stdio.h>

static ramet_status open_both(const char *model_path, const char *adapter_path, ramet_error *err) {
    ramet_model_options options = RAMET_MODEL_OPTIONS_INIT;
    options.threads = 1;
    ramet_model *model = NULL;
    ramet_adapter *adapter = NULL;
    RMT_TRY(ramet_model_open(model_path, &options, &model, err));
    ramet_status status = ramet_adapter_open(model, adapter_path, &adapter, err);
    ramet_model_close(model);
    ramet_adapter_close(adapter);
    return status;
}

int main(int argc, char **argv) {
    ramet_error err = {""};
    long count = 0;
    for (bool reached = argc == 3; reached; count++) {
        test_fail_allocation(count);
        ramet_status status = open_both(argv[1], argv[2], &err);
        reached = test_allocation_failed();
        if (status == (reached ? RAMET_ERR_MEMORY : RAMET_OK)) continue;
        fprintf(stderr, "allocation %ld: %s\n", count, err.message);
        return 1;
    }
    return printf("%ld\n", count) < 0;
}
