#include "support/random_graph.h"

#include <math.h>

#include "graph/decompose.h"
#include "passes/axes.h"

enum { MAX_VALUES = 64, MAX_SIZE = 6000, SYMBOL_SIZE = 4, HIGHEST_RANK = 6 };

typedef struct {
  trial *trial;
  graph *graph;
  value *values[MAX_VALUES];
  int count;
} maker;

/* Gives NULL if it does not suit `x`. */
typedef value *step_maker(maker *m, value *x);

static int below(maker *m, int64_t count) {
  return (int)random_int(&m->trial->random, 0, count - 1);
}

#define PICK(m, ...) ((const int[]){__VA_ARGS__})[below(m, COUNT_OF(((const int[]){__VA_ARGS__})))]

static bool is_small(int_list shape) {
  int64_t size = 1;
  for (int i = 0; i < shape.count; i++)
    size *= dim_is_static(shape.items[i]) ? shape.items[i] : SYMBOL_SIZE;
  return size <= MAX_SIZE;
}

static bool is_filled(maker *m, const value *x, int axis) {
  return dim_low(m->graph->dims, x->shape[axis]) > 0;
}

static axis_list random_permutation(maker *m, int rank) {
  axis_list keys = {rank};
  for (int i = 0; i < rank; i++) keys.items[i] = below(m, 1000);
  return axes_sorting(as_ints(&keys));
}

/* Axes in any order, none of which can be empty. */
static axis_list random_axes(maker *m, const value *x) {
  axis_list order = random_permutation(m, x->rank), axes = {0};
  for (int i = 0; i < x->rank; i++)
    if (is_filled(m, x, (int)order.items[i]) && below(m, 2))
      axes.items[axes.count++] = order.items[i];
  return axes;
}

static value *constant(maker *m, const value *like, int_list shape, double low, double high) {
  if (!type_is_float(like->type)) return trial_constant(m->trial, like->type, shape);
  return trial_constant_in(m->trial, like->type, shape, low, high);
}

static bool broadcasts_to(const value *v, const value *x) {
  if (v->type != x->type || v->rank > x->rank) return false;
  axis_list shape = axes_raised(shape_of(v), x->rank);
  for (int i = 0; i < x->rank; i++)
    if (shape.items[i] != 1 && shape.items[i] != x->shape[i]) return false;
  return true;
}

/* An earlier value or a constant that broadcasts to `x`. */
static value *partner(maker *m, value *x) {
  for (int tries = below(m, 2) * m->count; tries > 0; tries--) {
    value *v = m->values[below(m, m->count)];
    if (v != x && broadcasts_to(v, x)) return v;
  }
  if (below(m, 4) == 0) return scalar_like(m->graph, x, PICK(m, 0, 1, 1, 2));
  axis_list shape = {below(m, x->rank + 1)};
  for (int i = 0; i < shape.count; i++) {
    dim size = x->shape[x->rank - shape.count + i];
    shape.items[i] = dim_is_static(size) && below(m, 2) ? size : 1;
  }
  return constant(m, x, as_ints(&shape), -1, 1);
}

/* ---- Any type ---- */

static value *binary(maker *m, value *x) {
  op_id op = PICK(m, OP_ADD, OP_ADD, OP_SUB, OP_MUL, OP_MAX, OP_MIN);
  if (!type_is_float(x->type) && below(m, 4) == 0) op = OP_DIV;
  value *other = partner(m, x);
  return below(m, 2) ? op_binary(m->graph, op, x, other) : op_binary(m->graph, op, other, x);
}

/* Only integers are compared as they are computed, as they have no rounding error. */
static value *choose(maker *m, value *x) {
  graph *g = m->graph;
  value *tested =
      type_is_float(x->type) ? trial_constant_in(m->trial, WEFT_INT8, NO_INTS, 0, 1) : x;
  if (type_is_float(x->type) && x->rank > 0) tested = op_iota(g, WEFT_INT32, x->shape[x->rank - 1]);
  op_id op = PICK(m, OP_LESSER, OP_EQUAL, OP_GREATER_OR_EQUAL);
  value *condition = op_binary(g, op, tested, scalar_like(g, tested, below(m, 3)));
  return op_where(g, below(m, 2) ? op_logical_not(g, condition) : condition, x, partner(m, x));
}

