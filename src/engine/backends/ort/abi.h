/* The part of ONNX Runtime's C API that we call, as lists.
 *
 * That API is a table of functions that only ever grows at its end, so a slot's number and type are all that a caller
 * needs, and the build needs no header. tests/python/ort_abi.c holds these lists against the real one. */
#ifndef RMT_ENGINE_BACKENDS_ORT_ABI_H
#define RMT_ENGINE_BACKENDS_ORT_ABI_H

#include <stddef.h>
#include <stdint.h>

/* Release 1.12 added the last slot below. */
enum { RMT_ORT_API_VERSION = 12 };

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtApi OrtApi;
typedef struct OrtCUDAProviderOptionsV2 OrtCUDAProviderOptionsV2;
typedef struct OrtEnv OrtEnv;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtRunOptions OrtRunOptions;
typedef struct OrtSession OrtSession;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;

/* What the library's one entry point, OrtGetApiBase, returns. */
typedef struct {
    const OrtApi *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
} rmt_ort_base;

typedef void (*rmt_ort_logger)(void *, unsigned, const char *, const char *, const char *, const char *);

/* Our name, the value, the header's name. */
#define RMT_ORT_CONSTANTS(X)                                                                                           \
    X(RMT_ORT_F32, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)                                                             \
    X(RMT_ORT_I32, 6, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32)                                                             \
    X(RMT_ORT_I64, 7, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)                                                             \
    X(RMT_ORT_BOOL, 9, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL)                                                             \
    X(RMT_ORT_F16, 10, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16)                                                          \
    X(RMT_ORT_BF16, 16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16)                                                        \
    X(RMT_ORT_LOG_FATAL, 4, ORT_LOGGING_LEVEL_FATAL)                                                                   \
    X(RMT_ORT_DEVICE_ALLOCATOR, 0, OrtDeviceAllocator)                                                                 \
    X(RMT_ORT_DEFAULT_MEMORY, 0, OrtMemTypeDefault)                                                                    \
    X(RMT_ORT_INVALID_PROTOBUF, 7, ORT_INVALID_PROTOBUF)                                                               \
    X(RMT_ORT_NOT_IMPLEMENTED, 9, ORT_NOT_IMPLEMENTED)                                                                 \
    X(RMT_ORT_INVALID_GRAPH, 10, ORT_INVALID_GRAPH)

/* Slot, result, name, parameters. An enumeration appears as the integer type that it is compatible with. */
/* clang-format off */
#define RMT_ORT_FUNCTIONS(X)                                                                                           \
    X(1, unsigned, GetErrorCode, const OrtStatus *)                                                                    \
    X(2, const char *, GetErrorMessage, const OrtStatus *)                                                             \
    X(4, OrtStatus *, CreateEnvWithCustomLogger, rmt_ort_logger, void *, unsigned, const char *, OrtEnv **)            \
    X(6, OrtStatus *, DisableTelemetryEvents, const OrtEnv *)                                                          \
    X(7, OrtStatus *, CreateSession, const OrtEnv *, const char *, const OrtSessionOptions *, OrtSession **)           \
    X(9, OrtStatus *, Run, OrtSession *, const OrtRunOptions *, const char *const *, const OrtValue *const *, size_t,  \
      const char *const *, size_t, OrtValue **)                                                                        \
    X(10, OrtStatus *, CreateSessionOptions, OrtSessionOptions **)                                                     \
    X(17, OrtStatus *, DisableMemPattern, OrtSessionOptions *)                                                         \
    X(22, OrtStatus *, SetSessionLogSeverityLevel, OrtSessionOptions *, int)                                           \
    X(24, OrtStatus *, SetIntraOpNumThreads, OrtSessionOptions *, int)                                                 \
    X(30, OrtStatus *, SessionGetInputCount, const OrtSession *, size_t *)                                             \
    X(31, OrtStatus *, SessionGetOutputCount, const OrtSession *, size_t *)                                            \
    X(33, OrtStatus *, SessionGetInputTypeInfo, const OrtSession *, size_t, OrtTypeInfo **)                            \
    X(34, OrtStatus *, SessionGetOutputTypeInfo, const OrtSession *, size_t, OrtTypeInfo **)                           \
    X(36, OrtStatus *, SessionGetInputName, const OrtSession *, size_t, OrtAllocator *, char **)                       \
    X(37, OrtStatus *, SessionGetOutputName, const OrtSession *, size_t, OrtAllocator *, char **)                      \
    X(49, OrtStatus *, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo *, void *, size_t, const int64_t *, size_t, \
      unsigned, OrtValue **)                                                                                           \
    X(55, OrtStatus *, CastTypeInfoToTensorInfo, const OrtTypeInfo *, const OrtTensorTypeAndShapeInfo **)              \
    X(60, OrtStatus *, GetTensorElementType, const OrtTensorTypeAndShapeInfo *, unsigned *)                            \
    X(61, OrtStatus *, GetDimensionsCount, const OrtTensorTypeAndShapeInfo *, size_t *)                                \
    X(62, OrtStatus *, GetDimensions, const OrtTensorTypeAndShapeInfo *, int64_t *, size_t)                            \
    X(69, OrtStatus *, CreateCpuMemoryInfo, int, int, OrtMemoryInfo **)                                                \
    X(76, OrtStatus *, AllocatorFree, OrtAllocator *, void *)                                                          \
    X(78, OrtStatus *, GetAllocatorWithDefaultOptions, OrtAllocator **)                                                \
    X(92, void, ReleaseEnv, OrtEnv *)                                                                                  \
    X(93, void, ReleaseStatus, OrtStatus *)                                                                            \
    X(94, void, ReleaseMemoryInfo, OrtMemoryInfo *)                                                                    \
    X(95, void, ReleaseSession, OrtSession *)                                                                          \
    X(96, void, ReleaseValue, OrtValue *)                                                                              \
    X(98, void, ReleaseTypeInfo, OrtTypeInfo *)                                                                        \
    X(100, void, ReleaseSessionOptions, OrtSessionOptions *)                                                           \
    X(204, OrtStatus *, SessionOptionsAppendExecutionProvider_CUDA_V2, OrtSessionOptions *,                            \
      const OrtCUDAProviderOptionsV2 *)                                                                                \
    X(205, OrtStatus *, CreateCUDAProviderOptions, OrtCUDAProviderOptionsV2 **)                                        \
    X(208, void, ReleaseCUDAProviderOptions, OrtCUDAProviderOptionsV2 *)                                               \
    X(216, OrtStatus *, SessionOptionsAppendExecutionProvider, OrtSessionOptions *, const char *, const char *const *, \
      const char *const *, size_t)
/* clang-format on */

#endif
