/* Attention, recognised from its parts: a product, steps that scale and mask the scores, softmax,
 * and a second product. Exporters reshape the leading axes in between, so every operand is brought
 * to one frame of batch and heads. */
#include <float.h>
#include <math.h>

#include "passes/axes.h"
#include "passes/match.h"

enum { MAX_STEPS = 16, MAX_VISITS = 48 };

typedef struct {
  const node *node;
  int scores; /* the input that they come in by */
} step;

typedef struct {
  const node *first_product, *second_product;
  step steps[MAX_STEPS]; /* in running order */
  int step_count, visits;
  bool zero_nan;
  bool reshapes, widens;  /* somewhere between the products */
  axis_list frame_source; /* the leading axes that give the frame */
  dim frame[2];           /* batch and heads */
} pattern;

/* The operands and options so far. */
typedef struct {
  data_type type;
  value *bias, *keep;
  attention_options options;
} scoring;

static int_list leading_axes(const value *v) {
  return (int_list){v->rank - 2, v->shape};
}

static bool same_matrices(const value *a, const value *b) {
  return a->rank >= 2 && b->rank >= 2 && a->shape[a->rank - 1] == b->shape[b->rank - 1] &&
         a->shape[a->rank - 2] == b->shape[b->rank - 2];
}

/* Whether the node changes at most the scores' leading axes, or their type between the products'
 * and float32. */
static bool is_neutral(const pattern *p, const node *n) {
  if (n->op == OP_RESHAPE) return same_matrices(input_of(n, 0), result_of(n));
  if (n->op != OP_CAST) return false;
  data_type own = result_of(p->second_product)->type;
  data_type from = input_of(n, 0)->type, to = result_of(n)->type;
  return type_bits(own) == 16 &&
         ((from == own && to == WEFT_FLOAT32) || (from == WEFT_FLOAT32 && to == own));
}

static void note(pattern *p, const node *n) {
  p->reshapes |= n->op == OP_RESHAPE;
  p->widens |= n->op == OP_CAST;
  if (result_of(n)->rank == 4) p->frame_source = axes_copy(leading_axes(result_of(n)));
}

static bool carries_scores(const pattern *p, const node *n, int index) {
  value *scaled = NULL;
  double x = 0, high = 0;
  if (match_scaling(n, &scaled, &x)) return scaled == input_of(n, index);
  if (match_clamp(n, &x, &high)) return x <= SWALLOWING_BIAS && high == INFINITY;
  if (n->op == OP_WHERE) return index > 0 && match_uniform(input_of(n, 3 - index), &x);
  return n->op == OP_ADD || (index == 0 && (n->op == OP_SUB || is_neutral(p, n)));
}

static bool trace_scores(pattern *p, const value *v, int depth) {
  const node *n = v->producer;
  if (!n || v->uses != 1 || v->rank < 2 || ++p->visits > MAX_VISITS) return false;
  if (n->op == OP_MATMUL) {
    p->first_product = n;
    return true;
  }
  for (int i = 0; i < n->inputs.count && depth < MAX_STEPS; i++) {
    if (!carries_scores(p, n, i) || !trace_scores(p, input_of(n, i), depth + 1)) continue;
    p->steps[p->step_count++] = (step){n, i};
    return true;
  }
  return false;
}

/* where(isNaN(weights), 0, weights) */
static bool is_nan_guard(const node *n) {
  if (n->op != OP_WHERE) return false;
  const value *condition = input_of(n, 0), *weights = input_of(n, 2);
  if (private_producer(condition, OP_CAST)) condition = input_of(condition->producer, 0);
  const node *test = private_producer(condition, OP_IS_NAN);
  double fill = 0;
  return test && input_of(test, 0) == weights && weights->uses == 2 &&
         match_uniform(input_of(n, 1), &fill) && fill == 0 &&
         value_same_shape(weights, result_of(n));
}

static const node *trace_weights(pattern *p) {
  const value *v = input_of(p->second_product, 0);
  int uses = 1;
  for (int depth = 0; depth < MAX_STEPS && v->producer && v->uses == uses; depth++) {
    const node *n = v->producer;
    if (n->op == OP_SOFTMAX) return ((axis_options *)n->options)->axis == v->rank - 1 ? n : NULL;
    bool guards = is_nan_guard(n);
    if (!guards && !is_neutral(p, n)) break;
    note(p, n);
    p->zero_nan |= guards;
    uses = guards ? 2 : 1;
    v = input_of(n, guards ? 2 : 0);
  }
  return NULL;
}

