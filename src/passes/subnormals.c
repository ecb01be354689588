/* Weight decay leaves dead channels with subnormal weights, which x86 multiplies up to a hundred
 * times more slowly. The weights of such a channel are lifted by a power of two, and the channel
 * itself is lowered by as much: before the product if it is an input, and after it if an output.
 *
 * An input's lift keeps its weights below 1, so if it underflows, a term errs by no more than the
 * least rounding. An output's keeps them so small that no sum of finite inputs overflows. */
#include <float.h>
#include <math.h>

#include "base/integer.h"
#include "passes/layout.h"
#include "passes/match.h"

/* As exponents. The least makes every subnormal number normal, and the most leaves ordinary inputs
 * normal too. */
enum { LEAST_LIFT = 24, MOST_LIFT = 64 };

/* The runs lie near the start, since each read of a mapped file brings in the pages around it. */
enum { SAMPLED_RUNS = 8, SAMPLED_RUN = 256, SAMPLED_SPAN = 1 << 17 };

enum { INPUTS, OUTPUTS, SIDES };

typedef struct {
  float largest;
  bool has_subnormal;
  double lift;
} channel;

/* A product's inputs or its outputs. */
typedef struct {
  int64_t count;
  int64_t size, stride; /* of their axis in the weights, which may be only one group long */
  channel *channels;
} side;

typedef struct {
  const value *weights, *bias;
  side sides[SIDES];
  int64_t groups, taps, tap_stride;
} product;

static void note_weight(channel *c, float x) {
  const float size = fabsf(x);
  c->largest = size > c->largest ? size : c->largest;
  c->has_subnormal |= (size > 0) & (size < FLT_MIN);
}

/* Only speed depends on this, so a sample of what is stored spares reading all weights. */
static bool shows_subnormals(const value *v) {
  if (!v) return false;
  while (!v->data) v = input_of(v->producer, 0);
  const int64_t span = min_i64(static_count(v), SAMPLED_SPAN);
  channel sample = {0};
  for (int64_t first = 0; first < span; first += max_i64(span / SAMPLED_RUNS, SAMPLED_RUN)) {
    for (int64_t i = first; i < min_i64(first + SAMPLED_RUN, span); i++)
      note_weight(&sample, constant_float(v, i));
  }
  value_evict(v, v->data, type_bytes(v->type, span));
  return sample.has_subnormal;
}

/* Notes each weight in its two channels or, with `lifted`, stores it there as they lift it. */
static void visit_weights(const product *p, float *lifted) {
  const bool flips = p->sides[INPUTS].stride > p->sides[OUTPUTS].stride;
  const side *outer = &p->sides[!flips], *inner = &p->sides[flips];
  const int64_t rows = outer->count / p->groups, columns = inner->count / p->groups;
  for (int64_t row = 0; row < outer->count; row++) {
    const int64_t column = row / rows * columns;
    const int64_t start = row % outer->size * outer->stride + column % inner->size * inner->stride;
    channel *a = &outer->channels[row];
    for (int64_t tap = 0; tap < p->taps; tap++) {
      int64_t at = start + tap * p->tap_stride;
      for (channel *b = inner->channels + column, *end = b + columns; b < end; b++) {
        const float x = constant_float(p->weights, at);
        if (lifted) {
          lifted[at] = (float)(x * a->lift * b->lift);
        } else {
          note_weight(a, x);
          note_weight(b, x);
        }
        at += inner->stride;
      }
    }
  }
}

/* Keeps each channel's weights below 1 / `terms`, and gives whether any is lifted. */
static bool choose_lifts(const side *s, int64_t terms) {
  bool lifts = false;
  for (channel *c = s->channels; c < s->channels + s->count; c++) {
    c->lift = 1;
    if (!c->has_subnormal || c->largest >= 1) continue;
    const int room = -ilogb((double)c->largest * (double)terms) - 1;
    if (room >= LEAST_LIFT) c->lift = ldexp(1, (int)min_i64(room, MOST_LIFT));
    lifts |= c->lift > 1;
  }
  return lifts;
}

static value *lowered(graph *g, value *x, const side *s, int axis) {
  dim shape[MAX_RANK];
  for (int i = 0; i < x->rank; i++) shape[i] = i == axis ? s->count : 1;
  float *factors;
  value *v = graph_constant_new(g, WEFT_FLOAT32, x->rank, shape, (void **)&factors);
  for (int64_t i = 0; factors && i < s->count; i++) factors[i] = (float)(1 / s->channels[i].lift);
  return op_mul(g, x, v);
}

