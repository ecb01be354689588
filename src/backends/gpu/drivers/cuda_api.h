/* The parts of CUDA's driver API, NVRTC and cuBLASLt that are used, declared here so that building
 * needs no toolkit. HIP and hipRTC have the same functions under other names.
 *
 * A row is X(field, CUDA's name, HIP's name, parameters...). All give a result code. */
#ifndef WEFT_BACKENDS_GPU_DRIVERS_CUDA_API_H
#define WEFT_BACKENDS_GPU_DRIVERS_CUDA_API_H

#include <stddef.h>

typedef unsigned long long cuda_pointer;
typedef struct CUctx_st *cuda_context;
typedef struct CUmod_st *cuda_module;
typedef struct CUfunc_st *cuda_function;
typedef struct CUstream_st *cuda_stream;
typedef struct CUgraph_st *cuda_graph;
typedef struct CUgraphExec_st *cuda_replay;
typedef struct _nvrtcProgram *cuda_program;

#define CUDA_FUNCTIONS(X)                                                                       \
  X(init, cuInit, hipInit, unsigned)                                                            \
  X(driver_version, cuDriverGetVersion, hipDriverGetVersion, int *)                             \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, int *)                                   \
  X(device_get, cuDeviceGet, hipDeviceGet, int *, int)                                          \
  X(device_name, cuDeviceGetName, hipDeviceGetName, char *, int, int)                           \
  X(attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, int *, unsigned, int)               \
  X(retain_context, cuDevicePrimaryCtxRetain, hipDevicePrimaryCtxRetain, cuda_context *, int)   \
  X(push_context, cuCtxPushCurrent_v2, hipCtxPushCurrent, cuda_context)                         \
  X(pop_context, cuCtxPopCurrent_v2, hipCtxPopCurrent, cuda_context *)                          \
  X(error_text, cuGetErrorString, hipDrvGetErrorString, unsigned, const char **)                \
  X(load_module, cuModuleLoadData, hipModuleLoadData, cuda_module *, const void *)              \
  X(find_function, cuModuleGetFunction, hipModuleGetFunction, cuda_function *, cuda_module,     \
    const char *)                                                                               \
  X(allocate, cuMemAlloc_v2, hipMalloc, cuda_pointer *, size_t)                                 \
  X(free, cuMemFree_v2, hipFree, cuda_pointer)                                                  \
  X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, void **, size_t, unsigned)                  \
  X(free_pinned, cuMemFreeHost, hipHostFree, void *)                                            \
  X(write, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, cuda_pointer, const void *, size_t,        \
    cuda_stream)                                                                                \
  X(read, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *, cuda_pointer, size_t, cuda_stream)  \
  X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, cuda_pointer, cuda_pointer, size_t,         \
    cuda_stream)                                                                                \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, cuda_stream *, unsigned)           \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, cuda_stream)                          \
  X(finish, cuStreamSynchronize, hipStreamSynchronize, cuda_stream)                             \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, cuda_function, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, unsigned, cuda_stream, void **, void **)                      \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, cuda_stream, unsigned)       \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, cuda_stream, cuda_graph *)            \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, cuda_replay *,      \
    cuda_graph, unsigned long long)                                                             \
  X(destroy_graph, cuGraphDestroy, hipGraphDestroy, cuda_graph)                                 \
  X(replay, cuGraphLaunch, hipGraphLaunch, cuda_replay, cuda_stream)                            \
  X(destroy_replay, cuGraphExecDestroy, hipGraphExecDestroy, cuda_replay)

#define NVRTC_FUNCTIONS(X)                                                                      \
  X(compiler_version, nvrtcVersion, hiprtcVersion, int *, int *)                                \
  X(create_program, nvrtcCreateProgram, hiprtcCreateProgram, cuda_program *, const char *,      \
    const char *, int, const char *const *, const char *const *)                                \
  X(destroy_program, nvrtcDestroyProgram, hiprtcDestroyProgram, cuda_program *)                 \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, cuda_program, int, const char *const *) \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, cuda_program, size_t *)          \
  X(log, nvrtcGetProgramLog, hiprtcGetProgramLog, cuda_program, char *)                         \
  X(binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, cuda_program, size_t *)                  \
  X(binary, nvrtcGetCUBIN, hiprtcGetCode, cuda_program, char *)

/* Which devices an NVRTC can compile for. hipRTC has no such calls. */
#define NVRTC_QUERIES(X)                                        \
  X(architecture_count, nvrtcGetNumSupportedArchs, none, int *) \
  X(architectures, nvrtcGetSupportedArchs, none, int *)

/* A row is X(our name, CUDA's name, value). HIP has the same values, except for attributes. */
#define CUDA_CONSTANTS(X)                                             \
  X(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY, 2)                  \
  X(CUDA_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED, 4)                  \
  X(CUDA_BAD_MEMORY, CUDA_ERROR_ECC_UNCORRECTABLE, 214)               \
  X(CUDA_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, 700)            \
  X(CUDA_TOO_MANY_RESOURCES, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701) \
  X(CUDA_LAUNCH_FAILED, CUDA_ERROR_LAUNCH_FAILED, 719)                \
  X(CUDA_UNKNOWN, CUDA_ERROR_UNKNOWN, 999)                            \
  X(CUDA_NON_BLOCKING, CU_STREAM_NON_BLOCKING, 1)                     \
  X(CUDA_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED, 2)          \
  X(CUDA_UNITS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)         \
  X(CUDA_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)     \
  X(CUDA_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)

#define CUDA_ENUMERATOR(name, theirs, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_ENUMERATOR) HIP_UNITS = 63 };

#define CUDA_FIELD(field, cuda_name, hip_name, ...) unsigned (*(field))(__VA_ARGS__);
typedef struct {
  CUDA_FUNCTIONS(CUDA_FIELD)
  NVRTC_FUNCTIONS(CUDA_FIELD)
  NVRTC_QUERIES(CUDA_FIELD)
} cuda_api;

/* Where pip's packages and the toolkit's installer put NVIDIA's libraries. */
extern const char *const cuda_folders[];

#endif
