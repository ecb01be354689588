#include "backends/cpu/product/driver.h"
#include "base/stop.h"
#include "graph/ops/window.h"

static const product_method *method_of(const step_call *call) {
  return (const product_method *)call->step->kind;
}

static const product_split *split_of(const step_call *call) {
  return &((const product_state *)call->state)->split;
}

weft_status product_bind(step_call *call) {
  product_state *s = call->state;
  product_work work = {0};
  TRY(method_of(call)->measure(call, &work));
  s->split = product_split_of(call, &work);
  call->thread_scratch_bytes = method_of(call)->size_scratch(call, s->split.most_rows);
  return WEFT_OK;
}

/* A band is one thread's, so only the cache limits its blocks. */
weft_status product_bind_lines(step_call *call) {
  ((product_state *)call->state)->in_bands = true;
  call->max_threads = 1;
  return product_bind(call);
}

void product_start(step_call *call) {
  if (method_of(call)->start) method_of(call)->start(call);
}

static void run_block(const step_call *call, const product_block *block) {
  const product_method *method = method_of(call);
  if (method->prepare_rows) method->prepare_rows(call, block);
  method->multiply(call, block);
  if (method->finish) method->finish(call, block);
}

static void run_task(void *call, int64_t task, int thread) {
  if (stop_requested()) return;
  const product_block block = product_block_of(split_of(call), task, thread);
  run_block(call, &block);
}

weft_status product_run(step_call *call) {
  product_start(call);
  const product_split *split = split_of(call);
  if (split->tasks == 1) { /* the smallest products take no longer than finding a block would */
    run_block(call, &(product_block){.rows = split->rows, .end_panel = split->panels});
  } else {
    team_run(call->threads, split->tasks, run_task, call);
  }
  return WEFT_OK;
}

void product_run_lines(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const product_split *whole = split_of(call);
  const int64_t line_rows = whole->rows / tensor_span(&call->outputs[0], 0, 2);
  product_split band = {whole->batches, (end - begin) * line_rows, whole->panels,
                        .column_blocks = 1};
  band.row_blocks = ceil_div(band.rows, whole->most_rows);
  for (int64_t task = 0; task < band.batches * band.row_blocks; task++) {
    product_block block = product_block_of(&band, task, thread);
    block.row += begin * line_rows;
    run_block(call, &block);
  }
}

band_reach product_window_reach(const step *s, int64_t filter_height, size_t weight_bytes) {
  const conv_options *o = s->node->options;
  return (band_reach){window_span(filter_height, o->dilations.items[0]), o->strides.items[0],
                      o->padding.items[0], .weight_bytes = weight_bytes};
}
