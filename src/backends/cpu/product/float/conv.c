/* Channels-last convolution as a GEMM: a row is an output pixel, a segment of the depth is a tap
 * that points at an input pixel or at zeros, and groups are left to conv_groups.h. */
#include "backends/cpu/product/float/conv.h"

#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/float/conv_groups.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/pointwise.h"

/* With fewer channels a tap is too short a segment. The input is then copied with its padding, so
 * that a whole row of taps is one; the copy also reads channels-first images where they lie. */
enum { FEW_CHANNELS = 8 };

bool conv_is_staged(const node *n) {
  const conv_options *o = n->options;
  const conv_geometry g = conv_window_of(n);
  bool modest_padding = true;
  for (int i = 0; i < o->padding.count; i++) {
    const dim padding = o->padding.items[i];
    modest_padding &= !dim_is_static(padding) || padding <= (o->padding.count > 4 ? 32 : 1024);
  }
  return o->groups == 1 && channels_of(n->inputs.items[1]) <= FEW_CHANNELS &&
         g.axes[AXIS_X].dilation == 1 && g.window[AXIS_X] != 1 && modest_padding;
}

static int64_t segment_count(const conv_geometry *g) {
  return g->window[AXIS_Z] * g->window[AXIS_Y] * g->window[AXIS_X];
}

static weft_status bind_copy(step_call *call, conv_state *s) {
  conv_geometry *g = &s->read;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    g->in[axis] += g->axes[axis].before + g->axes[axis].after;
    g->axes[axis].before = 0;
  }
  const int64_t padded[] = {g->images, g->in[AXIS_Z], g->in[AXIS_Y], g->in[AXIS_X], g->channels};
  int64_t count;
  TRY(shape_count(VOLUME_RANK, padded, &count));
  const tensor copy = tensor_dense(WEFT_FLOAT32, VOLUME_RANK, padded, NULL);
  g->image_stride = copy.strides[0];
  memcpy(g->strides, copy.strides + 1, sizeof g->strides);
  g->window[AXIS_X] = 1;
  s->copy_at = call->scratch_bytes;
  call->scratch_bytes += tensor_bytes(&copy);
  return WEFT_OK;
}

