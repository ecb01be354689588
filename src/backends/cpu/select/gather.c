/* gather, gatherElements and gatherND. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/select/indexer.h"
#include "graph/ops/movement.h"

/* A tile of small items with one index each, in one pass. It gives up, with false, at an index that
 * is out of range. */
typedef bool direct_function(const indexer *x, const raw_plane *tile, int64_t rows,
                             int64_t columns);

typedef struct {
  int index_bytes, item_bytes;
  bool wraps; /* it takes negative indices too, which is slower */
} direct_form;

static inline __attribute__((always_inline)) bool gather_directly(const indexer *x,
                                                                  const raw_plane *tile,
                                                                  int64_t rows, int64_t columns,
                                                                  direct_form f) {
  const raw_plane table = tile[INDEXER_TABLE], indices = tile[INDEXER_INDICES];
  const int64_t size = x->sizes[0], stride = x->strides[0];
  char *to = tile[INDEXER_ITEMS].data;
  for (int64_t row = 0; row < rows; row++, to += columns * f.item_bytes) {
    const char *line = indices.data + row * indices.row_stride * f.index_bytes;
    int64_t origin = row * table.row_stride;
    for (int64_t i = 0; i < columns; i++, origin += table.column_stride) {
      int64_t index = indexer_index_at(f.index_bytes == 8 ? WEFT_INT64 : WEFT_INT32, line, i);
      if (f.wraps) index += index >> 63 & size;
      if ((uint64_t)index >= (uint64_t)size) return false;
      memcpy(to + i * f.item_bytes, table.data + origin + index * stride, (size_t)f.item_bytes);
    }
  }
  return true;
}

#define DEFINE_DIRECT(index_type, bytes)                                                           \
  static bool direct_##index_type##_##bytes(const indexer *x, const raw_plane *tile, int64_t rows, \
                                            int64_t columns) {                                     \
    return gather_directly(x, tile, rows, columns,                                                 \
                           (direct_form){sizeof(index_type), bytes, false}) ||                     \
           gather_directly(x, tile, rows, columns,                                                 \
                           (direct_form){sizeof(index_type), bytes, true});                        \
  }
#define DIRECT_FORMS(X) X(int32_t, 4) X(int64_t, 1) X(int64_t, 2) X(int64_t, 4) X(int64_t, 8)
#define DIRECT_ENTRY(index_type, bytes) \
  [sizeof(index_type) == 8][bytes] = direct_##index_type##_##bytes,
DIRECT_FORMS(DEFINE_DIRECT)

static direct_function *direct_function_of(const indexer *x) {
  static direct_function *const functions[][9] = {DIRECT_FORMS(DIRECT_ENTRY)};
  const tensor *indices = &x->operands[INDEXER_INDICES];
  const bool is_wide = indices->type == WEFT_INT64;
  if (x->depth != 1 || x->item_bytes > 8 || indices->strides[indices->rank - 1] != 1) return NULL;
  return is_wide || indices->type == WEFT_INT32 ? functions[is_wide][x->item_bytes] : NULL;
}

typedef struct {
  indexer x;
  direct_function *direct;
  tiling tiles;
  int64_t tasks;
} gathering;

static void gather_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  gathering *g = context;
  if (g->direct && g->direct(&g->x, tile, rows, columns)) return;
  int64_t offsets[INDEXER_TILE];
  indexer_locate(&g->x, tile, rows, columns, offsets);
  cpu_kernels_of(g->x.call->step->device)
      ->copy->gather(tile[INDEXER_ITEMS].data, tile[INDEXER_TABLE].data, offsets, rows * columns,
                     g->x.item_bytes);
}

static void gather_task(void *context, int64_t task, int thread) {
  (void)thread;
  gathering *g = context;
  tiling_visit(&g->tiles, task, g->tasks, gather_tile, g);
}

static weft_status run(step_call *call) {
  if (tensor_count(&call->inputs[0]) == 0) {
    return error_set(WEFT_TYPE_ERROR, "cannot gather from an empty input");
  }
  gathering g;
  indexer_init(&g.x, call, &call->inputs[0], &call->outputs[0]);
  indexer_tiling(&g.x, g.x.operands, &g.tiles);
  g.direct = direct_function_of(&g.x);
  g.tasks = cpu_task_count(call, tensor_count(g.x.operands), 2 + (double)g.x.item_bytes / 4);
  team_run(call->threads, g.tasks, gather_task, &g);
  return indexer_finish(&g.x);
}

static const step_kind gather_kind = {.name = "gather", .run = run};

/* Two 4-bit elements share a byte, so only whole rows of an even length can be moved. */
static bool has_items_of_whole_bytes(const node *n) {
  const value *table = n->inputs.items[0];
  if (type_bits(table->type) >= 8) return true;
  const dim row = table->shape[table->rank - 1];
  return n->op == OP_GATHER && ((const axis_options *)n->options)->axis < table->rank - 1 &&
         dim_is_static(row) && row % 2 == 0;
}

bool cpu_lower_gather(lowering *l, const node *n) {
  if (n->op != OP_GATHER && n->op != OP_GATHER_ELEMENTS && n->op != OP_GATHER_ND) return false;
  if (!has_items_of_whole_bytes(n)) return false;
  indexer_add_step(l, &gather_kind, n);
  return true;
}
