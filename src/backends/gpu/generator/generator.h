/* From a node to the kernels that compute it, with whatever can be fused into them. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_GENERATOR_H
#define WEFT_BACKENDS_GPU_GENERATOR_GENERATOR_H

#include "backends/gpu/generator/tiles.h"
#include "backends/lowering.h"

typedef struct {
  char name[KERNEL_NAME_SIZE];
  const char *code; /* without the dialect's prelude */
  int threads;
  dim groups, turns;
  int input_count; /* the first so many of the step's */
  int parameter_count;
  const dim *parameters;
} kernel_variant;

/* One launch. It reads and writes whole, dense values. */
typedef struct {
  const char *kind; /* such as "conv" */
  const node *node;
  const value *inputs[KERNEL_MAX_INPUTS];
  int input_count;
  const value *output;
  bool is_product;
  product_shape product;
  /* NULL where it could never be chosen. A step that is no product has only the first. */
  const kernel_variant *variants[MAX_VARIANTS];
} kernel_step;

typedef struct {
  int count; /* 0 if the target cannot compute the node */
  kernel_step *items;
} kernel_steps;

/* The steps, in running order and in the graph's arena, which also records a failure. `packed`
 * starts empty and is the same for all of the graph's nodes. */
kernel_steps generate_steps(graph *g, const gpu_target *target, map *packed, const node *n);

/* As lowering_add_step, with the operands set. */
step *kernel_step_add(lowering *l, const kernel_step *kernels, const step_kind *kind,
                      size_t compiled_bytes);

#endif
