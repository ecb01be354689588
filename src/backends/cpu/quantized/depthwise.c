/* Depthwise convolution on bytes. Patches small enough for the cache go through the float kernel,
 * which is exact here: every sum is a whole number below 2^24. */
#include "backends/cpu/kernels/depthwise.h"

#include <math.h>

#include "backends/cpu/quantized/step.h"
#include "backends/cpu/ranges.h"
#include "base/integer.h"
#include "graph/ops/window.h"

enum { MOST_TAPS = 128, MOST_OFFSET = 1 << 22 };

/* A patch's outputs. */
enum { PATCH_ROWS = 7, PATCH_PIXELS = 28, PATCH_CHANNELS = 32 };

bool quantized_is_depthwise(const integer_product *p) {
  const int64_t *size = p->filter.shape;
  if (size[FILTER_GROUPS] == 1 || size[FILTER_COLUMNS] != 1 || size[FILTER_CHANNELS] != 1 ||
      size[FILTER_HEIGHT] * size[FILTER_WIDTH] > MOST_TAPS) {
    return false;
  }
  tensor offsets = p->offsets ? value_tensor(p->offsets) : (tensor){0};
  for (int64_t i = 0; p->offsets && i < tensor_count(&offsets); i++) {
    if (fabs(element_real(offsets.type, offsets.data, i)) > MOST_OFFSET) return false;
  }
  return true;
}

static const tensor *filter_of(const step *s) {
  return &((const quantized_step *)s->compiled)->product.filter;
}

static int64_t padded_channels(const step *s) {
  return round_up(filter_of(s)->shape[FILTER_GROUPS], cpu_kernels_of(s->device)->lanes);
}

static int64_t tap_count(const step *s) {
  return tensor_span(filter_of(s), FILTER_HEIGHT, FILTER_RANK);
}

/* The weights are the offsets as floats, then each vector of channels' taps. */
void quantized_depthwise_plan(step *s) {
  s->packed_bytes = quantized_columns_bytes(1, padded_channels(s)) +
                    (size_t)(padded_channels(s) * (1 + tap_count(s))) * sizeof(float);
  s->pack_parts = 1;
}

static void pack(const step *s, int part) {
  (void)part;
  const tensor *filter = filter_of(s);
  int64_t lanes = cpu_kernels_of(s->device)->lanes, taps = tap_count(s);
  packed_columns columns = quantized_columns(s, 1, padded_channels(s));
  float *offsets = columns.weights, *weights = offsets + padded_channels(s);
  for (int64_t c = 0; c < filter->shape[FILTER_GROUPS]; c++) {
    int32_t zero = quantized_pack_column(s, &columns, c, c);
    offsets[c] = (float)columns.offsets[c];
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t at = tensor_offset(filter, 0, FILTER_RANK, c * taps + tap);
      weights[(c / lanes * taps + tap) * lanes + c % lanes] =
          (float)(element_int(filter->type, filter->data, at) - zero);
    }
  }
}

/* The inputs along one spatial axis that `count` outputs from `first` on read. */
typedef struct {
  int64_t origin;       /* of the first window; it may lie in the padding */
  int64_t begin, count; /* inside the input */
} reach;

static reach reach_of(const step_call *call, int axis, int64_t first, int64_t count) {
  const conv_options *o = call->options;
  int64_t size = call->inputs[PRODUCT_INPUT].shape[1 + axis], stride = o->strides.items[axis];
  int64_t window = filter_of(call->step)->shape[FILTER_HEIGHT + axis];
  int64_t origin = first * stride - o->padding.items[2 * axis];
  int64_t end = origin + (count - 1) * stride + (window - 1) * o->dilations.items[axis] + 1;
  int64_t begin = clamp_i64(origin, 0, size);
  return (reach){origin, begin, clamp_i64(end, begin, size) - begin};
}

static weft_status bind(step_call *call) {
  const conv_options *o = call->options;
  int64_t floats = PATCH_CHANNELS;
  for (int axis = 0; axis < 2; axis++) {
    int64_t unpadded = ceil_div(o->padding.items[2 * axis], o->strides.items[axis]);
    reach start = reach_of(call, axis, unpadded, axis ? PATCH_PIXELS : PATCH_ROWS);
    floats *= start.begin + start.count;
  }
  call->thread_scratch_bytes = FINISH_SCRATCH_BYTES + FINISH_TILE_BYTES + floats * sizeof(float);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)tap_count(call->step);
  return WEFT_OK;
}

typedef struct {
  int64_t image, y, rows, x, pixels, channel, channels;
  reach down, across;
  affine input;
} patch;

