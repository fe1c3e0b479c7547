/* Compiles only if our declarations of ONNX Runtime's C API agree with its own header. */
#include "engine/backends/ort/abi.h"

#include <assert.h>
#include <onnxruntime_c_api.h>

#define SAME_TYPE(member, type) __builtin_types_compatible_p(__typeof__(member), type)

#define CHECK_CONSTANT(name, value, theirs) static_assert((value) == (theirs), "the value of " #name);
RMT_ORT_CONSTANTS(CHECK_CONSTANT)

#define CHECK_FUNCTION(slot, result, name, ...)                                                                        \
    static_assert(offsetof(OrtApi, name) == (slot) * sizeof(void (*)(void)), "the slot of " #name);                    \
    static_assert(SAME_TYPE(((OrtApi *)0)->name, result(*)(__VA_ARGS__)), "the type of " #name);
RMT_ORT_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_BASE(name)                                                                                               \
    static_assert(offsetof(OrtApiBase, name) == offsetof(rmt_ort_base, name), "the slot of " #name);                   \
    static_assert(SAME_TYPE(((OrtApiBase *)0)->name, __typeof__(((rmt_ort_base *)0)->name)), "the type of " #name);
CHECK_BASE(GetApi)
CHECK_BASE(GetVersionString)
