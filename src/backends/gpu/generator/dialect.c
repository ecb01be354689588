/* What all dialects share, and the two that are forms of C. */
#include "backends/gpu/generator/dialect.h"

#include <string.h>

static const helper common_helpers[] = {
    {"max_nan",
     "FUNCTION float max_nan(float a, float b) { return isnan(a) ? a : isnan(b) ? b : fmax(a, b); "
     "}\n"},
    {"min_nan",
     "FUNCTION float min_nan(float a, float b) { return isnan(a) ? a : isnan(b) ? b : fmin(a, b); "
     "}\n"},
    {"clamp_int",
     "FUNCTION int clamp_int(int x, int low, int high) {\n"
     "  return x < low ? low : x > high ? high : x;\n"
     "}\n"},
    {"floor_mod",
     "FUNCTION int floor_mod(int x, int n) { return x >= 0 ? x % n : n - 1 - (-1 - x) % n; }\n"},
    {"half_float",
     "FUNCTION float half_float(uint h) {\n"
     "  uint size = h & 0x7FFFu;\n"
     "  uint bits = size < 0x400u ? float_bits(to_float(size) * 5.9604645e-8f)\n"
     "                            : (size << 13) + (size >= 0x7C00u ? 0x70000000u : 0x38000000u);\n"
     "  return bits_float(bits | ((h & 0x8000u) << 16));\n"
     "}\n"},
    {"float_half",
     "FUNCTION uint float_half(float x) {\n"
     "  uint size = float_bits(x) & 0x7FFFFFFFu;\n"
     "  uint h = (size - 0x38000000u + 0xFFFu + ((size >> 13) & 1u)) >> 13;\n"
     "  if (size < 0x38800000u) h = to_uint(rint(bits_float(size) * 16777216.0f));\n"
     "  if (size >= 0x47800000u) h = size > 0x7F800000u ? 0x7E00u : 0x7C00u;\n"
     "  return h | ((float_bits(x) >> 16) & 0x8000u);\n"
     "}\n"},
    {"float_brain",
     "FUNCTION uint float_brain(float x) {\n"
     "  uint bits = float_bits(x);\n"
     "  return isnan(x) ? 0x7FC0u : (bits + 0x7FFFu + ((bits >> 16) & 1u)) >> 16;\n"
     "}\n"},
    {NULL},
};

/* Functions that a prelude may define in a better way. */
static const char portable_macros[] =
    "#define FLOAT_INFINITY bits_float(0x7F800000u)\n"
    "#ifndef LOAD4\n"
    "#define LOAD4(a, i, m, j) { int j_ = (j); for (int e_ = 0; e_ < 4; e_++) "
    "a[(i) + e_] = m[j_ + e_]; }\n"
    "#define STORE4(m, j, a, i) { int j_ = (j); for (int e_ = 0; e_ < 4; e_++) "
    "m[j_ + e_] = a[(i) + e_]; }\n"
    "#endif\n"
    "#ifndef COPY4\n"
    "#define COPY1(t, i, b, j, valid) { t[i] = (valid) ? b[j] : 0.0f; }\n"
    "#define COPY4(t, i, b, j, valid) { float c_[4] = {0.0f, 0.0f, 0.0f, 0.0f}; "
    "if (valid) LOAD4(c_, 0, b, j) STORE4(t, i, c_, 0) }\n"
    "#define COPY_COMMIT\n"
    "#define COPY_WAIT(n)\n"
    "#endif\n";

/* Puts the helpers that `*program` mentions in front of it. */
static void prepend_helpers(const helper *helpers, text *program) {
  int count = 0;
  while (helpers && helpers[count].name) count++;
  for (int i = count - 1; i >= 0; i--) {
    if (!strstr(text_string(program), helpers[i].name)) continue;
    text longer = {.exhausted = program->exhausted};
    text_format(&longer, "%s%s", helpers[i].code, text_string(program));
    text_free(program);
    *program = longer;
  }
}

void dialect_write_program(const dialect *d, const char *kernels, text *out) {
  text program = {0};
  text_format(&program, "%s", kernels);
  prepend_helpers(common_helpers, &program);
  prepend_helpers(d->helpers, &program);
  text_format(out, "%s%s%s", d->prelude, portable_macros, text_string(&program));
  out->exhausted |= program.exhausted;
  text_free(&program);
}

#define C_PRELUDE                                \
  "#define to_float(x) ((float)(x))\n"           \
  "#define to_int(x) ((int)(x))\n"               \
  "#define to_uint(x) ((uint)(x))\n"             \
  "#define to_i64(x) ((i64)(x))\n"               \
  "#define to_u64(x) ((u64)(x))\n"               \
  "#define LOAD8(b, i) to_uint(b[i])\n"          \
  "#define LOAD16(b, i) to_uint(b[i])\n"         \
  "#define STORE8(b, i, x) b[i] = (x) & 0xFFu\n" \
  "#define STORE16(b, i, x) b[i] = (x) & 0xFFFFu\n"

