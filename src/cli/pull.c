/* ramet pull: a model's files, at the hub's newest revision. */
#include "load.h"
#include "output.h"

ramet_status command_pull(const command_line *line, ramet_error *err) {
    SCOPED(heap) char *path = NULL;
    TRY(fetch_latest(line->model, weights_needed(line), &path, err));
    SCOPED(json) json_object *report = report_create();
    report_text(report, "name", line->model);
    report_text(report, "path", path);
    if (line->json) report_print(report, true);
    else output_line(stdout, "%s", path);
    return RAMET_OK;
}
