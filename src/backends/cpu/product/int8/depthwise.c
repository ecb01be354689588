/* Depthwise convolution on bytes, in patches that fit the first-level cache. */
#include <math.h>

#include "backends/cpu/kernels/int8_depthwise.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/int8/step.h"
#include "base/integer.h"
#include "graph/ops/window.h"

/* The first two keep sums below 2^24, and the last keeps a patch small. */
enum { MOST_TAPS = 128, MOST_OFFSET = 1 << 22, MOST_SPAN = 128 };

/* A patch's outputs, for a small window at stride 1. */
enum { PATCH_ROWS = 8, PATCH_PIXELS = 2 * DEPTHWISE_TILE };

/* Threads share out the channels of a small image in blocks of this many. */
enum { CHANNEL_BLOCK = 64 };

static int64_t span_of(const int8_product *p, const conv_options *o, int axis) {
  return window_span(p->filter.shape[FILTER_HEIGHT + axis], o->dilations.items[axis]);
}

bool int8_is_depthwise(const int8_product *p) {
  const int64_t *size = p->filter.shape;
  if (size[FILTER_GROUPS] == 1 || size[FILTER_COLUMNS] != 1 || size[FILTER_CHANNELS] != 1 ||
      size[FILTER_HEIGHT] * size[FILTER_WIDTH] > MOST_TAPS) {
    return false;
  }
  const conv_options *o = p->node->options;
  for (int axis = 0; axis < 2; axis++) {
    if (!dim_is_static(o->strides.items[axis]) || !dim_is_static(o->dilations.items[axis]) ||
        o->strides.items[axis] > DEPTHWISE_MOST_STRIDE || span_of(p, o, axis) > MOST_SPAN) {
      return false;
    }
  }
  tensor offsets = p->offsets ? value_tensor(p->offsets) : (tensor){0};
  for (int64_t i = 0; p->offsets && i < tensor_count(&offsets); i++) {
    if (fabs(element_real(offsets.type, offsets.data, i)) > MOST_OFFSET) return false;
  }
  return true;
}

static const tensor *filter_of(const step *s) {
  return &((const int8_step *)s->compiled)->product.filter;
}

static int64_t padded_channels(const step *s) {
  return round_up(filter_of(s)->shape[FILTER_GROUPS], cpu_kernels_of(s->device)->lanes);
}

static int64_t tap_count(const step *s) {
  return tensor_span(filter_of(s), FILTER_HEIGHT, FILTER_RANK);
}

void int8_depthwise_plan(step *s) {
  s->packed_bytes = int8_columns_bytes(1, padded_channels(s)) +
                    (size_t)(padded_channels(s) * (1 + tap_count(s))) * sizeof(float);
  s->pack_parts = 1;
}

static void pack(const step *s, int part) {
  (void)part;
  const tensor *filter = filter_of(s);
  int64_t lanes = cpu_kernels_of(s->device)->lanes, taps = tap_count(s);
  packed_columns columns = int8_columns(s, 1, padded_channels(s));
  for (int64_t c = 0; c < filter->shape[FILTER_GROUPS]; c++) {
    int32_t zero = int8_pack_column(s, &columns, c, c);
    float *weights = (float *)columns.weights + c / lanes * (1 + taps) * lanes + c % lanes;
    weights[0] = (float)columns.offsets[c];
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t at = tensor_offset(filter, 0, FILTER_RANK, c * taps + tap);
      weights[(1 + tap) * lanes] = (float)(element_int(filter->type, filter->data, at) - zero);
    }
  }
}

typedef struct {
  depthwise_patch whole; /* what all patches share, with the sizes of the largest */
  int64_t counts[4];     /* of patches, along each axis of the output */
  int64_t places[MOST_TAPS];
} depthwise_state;

/* A patch is at least twice as large as its windows' overlap, so little is converted twice. */
static int64_t patch_size(const step_call *call, int axis, int64_t usual) {
  const conv_options *o = call->options;
  const int8_product *p = &((const int8_step *)call->step->compiled)->product;
  int64_t stride = o->strides.items[axis];
  int64_t most = ceil_div(max_i64(usual, 2 * (span_of(p, o, axis) - 1)), stride);
  int64_t whole = call->outputs[0].shape[1 + axis], size = ceil_div(whole, ceil_div(whole, most));
  return axis ? round_up(size, DEPTHWISE_TILE) : size;
}

