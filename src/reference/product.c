/* Matrix products and attention. */
#include "graph/ops/product.h"

#include "reference/family.h"

/* alpha * (a - a_zero) x (b - b_zero) + beta * c. Every operand has the output's rank and leading
 * axes, and an absent one has no data. */
typedef struct {
  tensor a, b, a_zero, b_zero, c;
  double alpha, beta;
  const tensor *out;
} product;

static const tensor *if_present(const tensor *t) {
  return t->data ? t : NULL;
}

/* Row `row` of matrix number `batch` of `t`. */
static progression row_of(const tensor *t, int64_t batch, int64_t row) {
  int rank = t->rank;
  return (progression){tensor_offset(t, 0, rank - 2, batch) + row * t->strides[rank - 2],
                       t->strides[rank - 1]};
}

static int64_t item(progression p, int64_t index) {
  return p.offset + index * p.stride;
}

static void multiply_row(const product *p, int64_t batch, int64_t row) {
  int last = p->out->rank - 1;
  progression a = row_of(&p->a, batch, row), a_zero = row_of(&p->a_zero, batch, row);
  progression b = row_of(&p->b, batch, 0), b_zero = row_of(&p->b_zero, batch, 0);
  progression c = row_of(&p->c, batch, row), out = row_of(p->out, batch, row);
  for (int64_t first = 0; first < p->out->shape[last] && !stop_requested(); first += SUM_BLOCK) {
    int64_t count = min_i64(SUM_BLOCK, p->out->shape[last] - first);
    double sums[SUM_BLOCK] = {0};
    for (int64_t k = 0; k < p->a.shape[last] && keeps_going(k); k++) {
      double x = real_at(&p->a, item(a, k)) - real_or(if_present(&p->a_zero), item(a_zero, k), 0);
      progression from = {item(b, first) + k * p->b.strides[last - 1], b.stride};
      accumulate(sums, (progression){0, 1}, &p->b, from, count, x, 0);
      if (!if_present(&p->b_zero)) continue;
      from = (progression){item(b_zero, first) + k * p->b_zero.strides[last - 1], b_zero.stride};
      accumulate(sums, (progression){0, 1}, &p->b_zero, from, count, -x, 0);
    }
    for (int64_t j = 0; j < count; j++) {
      double addend = if_present(&p->c) ? p->beta * real_at(&p->c, item(c, first + j)) : 0;
      set_sum(p->out, item(out, first + j), p->alpha * sums[j] + addend);
    }
  }
}

/* float64 cannot hold the sums of integers of 32 bits or more. */
static void multiply_wide_row(const product *p, int64_t batch, int64_t row) {
  int last = p->out->rank - 1;
  progression a = row_of(&p->a, batch, row), out = row_of(p->out, batch, row);
  for (int64_t k = 0; k < p->a.shape[last] && keeps_going(k); k++) {
    progression b = row_of(&p->b, batch, k);
    int64_t x = int_at(&p->a, item(a, k));
    for (int64_t j = 0; j < p->out->shape[last]; j++) {
      int64_t term = wrapping_mul(x, int_at(&p->b, item(b, j)));
      set_int(p->out, item(out, j), wrapping_add(int_at(p->out, item(out, j)), term));
    }
  }
}

/* `matrices` with the output's leading axes. */
static tensor batched(const tensor *matrices, const tensor *out) {
  tensor like = *out;
  like.shape[out->rank - 2] = matrices->shape[matrices->rank - 2];
  like.shape[out->rank - 1] = matrices->shape[matrices->rank - 1];
  return broadcast_like(matrices, &like);
}

static weft_status evaluate_product(reference_call *call) {
  const tensor *out = &call->outputs[0];
  product p = {.a = batched(&call->inputs[0], out),
               .b = batched(&call->inputs[1], out),
               .alpha = 1,
               .out = out};
  bool is_gemm = call->op == OP_GEMM;
  if (is_gemm) {
    const gemm_options *options = call->options;
    if (options->a_transpose) p.a = with_axes(&p.a, INTS(1, 0));
    if (options->b_transpose) p.b = with_axes(&p.b, INTS(1, 0));
    p.alpha = options->alpha;
    p.beta = options->beta;
  }
  p.c = broadcast_like(is_gemm ? optional_input(call, 2) : NULL, out);
  p.a_zero = broadcast_like(is_gemm ? NULL : optional_input(call, 2), &p.a);
  p.b_zero = broadcast_like(optional_input(call, 3), &p.b);
  int64_t batches = tensor_span(out, 0, out->rank - 2);
  bool is_wide = call->op == OP_MATMUL_INTEGER && !type_is_byte(p.a.type);
  if (is_wide) memset(out->data, 0, tensor_bytes(out));
  for (int64_t batch = 0; batch < batches && !stop_requested(); batch++) {
    for (int64_t row = 0; row < out->shape[out->rank - 2] && !stop_requested(); row++) {
      (is_wide ? multiply_wide_row : multiply_row)(&p, batch, row);
    }
  }
  return WEFT_OK;
}

