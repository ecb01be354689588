#include "backends/cpu/product/gemm.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/parallel/tasks.h"

/* A block of A has at most so many rows, and so many eighths of the second-level cache, where it
 * stays while the panels pass. Shorter runs of depth, which would keep a panel in the first level,
 * measured slower. */
enum { BLOCK_ROWS = 256, BLOCK_EIGHTHS = 5 };

/* From this depth on, a panel does not stay in the first-level cache. */
enum { LEAST_DEEP_PANEL = 112 };

/* A tile fetches the rows after its own, and this many floats further for each of them. */
enum { COLD_LEAD = 64 };

/* An epilogue's program runs after this many rows, while they are in the first-level cache. */
enum { PROGRAM_ROWS = 48 };

/* Reading a panel takes as long as multiplying so many rows by it: from the second-level cache, and
 * from further away. */
enum { NEAR_PANEL_ROWS = 4, FAR_PANEL_ROWS = 12 };

/* So many rows of float64 totals are kept on the stack. */
enum { FLOAT64_ROWS = 48 };

static int vectors_of(const weight_layout *layout, int64_t columns) {
  return (int)((columns + layout->lanes - 1) >> __builtin_ctzll(layout->lanes));
}

int gemm_tile_height(const weight_layout *layout, int64_t width) {
  return layout->kernels->rows[vectors_of(layout, width)];
}

int64_t gemm_prefetch_step(const weight_layout *layout, int64_t width, int64_t rows) {
  int64_t tiles = ceil_div(rows, gemm_tile_height(layout, width));
  return min_i64(ceil_div(width * (int64_t)sizeof(float), tiles), CACHE_LINE);
}

static inline void run_tiles(gemm_tile_function *function, gemm_tile *tile, int64_t count,
                             int64_t height) {
  function(tile, count);
  tile->a += count * height;
  tile->c += count * height * tile->c_stride;
  if (tile->residual) tile->residual += count * height * tile->residual_stride;
  tile->prefetch += count * tile->prefetch_step * tile->segments * tile->depth;
}

void gemm_run_one_tile(const weight_layout *layout, gemm_tile *tile) {
  int vectors = vectors_of(layout, tile->columns), height = layout->kernels->rows[vectors];
  run_tiles(layout->kernels->tiles[vectors][height], tile, 1, height);
}

void gemm_run_rows(const weight_layout *layout, gemm_tile *tile, int64_t rows) {
  const gemm_kernels *kernels = layout->kernels;
  int vectors = vectors_of(layout, tile->columns), most = kernels->rows[vectors];
  /* A very short tile cannot keep the units busy, so it shares its rows with the one before. */
  int whole = (int)rows / most, rest = (int)rows % most;
  if (whole > 0 && rest > 0 && rest < most - 1) {
    whole--;
    rest += most;
  }
  bool deep = kernels->deep_tiles[vectors] && !tile->stream_end &&
              tile->prefetch_step <= CACHE_LINE / 2 &&
              tile->segments * tile->depth >= LEAST_DEEP_PANEL;
  gemm_tile_function *const *by_rows = kernels->tiles[vectors];
  if (tile->stream_end) by_rows = kernels->stream_tiles;
  if (whole > 0) run_tiles(deep ? kernels->deep_tiles[vectors] : by_rows[most], tile, whole, most);
  for (int height; rest > 0; rest -= height) {
    height = rest <= most ? rest : (rest + 1) / 2;
    run_tiles(by_rows[height], tile, 1, height);
  }
}

void gemm_add_rows(const weight_layout *layout, gemm_tile tile, int64_t rows) {
  const int64_t depth = tile.depth, width = round_up(tile.columns, layout->lanes);
  tile.segments = 1;
  tile.accumulate = true;
  tile.low = -INFINITY;
  tile.high = INFINITY;
  for (int64_t done = 0; done < depth; done += GEMM_BLOCK_DEPTH) {
    gemm_tile part = tile;
    part.a_offset += done;
    part.depth = min_i64(GEMM_BLOCK_DEPTH, depth - done);
    part.b += done * width;
    part.prefetch = (const char *)part.b;
    gemm_run_rows(layout, &part, rows);
  }
}

