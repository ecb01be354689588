/* Cutting a product into blocks, each a task: some rows against some panels of weights.
 *
 * No sum is ever cut, so the result does not depend on the split. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_SPLIT_H
#define WEFT_BACKENDS_CPU_PRODUCT_SPLIT_H

#include "backends/cpu/parallel/tasks.h"

/* `batches` products of one shape. What a row and a panel are is up to the method: a row may be a
 * pixel, a Winograd tile or a line of an image. Costs are rough, and in cycles. */
typedef struct {
  int64_t batches, rows, panels;
  int64_t most_rows;   /* that a block's cache holds; 0 for any number */
  double cycles;       /* for one row against one panel */
  double row_cycles;   /* to fetch or prepare a row, which each block that has it does */
  double panel_cycles; /* likewise for a panel */
  /* The fewest rows, and panels, that a block can have at no extra cost; 0 if cutting always costs.
   * Blocks that small give each thread several, so one that is done early can take over another's.
   */
  int64_t fine_rows, fine_panels;
  int64_t least_rows; /* fewer take as long as these, since they cannot hide the wait for a panel */
} product_work;

typedef struct {
  int64_t batches, rows, panels;
  int64_t row_blocks, column_blocks, tasks;
  int64_t most_rows; /* in a block */
} product_split;

typedef struct {
  int64_t batch, row, rows, first_panel, end_panel;
  int thread;
} product_block;

product_split product_split_of(const step_call *call, const product_work *work);
product_block product_block_of(const product_split *split, int64_t task, int thread);

#endif
