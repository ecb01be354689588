/* Depthwise convolution, in which each channel has a filter of its own. */
#include "backends/cpu/kernels/depthwise.h"

#include <string.h>

#include "backends/cpu/product/float/geometry.h"
#include "backends/cpu/product/float/methods.h"

/* The split's rows are the output's lines. Its panels are runs of this many pixels, which matters
 * for a long line, as in sound, each in blocks of this many channels. */
enum { RUN_PIXELS = 224, BLOCK_CHANNELS = 128 };

/* The kernel has one running sum, where a general convolution cuts a long one into slices. */
enum { MOST_TAPS = 4096 };

typedef struct {
  window_state base;
  size_t zeros_at, zeros_bytes; /* a line of padding in the scratch memory, for a volume */
} depthwise_state;

/* The kernel's arguments for part of an output line, all but the rows that it reads. */
static depthwise_row row_of(const step_call *call, int64_t line, int64_t x, int64_t pixels,
                            int64_t channel, int64_t channels) {
  const epilogue *e = call->step->compiled;
  const window_state *s = call->state;
  const conv_geometry *g = &s->shape;
  const weight_layout *w = &s->weights.layout;
  const window_axis *along = &g->axes[AXIS_X];
  return (depthwise_row){
      .input_width = g->in[AXIS_X],
      .window_width = g->window[AXIS_X],
      .stride = along->stride,
      .dilation = along->dilation,
      .left = along->before - x * along->stride,
      .weights = s->weights.packed + channel * w->depth,
      .bias = s->weights.bias + channel,
      .weight_pitch = weights_panel_offset(w, 1),
      .output =
          (float *)call->outputs[0].data + (line * g->out[AXIS_X] + x) * g->output_stride + channel,
      .output_stride = g->output_stride,
      .output_width = pixels,
      .channels = channels,
      .low = e->low,
      .high = e->high,
  };
}

/* Computes `pixels` pixels of output line `out_y` from `x` on, up to the epilogue's clamp. The
 * whole of an image is given as a ring whose mask is -1. */
static void convolve_run(const step_call *call, const ring *input, int64_t out_y, int64_t x,
                         int64_t pixels) {
  const window_state *s = call->state;
  const conv_geometry *g = &s->shape;
  const int64_t dilation = g->axes[AXIS_Y].dilation, lanes = s->weights.layout.lanes;
  depthwise_row r = row_of(call, input->image * g->out[AXIS_Y] + out_y, x, pixels,
                           input->first_channel, input->channels);
  int64_t above = 0, y = out_y * g->axes[AXIS_Y].stride - g->axes[AXIS_Y].before;
  for (; above < g->window[AXIS_Y] && y < 0; y += dilation) above++;
  const int64_t top = y & input->line_mask;
  for (; above + r.rows < g->window[AXIS_Y] && y < input->height; y += dilation) {
    r.rows++;
    r.wrap_row += (y & input->line_mask) >= top;
  }
  r.input = input->data + (r.rows > 0 ? top * input->line_stride : 0);
  r.row_stride = dilation * input->line_stride;
  r.wrap = (input->line_mask + 1) * input->line_stride;
  r.pixel_stride = input->pixel_stride;
  r.input_width = input->width;
  r.weights += above * r.window_width * lanes;
  /* A ring's pixels are whole vectors. Elsewhere, the slack is the next line. */
  r.has_slack =
      input->line_mask >= 0 || (y - dilation + 1 < input->height && input->line_stride >= lanes);
  cpu_kernels_of(call->step->device)->depthwise->row(&r);
}

/* The same in a dense volume, where lines of padding lie between those that a window reads. */
static void convolve_volume_run(const step_call *call, int64_t line, int64_t channel,
                                depthwise_row r, int thread) {
  const depthwise_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const float *input = call->inputs[PRODUCT_INPUT].data;
  const float *zeros = (const float *)((const char *)call->scratch + s->zeros_at);
  const float **lines = float_thread_scratch(call, thread);
  const int64_t lanes = s->base.weights.layout.lanes, line_floats = g->in[AXIS_X] * g->channels;
  const int64_t slack_ends = tensor_count(&call->inputs[PRODUCT_INPUT]) - line_floats - lanes;
  const line_place at = conv_place_line(g, line);
  r.has_slack = true;
  for (int64_t kz = 0; kz < g->window[AXIS_Z]; kz++) {
    if (conv_source(g, AXIS_Z, at.z, kz) < 0) continue;
    if (r.rows == 0) r.weights += kz * g->window[AXIS_Y] * r.window_width * lanes;
    for (int64_t ky = 0; ky < g->window[AXIS_Y]; ky++) {
      const float *source = conv_source_line(g, input, at, kz, ky);
      lines[r.rows++] = source ? source : zeros;
      if (source && source - input > slack_ends) r.has_slack = false;
    }
  }
  r.input = zeros;
  r.lines = lines;
  r.line_shift = channel;
  r.pixel_stride = g->channels;
  cpu_kernels_of(call->step->device)->depthwise->row(&r);
}

static bool is_volume(const step *s) {
  return s->node->op == OP_CONV3D;
}

