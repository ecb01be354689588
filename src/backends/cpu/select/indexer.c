#include "backends/cpu/select/indexer.h"

#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"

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
  const bool takes_positions = options->need == NEEDS_POSITION && n->op == OP_SCATTER_ELEMENTS;
  if ((options->need != NEEDS_INDEX && !takes_positions) || options->sizes.count != depth)
    return false;
  for (int axis = 0; axis < table->rank; axis++) {
    if (axis >= first && axis < first + depth) {
      if (options->sizes.items[axis - first] != table->shape[axis]) return false;
    } else if (!takes_elements(n->op) && dim_low(l->graph->dims, table->shape[axis]) < 1) {
      return false;
    }
  }
  return true;
}

static const index_guard *guard_of(const indexer *x) {
  return x->call->step->compiled;
}

step *indexer_add_step(lowering *l, const step_kind *kind, const node *n, size_t compiled_bytes) {
  step *s = lowering_add_dense_step(l, kind, n, compiled_bytes);
  if (!s) return NULL;
  const value *indices = n->inputs.items[1];
  if (can_take_check(l, n)) {
    const element_check *check = indices->producer->options;
    *(index_guard *)s->compiled = (index_guard){true, check->need == NEEDS_POSITION};
    indices = indices->producer->inputs.items[0];
  }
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

/* The bytes from one position to the next along the axis before `axis`. */
static int64_t bytes_from(const tensor *table, int axis) {
  return (int64_t)type_bytes(table->type, tensor_span(table, axis, table->rank));
}

void indexer_init(indexer *x, const step_call *call, const tensor *table, const tensor *items) {
  const op_id op = call->step->node->op;
  const int first = first_axis(call->step->node);
  tensor indices = call->inputs[1];
  x->call = call;
  x->depth = takes_tuples(op) ? (int)indices.shape[indices.rank - 1] : 1;
  x->sizes = table->shape + first;
  x->item_bytes = bytes_from(table, takes_elements(op) ? table->rank : first + x->depth);
  atomic_init(&x->clamped, false);
  for (int i = 0; i < x->depth; i++) x->strides[i] = bytes_from(table, first + i + 1);
  if (!takes_elements(op)) {
    const int64_t blocks = tensor_span(table, 0, first);
    const int64_t count = (int64_t)tensor_bytes(items) / x->item_bytes / blocks;
    const int64_t block_stride = takes_tuples(op) ? count * x->depth : 0;
    indices = (tensor){indices.type, 2, {blocks, count}, {block_stride, x->depth}, indices.data};
  }
  tensor *results = &x->operands[INDEXER_ITEMS], *origins = &x->operands[INDEXER_TABLE];
  *results = tensor_dense(WEFT_UINT8, indices.rank, indices.shape, items->data);
  *origins = tensor_dense(WEFT_UINT8, indices.rank, indices.shape, table->data);
  for (int axis = 0; axis < indices.rank; axis++) {
    results->strides[axis] *= x->item_bytes;
    origins->strides[axis] = takes_elements(op) && axis != first ? bytes_from(table, axis + 1) : 0;
  }
  if (!takes_elements(op)) origins->strides[0] = bytes_from(table, first);
  x->operands[INDEXER_INDICES] = indices;
  join_rows(x);
}

void indexer_tiling(const indexer *x, const tensor *operands, tiling *out_tiling) {
  const int64_t most = clamp_i64(TILE_BYTES / x->item_bytes, 1, INDEXER_TILE);
  tiling_init(out_tiling, operands, INDEXER_OPERANDS, operands[0].rank - 2, most, most);
}

/* Some items of a tile, and the distances from each to the next. */
typedef struct {
  const char *indices;
  int64_t *offsets;
  int64_t count, start, index_step, table_step, offset_step;
} item_line;

/* Adds what index `k` of each item contributes to its offset. The first starts the offset. */
static inline __attribute__((always_inline)) void locate_line(indexer *x, data_type type,
                                                              item_line line, int k) {
  const int64_t size = x->sizes[k], stride = x->strides[k];
  const int64_t wrap = guard_of(x)->refuses_negatives ? 0 : size;
  for (int64_t i = 0; i < line.count; i++, line.offsets += line.offset_step) {
    int64_t index = indexer_index_at(type, line.indices, i * line.index_step + k);
    index += index >> 63 & wrap;
    if (__builtin_expect((uint64_t)index >= (uint64_t)size, 0)) {
      index = index < 0 ? 0 : size - 1;
      x->clamped = true;
    }
    *line.offsets = (k > 0 ? *line.offsets : line.start + i * line.table_step) + index * stride;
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
    if (type == WEFT_INT64) {
      locate_line(x, WEFT_INT64, line, 0);
      for (int k = 1; k < x->depth; k++) locate_line(x, WEFT_INT64, line, k);
    } else {
      for (int k = 0; k < x->depth; k++) locate_line(x, type, line, k);
    }
  }
}

static void look_at_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  int64_t offsets[INDEXER_TILE];
  indexer_locate(context, tile, rows, columns, offsets);
}

weft_status indexer_check(indexer *x) {
  if (!guard_of(x)->is_guarded) return WEFT_OK;
  tiling tiles;
  indexer_tiling(x, x->operands, &tiles);
  tiling_visit(&tiles, 0, 1, look_at_tile, x);
  return indexer_finish(x);
}

weft_status indexer_finish(const indexer *x) {
  const tensor *indices = &x->call->inputs[1];
  if (!x->clamped || !guard_of(x)->is_guarded) return WEFT_OK;
  for (int64_t i = 0, count = tensor_count(indices); i < count; i++) {
    const char *at = (const char *)indices->data +
                     tensor_offset(indices, 0, indices->rank, i) * item_size(indices);
    const int64_t index = indexer_index_at(indices->type, at, 0), size = x->sizes[i % x->depth];
    const element_need need = guard_of(x)->refuses_negatives ? NEEDS_POSITION : NEEDS_INDEX;
    if (index < (need == NEEDS_INDEX ? -size : 0) || index >= size) {
      return check_failure(need, element_number(indices->type, at, 0), size);
    }
  }
  return WEFT_OK;
}
