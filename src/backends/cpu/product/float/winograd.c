/* 3x3 convolution of stride 1 by Winograd's method. A task transforms a block of tiles, and for
 * each of its panels multiplies the 36 planes and transforms the results back. Where that would
 * lose accuracy, as beside a NaN or a no-data value, the tile is summed plainly instead.
 *
 * A 3-D filter is a stack of such slices, whose products are summed before they are transformed
 * back. Tiles are numbered along the depth first, so those of a block share transformed inputs. */
#include "backends/cpu/kernels/winograd.h"

#include <math.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/float/designed_filters.h"
#include "backends/cpu/product/float/geometry.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/winograd_choice.h"

/* A block's planes should stay in so many eighths of the second-level cache. */
enum { BLOCK_EIGHTHS = 5, LEAST_BLOCK = 18, MOST_BLOCK = 64 };

/* So many tiles' outputs stay in the first-level cache. */
enum { RUN_TILES = 6 };

typedef struct {
  window_state base;
  int64_t group, tiles_down, tiles_across;
  int64_t channels, input_pitch, output_pitch;
} winograd_state;

static bool keeps_taps(const step *s) {
  return ((const float_step *)s->compiled)->panel_vectors == 1;
}

static int64_t slices_of(const float_step *p) {
  return p->filter.shape[FILTER_HEIGHT] / 3;
}

/* The channels of all slices. */
static int64_t summed_channels(const float_step *p) {
  return slices_of(p) * p->filter.shape[FILTER_CHANNELS];
}

/* The packed weights are a matrix of each channel's points or taps, and then a pixel of zeros.
 * Points are followed by the taps too, which only tiles that are summed plainly read. */
static int64_t zeros_offset(const float_step *p) {
  return weights_size(&p->layout);
}

static weight_layout taps_layout(const float_step *p) {
  weight_layout taps = p->layout;
  taps.depth = 9 * summed_channels(p);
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
  const int64_t channels = p->filter.shape[FILTER_CHANNELS];
  weights_pack_panel_in_order(&taps, &p->filter, panel, (depth_order){9, 9 * channels, 1, 9},
                              (float *)packed + taps_offset(s));
  if (!keeps_taps(s)) {
    weights_pack_panel_in_order(w, &p->filter, panel,
                                (depth_order){9, channels, summed_channels(p), 1}, packed);
    cpu_kernels_of(s->device)->winograd->filter((float *)packed + weights_panel_offset(w, panel),
                                                summed_channels(p) * weights_panel_width(w, panel));
  }
  if (panel == w->panels - 1) weights_evict(&p->filter, p->source);
}

static const float *packed_of(const step_call *call) {
  return ((const float_step *)call->step->compiled)->packed;
}

static int64_t all_tiles(const winograd_state *s) {
  return s->base.shape.images * s->tiles_down * s->tiles_across * s->base.shape.out[AXIS_Z];
}

/* The split's rows are groups of tiles. */
static weft_status measure(step_call *call, product_work *out_work) {
  winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const conv_geometry *g = conv_bind(call);
  const int64_t slices = g->window[AXIS_Z];
  s->tiles_down = ceil_div(g->out[AXIS_Y], WINOGRAD_TILE);
  s->tiles_across = ceil_div(g->out[AXIS_X], WINOGRAD_TILE);
  s->channels = round_up(g->channels, w->lanes);
  const int64_t group = s->group = keeps_taps(call->step) ? WINOGRAD_GROUP : 1;
  const int64_t transformed = (group > 1 ? slices : 1) * s->channels;
  const int64_t tile_bytes = WINOGRAD_POINTS * (transformed + w->width) * (int64_t)sizeof(float);
  const int64_t fit = cpu_cache_bytes() / 8 * BLOCK_EIGHTHS / tile_bytes;
  const int64_t least = group > 1 ? 2 * group : min_i64(slices * LEAST_BLOCK, MOST_BLOCK);
  const int64_t most = clamp_i64(fit, least, MOST_BLOCK) + 2;
  const double point_vectors = (double)WINOGRAD_POINTS / (double)w->lanes;
  const double tile_cycles = point_vectors * (double)(slices * s->channels * w->width) / 2;
  *out_work = (product_work){1,
                             ceil_div(all_tiles(s), group),
                             w->panels,
                             most / group,
                             tile_cycles * (double)group,
                             .row_cycles = 12 * point_vectors * (double)(transformed * group),
                             .panel_cycles = 3 * tile_cycles,
                             .least_rows = group > 1 ? 1 : LEAST_BLOCK};
  return WEFT_OK;
}

