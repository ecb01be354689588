/* 3x3 convolution on bytes with a quarter of the multiplications, for CPUs that have no dot product
 * of bytes. Each of a tile's 36 points is a matrix product in 16 bits. */
#include <string.h>

#include "backends/cpu/kernels/int8_winograd.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/int8/packing.h"

enum { WINDOW = 3, TAPS = WINDOW * WINDOW };

/* Below these, transforming the channels or reading the larger weights costs more than it saves. */
enum { LEAST_CHANNELS = 16, LEAST_COLUMNS = 24, LEAST_TILES = 12 };

/* The channels times the columns, where the image's size is not known. Wider layers see small ones.
 */
enum { MOST_BLIND_WEIGHTS = 256 * 256 };

/* Tiles in a task's block, whose points stay in the second-level cache; and in a row of sums. */
enum { BLOCK_TILES = 30, FINISH_TILES = 7 };

/* Weights are read so many channels at a time. */
enum { READ_CHANNELS = 32 };

static const int8_product *product_of(const step *s) {
  return &((const int8_step *)s->compiled)->product;
}

/* Stores the weights of one column and tap, less its zero point, `pitch` apart in pairs. */
static void read_weights(const int8_product *p, int64_t column, int64_t tap, int64_t first,
                         int64_t count, int16_t *to, int64_t pitch) {
  const tensor *f = &p->filter;
  const int64_t stride = f->strides[FILTER_CHANNELS];
  const uint8_t *from = (const uint8_t *)f->data + column * f->strides[FILTER_COLUMNS] +
                        tap / WINDOW * f->strides[FILTER_HEIGHT] +
                        tap % WINDOW * f->strides[FILTER_WIDTH] + first * stride;
  const int flip = flip_of(f->type), zero = flip + int8_weight_zero(p, column);
  for (int64_t c = 0; c < count; c++) {
    to[(c >> 1) * pitch + (c & 1)] = (int16_t)((from[c * stride] ^ flip) - zero);
  }
}

/* Whether the weights fit int8, and no input can take a sum to the limit. */
static bool is_exact(const int8_product *p) {
  const int64_t channels = p->filter.shape[FILTER_CHANNELS];
  for (int64_t column = 0; column < p->filter.shape[FILTER_COLUMNS]; column++) {
    int64_t positive = 0, negative = 0;
    for (int64_t first = 0; first < channels; first += READ_CHANNELS) {
      int16_t weights[TAPS * READ_CHANNELS] = {0}, largest = 0;
      int32_t total = 0, magnitudes = 0;
      for (int64_t tap = 0; tap < TAPS; tap++) {
        read_weights(p, column, tap, first, min_i64(READ_CHANNELS, channels - first),
                     weights + tap * READ_CHANNELS, 2);
      }
      for (int i = 0; i < TAPS * READ_CHANNELS; i++) {
        int16_t magnitude = (int16_t)(weights[i] < 0 ? -weights[i] : weights[i]);
        largest = (int16_t)(magnitude > largest ? magnitude : largest);
        magnitudes += magnitude;
        total += weights[i];
      }
      if (largest > -INT8_MIN) return false;
      positive += (magnitudes + total) / 2;
      negative += (magnitudes - total) / 2;
    }
    if (max_i64(positive, negative) * UINT8_MAX >= WINOGRAD_SUM_LIMIT) return false;
  }
  return true;
}

static bool pays(const int8_product *p) {
  const int64_t *size = p->filter.shape;
  const dim *image = p->node->outputs.items[0]->shape;
  if (size[FILTER_CHANNELS] < LEAST_CHANNELS || size[FILTER_COLUMNS] < LEAST_COLUMNS) return false;
  if (!dim_is_static(image[1]) || !dim_is_static(image[2])) {
    return size[FILTER_CHANNELS] * size[FILTER_COLUMNS] <= MOST_BLIND_WEIGHTS;
  }
  return min_i64(image[1], image[2]) >= TILE_OUTPUTS &&
         ceil_div(image[1], TILE_OUTPUTS) * ceil_div(image[2], TILE_OUTPUTS) >= LEAST_TILES;
}

