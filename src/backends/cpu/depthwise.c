/* Depthwise convolution: each channel has a filter of its own. */
#include "backends/cpu/kernels/depthwise.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/product.h"
#include "graph/ops/window.h"

/* A long row, as in sound, is cut into runs of this many pixels. */
enum { RUN_PIXELS = 224 };

typedef struct {
  bound_weights weights;
  int64_t row_runs, runs, tasks;
} depthwise_state;

/* One matrix with a column for each channel, so a panel is one vector's taps. */
static tensor as_filter(const tensor *weights, const void *options) {
  (void)options;
  return conv_as_filter(weights, &(conv_options){.groups = 1});
}

static weft_status bind(step_call *call) {
  depthwise_state *s = call->state;
  const tensor *output = &call->outputs[0];
  s->weights = product_bind_weights(call);
  s->row_runs = ceil_div(output->shape[2], RUN_PIXELS);
  s->runs = tensor_span(output, 0, 2) * s->row_runs;
  call->flops = 2.0 * (double)tensor_count(output) * (double)s->weights.layout.depth;
  s->tasks = cpu_task_count(call, s->runs, call->flops / 16 / (double)s->runs);
  call->thread_scratch_bytes = PROGRAM_SCRATCH_BYTES;
  return WEFT_OK;
}

static void run_pixels(const step_call *call, int64_t run, float *scratch) {
  const depthwise_state *s = call->state;
  const conv_options *o = call->options;
  const epilogue *e = call->step->compiled;
  const weight_layout *w = &s->weights.layout;
  const tensor *in = &call->inputs[PRODUCT_INPUT], *out = &call->outputs[0];
  int64_t row = run / s->row_runs, x = run % s->row_runs * RUN_PIXELS;
  int64_t top = row % out->shape[1] * o->strides.items[0] - o->padding.items[0];
  int64_t dilation = o->dilations.items[0];
  int64_t first = clamp_i64(ceil_div(-top, dilation), 0, s->weights.window[0]);
  int64_t end = clamp_i64(ceil_div(in->shape[1] - top, dilation), first, s->weights.window[0]);
  int64_t offset = row / out->shape[1] * in->strides[0] + (top + first * dilation) * in->strides[1];
  depthwise_row r = {
      .input = (const float *)in->data + (first < end ? offset : 0),
      .rows = end - first,
      .row_stride = dilation * in->strides[1],
      .pixel_stride = in->strides[2],
      .input_width = in->shape[2],
      .window_width = s->weights.window[1],
      .stride = o->strides.items[1],
      .dilation = o->dilations.items[1],
      .left = o->padding.items[2] - x * o->strides.items[1],
      .weights = s->weights.packed + first * s->weights.window[1] * w->lanes,
      .bias = s->weights.packed + weights_bias_offset(w),
      .weight_pitch = weights_panel_offset(w, 1),
      .output = (float *)out->data + row * out->strides[1] + x * w->columns,
      .output_stride = w->columns,
      .output_width = min_i64(RUN_PIXELS, out->shape[2] - x),
      .channels = w->columns,
      .low = e->low,
      .high = e->high,
  };
  cpu_kernels_of(call->step->device)->depthwise->row(&r);
  epilogue_finish(call, row * out->shape[2] + x, r.output_width, 0, r.channels, scratch);
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const depthwise_state *s = call->state;
  for (int64_t run = cpu_task_start(s->runs, s->tasks, task);
       run < cpu_task_start(s->runs, s->tasks, task + 1); run++) {
    run_pixels(call, run, step_thread_scratch(call, thread));
  }
}

static weft_status run(step_call *call) {
  depthwise_state *s = call->state;
  product_load_weights(call, &s->weights);
  team_run(call->threads, s->tasks, run_task, call);
  return WEFT_OK;
}

static const step_kind depthwise_kind = {.name = "depthwise",
                                         .state_size = sizeof(depthwise_state),
                                         .bind = bind,
                                         .run = run,
                                         .pack = product_pack};

bool depthwise_lower(lowering *l, const node *n, product_tail tail) {
  const value *filter = n->inputs.items[1];
  dim groups = ((const conv_options *)n->options)->groups;
  if (groups == 1 || filter->shape[0] != groups || filter->shape[3] != 1) return false;
  step *s = epilogue_add_step(l, &depthwise_kind, n, n->inputs.items[2], tail,
                              DOES_BIAS | DOES_CLAMP, sizeof(product));
  if (!s) return true;
  ((product *)s->compiled)->panel_vectors = 1;
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  product_set_weights(l, s, view_strided(l->graph, filter), as_filter);
  return true;
}