/* A slice of the depth: whole segments, or a part of one. */
typedef struct {
  int64_t segment, segments, offset, depth;
  int64_t start, end;
} slice;

/* How a block's depth is cut: `together` segments at a time, or else each into `pieces`. */
typedef struct {
  int64_t length, together, pieces, piece; /* `length` is a segment's */
  int64_t count;
} slicing;

static slicing slicing_of(const gemm_block *b) {
  const int64_t depth = b->layout->depth, length = depth / b->segments;
  if (depth <= GEMM_BLOCK_DEPTH) return (slicing){length, b->segments, 1, length, 1};
  const int64_t pieces = ceil_div(length, GEMM_BLOCK_DEPTH);
  const int64_t together =
      pieces > 1 ? 1 : ceil_div(b->segments, ceil_div(depth, GEMM_BLOCK_DEPTH));
  return (slicing){length, together, pieces, ceil_div(length, pieces),
                   ceil_div(b->segments, together) * pieces};
}

static slice slice_at(const gemm_block *b, const slicing *cut, int64_t index) {
  const int64_t segment = index / cut->pieces * cut->together;
  const int64_t offset = index % cut->pieces * cut->piece;
  slice s = {segment, min_i64(cut->together, b->segments - segment), offset,
             min_i64(cut->piece, cut->length - offset), segment * cut->length + offset};
  s.end = s.start + s.segments * s.depth;
  return s;
}

static gemm_tile tile_of(const gemm_block *b, const slice *s, int64_t panel) {
  const weight_layout *w = b->layout;
  const int64_t column = panel * w->width, width = weights_panel_width(w, panel);
  return (gemm_tile){.a = b->a + s->segment * b->rows,
                     .a_pitch = b->rows,
                     .a_offset = b->a_offset + s->offset,
                     .segments = s->segments,
                     .depth = s->depth,
                     .b = b->matrix + weights_panel_offset(w, panel) + s->start * width,
                     .c = b->c + column,
                     .c_stride = b->c_stride,
                     .columns = min_i64(width, w->columns - column),
                     .accumulate = b->accumulate || s->start > 0,
                     .bias = b->bias + column,
                     .low = -INFINITY,
                     .high = INFINITY};
}

/* Has a tile that starts at `column` add the step's residual, and clamp. */
static void add_ending(const gemm_block *b, int64_t column, gemm_tile *tile) {
  const epilogue *e = b->call->step->compiled;
  const plane residual = epilogue_residual(b->call);
  if (residual.data) tile->residual = plane_at(residual, b->row, b->column + column).data;
  tile->residual_stride = residual.row_stride;
  tile->low = e->low;
  tile->high = e->high;
}

static void run_panel(const gemm_block *b, const slice *s, int64_t panel) {
  const weight_layout *w = b->layout;
  const int64_t column = panel * w->width, width = weights_panel_width(w, panel);
  gemm_tile tile = tile_of(b, s, panel);

  /* While this panel's tiles run, they fetch the next one between them. What follows a model's
   * matrix in memory is the next step's. */
  bool wraps = panel + 1 == b->end_panel && s->end < w->depth;
  tile.prefetch =
      (const char *)(wraps ? b->matrix + weights_panel_offset(w, b->first_panel) + s->end * w->width
                           : tile.b + width * w->depth);
  tile.prefetch_step = gemm_prefetch_step(w, width, b->rows);
  if (b->next) {
    tile.prefetch = b->next;
    tile.prefetch_step = gemm_prefetch_step(w, width, b->rows * b->compression);
  }
  /* But the first panel is the one that waits for A, so each of its tiles fetches later rows. */
  if (b->a_is_cold && panel == b->first_panel && s->depth == w->depth && b->rows > 2 * width) {
    int64_t height = gemm_tile_height(w, width);
    tile.prefetch = (const char *)(b->a[0] + height * (w->depth + COLD_LEAD));
    tile.prefetch_step = height * (int64_t)sizeof(float);
  }
  if (b->stream_end && width == w->width) {
    tile.stream_end = b->stream_end;
    tile.prefetch = (const char *)tile.b;
    tile.prefetch_step =
        ceil_div(width * (int64_t)sizeof(float), ceil_div(b->rows, gemm_tile_height(w, width)));
  }

  const epilogue *e = b->call && s->end == w->depth ? b->call->step->compiled : NULL;
  if (e) add_ending(b, column, &tile);
  if (!e || e->program.count == 0) {
    gemm_run_rows(w, &tile, b->rows);
    return;
  }
  for (int64_t row = 0, rows; row < b->rows; row += rows) {
    rows = b->rows - row < PROGRAM_ROWS * 3 / 2 ? b->rows - row : PROGRAM_ROWS;
    gemm_run_rows(w, &tile, rows);
    epilogue_finish(b->call, b->row + row, rows, b->column + column, tile.columns, b->scratch);
  }
}