static value *cast(maker *m, value *x) {
  int other =
      type_is_float(x->type) ? WEFT_FLOAT64 : PICK(m, WEFT_INT8, WEFT_UINT8, WEFT_INT64, WEFT_BOOL);
  return op_cast(m->graph, op_cast(m->graph, x, other), x->type);
}

static value *clamp(maker *m, value *x) {
  return below(m, 2) ? op_relu(m->graph, x) : op_clamp(m->graph, x, -below(m, 2), 1 + below(m, 2));
}

static value *transpose(maker *m, value *x) {
  axis_list permutation = random_permutation(m, x->rank);
  if (x->rank == 4 && below(m, 2))
    permutation = axes_copy(below(m, 2) ? INTS(0, 3, 1, 2) : INTS(0, 2, 3, 1));
  return op_transpose(m->graph, x, as_ints(&permutation));
}

/* Splits, merges and inserts axes, or goes back to an earlier value's shape. */
static value *reshape(maker *m, value *x) {
  graph *g = m->graph;
  const value *earlier = m->values[below(m, m->count)];
  if (value_count(g, earlier) == value_count(g, x)) return op_reshape(g, x, shape_of(earlier));
  axis_list shape = {0};
  for (int i = 0; i < x->rank; i++) {
    dim size = x->shape[i], part = 1 + below(m, 3);
    if (shape.count > 0 && below(m, 4) == 0) {
      size = dim_mul(g->dims, size, shape.items[--shape.count]);
    }
    if (dim_is_static(size) && size % part == 0 && below(m, 4) == 0) {
      shape.items[shape.count++] = part;
      size /= part;
    }
    shape.items[shape.count++] = size;
  }
  return shape.count <= HIGHEST_RANK ? op_reshape(g, x, as_ints(&shape)) : NULL;
}

static value *slice(maker *m, value *x) {
  axis_list starts = {x->rank}, sizes = axes_copy(shape_of(x)), strides = {x->rank};
  for (int i = 0; i < x->rank; i++) {
    strides.items[i] = below(m, 6) ? 1 : 2;
    if (is_filled(m, x, i) && x->shape[i] != 1 && below(m, 3) == 0) starts.items[i] = 1;
    sizes.items[i] = below(m, 60) ? dim_sub(m->graph->dims, sizes.items[i], starts.items[i]) : 0;
  }
  return graph_op(m->graph, OP_SLICE, VALUES(x),
                  &(slice_options){as_ints(&starts), as_ints(&sizes), as_ints(&strides)});
}

static value *concat(maker *m, value *x) {
  if (x->rank == 0) return NULL;
  value *other = op_expand(m->graph, partner(m, x), shape_of(x));
  int axis = below(m, x->rank);
  return op_concat(m->graph, below(m, 2) ? VALUES(x, other) : VALUES(other, x, x), axis);
}

static value *split(maker *m, value *x) {
  int axis = x->rank ? below(m, x->rank) : 0;
  if (x->rank == 0 || !is_filled(m, x, axis) || x->shape[axis] == 1) return NULL;
  dim first = dim_floor_div(m->graph->dims, x->shape[axis], 2);
  split_options options = {INTS(first, dim_sub(m->graph->dims, x->shape[axis], first)), axis};
  value_list parts = graph_apply(m->graph, OP_SPLIT, VALUES(x), &options);
  return graph_result(m->graph, parts, below(m, 2));
}

static value *pad(maker *m, value *x) {
  axis_list beginning = {x->rank}, ending = {x->rank}, axes = random_axes(m, x);
  for (int i = 0; i < axes.count; i++) {
    beginning.items[axes.items[i]] = below(m, 2);
    ending.items[axes.items[i]] = below(m, 3);
  }
  pad_options options = {as_ints(&beginning), as_ints(&ending),
                         PICK(m, PAD_CONSTANT, PAD_CONSTANT, PAD_EDGE, PAD_REFLECTION)};
  options.value = REAL_NUMBER(below(m, 4) == 0);
  return graph_op(m->graph, OP_PAD, VALUES(x), &options);
}