static void write_cuda_heading(const kernel_heading *heading, text *out) {
  text_format(out, "extern \"C\" __global__ void __launch_bounds__(%d) %s(", heading->threads,
              heading->name);
  int last = heading->buffer_count - 1;
  for (int i = 0; i < last; i++) {
    text_format(out, "const %s *__restrict__ in%d, ", heading->buffer_types[i], i);
  }
  text_format(out, "%s *__restrict__ out", heading->buffer_types[last]);
  for (int i = 0; i < heading->parameter_count; i++) text_format(out, ", int p%d", i);
  text_format(out, ") {\n%s", heading->shared);
}

const dialect dialect_cuda = {
    .prelude =
        "typedef unsigned int uint;\n"
        "typedef long long i64;\n"
        "typedef unsigned long long u64;\n" C_PRELUDE
        "#define FUNCTION static __device__ inline\n"
        "#define PRECISE\n"
        "#define SHARED __shared__ __align__(16)\n"
        "#define GROUP to_int(blockIdx.x)\n"
        "#define THREAD to_int(threadIdx.x)\n"
        "#define BARRIER __syncthreads()\n"
        "#define float_bits __float_as_uint\n"
        "#define bits_float __uint_as_float\n"
        "#define LOAD4(a, i, m, j) { float4 q_ = *(const float4 *)&m[j]; "
        "a[i] = q_.x; a[(i) + 1] = q_.y; a[(i) + 2] = q_.z; a[(i) + 3] = q_.w; }\n"
        "#define STORE4(m, j, a, i) { "
        "*(float4 *)&m[j] = make_float4(a[i], a[(i) + 1], a[(i) + 2], a[(i) + 3]); }\n"
        "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800\n"
        "#define COPY_(kind, bytes, t, i, b, j, valid) { bool v_ = (valid); asm volatile("
        "\"cp.async.\" kind \".shared.global [%0], [%1], \" #bytes \", %2;\" :: "
        "\"r\"(to_uint(__cvta_generic_to_shared(&t[i]))), \"l\"(b + (v_ ? (j) : 0)), "
        "\"r\"(v_ ? bytes : 0) : \"memory\"); }\n"
        "#define COPY1(t, i, b, j, valid) COPY_(\"ca\", 4, t, i, b, j, valid)\n"
        "#define COPY4(t, i, b, j, valid) COPY_(\"cg\", 16, t, i, b, j, valid)\n"
        "#define COPY_COMMIT asm volatile(\"cp.async.commit_group;\" ::: \"memory\")\n"
        "#define COPY_WAIT(n) asm volatile(\"cp.async.wait_group %0;\" :: \"n\"(n) : \"memory\")\n"
        "#endif\n",
    .write_heading = write_cuda_heading,
    .byte_type = "unsigned char",
    .short_type = "unsigned short",
    .full_mathematics = true,
};

/* OpenCL 1.2 has no pointer arithmetic on the host, so a buffer comes with a byte offset. */
static void write_opencl_heading(const kernel_heading *heading, text *out) {
  text_format(out, "__kernel __attribute__((reqd_work_group_size(%d, 1, 1))) void %s(",
              heading->threads, heading->name);
  for (int i = 0; i < heading->buffer_count; i++) {
    text_format(out, "%s__global char *block%d, ulong offset%d", i ? ", " : "", i, i);
  }
  for (int i = 0; i < heading->parameter_count; i++) text_format(out, ", int p%d", i);
  text_format(out, ") {\n%s", heading->shared);
  for (int i = 0; i < heading->buffer_count; i++) {
    const char *type = heading->buffer_types[i];
    text_format(out, "__global %s *restrict ", type);
    text_format(out, i + 1 < heading->buffer_count ? "in%d" : "out", i);
    text_format(out, " = (__global %s *)(block%d + offset%d);\n", type, i, i);
  }
}

const dialect dialect_opencl = {
    .prelude =
        "#define i64 long\n"
        "#define u64 ulong\n" C_PRELUDE
        "#define FUNCTION\n"
        "#define PRECISE\n"
        "#define SHARED __local __attribute__((aligned(16)))\n"
        "#define GROUP to_int(get_group_id(0))\n"
        "#define THREAD to_int(get_local_id(0))\n"
        "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)\n"
        "#define float_bits as_uint\n"
        "#define bits_float as_float\n",
    .write_heading = write_opencl_heading,
    .byte_type = "uchar",
    .short_type = "ushort",
    .full_mathematics = true,
};
