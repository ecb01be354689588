/* Channels-last transposed convolution. A run of pixels in an output row starts from the bias, and
 * each tap that reaches the row adds a product of input pixels to every stride-th one of them. */
#include <math.h>
#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/float/geometry.h"
#include "backends/cpu/product/float/methods.h"

enum { RUN_INPUTS = 96 }; /* the most input pixels that one tap adds to a run */
/* Writing a pixel, or adding to it, costs as much as this many input channels of a tap. */
enum { ADDING_DEPTH = 4 };

typedef struct {
  window_state base;
  int64_t run_length, row_runs;
  bool has_one_tap; /* for every output, so that its product needs no adding */
} conv_transpose_state;

static bool has_one_tap(const conv_geometry *g) {
  bool has = true;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const window_axis *a = &g->axes[axis];
    has &= g->window[axis] == a->stride && a->dilation == 1 && a->before >= 0 &&
           g->out[axis] + a->before <= g->in[axis] * a->stride;
  }
  return has;
}

/* Few channels fill little of a vector, and a long stride leaves most pixels with no tap. */
static double whole_cycles(const conv_geometry *g, const float_state *weights) {
  const int64_t depth = g->channels / weights->matrices;
  double taps = (double)g->images;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    taps *= (double)g->in[axis] * (double)g->window[axis];
  }
  const double pixels = (double)g->lines * (double)g->out[AXIS_X];
  return (taps * (double)depth + (taps + pixels) * ADDING_DEPTH) *
         (double)(weights->matrices * weights->layout.padded_columns) / 16;
}

/* The split's rows are runs, and its panels those of each group in turn. */
static weft_status measure(step_call *call, product_work *out_work) {
  conv_transpose_state *s = call->state;
  const conv_transpose_options *o = call->options;
  const conv_geometry *g = conv_bind(call);
  const weight_layout *layout = &s->base.weights.layout;
  s->has_one_tap = has_one_tap(g) && g->channels / o->groups <= GEMM_BLOCK_DEPTH;
  s->run_length = RUN_INPUTS * g->axes[AXIS_X].stride;
  s->row_runs = ceil_div(g->out[AXIS_X], s->run_length);
  const int64_t runs = g->lines * s->row_runs, panels = o->groups * layout->panels;
  const double cycles = whole_cycles(g, &s->base.weights) / (double)(runs * panels);
  *out_work = (product_work){1,
                             runs,
                             panels,
                             .cycles = cycles,
                             .panel_cycles = (double)(layout->depth * layout->width) / 8,
                             .fine_rows = 4,
                             .fine_panels = 1};
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)call, (void)rows;
  return PROGRAM_SCRATCH_BYTES;
}

/* Adds the taps of one row of the window to output pixels `begin` to `end` - 1. `tile` is set for
 * the first tap and pixel 0. If it has a bias, the products are stored instead. */
static void add_taps(const window_state *s, gemm_tile tile, const float *input, int64_t begin,
                     int64_t end) {
  const conv_geometry *g = &s->shape;
  const window_axis along = g->axes[AXIS_X];
  const int64_t tap_floats = tile.depth * round_up(tile.columns, s->weights.layout.lanes);
  float *row = tile.c;
  const float *a[RUN_INPUTS];
  for (int64_t kx = 0; kx < g->window[AXIS_X]; kx++, tile.b += tap_floats) {
    const int64_t shift = kx * along.dilation - along.before;
    const index_range from = indices_within((index_range){0, g->in[AXIS_X]}, shift, along.stride,
                                            (index_range){begin, end});
    const int64_t count = from.end - from.begin;
    if (count <= 0) continue;
    for (int64_t i = 0; i < count; i++) a[i] = input + (from.begin + i) * g->strides[AXIS_X];
    tile.a = a;
    tile.c = row + (from.begin * along.stride + shift) * g->output_stride;
    tile.c_stride = along.stride * g->output_stride;
    tile.prefetch = (const char *)tile.b;
    if (tile.bias) {
      gemm_run_rows(&s->weights.layout, &tile, count);
    } else {
      gemm_add_rows(&s->weights.layout, tile, count);
    }
  }
}

static void make_run(const step_call *call, int64_t run, int64_t group_panel, float *scratch) {
  const conv_transpose_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const float_state *weights = &s->base.weights;
  const weight_layout *w = &weights->layout;
  const int64_t line = run / s->row_runs, begin = run % s->row_runs * s->run_length;
  const int64_t width = g->out[AXIS_X], end = min_i64(begin + s->run_length, width);
  const int64_t panel = group_panel % w->panels, group = group_panel / w->panels;
  const int64_t column = group * w->columns + panel * w->width;
  const int64_t depth = g->channels / weights->matrices;
  gemm_tile tile = {.a_offset = group * depth,
                    .depth = depth,
                    .b = weights->packed + group * weights_size(w) + weights_panel_offset(w, panel),
                    .c = (float *)call->outputs[0].data + line * width * g->output_stride + column,
                    .columns = min_i64(w->width, w->columns - panel * w->width),
                    .segments = 1,
                    .low = -INFINITY,
                    .high = INFINITY,
                    .resident = !s->has_one_tap};
  const float *bias = weights->bias + group * w->padded_columns + panel * w->width;
  if (s->has_one_tap) tile.bias = bias;
  for (int64_t x = begin; !s->has_one_tap && x < end; x++) {
    memcpy(tile.c + x * g->output_stride, bias, (size_t)tile.columns * sizeof(float));
  }
  const line_place at = conv_place_line(g, line);
  for (int64_t kz = 0; kz < g->window[AXIS_Z]; kz++) {
    for (int64_t ky = 0; ky < g->window[AXIS_Y]; ky++) {
      const float *input = conv_source_line(g, call->inputs[PRODUCT_INPUT].data, at, kz, ky);
      if (input) add_taps(&s->base, tile, input, begin, end);
      tile.b += g->window[AXIS_X] * depth * weights_panel_width(w, panel);
    }
  }
  epilogue_finish(call, line * width + begin, end - begin, column, tile.columns, scratch);
}

static void multiply(const step_call *call, const product_block *block) {
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    for (int64_t run = block->row; run < block->row + block->rows; run++) {
      make_run(call, run, panel, step_thread_scratch(call, block->thread));
    }
  }
}

static const step_joining joining = {CONV_SPACING};

static const product_method method = {PRODUCT_KIND("convTranspose", conv_transpose_state, &joining),
                                      measure, size_scratch, float_load_weights,
                                      .multiply = multiply};

void conv_transpose_lower(lowering *l, const node *n, product_tail tail) {
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS,
                              sizeof(float_step));
  if (!s) return;
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  float_take_weights(l, s, conv_filter_view(l->graph, n), conv_transpose_as_filter);
  float_request_panels(l, s);
}
