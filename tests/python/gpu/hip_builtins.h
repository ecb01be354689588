/* What hipRTC declares before a program, so that clang can compile one without ROCm. */
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n)))

struct index_x {
  unsigned x;
};
#define blockIdx (index_x{__builtin_amdgcn_workgroup_id_x()})
#define threadIdx (index_x{__builtin_amdgcn_workitem_id_x()})
#define __syncthreads __builtin_amdgcn_s_barrier
#define __float_as_uint(x) __builtin_bit_cast(unsigned, x)
#define __uint_as_float(x) __builtin_bit_cast(float, x)

struct __align__(16) float4 {
  float x, y, z, w;
};
#define make_float4(x, y, z, w) (float4{x, y, z, w})

#define isnan __builtin_isnan
#define isinf __builtin_isinf
__device__ int min(int, int), max(int, int);
__device__ float fmin(float, float), fmax(float, float), fmod(float, float), pow(float, float);
__device__ float fabs(float), floor(float), ceil(float), rint(float), sqrt(float), exp(float),
    expm1(float), log(float), log1p(float), erf(float), erfc(float), tanh(float), sin(float),
    cos(float), tan(float);
