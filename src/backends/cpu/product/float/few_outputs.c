/* Plain and transposed convolution to so few channels that they would leave most of a vector empty,
 * as in a network's last layer. The taps of a row of the window are then columns too. A run of
 * input pixels is multiplied by all of them, and each output pixel adds up its shares. */
#include <string.h>

#include "backends/cpu/product/float/geometry.h"
#include "backends/cpu/product/float/methods.h"

enum { RUN_INPUTS = 128, LEAST_CHANNELS = 9 };

typedef struct {
  float_step base;
  weight_layout panel;
} few_outputs_step;

typedef struct {
  window_state base;
  int64_t run_length, line_runs;
} few_outputs_state;

/* One panel, whose depth is in the order row of taps, channel, and whose columns are in the order
 * tap, output. */
static void pack(const void *context, int64_t part, void *packed) {
  (void)part;
  const few_outputs_step *p = context;
  const tensor taps = with_axes(&p->base.filter,
                                INTS(FILTER_HEIGHT, FILTER_CHANNELS, FILTER_WIDTH, FILTER_COLUMNS));
  tensor panel = tensor_dense(WEFT_FLOAT32, taps.rank, taps.shape, packed);
  panel.strides[1] = p->panel.width;
  panel.strides[0] = taps.shape[1] * p->panel.width;
  copy_block(&panel, 0, &taps, 0);
}

/* The split's rows are runs. */
static weft_status measure(step_call *call, product_work *out_work) {
  few_outputs_state *s = call->state;
  const conv_geometry *g = conv_bind(call);
  const window_axis *along = &g->axes[AXIS_X];
  const int64_t overhang = (g->window[AXIS_X] - 1) * along->dilation;
  s->run_length = (RUN_INPUTS - overhang) * along->stride;
  s->line_runs = ceil_div(g->out[AXIS_X], s->run_length);
  const int64_t runs = g->lines * s->line_runs;
  const double cycles = call->flops / 8 + (double)tensor_count(&call->outputs[0]);
  *out_work = (product_work){1, runs, 1, .cycles = 200 + cycles / (double)runs, .fine_rows = 1};
  return WEFT_OK;
}

static const weight_layout *layout_of(const step_call *call) {
  return &((const few_outputs_step *)call->step->compiled)->panel;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)rows;
  return PROGRAM_SCRATCH_BYTES + (uint64_t)(RUN_INPUTS * layout_of(call)->width) * sizeof(float);
}

/* The input pixels through which a tap at `shift` reaches these of the output. */
static index_range inputs_of(const conv_geometry *g, index_range outputs, int64_t shift) {
  const index_range all = {0, g->in[AXIS_X]};
  return indices_within(all, g->transposed ? shift : -shift, g->axes[AXIS_X].stride, outputs);
}

static void multiply_inputs(const step_call *call, int64_t line, index_range inputs,
                            float *shares) {
  const conv_geometry *g = &((const window_state *)call->state)->shape;
  const weight_layout *w = layout_of(call);
  const float *input = call->inputs[PRODUCT_INPUT].data, *a[RUN_INPUTS];
  const int64_t count = inputs.end - inputs.begin;
  if (count <= 0) return;
  for (int64_t i = 0; i < count; i++) a[i] = input + (inputs.begin + i) * g->strides[AXIS_X];
  memset(shares, 0, (size_t)(count * w->width) * sizeof *shares);
  gemm_tile tile = {a,
                    .depth = g->channels,
                    .b = ((const float_step *)call->step->compiled)->packed,
                    .c = shares,
                    .c_stride = w->width,
                    .columns = w->width,
                    .resident = true};
  const line_place at = conv_place_line(g, line);
  for (int64_t kz = 0; kz < g->window[AXIS_Z]; kz++) {
    for (int64_t ky = 0; ky < g->window[AXIS_Y]; ky++, tile.b += g->channels * w->width) {
      const float *source = conv_source_line(g, input, at, kz, ky);
      if (!source) continue;
      tile.a_offset = source - input;
      gemm_add_rows(w, tile, count);
    }
  }
}

