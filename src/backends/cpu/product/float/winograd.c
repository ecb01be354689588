/* 3x3 convolution of stride 1 by Winograd's method. A task transforms a block of tiles, and for
 * each of its panels multiplies the 36 planes and transforms the results back. Where that would
 * lose accuracy, as beside a NaN or a no-data value, the tile is summed plainly instead. */
#include "backends/cpu/kernels/winograd.h"

#include <math.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/float/designed_filters.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/step.h"
#include "graph/ops/window.h"

/* The transforms cost more than they save on few channels, or where tiles are mostly empty. */
enum { LEAST_CHANNELS = 16, LEAST_FILTERS = 24 * 24, LEAST_PIXELS = 36 };

/* The weights grow fourfold, so there must be enough tiles to pay for reading them. Otherwise they
 * stay as taps, if there is a kernel for that. */
enum { LEAST_TILES = 12, MOST_WEIGHTS_FOR_ANY_SIZE = 256 * 256 };

/* A block's planes should stay in so many eighths of the second-level cache. */
enum { BLOCK_EIGHTHS = 5, LEAST_BLOCK = 18, MOST_BLOCK = 64 };

typedef struct {
  float_state weights;
  int64_t group, tiles_down, tiles_across;
  int64_t channels, input_pitch, output_pitch;
} winograd_state;

static bool keeps_taps(const step *s) {
  return ((const float_step *)s->compiled)->panel_vectors == 1;
}

/* The packed weights are a matrix of each channel's points or taps, and then a pixel of zeros.
 * Points are followed by the taps too, which only tiles that are summed plainly read. */
static int64_t zeros_offset(const float_step *p) {
  return weights_size(&p->layout);
}

static weight_layout taps_layout(const float_step *p) {
  weight_layout taps = p->layout;
  taps.depth = 9 * p->filter.shape[FILTER_CHANNELS];
  return taps;
}

static int64_t taps_offset(const step *s) {
  const float_step *p = s->compiled;
  return keeps_taps(s) ? 0 : zeros_offset(p) + p->filter.shape[FILTER_CHANNELS];
}

static void pack(const void *context, int64_t panel, void *packed) {
  const step *s = context;
  const float_step *p = s->compiled;
  const weight_layout *w = &p->layout, taps = taps_layout(p);
  weights_pack_panel_by_channel(&taps, &p->filter, panel, (float *)packed + taps_offset(s));
  if (!keeps_taps(s)) {
    weights_pack_panel(w, &p->filter, panel, packed);
    cpu_kernels_of(s->device)->winograd->filter((float *)packed + weights_panel_offset(w, panel),
                                                p->filter.shape[4] * weights_panel_width(w, panel));
  }
  if (panel == w->panels - 1) weights_evict(&p->filter, p->source);
}

static const float *packed_of(const step_call *call) {
  return ((const float_step *)call->step->compiled)->packed;
}

/* Planes an odd number of cache lines apart spread over all of the cache's sets. */
static int64_t spread_pitch(int64_t floats) {
  return (ceil_div(floats, 16) | 1) * 16;
}

/* The split's rows are groups of tiles. */
static weft_status measure(step_call *call, product_work *out_work) {
  winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const tensor *output = &call->outputs[0];
  s->tiles_down = ceil_div(output->shape[1], WINOGRAD_TILE);
  s->tiles_across = ceil_div(output->shape[2], WINOGRAD_TILE);
  const int64_t channels = call->inputs[PRODUCT_INPUT].shape[3];
  s->channels = round_up(channels, w->lanes);
  float_bind_weights(call);
  const int64_t tiles = output->shape[0] * s->tiles_down * s->tiles_across;
  const int64_t tile_bytes = WINOGRAD_POINTS * (s->channels + w->width) * (int64_t)sizeof(float);
  const int64_t fit = cpu_cache_bytes() / 8 * BLOCK_EIGHTHS / tile_bytes;
  const int64_t group = s->group = keeps_taps(call->step) ? WINOGRAD_GROUP : 1;
  const int64_t most = clamp_i64(fit, group > 1 ? 2 * group : LEAST_BLOCK, MOST_BLOCK) + 2;
  const double input_vectors = (double)(WINOGRAD_POINTS * s->channels) / (double)w->lanes;
  const double tile_cycles = input_vectors * (double)w->width / 2;
  *out_work = (product_work){1,
                             ceil_div(tiles, group),
                             w->panels,
                             most / group,
                             tile_cycles * (double)group,
                             .row_cycles = 12 * input_vectors * (double)group,
                             .panel_cycles = 3 * tile_cycles,
                             .least_rows = group > 1 ? 1 : LEAST_BLOCK};
  call->flops = 2.0 * (double)tensor_count(output) * 9 * (double)channels;
  return WEFT_OK;
}

