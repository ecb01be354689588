/* How evaluators reach elements. An offset counts elements from a tensor's `data`, so that it can
 * also name half a byte. */
#ifndef WEFT_REFERENCE_ACCESS_H
#define WEFT_REFERENCE_ACCESS_H

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "base/stop.h"
#include "graph/option.h"
#include "graph/tensor.h"

static inline float float_at(const tensor *t, int64_t offset) {
  float x;
  memcpy(&x, (const char *)t->data + offset * (int64_t)sizeof x, sizeof x);
  return x;
}
static inline double real_at(const tensor *t, int64_t offset) {
  return t->type == WEFT_FLOAT32 ? float_at(t, offset) : element_real(t->type, t->data, offset);
}
static inline int64_t int_at(const tensor *t, int64_t offset) {
  return element_int(t->type, t->data, offset);
}
static inline void set_real(const tensor *t, int64_t offset, double x) {
  element_set_real(t->type, t->data, offset, x);
}
static inline void set_int(const tensor *t, int64_t offset, int64_t x) {
  element_set_int(t->type, t->data, offset, x);
}

/* An element of an operand that may be NULL. */
static inline double real_or(const tensor *t, int64_t offset, double if_absent) {
  return t ? real_at(t, offset) : if_absent;
}

/* ---- Walking ---- */

enum { WALK_OPERANDS = 4 };

/* Visits every index of a shape in row-major order, keeping its offset in each operand:
 *
 *   for (walk w = WALK(out, in); !w.done; walk_next(&w)) set_real(out, w.at[0], ...w.at[1]...);
 *
 * A stop ends it early. */
typedef struct {
  bool done;
  int count;
  const tensor *operands[WALK_OPERANDS];
  int64_t turns, index[MAX_RANK], at[WALK_OPERANDS];
} walk;

/* The shape is the first operand's; the others lend their strides. All must outlive the walk. */
#define WALK(...)                                  \
  walk_begin((const tensor *const[]){__VA_ARGS__}, \
             (int)(sizeof((const tensor *[]){__VA_ARGS__}) / sizeof(const tensor *)))
walk walk_begin(const tensor *const *operands, int count);

static inline void walk_next(walk *w) {
  const tensor *first = w->operands[0];
  /* A turn may be a whole line of a tensor, and the walk may lie in another. */
  const bool is_stopped = (++w->turns & 15) == 0 && stop_requested();
  for (int axis = first->rank - 1; axis >= 0 && !is_stopped; axis--) {
    int64_t move = w->index[axis] + 1 < first->shape[axis] ? 1 : -w->index[axis];
    w->index[axis] += move;
    for (int i = 0; i < w->count; i++) w->at[i] += move * w->operands[i]->strides[axis];
    if (move == 1) return;
  }
  w->done = true;
}

/* The i from `begin` to `end` - 1; empty if `end` is not above `begin`. */
typedef struct {
  int64_t begin, end;
} index_range;

/* ---- Other views of a tensor ---- */

/* `t` with these of its axes, in this order. */
tensor with_axes(const tensor *t, int_list axes);

/* `t` with the axes that are not among these. */
tensor without_axes(const tensor *t, int_list axes);

/* `t` with axes `begin` to `end` - 1. */
tensor axis_range(const tensor *t, int begin, int end);

/* `t` broadcast to the shape of `like`. If `t` is NULL, every offset is 0. */
tensor broadcast_like(const tensor *t, const tensor *like);

/* ---- Copying between tensors of one type ---- */

void copy_element(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset);

/* Copies `count` consecutive elements. */
void copy_run(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset,
              int64_t count);

/* Copies a block of `to`'s shape, stepping through each tensor by its own strides. */
void copy_block(const tensor *to, int64_t to_offset, const tensor *from, int64_t from_offset);

/* ---- Arithmetic that several families share ---- */

/* How many sums a product keeps on the stack at a time. */
enum { SUM_BLOCK = 256 };

typedef struct {
  int64_t offset, stride;
} progression;

/* sums[to] += factor * (t[from] - zero), for `count` steps of both progressions. */
void accumulate(double *sums, progression to, const tensor *t, progression from, int64_t count,
                double factor, double zero);

/* Stores a sum of products, which wraps if `t` holds integers. */
void set_sum(const tensor *t, int64_t offset, double sum);

/* These two pass NaN on. */
static inline double real_max(double a, double b) {
  return a > b || isnan(a) ? a : b;
}
static inline double real_min(double a, double b) {
  return a < b || isnan(a) ? a : b;
}

/* Whether integer `a` is less than `b`, both being of `type`. */
static inline bool int_less(data_type type, int64_t a, int64_t b) {
  return type == WEFT_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}
static inline int64_t wrapping_add(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a + (uint64_t)b);
}
static inline int64_t wrapping_sub(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a - (uint64_t)b);
}
static inline int64_t wrapping_mul(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* Whether element `a` of `t` is strictly beyond element `b`: above it if `upwards`, else below.
 * NaN is beyond every number in both directions. */
bool element_exceeds(const tensor *t, int64_t a, int64_t b, bool upwards);

#endif
