/* isa_check kernels|decoders ISA SEED. Exits with 77 if this processor lacks the instruction set. */
#include "isa/isa_check.h"

#include <stdarg.h>

/* In place of base/error.c, which would bring in a third-party library. */
__attribute__((weak)) void rmt_error_write(ramet_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
}
__attribute__((weak)) void rmt_error_prefix(ramet_error *err, const char *format, ...) { (void)err, (void)format; }

static const rmt_kernels *kernels_named(const char *name) {
#ifdef __x86_64__
    if (strcmp(name, "avx512-emulated") == 0) return rmt_cpu_has(RMT_ISA_AVX2) ? &test_emulated_avx512 : NULL;
#endif
    ramet_error err;
    rmt_isa isa = RMT_ISA_SCALAR;
    ramet_status status = rmt_isa_choose(name, &isa, &err);
    if (status == RAMET_ERR_UNSUPPORTED) return NULL;
    REQUIRE(status == RAMET_OK, "%s\n", err.message);
    REQUIRE(rmt_kernels_for(isa)->isa == isa, "%s was given the kernels of another instruction set\n", name);
    return rmt_kernels_for(isa);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4, "usage: isa_check kernels|decoders ISA SEED\n");
    const rmt_kernels *kernels = kernels_named(argv[2]);
    if (!kernels) return 77;
    (strcmp(argv[1], "kernels") == 0 ? check_kernels : print_decoder_hashes)(kernels, strtoull(argv[3], NULL, 10));
    return 0;
}
