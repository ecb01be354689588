/* gather, gatherElements and gatherND. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/select/indexer.h"

/* A tile of small items with one index each, in one pass. It gives up, with false, at an index that
 * is negative or too large. */
typedef bool direct_function(const indexer *x, const raw_plane *tile, int64_t rows,
                             int64_t columns);

#define DEFINE_DIRECT(index_type, bytes)                                                           \
  static bool direct_##index_type##_##bytes(const indexer *x, const raw_plane *tile, int64_t rows, \
                                            int64_t columns) {                                     \
    const raw_plane table = tile[INDEXER_TABLE], indices = tile[INDEXER_INDICES];                  \
    const int64_t size = x->sizes[0], stride = x->strides[0];                                      \
    char *to = tile[INDEXER_ITEMS].data;                                                           \
    for (int64_t row = 0; row < rows; row++, to += columns * (bytes)) {                            \
      const char *line = indices.data + row * indices.row_stride * (int)sizeof(index_type);        \
      const char *from = table.data + row * table.row_stride;                                      \
      for (int64_t i = 0, origin = 0; i < columns; i++, origin += table.column_stride) {           \
        index_type index;                                                                          \
        memcpy(&index, line + i * (int)sizeof index, sizeof index);                                \
        if ((uint64_t)index >= (uint64_t)size) return false;                                       \
        memcpy(to + i * (bytes), from + origin + index * stride, bytes);                           \
      }                                                                                            \
    }                                                                                              \
    return true;                                                                                   \
  }
#define ITEM_SIZES(X, index_type) \
  X(index_type, 1) X(index_type, 2) X(index_type, 4) X(index_type, 8)
#define DIRECT_ENTRY(index_type, bytes) [bytes] = direct_##index_type##_##bytes,
ITEM_SIZES(DEFINE_DIRECT, int32_t)
ITEM_SIZES(DEFINE_DIRECT, int64_t)

static direct_function *direct_function_of(const indexer *x) {
  static direct_function *const functions[][9] = {{ITEM_SIZES(DIRECT_ENTRY, int32_t)},
                                                  {ITEM_SIZES(DIRECT_ENTRY, int64_t)}};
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

bool cpu_lower_gather(lowering *l, const node *n) {
  if (n->op != OP_GATHER && n->op != OP_GATHER_ELEMENTS && n->op != OP_GATHER_ND) return false;
  if (type_bits(n->outputs.items[0]->type) < 8) return false;
  indexer_add_step(l, &gather_kind, n);
  return true;
}