/* Reshapes can be followed only if nothing broadcasts the scores to more matrices. */
static bool keeps_matrix_count(const pattern *p) {
  for (int i = 0; i < p->step_count; i++) {
    const node *n = p->steps[i].node;
    const value *scores = input_of(n, p->steps[i].scores);
    if (n->op != OP_RESHAPE && !ints_equal(leading_axes(scores), leading_axes(result_of(n))))
      return false;
  }
  const node *last = p->second_product;
  return ints_equal(leading_axes(input_of(last, 0)), leading_axes(result_of(last)));
}

static bool match_pattern(graph *g, const node *second_product, pattern *p) {
  *p = (pattern){.second_product = second_product};
  const node *softmax = trace_weights(p);
  if (!softmax || !trace_scores(p, input_of(softmax, 0), 0)) return false;
  /* Constant keys are weights, which a plain product packs once. */
  if (is_constant(input_of(p->first_product, 1))) return false;
  note(p, p->first_product);
  for (int i = 0; i < p->step_count; i++) note(p, p->steps[i].node);
  if (p->reshapes && !keeps_matrix_count(p)) return false;
  if (!p->reshapes || p->frame_source.count == 0)
    p->frame_source = axes_copy(leading_axes(result_of(second_product)));
  int count = p->frame_source.count;
  p->frame[1] = count < 2 ? 1 : p->frame_source.items[--count];
  p->frame[0] = dim_product(g->dims, p->frame_source.items, count);
  return true;
}

/* An operand of `user` as a value of rank 4 in the frame. */
static value *to_frame(graph *g, const pattern *p, const node *user, value *operand) {
  axis_list from = axes_copy(leading_axes(result_of(p->reshapes ? user : p->second_product)));
  operand = op_raise_rank(g, operand, from.count + 2);
  if (graph_failed(g)) return operand;
  dim rows = operand->shape[from.count], columns = operand->shape[from.count + 1];
  from.items[from.count++] = rows;
  from.items[from.count++] = columns;
  int_list to = INTS(p->frame[0], p->frame[1], rows, columns);
  return op_raise_rank(g, reshape_operand(g, operand, as_ints(&from), to, true), to.count);
}

static void add_bias(graph *g, scoring *s, value *bias) {
  s->bias = s->bias ? op_add(g, s->bias, bias) : bias;
}

static void scale_scores(graph *g, scoring *s, double scale) {
  s->options.scale *= scale;
  s->options.fill *= scale;
  if (s->bias) s->bias = op_mul(g, s->bias, graph_scalar(g, s->type, scale));
}

/* The operator has one fill, which comes before the bias. Any other becomes part of the bias. */
static void mask_scores(graph *g, scoring *s, value *keep, double fill) {
  if (s->bias || (s->keep && s->options.fill != fill)) {
    value *zero = graph_scalar(g, s->type, 0);
    if (s->keep && s->options.fill != 0)
      add_bias(g, s, op_where(g, s->keep, zero, graph_scalar(g, s->type, s->options.fill)));
    s->bias = op_where(g, keep, s->bias ? s->bias : zero, graph_scalar(g, s->type, fill));
    fill = 0;
  }
  s->keep = s->keep ? op_logical_and(g, s->keep, keep) : keep;
  s->options.fill = fill;
}

static bool apply_step(graph *g, const pattern *p, step at, scoring *s) {
  const node *n = at.node;
  value *scaled = NULL;
  double x = 0, high = 0;
  if (match_scaling(n, &scaled, &x)) {
    scale_scores(g, s, x);
  } else if (match_clamp(n, &x, &high)) {
    /* This floor lifts only what two masks together have pushed below it. */
    if (s->keep || !s->bias) return false;
    s->bias = op_clamp(g, s->bias, x, high);
  } else if (n->op == OP_WHERE && match_uniform(input_of(n, 3 - at.scores), &x)) {
    value *condition = op_cast(g, input_of(n, 0), WEFT_BOOL);
    if (at.scores == 2) condition = op_logical_not(g, condition);
    mask_scores(g, s, to_frame(g, p, n, condition), x);
  } else if (n->op == OP_ADD || n->op == OP_SUB) {
    value *bias = op_cast(g, input_of(n, 1 - at.scores), s->type);
    add_bias(g, s, to_frame(g, p, n, n->op == OP_SUB ? op_neg(g, bias) : bias));
  }
  return true;
}

/* `v` without a scalar factor, which may lie under a transpose and goes into `scale`. */
static value *without_scale(graph *g, value *v, double *scale) {
  const node *transpose = private_producer(v, OP_TRANSPOSE);
  value *outer = transpose ? input_of(transpose, 0) : v, *inner = NULL;
  double x = 0;
  if (outer->uses != 1 || !match_scaling(outer->producer, &inner, &x) || inner->rank != v->rank)
    return v;
  *scale *= x;
  return transpose ? op_transpose(g, inner, permutation_of(transpose)) : inner;
}

