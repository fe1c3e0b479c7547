#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

ramet_status rmt_library_function(const char *library, const char *name, rmt_function *out, ramet_error *err) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *address = handle ? dlsym(handle, name) : NULL;
    if (address) {
        memcpy(out, &address, sizeof *out);
        return RAMET_OK;
    }
    rmt_error_write(err, "%s", dlerror());
    if (handle) dlclose(handle);
    return RAMET_ERR_NOT_FOUND;
}
