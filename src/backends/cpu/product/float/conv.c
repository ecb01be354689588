/* Channels-last convolution as a GEMM: a row is an output pixel, a segment of the depth is a tap
 * that points at an input pixel or at zeros, and groups are left to conv_groups.h. */
#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/float/conv_groups.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/pointwise.h"
#include "backends/cpu/product/float/step.h"
#include "graph/ops/window.h"

/* With fewer channels a tap is too short a segment. The input is then copied with its padding, so
 * that a whole row of taps is one; the copy also reads channels-first images where they lie. */
enum { FEW_CHANNELS = 8 };

typedef struct {
  float_state weights;
  bool staged;
  tensor input; /* the step's own, or the padded copy */
  int64_t top, left;
  int64_t window_height, window_width; /* in segments */
  size_t zeros_at, copy_at;            /* in the scratch memory */
} conv_state;

static bool is_staged(const node *n) {
  const conv_options *o = n->options;
  const value *filter = n->inputs.items[1];
  bool modest_padding = true;
  for (int i = 0; i < 4; i++) {
    modest_padding &= !dim_is_static(o->padding.items[i]) || o->padding.items[i] <= 1024;
  }
  return o->groups == 1 && filter->shape[3] <= FEW_CHANNELS && o->dilations.items[1] == 1 &&
         filter->shape[2] != 1 && modest_padding;
}

static weft_status bind_copy(step_call *call, conv_state *s) {
  const int64_t *padding = ((const conv_options *)call->options)->padding.items;
  const int64_t *size = s->input.shape;
  int64_t padded[] = {size[0], size[1] + padding[0] + padding[1], size[2] + padding[2] + padding[3],
                      size[3]};
  int64_t count;
  TRY(shape_count(4, padded, &count));
  s->input = tensor_dense(WEFT_FLOAT32, 4, padded, NULL);
  s->top = s->left = 0;
  s->window_width = 1;
  s->copy_at = call->scratch_bytes;
  call->scratch_bytes += tensor_bytes(&s->input);
  return WEFT_OK;
}

static weft_status measure(step_call *call, product_work *out_work) {
  conv_state *s = call->state;
  const conv_options *o = call->options;
  const tensor *output = &call->outputs[0];
  float_bind_weights(call);
  const float_state weights = s->weights;
  *s = (conv_state){weights,
                    .staged = is_staged(call->step->node),
                    .input = call->inputs[PRODUCT_INPUT],
                    .top = o->padding.items[0],
                    .left = o->padding.items[2],
                    .window_height = weights.window[0],
                    .window_width = weights.window[1]};
  s->zeros_at = call->scratch_bytes;
  call->scratch_bytes += round_up(s->input.shape[3] * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
  if (s->staged) TRY(bind_copy(call, s));
  call->flops = 2.0 * (double)tensor_count(output) * (double)s->weights.layout.depth;
  *out_work = o->groups > 1 ? conv_groups_work(call)
                            : gemm_work(&s->weights.layout, 1, tensor_span(output, 0, 3));
  return WEFT_OK;
}

static size_t size_scratch(step_call *call, int64_t rows) {
  const conv_state *s = call->state;
  return PROGRAM_SCRATCH_BYTES +
         (size_t)(rows * s->window_height * s->window_width) * sizeof(float *);
}

static void copy_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const conv_state *s = call->state;
  const int64_t *padding = ((const conv_options *)call->options)->padding.items;
  const tensor *from = &call->inputs[PRODUCT_INPUT], *to = &s->input;
  const int64_t channels = to->shape[3];
  const int64_t width = from->shape[2], pixel = from->strides[2];
  for (int64_t row = begin; row < end; row++) {
    float *out = (float *)to->data + row * to->strides[1];
    memset(out, 0, (size_t)to->strides[1] * sizeof(float));
    int64_t y = row % to->shape[1] - padding[0];
    if (y < 0 || y >= from->shape[1]) continue;
    out += padding[2] * channels;
    const float *in =
        (const float *)from->data + row / to->shape[1] * from->strides[0] + y * from->strides[1];
    const int64_t apart = from->strides[3];
    if (channels == 3) { /* a colour image: one pass is twice as fast */
      for (int64_t x = 0; x < width; x++, in += pixel, out += 3) {
        out[0] = in[0];
        out[1] = in[apart];
        out[2] = in[2 * apart];
      }
      continue;
    }
    for (int64_t c = 0; c < channels; c++, in += apart) {
      for (int64_t x = 0; x < width; x++) out[x * channels + c] = in[x * pixel];
    }
  }
}

