/* The languages that kernels are written in.
 *
 * A kernel's body is written once, in the subset that CUDA, OpenCL C and GLSL share: no pointers,
 * no implicit conversion to or from bool, and OpenCL's names for mathematics. The rest comes from a
 * dialect's prelude:
 *
 *   GROUP, THREAD, BARRIER     a one-dimensional grid of one-dimensional groups
 *   uint, i64, u64             and to_float(x), to_int(x), to_uint(x), to_i64(x), to_u64(x)
 *   PRECISE                    before a declaration whose arithmetic must not be rearranged
 *   float_bits, bits_float     reinterpret between float and uint
 *   LOAD4(a, i, memory, j)     four floats from 16-byte aligned memory into a local array
 *   STORE4(memory, j, a, i)    and back
 *   COPY1, COPY4(tile, i, buffer, j, valid)
 *                              from a buffer into shared memory, or zeros if not `valid`. A copy
 *                              may still be under way until COPY_WAIT(n), which waits for all but
 *                              the last n batches that COPY_COMMIT has closed.
 *   LOAD8, LOAD16(buffer, i)   narrow elements as uint; STORE8, STORE16(buffer, i, bits) */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_DIALECT_H
#define WEFT_BACKENDS_GPU_GENERATOR_DIALECT_H

#include "base/text.h"

typedef struct {
  const char *name; /* NULL ends a list */
  const char *code; /* may use the helpers before it */
} helper;

/* What a kernel's heading declares: inputs in0, in1, ..., then `out`, then ints p0, p1, ... */
typedef struct {
  const char *name;
  int threads;
  int buffer_count;
  const char *const *buffer_types;
  int parameter_count;
  const char *shared; /* declarations that begin with SHARED */
} kernel_heading;

typedef struct {
  const char *prelude;
  const helper *helpers; /* functions that the language lacks, or has only roughly */
  /* Writes up to and including the opening brace. */
  void (*write_heading)(const kernel_heading *heading, text *out);
  const char *byte_type, *short_type; /* of the buffers that hold narrow elements */
  bool full_mathematics;              /* has accurate inverse and hyperbolic functions, and fmod */
} dialect;

extern const dialect dialect_cuda; /* HIP takes it too */
extern const dialect dialect_opencl;
extern const dialect dialect_glsl;

/* Appends a whole program: the prelude, the helpers that `kernels` uses, and `kernels`. */
void dialect_write_program(const dialect *d, const char *kernels, text *out);

#endif