static void load_patch(const step_call *call, const patch *p, float *floats) {
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  affine whole_numbers = {1, p->input.zero, p->input.flip};
  for (int64_t y = 0; y < p->down.count && p->across.count > 0; y++) {
    int64_t at = p->image * in->strides[0] + (p->down.begin + y) * in->strides[1] +
                 p->across.begin * in->strides[2] + p->channel;
    row_transfer t = {(const uint8_t *)in->data + at,
                      floats + y * p->across.count * PATCH_CHANNELS,
                      p->across.count,
                      p->channels,
                      in->strides[2],
                      PATCH_CHANNELS};
    cpu_kernels_of(call->step->device)->bytes->bytes_to_floats(&t, whole_numbers);
  }
}

static void run_patch(const step_call *call, const patch *p, int thread) {
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const conv_options *o = call->options;
  const int64_t *window = filter_of(call->step)->shape + FILTER_HEIGHT,
                *size = call->outputs->shape;
  const int64_t padded = padded_channels(call->step), taps = window[0] * window[1];
  const int64_t line = p->across.count * PATCH_CHANNELS, dilation = o->dilations.items[0];
  packed_columns columns = quantized_columns(call->step, 1, padded);
  float *sums = (float *)((char *)step_thread_scratch(call, thread) + FINISH_SCRATCH_BYTES);
  float *floats = sums + FINISH_TILE_BYTES / sizeof(float);
  const float *offsets = columns.weights;
  load_patch(call, p, floats);
  depthwise_row r = {.row_stride = dilation * line,
                     .pixel_stride = PATCH_CHANNELS,
                     .input_width = p->across.count,
                     .window_width = window[1],
                     .stride = o->strides.items[1],
                     .dilation = o->dilations.items[1],
                     .left = p->across.begin - p->across.origin,
                     .bias = offsets + p->channel,
                     .weight_pitch = taps * kernels->lanes,
                     .output = sums,
                     .output_stride = PATCH_CHANNELS,
                     .output_width = p->pixels,
                     .channels = round_up(p->channels, kernels->lanes),
                     .low = -INFINITY,
                     .high = INFINITY};
  sum_tile tile = {sums,
                   true,
                   PATCH_CHANNELS,
                   0,
                   p->pixels,
                   p->channel,
                   p->channels,
                   columns.scales + p->channel,
                   columns.bias + p->channel,
                   p->input.scale};
  for (int64_t i = 0; i < p->rows; i++) {
    int64_t top = p->down.origin + i * o->strides.items[0] - p->down.begin, first = 0,
            end = window[0];
    while (first < end && top + first * dilation < 0) first++;
    while (first < end && top + (end - 1) * dilation >= p->down.count) end--;
    r.rows = end - first;
    r.input = floats + (first < end ? (top + first * dilation) * line : 0);
    r.weights = offsets + padded + p->channel * taps + first * window[1] * kernels->lanes;
    kernels->depthwise->row(&r);
    tile.row = (p->image * size[1] + p->y + i) * size[2] + p->x;
    quantized_finish(call, &tile, thread);
  }
}

static void patch_grid(const step_call *call, int64_t out_counts[4]) {
  static const int64_t sizes[] = {1, PATCH_ROWS, PATCH_PIXELS, PATCH_CHANNELS};
  for (int i = 0; i < 4; i++) out_counts[i] = ceil_div(call->outputs->shape[i], sizes[i]);
}

static void run_patches(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const int64_t *size = call->outputs->shape;
  int64_t counts[4];
  patch_grid(call, counts);
  patch p = {.input = quantized_input(call)};
  for (int64_t i = begin; i < end; i++) {
    int64_t place = i / counts[3], band = place / counts[2];
    p.image = band / counts[1];
    p.y = band % counts[1] * PATCH_ROWS;
    p.x = place % counts[2] * PATCH_PIXELS;
    p.channel = i % counts[3] * PATCH_CHANNELS;
    p.rows = min_i64(PATCH_ROWS, size[1] - p.y);
    p.pixels = min_i64(PATCH_PIXELS, size[2] - p.x);
    p.channels = min_i64(PATCH_CHANNELS, size[3] - p.channel);
    p.down = reach_of(call, 0, p.y, p.rows);
    p.across = reach_of(call, 1, p.x, p.pixels);
    run_patch(call, &p, thread);
  }
}

static weft_status run(step_call *call) {
  int64_t counts[4];
  patch_grid(call, counts);
  int64_t patches = counts[0] * counts[1] * counts[2] * counts[3];
  cpu_for_ranges(call, patches, call->flops / 12 / (double)patches, run_patches, call);
  return WEFT_OK;
}

const step_kind quantized_depthwise_kind = {
    .name = "integer depthwise", .bind = bind, .run = run, .pack = pack};
