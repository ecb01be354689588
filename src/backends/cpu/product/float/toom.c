/* Convolution by Toom-Cook's method along the lines, cut as toom_plan.h says. A task transforms a
 * block of tiles. For each of its panels it then transforms the weights, a slice at a time,
 * multiplies the planes, and transforms the results back. A tile that would lose accuracy is summed
 * plainly, as in winograd.c.
 *
 * The weights are stored as conv.c has them, so they take no more memory, and that method runs the
 * sizes that are too small for this one. */
#include <math.h>

#include "backends/cpu/product/float/conv.h"
#include "backends/cpu/product/float/designed_filters.h"
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/toom_plan.h"

/* A slice of one point's weights has at most so many floats, and rows. */
enum { SLICE_FLOATS = 8192, SLICE_DEPTH = 256 };

/* A dynamic size is taken to be this large until it is bound. */
enum { LIKELY_SIZE = 1024 };

typedef struct {
  conv_state conv;
  bool pays;
  toom_plan plan;
  const toom_transforms *transforms;
  /* A segment is one piece of one row of taps. A slice is several, or some channels of one. */
  int64_t segments, slice_segments, slice_channels;
  int64_t input_pitch, weight_pitch, result_pitch;
} toom_state;

/* A tile's first pixel in the output, and how many its line has from there on. */
typedef struct {
  int64_t pixel, left;
} tile_place;

typedef struct {
  float *inputs, *weights, *results; /* a plane for each point */
  tile_place *places;
  const float **rows; /* of the first plane of inputs, by segment and tile */
  const float **plain_rows;
} workspace;

static weft_status measure(step_call *call, product_work *out_work) {
  toom_state *s = call->state;
  const float_state *weights = call->state;
  const toom_plan *p = &s->plan;
  TRY(conv_method.measure(call, out_work));
  s->pays = toom_plan_of(&s->conv.read, &weights->layout, weights->matrices, &s->plan);
  if (!s->pays) return WEFT_OK;
  const int64_t depth = min_i64(SLICE_FLOATS / weights->layout.width, SLICE_DEPTH);
  s->transforms = &cpu_kernels_of(call->step->device)->toom->by_taps[p->taps];
  s->segments = p->piece_count * p->tap_rows;
  s->slice_segments = clamp_i64(depth / p->channels, 1, s->segments);
  s->slice_channels = ceil_div(p->channels, ceil_div(p->channels, depth));
  *out_work = p->work;
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t tiles) {
  toom_state *s = call->state;
  if (!s->pays) return conv_method.size_scratch(call, tiles);
  const toom_plan *p = &s->plan;
  const conv_geometry *g = &s->conv.read;
  const int64_t width = s->conv.base.weights.layout.width;
  const int64_t lines = min_i64(ceil_div(tiles - 1, p->line_tiles) + 1, g->lines);
  const int64_t more = (p->phase_pieces - 1) * min_i64(lines * g->axes[AXIS_X].dilation, tiles);
  s->input_pitch = spread_pitch((tiles + more) * p->pixel_floats);
  s->weight_pitch = spread_pitch(s->slice_segments * s->slice_channels * width);
  s->result_pitch = spread_pitch(tiles * width);
  const int64_t rows = s->segments * tiles + p->tap_rows * g->window[AXIS_X] * TOOM_TILE;
  return PROGRAM_SCRATCH_BYTES + (uint64_t)tiles * sizeof(tile_place) +
         (uint64_t)(p->points * (s->input_pitch + s->weight_pitch + s->result_pitch)) *
             sizeof(float) +
         (uint64_t)rows * sizeof(float *);
}

static workspace workspace_of(const step_call *call, const product_block *block) {
  const toom_state *s = call->state;
  workspace w = {float_thread_scratch(call, block->thread)};
  w.weights = w.inputs + s->plan.points * s->input_pitch;
  w.results = w.weights + s->plan.points * s->weight_pitch;
  w.places = (tile_place *)(w.results + s->plan.points * s->result_pitch);
  w.rows = (const float **)(w.places + block->rows);
  w.plain_rows = w.rows + s->segments * block->rows;
  return w;
}

/* The group's channels of the input line that a row of taps reads; NULL for none. */
static const float *source_line(const step_call *call, int64_t group, int64_t line,
                                int64_t tap_row) {
  const toom_state *s = call->state;
  const conv_geometry *g = &s->conv.read;
  const float *input = call->inputs[PRODUCT_INPUT].data;
  return conv_source_line(g, input + group * s->plan.channels, conv_place_line(g, line),
                          tap_row / g->window[AXIS_Y], tap_row % g->window[AXIS_Y]);
}

