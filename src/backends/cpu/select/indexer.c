#include "backends/cpu/select/indexer.h"

#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "reference/access.h"

/* Large items make small tiles, so that threads can share a few of them. */
enum { TILE_BYTES = 16384 };

static bool takes_tuples(op_id op) {
  return op == OP_GATHER_ND || op == OP_SCATTER_ND;
}

static bool takes_elements(op_id op) {
  return op == OP_GATHER_ELEMENTS || op == OP_SCATTER_ELEMENTS;
}

/* The first axis of the table that the indices run along. */
static int first_axis(const node *n) {
  if (n->op == OP_SCATTER_ND) return 0;
  if (n->op == OP_GATHER_ND) return (int)((const gather_nd_options *)n->options)->batch_dimensions;
  if (n->op == OP_SCATTER_ELEMENTS) return (int)((const scatter_options *)n->options)->axis;
  return (int)((const axis_options *)n->options)->axis;
}

/* Whether the step for `n` would see every index that the check before it refuses. A step with an
 * empty result does not run. */
static bool can_take_check(const lowering *l, const node *n) {
  const value *table = n->inputs.items[0], *indices = n->inputs.items[1];
  const node *check = value_made_by(indices, OP_CHECK);
  if (!check || lowering_is_taken(l, check)) return false;
  const element_check *options = check->options;
  const int first = first_axis(n);
  const dim depth = takes_tuples(n->op) ? indices->shape[indices->rank - 1] : 1;
  if (options->need != NEEDS_INDEX || options->sizes.count != depth) return false;
  for (int axis = 0; axis < table->rank; axis++) {
    if (axis >= first && axis < first + depth) {
      if (options->sizes.items[axis - first] != table->shape[axis]) return false;
    } else if (!takes_elements(n->op) && dim_low(l->graph->dims, table->shape[axis]) < 1) {
      return false;
    }
  }
  return true;
}

step *indexer_add_step(lowering *l, const step_kind *kind, const node *n) {
  step *s = lowering_add_dense_step(l, kind, n, sizeof(bool));
  if (!s) return NULL;
  const value *indices = n->inputs.items[1];
  const bool checks = *(bool *)s->compiled = can_take_check(l, n);
  if (checks) indices = indices->producer->inputs.items[0];
  s->inputs[1] = (takes_elements(n->op) ? view_strided : view_dense)(l->graph, indices);
  return s;
}

/* Where all the elements of a row have one index, as after an expand, the row is one item. */
static void join_rows(indexer *x) {
  tensors_coalesce(x->operands, INDEXER_OPERANDS);
  const int last = x->operands[0].rank - 1;
  if (x->operands[INDEXER_INDICES].strides[last] != 0 ||
      x->operands[INDEXER_TABLE].strides[last] != x->item_bytes) {
    return;
  }
  x->item_bytes *= x->operands[0].shape[last];
  for (int i = 0; i < INDEXER_OPERANDS; i++) x->operands[i].shape[last] = 1;
  tensors_coalesce(x->operands, INDEXER_OPERANDS);
}

void indexer_init(indexer *x, const step_call *call, const tensor *table, const tensor *items) {
  const op_id op = call->step->node->op;
  const int first = first_axis(call->step->node), size = item_size(table);
  tensor indices = call->inputs[1];
  x->call = call;
  x->depth = takes_tuples(op) ? (int)indices.shape[indices.rank - 1] : 1;
  x->sizes = table->shape + first;
  x->item_bytes =
      size * (takes_elements(op) ? 1 : tensor_span(table, first + x->depth, table->rank));
  atomic_init(&x->clamped, false);
  for (int i = 0; i < x->depth; i++)
    x->strides[i] = tensor_span(table, first + i + 1, table->rank) * size;
  if (!takes_elements(op)) {
    const int64_t blocks = tensor_span(table, 0, first);
    const int64_t count = (int64_t)tensor_bytes(items) / x->item_bytes / blocks;
    indices = (tensor){indices.type,
                       2,
                       {blocks, count},
                       {takes_tuples(op) ? count * x->depth : 0, x->depth},
                       indices.data};
  }
  tensor *results = &x->operands[INDEXER_ITEMS], *origins = &x->operands[INDEXER_TABLE];
  *results = tensor_dense(WEFT_UINT8, indices.rank, indices.shape, items->data);
  *origins = tensor_dense(WEFT_UINT8, indices.rank, indices.shape, table->data);
  for (int axis = 0; axis < indices.rank; axis++) {
    results->strides[axis] *= x->item_bytes;
    origins->strides[axis] =
        takes_elements(op) && axis != first ? tensor_span(table, axis + 1, table->rank) * size : 0;
  }
  if (!takes_elements(op)) origins->strides[0] = tensor_span(table, first, table->rank) * size;
  x->operands[INDEXER_INDICES] = indices;
  join_rows(x);
}

