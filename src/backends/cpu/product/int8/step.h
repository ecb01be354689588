/* What the steps for integer products share: their operands, and what becomes of their sums. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_INT8_STEP_H
#define WEFT_BACKENDS_CPU_PRODUCT_INT8_STEP_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/int8_gemm.h"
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
  bool small_weights; /* none is larger than SMALL_WEIGHT */
} int8_step;

/* For each column, padded to whole vectors. A step's packed data has these, then its weights. */
typedef struct {
  int32_t *offsets, *weight_sums;
  float *scales, *bias;
  void *weights;
} packed_columns;

/* Each of `groups` has `padded` columns. */
size_t int8_columns_bytes(int64_t groups, int64_t padded);
packed_columns int8_columns(const step *s, int64_t groups, int64_t padded);

int32_t int8_weight_zero(const int8_product *p, int64_t channel);

/* Fills all but the weights and their sums at `place`, for output channel `channel`. Gives the
 * channel's zero point. */
int32_t int8_pack_column(const step *s, const packed_columns *columns, int64_t place,
                         int64_t channel);

/* Takes a constant, which may be NULL, out of resident memory if it is mapped. */
void constant_evict(const value *v);

affine int8_input(const step_call *call);

/* Sums for a rectangle of the output, which is seen as rows of channels. */
typedef struct {
  const void *sums;
  bool real_sums;
  int64_t stride, row, rows, column, columns;
  const float *scales, *bias; /* from the first column on */
  float input_scale;
} sum_tile;

void int8_finish(const step_call *call, const sum_tile *tile, int thread);

/* The last thing for a rectangle of the output, once all of its tiles are finished. */
void int8_look_up(const step_call *call, int64_t row, int64_t rows, int64_t column,
                  int64_t columns);

/* Each kind's `plan` sets the sizes of what it packs. */
extern const step_kind int8_gemm_kind, int8_depthwise_kind, int8_winograd_kind;
void int8_gemm_plan(step *s);
void int8_depthwise_plan(step *s);
void int8_winograd_plan(step *s);
bool int8_is_depthwise(const int8_product *p);
bool int8_is_winograd(const cpu_kernels *kernels, const int8_product *p);

#endif
