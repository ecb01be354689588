#include "backends/cpu/product/split.h"

#include <math.h>

typedef struct {
  int64_t rows, columns;
} block_counts;

static double block_cycles(const product_work *w, double rows, double panels) {
  return panels * (fmax(rows, (double)w->least_rows) * w->cycles + w->panel_cycles) +
         rows * w->row_cycles;
}

/* The time of the thread that has the most blocks, one of which is of the largest size. */
static double cycles_on(const product_work *w, block_counts n, int64_t threads) {
  const int64_t turns = ceil_div(w->batches * n.rows * n.columns, threads);
  const double usual =
      block_cycles(w, (double)w->rows / (double)n.rows, (double)w->panels / (double)n.columns);
  const double largest =
      block_cycles(w, (double)ceil_div(w->rows, n.rows), (double)ceil_div(w->panels, n.columns));
  return (double)(turns - 1) * usual + largest;
}

/* Tries each number of column blocks, with as many row blocks as leave no thread idle. */
static block_counts quickest_counts(const product_work *w, int64_t least_row_blocks,
                                    int64_t threads) {
  block_counts best = {least_row_blocks, 1};
  double least_cycles = cycles_on(w, best, threads);
  for (int64_t columns = 1; columns <= min_i64(w->panels, threads); columns++) {
    const int64_t others = w->batches * columns;
    const block_counts n = {min_i64(round_up(others * least_row_blocks, threads) / others, w->rows),
                            columns};
    const double cycles = cycles_on(w, n, threads);
    if (cycles >= least_cycles) continue;
    best = n;
    least_cycles = cycles;
  }
  return best;
}

/* Cuts each of `count` blocks into up to `most` equal ones, so each thread keeps its share. */
static int64_t refined(int64_t count, int64_t items, int64_t fine, int64_t most) {
  return fine > 0 ? count * max_i64(min_i64(items / fine / count, most), 1) : count;
}

/* How many times too long a block is to wait for after a stop. */
static int64_t excess(const product_work *w, block_counts n, double longest) {
  const double cycles =
      block_cycles(w, (double)ceil_div(w->rows, n.rows), (double)ceil_div(w->panels, n.columns));
  return (int64_t)fmin(ceil(cycles / longest), 1 << 20);
}

/* Cuts the columns first or the rows first, whichever adds less work. */
static block_counts shortened(const product_work *w, block_counts n, double longest) {
  const int64_t parts = excess(w, n, longest);
  if (parts <= 1) return n;
  block_counts a = {n.rows, min_i64(n.columns * parts, w->panels)};
  block_counts b = {min_i64(n.rows * parts, w->rows), n.columns};
  a.rows = min_i64(a.rows * excess(w, a, 2 * longest), w->rows);
  b.columns = min_i64(b.columns * excess(w, b, 2 * longest), w->panels);
  return cycles_on(w, a, 1) <= cycles_on(w, b, 1) ? a : b;
}

product_split product_split_of(const step_call *call, const product_work *w) {
  const int64_t items = w->batches * w->rows * w->panels;
  if (items == 0) return (product_split){.row_blocks = 1, .column_blocks = 1};
  const int64_t wanted = cpu_task_count(call, items, w->cycles + w->panel_cycles / (double)w->rows);
  block_counts n = {w->most_rows ? ceil_div(w->rows, w->most_rows) : 1, 1};
  if (wanted > 1) {
    n = quickest_counts(w, n.rows, min_i64(wanted, call->max_threads));
    n.columns = refined(n.columns, w->panels, w->fine_panels,
                        ceil_div(wanted, w->batches * n.rows * n.columns));
    /* Blocks of one panel and of two would be too unequal to share out well. */
    if (w->fine_panels == 1 && w->panels < 2 * n.columns) n.columns = w->panels;
    n.rows = refined(n.rows, w->rows, w->fine_rows, wanted / (w->batches * n.rows * n.columns));
  }
  n = shortened(w, n, cpu_longest_cycles(call));
  return (product_split){w->batches,
                         w->rows,
                         w->panels,
                         n.rows,
                         n.columns,
                         w->batches * n.rows * n.columns,
                         ceil_div(w->rows, n.rows)};
}

product_block product_block_of(const product_split *split, int64_t task, int thread) {
  const int64_t column_block = task % split->column_blocks, rest = task / split->column_blocks;
  const int64_t row_block = rest % split->row_blocks;
  const int64_t row = cpu_task_start(split->rows, split->row_blocks, row_block);
  return (product_block){rest / split->row_blocks,
                         row,
                         cpu_task_start(split->rows, split->row_blocks, row_block + 1) - row,
                         cpu_task_start(split->panels, split->column_blocks, column_block),
                         cpu_task_start(split->panels, split->column_blocks, column_block + 1),
                         thread};
}