static value *lifted_weights(graph *g, const product *p) {
  float *to;
  value *v = graph_constant_new(g, WEFT_FLOAT32, p->weights->rank, p->weights->shape, (void **)&to);
  if (to) visit_weights(p, to);
  return v;
}

static value *lifted_bias(graph *g, const product *p) {
  const side *outputs = &p->sides[OUTPUTS];
  float *to;
  value *v = graph_constant_new(g, WEFT_FLOAT32, 1, &outputs->count, (void **)&to);
  for (int64_t i = 0; to && i < outputs->count; i++)
    to[i] = (float)(constant_float(p->bias, i) * outputs->channels[i].lift);
  return v;
}

static value *lift_channels(graph *g, const node *n, const product *p) {
  const side *in = &p->sides[INPUTS], *out = &p->sides[OUTPUTS];
  visit_weights(p, NULL);
  for (int64_t i = 0; p->bias && i < out->count; i++)
    note_weight(&out->channels[i], constant_float(p->bias, i));
  const bool lifts_inputs = choose_lifts(in, 1);
  /* The bias is a term too, and half of the range is left for rounding. */
  const bool lifts_outputs = choose_lifts(out, 2 * (in->count / p->groups * p->taps + 1));
  if (!lifts_inputs && !lifts_outputs) return NULL;
  const value_list inputs = copy_inputs(g, n);
  if (graph_failed(g)) return NULL;
  const int axis = n->op == OP_MATMUL ? result_of(n)->rank - 1 : conv_channel_axis(n);
  if (lifts_inputs) inputs.items[0] = lowered(g, input_of(n, 0), in, axis);
  inputs.items[1] = lifted_weights(g, p);
  if (p->bias) inputs.items[CONV_BIAS] = lifted_bias(g, p);
  value *result = graph_op(g, n->op, inputs, n->options);
  return lifts_outputs && !graph_failed(g) ? lowered(g, result, out, axis) : result;
}

static side side_at(const value *weights, dim axis, int64_t groups) {
  side s = {weights->shape[axis] * groups, weights->shape[axis], 1};
  for (dim later = axis + 1; later < weights->rank; later++) s.stride *= weights->shape[later];
  return s;
}

static product product_of(const node *n, const value *weights, const value *bias) {
  if (n->op == OP_MATMUL)
    return (product){weights, NULL, {side_at(weights, 0, 1), side_at(weights, 1, 1)}, 1, 1};
  const axis_list axes = conv_filter_axes(n);
  const bool transposed = op_is_transposed_conv(n->op);
  const int64_t groups = transposed ? ((const conv_transpose_options *)n->options)->groups
                                    : ((const conv_options *)n->options)->groups;
  const side in = side_at(weights, axes.items[axes.count - 1], transposed ? 1 : groups);
  const side out = side_at(weights, axes.items[0], transposed ? groups : 1);
  /* In every layout, the window's axes lie together. */
  return (product){weights,
                   bias,
                   {in, out},
                   groups,
                   static_count(weights) / in.size / out.size,
                   side_at(weights, axes.items[axes.count - 2], 1).stride};
}

static value *lift_subnormal_weights(graph *g, const node *n) {
  value *weights = input_of(n, 1), *bias = n->op == OP_MATMUL ? NULL : input_of(n, CONV_BIAS);
  if (!g->target->slow_subnormals || weights->type != WEFT_FLOAT32 ||
      (n->op == OP_MATMUL && weights->rank != 2) || !is_compact_constant(weights) ||
      static_count(weights) == 0 || (bias && !is_compact_constant(bias)) ||
      !(shows_subnormals(weights) || shows_subnormals(bias))) {
    return NULL;
  }
  const value *dense_weights = dense_constant(g, weights), *dense_bias = dense_constant(g, bias);
  if (!dense_weights || (bias && !dense_bias)) return NULL;
  product p = product_of(n, dense_weights, dense_bias);
  side *in = &p.sides[INPUTS], *out = &p.sides[OUTPUTS];
  arena scratch = {0};
  value *result = NULL;
  in->channels = ARENA_NEW(&scratch, channel, in->count + out->count);
  if (in->channels) {
    out->channels = in->channels + in->count;
    result = lift_channels(g, n, &p);
  } else {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  arena_free(&scratch);
  return result;
}

const rule subnormal_rules[] = {
    RULE(OP_MATMUL, lift_subnormal_weights),
    RULE(OP_CONV2D, lift_subnormal_weights),
    RULE(OP_CONV3D, lift_subnormal_weights),
    RULE(OP_CONV_TRANSPOSE2D, lift_subnormal_weights),
    RULE(OP_CONV_TRANSPOSE3D, lift_subnormal_weights),
    {0},
};