static weft_status measure(step_call *call, product_work *out_work) {
  conv_state *s = call->state;
  const conv_options *o = call->options;
  const conv_geometry *g = conv_bind(call);
  s->read = *g;
  s->staged = conv_is_staged(call->step->node);
  s->zeros_at = call->scratch_bytes;
  call->scratch_bytes += round_up(g->channels * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
  if (s->staged) TRY(bind_copy(call, s));
  *out_work = o->groups > 1 ? conv_groups_work(call)
                            : gemm_work(&s->base.weights.layout, 1, g->lines * g->out[AXIS_X]);
  return WEFT_OK;
}

uint64_t conv_size_scratch(step_call *call, int64_t rows) {
  const conv_state *s = call->state;
  return PROGRAM_SCRATCH_BYTES + (uint64_t)(rows * segment_count(&s->read)) * sizeof(float *);
}

static float *copy_of(const step_call *call) {
  return (float *)((char *)call->scratch + ((const conv_state *)call->state)->copy_at);
}

static void copy_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const conv_state *s = call->state;
  const conv_geometry *from = &s->base.shape, *to = &s->read;
  const tensor *input = &call->inputs[PRODUCT_INPUT];
  const int64_t channels = to->channels, apart = input->strides[input->rank - 1];
  const int64_t width = from->in[AXIS_X], pixel = from->strides[AXIS_X];
  for (int64_t row = begin; row < end; row++) {
    float *out = copy_of(call) + row * to->strides[AXIS_Y];
    memset(out, 0, (size_t)to->strides[AXIS_Y] * sizeof(float));
    const int64_t slice = row / to->in[AXIS_Y];
    const int64_t y = row % to->in[AXIS_Y] - from->axes[AXIS_Y].before;
    const int64_t z = slice % to->in[AXIS_Z] - from->axes[AXIS_Z].before;
    if (y < 0 || y >= from->in[AXIS_Y] || z < 0 || z >= from->in[AXIS_Z]) continue;
    out += from->axes[AXIS_X].before * channels;
    const float *in = (const float *)input->data + slice / to->in[AXIS_Z] * from->image_stride +
                      z * from->strides[AXIS_Z] + y * from->strides[AXIS_Y];
    if (pixel == channels && (apart == 1 || channels == 1)) {
      memcpy(out, in, (size_t)(width * channels) * sizeof(float));
    } else if (channels == 3) { /* a colour image: one pass is twice as fast */
      for (int64_t x = 0; x < width; x++, in += pixel, out += 3) {
        out[0] = in[0];
        out[1] = in[apart];
        out[2] = in[2 * apart];
      }
    } else {
      for (int64_t c = 0; c < channels; c++, in += apart) {
        for (int64_t x = 0; x < width; x++) out[x * channels + c] = in[x * pixel];
      }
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
void conv_point_at_input(const step_call *call, const product_block *block) {
  const conv_state *s = call->state;
  const conv_geometry *g = &s->read;
  const float *input = s->staged ? copy_of(call) : call->inputs[PRODUCT_INPUT].data;
  const float **a = float_thread_scratch(call, block->thread);
  const int64_t first = block->row, count = block->rows, width = g->out[AXIS_X];
  const float *zeros = conv_zeros(call);
  const window_axis along = g->axes[AXIS_X];
  for (int64_t done = 0, run; done < count; done += run) {
    const line_place at = conv_place_line(g, (first + done) / width);
    const int64_t out_x = (first + done) % width;
    run = min_i64(count - done, width - out_x);
    const float **segment = a + done;
    for (int64_t kz = 0; kz < g->window[AXIS_Z]; kz++) {
      for (int64_t ky = 0; ky < g->window[AXIS_Y]; ky++) {
        const float *line = conv_source_line(g, input, at, kz, ky);
        for (int64_t kx = 0; kx < g->window[AXIS_X]; kx++, segment += count) {
          point_along_row(line, line ? g->in[AXIS_X] : 0, g->strides[AXIS_X],
                          out_x * along.stride + kx * along.dilation - along.before, along.stride,
                          zeros, run, segment);
        }
      }
    }
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const conv_state *s = call->state;
  gemm_block b = float_gemm_block(call, block);
  b.a = float_thread_scratch(call, block->thread);
  b.segments = segment_count(&s->read);
  b.c_stride = s->read.output_stride;
  b.c += b.row * b.c_stride;
  if (((const conv_options *)call->options)->groups > 1) {
    conv_groups_run(&b);
    return;
  }
  b.a_is_cold = gemm_is_cold(&call->inputs[PRODUCT_INPUT]) && b.segments == 1 && b.rows > 1 &&
                (uintptr_t)b.a[1] - (uintptr_t)b.a[0] == b.layout->depth * sizeof(float);
  gemm_run_block(&b);
}

void conv_start(step_call *call) {
  const conv_state *s = call->state;
  const conv_geometry *g = &s->read;
  float_load_weights(call);
  memset((char *)call->scratch + s->zeros_at, 0, (size_t)g->channels * sizeof(float));
  if (!s->staged) return;
  cpu_for_ranges(call, g->images * g->in[AXIS_Z] * g->in[AXIS_Y], (double)g->strides[AXIS_Y],
                 copy_rows, call);
}

bool conv_reach(const step *s, band_reach *out_reach) {
  if (!float_reach(s, out_reach)) return false;
  out_reach->reads_whole_input = conv_is_staged(s->node);
  return true;
}

static const step_joining joining = {conv_reach, PRODUCT_BANDS, .fills_ring = pointwise_fills_ring,
                                     .fill_ring = pointwise_fill_ring, CONV_SPACING};

const product_method conv_method = {PRODUCT_KIND("conv", conv_state, &joining),
                                    measure,
                                    conv_size_scratch,
                                    conv_start,
                                    conv_point_at_input,
                                    multiply};

view conv_input_view(graph *g, const node *n) {
  return (conv_is_staged(n) ? view_strided : view_of_rows)(g, n->inputs.items[0]);
}

void conv_add_step(lowering *l, const product_method *method, const node *n, product_tail tail) {
  bool narrow = conv_groups_are_narrow(n, cpu_kernels_of(l->device)->lanes);
  step *s = epilogue_add_step(l, &method->kind, n, n->inputs.items[2], tail,
                              narrow ? DOES_BIAS | DOES_CLAMP : DOES_ALL, sizeof(float_step));
  if (!s) return;
  ((float_step *)s->compiled)->panel_vectors = narrow;
  s->inputs[PRODUCT_INPUT] = conv_input_view(l->graph, n);
  float_take_weights(l, s, conv_filter_view(l->graph, n),
                     narrow ? conv_as_one_matrix : conv_as_filter);
  float_request_panels(l, s);
  float_try_in_place(s);
}

void conv_lower(lowering *l, const node *n, product_tail tail) {
  conv_add_step(l, &conv_method, n, tail);
}