/* Points at `count` pixels of a line, from `x` on, `apart` pixels apart. */
static inline void find_pixels(const step_call *call, const float *line, int64_t x, int64_t apart,
                               int64_t count, const float **out_pixels) {
  const conv_geometry *g = &((const conv_state *)call->state)->read;
  const uint64_t width = line ? (uint64_t)g->in[AXIS_X] : 0;
  const int64_t stride = g->strides[AXIS_X];
  const float *zeros = conv_zeros(call);
  x -= g->axes[AXIS_X].before;
  for (int64_t i = 0; i < count; i++, x += apart) {
    out_pixels[i] = (uint64_t)x < width ? line + x * stride : zeros;
  }
}

static int64_t first_output(int64_t tile, int64_t dilation) {
  return TOOM_TILE * tile - (TOOM_TILE - 1) * (tile % dilation);
}

/* Transforms the inputs of `count` tiles of one line, which are the block's from `done` on. Gives
 * the end of what it has written at `to`. */
static float *transform_run(const step_call *call, const product_block *block, int64_t done,
                            int64_t count, float *to) {
  const toom_state *s = call->state;
  const toom_plan *p = &s->plan;
  const workspace w = workspace_of(call, block);
  const window_axis along = s->conv.read.axes[AXIS_X];
  const int64_t line = (block->row + done) / p->line_tiles, width = s->conv.read.out[AXIS_X];
  const int64_t first = (block->row + done) % p->line_tiles;
  const int64_t padded = p->pixel_floats / (p->tap_rows * along.stride);
  /* The inputs of one piece are so many after those of the last. */
  const int64_t shift = min_i64(along.dilation, count);
  const int64_t inputs = count + (p->phase_pieces - 1) * shift;
  for (int64_t i = 0; i < count; i++) {
    const int64_t x = first_output(first + i, along.dilation);
    w.places[done + i] = (tile_place){line * width + x, width - x};
  }
  for (int64_t row = 0; row < p->tap_rows; row++) {
    const float *source = source_line(call, block->batch, line, row);
    for (int64_t i = 0; i < inputs; i++) {
      const int64_t tile = first + (shift == count ? i / shift * along.dilation + i % shift : i);
      const int64_t x = first_output(tile, along.dilation) * along.stride;
      for (int64_t phase = 0; phase < along.stride; phase++) {
        const float *pixels[TOOM_MOST_POINTS];
        find_pixels(call, source, x + phase, along.stride * along.dilation, p->points, pixels);
        s->transforms->input(pixels, p->channels,
                             to + i * p->pixel_floats + (row * along.stride + phase) * padded,
                             s->input_pitch);
      }
    }
    for (int64_t k = 0; k < p->piece_count; k++) {
      const toom_piece piece = p->pieces[k];
      const float **rows = w.rows + (k * p->tap_rows + row) * block->rows + done;
      const float *from =
          to + piece.index * shift * p->pixel_floats + (row * along.stride + piece.phase) * padded;
      for (int64_t i = 0; i < count; i++) rows[i] = from + i * p->pixel_floats;
    }
  }
  return to + inputs * p->pixel_floats;
}

static void transform_tiles(const step_call *call, const product_block *block) {
  const toom_state *s = call->state;
  if (!s->pays) {
    conv_method.prepare_rows(call, block);
    return;
  }
  float *to = workspace_of(call, block).inputs;
  for (int64_t done = 0, count; done < block->rows; done += count) {
    const int64_t left = s->plan.line_tiles - (block->row + done) % s->plan.line_tiles;
    count = min_i64(block->rows - done, left);
    to = transform_run(call, block, done, count, to);
  }
}

/* One panel of one group. */
typedef struct {
  const float *taps, *bias;
  int64_t width, column, columns; /* `column` is in the output */
} panel_view;

/* Where a segment's first tap has this channel. Past the last segment, it is the next panel's. */
static const float *taps_of(const toom_state *s, const panel_view *panel, int64_t segment,
                            int64_t channel) {
  const conv_geometry *g = &s->conv.read;
  if (segment == s->segments) return panel->taps + s->conv.base.weights.layout.depth * panel->width;
  const toom_piece piece = s->plan.pieces[segment / s->plan.tap_rows];
  const int64_t tap = segment % s->plan.tap_rows * g->window[AXIS_X] + piece.phase +
                      piece.index * TOOM_TILE * g->axes[AXIS_X].stride;
  return panel->taps + (tap * s->plan.channels + channel) * panel->width;
}