static value *repeat(maker *m, value *x) {
  axis_list counts = {x->rank}, shape = axes_copy(shape_of(x)), axes = random_axes(m, x);
  for (int i = 0; i < x->rank; i++) {
    counts.items[i] = below(m, 4) ? 1 : 2;
    if (x->shape[i] == 1) shape.items[i] = 1 + below(m, 3);
  }
  switch (below(m, 3)) {
  case 0:
    return graph_op(m->graph, OP_TILE, VALUES(x), &(tile_options){as_ints(&counts)});
  case 1:
    return graph_op(m->graph, OP_REVERSE, VALUES(x), &(reverse_options){as_ints(&axes)});
  default:
    return op_expand(m->graph, x, as_ints(&shape));
  }
}

static value *gather(maker *m, value *x) {
  axis_list axes = random_axes(m, x);
  if (axes.count == 0) return NULL;
  int_list shape = below(m, 2) ? NO_INTS : INTS(1 + below(m, 3));
  return op_gather(m->graph, x, trial_constant_in(m->trial, WEFT_INT32, shape, -3, 3),
                   (int)axes.items[0]);
}

static value *reduce(maker *m, value *x) {
  axis_list axes = random_axes(m, x);
  op_id op = PICK(m, OP_REDUCE_MAX, OP_REDUCE_MIN,
                  type_is_float(x->type) ? OP_REDUCE_MEAN : OP_REDUCE_SUM);
  if (!type_is_float(x->type) && axes.count > 0 && below(m, 3) == 0) {
    arg_options options = {axes.items[0], below(m, 2), WEFT_INT32};
    return op_cast(m->graph, graph_op(m->graph, OP_ARG_MAX, VALUES(x), &options), x->type);
  }
  return op_reduce(m->graph, op, x, as_ints(&axes), below(m, 3));
}

/* ---- Floats ---- */

static value *activation(maker *m, value *x) {
  graph *g = m->graph;
  switch (below(m, 8)) {
  case 0:
    return decompose(g, OP_SILU, VALUES(x), NULL);
  case 1:
    return decompose(g, OP_GELU_TANH, VALUES(x), NULL);
  case 2:
    return op_binary(g, OP_PRELU, x, partner(m, x));
  case 3:
    return op_pow(g, op_tanh(g, x), scalar_like(g, x, 1 + below(m, 3)));
  default:
    return op_unary(
        g,
        PICK(m, OP_TANH, OP_SIGMOID, OP_GELU, OP_NEG, OP_ABS, OP_HARD_SWISH, OP_ERF, OP_IDENTITY),
        x);
  }
}

/* The large epsilon keeps nearly equal elements from magnifying their rounding errors. */
static value *normalize(maker *m, value *x) {
  graph *g = m->graph;
  axis_list axes = random_axes(m, x), shape = axes_permute(shape_of(x), as_ints(&axes));
  layer_norm_options options = {as_ints(&axes), 0.5};
  if (axes.count == 0) return NULL;
  value *scale = NULL;
  bool is_static = dim_is_static(dim_product(g->dims, shape.items, shape.count));
  if (is_static && below(m, 2)) scale = constant(m, x, as_ints(&shape), -1, 1);
  switch (below(m, 4)) {
  case 0:
    return op_softmax(g, x, (int)axes.items[0]);
  case 1:
    return graph_op(g, OP_LAYER_NORMALIZATION, VALUES(x, scale, scale), &options);
  case 2:
    x = op_sub(g, x, op_reduce(g, OP_REDUCE_MEAN, x, options.axes, true));
    break;
  default:
    break;
  }
  return decompose_rms_normalization(g, VALUES(x, scale, NULL), &options);
}

static value *normalize_channels(maker *m, value *x) {
  int axis = x->rank < 2 || below(m, 2) ? x->rank - 1 : 1;
  if (axis < 0 || !dim_is_static(x->shape[axis])) return NULL;
  value *v[4];
  for (int i = 0; i < COUNT_OF(v); i++) v[i] = constant(m, x, INTS(x->shape[axis]), 0.5, 1);
  instance_norm_options instance = {0.5, axis == 1 ? LAYOUT_NCHW : LAYOUT_NHWC};
  if (x->rank == 4 && below(m, 2))
    return graph_op(m->graph, OP_INSTANCE_NORMALIZATION, VALUES(x, v[0], v[1]), &instance);
  return graph_op(m->graph, OP_BATCH_NORMALIZATION, VALUES(x, v[0], v[1], v[2], v[3]),
                  &(batch_norm_options){axis, 1e-5});
}