/* A block's transformed inputs are numbered as its tiles are, but each stack of tiles has more of
 * them at its end. This is the first one that tile `index` of a block reads. */
static int64_t first_input(const conv_geometry *g, int64_t first_z, int64_t index) {
  const int64_t more = g->window[AXIS_Z] - 1;
  return more ? index + (first_z + index) / g->out[AXIS_Z] * more : index;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  winograd_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const int64_t slices = g->window[AXIS_Z];
  const int64_t inputs = s->group > 1 ? rows * s->group * slices
                                      : first_input(g, g->out[AXIS_Z] - 1, rows - 1) + slices;
  s->input_pitch = spread_pitch(inputs * s->channels);
  s->output_pitch = spread_pitch(rows * s->group * w->width);
  return PROGRAM_SCRATCH_BYTES +
         WINOGRAD_POINTS * (s->input_pitch + s->output_pitch) * sizeof(float);
}

typedef struct {
  int64_t image, z, y, x;
} corner;

static corner corner_of(const winograd_state *s, int64_t tile) {
  const int64_t depth = s->base.shape.out[AXIS_Z], stack = depth > 1 ? tile / depth : tile;
  const int64_t row = stack / s->tiles_across;
  return (corner){row / s->tiles_down, tile - stack * depth, row % s->tiles_down * WINOGRAD_TILE,
                  stack % s->tiles_across * WINOGRAD_TILE};
}

static void find_pixels(const step_call *call, corner at, int64_t slice,
                        const float *out_pixels[WINOGRAD_POINTS]) {
  const conv_geometry *g = &((const window_state *)call->state)->shape;
  const float *zeros = packed_of(call) + zeros_offset(call->step->compiled);
  const int64_t z = conv_source(g, AXIS_Z, at.z, slice), height = z < 0 ? 0 : g->in[AXIS_Y];
  const float *image = (const float *)call->inputs[PRODUCT_INPUT].data +
                       at.image * g->image_stride + max_i64(z, 0) * g->strides[AXIS_Z];
  for (int64_t i = 0, y = at.y - g->axes[AXIS_Y].before; i < WINOGRAD_SPAN; i++, y++) {
    for (int64_t j = 0, x = at.x - g->axes[AXIS_X].before; j < WINOGRAD_SPAN; j++, x++) {
      bool inside = y >= 0 && y < height && x >= 0 && x < g->in[AXIS_X];
      out_pixels[i * WINOGRAD_SPAN + j] =
          inside ? image + y * g->strides[AXIS_Y] + x * g->strides[AXIS_X] : zeros;
    }
  }
}

/* `index` is the input's in its block; or, where tiles come in groups, the tile's. */
static void transform_input(const step_call *call, corner at, int64_t slice, int64_t index,
                            float *points) {
  const winograd_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const float *pixels[WINOGRAD_POINTS];
  find_pixels(call, at, slice, pixels);
  if (s->group == 1) {
    kernels->winograd->input(pixels, g->channels, points + index * s->channels, s->input_pitch,
                             kernels->lanes);
    return;
  }
  const int64_t place = index % s->group, pitch = s->group * kernels->lanes;
  const int64_t before = (index - place) * g->window[AXIS_Z] + slice * s->group;
  kernels->winograd->input(pixels, g->channels,
                           points + before * WINOGRAD_POINTS * s->channels + place * kernels->lanes,
                           pitch, WINOGRAD_POINTS * pitch);
}

