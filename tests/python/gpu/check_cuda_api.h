/* Compiles only if our declarations agree with NVIDIA's headers. GCC and Clang take an enumeration
 * without negative values to be an unsigned int. */
#include <cuda.h>
#include <nvrtc.h>

#include "backends/gpu/drivers/cuda_api.h"

#define SAME_TYPE(field, cuda_name, hip_name, ...)                                           \
  _Static_assert(__builtin_types_compatible_p(__typeof__(cuda_name), unsigned(__VA_ARGS__)), \
                 #cuda_name);
CUDA_FUNCTIONS(SAME_TYPE)
NVRTC_FUNCTIONS(SAME_TYPE)
NVRTC_QUERIES(SAME_TYPE)

#define SAME_VALUE(ours, theirs, value) _Static_assert((int)(ours) == (int)(theirs), #theirs);
CUDA_CONSTANTS(SAME_VALUE)
