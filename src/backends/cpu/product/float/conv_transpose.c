/* Channels-last transposed convolution. A run of pixels in an output row starts from the bias, and
 * each tap that reaches the row adds a product of input pixels to every stride-th one of them. */
#include <math.h>
#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/step.h"
#include "graph/ops/window.h"

enum { RUN_INPUTS = 96 }; /* the most input pixels that one tap adds to a run */

typedef struct {
  float_state weights;
  int64_t run_length, row_runs;
} conv_transpose_state;

static tensor as_filter(const tensor *weights, const void *options) {
  int64_t groups = ((const conv_transpose_options *)options)->groups;
  const int64_t *size = weights->shape, *stride = weights->strides, channels = size[3] / groups;
  return (tensor){WEFT_FLOAT32,
                  5,
                  {groups, size[0], size[1], size[2], channels},
                  {channels * stride[3], stride[0], stride[1], stride[2], stride[3]},
                  weights->data};
}

/* The split's rows are runs, and its panels those of each group in turn. */
static weft_status measure(step_call *call, product_work *out_work) {
  conv_transpose_state *s = call->state;
  const conv_transpose_options *o = call->options;
  const tensor *output = &call->outputs[0];
  float_bind_weights(call);
  const weight_layout *layout = &s->weights.layout;
  s->run_length = RUN_INPUTS * o->strides.items[1];
  s->row_runs = ceil_div(output->shape[2], s->run_length);
  const int64_t runs = tensor_span(output, 0, 2) * s->row_runs, panels = o->groups * layout->panels;
  call->flops = 2.0 * (double)tensor_span(&call->inputs[PRODUCT_INPUT], 0, 3) *
                (double)(layout->depth * output->shape[3]);
  const double cycles = call->flops / 32 / (double)(runs * panels);
  *out_work = (product_work){1,
                             runs,
                             panels,
                             .cycles = cycles,
                             .panel_cycles = (double)(layout->depth * layout->width) / 8,
                             .fine_rows = 4,
                             .fine_panels = 1};
  return WEFT_OK;
}

static size_t size_scratch(step_call *call, int64_t rows) {
  (void)call, (void)rows;
  return PROGRAM_SCRATCH_BYTES;
}

/* A deep sum is added in slices, each rounded apart, which keeps its error small. */
static void add_slices(const weight_layout *layout, gemm_tile tile, int64_t rows) {
  const int64_t depth = tile.depth, width = round_up(tile.columns, layout->lanes);
  for (int64_t done = 0; done < depth; done += GEMM_BLOCK_DEPTH) {
    gemm_tile slice = tile;
    slice.a_offset = done;
    slice.depth = min_i64(GEMM_BLOCK_DEPTH, depth - done);
    slice.b += done * width;
    slice.prefetch = (const char *)slice.b;
    gemm_run_rows(layout, &slice, rows);
  }
}

/* Adds the taps of one row of the window to output pixels `begin` to `end` - 1. `tile` is set for
 * the first tap and pixel 0. */
static void add_taps(const step_call *call, gemm_tile tile, const float *input, int64_t begin,
                     int64_t end) {
  const conv_transpose_state *s = call->state;
  const conv_transpose_options *o = call->options;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t stride = o->strides.items[1], pixel = call->outputs[0].shape[3];
  const int64_t tap_floats = tile.depth * round_up(tile.columns, s->weights.layout.lanes);
  float *row = tile.c;
  const float *a[RUN_INPUTS];
  for (int64_t kx = 0; kx < s->weights.window[1]; kx++, tile.b += tap_floats) {
    int64_t shift = kx * o->dilations.items[1] - o->padding.items[2];
    int64_t first = max_i64(ceil_div(begin - shift, stride), 0);
    int64_t count = min_i64(ceil_div(end - shift, stride), in->shape[2]) - first;
    if (count <= 0) continue;
    for (int64_t i = 0; i < count; i++) a[i] = input + (first + i) * in->strides[2];
    tile.a = a;
    tile.c = row + (first * stride + shift) * pixel;
    tile.c_stride = stride * pixel;
    add_slices(&s->weights.layout, tile, count);
  }
}

static void make_run(const step_call *call, int64_t run, int64_t group_panel, float *scratch) {
  const conv_transpose_state *s = call->state;
  const conv_transpose_options *o = call->options;
  const weight_layout *w = &s->weights.layout;
  const tensor *in = &call->inputs[PRODUCT_INPUT], *out = &call->outputs[0];
  int64_t row = run / s->row_runs, begin = run % s->row_runs * s->run_length;
  int64_t end = min_i64(begin + s->run_length, out->shape[2]);
  int64_t panel = group_panel % w->panels, group = group_panel / w->panels;
  int64_t column = group * w->columns + panel * w->width;
  const float *matrix = s->weights.packed + group * weights_size(w);
  gemm_tile tile = {.segments = 1,
                    .depth = in->shape[3] / o->groups,
                    .c = (float *)out->data + row * out->strides[1] + column,
                    .columns = min_i64(w->width, w->columns - panel * w->width),
                    .accumulate = true,
                    .low = -INFINITY,
                    .high = INFINITY};
  for (int64_t x = begin; x < end; x++) {
    memcpy(tile.c + x * out->shape[3],
           s->weights.bias + group * w->padded_columns + panel * w->width,
           (size_t)tile.columns * sizeof(float));
  }
  for (int64_t ky = 0; ky < s->weights.window[0]; ky++) {
    int64_t spread = row % out->shape[1] + o->padding.items[0] - ky * o->dilations.items[0];
    int64_t y = spread / o->strides.items[0];
    if (spread < 0 || spread % o->strides.items[0] != 0 || y >= in->shape[1]) continue;
    tile.b = matrix + weights_panel_offset(w, panel) +
             ky * s->weights.window[1] * tile.depth * weights_panel_width(w, panel);
    int64_t offset = row / out->shape[1] * in->strides[0] + y * in->strides[1] + group * tile.depth;
    add_taps(call, tile, (const float *)in->data + offset, begin, end);
  }
  epilogue_finish(call, row * out->shape[2] + begin, end - begin, column, tile.columns, scratch);
}

static void multiply(const step_call *call, const product_block *block) {
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    for (int64_t run = block->row; run < block->row + block->rows; run++) {
      make_run(call, run, panel, step_thread_scratch(call, block->thread));
    }
  }
}

static const product_method method = {PRODUCT_KIND("convTranspose", conv_transpose_state, NULL),
                                      measure, size_scratch, float_load_weights,
                                      .multiply = multiply};

void conv_transpose_lower(lowering *l, const node *n, product_tail tail) {
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS,
                              sizeof(float_step));
  if (!s) return;
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  float_take_weights(l, s, view_strided(l->graph, n->inputs.items[1]), as_filter);
  float_request_panels(l, s);
}