bool int8_is_winograd(const cpu_kernels *kernels, const int8_product *p) {
  if (!is_convolution(p) || kernels->int8_gemm->best_form() == UNIT_QUADS) return false;
  const conv_options *o = p->node->options;
  for (int axis = 0; axis < 2; axis++) {
    if (p->filter.shape[FILTER_HEIGHT + axis] != WINDOW || o->strides.items[axis] != 1 ||
        o->dilations.items[axis] != 1) {
      return false;
    }
  }
  return o->groups == 1 && p->input.strides[3] == 1 && pays(p) && is_exact(p);
}

/* ---- Weights: for each panel of columns, a panel of pairs for each point ---- */

static weight_layout layout_of(const step *s) {
  const int64_t *size = product_of(s)->filter.shape;
  return packing_layout(cpu_kernels_of(s->device), ceil_div(size[FILTER_CHANNELS], 2),
                        size[FILTER_COLUMNS]);
}

/* In 16-bit numbers. */
static int64_t panel_offset(const weight_layout *w, int64_t panel) {
  return 2 * TILE_POINTS * weights_panel_offset(w, panel);
}

static void pack(const void *context, int64_t panel, void *packed) {
  const step *s = context;
  const int8_product *p = product_of(s);
  const weight_layout w = layout_of(s);
  const int64_t width = weights_panel_width(&w, panel), channels = p->filter.shape[FILTER_CHANNELS];
  const int64_t begin = panel * w.width, end = min_i64(begin + width, w.columns);
  for (int64_t first = 0; first < channels; first += READ_CHANNELS) {
    const int64_t count = min_i64(READ_CHANNELS, channels - first),
                  size = round_up(count, 2) * width;
    int16_t taps[TAPS * READ_CHANNELS * INT8_MOST_COLUMNS];
    memset(taps, 0, (size_t)(TAPS * size) * sizeof *taps);
    for (int64_t column = begin; column < end; column++) {
      for (int64_t tap = 0; tap < TAPS; tap++) {
        read_weights(p, column, tap, first, count, taps + tap * size + 2 * (column - begin),
                     2 * width);
      }
    }
    cpu_kernels_of(s->device)->int8_winograd->filter(
        taps, size, (int16_t *)packed + panel_offset(&w, panel) + first * width,
        2 * w.depth * width);
  }
  if (panel == w.panels - 1) constant_evict(p->weights);
}

static void request_weights(lowering *l, step *s) {
  const weight_layout w = layout_of(s);
  const size_t bytes = memory_bytes(TILE_POINTS * w.padded_columns * w.depth * UNIT_BYTES);
  int8_request_weights(l, s, 1, w.padded_columns,
                       (weight_request){bytes, w.panels, pack, .method = "int8 winograd"});
}

/* ---- Running ---- */

/* A thread's scratch has sums, and then a block's products and inputs, each point by point. */
enum { SUMS_LINE = FINISH_TILES * TILE_OUTPUTS * INT8_MOST_COLUMNS };

typedef struct {
  product_state product;
  weight_layout layout;
  int64_t across, down;
  int64_t pitch, input_stride, product_stride; /* of a tile's inputs, and of the points */
  affine quantization;
} winograd_state;

/* The shared scratch has the units' places, then a pixel of padding. */
static uint8_t *padding_pixel(const step_call *call) {
  return (uint8_t *)((int64_t *)call->scratch +
                     ((const winograd_state *)call->state)->layout.depth);
}

