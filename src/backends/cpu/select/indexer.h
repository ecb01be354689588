/* What the gathers and scatters share: finding, a tile at a time, the items of a table that indices
 * stand for. An item is a run of consecutive elements. */
#ifndef WEFT_BACKENDS_CPU_SELECT_INDEXER_H
#define WEFT_BACKENDS_CPU_SELECT_INDEXER_H

#include <stdatomic.h>
#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/parallel/tiling.h"

enum { INDEXER_TILE = 1024 }; /* the most items in a tile */

/* The operands have a place for each item: where it lies among the dense results or updates, where
 * it would lie in the table if its indices were 0, and its first index. The first two count bytes.
 */
enum { INDEXER_ITEMS, INDEXER_TABLE, INDEXER_INDICES, INDEXER_OPERANDS };

typedef struct {
  const step_call *call;
  tensor operands[INDEXER_OPERANDS];
  int64_t item_bytes;
  int depth;                 /* how many consecutive indices an item has */
  const int64_t *sizes;      /* of the axes that those run along */
  int64_t strides[MAX_RANK]; /* likewise, in bytes */
  atomic_bool clamped;       /* an index was out of range */
} indexer;

/* An unsigned index that is too large for int64 stays too large. */
static inline int64_t indexer_index_at(data_type type, const char *indices, int64_t at) {
  if (type == WEFT_INT64) {
    int64_t index;
    memcpy(&index, indices + at * 8, sizeof index);
    return index;
  }
  if (type == WEFT_INT32) {
    int32_t index;
    memcpy(&index, indices + at * 4, sizeof index);
    return index;
  }
  const int64_t index = element_int(type, indices + at * (type_bits(type) / 8), 0);
  return type == WEFT_UINT64 && index < 0 ? INT64_MAX : index;
}

/* A step's `compiled` begins with this: the check that it has taken over, if any. */
typedef struct {
  bool is_guarded, refuses_negatives;
} index_guard;

/* Adds the step for `n`. It also does the work of a check node that guards the indices. */
step *indexer_add_step(lowering *l, const step_kind *kind, const node *n, size_t compiled_bytes);

/* `table` and `items` are dense and not empty. */
void indexer_init(indexer *x, const step_call *call, const tensor *table, const tensor *items);

/* Tiles of `operands`, which are the indexer's or a part of them, in row-major order. */
void indexer_tiling(const indexer *x, const tensor *operands, tiling *out_tiling);

/* Stores, in row-major order, how many bytes each item of a tile is from the tile's table. */
void indexer_locate(indexer *x, const raw_plane *tile, int64_t rows, int64_t columns,
                    int64_t *out_offsets);

/* After all tiles: the error for the first index that is out of range, if they are guarded. */
weft_status indexer_finish(const indexer *x);

/* The same error, before any tile. */
weft_status indexer_check(indexer *x);

#endif
