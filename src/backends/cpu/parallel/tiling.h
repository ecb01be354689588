/* Walks strided tensors of one shape together, in two-dimensional tiles. */
#ifndef WEFT_BACKENDS_CPU_PARALLEL_TILING_H
#define WEFT_BACKENDS_CPU_PARALLEL_TILING_H

#include "backends/cpu/kernels/copy.h"
#include "base/thread_pool.h"
#include "graph/tensor.h"

enum { TILING_OPERANDS = 9 };

typedef struct {
  int operand_count, rank;
  int64_t rows, columns, tile_rows, tile_columns;
  raw_plane origins[TILING_OPERANDS];
  /* The grid of tiles, whose last two axes follow the rows and the columns. Steps are in bytes. */
  int64_t shape[MAX_RANK + 1], steps[MAX_RANK + 1][TILING_OPERANDS];
} tiling;

/* The operands are not empty, and have elements of whole bytes. Columns lie along their last axis
 * and rows along `row_axis`, which is -1 if there is no other. A tile has at most `most_items`
 * elements and `most_columns` columns. */
void tiling_init(tiling *t, const tensor *operands, int count, int row_axis, int64_t most_items,
                 int64_t most_columns);

typedef void tile_function(void *context, const raw_plane *operands, int64_t rows, int64_t columns);

/* Calls `function` on share `task` of `tasks` of the tiles. */
void tiling_visit(const tiling *t, int64_t task, int64_t tasks, tile_function *function,
                  void *context);

/* The same for all the shares, on `threads`. */
void tiling_run(const tiling *t, const team *threads, int64_t tasks, tile_function *function,
                void *context);

static inline int item_size(const tensor *t) {
  return type_bits(t->type) / 8;
}

#endif