/* The split's rows are tiles. */
static weft_status measure(step_call *call, product_work *out_work) {
  winograd_state *s = call->state;
  const int64_t *size = call->outputs[0].shape, channels = call->inputs[PRODUCT_INPUT].shape[3];
  const weight_layout w = s->layout = layout_of(call->step);
  s->down = ceil_div(size[1], TILE_OUTPUTS);
  s->across = ceil_div(size[2], TILE_OUTPUTS);
  s->pitch = round_up(channels, 2 * w.lanes);
  const double input_vectors = (double)(TILE_POINTS * w.depth) / (double)w.lanes;
  const double cycles = input_vectors * (double)w.width;
  *out_work = (product_work){1,
                             size[0] * s->down * s->across,
                             w.panels,
                             BLOCK_TILES,
                             cycles,
                             .row_cycles = 4 * input_vectors,
                             .panel_cycles = 4 * cycles};
  call->scratch_bytes = (uint64_t)(w.depth * (int64_t)sizeof(int64_t) + channels);
  call->flops = 2.0 * (double)tensor_count(call->outputs) * TAPS * (double)channels;
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t tiles) {
  winograd_state *s = call->state;
  /* Strides of an odd number of cache lines keep the points in different sets of the cache. */
  const int64_t rows = tiles + INT8_TILE_ROWS;
  s->input_stride = round_up(rows * s->pitch, MEMORY_ALIGNMENT) + MEMORY_ALIGNMENT / 2;
  s->product_stride = round_up(rows * s->layout.width, MEMORY_ALIGNMENT / 2) + MEMORY_ALIGNMENT / 4;
  return FINISH_SCRATCH_BYTES +
         (uint64_t)(TILE_OUTPUTS * SUMS_LINE + TILE_POINTS * s->product_stride) * sizeof(int32_t) +
         (uint64_t)(TILE_POINTS * s->input_stride) * sizeof(int16_t);
}

typedef struct {
  int64_t first, count; /* tiles */
  int32_t *sums, *products;
  int16_t *inputs;
  int thread;
} tile_block;

/* Some tiles side by side, by their first output. */
typedef struct {
  int64_t image, y, x, tiles;
  int64_t row, lines, pixels; /* of the output, seen as rows of channels */
} tile_run;

static tile_run run_at(const step_call *call, const tile_block *b, int64_t done) {
  const winograd_state *s = call->state;
  const int64_t *size = call->outputs[0].shape;
  const int64_t line = (b->first + done) / s->across, place = (b->first + done) % s->across;
  tile_run r = {line / s->down, line % s->down * TILE_OUTPUTS, place * TILE_OUTPUTS,
                min_i64(FINISH_TILES, min_i64(s->across - place, b->count - done))};
  r.row = (r.image * size[1] + r.y) * size[2] + r.x;
  r.lines = min_i64(TILE_OUTPUTS, size[1] - r.y);
  r.pixels = min_i64(r.tiles * TILE_OUTPUTS, size[2] - r.x);
  return r;
}

static void transform_input(const step_call *call, int64_t image, int64_t top, int64_t left,
                            int16_t *points) {
  const winograd_state *s = call->state;
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const uint8_t *pixels[TILE_POINTS], **next = pixels;
  for (int64_t y = top; y < top + TILE_INPUTS; y++) {
    for (int64_t x = left; x < left + TILE_INPUTS; x++) {
      bool inside = y >= 0 && y < in->shape[1] && x >= 0 && x < in->shape[2];
      *next++ = inside ? (const uint8_t *)in->data +
                             (image * in->strides[0] + y * in->strides[1] + x * in->strides[2])
                       : padding_pixel(call);
    }
  }
  cpu_kernels_of(call->step->device)
      ->int8_winograd->input(pixels, in->shape[3], s->quantization, points, s->input_stride);
}