static void multiply_slice(const toom_state *s, const workspace *w, const panel_view *panel,
                           int64_t tiles, int64_t segment, int64_t channel) {
  const toom_plan *p = &s->plan;
  const weight_layout *layout = &s->conv.base.weights.layout;
  const int64_t segments = min_i64(s->slice_segments, s->segments - segment);
  const int64_t depth = min_i64(s->slice_channels, p->channels - channel);
  const int64_t tap_pitch = s->conv.read.axes[AXIS_X].stride * p->channels * panel->width;
  for (int64_t i = 0; i < segments; i++) {
    s->transforms->filter(taps_of(s, panel, segment + i, channel), tap_pitch,
                          p->pieces[(segment + i) / p->tap_rows].taps, depth * panel->width,
                          w->weights + i * depth * panel->width, s->weight_pitch);
  }
  /* Each point's tiles fetch one tap of the next slice. */
  const float *next = channel + depth < p->channels ? taps_of(s, panel, segment, channel + depth)
                                                    : taps_of(s, panel, segment + segments, 0);
  const int64_t whole = min_i64(p->whole_pieces * p->tap_rows - segment, segments);
  for (int64_t point = 0; point < p->points - (whole <= 0); point++) {
    const float *b = w->weights + point * s->weight_pitch;
    const uintptr_t tap = (uintptr_t)next + (size_t)(point * tap_pitch) * sizeof(float);
    gemm_tile tile = {.a = w->rows + segment * tiles,
                      .a_pitch = tiles,
                      .a_offset = point * s->input_pitch + channel,
                      .segments = point < p->points - 1 ? segments : whole,
                      .depth = depth,
                      .b = b,
                      .c = w->results + point * s->result_pitch,
                      .c_stride = panel->width,
                      .columns = panel->width,
                      .accumulate = segment + channel > 0,
                      .low = -INFINITY,
                      .high = INFINITY,
                      .prefetch = (const char *)(point < p->taps ? tap : (uintptr_t)b),
                      .prefetch_step = gemm_prefetch_step(layout, panel->width, tiles),
                      .resident = segment + channel == 0};
    gemm_run_rows(layout, &tile, tiles);
  }
}

static void sum_plainly(const step_call *call, const product_block *block, const panel_view *panel,
                        int64_t pixel, const winograd_output *t) {
  const toom_state *s = call->state;
  const conv_geometry *g = &s->conv.read;
  const window_axis along = g->axes[AXIS_X];
  const int64_t window = g->window[AXIS_X], x = pixel % g->out[AXIS_X] * along.stride;
  const float **rows = workspace_of(call, block).plain_rows;
  for (int64_t row = 0; row < s->plan.tap_rows; row++) {
    const float *line = source_line(call, block->batch, pixel / g->out[AXIS_X], row);
    for (int64_t tap = 0; tap < window; tap++) {
      find_pixels(call, line, x + tap * along.dilation, along.stride * along.dilation, t->width,
                  rows + (row * window + tap) * t->width);
    }
  }
  /* The output may lie over the residual, so the sums are made apart. */
  float sums[TOOM_TILE * GEMM_MAX_WIDTH];
  weight_layout alone = s->conv.base.weights.layout;
  alone.columns = alone.padded_columns = panel->width;
  gemm_run_block(&(gemm_block){&alone, panel->taps, panel->bias, 0, 1, rows, t->width,
                               s->plan.tap_rows * window, sums, panel->width});
  for (int64_t i = 0; i < t->width; i++) { /* a tile of no depth stores its bias */
    gemm_tile end = {rows,
                     .c = t->output + i * t->pixel_stride,
                     .columns = panel->columns,
                     .bias = sums + i * panel->width,
                     .residual = t->residual ? t->residual + i * t->residual_pixel_stride : NULL,
                     .low = t->low,
                     .high = t->high,
                     .prefetch = (const char *)sums};
    gemm_run_rows(&alone, &end, 1);
  }
}

