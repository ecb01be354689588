/* What the int8 methods share: their operands, and what becomes of their sums. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_STEP_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/int8_gemm.h"
#include "backends/cpu/product/driver.h"
#include "backends/cpu/product/epilogue.h"
#include "backends/cpu/product/int8/match.h"

/* Weights and bias are always packed, which leaves their inputs free. */
enum { INPUT_SCALE = PRODUCT_WEIGHTS, INPUT_ZERO = PRODUCT_BIAS };

/* The most rows of sums that int8_finish takes at once. */
enum {
  FINISH_ROWS = INT8_ROW_MULTIPLE,
  FINISH_TILE_BYTES = FINISH_ROWS * INT8_MOST_COLUMNS * sizeof(float)
};

/* A thread's scratch starts with this much for int8_finish. */
enum { FINISH_SCRATCH_BYTES = PROGRAM_SCRATCH_BYTES + FINISH_TILE_BYTES };

/* After that come FINISH_TILE_BYTES for the sums. */
static inline void *int8_sums(const step_call *call, int thread) {
  return (char *)step_thread_scratch(call, thread) + FINISH_SCRATCH_BYTES;
}

/* A step's `compiled`. After the epilogue, the result may be quantised, and then added to the
 * bytes in the input `addend`, and then looked up in a table. */
typedef struct {
  epilogue epilogue;
  int8_product product;
  bool quantizes;
  affine quantization;
  int addend; /* or -1 */
  byte_sum sum;
  bool looks_up;
  uint8_t table[BYTE_VALUES];
  unit_form form;
  bool small_weights;             /* none is larger than SMALL_WEIGHT */
  int64_t groups, padded_columns; /* as the method sees the weights */
  const void *columns, *packed; /* the layer's own numbers, and its weights in the method's form */
  size_t packed_bytes;
} int8_step;

/* A layer's own numbers for each column of each group, padded to whole vectors. */
typedef struct {
  const int32_t *offsets;
  const float *scales, *bias;
} packed_columns;

packed_columns int8_columns(const step *s);

/* Asks the store for the columns' numbers, and for the weights: `groups` matrices of `padded`
 * columns. The method fills in the request's size, parts, `pack`, name and settings. `pack` gets
 * the step. */
void int8_request_weights(lowering *l, step *s, int64_t groups, int64_t padded,
                          weight_request request);

int32_t int8_weight_zero(const int8_product *p, int64_t channel);
int32_t int8_offset(const int8_product *p, int64_t channel);

affine int8_input(const step_call *call);

/* Sums for a rectangle of the output, which is seen as rows of channels. */
typedef struct {
  const void *sums;
  bool real_sums;
  int64_t stride, row, rows, column, columns;
  const float *scales, *bias; /* from the first column on */
  float input_scale;
} sum_tile;

/* Asks for the bytes that int8_finish will add, so that they arrive while the sums are made. */
void int8_prefetch_addend(const step_call *call, const sum_tile *tile);

void int8_finish(const step_call *call, const sum_tile *tile, int thread);

/* The last thing for a rectangle of the output, once all of its tiles are finished. */
void int8_look_up(const step_call *call, int64_t row, int64_t rows, int64_t column,
                  int64_t columns);

/* The first functions of the methods' step_joining. */
bool int8_reach(const step *s, band_reach *out_reach);
bool int8_spaces_pixels(const step *s);

/* A product_method, and how it asks for its weights once the step has its int8_step. */
typedef struct {
  product_method base;
  void (*request_weights)(lowering *l, step *s);
} int8_method;

extern const int8_method int8_gemm_method, int8_depthwise_method, int8_winograd_method;
bool int8_is_depthwise(const int8_product *p);
bool int8_is_winograd(const cpu_kernels *kernels, const int8_product *p);

#endif