static weft_status measure(step_call *call, product_work *out_work) {
  depthwise_state *s = call->state;
  const conv_geometry *g = conv_bind(call);
  const int64_t panels =
      ceil_div(g->out[AXIS_X], RUN_PIXELS) * ceil_div(g->outputs, BLOCK_CHANNELS);
  if (is_volume(call->step)) {
    s->zeros_at = call->scratch_bytes;
    s->zeros_bytes =
        (size_t)(g->in[AXIS_X] * g->channels + s->base.weights.layout.lanes) * sizeof(float);
    call->scratch_bytes += s->zeros_bytes;
  }
  const double cycles = call->flops / 16 / (double)(g->lines * panels);
  /* Part of a line is slower to fetch than a whole one. */
  *out_work = (product_work){1,
                             g->lines,
                             panels,
                             .cycles = cycles,
                             .row_cycles = cycles * (double)panels / 4,
                             .fine_rows = 1};
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)rows;
  const int64_t *window = ((const window_state *)call->state)->shape.window;
  const int64_t lines = is_volume(call->step) ? window[AXIS_Z] * window[AXIS_Y] : 0;
  return PROGRAM_SCRATCH_BYTES + (uint64_t)lines * sizeof(float *);
}

static void start(step_call *call) {
  const depthwise_state *s = call->state;
  float_load_weights(call);
  if (s->zeros_bytes) memset((char *)call->scratch + s->zeros_at, 0, s->zeros_bytes);
}

/* The block's channels of one run of pixels, in one line. */
static void make_run(const step_call *call, const product_block *block, int64_t line, int64_t run) {
  const conv_geometry *g = &((const window_state *)call->state)->shape;
  const int64_t skipped = run * ceil_div(g->outputs, BLOCK_CHANNELS);
  const int64_t channel = max_i64(block->first_panel - skipped, 0) * BLOCK_CHANNELS;
  const int64_t channels =
      min_i64((block->end_panel - skipped) * BLOCK_CHANNELS, g->outputs) - channel;
  const int64_t x = run * RUN_PIXELS, pixels = min_i64(RUN_PIXELS, g->out[AXIS_X] - x);
  if (is_volume(call->step)) {
    convolve_volume_run(call, line, channel, row_of(call, line, x, pixels, channel, channels),
                        block->thread);
  } else {
    const int64_t image = line / g->out[AXIS_Y];
    const ring input = {
        (float *)call->inputs[PRODUCT_INPUT].data + image * g->image_stride + channel,
        image,
        g->in[AXIS_Y],
        g->in[AXIS_X],
        -1,
        g->strides[AXIS_Y],
        g->strides[AXIS_X],
        channel,
        channels};
    convolve_run(call, &input, line % g->out[AXIS_Y], x, pixels);
  }
  epilogue_finish(call, line * g->out[AXIS_X] + x, pixels, channel, channels,
                  step_thread_scratch(call, block->thread));
}

static void multiply(const step_call *call, const product_block *block) {
  const int64_t run_panels =
      ceil_div(((const window_state *)call->state)->shape.outputs, BLOCK_CHANNELS);
  const int64_t first = block->first_panel / run_panels,
                end = ceil_div(block->end_panel, run_panels);
  for (int64_t line = block->row; line < block->row + block->rows; line++) {
    for (int64_t run = first; run < end; run++) make_run(call, block, line, run);
  }
}

/* A window of one line would read no line of a ring twice. */
static bool reads_ring(const step *s, band_reach *out_reach) {
  const conv_options *o = s->node->options;
  const dim height = s->node->inputs.items[1]->shape[1];
  if (!dims_are_static(INTS(height, o->strides.items[0], o->dilations.items[0]))) return false;
  *out_reach = product_window_reach(s, height, 0);
  return height > 1 && !is_volume(s);
}

static void read_ring(const step_call *call, const ring *r, int64_t first, int64_t end,
                      void *scratch) {
  const int64_t *size = call->outputs[0].shape;
  for (int64_t y = first; y < end; y++) convolve_run(call, r, y, 0, size[2]);
  epilogue_finish(call, (r->image * size[1] + first) * size[2], (end - first) * size[2],
                  r->first_channel, r->channels, scratch);
}

static const step_joining joining = {float_reach, PRODUCT_BANDS, .reads_ring = reads_ring,
                                     .read_ring = read_ring, CONV_SPACING};

static const product_method method = {PRODUCT_KIND("depthwise", depthwise_state, &joining), measure,
                                      size_scratch, start, .multiply = multiply};

bool depthwise_lower(lowering *l, const node *n, product_tail tail) {
  const value *filter = n->inputs.items[1];
  dim groups = ((const conv_options *)n->options)->groups;
  if (groups == 1 || filter->shape[0] != groups || channels_of(filter) != 1) return false;
  const dim taps = dim_product(l->graph->dims, filter->shape + 1, filter->rank - 2);
  if (dim_is_static(taps) && taps > MOST_TAPS) return false;
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS | DOES_CLAMP,
                              sizeof(float_step));
  if (!s) return true;
  ((float_step *)s->compiled)->panel_vectors = 1;
  s->inputs[PRODUCT_INPUT] =
      (is_volume(s) ? view_dense : view_of_rows)(l->graph, n->inputs.items[0]);
  float_take_weights(l, s, conv_filter_view(l->graph, n), conv_as_one_matrix);
  float_request_panels(l, s);
  return true;
}
