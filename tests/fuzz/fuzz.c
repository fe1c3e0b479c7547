/* What the targets share, and their entry point: libFuzzer's, or in other builds one that replays files. */
#include "fuzz.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz_fail(const char *claim, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, claim);
    abort();
}

void fuzz_write(const char *path, const void *data, size_t size) {
    remove(path); /* A reader may still have the last one mapped. */
    FILE *file = fopen(path, "wb");
    FUZZ_REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

char *fuzz_string(const uint8_t *data, size_t size) {
    char *copy = calloc(size + 1, 1);
    FUZZ_REQUIRE(copy);
    return memcpy(copy, data, size);
}

#ifdef WITH_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_one(data, size);
    return 0;
}

#else

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        rmt_file input;
        FUZZ_REQUIRE(rmt_file_map(argv[i], &input, NULL) == RAMET_OK);
        printf("%s %s\n", fuzz_one(input.data, input.size) ? "taken" : "refused", argv[i]);
        rmt_file_close(&input);
    }
    return 0;
}

#endif
