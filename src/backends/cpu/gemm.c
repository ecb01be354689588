#include "backends/cpu/gemm.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/cpu.h"
#include "backends/cpu/prefetch.h"

/* A block of A this large stays in the second-level cache while the panels pass. Shorter runs of
 * depth, which would keep a panel in the first level, measured slower. */
enum { BLOCK_ROWS = 256, BLOCK_FLOATS = 160 * 1024 };

/* From this depth on, a panel does not stay in the first-level cache. */
enum { LEAST_DEEP_PANEL = 112 };

/* A tile fetches the rows after its own, and this many floats further for each of them. */
enum { COLD_LEAD = 64 };

/* An epilogue's program runs after this many rows, while they are in the first-level cache. */
enum { PROGRAM_ROWS = 48 };

/* A block of fewer rows does not hide the time that its weights take to arrive. */
enum { LEAST_ROWS = 24 };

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
  bool deep = kernels->deep_tiles[vectors] && tile->prefetch_step <= CACHE_LINE / 2 &&
              tile->segments * tile->depth >= LEAST_DEEP_PANEL;
  if (whole > 0) {
    run_tiles(deep ? kernels->deep_tiles[vectors] : kernels->tiles[vectors][most], tile, whole,
              most);
  }
  for (int height; rest > 0; rest -= height) {
    height = rest <= most ? rest : (rest + 1) / 2;
    run_tiles(kernels->tiles[vectors][height], tile, 1, height);
  }
}

/* A stretch of the depth: whole segments, or a part of one. */
typedef struct {
  int64_t segment, segments, offset, depth;
  int64_t start, end;
} stretch;

static void run_panel(const gemm_block *b, const stretch *s, int64_t panel) {
  const weight_layout *w = b->layout;
  int64_t column = panel * w->width, width = weights_panel_width(w, panel);
  gemm_tile tile = {.a = b->a + s->segment * b->rows,
                    .a_pitch = b->rows,
                    .a_offset = b->a_offset + s->offset,
                    .segments = s->segments,
                    .depth = s->depth,
                    .b = b->matrix + weights_panel_offset(w, panel) + s->start * width,
                    .c = b->c + column,
                    .c_stride = b->c_stride,
                    .columns = min_i64(width, w->columns - column),
                    .accumulate = b->accumulate || s->start > 0,
                    .bias = b->matrix + weights_bias_offset(w) + column,
                    .low = -INFINITY,
                    .high = INFINITY};

  /* While this panel's tiles run, they fetch the next one between them. What follows a model's
   * matrix in memory is the next step's. */
  bool wraps = panel + 1 == b->end_panel && s->end < w->depth;
  tile.prefetch =
      (const char *)(wraps ? b->matrix + weights_panel_offset(w, b->first_panel) + s->end * w->width
                           : tile.b + width * w->depth);
  tile.prefetch_step = gemm_prefetch_step(w, width, b->rows);
  /* But the first panel is the one that waits for A, so each of its tiles fetches later rows. */
  if (b->a_is_cold && panel == b->first_panel && s->depth == w->depth && b->rows > 2 * width) {
    int64_t height = gemm_tile_height(w, width);
    tile.prefetch = (const char *)(b->a[0] + height * (w->depth + COLD_LEAD));
    tile.prefetch_step = height * (int64_t)sizeof(float);
  }

  const epilogue *e = b->call && s->end == w->depth ? b->call->step->compiled : NULL;
  if (e) {
    plane residual = epilogue_residual(b->call);
    if (residual.data) tile.residual = plane_at(residual, b->row, b->column + column).data;
    tile.residual_stride = residual.row_stride;
    tile.low = e->low;
    tile.high = e->high;
  }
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

/* A single row reads several panels at once. Gives the first panel that it has left undone. */
static int64_t run_one_row(const gemm_block *b) {
  const weight_layout *w = b->layout;
  int64_t end = min_i64(b->end_panel, w->columns / w->width), count = end - b->first_panel;
  if (w->width != w->kernels->vectors * w->lanes || count < 2) return b->first_panel;
  /* The sums would be made over a residual that is still to be added. */
  if (b->call && epilogue_residual(b->call).data == b->call->outputs[0].data) return b->first_panel;
  size_t first = b->first_panel * w->width, columns = count * w->width;
  if (!b->accumulate) {
    memcpy(b->c + first, b->matrix + weights_bias_offset(w) + first, columns * sizeof(float));
  }
  for (int64_t panel = b->first_panel; panel < end; panel += GEMV_STREAMS) {
    w->kernels->gemv(b->a[0] + b->a_offset, w->depth, b->matrix + weights_panel_offset(w, panel),
                     weights_panel_offset(w, 1), (int)min_i64(GEMV_STREAMS, end - panel),
                     b->c + panel * w->width, w->width);
  }
  if (!b->call) return end;
  /* A pass of no depth applies the epilogue. */
  for (int64_t panel = b->first_panel; panel < end; panel++) {
    run_panel(b, &(stretch){.start = w->depth, .end = w->depth}, panel);
  }
  return end;
}

void gemm_run_block(const gemm_block *block) {
  gemm_block b = *block;
  int64_t depth = b.layout->depth, length = depth / b.segments;
  if (b.rows == 1 && b.segments == 1) b.first_panel = run_one_row(&b);

  int64_t pieces = max_i64(ceil_div(length, GEMM_BLOCK_DEPTH), 1), piece = ceil_div(length, pieces);
  int64_t together =
      pieces > 1 ? 1 : ceil_div(b.segments, max_i64(ceil_div(depth, GEMM_BLOCK_DEPTH), 1));
  for (int64_t segment = 0; segment < b.segments; segment += together) {
    for (int64_t i = 0; i < pieces; i++) {
      stretch s = {segment, min_i64(together, b.segments - segment), i * piece,
                   min_i64(piece, length - i * piece), segment * length + i * piece};
      s.end = s.start + s.segments * s.depth;
      for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) run_panel(&b, &s, panel);
    }
  }
}

