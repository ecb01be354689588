/* A chain of element-wise nodes, compiled to run over pieces that fit the first-level cache. Every
 * value is held as a float, so only the leaves and the result touch memory. */
#ifndef WEFT_BACKENDS_CPU_ELEMENTWISE_PROGRAM_H
#define WEFT_BACKENDS_CPU_ELEMENTWISE_PROGRAM_H

#include "backends/chain.h"
#include "backends/cpu/kernels/bytes.h"
#include "backends/cpu/kernels/map.h"

enum {
  PROGRAM_PIECE = 1024, /* elements */
  PROGRAM_SLOTS = CHAIN_MAX_LEAVES + CHAIN_MAX_LINKS,
  PROGRAM_SCRATCH_BYTES = sizeof(float) * PROGRAM_SLOTS * PROGRAM_PIECE,
};

typedef struct {
  map_function *function;         /* NULL if the next instruction has taken it in */
  int operand_count, operands[3]; /* the chain's slots */
  int place;                      /* which piece of scratch holds its result */
  float alpha, beta;
} instruction;

typedef struct {
  const map_kernels *kernels;
  int leaf_count, count;
  int passes;          /* how many instructions have a function */
  unsigned read_slots; /* a bit for each that an instruction reads */
  instruction code[CHAIN_MAX_LINKS];
  /* For leaves that are dequantised as they are read, and a result that is quantised as it is
   * written. The others have scale 0. */
  const struct bytes_kernels *bytes;
  affine leaf_quantizations[CHAIN_MAX_LEAVES], result_quantization;
} program;

static inline bool program_reads(const program *p, int leaf) {
  return p->read_slots >> leaf & 1;
}

/* A rectangle in memory. Strides are in elements. */
typedef struct {
  void *data;
  data_type type;
  int64_t row_stride, column_stride;
} plane;

static inline plane plane_at(plane p, int64_t row, int64_t column) {
  int64_t size = p.type == WEFT_FLOAT32 ? 4 : type_bits(p.type) / 8;
  p.data = (char *)p.data + (row * p.row_stride + column * p.column_stride) * size;
  return p;
}

/* Whether a program can have this node. */
bool program_accepts(const node *n);

/* The bounds of a clamp or relu node. */
void program_clamp_bounds(const node *n, float *out_low, float *out_high);

void program_compile(const chain *c, const map_kernels *kernels, program *out_program);

/* The result's columns are dense. It may be the very plane of a leaf. The planes of leaves that
 * are not read may hold anything. */
void program_run(const program *p, const plane *leaves, plane result, int64_t rows, int64_t columns,
                 float *scratch);

#endif
