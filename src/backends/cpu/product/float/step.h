/* What the float32 methods share: weights and a bias that are packed once if they are constant and
 * on each run if not, and an epilogue. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_STEP_H

#include "backends/cpu/product/driver.h"
#include "backends/cpu/product/gemm.h"

/* A step's `compiled`. */
typedef struct {
  epilogue epilogue;
  /* Sees the node's second input as a filter (weights.h). */
  tensor (*as_filter)(const tensor *weights, const void *options);
  int panel_vectors;   /* as in weight_layout_of */
  const value *source; /* the constant that the weights lie in; NULL if they come with each run */
  tensor filter;       /* these three are set only if there is a source */
  weight_layout layout;
  const void *packed;
  /* If the bias is constant or absent too: its elements or NULL, and its packed form. */
  const void *bias, *packed_bias;
} float_step;

/* Takes the step's weights and bias: as constants if they are, else as inputs. */
void float_take_weights(lowering *l, step *s, view weights,
                        tensor (*as_filter)(const tensor *weights, const void *options));

/* Then: asks the store for constant weights as plain panels. */
void float_request_panels(lowering *l, step *s);

size_t float_weight_bytes(const step *s);

/* A convolution's step_joining `reach`. False unless its weights and bias are constant. */
bool float_reach(const step *s, band_reach *out_reach);

/* For a step that runs on gemm_run_block, once its weights are taken. */
void float_try_in_place(step *s);

/* A method's state begins with this. */
typedef struct {
  product_state product;
  weight_layout layout;
  int64_t matrices;
  const float *packed, *bias; /* set by float_load_weights */
} float_state;

/* Weights that come with each run take the start of the step's scratch memory. If they are steady
 * in a loop, they are packed once into its kept memory. */
void float_bind_weights(step_call *call);
void float_load_weights(step_call *call);

/* The block for the GEMM loops, all but its `a`, and its `c`, which starts at row 0. */
gemm_block float_gemm_block(const step_call *call, const product_block *block);

/* Planes an odd number of cache lines apart spread over all of the cache's sets. */
static inline int64_t spread_pitch(int64_t floats) {
  return (ceil_div(floats, 16) | 1) * 16;
}

/* A thread's scratch is the epilogue's, and then the method's own. */
static inline void *float_thread_scratch(const step_call *call, int thread) {
  return (char *)step_thread_scratch(call, thread) + PROGRAM_SCRATCH_BYTES;
}

#endif