static void sum_plainly(const step_call *call, corner at, int64_t panel,
                        const winograd_output *tile) {
  const step *s = call->step;
  const float_step *p = s->compiled;
  const weight_layout taps = taps_layout(p);
  winograd_window window = {
      .taps = packed_of(call) + taps_offset(s) + weights_panel_offset(&taps, panel),
      .slices = slices_of(p),
      .channels = p->filter.shape[FILTER_CHANNELS],
      .width = weights_panel_width(&taps, panel)};
  for (int64_t i = 0; i < window.slices; i++) find_pixels(call, at, i, window.pixels[i]);
  cpu_kernels_of(s->device)->winograd->output_plainly(tile, &window);
}

static int64_t pixel_of(const conv_geometry *g, corner at) {
  return ((at.image * g->out[AXIS_Z] + at.z) * g->out[AXIS_Y] + at.y) * g->out[AXIS_X] + at.x;
}

static void transform_output(const step_call *call, corner at, int64_t column,
                             const float *points) {
  const float_step *p = call->step->compiled;
  const conv_geometry *g = &((const window_state *)call->state)->shape;
  const int64_t height = g->out[AXIS_Y], width = g->out[AXIS_X];
  const int64_t pixel = pixel_of(g, at);
  plane residual = epilogue_residual(call);
  winograd_output tile = {
      .points = points,
      .bias = ((const float_state *)call->state)->bias + column,
      .pitch = ((const winograd_state *)call->state)->output_pitch,
      .output = (float *)call->outputs[0].data + pixel * g->output_stride + column,
      .residual = residual.data ? plane_at(residual, pixel, column).data : NULL,
      .row_stride = width * g->output_stride,
      .pixel_stride = g->output_stride,
      .residual_row_stride = residual.row_stride * width,
      .residual_pixel_stride = residual.row_stride,
      .height = min_i64(WINOGRAD_TILE, height - at.y),
      .width = min_i64(WINOGRAD_TILE, width - at.x),
      .channels = min_i64(p->layout.width, p->layout.columns - column),
      .low = p->epilogue.low,
      .high = p->epilogue.high,
  };
  if (!cpu_kernels_of(call->step->device)->winograd->output(&tile)) {
    sum_plainly(call, at, column / p->layout.width, &tile);
  }
}

/* The epilogue's program takes a run of tiles that lie side by side at once. */
static void transform_outputs(const step_call *call, const product_block *block, int64_t tiles,
                              int64_t panel, const float *results) {
  const winograd_state *s = call->state;
  const conv_geometry *g = &s->base.shape;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const int64_t column = panel * w->width, most = g->out[AXIS_Z] > 1 ? 1 : RUN_TILES;
  for (int64_t i = 0; i < tiles;) {
    const corner first = corner_of(s, block->row * s->group + i);
    const int64_t end = min_i64(first.x + min_i64(most, tiles - i) * WINOGRAD_TILE, g->out[AXIS_X]);
    for (corner at = first; at.x < end; at.x += WINOGRAD_TILE, i++) {
      transform_output(call, at, column, results + i * w->width);
    }
    for (corner at = first; at.y < min_i64(first.y + WINOGRAD_TILE, g->out[AXIS_Y]); at.y++) {
      epilogue_finish(call, pixel_of(g, at), end - first.x, column,
                      min_i64(w->width, w->columns - column),
                      step_thread_scratch(call, block->thread));
    }
  }
}

/* The slices' inputs are one run of the depth, unless padding to whole vectors lies between. */
static int64_t segment_count(const winograd_state *s) {
  return s->channels == s->base.shape.channels ? 1 : s->base.shape.window[AXIS_Z];
}

