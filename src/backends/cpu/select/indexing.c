/* The gathers and scatters. Each finds its items in the indexed tensor a batch at a time. */
#include "graph/ops/indexing.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "graph/ops/movement.h"
#include "reference/access.h"

enum { BATCH = 256 };

/* An item is the run of elements that one index, or tuple of them, stands for. */
typedef struct indexer {
  const step_call *call;
  const tensor *data, *indices;
  int axis; /* the first that the indices run along */
  int64_t item_count, item_bytes;
  /* Stores where `count` items from number `first` on lie in `data`, in bytes. */
  void (*locate)(const struct indexer *x, int64_t first, int64_t count, int64_t *out_offsets);
} indexer;

static inline int64_t position_on_axis(const tensor *indices, int64_t at, int64_t size) {
  int64_t index;
  if (indices->type == WEFT_INT64) {
    memcpy(&index, (const char *)indices->data + at * 8, sizeof index);
  } else if (indices->type == WEFT_INT32) {
    int32_t narrow;
    memcpy(&narrow, (const char *)indices->data + at * 4, sizeof narrow);
    index = narrow;
  } else {
    index = int_at(indices, at);
    if (indices->type == WEFT_UINT64 && index < 0) index = size;
  }
  return index < 0 ? max_i64(index + size, 0) : min_i64(index, size - 1);
}

static void locate_slices(const indexer *x, int64_t first, int64_t count, int64_t *out_offsets) {
  int64_t size = x->data->shape[x->axis], per_block = tensor_count(x->indices);
  int64_t block = first / per_block, at = first % per_block;
  for (int64_t i = 0; i < count; i++) {
    out_offsets[i] = (block * size + position_on_axis(x->indices, at, size)) * x->item_bytes;
    if (++at < per_block) continue;
    at = 0;
    block++;
  }
}

static void locate_elements(const indexer *x, int64_t first, int64_t count, int64_t *out_offsets) {
  int last = x->indices->rank - 1;
  int64_t size = x->data->shape[x->axis], stride = x->data->strides[x->axis] * x->item_bytes;
  const tensor indices = *x->indices;
  tensor places = indices;
  for (int axis = 0; axis <= last; axis++) {
    places.strides[axis] = axis == x->axis ? 0 : x->data->strides[axis];
  }
  const int64_t pitch = places.strides[last] * x->item_bytes;
  for (int64_t i = 0, column = first % places.shape[last]; i < count; column = 0) {
    int64_t place = tensor_offset(&places, 0, places.rank, first + i) * x->item_bytes;
    for (int64_t end = min_i64(count, i + places.shape[last] - column); i < end;
         i++, place += pitch) {
      out_offsets[i] = place + position_on_axis(&indices, first + i, size) * stride;
    }
  }
}

static void locate_tuples(const indexer *x, int64_t first, int64_t count, int64_t *out_offsets) {
  const tensor *data = x->data, *indices = x->indices;
  int64_t depth = indices->shape[indices->rank - 1], size = item_size(data);
  int64_t per_batch = tensor_span(indices, x->axis, indices->rank - 1);
  int64_t batch_size = tensor_span(data, x->axis, data->rank);
  for (int64_t i = 0; i < count; i++) {
    int64_t offset = x->axis > 0 ? (first + i) / per_batch * batch_size : 0;
    for (int64_t k = 0; k < depth; k++) {
      offset += position_on_axis(indices, (first + i) * depth + k, data->shape[x->axis + k]) *
                data->strides[x->axis + k];
    }
    out_offsets[i] = offset * size;
  }
}