/* For sums that are complete in C: a slice of no depth applies the epilogue. */
static void finish_panel(const gemm_block *b, int64_t panel) {
  if (b->call) run_panel(b, &(slice){.start = b->layout->depth, .end = b->layout->depth}, panel);
}

/* One row against up to GEMV_STREAMS whole panels. It rounds just as the tiles do. */
static void run_streams(const gemm_block *b, const slicing *cut, int64_t panel, int count) {
  const weight_layout *w = b->layout;
  const int64_t columns = count * w->width;
  float *c = b->c + panel * w->width, part[GEMV_STREAMS * GEMM_MAX_WIDTH];
  for (int64_t i = 0; i < cut->count; i++) {
    const slice s = slice_at(b, cut, i);
    const bool adds = b->accumulate || i > 0;
    if (adds) {
      memset(part, 0, (size_t)columns * sizeof(float));
    } else {
      memcpy(c, b->bias + panel * w->width, (size_t)columns * sizeof(float));
    }
    w->kernels->gemv(b->a[0] + b->a_offset + s.start, s.depth,
                     b->matrix + weights_panel_offset(w, panel) + s.start * w->width,
                     weights_panel_offset(w, 1), count, adds ? part : c, w->width);
    if (adds) w->kernels->add_row(part, c, columns);
  }
}

/* A single row reads several panels at once. Gives the first panel that it has left undone. */
static int64_t run_one_row(const gemm_block *b, const slicing *cut) {
  const weight_layout *w = b->layout;
  int64_t end = min_i64(b->end_panel, w->columns / w->width), count = end - b->first_panel;
  if (w->width != w->kernels->vectors * w->lanes || count < 2) return b->first_panel;
  /* The sums would be made over a residual that is still to be added. */
  if (b->call && epilogue_residual(b->call).data == b->call->outputs[0].data) return b->first_panel;
  for (int64_t panel = b->first_panel; panel < end; panel += GEMV_STREAMS) {
    run_streams(b, cut, panel, (int)min_i64(GEMV_STREAMS, end - panel));
  }
  for (int64_t panel = b->first_panel; panel < end; panel++) finish_panel(b, panel);
  return end;
}

/* Rows of a panel that is deeper than GEMM_FLOAT_DEPTH. */
static void sum_in_float64(const gemm_block *b, const slicing *cut, int64_t panel, int64_t row,
                           int64_t rows) {
  float part[FLOAT64_ROWS * GEMM_MAX_WIDTH];
  double totals[FLOAT64_ROWS * GEMM_MAX_WIDTH] = {0};
  const gemm_tile whole = tile_of(b, &(slice){0}, panel);
  for (int64_t i = 0; i < cut->count; i++) {
    const slice s = slice_at(b, cut, i);
    gemm_tile tile = tile_of(b, &s, panel);
    tile.a += row;
    tile.c = part;
    tile.c_stride = tile.columns;
    tile.accumulate = false;
    tile.bias = NULL;
    gemm_run_rows(b->layout, &tile, rows);
    for (int64_t k = 0; k < rows * whole.columns; k++) totals[k] += part[k];
  }
  for (int64_t r = 0; r < rows; r++) {
    float *c = whole.c + (row + r) * whole.c_stride;
    for (int64_t k = 0; k < whole.columns; k++) {
      c[k] = (float)(totals[r * whole.columns + k] + (b->accumulate ? c[k] : whole.bias[k]));
    }
  }
}