/* The offset of the matrix of `t`, of shape [B, heads, ...], that a head of the output uses. */
static int64_t head_offset(const tensor *t, const tensor *out, const int64_t *index) {
  int64_t batch = t->shape[0] == 1 ? 0 : index[0];
  return batch * t->strides[0] + index[1] / (out->shape[1] / t->shape[1]) * t->strides[1];
}

/* The scores of the query at `index` (batch, head, row) against every key. */
static void score_keys(const reference_call *call, const int64_t *index, double *scores) {
  const attention_options *options = call->options;
  const tensor *query = &call->inputs[ATTENTION_QUERY], *key = &call->inputs[ATTENTION_KEY];
  tensor all_scores = call->outputs[0];
  all_scores.shape[3] = key->shape[2];
  tensor bias = broadcast_like(optional_input(call, ATTENTION_BIAS), &all_scores);
  tensor keep = broadcast_like(optional_input(call, ATTENTION_KEEP), &all_scores);
  int64_t head = index[0] * all_scores.shape[1] + index[1], depth = query->shape[3];
  progression bias_row = row_of(&bias, head, index[2]), keep_row = row_of(&keep, head, index[2]);
  int64_t q = head_offset(query, &all_scores, index) + index[2] * depth;
  int64_t k = head_offset(key, &all_scores, index);
  for (int64_t j = 0; j < key->shape[2] && keeps_going(j); j++, k += depth) {
    double dot = 0;
    for (int64_t d = 0; d < depth; d++) dot += real_at(query, q + d) * real_at(key, k + d);
    bool kept = real_or(if_present(&keep), item(keep_row, j), 1) != 0;
    dot *= options->scale;
    if (options->softcap != 0) dot = options->softcap * tanh(dot / options->softcap);
    scores[j] = (kept ? dot : options->fill) + real_or(if_present(&bias), item(bias_row, j), 0);
    /* Rounded as a stored score would be: a huge mask must swallow the product that it is added to.
     */
    if (query->type != WEFT_FLOAT64) scores[j] = (float)scores[j];
    if (options->causal && j - index[2] > options->causal_offset) scores[j] = -INFINITY;
  }
}

static void scores_to_weights(double *scores, int64_t count, const attention_options *options) {
  double largest = -INFINITY, sum = 0;
  for (int64_t j = 0; j < count; j++) largest = real_max(largest, scores[j]);
  for (int64_t j = 0; j < count; j++) {
    scores[j] = exp(scores[j] - largest);
    sum += scores[j];
  }
  bool zeroed = (options->zero_nan && isnan(sum)) || (options->zero_masked && largest == -INFINITY);
  for (int64_t j = 0; j < count; j++) scores[j] = zeroed ? 0 : scores[j] / sum;
}

static weft_status evaluate_attention(reference_call *call) {
  const attention_options *options = call->options;
  const tensor *values = &call->inputs[ATTENTION_VALUE], *out = &call->outputs[0];
  const tensor *sink = optional_input(call, ATTENTION_SINK);
  int64_t keys = values->shape[2], width = out->shape[3];
  double *weights = reference_scratch(call, keys + 1, sizeof *weights);
  TRY_ALLOC(weights);
  tensor rows = axis_range(out, 0, 3);
  for (walk w = WALK(&rows); !w.done; walk_next(&w)) {
    score_keys(call, w.index, weights);
    weights[keys] = real_or(sink, w.index[1], 0);
    scores_to_weights(weights, keys + (sink != NULL), options);
    int64_t base = head_offset(values, out, w.index);
    for (int64_t e = 0; e < width && !stop_requested(); e++) {
      double sum = 0;
      for (int64_t j = 0; j < keys; j++) sum += weights[j] * real_at(values, base + j * width + e);
      set_real(out, w.at[0] + e, sum);
    }
  }
  return WEFT_OK;
}

evaluator *product_evaluator(op_id op) {
  if (op == OP_MATMUL || op == OP_MATMUL_INTEGER || op == OP_GEMM) return evaluate_product;
  return op == OP_ATTENTION ? evaluate_attention : NULL;
}
