#include "backends/cpu/product/float/toom_plan.h"

/* Each block transforms the weights, so many tiles in it count for more than keeping their
 * transformed inputs in half of the second-level cache. BLOCK_BYTES bounds a thread's memory. */
enum { USUAL_BLOCK = 96, MOST_BLOCK = 144, BLOCK_BYTES = 5 << 19, MOST_TILE_BYTES = 64 << 10 };

enum { LEAST_CHANNELS = 16, MOST_DILATION = 1 << 16 };

/* Cycles to find a tile's pixels, to transform a vector of one point, and to check and store a
 * vector of a tile. */
enum { PIXELS_CYCLES = 40, INPUT_CYCLES = 3, FILTER_CYCLES = 4, OUTPUT_CYCLES = 40 };

/* Those leave out the wait for memory, which plain sums hide better. So the methods measure even
 * where this one is reckoned at about this share of the other's cycles. */
#define EVEN_SHARE 0.8

static int64_t pieces_of(const toom_plan *p, int64_t taps) {
  return 1 + ceil_div(max_i64(taps - p->taps, 0), TOOM_TILE);
}

static void add_pieces(toom_plan *p, int64_t window, int64_t stride, bool whole) {
  for (int64_t phase = 0; phase < stride; phase++) {
    const int64_t taps = ceil_div(window - phase, stride), count = pieces_of(p, taps);
    for (int64_t i = 0; i < count; i++) {
      const int64_t own = i < count - 1 ? TOOM_TILE : taps - i * TOOM_TILE;
      if ((own == p->taps) != whole) continue;
      p->pieces[p->piece_count++] = (toom_piece){(uint8_t)phase, (uint8_t)i, (uint8_t)own};
    }
  }
}

static bool cut_filter(toom_plan *p, int64_t window, int64_t stride) {
  const int64_t taps = ceil_div(window, stride);
  if (taps < TOOM_LEAST_TAPS) return false;
  p->taps = taps < TOOM_TILE ? taps : taps % TOOM_TILE == 1 ? TOOM_TILE + 1 : TOOM_TILE;
  p->points = p->taps + TOOM_TILE - 1;
  p->phase_pieces = pieces_of(p, taps);
  if (p->phase_pieces * stride > TOOM_MOST_PIECES) return false;
  add_pieces(p, window, stride, true);
  p->whole_pieces = p->piece_count;
  add_pieces(p, window, stride, false);
  return true;
}

bool toom_plan_of(const conv_geometry *g, const weight_layout *w, int64_t groups,
                  toom_plan *out_plan) {
  toom_plan *p = out_plan;
  const int64_t stride = g->axes[AXIS_X].stride, dilation = g->axes[AXIS_X].dilation;
  const int64_t window = g->window[AXIS_X], width = g->out[AXIS_X];
  *p = (toom_plan){.tap_rows = g->window[AXIS_Z] * g->window[AXIS_Y]};
  if (w->depth == 0 || w->depth > GEMM_FLOAT_DEPTH || width * g->lines == 0) return false;
  p->channels = w->depth / (p->tap_rows * window);
  if (p->channels < LEAST_CHANNELS || w->columns < LEAST_CHANNELS) return false;
  if (dilation > (stride > 1 ? 1 : MOST_DILATION) || !cut_filter(p, window, stride)) return false;
  p->pixel_floats = p->tap_rows * stride * round_up(p->channels, w->lanes);
  const int64_t tile_bytes = p->points * p->pixel_floats * (int64_t)sizeof(float);
  if (tile_bytes > MOST_TILE_BYTES) return false;
  const int64_t span = TOOM_TILE * dilation;
  p->line_tiles = width / span * dilation + min_i64(width % span, dilation);

  const int64_t tiles = g->lines * p->line_tiles;
  const int64_t fit = clamp_i64(cpu_cache_bytes() / 2 / tile_bytes, USUAL_BLOCK, MOST_BLOCK);
  const int64_t block = min_i64(fit, BLOCK_BYTES / tile_bytes);
  const int64_t run = min_i64(block, p->line_tiles);
  const double inputs = 1 + (double)((p->phase_pieces - 1) * min_i64(dilation, run)) / (double)run;
  const double vectors = (double)w->padded_columns / (double)(w->lanes * w->panels);
  const double depth =
      (double)(((p->points - 1) * p->piece_count + p->whole_pieces) * p->tap_rows * p->channels);
  const int64_t input_cycles =
      PIXELS_CYCLES * p->tap_rows * stride + INPUT_CYCLES * p->points * p->pixel_floats / w->lanes;
  const product_work *work = &p->work;
  p->work = (product_work){groups,
                           tiles,
                           w->panels,
                           block,
                           vectors * (depth / 2 + OUTPUT_CYCLES),
                           .row_cycles = inputs * (double)input_cycles,
                           .panel_cycles = FILTER_CYCLES * depth * vectors};
  const double cycles = (double)tiles * (work->cycles + work->row_cycles / (double)w->panels) +
                        (double)ceil_div(tiles, block) * work->panel_cycles;
  return cycles < EVEN_SHARE * (double)(g->lines * width) * vectors * (double)w->depth / 2;
}
