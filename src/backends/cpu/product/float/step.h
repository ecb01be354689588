/* What the steps for matmul and the convolutions share: weights that are packed once if they are
 * constant and on each run if not, and an epilogue. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_STEP_H

#include "backends/cpu/product/gemm.h"
#include "backends/cpu/schedule/bands.h"

/* Whether `n` is a float32 product, which product_lower then turns into a step. */
bool product_accepts(const node *n);
void product_lower(lowering *l, const node *n, product_tail tail);

void matmul_lower(lowering *l, const node *n, product_tail tail);
void conv_lower(lowering *l, const node *n, product_tail tail);
void conv_transpose_lower(lowering *l, const node *n, product_tail tail);

extern const step_kind winograd_kind;

/* These give false for a convolution that is not of their kind. */
bool depthwise_lower(lowering *l, const node *n, product_tail tail);
bool winograd_lower(lowering *l, const node *n, product_tail tail);

/* The `reach` of a step whose node is a conv2d. */
bool conv_reach(const step *s, band_reach *out_reach);

/* A product step's `compiled`. */
typedef struct {
  epilogue epilogue;
  /* Sees the node's second input as a filter (weights.h). */
  tensor (*as_filter)(const tensor *weights, const void *options);
  int panel_vectors;   /* as in weight_layout_of */
  const value *source; /* the constant that the weights lie in; NULL if they come with each run */
  tensor filter;       /* these three are set only if there is a source */
  weight_layout layout;
  const void *bias;
} product;

/* Sets the step's weights and bias: as constants to pack with product_pack, or as inputs. */
void product_set_weights(lowering *l, step *s, view weights,
                         tensor (*as_filter)(const tensor *weights, const void *options));
/* For a step that runs on gemm_run_block, once its weights are set. */
void product_try_in_place(step *s);

void product_pack(const step *s, int part);

/* The weights in one execution. */
typedef struct {
  weight_layout layout;
  int64_t matrices, window[2];
  const float *packed; /* set by product_load_weights */
} bound_weights;

/* Weights that come with each run take the start of the step's scratch memory. */
bound_weights product_bind_weights(step_call *call);
void product_load_weights(step_call *call, bound_weights *weights);

/* A thread's scratch is the epilogue's, and then the step's own. */
static inline void *product_thread_scratch(const step_call *call, int thread) {
  return (char *)step_thread_scratch(call, thread) + PROGRAM_SCRATCH_BYTES;
}

#endif
