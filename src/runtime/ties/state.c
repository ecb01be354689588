#include "runtime/ties/state.h"

#include <string.h>

#include "base/error.h"
#include "base/integer.h"
#include "base/memory.h"

enum { LEAST_SPARE_ROWS = 64 };

void state_free(tied_state *s) {
  memory_free(s->block);
  memory_free(s->spare);
}

void state_trim(tied_state *s) {
  if (s->block && s->spare_rows == 0) memory_trim(s->block, tensor_bytes(&s->now));
  memory_trim(s->spare, 0);
}

static tensor with_rows(const tensor *t, int axis, int64_t rows, void *data) {
  tensor sizes = *t;
  sizes.shape[axis] = rows;
  return tensor_dense(t->type, t->rank, sizes.shape, data);
}

/* `count` rows of the value from `first` on. */
static tensor rows_of(const tied_state *s, int64_t first, int64_t count) {
  tensor rows = s->now;
  rows.shape[s->axis] = count;
  rows.data = (char *)rows.data + type_bytes(rows.type, first * rows.strides[s->axis]);
  return rows;
}

/* Both are dense from `axis` on, and `to` is at least as long there. */
static size_t copy_rows(const tensor *to, const tensor *from, int axis) {
  size_t run = type_bytes(from->type, tensor_span(from, axis, from->rank));
  int64_t runs = run > 0 ? tensor_span(from, 0, axis) : 0;
  for (int64_t i = 0; i < runs; i++) {
    memcpy((char *)to->data + type_bytes(to->type, tensor_offset(to, 0, axis, i)),
           (const char *)from->data + type_bytes(to->type, tensor_offset(from, 0, axis, i)), run);
  }
  return (size_t)runs * run;
}

static void replace_block(tied_state *s, const tensor *value, int64_t spare_rows) {
  memory_free(s->block);
  s->block = value->data;
  s->now = *value;
  s->spare_rows = spare_rows;
}

weft_status state_assign(tied_state *s, const tensor *source) {
  size_t bytes = tensor_bytes(source);
  tensor copy = tensor_dense(source->type, source->rank, source->shape, NULL);
  TRY_ALLOC(copy.data = memory_alloc_zeroed(1, bytes));
  if (source->data) memcpy(copy.data, source->data, bytes);
  replace_block(s, &copy, 0);
  return WEFT_OK;
}

void state_read(const tied_state *s, void *dense) {
  tensor to = tensor_dense(s->now.type, s->now.rank, s->now.shape, dense);
  copy_rows(&to, &s->now, s->spare_rows > 0 ? s->axis : 0);
}

int64_t state_capacity_for(const tied_state *s, int axis, int64_t needed) {
  int64_t capacity = s->now.shape[axis] + (s->axis == axis ? s->spare_rows : 0);
  return needed <= capacity ? capacity : needed + max_i64(needed / 4, LEAST_SPARE_ROWS);
}

static weft_status move(tied_state *s, int64_t capacity) {
  int64_t length = s->now.shape[s->axis], count;
  if (capacity == length + s->spare_rows) return WEFT_OK;
  tensor moved = s->now;
  moved.shape[s->axis] = capacity;
  TRY(shape_count(moved.rank, moved.shape, &count));
  moved = tensor_dense(moved.type, moved.rank, moved.shape, NULL);
  TRY_ALLOC(moved.data = memory_alloc(tensor_bytes(&moved)));
  moved.shape[s->axis] = length;
  s->copied += copy_rows(&moved, &s->now, s->axis);
  replace_block(s, &moved, capacity - length);
  return WEFT_OK;
}

weft_status state_make_dense(tied_state *s) {
  return s->spare_rows > 0 ? move(s, s->now.shape[s->axis]) : WEFT_OK;
}

weft_status state_make_room(tied_state *s, int axis, int64_t capacity) {
  if (axis != s->axis) TRY(state_make_dense(s));
  s->axis = axis;
  return move(s, capacity);
}

weft_status state_save_rows(tied_state *s, int64_t first) {
  int64_t count = s->now.shape[s->axis] - first;
  if (count <= 0) return WEFT_OK;
  tensor rows = rows_of(s, first, count);
  TRY_ALLOC(memory_reserve(&s->spare, tensor_bytes(&rows)));
  tensor saved = with_rows(&s->now, s->axis, count, s->spare);
  s->copied += copy_rows(&saved, &rows, s->axis);
  s->saved_rows = count;
  return WEFT_OK;
}

void state_roll_back(tied_state *s) {
  if (s->saved_rows == 0) return;
  tensor rows = rows_of(s, s->now.shape[s->axis] - s->saved_rows, s->saved_rows);
  tensor saved = with_rows(&s->now, s->axis, s->saved_rows, s->spare);
  copy_rows(&rows, &saved, s->axis);
  s->saved_rows = 0;
}

void state_commit(tied_state *s) {
  s->saved_rows = 0;
  if (s->next.data == s->block) {
    s->spare_rows -= s->next.shape[s->axis] - s->now.shape[s->axis];
    s->now.shape[s->axis] = s->next.shape[s->axis];
    return;
  }
  s->spare = s->block;
  s->block = s->next.data;
  s->now = s->next;
  s->spare_rows = 0;
}
