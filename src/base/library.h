/* Shared libraries that are opened at run time. */
#ifndef RMT_BASE_LIBRARY_H
#define RMT_BASE_LIBRARY_H

#include "base/error.h"

/* To be cast to the function's real type. */
typedef void (*rmt_function)(void);

/* Finds a function in `library`, a path or a name for the loader to search. The library stays for the life of the
 * process, since its threads and exit handlers may outlive us. RAMET_ERR_NOT_FOUND comes with the loader's words. */
ramet_status rmt_library_function(const char *library, const char *name, rmt_function *out, ramet_error *err);

#endif
