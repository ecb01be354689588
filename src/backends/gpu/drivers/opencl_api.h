/* The parts of OpenCL 1.2 that are used, declared here so that building needs no headers. Every
 * object is an opaque pointer. A row is X(result, field, name, parameters...). */
#ifndef WEFT_BACKENDS_GPU_DRIVERS_OPENCL_API_H
#define WEFT_BACKENDS_GPU_DRIVERS_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

#define OPENCL_FUNCTIONS(X)                                                                        \
  X(int, platforms, clGetPlatformIDs, unsigned, void **, unsigned *)                               \
  X(int, devices, clGetDeviceIDs, void *, uint64_t, unsigned, void **, unsigned *)                 \
  X(int, device_info, clGetDeviceInfo, void *, unsigned, size_t, void *, size_t *)                 \
  X(void *, create_context, clCreateContext, const intptr_t *, unsigned, void *const *, void *,    \
    void *, int *)                                                                                 \
  X(void *, create_queue, clCreateCommandQueue, void *, void *, uint64_t, int *)                   \
  X(void *, from_source, clCreateProgramWithSource, void *, unsigned, const char **,               \
    const size_t *, int *)                                                                         \
  X(void *, from_binary, clCreateProgramWithBinary, void *, unsigned, void *const *,               \
    const size_t *, const void **, int *, int *)                                                   \
  X(int, build, clBuildProgram, void *, unsigned, void *const *, const char *, void *, void *)     \
  X(int, build_info, clGetProgramBuildInfo, void *, void *, unsigned, size_t, void *, size_t *)    \
  X(int, program_info, clGetProgramInfo, void *, unsigned, size_t, void *, size_t *)               \
  X(int, release_program, clReleaseProgram, void *)                                                \
  X(void *, create_kernel, clCreateKernel, void *, const char *, int *)                            \
  X(int, set_argument, clSetKernelArg, void *, unsigned, size_t, const void *)                     \
  X(void *, create_buffer, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                \
  X(int, release_buffer, clReleaseMemObject, void *)                                               \
  X(int, write, clEnqueueWriteBuffer, void *, void *, unsigned, size_t, size_t, const void *,      \
    unsigned, const void *, void *)                                                                \
  X(int, read, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned,    \
    const void *, void *)                                                                          \
  X(int, copy, clEnqueueCopyBuffer, void *, void *, void *, size_t, size_t, size_t, unsigned,      \
    const void *, void *)                                                                          \
  X(int, launch, clEnqueueNDRangeKernel, void *, void *, unsigned, const size_t *, const size_t *, \
    const size_t *, unsigned, const void *, void *)                                                \
  X(int, finish, clFinish, void *)

#define OPENCL_FIELD(result, field, name, ...) result (*(field))(__VA_ARGS__);
typedef struct {
  OPENCL_FUNCTIONS(OPENCL_FIELD)
} opencl_api;

enum {
  CL_DEVICE_NOT_AVAILABLE = -2,
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_RESOURCES = -5,
  CL_OUT_OF_HOST_MEMORY = -6,
  CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = -14,
  CL_INVALID_COMMAND_QUEUE = -36,
  CL_INVALID_KERNEL_NAME = -46,
  CL_INVALID_BUFFER_SIZE = -61,

  CL_DEVICE_TYPE_CPU = 2,
  CL_DEVICE_TYPE_GPU = 4,
  CL_DEVICE_TYPE_ACCELERATOR = 8,
  CL_MEM_READ_WRITE = 1,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,

  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
  CL_DEVICE_NAME = 0x102B,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_VERSION = 0x102F,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
};

#endif
