#include "progress.h"

#include "interrupt.h"
#include "output.h"

#include <string.h>
#include <unistd.h>

#define ERASE_LINE "\r\x1B[K"
/* With wrapping off, a narrow terminal cuts the line, where it would otherwise scroll at every update. */
#define WRAP_OFF "\x1B[?7l"
#define WRAP_ON "\x1B[?7h"

static void draw(const progress_bar *bar, double fraction) {
    static const char full[] = "========================";
    const int width = (int)strlen(full);
    fputs(ERASE_LINE WRAP_OFF, stderr);
    output_text(stderr, bar->label, strlen(bar->label));
    fprintf(stderr, " [%-*.*s] %3d%%", width, (int)(fraction * width), full, (int)(fraction * 100));
    if (bar->bytes) fprintf(stderr, " of %s", size_to_text(bar->bytes).text);
    fputs(WRAP_ON, stderr);
}

bool progress_update(void *bar, double fraction) {
    progress_bar *state = bar;
    double now = seconds_now();
    if (now - state->drawn_at >= 0.1 && isatty(STDERR_FILENO)) {
        draw(state, fraction);
        state->drawn_at = now;
    }
    return !interrupted();
}

void release_progress(const progress_bar *bar) {
    if (bar->drawn_at > 0) fputs(ERASE_LINE, stderr);
}