static size_t size_scratch(step_call *call, int64_t rows) {
  winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  s->input_pitch = spread_pitch(rows * s->group * s->channels);
  s->output_pitch = spread_pitch(rows * s->group * w->width);
  return PROGRAM_SCRATCH_BYTES +
         WINOGRAD_POINTS * (s->input_pitch + s->output_pitch) * sizeof(float);
}

typedef struct {
  int64_t image, y, x;
} corner;

static corner corner_of(const winograd_state *s, int64_t tile) {
  int64_t row = tile / s->tiles_across;
  return (corner){row / s->tiles_down, row % s->tiles_down * WINOGRAD_TILE,
                  tile % s->tiles_across * WINOGRAD_TILE};
}

static void find_pixels(const step_call *call, corner at,
                        const float *out_pixels[WINOGRAD_POINTS]) {
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const int64_t *padding = ((const conv_options *)call->options)->padding.items;
  const float *zeros = packed_of(call) + zeros_offset(call->step->compiled);
  const float *image = (const float *)in->data + at.image * in->strides[0];
  for (int64_t i = 0, y = at.y - padding[0]; i < WINOGRAD_SPAN; i++, y++) {
    for (int64_t j = 0, x = at.x - padding[2]; j < WINOGRAD_SPAN; j++, x++) {
      bool inside = y >= 0 && y < in->shape[1] && x >= 0 && x < in->shape[2];
      out_pixels[i * WINOGRAD_SPAN + j] =
          inside ? image + y * in->strides[1] + x * in->strides[2] : zeros;
    }
  }
}

/* `index` is the tile's in its block. */
static void transform_input(const step_call *call, corner at, int64_t index, float *points) {
  const winograd_state *s = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const tensor *in = &call->inputs[PRODUCT_INPUT];
  const float *pixels[WINOGRAD_POINTS];
  find_pixels(call, at, pixels);
  if (s->group == 1) {
    kernels->winograd->input(pixels, in->shape[3], points + index * s->channels, s->input_pitch,
                             kernels->lanes);
    return;
  }
  int64_t place = index % s->group, pitch = s->group * kernels->lanes;
  kernels->winograd->input(
      pixels, in->shape[3],
      points + (index - place) * WINOGRAD_POINTS * s->channels + place * kernels->lanes, pitch,
      WINOGRAD_POINTS * pitch);
}

static void sum_plainly(const step_call *call, corner at, int64_t panel,
                        const winograd_output *tile) {
  const step *s = call->step;
  const weight_layout taps = taps_layout(s->compiled);
  winograd_window window = {
      .taps = packed_of(call) + taps_offset(s) + weights_panel_offset(&taps, panel),
      .channels = taps.depth / 9,
      .width = weights_panel_width(&taps, panel)};
  find_pixels(call, at, window.pixels);
  cpu_kernels_of(s->device)->winograd->output_plainly(tile, &window);
}

static void transform_output(const step_call *call, corner at, int64_t column, const float *points,
                             float *scratch) {
  const float_step *p = call->step->compiled;
  const tensor *out = &call->outputs[0];
  int64_t pixel = (at.image * out->shape[1] + at.y) * out->shape[2] + at.x;
  plane residual = epilogue_residual(call);
  winograd_output tile = {
      .points = points,
      .bias = ((const float_state *)call->state)->bias + column,
      .pitch = ((const winograd_state *)call->state)->output_pitch,
      .output = (float *)out->data + pixel * out->strides[2] + column,
      .residual = residual.data ? plane_at(residual, pixel, column).data : NULL,
      .row_stride = out->strides[1],
      .pixel_stride = out->strides[2],
      .residual_row_stride = residual.row_stride * out->shape[2],
      .residual_pixel_stride = residual.row_stride,
      .height = min_i64(WINOGRAD_TILE, out->shape[1] - at.y),
      .width = min_i64(WINOGRAD_TILE, out->shape[2] - at.x),
      .channels = min_i64(p->layout.width, p->layout.columns - column),
      .low = p->epilogue.low,
      .high = p->epilogue.high,
  };
  if (!cpu_kernels_of(call->step->device)->winograd->output(&tile)) {
    sum_plainly(call, at, column / p->layout.width, &tile);
  }
  for (int64_t y = 0; y < tile.height; y++) {
    epilogue_finish(call, pixel + y * out->shape[2], tile.width, column, tile.channels, scratch);
  }
}

static void multiply_planes(const step_call *call, int64_t panel, const float *const *a,
                            int64_t tiles, float *results) {
  const winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  int64_t width = weights_panel_width(w, panel), depth = w->depth / WINOGRAD_POINTS;
  gemm_tile tile = {.segments = 1,
                    .depth = depth,
                    .c_stride = w->width,
                    .columns = width,
                    .low = -INFINITY,
                    .high = INFINITY,
                    .resident = true};
  tile.prefetch_step = gemm_prefetch_step(w, width, tiles);
  tile.b = packed_of(call) + weights_panel_offset(w, panel);
  for (int point = 0; point < WINOGRAD_POINTS; point++, tile.b += depth * width) {
    tile.a = a;
    tile.a_offset = point * s->input_pitch;
    tile.c = results + point * s->output_pitch;
    tile.prefetch = (const char *)(tile.b + depth * width);
    gemm_run_rows(w, &tile, tiles);
  }
}