static indexer indexer_of(const step_call *call) {
  op_id op = call->step->node->op;
  const tensor *data = &call->inputs[0], *indices = &call->inputs[1];
  indexer x = {call, data, indices, 0, tensor_count(indices), item_size(data), locate_elements};
  if (op == OP_GATHER || op == OP_GATHER_ELEMENTS) {
    x.axis = (int)((const axis_options *)call->options)->axis;
  } else if (op == OP_GATHER_ND) {
    x.axis = (int)((const gather_nd_options *)call->options)->batch_dimensions;
  } else if (op == OP_SCATTER_ELEMENTS) {
    x.axis = (int)((const scatter_options *)call->options)->axis;
  }
  if (op == OP_GATHER) {
    x.locate = locate_slices;
    x.item_count *= tensor_span(data, 0, x.axis);
    x.item_bytes *= tensor_span(data, x.axis + 1, data->rank);
  } else if (op == OP_GATHER_ND || op == OP_SCATTER_ND) {
    x.locate = locate_tuples;
    x.item_count = tensor_span(indices, 0, indices->rank - 1);
    x.item_bytes *= tensor_span(data, x.axis + (int)indices->shape[indices->rank - 1], data->rank);
  }
  return x;
}

static void gather_items(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const indexer *x = context;
  const struct copy_kernels *kernels = cpu_kernels_of(x->call->step->device)->copy;
  int64_t offsets[BATCH];
  for (int64_t first = begin; first < end; first += BATCH) {
    int64_t count = min_i64(BATCH, end - first);
    x->locate(x, first, count, offsets);
    kernels->gather((char *)x->call->outputs[0].data + first * x->item_bytes, x->data->data,
                    offsets, count, x->item_bytes);
  }
}

static weft_status run_gather(step_call *call) {
  if (tensor_count(&call->inputs[0]) == 0) {
    return error_set(WEFT_TYPE_ERROR, "cannot gather from an empty input");
  }
  indexer x = indexer_of(call);
  cpu_for_ranges(call, x.item_count, 6 + (double)x.item_bytes / 4, gather_items, &x);
  return WEFT_OK;
}

static void combine(scatter_mode mode, float *to, const float *from, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (mode == SCATTER_ADD || mode == SCATTER_MUL) {
      to[i] = mode == SCATTER_ADD ? to[i] + from[i] : to[i] * from[i];
    } else {
      to[i] = (float)(mode == SCATTER_MAX ? real_max(to[i], from[i]) : real_min(to[i], from[i]));
    }
  }
}

/* Updates may meet, and apply in order, so they stay on one thread. */
static weft_status run_scatter(step_call *call) {
  const struct copy_kernels *kernels = cpu_kernels_of(call->step->device)->copy;
  scatter_mode mode = ((const scatter_options *)call->options)->reduction;
  char *out = call->outputs[0].data;
  cpu_copy(call, &call->outputs[0], &call->inputs[0]);
  indexer x = indexer_of(call);
  int64_t offsets[BATCH];
  for (int64_t first = 0; first < x.item_count; first += BATCH) {
    int64_t count = min_i64(BATCH, x.item_count - first);
    const char *updates = (const char *)call->inputs[2].data + first * x.item_bytes;
    x.locate(&x, first, count, offsets);
    if (mode == SCATTER_REPLACE) kernels->scatter(out, updates, offsets, count, x.item_bytes);
    for (int64_t i = 0; mode != SCATTER_REPLACE && i < count; i++) {
      combine(mode, (float *)(out + offsets[i]), (const float *)(updates + i * x.item_bytes),
              x.item_bytes / (int64_t)sizeof(float));
    }
  }
  return WEFT_OK;
}

static const step_kind gather_kind = {.name = "gather", .run = run_gather};
static const step_kind scatter_kind = {.name = "scatter", .run = run_scatter};

bool cpu_lower_indexing(lowering *l, const node *n) {
  bool gathers = n->op == OP_GATHER || n->op == OP_GATHER_ELEMENTS || n->op == OP_GATHER_ND;
  if (!gathers && n->op != OP_SCATTER_ELEMENTS && n->op != OP_SCATTER_ND) return false;
  data_type type = n->outputs.items[0]->type;
  bool combines = !gathers && ((const scatter_options *)n->options)->reduction != SCATTER_REPLACE;
  if (type_bits(type) < 8 || (combines && type != WEFT_FLOAT32)) return false;
  lowering_add_dense_step(l, gathers ? &gather_kind : &scatter_kind, n, 0);
  return true;
}
