/* What a product does to its result while that is still in the cache. The result is seen as rows
 * of channels. A bias, a residual and a clamp are applied in registers; any other element-wise
 * nodes then run as a program. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_EPILOGUE_H
#define WEFT_BACKENDS_CPU_PRODUCT_EPILOGUE_H

#include "backends/cpu/elementwise/program.h"
#include "backends/lowering.h"

/* The inputs of a product's step. Constant weights and biases are packed, and so absent here. */
enum {
  PRODUCT_INPUT,
  PRODUCT_WEIGHTS,
  PRODUCT_BIAS,
  PRODUCT_LEAVES, /* the chain's, in order; absent where they are not needed */
  PRODUCT_INPUTS = PRODUCT_LEAVES + CHAIN_MAX_LEAVES,
};

/* For the step_joining of a float convolution. */
#define CONV_SPACED_INPUTS (~(1u << PRODUCT_WEIGHTS | 1u << PRODUCT_BIAS))
#define CONV_SPACING .spaces_pixels = always_spaces_pixels, .spaced_inputs = CONV_SPACED_INPUTS

/* The chain that ends a product, and which of its leaves that is. `chain` is NULL for none. */
typedef struct {
  const chain *chain;
  int leaf;
} product_tail;

typedef struct {
  const value *bias; /* a vector for the step to apply, or NULL */
  int residual;      /* a leaf, or -1 */
  float low, high;
  int own_leaf; /* the program's leaf that is the product */
  program program;
  const weight_set *model_weights;
} epilogue;

enum { DOES_BIAS = 1, DOES_RESIDUAL = 2, DOES_CLAMP = 4, DOES_ALL = 7 };

/* Whether `v` is the same for every row, as a bias is. */
bool epilogue_is_one_row(const value *v);

/* Whether the chain can be an epilogue. */
bool epilogue_accepts(const chain *c);

/* Adds the step of product `n`, whose `compiled` begins with an epilogue, and sets its leaves and
 * its output. `bias` is the node's own, or NULL. `built_in` says what the step's kernel can
 * do itself; the rest of the tail is left to the program. */
step *epilogue_add_step(lowering *l, const step_kind *kind, const node *n, const value *bias,
                        product_tail tail, unsigned built_in, size_t compiled_bytes);

/* Lets the result replace the residual, for a kernel that writes no element before it has read that
 * element's residual. */
void epilogue_overwrite_residual(step *s);

/* The residual, whose data is NULL if there is none. */
plane epilogue_residual(const step_call *call);

/* Runs the program, if there is one, on a rectangle of the step's output. */
void epilogue_finish(const step_call *call, int64_t row, int64_t rows, int64_t column,
                     int64_t columns, float *scratch);

#endif