static void transform_results(const step_call *call, const product_block *block, const workspace *w,
                              const panel_view *panel) {
  const toom_state *s = call->state;
  const epilogue *e = call->step->compiled;
  const int64_t dilation = s->conv.read.axes[AXIS_X].dilation, stride = s->conv.read.output_stride;
  const plane residual = epilogue_residual(call);
  winograd_output tile = {.bias = panel->bias,
                          .pitch = s->result_pitch,
                          .pixel_stride = dilation * stride,
                          .residual_pixel_stride = dilation * residual.row_stride,
                          .height = 1,
                          .channels = panel->columns,
                          .low = e->low,
                          .high = e->high};
  for (int64_t i = 0; i < block->rows; i++) {
    const tile_place at = w->places[i];
    tile.points = w->results + i * panel->width;
    tile.output = (float *)call->outputs[0].data + at.pixel * stride + panel->column;
    if (residual.data) tile.residual = plane_at(residual, at.pixel, panel->column).data;
    tile.width = at.left > (TOOM_TILE - 1) * dilation ? TOOM_TILE : ceil_div(at.left, dilation);
    if (!s->transforms->output(&tile)) sum_plainly(call, block, panel, at.pixel, &tile);
  }
}

/* Runs the epilogue's program on the block's pixels, in runs that are as long as they can be. */
static void finish_pixels(const step_call *call, const product_block *block,
                          const tile_place *places, const panel_view *panel) {
  const int64_t dilation = ((const conv_state *)call->state)->read.axes[AXIS_X].dilation;
  float *scratch = step_thread_scratch(call, block->thread);
  int64_t begin = places[0].pixel, end = begin;
  for (int64_t i = 0, count; i < block->rows; i += count) {
    const tile_place at = places[i];
    for (count = 1; count < at.left && i + count < block->rows; count++) {
      if (places[i + count].pixel != at.pixel + count) break;
    }
    for (int64_t x = 0; x < min_i64(TOOM_TILE * dilation, at.left); x += dilation) {
      if (at.pixel + x != end) {
        epilogue_finish(call, begin, end - begin, panel->column, panel->columns, scratch);
        begin = at.pixel + x;
      }
      end = at.pixel + min_i64(x + count, at.left);
    }
  }
  epilogue_finish(call, begin, end - begin, panel->column, panel->columns, scratch);
}

static void multiply(const step_call *call, const product_block *block) {
  const toom_state *s = call->state;
  if (!s->pays) {
    conv_method.multiply(call, block);
    return;
  }
  const float_state *weights = call->state;
  const weight_layout *layout = &weights->layout;
  const workspace w = workspace_of(call, block);
  for (int64_t index = block->first_panel; index < block->end_panel; index++) {
    const int64_t column = index * layout->width;
    const panel_view panel = {
        weights->packed + block->batch * weights_size(layout) + weights_panel_offset(layout, index),
        weights->bias + block->batch * layout->padded_columns + column,
        weights_panel_width(layout, index), block->batch * layout->columns + column,
        min_i64(layout->width, layout->columns - column)};
    for (int64_t segment = 0; segment < s->segments; segment += s->slice_segments) {
      for (int64_t channel = 0; channel < s->plan.channels; channel += s->slice_channels) {
        multiply_slice(s, &w, &panel, block->rows, segment, channel);
      }
    }
    transform_results(call, block, &w, &panel);
    if (((const epilogue *)call->step->compiled)->program.count > 0) {
      finish_pixels(call, block, w.places, &panel);
    }
  }
}

static const step_joining joining = {CONV_SPACING};

static const product_method method = {PRODUCT_KIND("toom", toom_state, &joining),
                                      measure,
                                      size_scratch,
                                      conv_start,
                                      transform_tiles,
                                      multiply};

static bool may_pay(const lowering *l, const node *n, const tensor *filter) {
  const value *output = n->outputs.items[0];
  conv_geometry g = conv_window_of(n);
  g.lines = 1;
  for (int axis = 0; axis < output->rank - 1; axis++) {
    const dim size = output->shape[axis];
    g.out[AXIS_X] = dim_is_static(size) ? min_i64(size, LIKELY_SIZE) : LIKELY_SIZE;
    if (axis < output->rank - 2) g.lines *= g.out[AXIS_X];
  }
  const weight_layout layout =
      weight_layout_of(cpu_kernels_of(l->device), tensor_span(filter, FILTER_HEIGHT, FILTER_RANK),
                       filter->shape[FILTER_COLUMNS], 0);
  toom_plan plan;
  return toom_plan_of(&g, &layout, filter->shape[FILTER_GROUPS], &plan);
}

bool toom_lower(lowering *l, const node *n, product_tail tail) {
  const view weights = conv_filter_view(l->graph, n);
  tensor constant;
  if (l->plain_sums || !view_constant(&weights, &constant)) return false;
  const tensor filter = conv_as_filter(&constant, n->options);
  if (!may_pay(l, n, &filter) || filters_look_designed(l->log, &filter, weights.base)) return false;
  conv_add_step(l, &method, n, tail);
  return true;
}