static void make_run(const step_call *call, int64_t run, int thread) {
  const few_outputs_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const window_axis along = g->axes[AXIS_X];
  const int64_t line = run / s->line_runs, begin = run % s->line_runs * s->run_length;
  const index_range outputs = {begin, min_i64(begin + s->run_length, g->out[AXIS_X])};
  const int64_t overhang = (g->window[AXIS_X] - 1) * along.dilation;
  const index_range by_first = inputs_of(g, outputs, -along.before);
  const index_range by_last = inputs_of(g, outputs, overhang - along.before);
  const index_range inputs = {min_i64(by_first.begin, by_last.begin),
                              max_i64(by_first.end, by_last.end)};
  float *shares = float_thread_scratch(call, thread);
  multiply_inputs(call, line, inputs, shares);

  const int64_t pixel = g->output_stride, pitch = layout_of(call)->width;
  for (int64_t c = 0; c < g->outputs; c++) {
    float *out = (float *)call->outputs[0].data + line * g->out[AXIS_X] * pixel + c;
    const float bias = s->base.weights.bias[c];
    for (int64_t x = outputs.begin; x < outputs.end; x++) out[x * pixel] = bias;
    for (int64_t kx = 0; kx < g->window[AXIS_X]; kx++) {
      const int64_t shift = kx * along.dilation - along.before;
      const index_range own = inputs_of(g, outputs, shift);
      const float *share = shares + kx * g->outputs + c;
      int64_t x = own.begin * along.stride + (g->transposed ? shift : -shift);
      for (int64_t i = own.begin; i < own.end; i++, x += along.stride) {
        out[x * pixel] += share[(i - inputs.begin) * pitch];
      }
    }
  }
  epilogue_finish(call, line * g->out[AXIS_X] + begin, outputs.end - begin, 0, g->outputs,
                  step_thread_scratch(call, thread));
}

static void multiply(const step_call *call, const product_block *block) {
  for (int64_t i = 0; i < block->rows; i++) make_run(call, block->row + i, block->thread);
}

static const step_joining joining = {CONV_SPACING};

static const product_method method = {PRODUCT_KIND("fewOutputs", few_outputs_state, &joining),
                                      measure, size_scratch, float_load_weights,
                                      .multiply = multiply};

/* A plain convolution with a stride would multiply for outputs that it skips. */
static bool suits(const node *n, const cpu_kernels *kernels) {
  const conv_geometry g = conv_window_of(n);
  const value *filter = n->inputs.items[1];
  const dim groups = g.transposed ? ((const conv_transpose_options *)n->options)->groups
                                  : ((const conv_options *)n->options)->groups;
  const dim outputs = filter->shape[0], taps = g.window[AXIS_X];
  if (groups != 1 || outputs < 1 || outputs > kernels->lanes / 2 || taps < 2) return false;
  if (!g.transposed && (g.axes[AXIS_X].stride != 1 || channels_of(filter) < LEAST_CHANNELS)) {
    return false;
  }
  return outputs * taps <= (int64_t)kernels->gemm->vectors * kernels->lanes &&
         (taps - 1) * g.axes[AXIS_X].dilation <= RUN_INPUTS / 2;
}

int64_t few_outputs_cost(const node *n, const cpu_kernels *kernels) {
  enum { SHARE_COST = 4 };
  if (!suits(n, kernels)) return INT64_MAX;
  const conv_geometry g = conv_window_of(n);
  const value *filter = n->inputs.items[1];
  const int64_t shares = filter->shape[0] * g.window[AXIS_X];
  return g.window[AXIS_Z] * g.window[AXIS_Y] * channels_of(filter) *
             ceil_div(shares, kernels->lanes) +
         SHARE_COST * shares;
}

bool few_outputs_lower(lowering *l, const node *n, product_tail tail) {
  const cpu_kernels *kernels = cpu_kernels_of(l->device);
  const view weights = conv_filter_view(l->graph, n);
  tensor constant;
  if (!view_constant(&weights, &constant) || !suits(n, kernels)) return false;
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS,
                              sizeof(few_outputs_step));
  if (!s) return true;
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, n->inputs.items[0]);
  float_take_weights(l, s, weights, conv_as_one_matrix);
  few_outputs_step *p = s->compiled;
  const int64_t *size = p->base.filter.shape, columns = size[FILTER_WIDTH] * size[FILTER_COLUMNS];
  p->panel = weight_layout_of(kernels, size[FILTER_HEIGHT] * size[FILTER_CHANNELS], columns,
                              (int)ceil_div(columns, kernels->lanes));
  cpu_request_weights(l, &(weight_request){type_bytes(WEFT_FLOAT32, weights_size(&p->panel)),
                                           1,
                                           pack,
                                           p,
                                           &p->base.packed,
                                           "few outputs",
                                           {p->base.source},
                                           &p->base.filter,
                                           INTS(p->panel.width)});
  return true;
}
