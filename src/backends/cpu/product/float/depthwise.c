/* Depthwise convolution, in which each channel has a filter of its own. */
#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/step.h"
#include "graph/ops/window.h"

/* The split's rows are the output's lines. Its panels are runs of this many pixels, which matters
 * for a long line, as in sound, each in blocks of this many channels. */
enum { RUN_PIXELS = 224, BLOCK_CHANNELS = 128 };

/* The kernel has one running sum, where a general convolution cuts a long one into slices. */
enum { MOST_TAPS = 4096 };

/* Computes `pixels` pixels of output line `out_y` from `x` on, up to the epilogue's clamp. The
 * whole of an image is given as a ring whose mask is -1. */
static void convolve_run(const step_call *call, const ring *input, int64_t out_y, int64_t x,
                         int64_t pixels) {
  const conv_options *o = call->options;
  const epilogue *e = call->step->compiled;
  const float_state *weights = call->state;
  const weight_layout *w = &weights->layout;
  const tensor *out = &call->outputs[0];
  const int64_t dilation = o->dilations.items[0], channel = input->first_channel;
  int64_t above = 0, count = 0, unwrapped = 0;
  int64_t y = out_y * o->strides.items[0] - o->padding.items[0];
  for (; above < weights->window[0] && y < 0; y += dilation) above++;
  const int64_t top = y & input->line_mask;
  for (; above + count < weights->window[0] && y < input->height; y += dilation) {
    count++;
    unwrapped += (y & input->line_mask) >= top;
  }
  depthwise_row r = {
      .input = input->data + (count > 0 ? top * input->line_stride : 0),
      .rows = count,
      .row_stride = dilation * input->line_stride,
      .wrap_row = unwrapped,
      .wrap = (input->line_mask + 1) * input->line_stride,
      .pixel_stride = input->pixel_stride,
      .input_width = input->width,
      .window_width = weights->window[1],
      .stride = o->strides.items[1],
      .dilation = o->dilations.items[1],
      .left = o->padding.items[2] - x * o->strides.items[1],
      .weights = weights->packed + channel * w->depth + above * weights->window[1] * w->lanes,
      .bias = weights->bias + channel,
      .weight_pitch = weights_panel_offset(w, 1),
      .output = (float *)out->data + input->image * out->strides[0] + out_y * out->strides[1] +
                x * out->strides[2] + channel,
      .output_stride = out->strides[2],
      .output_width = pixels,
      .channels = input->channels,
      .low = e->low,
      .high = e->high,
      /* A ring's pixels are whole vectors. Elsewhere, the slack is the next line. */
      .has_slack = input->line_mask >= 0 ||
                   (y - dilation + 1 < input->height && input->line_stride >= w->lanes),
  };
  cpu_kernels_of(call->step->device)->depthwise->row(&r);
}

static weft_status measure(step_call *call, product_work *out_work) {
  const int64_t *size = call->outputs[0].shape, lines = size[0] * size[1];
  const int64_t panels = ceil_div(size[2], RUN_PIXELS) * ceil_div(size[3], BLOCK_CHANNELS);
  float_bind_weights(call);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) *
                (double)((const float_state *)call->state)->layout.depth;
  const double cycles = call->flops / 16 / (double)(lines * panels);
  /* Part of a line is slower to fetch than a whole one. */
  *out_work = (product_work){1,
                             lines,
                             panels,
                             .cycles = cycles,
                             .row_cycles = cycles * (double)panels / 4,
                             .fine_rows = 1};
  return WEFT_OK;
}

static size_t size_scratch(step_call *call, int64_t rows) {
  (void)call, (void)rows;
  return PROGRAM_SCRATCH_BYTES;
}

/* The block's channels of one run of pixels, in one line. */
static void make_run(const step_call *call, const product_block *block, int64_t line, int64_t run) {
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t *size = call->outputs[0].shape, image = line / size[1];
  const int64_t skipped = run * ceil_div(size[3], BLOCK_CHANNELS);
  const int64_t channel = max_i64(block->first_panel - skipped, 0) * BLOCK_CHANNELS;
  const int64_t channels =
      min_i64((block->end_panel - skipped) * BLOCK_CHANNELS, size[3]) - channel;
  const int64_t x = run * RUN_PIXELS, pixels = min_i64(RUN_PIXELS, size[2] - x);
  const ring input = {(float *)in->data + image * in->strides[0] + channel,
                      image,
                      in->shape[1],
                      in->shape[2],
                      -1,
                      in->strides[1],
                      in->strides[2],
                      channel,
                      channels};
  convolve_run(call, &input, line % size[1], x, pixels);
  epilogue_finish(call, line * size[2] + x, pixels, channel, channels,
                  step_thread_scratch(call, block->thread));
}

static void multiply(const step_call *call, const product_block *block) {
  const int64_t run_panels = ceil_div(call->outputs[0].shape[3], BLOCK_CHANNELS);
  const int64_t first = block->first_panel / run_panels,
                end = ceil_div(block->end_panel, run_panels);
  for (int64_t line = block->row; line < block->row + block->rows; line++) {
    for (int64_t run = first; run < end; run++) make_run(call, block, line, run);
  }
}

static bool reach(const step *s, band_reach *out_reach) {
  if (!float_is_constant(s)) return false;
  *out_reach = product_window_reach(s, s->node->inputs.items[1]->shape[1], float_weight_bytes(s));
  return true;
}

/* A window of one line would read no line of a ring twice. */
static bool reads_ring(const step *s, band_reach *out_reach) {
  const conv_options *o = s->node->options;
  const dim height = s->node->inputs.items[1]->shape[1];
  if (!dims_are_static(INTS(height, o->strides.items[0], o->dilations.items[0]))) return false;
  *out_reach = product_window_reach(s, height, 0);
  return height > 1;
}

static void read_ring(const step_call *call, const ring *r, int64_t first, int64_t end,
                      void *scratch) {
  const int64_t *size = call->outputs[0].shape;
  for (int64_t y = first; y < end; y++) convolve_run(call, r, y, 0, size[2]);
  epilogue_finish(call, (r->image * size[1] + first) * size[2], (end - first) * size[2],
                  r->first_channel, r->channels, scratch);
}

static const step_joining joining = {reach, PRODUCT_BANDS, .reads_ring = reads_ring,
                                     .read_ring = read_ring, .spaces_pixels = always_spaces_pixels};

static const product_method method = {PRODUCT_KIND("depthwise", float_state, &joining), measure,
                                      size_scratch, float_load_weights, .multiply = multiply};

bool depthwise_lower(lowering *l, const node *n, product_tail tail) {
  const dim *filter = n->inputs.items[1]->shape;
  dim groups = ((const conv_options *)n->options)->groups;
  if (groups == 1 || filter[0] != groups || filter[3] != 1) return false;
  if (dims_are_static((int_list){2, filter + 1}) && filter[1] * filter[2] > MOST_TAPS) return false;
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS | DOES_CLAMP,
                              sizeof(float_step));
  if (!s) return true;
  ((float_step *)s->compiled)->panel_vectors = 1;
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  float_take_weights(l, s, view_strided(l->graph, n->inputs.items[1]), conv_as_one_matrix);
  float_request_panels(l, s);
  return true;
}