void indexer_tiling(const indexer *x, const tensor *operands, tiling *out_tiling) {
  const int64_t most = clamp_i64(TILE_BYTES / x->item_bytes, 1, INDEXER_TILE);
  tiling_init(out_tiling, operands, INDEXER_OPERANDS, operands[0].rank - 2, most, most);
}

/* An unsigned index that is too large for int64 stays too large. */
static inline int64_t index_at(data_type type, const char *indices, int64_t at) {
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

/* Some items of a tile, and the distances from each to the next. */
typedef struct {
  const char *indices;
  int64_t *offsets;
  int64_t count, start, index_step, table_step, offset_step;
} item_line;

static inline __attribute__((always_inline)) void locate_line(indexer *x, data_type type,
                                                              item_line line, int depth) {
  for (int64_t i = 0; i < line.count; i++) {
    int64_t offset = line.start + i * line.table_step;
    for (int k = 0; k < depth; k++) {
      const int64_t size = x->sizes[k];
      int64_t index = index_at(type, line.indices, i * line.index_step + k);
      index += index >> 63 & size;
      if (__builtin_expect((uint64_t)index >= (uint64_t)size, 0)) {
        index = index < 0 ? 0 : size - 1;
        atomic_store_explicit(&x->clamped, true, memory_order_relaxed);
      }
      offset += index * x->strides[k];
    }
    line.offsets[i * line.offset_step] = offset;
  }
}

void indexer_locate(indexer *x, const raw_plane *tile, int64_t rows, int64_t columns,
                    int64_t *out_offsets) {
  const data_type type = x->operands[INDEXER_INDICES].type;
  const int size = type_bits(type) / 8;
  const raw_plane indices = tile[INDEXER_INDICES], table = tile[INDEXER_TABLE];
  item_line line = {indices.data,          out_offsets,         columns, 0,
                    indices.column_stride, table.column_stride, 1};
  item_line across = {indices.data,       out_offsets,      rows,   0,
                      indices.row_stride, table.row_stride, columns};
  if (rows > columns) {
    const item_line longer = across;
    across = line;
    line = longer;
  }
  for (int64_t i = 0; i < across.count; i++) {
    line.indices = across.indices + i * across.index_step * size;
    line.offsets = across.offsets + i * across.offset_step;
    line.start = i * across.table_step;
    if (type != WEFT_INT64) {
      locate_line(x, type, line, x->depth);
    } else if (x->depth == 1) {
      locate_line(x, WEFT_INT64, line, 1);
    } else if (x->depth == 2) {
      locate_line(x, WEFT_INT64, line, 2);
    } else {
      locate_line(x, WEFT_INT64, line, x->depth);
    }
  }
}

weft_status indexer_finish(const indexer *x) {
  const tensor *indices = &x->call->inputs[1];
  if (!x->clamped || !*(const bool *)x->call->step->compiled) return WEFT_OK;
  for (int64_t i = 0, count = tensor_count(indices); i < count; i++) {
    const char *at = (const char *)indices->data +
                     tensor_offset(indices, 0, indices->rank, i) * item_size(indices);
    const int64_t index = index_at(indices->type, at, 0), size = x->sizes[i % x->depth];
    if (index < -size || index >= size) {
      return check_failure(NEEDS_INDEX, element_number(indices->type, at, 0), size);
    }
  }
  return WEFT_OK;
}
