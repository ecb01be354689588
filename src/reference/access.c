#include "reference/access.h"

walk walk_begin(const tensor *const *operands, int count) {
  walk w = {.done = tensor_count(operands[0]) == 0, .count = count};
  for (int i = 0; i < count; i++) w.operands[i] = operands[i];
  return w;
}

static void append_axis(tensor *to, const tensor *from, int64_t axis) {
  to->shape[to->rank] = from->shape[axis];
  to->strides[to->rank++] = from->strides[axis];
}

tensor with_axes(const tensor *t, int_list axes) {
  tensor result = {.type = t->type, .data = t->data};
  for (int i = 0; i < axes.count; i++) append_axis(&result, t, axes.items[i]);
  return result;
}

tensor without_axes(const tensor *t, int_list axes) {
  bool dropped[MAX_RANK] = {false};
  for (int i = 0; i < axes.count; i++) dropped[axes.items[i]] = true;
  tensor result = {.type = t->type, .data = t->data};
  for (int axis = 0; axis < t->rank; axis++) {
    if (!dropped[axis]) append_axis(&result, t, axis);
  }
  return result;
}

tensor axis_range(const tensor *t, int begin, int end) {
  tensor result = {.type = t->type, .data = t->data};
  for (int axis = begin; axis < end; axis++) append_axis(&result, t, axis);
  return result;
}

tensor broadcast_like(const tensor *t, const tensor *like) {
  static const tensor scalar = {.rank = 0};
  return tensor_broadcast(t ? t : &scalar, like->rank, like->shape);
}

/* Constant sizes let the compiler turn each memcpy into a move. */
static inline void copy_items(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                              int64_t count, int64_t size) {
  for (int64_t i = 0; i < count; i++) {
    memcpy(to + i * to_stride * size, from + i * from_stride * size, (size_t)size);
  }
}

static void copy_line(const tensor *to, progression target, const tensor *from, progression source,
                      int64_t count) {
  if (count == 0) return;
  int64_t size = type_bits(to->type) / 8;
  if (size == 0) {
    for (int64_t i = 0; i < count; i++) {
      set_int(to, target.offset + i * target.stride,
              int_at(from, source.offset + i * source.stride));
    }
    return;
  }
  char *out = (char *)to->data + target.offset * size;
  const char *in = (const char *)from->data + source.offset * size;
  if (target.stride == 1 && source.stride == 1) {
    memcpy(out, in, (size_t)(count * size));
  } else if (size == 4) {
    copy_items(out, target.stride, in, source.stride, count, 4);
  } else if (size == 1) {
    copy_items(out, target.stride, in, source.stride, count, 1);
  } else {
    copy_items(out, target.stride, in, source.stride, count, size);
  }
}

void copy_run(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset,
              int64_t count) {
  copy_line(to, (progression){to_offset, 1}, from, (progression){from_offset, 1}, count);
}

void copy_element(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset) {
  copy_run(to, to_offset, from, from_offset, 1);
}

void copy_block(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset) {
  if (tensor_count(to) == 0) return;
  tensor pair[2] = {*to, *from};
  memcpy(pair[1].shape, to->shape, sizeof to->shape);
  tensors_coalesce(pair, 2);
  int last = pair[0].rank - 1;
  tensor lines = axis_range(&pair[0], 0, last);
  for (walk w = WALK(&lines, &pair[1]); !w.done; walk_next(&w)) {
    copy_line(to, (progression){to_offset + w.at[0], pair[0].strides[last]}, from,
              (progression){from_offset + w.at[1], pair[1].strides[last]}, pair[0].shape[last]);
  }
}

void accumulate(double *sums, progression to, const tensor *t, progression from, int64_t count,
                double factor, double zero) {
  if (t->type == WEFT_FLOAT32 && zero == 0) {
    for (int64_t i = 0; i < count; i++) {
      sums[to.offset + i * to.stride] += factor * float_at(t, from.offset + i * from.stride);
    }
    return;
  }
  if (t->type == WEFT_FLOAT64 && zero == 0) {
    const char *first = (const char *)t->data + from.offset * (int64_t)sizeof(double);
    for (int64_t i = 0; i < count; i++) {
      double x;
      memcpy(&x, first + i * from.stride * (int64_t)sizeof x, sizeof x);
      sums[to.offset + i * to.stride] += factor * x;
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    sums[to.offset + i * to.stride] += factor * (real_at(t, from.offset + i * from.stride) - zero);
  }
}

void set_sum(const tensor *t, int64_t offset, double sum) {
  if (type_is_float(t->type)) {
    set_real(t, offset, sum);
  } else {
    int64_t whole = 0;
    element_set_real(WEFT_INT64, &whole, 0, sum);
    set_int(t, offset, whole);
  }
}

bool element_exceeds(const tensor *t, int64_t a, int64_t b, bool upwards) {
  if (!type_is_float(t->type)) {
    int64_t x = int_at(t, a), y = int_at(t, b);
    return upwards ? int_less(t->type, y, x) : int_less(t->type, x, y);
  }
  double x = real_at(t, a), y = real_at(t, b);
  if (isnan(x)) return !isnan(y);
  return upwards ? x > y : x < y;
}