static value *with_size(graph *g, value *v, int axis, dim size) {
  axis_list shape = axes_copy(shape_of(v));
  shape.items[axis] = size;
  return op_expand(g, v, as_ints(&shape));
}

static value *recognize_attention(graph *g, const node *n) {
  pattern p;
  /* float64 has kernels for the parts, and none for the whole. */
  if (result_of(n)->type == WEFT_FLOAT64 || !match_pattern(g, n, &p)) return NULL;
  scoring s = {p.widens ? WEFT_FLOAT32 : result_of(n)->type,
               .options = {.scale = 1, .fill = -INFINITY, .zero_nan = p.zero_nan}};
  const node *first = p.first_product;
  value *query = without_scale(g, input_of(first, 0), &s.options.scale);
  value *key = without_scale(g, input_of(first, 1), &s.options.scale);
  for (int i = 0; i < p.step_count; i++)
    if (!apply_step(g, &p, p.steps[i], &s)) return NULL;
  if (!(fabs(s.options.scale) <= FLT_MAX)) return NULL;
  if (!s.keep) s.options.fill = -INFINITY;
  query = to_frame(g, &p, first, query);
  key = to_frame(g, &p, first, op_swap_axes(g, key, key->rank - 2, key->rank - 1));
  value *values = to_frame(g, &p, n, input_of(n, 1));

  /* Whatever the original broadcast and the operator does not is expanded. */
  const value *weights = input_of(n, 0);
  dim rows = weights->shape[weights->rank - 2], columns = weights->shape[weights->rank - 1];
  query = op_expand(g, query, INTS(p.frame[0], p.frame[1], rows, query->shape[3]));
  if (key->shape[2] != values->shape[2]) key = with_size(g, key, 2, columns);
  if (key->shape[1] != 1 || values->shape[1] != 1) {
    key = with_size(g, key, 1, p.frame[1]);
    values = with_size(g, values, 1, p.frame[1]);
  }
  value_list inputs = VALUES(op_cast(g, query, s.type), op_cast(g, key, s.type),
                             op_cast(g, values, s.type), s.bias, s.keep);
  return op_cast(g, graph_op(g, OP_ATTENTION, inputs, &s.options), result_of(n)->type);
}

/* The [B, G, N, D] heads that `v` repeats, each in turn, to [B, H, N, D]. */
static value *repeated_heads(graph *g, value *v) {
  const node *cast = value_made_by(v, OP_CAST);
  const node *merge = value_made_by(cast ? input_of(cast, 0) : v, OP_RESHAPE);
  const node *expand = merge ? value_made_by(input_of(merge, 0), OP_EXPAND) : NULL;
  if (!expand) return NULL;
  value *heads = input_of(expand, 0);
  const value *repeated = result_of(expand);
  if (heads->rank != 5 || repeated->rank != 5 || !same_matrices(repeated, v)) return NULL;
  dim groups = repeated->shape[1];
  if (heads->shape[2] != 1 || !dim_is_static(groups) || groups == 0 ||
      dim_mul(g->dims, groups, repeated->shape[2]) != v->shape[1])
    return NULL;
  heads = op_expand(g, heads, INTS(repeated->shape[0], groups, 1, v->shape[2], v->shape[3]));
  heads = op_reshape(g, heads, INTS(v->shape[0], groups, v->shape[2], v->shape[3]));
  return op_cast(g, heads, v->type);
}

static value *share_heads(graph *g, const node *n) {
  value *key = repeated_heads(g, input_of(n, ATTENTION_KEY));
  value *values = repeated_heads(g, input_of(n, ATTENTION_VALUE));
  if (!key || !values || key->shape[1] != values->shape[1]) return NULL;
  value_list inputs = VALUES(input_of(n, ATTENTION_QUERY), key, values, input_of(n, ATTENTION_BIAS),
                             input_of(n, ATTENTION_KEEP), input_of(n, ATTENTION_SINK));
  return graph_op(g, OP_ATTENTION, inputs, n->options);
}

/* The operator broadcasts its masks itself. */
static value *drop_mask_expansion(graph *g, const node *n) {
  for (int i = ATTENTION_BIAS; i <= ATTENTION_KEEP; i++) {
    const node *expand = value_made_by(input_of(n, i), OP_EXPAND);
    if (!expand) continue;
    value_list inputs = copy_inputs(g, n);
    if (inputs.count) inputs.items[i] = input_of(expand, 0);
    return graph_op(g, OP_ATTENTION, inputs, n->options);
  }
  return NULL;
}

const rule attention_rules[] = {
    RULE(OP_MATMUL, recognize_attention),
    RULE(OP_ATTENTION, share_heads),
    RULE(OP_ATTENTION, drop_mask_expansion),
    {0},
};