static void multiply_planes(const step_call *call, int64_t panel, const float *const *a,
                            int64_t tiles, float *results) {
  const winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  int64_t width = weights_panel_width(w, panel), depth = w->depth / WINOGRAD_POINTS;
  gemm_tile tile = {.a_pitch = tiles,
                    .segments = segment_count(s),
                    .depth = depth / segment_count(s),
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
  return min_i64(block->rows * s->group, all_tiles(s) - block->row * s->group);
}

/* A last group is filled up with its last tile. */
static void transform_tiles(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const int64_t first = block->row * s->group, tiles = tile_count(call, block);
  const conv_geometry *g = &s->base.shape;
  const int64_t slices = g->window[AXIS_Z];
  float *points = float_thread_scratch(call, block->thread);
  for (int64_t i = 0, inputs = 0; i < block->rows * s->group; i++) {
    const corner at = corner_of(s, first + min_i64(i, tiles - 1));
    const bool shares_inputs = s->group == 1 && i > 0 && at.z > 0;
    for (int64_t slice = shares_inputs ? slices - 1 : 0; slice < slices; slice++) {
      transform_input(call, at, slice, s->group > 1 ? i : inputs++, points);
    }
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const winograd_state *s = call->state;
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  const int64_t first = block->row * s->group, tiles = tile_count(call, block);
  float *points = float_thread_scratch(call, block->thread);
  float *results = points + WINOGRAD_POINTS * s->input_pitch;
  const conv_geometry *g = &s->base.shape;
  const float *a[WINOGRAD_MOST_SLICES * (MOST_BLOCK + 2)];
  for (int64_t i = 0, first_z = first % g->out[AXIS_Z]; i < tiles; i++) {
    a[i] = points + first_input(g, first_z, i) * s->channels;
  }
  for (int64_t i = tiles; i < segment_count(s) * tiles; i++) a[i] = a[i - tiles] + s->channels;
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    if (s->group > 1) {
      cpu_kernels_of(call->step->device)
          ->winograd->multiply(&(winograd_product){packed_of(call) + weights_panel_offset(w, panel),
                                                   points, w->depth / 9, block->rows, results,
                                                   s->output_pitch});
    } else {
      multiply_planes(call, panel, a, tiles, results);
    }
    transform_outputs(call, block, tiles, panel, results);
  }
}

static const step_joining joining = {CONV_SPACING};

static const product_method method = {PRODUCT_KIND("winograd", winograd_state, &joining),
                                      measure,
                                      size_scratch,
                                      float_load_weights,
                                      transform_tiles,
                                      multiply};

bool winograd_lower(lowering *l, const node *n, product_tail tail) {
  graph *g = l->graph;
  view weights = conv_filter_view(g, n);
  const value *bias = n->inputs.items[2];
  tensor constant;
  if (l->plain_sums || !view_constant(&weights, &constant)) return false;
  const tensor filter = conv_as_filter(&constant, n->options);
  if (!winograd_suits(n, &filter)) return false;
  const cpu_kernels *kernels = cpu_kernels_of(l->device);
  const bool stores_points = winograd_stores_points(l, n, &filter);
  /* The kernel that makes points from taps sees all slices' channels as one run. */
  const bool is_one_run =
      filter.shape[FILTER_HEIGHT] == 3 || filter.shape[FILTER_CHANNELS] % kernels->lanes == 0;
  if (!stores_points && !(kernels->winograd->multiply && is_one_run)) return false;
  if (filters_look_designed(l->log, &filter, weights.base)) return false;
  step *s = epilogue_add_step(l, &method.kind, n, bias, tail, DOES_RESIDUAL | DOES_CLAMP,
                              sizeof(float_step));
  if (!s) return true;
  s->inputs[PRODUCT_INPUT] = view_of_rows(g, n->inputs.items[0]);
  float_step *p = s->compiled;
  p->panel_vectors = stores_points ? 0 : 1;
  float_take_weights(l, s, weights, conv_as_filter);
  int64_t channels = summed_channels(p);
  if (stores_points) p->layout.depth = WINOGRAD_POINTS * channels;
  int64_t spare_taps = stores_points ? 9 * channels * p->layout.padded_columns : 0;
  const size_t bytes =
      type_bytes(WEFT_FLOAT32, zeros_offset(p) + filter.shape[FILTER_CHANNELS] + spare_taps);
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