void gemm_run_block(const gemm_block *block) {
  gemm_block b = *block;
  const slicing cut = slicing_of(&b);
  if (b.layout->depth > GEMM_FLOAT_DEPTH) {
    for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) {
      for (int64_t row = 0; row < b.rows; row += FLOAT64_ROWS) {
        sum_in_float64(&b, &cut, panel, row, min_i64(FLOAT64_ROWS, b.rows - row));
      }
      finish_panel(&b, panel);
    }
    return;
  }
  if (b.stream_end) {
    for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) {
      for (int64_t i = 0; i < cut.count; i++) {
        const slice s = slice_at(&b, &cut, i);
        run_panel(&b, &s, panel);
      }
    }
    return;
  }
  if (b.rows == 1 && b.segments == 1) b.first_panel = run_one_row(&b, &cut);
  for (int64_t i = 0; i < cut.count; i++) {
    const slice s = slice_at(&b, &cut, i);
    for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) run_panel(&b, &s, panel);
  }
}

static void run_vector(const gemm_block *b, const slicing *cut, int64_t column) {
  const weight_layout *w = b->layout;
  const int64_t panel = column / w->width, width = weights_panel_width(w, panel);
  const float *weights = b->matrix + weights_panel_offset(w, panel) + column % w->width;
  float sums[GEMM_MAX_WIDTH], part[GEMM_MAX_WIDTH];
  memcpy(sums, b->bias + column, (size_t)w->lanes * sizeof(float));
  for (int64_t i = 0; i < cut->count; i++) {
    const slice s = slice_at(b, cut, i);
    memset(part, 0, sizeof part);
    w->kernels->gemv_vector(b->a[0] + b->a_offset + s.start, s.depth, weights + s.start * width,
                            width, i > 0 ? part : sums);
    if (i > 0) w->kernels->add_row(part, sums, w->lanes);
  }
  /* A tile of no depth stores the sums, with the step's ending. */
  gemm_tile tile = {b->a, .b = weights, .c = b->c + column, .bias = sums,
                    .columns = min_i64(w->lanes, w->columns - column)};
  add_ending(b, column, &tile);
  gemm_run_rows(w, &tile, 1);
  epilogue_finish(b->call, b->row, 1, b->column + column, tile.columns, b->scratch);
}

void gemm_run_vectors(const gemm_block *block, int64_t first, int64_t end) {
  const slicing cut = slicing_of(block);
  for (int64_t v = first; v < end; v++) run_vector(block, &cut, v * block->layout->lanes);
}

product_work gemm_work(const weight_layout *layout, int64_t batches, int64_t rows) {
  const int64_t row_bytes = clamp_i64(layout->depth, 1, GEMM_BLOCK_DEPTH) * (int64_t)sizeof(float);
  const double cycles =
      (double)(layout->depth + 8) * (double)layout->width / (double)(2 * layout->lanes);
  const bool is_near = weights_size(layout) * (int64_t)sizeof(float) <= cpu_cache_bytes();
  const double panel_cycles = (is_near ? NEAR_PANEL_ROWS : FAR_PANEL_ROWS) * cycles;
  return (product_work){batches,
                        rows,
                        layout->panels,
                        min_i64(BLOCK_ROWS, cpu_cache_bytes() / 8 * BLOCK_EIGHTHS / row_bytes),
                        cycles,
                        .row_cycles = panel_cycles / (double)layout->width,
                        .panel_cycles = panel_cycles,
                        .fine_panels = rows == 1 ? GEMV_STREAMS : 1};
}

bool gemm_share_vectors(const step_call *call, const weight_layout *layout, product_work *work) {
  const int64_t panels = work->panels;
  if (work->batches * work->rows > 1 || panels == 1 || panels >= call->max_threads ||
      cpu_task_count(call, panels * layout->width,
                     (work->cycles + work->panel_cycles) / (double)layout->width) <= panels) {
    return false;
  }
  const double share = (double)layout->lanes / (double)layout->width;
  *work =
      (product_work){1, 1, layout->padded_columns / layout->lanes, .cycles = work->cycles * share,
                     .panel_cycles = work->panel_cycles * share};
  return true;
}