static int64_t tile_count(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const int64_t all = call->outputs[0].shape[0] * s->tiles_down * s->tiles_across;
  return min_i64(block->rows * s->group, all - block->row * s->group);
}

/* A last group is filled up with its last tile. */
static void transform_tiles(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const int64_t first = block->row * s->group, tiles = tile_count(call, block);
  for (int64_t i = 0; i < block->rows * s->group; i++) {
    transform_input(call, corner_of(s, first + min_i64(i, tiles - 1)), i,
                    float_thread_scratch(call, block->thread));
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const int64_t first = block->row * s->group, tiles = tile_count(call, block);
  float *points = float_thread_scratch(call, block->thread);
  float *results = points + WINOGRAD_POINTS * s->input_pitch;
  const float *a[MOST_BLOCK + 2];
  for (int64_t i = 0; i < tiles; i++) a[i] = points + i * s->channels;
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    if (s->group > 1) {
      cpu_kernels_of(call->step->device)
          ->winograd->multiply(&(winograd_product){packed_of(call) + weights_panel_offset(w, panel),
                                                   points, w->depth / 9, block->rows, results,
                                                   s->output_pitch});
    } else {
      multiply_planes(call, panel, a, tiles, results);
    }
    for (int64_t i = 0; i < tiles; i++) {
      transform_output(call, corner_of(s, first + i), panel * w->width, results + i * w->width,
                       step_thread_scratch(call, block->thread));
    }
  }
}

static const step_joining joining = {.spaces_pixels = always_spaces_pixels};

static const product_method method = {PRODUCT_KIND("winograd", winograd_state, &joining),
                                      measure,
                                      size_scratch,
                                      float_load_weights,
                                      transform_tiles,
                                      multiply};

static bool suits(const node *n) {
  const conv_options *o = n->options;
  const dim *filter = n->inputs.items[1]->shape, *output = n->outputs.items[0]->shape;
  if (o->groups != 1 || filter[1] != 3 || filter[2] != 3) return false;
  for (int axis = 0; axis < 2; axis++) {
    if (o->strides.items[axis] != 1 || o->dilations.items[axis] != 1) return false;
    if (output[1 + axis] < 3) return false;
  }
  bool small = dims_are_static((int_list){2, output + 1}) && output[1] * output[2] < LEAST_PIXELS;
  return filter[0] >= LEAST_CHANNELS && filter[3] >= LEAST_CHANNELS && !small &&
         filter[0] >= LEAST_FILTERS / filter[3];
}

static bool pays_to_store_points(const node *n) {
  const dim *filter = n->inputs.items[1]->shape, *output = n->outputs.items[0]->shape;
  if (!dim_is_static(output[1]) || !dim_is_static(output[2])) {
    return filter[0] * filter[3] <= MOST_WEIGHTS_FOR_ANY_SIZE;
  }
  int64_t images = dim_is_static(output[0]) ? output[0] : 1;
  return images * ceil_div(output[1], WINOGRAD_TILE) * ceil_div(output[2], WINOGRAD_TILE) >=
         LEAST_TILES;
}

bool winograd_lower(lowering *l, const node *n, product_tail tail) {
  graph *g = l->graph;
  view weights = view_strided(g, n->inputs.items[1]);
  const value *bias = n->inputs.items[2];
  tensor constant;
  if (!view_constant(&weights, &constant) || !suits(n)) return false;
  bool stores_points = pays_to_store_points(n);
  if (!stores_points && !cpu_kernels_of(l->device)->winograd->multiply) return false;
  tensor filter = conv_as_filter(&constant, n->options);
  if (filters_look_designed(&filter, weights.base)) return false;
  step *s = epilogue_add_step(l, &method.kind, n, bias, tail, DOES_RESIDUAL | DOES_CLAMP,
                              sizeof(float_step));
  if (!s) return true;
  s->inputs[PRODUCT_INPUT] = view_of_rows(g, n->inputs.items[0]);
  float_step *p = s->compiled;
  p->panel_vectors = stores_points ? 0 : 1;
  float_take_weights(l, s, weights, conv_as_filter);
  int64_t channels = p->filter.shape[4];
  if (stores_points) p->layout.depth = WINOGRAD_POINTS * channels;
  int64_t spare_taps = stores_points ? 9 * channels * p->layout.padded_columns : 0;
  const size_t bytes = (size_t)(zeros_offset(p) + channels + spare_taps) * sizeof(float);
  cpu_request_weights(l, &(weight_request){bytes,
                                           p->layout.panels,
                                           pack,
                                           s,
                                           &p->packed,
                                           "winograd",
                                           {p->source},
                                           &p->filter,
                                           INTS(p->layout.width, stores_points)});
  epilogue_overwrite_residual(s);
  return true;
}