static weft_status bind(step_call *call) {
  depthwise_state *s = call->state;
  const conv_options *o = call->options;
  const int8_product *product = &((const int8_step *)call->step->compiled)->product;
  const tensor *in = &call->inputs[PRODUCT_INPUT], *out = &call->outputs[0];
  const int64_t lanes = cpu_kernels_of(call->step->device)->lanes;
  depthwise_patch *p = &s->whole;
  *p = (depthwise_patch){.height = in->shape[1],
                         .width = in->shape[2],
                         .line_stride = in->strides[1],
                         .pixel_stride = in->strides[2],
                         .phases = o->strides.items[1],
                         .rows = patch_size(call, 0, PATCH_ROWS),
                         .pixels = patch_size(call, 1, PATCH_PIXELS),
                         .channels = out->shape[3],
                         .taps = tap_count(call->step),
                         .out_line_stride = out->shape[2] * out->shape[3],
                         .out_pixel_stride = out->shape[3]};
  p->lines = (p->rows - 1) * o->strides.items[0] + span_of(product, o, 0);
  p->phase_length = p->pixels + (span_of(product, o, 1) - 1) / p->phases;
  const int64_t line = p->phases * p->phase_length * lanes,
                across = product->filter.shape[FILTER_WIDTH];
  p->row_step = o->strides.items[0] * line;
  for (int64_t tap = 0; tap < p->taps; tap++) {
    int64_t y = tap / across * o->dilations.items[0], x = tap % across * o->dilations.items[1];
    s->places[tap] = y * line + (x % p->phases * p->phase_length + x / p->phases) * lanes;
    s->places[tap] *= sizeof(float);
  }
  s->counts[0] = out->shape[0];
  s->counts[1] = ceil_div(out->shape[1], p->rows);
  s->counts[2] = ceil_div(out->shape[2], p->pixels);
  int64_t blocks = ceil_div(4 * call->max_threads - 4, s->counts[0] * s->counts[1] * s->counts[2]);
  p->channels = round_up(ceil_div(p->channels, max_i64(blocks, 1)), CHANNEL_BLOCK);
  s->counts[3] = ceil_div(out->shape[3], p->channels);
  call->thread_scratch_bytes =
      FINISH_SCRATCH_BYTES +
      (size_t)(p->lines * line + p->rows * p->pixels * lanes) * sizeof(float);
  call->flops = 2.0 * (double)tensor_count(out) * (double)p->taps;
  return WEFT_OK;
}

/* Moves a patch on by so many channels. */
static void skip_channels(depthwise_patch *p, int64_t count) {
  p->input += count;
  p->weights += count * (1 + p->taps);
  p->how.scales += count;
  p->how.bias += count;
}

/* For an ending that the kernel cannot do. `tile` has the patch's first output and channel. */
static void run_through_sums(const step_call *call, depthwise_patch p, sum_tile tile, int thread) {
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const int64_t lanes = kernels->lanes, pitch = round_up(p.pixels, DEPTHWISE_TILE) * lanes;
  p.sums = p.floats + p.lines * p.phases * p.phase_length * lanes;
  for (int64_t left = p.channels; left > 0; left -= lanes, tile.column += lanes) {
    p.channels = min_i64(left, lanes);
    kernels->int8_depthwise->patch(&p);
    for (int64_t y = 0; y < p.rows; y++) {
      for (int64_t x = 0; x < p.pixels; x += FINISH_ROWS) {
        int8_finish(call,
                    &(sum_tile){p.sums + y * pitch + x * lanes, true, lanes,
                                tile.row + y * call->outputs[0].shape[2] + x,
                                min_i64(FINISH_ROWS, p.pixels - x), tile.column, p.channels,
                                p.how.scales, p.how.bias, p.how.factor},
                    thread);
      }
    }
    if (left > lanes) skip_channels(&p, lanes);
  }
}

static void run_patch(const step_call *call, int64_t index, int thread) {
  const depthwise_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const conv_options *o = call->options;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t *size = call->outputs[0].shape;
  depthwise_patch p = s->whole;
  const int64_t place = index / s->counts[3], band = place / s->counts[2];
  const int64_t image = band / s->counts[1], y = band % s->counts[1] * p.rows;
  const int64_t x = place % s->counts[2] * p.pixels, channel = index % s->counts[3] * p.channels;
  const int64_t first = (image * size[1] + y) * size[2] + x,
                missing = max_i64(y + p.rows - size[1], 0);
  p.input += image * in->strides[0];
  skip_channels(&p, channel);
  p.top = y * o->strides.items[0] - o->padding.items[0];
  p.left = x * o->strides.items[1] - o->padding.items[2];
  p.rows -= missing;
  p.lines -= missing * o->strides.items[0];
  p.pixels = min_i64(p.pixels, size[2] - x);
  p.channels = min_i64(p.channels, size[3] - channel);
  p.floats = int8_sums(call, thread);
  if (q->quantizes && q->addend < 0 && q->epilogue.program.count == 0) {
    p.bytes = (uint8_t *)call->outputs[0].data + first * size[3] + channel;
    cpu_kernels_of(call->step->device)->int8_depthwise->patch(&p);
  } else {
    run_through_sums(call, p, (sum_tile){.row = first, .column = channel}, thread);
  }
  const int64_t together = p.pixels == size[2] ? p.rows : 1;
  for (int64_t row = 0; row < p.rows; row += together) {
    int8_look_up(call, first + row * size[2], together * p.pixels, channel, p.channels);
  }
}

static void run_patches(void *call, int64_t begin, int64_t end, int thread) {
  for (int64_t i = begin; i < end; i++) run_patch(call, i, thread);
}

static weft_status run(step_call *call) {
  depthwise_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const packed_columns columns = int8_columns(call->step, 1, padded_channels(call->step));
  depthwise_patch *p = &s->whole;
  /* An empty input may have no address. */
  p->input = call->inputs[PRODUCT_INPUT].data ? call->inputs[PRODUCT_INPUT].data : columns.weights;
  p->quantization = int8_input(call);
  p->places = s->places;
  p->weights = columns.weights;
  p->how = (rescaling){true,
                       columns.scales,
                       columns.bias,
                       p->quantization.scale,
                       q->epilogue.low,
                       q->epilogue.high,
                       !is_dequantized(&q->product)};
  p->result = q->quantization;
  int64_t patches = s->counts[0] * s->counts[1] * s->counts[2] * s->counts[3];
  cpu_for_ranges(call, patches, call->flops / 20 / (double)patches, run_patches, call);
  return WEFT_OK;
}

const step_kind int8_depthwise_kind = {.name = "integer depthwise",
                                       .state_size = sizeof(depthwise_state),
                                       .bind = bind,
                                       .run = run,
                                       .pack = pack};