static void multiply_points(const step_call *call, const tile_block *b, int64_t panel) {
  static const int32_t zeros[INT8_MOST_COLUMNS];
  const winograd_state *s = call->state;
  const weight_layout *w = &s->layout;
  const int64_t width = weights_panel_width(w, panel), bytes = w->depth * width * UNIT_BYTES;
  const int16_t *weights = ((const int8_step *)call->step->compiled)->packed;
  const uint8_t *a[BLOCK_TILES + INT8_TILE_ROWS];
  int8_panel p = {
      a,    b->count, call->scratch, w->depth, (const char *)(weights + panel_offset(w, panel)),
      zeros};
  p.prefetch_step = int8_prefetch_step(bytes, w->depth, b->count);
  for (int64_t point = 0; point < TILE_POINTS; point++, p.b += bytes) {
    for (int64_t i = 0; i < b->count; i++) {
      a[i] = (const uint8_t *)(b->inputs + point * s->input_stride + i * s->pitch);
    }
    int8_repeat_last_row(a, b->count);
    p.sums = b->products + point * s->product_stride;
    p.prefetch = (uintptr_t)p.b + bytes;
    cpu_kernels_of(call->step->device)->int8_gemm->panels[UNIT_PAIRS][width / w->lanes - 1](&p);
  }
}

static void finish_panel(const step_call *call, const tile_block *b, int64_t panel) {
  const winograd_state *s = call->state;
  const weight_layout *w = &s->layout;
  const packed_columns columns = int8_columns(call->step);
  const int64_t width = weights_panel_width(w, panel), column = panel * w->width;
  sum_tile tile = int8_tile(&columns, w, 0, panel, s->quantization.scale);
  tile_run r;
  for (int64_t done = 0; done < b->count; done += r.tiles) {
    r = run_at(call, b, done);
    for (int64_t i = 0; i < r.tiles; i++) {
      cpu_kernels_of(call->step->device)
          ->int8_winograd->output(b->products + (done + i) * width, s->product_stride, width,
                                  columns.offsets + column, b->sums + i * TILE_OUTPUTS * width,
                                  SUMS_LINE);
    }
    tile.rows = r.pixels;
    for (int64_t y = 0; y < r.lines; y++) {
      tile.sums = b->sums + y * SUMS_LINE;
      tile.row = r.row + y * call->outputs[0].shape[2];
      int8_finish(call, &tile, b->thread);
    }
  }
}

static tile_block tiles_of(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  tile_block b = {block->row, block->rows, int8_sums(call, block->thread), .thread = block->thread};
  b.products = b.sums + TILE_OUTPUTS * SUMS_LINE;
  b.inputs = (int16_t *)(b.products + TILE_POINTS * s->product_stride);
  return b;
}

static void transform_tiles(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const dim *padding = ((const conv_options *)call->options)->padding.items;
  const tile_block b = tiles_of(call, block);
  tile_run r;
  for (int64_t done = 0; done < b.count; done += r.tiles) {
    r = run_at(call, &b, done);
    for (int64_t i = 0; i < r.tiles; i++) {
      transform_input(call, r.image, r.y - padding[0], r.x + i * TILE_OUTPUTS - padding[2],
                      b.inputs + (done + i) * s->pitch);
    }
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const tile_block b = tiles_of(call, block);
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    multiply_points(call, &b, panel);
    finish_panel(call, &b, panel);
  }
}

static void look_up(const step_call *call, const product_block *block) {
  const weight_layout *w = &((const winograd_state *)call->state)->layout;
  const tile_block b = tiles_of(call, block);
  const int64_t first = block->first_panel * w->width;
  const int64_t columns = min_i64(block->end_panel * w->width, w->columns) - first;
  tile_run r;
  for (int64_t done = 0; done < b.count; done += r.tiles) {
    r = run_at(call, &b, done);
    for (int64_t y = 0; y < r.lines; y++) {
      int8_look_up(call, r.row + y * call->outputs[0].shape[2], r.pixels, first, columns);
    }
  }
}

static void start(step_call *call) {
  winograd_state *s = call->state;
  s->quantization = int8_input(call);
  int8_place_units(call->scratch, 0, s->layout.depth);
  memset(padding_pixel(call), s->quantization.zero, (size_t)call->inputs[PRODUCT_INPUT].shape[3]);
}

static const step_joining joining = {.spaces_pixels = int8_spaces_pixels};

const int8_method int8_winograd_method = {
    {PRODUCT_KIND("integer winograd", winograd_state, &joining), measure, size_scratch, start,
     transform_tiles, multiply, look_up},
    request_weights};
