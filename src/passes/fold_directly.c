#include "passes/fold_directly.h"

#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/stop.h"
#include "graph/ops/reduction.h"
#include "graph/target.h"
#include "passes/match.h"

/* The least first operand that is worth any of this, and the multiply-adds that are worth packing a
 * matrix for. */
enum { LEAST_ELEMENTS = 64, LEAST_KERNEL_WORK = 1 << 16 };

/* Between two looks for a stop. */
enum { LOOK_ELEMENTS = 1 << 16 };

/* How a constant that varies along at most one axis lines up with a dense result: element i meets
 * item i / run % count. */
typedef struct {
  int64_t count, run;
} repetition;

static bool match_repetition(const value *v, const value *result, repetition *out) {
  *out = (repetition){static_count(v), static_count(result)};
  int64_t run = 1;
  for (int i = 1; i <= v->rank && out->count > 1; i++) {
    int64_t size = result->shape[result->rank - i];
    if (v->shape[v->rank - i] != 1) {
      out->run = run;
      return size == out->count && size == v->shape[v->rank - i];
    }
    run *= size;
  }
  return true;
}

static void scale_bytes(const value *v, int64_t begin, int zero, float scale, int64_t count,
                        float *out) {
  /* Flipping the top bit turns an int8 into a uint8 that is 128 higher. */
  int flip = v->type == WEFT_INT8 ? 128 : 0;
  const uint8_t *in = (const uint8_t *)v->data + begin;
  for (int64_t i = 0; i < count; i++) out[i] = (float)((in[i] ^ flip) - flip - zero) * scale;
}

static float *new_floats(graph *g, const value *like, value **out_value) {
  void *data = NULL;
  *out_value = graph_constant_new(g, WEFT_FLOAT32, like->rank, like->shape, &data);
  return data;
}

/* Both operands are float32. */
static void scale_floats(const node *n, repetition r, int64_t total, float *out) {
  const value *x = input_of(n, 0), *scales = input_of(n, 1);
  const bool divides = n->op == OP_DIV;
  for (int64_t at = 0, item = 0; at < total; item = item + 1 < r.count ? item + 1 : 0) {
    const float scale = constant_float(scales, item);
    for (const int64_t end = at + r.run; at < end; at++) {
      if (at % LOOK_ELEMENTS == 0 && stop_requested()) return;
      out[at] = divides ? constant_float(x, at) / scale : constant_float(x, at) * scale;
    }
  }
}

/* mul, div and dequantizeLinear by channel. */
static value *scale_directly(graph *g, const node *n) {
  const value *x = input_of(n, 0), *scales = input_of(n, 1), *like = result_of(n);
  const value *zeros = n->op == OP_DEQUANTIZE_LINEAR ? input_of(n, 2) : NULL;
  repetition r;
  if (like->type != WEFT_FLOAT32 || !value_same_shape(x, like) ||
      (n->op == OP_DEQUANTIZE_LINEAR && !type_is_byte(x->type)) ||
      (zeros && !value_same_shape(zeros, scales)) || !match_repetition(scales, like, &r))
    return NULL;
  value *result = NULL;
  float *out = new_floats(g, like, &result);
  int64_t total = out ? static_count(like) : 0;
  if (n->op != OP_DEQUANTIZE_LINEAR) {
    scale_floats(n, r, total, out);
    return result;
  }
  for (int64_t at = 0, turn = 0; at < total && keeps_going(turn); at += r.run, turn++) {
    const int64_t item = turn % r.count;
    const int zero = zeros ? (int)element_int(zeros->type, zeros->data, item) : 0;
    scale_bytes(x, at, zero, constant_float(scales, item), r.run, out + at);
  }
  return result;
}

static value *widen_directly(graph *g, const node *n) {
  const value *x = input_of(n, 0);
  if (result_of(n)->type != WEFT_FLOAT32 || !type_is_half(x->type)) return NULL;
  value *result = NULL;
  float *out = new_floats(g, x, &result);
  int64_t total = out ? static_count(x) : 0;
  for (int64_t i = 0; i < total && keeps_going(i); i++) {
    uint16_t bits = 0;
    memcpy(&bits, (const char *)x->data + i * (int64_t)sizeof bits, sizeof bits);
    out[i] = x->type == WEFT_FLOAT16 ? float16_to_float(bits) : bfloat16_to_float(bits);
  }
  return result;
}

static void add_squares(const value *x, repetition r, int64_t total, double *sums) {
  for (int64_t at = 0, item = 0; at < total; item = item + 1 < r.count ? item + 1 : 0) {
    for (const int64_t end = at + r.run; at < end; at++) {
      if (at % LOOK_ELEMENTS == 0 && stop_requested()) return;
      sums[item] += (double)constant_float(x, at) * constant_float(x, at);
    }
  }
}

/* The lengths of a filter's channels, by which weight normalisation divides. The evaluator's sums
 * are the same, but it would read the filter once for each channel. */
static value *measure_directly(graph *g, const node *n) {
  const value *x = input_of(n, 0);
  const int_list axes = ((const reduce_options *)n->options)->axes;
  value kept = *x, *result = NULL;
  for (int i = 0; i < axes.count; i++) kept.shape[axes.items[i]] = 1;
  repetition r;
  if (x->type != WEFT_FLOAT32 || !match_repetition(&kept, x, &r)) return NULL;
  float *out = new_floats(g, result_of(n), &result);
  double *sums = memory_alloc_zeroed((size_t)r.count, sizeof *sums);
  const int64_t total =
      out && graph_try(g, sums ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR) ? static_count(x) : 0;
  add_squares(x, r, total, sums);
  for (int64_t i = 0; total > 0 && i < r.count; i++) out[i] = (float)sqrt(sums[i]);
  memory_free(sums);
  return result;
}

/* One matrix on the right serves all the rows on the left. */
static value *multiply_directly(graph *g, const node *n) {
  const value *left = input_of(n, 0), *right = input_of(n, 1);
  if (!g->target || !g->target->device || left->type != WEFT_FLOAT32 || right->rank != 2 ||
      static_count(right) == 0 ||
      static_count(left) / right->shape[0] * static_count(right) < LEAST_KERNEL_WORK)
    return NULL;
  const int64_t rows[] = {static_count(left) / right->shape[0], right->shape[0]};
  const tensor a = tensor_dense(WEFT_FLOAT32, 2, rows, (void *)left->data), b = value_tensor(right);
  value *result = NULL;
  float *out = new_floats(g, result_of(n), &result);
  if (out) graph_try(g, g->target->multiply(g->target->device, &a, &b, out));
  return result;
}

value *fold_directly(graph *g, const node *n) {
  if (n->inputs.count == 0 || !input_of(n, 0) || static_count(input_of(n, 0)) < LEAST_ELEMENTS)
    return NULL;
  if (n->op == OP_MATMUL) return multiply_directly(g, n);
  if (n->op == OP_CAST) return widen_directly(g, n);
  if (n->op == OP_REDUCE_L2) return measure_directly(g, n);
  const bool scales = n->op == OP_MUL || n->op == OP_DIV || n->op == OP_DEQUANTIZE_LINEAR;
  return scales ? scale_directly(g, n) : NULL;
}
