/* The one driver of every matrix product and convolution. A method says how much work there is and
 * how to do a block of it. The driver splits the work, and runs the blocks on the step's threads,
 * or a band's lines on one. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_DRIVER_H
#define WEFT_BACKENDS_CPU_PRODUCT_DRIVER_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/product/split.h"

/* A method's own state begins with this. */
typedef struct {
  product_split split;
  bool in_bands; /* set before `measure`: the input may then hold only the lines that a block reads
                  */
} product_state;

/* Its `kind` has product_bind and product_run. */
typedef struct {
  step_kind kind;
  /* At bind: fills the method's state, and sets the call's FLOPs and shared scratch. */
  weft_status (*measure)(step_call *call, product_work *out_work);
  /* Then: the scratch that a thread needs for blocks of up to so many rows. */
  uint64_t (*size_scratch)(step_call *call, int64_t rows);
  /* Once in each run, before any block. It may use the call's threads. Optional. */
  void (*start)(step_call *call);
  /* For each block, in this order. The first and the last are optional. */
  void (*prepare_rows)(const step_call *call, const product_block *block);
  void (*multiply)(const step_call *call, const product_block *block);
  void (*finish)(const step_call *call, const product_block *block);
} product_method;

#define PRODUCT_KIND(kind_name, state, abilities)                                               \
  {                                                                                             \
    .name = (kind_name), .state_size = sizeof(state), .bind = product_bind, .run = product_run, \
    .joining = (abilities)                                                                      \
  }

weft_status product_bind(step_call *call);
weft_status product_run(step_call *call);

/* Goes in a method's step_joining, after its `reach`, to let it run in bands. Each line of the
 * output must be the same number of the method's rows. */
#define PRODUCT_BANDS \
  .bind_lines = product_bind_lines, .start = product_start, .run_lines = product_run_lines

weft_status product_bind_lines(step_call *call);
void product_start(step_call *call);
range_function product_run_lines;

/* The lines that a 2-D convolution reads. `filter_height` is in taps. */
band_reach product_window_reach(const step *s, int64_t filter_height, size_t weight_bytes);

#endif
