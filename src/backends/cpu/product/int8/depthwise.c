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

/* The split's rows are the output's lines. Its panels are a patch's width of pixels, each in blocks
 * of this many channels. */
enum { BLOCK_CHANNELS = 64 };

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

static void pack(const void *context, int64_t part, void *packed) {
  (void)part;
  const step *s = context;
  const int8_product *p = &((const int8_step *)s->compiled)->product;
  const int64_t lanes = cpu_kernels_of(s->device)->lanes, taps = tap_count(s);
  int64_t places[MOST_TAPS];
  for (int64_t tap = 0; tap < taps; tap++)
    places[tap] = tensor_offset(&p->filter, 0, FILTER_RANK, tap);
  for (int64_t c = 0; c < p->filter.shape[FILTER_GROUPS]; c++) {
    const int32_t zero = int8_weight_zero(p, c);
    float *weights = (float *)packed + c / lanes * (1 + taps) * lanes + c % lanes;
    weights[0] = (float)int8_offset(p, c);
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t at = c * p->filter.strides[FILTER_GROUPS] + places[tap];
      weights[(1 + tap) * lanes] = (float)(element_int(p->filter.type, p->filter.data, at) - zero);
    }
  }
}

static void request_weights(lowering *l, step *s) {
  const value *offsets = ((const int8_step *)s->compiled)->product.offsets;
  const size_t bytes = type_bytes(WEFT_FLOAT32, padded_channels(s) * (1 + tap_count(s)));
  int8_request_weights(
      l, s, 1, padded_channels(s),
      (weight_request){bytes, 1, pack, .method = "int8 depthwise", .sources[2] = offsets});
}

typedef struct {
  product_state product;
  depthwise_patch whole; /* what all patches share, with the sizes of the largest */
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

static weft_status measure(step_call *call, product_work *out_work) {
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
                         .out_line_stride = out->strides[1],
                         .out_pixel_stride = out->strides[2]};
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
  call->flops = 2.0 * (double)tensor_count(out) * (double)p->taps;
  const int64_t lines = out->shape[0] * out->shape[1];
  const int64_t panels =
      ceil_div(out->shape[2], p->pixels) * ceil_div(out->shape[3], BLOCK_CHANNELS);
  const double cycles = call->flops / 20 / (double)(lines * panels);
  /* The lines that neighbouring blocks share are turned into floats by both. */
  *out_work = (product_work){1,
                             lines,
                             panels,
                             .cycles = cycles,
                             .row_cycles = cycles / 4,
                             .panel_cycles = cycles * (double)(span_of(product, o, 0) - 1) / 3,
                             .fine_rows = PATCH_ROWS - 1,
                             .fine_panels = 4};
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)rows;
  const depthwise_patch *p = &((const depthwise_state *)call->state)->whole;
  const int64_t vectors = p->lines * p->phases * p->phase_length + p->rows * p->pixels;
  return FINISH_SCRATCH_BYTES +
         (uint64_t)(vectors * cpu_kernels_of(call->step->device)->lanes) * sizeof(float);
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

/* The block's channels of `lines` output lines from `line` on, in the patch number `run` across. */
static void run_patch(const step_call *call, const product_block *block, int64_t line,
                      int64_t lines, int64_t run) {
  const int8_step *q = call->step->compiled;
  const conv_options *o = call->options;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t *size = call->outputs[0].shape;
  const int thread = block->thread;
  depthwise_patch p = ((const depthwise_state *)call->state)->whole;
  const int64_t y = line % size[1], x = run * p.pixels, first = line * size[2] + x;
  const int64_t skipped = run * ceil_div(size[3], BLOCK_CHANNELS), missing = p.rows - lines;
  const int64_t channel = max_i64(block->first_panel - skipped, 0) * BLOCK_CHANNELS;
  /* An empty input may have no address. */
  p.input = (const uint8_t *)(in->data ? in->data : q->packed) + line / size[1] * in->strides[0];
  skip_channels(&p, channel);
  p.top = y * o->strides.items[0] - o->padding.items[0];
  p.left = x * o->strides.items[1] - o->padding.items[2];
  p.rows -= missing;
  p.lines -= missing * o->strides.items[0];
  p.pixels = min_i64(p.pixels, size[2] - x);
  p.channels = min_i64((block->end_panel - skipped) * BLOCK_CHANNELS, size[3]) - channel;
  p.floats = int8_sums(call, thread);
  if (q->quantizes && q->addend < 0 && q->epilogue.program.count == 0) {
    p.bytes = (uint8_t *)call->outputs[0].data + first * p.out_pixel_stride + channel;
    cpu_kernels_of(call->step->device)->int8_depthwise->patch(&p);
  } else {
    run_through_sums(call, p, (sum_tile){.row = first, .column = channel}, thread);
  }
  const int64_t together = p.pixels == size[2] ? p.rows : 1;
  for (int64_t row = 0; row < p.rows; row += together) {
    int8_look_up(call, first + row * size[2], together * p.pixels, channel, p.channels);
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const int64_t *size = call->outputs[0].shape, run_panels = ceil_div(size[3], BLOCK_CHANNELS);
  const int64_t most = ((const depthwise_state *)call->state)->whole.rows,
                end = block->row + block->rows;
  for (int64_t line = block->row, lines; line < end; line += lines) {
    const int64_t left = min_i64(end - line, size[1] - line % size[1]);
    lines = ceil_div(left, ceil_div(left, most));
    for (int64_t run = block->first_panel / run_panels; run * run_panels < block->end_panel;
         run++) {
      run_patch(call, block, line, lines, run);
    }
  }
}

static void start(step_call *call) {
  depthwise_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const packed_columns columns = int8_columns(call->step);
  depthwise_patch *p = &s->whole;
  p->quantization = int8_input(call);
  p->places = s->places;
  p->weights = q->packed;
  p->how = (rescaling){true,
                       columns.scales,
                       columns.bias,
                       p->quantization.scale,
                       q->epilogue.low,
                       q->epilogue.high,
                       !is_dequantized(&q->product)};
  p->result = q->quantization;
}

static const step_joining joining = {int8_reach, PRODUCT_BANDS,
                                     .spaces_pixels = int8_spaces_pixels};

const int8_method int8_depthwise_method = {
    {PRODUCT_KIND("integer depthwise", depthwise_state, &joining), measure, size_scratch, start,
     .multiply = multiply},
    request_weights};