/* Points at pixel `x` of a row of `width` and at those after it, or past its ends at `zeros`. */
static void point_along_row(const float *row, int64_t width, int64_t pixel_stride, int64_t x,
                            int64_t x_step, const float *zeros, int64_t count, const float **a) {
  int64_t i = 0;
  for (; i < count && x < 0; x += x_step) a[i++] = zeros;
  while (count > i && x + (count - 1 - i) * x_step >= width) a[--count] = zeros;
  const int64_t pitch = count - i > 1 ? x_step * pixel_stride : 0;
  for (int64_t at = i < count ? x * pixel_stride : 0; i < count; at += pitch) a[i++] = row + at;
}

/* Points each segment of the block's output pixels at its input. */
static void point_at_input(const step_call *call, const product_block *block) {
  const conv_state *s = call->state;
  const float *input = s->staged ? s->input.data : call->inputs[PRODUCT_INPUT].data;
  const float **a = float_thread_scratch(call, block->thread);
  const int64_t first = block->row, count = block->rows;
  const conv_options *o = call->options;
  const int64_t *size = s->input.shape, *stride = s->input.strides;
  const float *zeros = (const float *)((const char *)call->scratch + s->zeros_at);
  const int64_t height = call->outputs[0].shape[1], width = call->outputs[0].shape[2];
  const int64_t x_step = o->strides.items[1];
  for (int64_t done = 0, run; done < count; done += run) {
    int64_t out_row = (first + done) / width, out_x = (first + done) % width;
    run = min_i64(count - done, width - out_x);
    const float **segment = a + done;
    for (int64_t ky = 0; ky < s->window_height; ky++) {
      int64_t y = out_row % height * o->strides.items[0] + ky * o->dilations.items[0] - s->top;
      int64_t valid = y >= 0 && y < size[1] ? size[2] : 0;
      int64_t start = valid ? out_row / height * stride[0] + y * stride[1] : 0;
      for (int64_t kx = 0; kx < s->window_width; kx++, segment += count) {
        int64_t x = out_x * x_step + kx * o->dilations.items[1] - s->left;
        point_along_row(input + start, valid, stride[2], x, x_step, zeros, run, segment);
      }
    }
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const conv_state *s = call->state;
  gemm_block b = float_gemm_block(call, block);
  b.a = float_thread_scratch(call, block->thread);
  b.segments = s->window_height * s->window_width;
  b.c_stride = call->outputs[0].strides[2];
  b.c += b.row * b.c_stride;
  if (((const conv_options *)call->options)->groups > 1) {
    conv_groups_run(&b);
    return;
  }
  b.a_is_cold = gemm_is_cold(&s->input) && b.segments == 1 && b.rows > 1 &&
                (uintptr_t)b.a[1] - (uintptr_t)b.a[0] == b.layout->depth * sizeof(float);
  gemm_run_block(&b);
}

static void start(step_call *call) {
  conv_state *s = call->state;
  float_load_weights(call);
  memset((char *)call->scratch + s->zeros_at, 0, (size_t)s->input.shape[3] * sizeof(float));
  if (!s->staged) return;
  s->input.data = (char *)call->scratch + s->copy_at;
  cpu_for_ranges(call, tensor_span(&s->input, 0, 2), (double)s->input.strides[1], copy_rows, call);
}

static bool reach(const step *s, band_reach *out_reach) {
  if (!float_is_constant(s)) return false;
  *out_reach = product_window_reach(s, s->node->inputs.items[1]->shape[1], float_weight_bytes(s));
  out_reach->reads_whole_input = is_staged(s->node);
  return true;
}

static const step_joining joining = {reach, PRODUCT_BANDS, .fills_ring = pointwise_fills_ring,
                                     .fill_ring = pointwise_fill_ring,
                                     .spaces_pixels = always_spaces_pixels};

static const product_method method = {PRODUCT_KIND("conv", conv_state, &joining),
                                      measure,
                                      size_scratch,
                                      start,
                                      point_at_input,
                                      multiply};

void conv_lower(lowering *l, const node *n, product_tail tail) {
  graph *g = l->graph;
  bool narrow = conv_groups_are_narrow(n, cpu_kernels_of(l->device)->lanes);
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail,
                              narrow ? DOES_BIAS | DOES_CLAMP : DOES_ALL, sizeof(float_step));
  if (!s) return;
  ((float_step *)s->compiled)->panel_vectors = narrow;
  s->inputs[PRODUCT_INPUT] = (is_staged(n) ? view_strided : view_of_rows)(g, n->inputs.items[0]);
  float_take_weights(l, s, view_strided(g, n->inputs.items[1]),
                     narrow ? conv_as_one_matrix : conv_as_filter);
  float_request_panels(l, s);
  float_try_in_place(s);
}
