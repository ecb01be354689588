#include "backends/cpu/product/float/depthwise.h"

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/parallel/tasks.h"
#include "graph/ops/window.h"

/* A long row, as in sound, is cut into runs of this many pixels. */
enum { RUN_PIXELS = 224 };

enum { MOST_TAPS = 16384 };

void depthwise_run_span(const step_call *call, const bound_weights *weights,
                        const depthwise_input *input, const depthwise_span *span) {
  const conv_options *o = call->options;
  const epilogue *e = call->step->compiled;
  const weight_layout *w = &weights->layout;
  const tensor *out = &call->outputs[0];
  const int64_t dilation = o->dilations.items[0];
  int64_t above = 0, count = 0, unwrapped = 0;
  int64_t y = span->y * o->strides.items[0] - o->padding.items[0];
  for (; above < weights->window[0] && y < 0; y += dilation) above++;
  const int64_t top = y & input->row_mask;
  for (; above + count < weights->window[0] && y < input->height; y += dilation) {
    count++;
    unwrapped += (y & input->row_mask) >= top;
  }
  depthwise_row r = {
      .input = input->data + (count > 0 ? top * input->row_stride : 0),
      .rows = count,
      .row_stride = dilation * input->row_stride,
      .wrap_row = unwrapped,
      .wrap = (input->row_mask + 1) * input->row_stride,
      .pixel_stride = input->pixel_stride,
      .input_width = input->width,
      .window_width = weights->window[1],
      .stride = o->strides.items[1],
      .dilation = o->dilations.items[1],
      .left = o->padding.items[2] - span->x * o->strides.items[1],
      .weights = weights->packed + span->channel * w->depth + above * weights->window[1] * w->lanes,
      .bias = weights->packed + weights_bias_offset(w) + span->channel,
      .weight_pitch = weights_panel_offset(w, 1),
      .output = (float *)out->data + span->image * out->strides[0] + span->y * out->strides[1] +
                span->x * w->columns + span->channel,
      .output_stride = w->columns,
      .output_width = span->pixels,
      .channels = span->channels,
      .low = e->low,
      .high = e->high,
      /* A ring's pixels are whole vectors. Elsewhere, the slack is the next row. */
      .has_slack = input->row_mask >= 0 ||
                   (y - dilation + 1 < input->height && input->row_stride >= w->lanes),
  };
  cpu_kernels_of(call->step->device)->depthwise->row(&r);
}

static weft_status bind(step_call *call) {
  bound_weights *weights = call->state;
  *weights = product_bind_weights(call);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)weights->layout.depth;
  call->thread_scratch_bytes = PROGRAM_SCRATCH_BYTES;
  return WEFT_OK;
}

static void run_range(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t *size = call->outputs[0].shape, row_runs = ceil_div(size[2], RUN_PIXELS);
  for (int64_t run = begin; run < end; run++) {
    int64_t row = run / row_runs, x = run % row_runs * RUN_PIXELS;
    depthwise_span span = {row / size[1], row % size[1], x, min_i64(RUN_PIXELS, size[2] - x), 0,
                           size[3]};
    depthwise_input input = {(const float *)in->data + span.image * in->strides[0],
                             in->shape[1],
                             in->shape[2],
                             -1,
                             in->strides[1],
                             in->strides[2]};
    depthwise_run_span(call, call->state, &input, &span);
    epilogue_finish(call, row * size[2] + x, span.pixels, 0, size[3],
                    step_thread_scratch(call, thread));
  }
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread) {
  int64_t row_runs = ceil_div(((const step_call *)context)->outputs[0].shape[2], RUN_PIXELS);
  run_range(context, begin * row_runs, end * row_runs, thread);
}

static weft_status run(step_call *call) {
  product_load_weights(call, call->state);
  const int64_t *size = call->outputs[0].shape;
  int64_t runs = size[0] * size[1] * ceil_div(size[2], RUN_PIXELS);
  cpu_for_ranges(call, runs, call->flops / 16 / (double)runs, run_range, call);
  return WEFT_OK;
}

const band_kind depthwise_kind = {{.name = "depthwise",
                                   .state_size = sizeof(bound_weights),
                                   .bind = bind,
                                   .run = run,
                                   .pack = product_pack},
                                  conv_reach,
                                  NULL,
                                  run_rows};

step *depthwise_add_step(lowering *l, const step_kind *kind, const node *n, product_tail tail,
                         size_t compiled_bytes) {
  step *s = epilogue_add_step(l, kind, n, n->inputs.items[2], tail, DOES_BIAS | DOES_CLAMP,
                              compiled_bytes);
  if (!s) return NULL;
  ((product *)s->compiled)->panel_vectors = 1;
  product_set_weights(l, s, view_strided(l->graph, n->inputs.items[1]), conv_as_one_matrix);
  return s;
}

bool depthwise_lower(lowering *l, const node *n, product_tail tail) {
  const dim *filter = n->inputs.items[1]->shape;
  dim groups = ((const conv_options *)n->options)->groups;
  if (groups == 1 || filter[0] != groups || filter[3] != 1) return false;
  /* The kernel has one running sum, where a general convolution cuts a long one into slices. */
  bool is_long = dims_are_static((int_list){2, filter + 1}) && filter[1] * filter[2] > MOST_TAPS;
  if (is_long) return false;
  if (expansion_lower(l, n, tail)) return true;
  step *s = depthwise_add_step(l, &depthwise_kind.base, n, tail, sizeof(product));
  if (s) s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  return true;
}