gemm_split gemm_split_of(const step_call *call, const weight_layout *layout, int64_t batches,
                         int64_t rows) {
  int64_t threads = call->max_threads, panels = layout->panels;
  int64_t depth = clamp_i64(layout->depth, 1, GEMM_BLOCK_DEPTH);
  int64_t row_blocks = ceil_div(rows, min_i64(BLOCK_ROWS, BLOCK_FLOATS / depth));
  /* Few rows are bound by reading the weights, which costs as much as about 4 rows do. */
  double cycles = (double)(rows + 4) * (double)(layout->depth + 8) * (double)layout->width /
                  (double)(2 * layout->lanes);
  int64_t wanted = cpu_task_count(call, batches * panels * rows, cycles / (double)rows);

  /* Threads divide whichever operand is larger, and both read the other. */
  bool by_rows = rows > layout->columns || (panels % threads != 0 && panels < 4 * threads);
  if (wanted > 1 && by_rows && batches < 4 * threads) {
    row_blocks = max_i64(row_blocks, min_i64(round_up(row_blocks, threads), rows / LEAST_ROWS));
  }
  int64_t column_blocks = min_i64(panels, ceil_div(wanted, batches * row_blocks));
  if (rows == 1) column_blocks = min_i64(column_blocks, max_i64(threads, panels / GEMV_STREAMS));
  if (row_blocks * batches == 1 && column_blocks > threads)
    column_blocks -= column_blocks % threads;
  return gemm_split_into(batches, rows, panels, row_blocks, column_blocks);
}

gemm_origin gemm_split_task(const gemm_split *split, int64_t task, gemm_block *block) {
  int64_t column_block = task % split->column_blocks, rest = task / split->column_blocks;
  int64_t row_block = rest % split->row_blocks;
  int64_t row = cpu_task_start(split->rows, split->row_blocks, row_block);
  block->rows = cpu_task_start(split->rows, split->row_blocks, row_block + 1) - row;
  block->first_panel = cpu_task_start(split->panels, split->column_blocks, column_block);
  block->end_panel = cpu_task_start(split->panels, split->column_blocks, column_block + 1);
  return (gemm_origin){rest / split->row_blocks, row};
}