static value *weights(maker *m, const value *like, int_list shape, dim terms) {
  double bound = 1 / sqrt((double)(terms ? terms : 1));
  return constant(m, like, shape, -bound, bound);
}

static value *linear(maker *m, value *x) {
  if (x->rank < 2 || !dim_is_static(x->shape[x->rank - 1])) return NULL;
  dim inputs = x->shape[x->rank - 1], outputs = below(m, 2) ? inputs : 1 + below(m, 20);
  if (x->rank > 2) return op_matmul(m->graph, x, weights(m, x, INTS(inputs, outputs), inputs));
  value *w = weights(m, x, INTS(outputs, inputs), inputs),
        *bias = constant(m, x, INTS(outputs), -1, 1);
  return graph_op(m->graph, OP_GEMM, VALUES(x, w, bias), &(gemm_options){0.5, 1, false, true});
}

static value *attend(maker *m, value *x) {
  graph *g = m->graph;
  if (x->rank < 2) return NULL;
  dim length = x->shape[x->rank - 2];
  if (!is_small(INTS(length, length, 8))) return NULL;
  value *bounded = op_tanh(g, x);
  value *scores = op_matmul(g, bounded, op_swap_axes(g, bounded, x->rank - 2, x->rank - 1));
  scores = op_mul(g, scores, scalar_like(g, x, 0.125));
  for (int i = below(m, 3); i > 0; i--)
    scores = below(m, 2) ? choose(m, scores) : op_add(g, scores, partner(m, scores));
  return op_matmul(g, op_softmax(g, scores, x->rank - 1), x);
}

/* The first spatial axis in a random layout, or 0 if `x` is no image in it. */
static int image_axis(maker *m, const value *x, input_layout *out_layout) {
  *out_layout = below(m, 3) ? LAYOUT_NCHW : LAYOUT_NHWC;
  int first = *out_layout == LAYOUT_NCHW ? 2 : 1, channels = *out_layout == LAYOUT_NCHW ? 1 : 3;
  bool suits = x->rank == 4 && dim_is_static(x->shape[channels]) && x->shape[channels] > 0 &&
               is_filled(m, x, first) && is_filled(m, x, first + 1);
  return suits ? first : 0;
}

static value *convolve(maker *m, value *x) {
  input_layout layout;
  if (x->rank == 3) {
    value *y = convolve(m, op_unsqueeze(m->graph, x, 2));
    return y && y->shape[2] == 1 ? op_squeeze(m->graph, y, 2) : y;
  }
  int first = image_axis(m, x, &layout);
  if (!first) return NULL;
  dim channels = x->shape[first == 2 ? 1 : 3], size = PICK(m, 1, 1, 3, 3, 5), margin = size / 2;
  dim groups = below(m, 3) ? 1 : channels % 2 || below(m, 2) ? channels : 2;
  dim outputs = below(m, 2) ? channels : groups * (1 + below(m, groups == 1 ? 20 : 2));
  dim inputs = channels / groups, stride = below(m, 4) ? 1 : 2, terms = inputs * size * size;
  value *bias = below(m, 2) ? constant(m, x, INTS(outputs), -1, 1) : NULL;
  int_list padding = INTS(margin, margin, margin, margin), strides = INTS(stride, stride);
  if (below(m, 6) == 0) {
    conv_transpose_options options = {padding, strides, .groups = groups, layout, TRANSPOSED_IOHW};
    value *filter = weights(m, x, INTS(channels, outputs / groups, size, size), terms);
    return graph_op(m->graph, OP_CONV_TRANSPOSE2D, VALUES(x, filter, bias), &options);
  }
  conv_options options = {padding, strides, .groups = groups, layout,
                          below(m, 2) ? FILTER_OIHW : FILTER_HWIO};
  int_list shape = options.filter_layout == FILTER_OIHW ? INTS(outputs, inputs, size, size)
                                                        : INTS(size, size, inputs, outputs);
  return graph_op(m->graph, OP_CONV2D, VALUES(x, weights(m, x, shape, terms), bias), &options);
}

