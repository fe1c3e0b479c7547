/* ramet serve. */
#include "cli/commands.h"

ramet_status command_serve(const command_line *line, ramet_error *err) {
    return fail(err, RAMET_ERR_UNSUPPORTED, "%s: the server has no routes yet", line->model);
}
