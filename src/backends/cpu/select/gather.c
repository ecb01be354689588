/* gather, gatherElements and gatherND. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/common/half_fit.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/select/indexer.h"
#include "backends/narrow_weights.h"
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

/* The step's `compiled`. A float32 table that fits 16 bits is held so, and is then no input. */
typedef struct {
  index_guard guard;
  half_format format;
  const value *source;
  tensor table; /* with the source's type and shape */
  const void *halves;
} gather_step;

typedef struct {
  indexer x;
  direct_function *direct;
} gathering;

static void gather_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  gathering *g = context;
  if (g->direct && g->direct(&g->x, tile, rows, columns)) return;
  int64_t offsets[INDEXER_TILE];
  indexer_locate(&g->x, tile, rows, columns, offsets);
  const cpu_kernels *kernels = cpu_kernels_of(g->x.call->step->device);
  const gather_step *c = g->x.call->step->compiled;
  char *items = tile[INDEXER_ITEMS].data;
  if (!c->halves) {
    kernels->copy->gather(items, tile[INDEXER_TABLE].data, offsets, rows * columns,
                          g->x.item_bytes);
    return;
  }
  for (int64_t i = 0; i < rows * columns; i++, items += g->x.item_bytes) {
    kernels->halves->widen((const char *)c->halves + offsets[i] / 2,
                           g->x.item_bytes / (int64_t)sizeof(float), c->format, (float *)items);
  }
}

static weft_status run(step_call *call) {
  const gather_step *c = call->step->compiled;
  tensor table = c->halves ? c->table : call->inputs[0];
  if (c->halves) table.data = (void *)c->halves;
  if (tensor_count(&table) == 0) {
    return error_set(WEFT_TYPE_ERROR, "cannot gather from an empty input");
  }
  gathering g;
  indexer_init(&g.x, call, &table, &call->outputs[0]);
  tiling tiles;
  indexer_tiling(&g.x, g.x.operands, &tiles);
  g.direct = c->halves ? NULL : direct_function_of(&g.x);
  const int64_t tasks =
      cpu_task_count(call, tensor_count(g.x.operands), 2 + (double)g.x.item_bytes / 4);
  tiling_run(&tiles, call->threads, tasks, gather_tile, &g);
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

/* Elements that are narrowed at a time. Their pages are resident only meanwhile. */
enum { PART_SIZE = 1 << 18 };

/* Shorter rows are copied faster than they are widened. */
enum { LEAST_WIDENED_ROW = 32 };

static void narrow_part(const void *context, int64_t part, void *packed) {
  const step *s = context;
  const gather_step *c = s->compiled;
  const int64_t first = part * PART_SIZE,
                count = min_i64(PART_SIZE, tensor_count(&c->table) - first);
  const char *from = (const char *)c->source->data + first * sizeof(float);
  cpu_kernels_of(s->device)->halves->narrow(from, count, c->format, (uint16_t *)packed + first);
  value_evict(c->source, from, (size_t)count * sizeof(float));
}

/* Only in place of the copy that a mapped table would get. Any other is read where it lies. */
static void try_narrow_table(lowering *l, step *s) {
  const value *v = s->node->inputs.items[0];
  if (!l->copies_weights || !v->storage || !v->storage->file.data || v->type != WEFT_FLOAT32 ||
      s->node->op != OP_GATHER || ((const axis_options *)s->node->options)->axis != 0) {
    return;
  }
  gather_step *c = s->compiled;
  c->source = v;
  c->table = value_tensor(v);
  const int64_t count = tensor_count(&c->table), length = tensor_span(&c->table, 1, v->rank);
  if (count < LEAST_LARGE_ELEMENTS || length < LEAST_WIDENED_ROW) return;
  c->format = half_format_of(l, &(constant_rows){v, 0, v->shape[0], length, length});
  if (c->format == NO_HALF) return;
  s->inputs[0] = (view){0};
  cpu_request_weights(l, &(weight_request){(size_t)count * sizeof(uint16_t),
                                           ceil_div(count, PART_SIZE),
                                           narrow_part,
                                           s,
                                           &c->halves,
                                           "halves",
                                           {v}});
}

bool cpu_lower_gather(lowering *l, const node *n) {
  if (n->op != OP_GATHER && n->op != OP_GATHER_ELEMENTS && n->op != OP_GATHER_ND) return false;
  if (!has_items_of_whole_bytes(n)) return false;
  step *s = indexer_add_step(l, &gather_kind, n, sizeof(gather_step));
  if (s) try_narrow_table(l, s);
  return true;
}
