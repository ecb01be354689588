#include "graph/tensor.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/integer.h"

tensor tensor_dense(data_type type, int rank, const int64_t *shape, void *data) {
  tensor t = {.type = type, .rank = rank, .data = data};
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    t.shape[axis] = shape[axis];
    t.strides[axis] = stride;
    stride *= shape[axis];
  }
  return t;
}

int64_t tensor_span(const tensor *t, int begin, int end) {
  int64_t count = 1;
  for (int axis = begin; axis < end; axis++) count *= t->shape[axis];
  return count;
}

int64_t tensor_count(const tensor *t) {
  return tensor_span(t, 0, t->rank);
}

size_t tensor_bytes(const tensor *t) {
  return type_bytes(t->type, tensor_count(t));
}

bool tensor_is_dense(const tensor *t) {
  int64_t stride = 1;
  for (int axis = t->rank - 1; axis >= 0; axis--) {
    if (t->shape[axis] != 1 && t->strides[axis] != stride) return tensor_count(t) == 0;
    stride *= t->shape[axis];
  }
  return true;
}

tensor tensor_broadcast(const tensor *t, int rank, const int64_t *shape) {
  tensor result = {.type = t->type, .rank = rank, .data = t->data};
  for (int axis = 0; axis < rank; axis++) {
    int own = axis - (rank - t->rank);
    result.shape[axis] = shape[axis];
    result.strides[axis] = own >= 0 && t->shape[own] != 1 ? t->strides[own] : 0;
  }
  return result;
}

int64_t tensor_offset(const tensor *t, int begin, int end, int64_t index) {
  int64_t offset = 0;
  for (int axis = end - 1; axis >= begin && index != 0; axis--) {
    if (index < t->shape[axis]) return offset + index * t->strides[axis];
    offset += index % t->shape[axis] * t->strides[axis];
    index /= t->shape[axis];
  }
  return offset;
}

void tensors_coalesce(tensor *tensors, int count) {
  int rank = 0;
  for (int axis = 0; axis < tensors[0].rank; axis++) {
    int64_t size = tensors[0].shape[axis];
    if (size == 1) continue;
    bool merges = rank > 0;
    for (int i = 0; i < count && merges; i++) {
      merges = tensors[i].strides[rank - 1] == tensors[i].strides[axis] * size;
    }
    rank += !merges;
    for (int i = 0; i < count; i++) {
      tensors[i].shape[rank - 1] = merges ? tensors[i].shape[rank - 1] * size : size;
      tensors[i].strides[rank - 1] = tensors[i].strides[axis];
    }
  }
  for (int i = 0; i < count; i++) {
    if (rank == 0) tensors[i].shape[0] = tensors[i].strides[0] = 1;
    tensors[i].rank = rank ? rank : 1;
  }
}

weft_status shape_count(int rank, const int64_t *shape, int64_t *out_count) {
  /* An empty tensor's other sizes are bounded too, since strides are their products. */
  int64_t product = 1;
  bool empty = false;
  for (int axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0) {
      return error_set(WEFT_TYPE_ERROR, "axis %d has size %" PRId64 ", expected at least 0", axis,
                       shape[axis]);
    }
    empty |= shape[axis] == 0;
    if (!checked_mul(product, max_i64(shape[axis], 1), &product) || product > MAX_ELEMENTS) {
      return error_set(WEFT_TYPE_ERROR,
                       "a tensor is too large: with size %" PRId64
                       " on axis %d it passes the limit of %" PRId64 " elements",
                       shape[axis], axis, MAX_ELEMENTS);
    }
  }
  *out_count = empty ? 0 : product;
  return WEFT_OK;
}