static value *resample(maker *m, value *x) {
  input_layout layout;
  int first = image_axis(m, x, &layout);
  if (!first) return NULL;
  if (below(m, 3) == 0) {
    resample_options options = {
        below(m, 2), {2, (double[]){2, 1.5}}, .axes = INTS(first, first + 1)};
    return graph_op(m->graph, OP_RESAMPLE2D, VALUES(x), &options);
  }
  op_id op = PICK(m, OP_AVERAGE_POOL2D, OP_MAX_POOL2D);
  dim stride = 1 + below(m, 2);
  pool_options options = {INTS(3, 2), INTS(1, 1, 0, 1), INTS(stride, stride), .layout = layout};
  if (value_is_static(x) && below(m, 3) == 0) options = (pool_options){.layout = layout};
  return graph_op(m->graph, op, VALUES(x), &options);
}

static value *make_step(maker *m) {
  static step_maker *const any_type[] = {
      binary,  binary,  binary, choose, cast,  clamp, transpose, transpose, transpose, reshape,
      reshape, reshape, slice,  concat, split, pad,   repeat,    gather,    reduce};
  static step_maker *const floats[] = {activation, activation, normalize, normalize_channels,
                                       linear,     linear,     attend,    convolve,
                                       convolve,   convolve,   convolve,  resample};
  value *x = m->values[below(m, 4) ? m->count - 1 : below(m, m->count)];
  if (type_is_float(x->type) && below(m, 2)) return floats[below(m, COUNT_OF(floats))](m, x);
  return any_type[below(m, COUNT_OF(any_type))](m, x);
}

static value *make_row_step(maker *m) {
  static step_maker *const makers[] = {linear,  linear,     linear,    linear, binary,    binary,
                                       choose,  activation, normalize, attend, transpose, reshape,
                                       reshape, slice,      concat,    repeat, reduce};
  return makers[below(m, COUNT_OF(makers))](m, m->values[m->count - 1]);
}

static value *few_rows(maker *m, value *x) {
  const int axis = x->rank > 1 ? below(m, x->rank - 1) : 0;
  if (x->rank == 0 || !is_filled(m, x, axis)) return x;
  int_list shape = below(m, 2) ? NO_INTS : INTS(1 + below(m, 2));
  value *indices =
      (below(m, 2) ? trial_input_in : trial_constant_in)(m->trial, WEFT_INT32, shape, -3, 3);
  return op_gather(m->graph, x, indices, axis);
}

static value *grow(maker *m, data_type type, int steps, value *(*next)(maker *m)) {
  trial *t = m->trial;
  axis_list shape = {PICK(m, 0, 1, 2, 3, 3, 4, 4, 4, 4, 4, 5)};
  for (int i = 0; i < shape.count; i++)
    shape.items[i] = PICK(m, 1, 2, 3, 4, 4, 6, 8, shape.count < 4 ? 35 : 5);
  if (shape.count > 0 && below(m, 2)) shape.items[0] = trial_symbol(t, 0);
  if (shape.count > 2 && below(m, 3) == 0) {
    shape.items[2] = t->symbols[1] = dim_symbol(t->graph->dims, "length", 1, MAX_ELEMENTS);
  }
  for (int i = 0; i < 2; i++) m->values[m->count++] = trial_input(t, type, as_ints(&shape));
  for (int i = 0; i < steps && m->count < MAX_VALUES; i++) {
    value *v = next(m);
    if (v && is_small(shape_of(v))) m->values[m->count++] = v;
  }
  return m->values[m->count - 1];
}

void random_graph(trial *t, data_type type, int steps) {
  maker m = {t, t->graph};
  trial_output(t, grow(&m, type, steps, make_step));
  for (int i = below(&m, 3); i > 0; i--) trial_output(t, m.values[below(&m, m.count)]);
}

void random_graph_with_few_rows_read(trial *t, int steps) {
  maker m = {t, t->graph};
  trial_output(t, few_rows(&m, grow(&m, WEFT_FLOAT32, steps, make_row_step)));
  if (below(&m, 4) == 0) trial_output(t, few_rows(&m, m.values[below(&m, m.count)]));
}
