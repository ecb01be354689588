/* Three-dimensional windows from two-dimensional ones, and integer products from real ones. */
#include <string.h>

#include "base/integer.h"
#include "formats/translation/webnn.h"

enum { BATCH, CHANNELS, DEPTH, HEIGHT, WIDTH };

/* The most terms that a sum is unrolled into. */
enum { MAX_TERMS = 256 };

static int_list without_depth(int_list list) {
  int each = list.count / 3;
  return (int_list){2 * each, list.items ? list.items + each : NULL};
}

static value *add_term(graph *g, value *sum, value *term) {
  return sum ? op_add(g, sum, term) : term;
}

/* [N, C, D, H, W] as [N * D, C, H, W] */
static value *depth_into_batch(graph *g, value *x) {
  const dim *s = x->shape;
  return op_reshape(g, op_swap_axes(g, x, CHANNELS, DEPTH),
                    INTS(dim_mul(g->dims, s[BATCH], s[DEPTH]), s[CHANNELS], s[HEIGHT], s[WIDTH]));
}

static value *depth_out_of_batch(graph *g, value *x, dim batch, dim depth) {
  const dim *s = x->shape;
  return op_swap_axes(g, op_reshape(g, x, INTS(batch, depth, s[1], s[2], s[3])), CHANNELS, DEPTH);
}

static value *filter_plane(graph *g, value *filter, dim tap) {
  return op_squeeze(g, op_slice_axis(g, filter, DEPTH, tap, 1), DEPTH);
}

static bool has_few_taps(const value *filter) {
  return dim_is_static(filter->shape[DEPTH]) && filter->shape[DEPTH] <= MAX_TERMS;
}

bool translate_conv3d(graph *g, const node *n, value **out_values) {
  if (translate_to_channels_first(g, n, out_values)) return true;
  const conv_options *o = n->options;
  value *filter = n->inputs.items[1], *sum = NULL;
  if (!has_few_taps(filter)) return false;
  value *x = pad_or_crop(g, n->inputs.items[0], DEPTH, o->padding.items[0], o->padding.items[1]);
  conv_options flat = {without_depth(o->padding), without_depth(o->strides),
                       without_depth(o->dilations), o->groups};
  dim depth = n->outputs.items[0]->shape[DEPTH], stride = o->strides.items[0];
  dim extent = dim_add(g->dims, dim_mul(g->dims, depth, stride), 1 - stride);
  const dim *s = x->shape;
  for (dim tap = 0; tap < filter->shape[DEPTH]; tap++) {
    slice_options planes = {INTS(0, 0, tap * o->dilations.items[0], 0, 0),
                            INTS(s[BATCH], s[CHANNELS], extent, s[HEIGHT], s[WIDTH]),
                            INTS(1, 1, stride, 1, 1)};
    value *images = depth_into_batch(g, graph_op(g, OP_SLICE, VALUES(x), &planes));
    value *bias = tap == 0 ? n->inputs.items[2] : NULL;
    value *plane = filter_plane(g, filter, tap);
    sum = add_term(g, sum, graph_op(g, OP_CONV2D, VALUES(images, plane, bias), &flat));
  }
  return replace_with(out_values, depth_out_of_batch(g, sum, s[BATCH], depth));
}

/* Puts `stride` - 1 planes of zeros after each plane. */
static value *space_planes(graph *g, value *x, dim stride) {
  const dim *s = x->shape;
  if (stride == 1) return x;
  value *spaced = pad_or_crop(g, op_unsqueeze(g, x, DEPTH + 1), DEPTH + 1, 0, stride - 1);
  dim depth = dim_mul(g->dims, s[DEPTH], stride);
  return op_reshape(g, spaced, INTS(s[BATCH], s[CHANNELS], depth, s[HEIGHT], s[WIDTH]));
}

bool translate_conv_transpose3d(graph *g, const node *n, value **out_values) {
  if (translate_to_channels_first(g, n, out_values)) return true;
  const conv_transpose_options *o = n->options;
  value *x = n->inputs.items[0], *filter = n->inputs.items[1], *bias = n->inputs.items[2];
  if (!has_few_taps(filter)) return false;
  conv_transpose_options flat = {without_depth(o->padding),      without_depth(o->strides),
                                 without_depth(o->dilations),    without_depth(o->output_padding),
                                 without_depth(o->output_sizes), o->groups};
  dim_table *t = g->dims;
  value *images = depth_into_batch(g, x), *sum = NULL;
  for (dim tap = 0; tap < filter->shape[DEPTH]; tap++) {
    value *y =
        graph_op(g, OP_CONV_TRANSPOSE2D, VALUES(images, filter_plane(g, filter, tap)), &flat);
    y = space_planes(g, depth_out_of_batch(g, y, x->shape[BATCH], x->shape[DEPTH]),
                     o->strides.items[0]);
    dim before = dim_sub(t, tap * o->dilations.items[0], o->padding.items[0]);
    dim after = dim_sub(t, n->outputs.items[0]->shape[DEPTH], dim_add(t, y->shape[DEPTH], before));
    sum = add_term(g, sum, pad_or_crop(g, y, DEPTH, before, after));
  }
  return replace_with(out_values, bias ? op_add(g, sum, op_along_axis(g, bias, CHANNELS, 5)) : sum);
}

/* A pool over each plane, and then one over the depth. */
bool translate_pool3d(graph *g, const node *n, value **out_values) {
  if (translate_to_channels_first(g, n, out_values)) return true;
  const pool_options *o = n->options;
  op_id op = n->op == OP_MAX_POOL3D ? OP_MAX_POOL2D : OP_AVERAGE_POOL2D;
  value *x = n->inputs.items[0];
  const dim *in = x->shape, *out = n->outputs.items[0]->shape;
  dim area = dim_mul(g->dims, out[HEIGHT], out[WIDTH]);
  pool_options planes = {without_depth(o->window),
                         without_depth(o->padding),
                         without_depth(o->strides),
                         without_depth(o->dilations),
                         LAYOUT_NCHW,
                         o->rounding,
                         without_depth(o->output_sizes),
                         o->count_padding};
  pool_options depth = {INTS(o->window.items[0], 1),
                        INTS(o->padding.items[0], o->padding.items[1], 0, 0),
                        INTS(o->strides.items[0], 1),
                        INTS(o->dilations.items[0], 1),
                        LAYOUT_NCHW,
                        o->rounding,
                        o->output_sizes.items ? INTS(out[DEPTH], area) : (int_list){0},
                        o->count_padding};
  dim stacked = dim_mul(g->dims, in[CHANNELS], in[DEPTH]);
  value *y = op_reshape(g, x, INTS(in[BATCH], stacked, in[HEIGHT], in[WIDTH]));
  y = graph_op(g, op, VALUES(y), &planes);
  y = graph_op(g, op, VALUES(op_reshape(g, y, INTS(in[BATCH], in[CHANNELS], in[DEPTH], area))),
               &depth);
  return replace_with(out_values, op_reshape(g, y, shape_of(n->outputs.items[0])));
}

/* ---- Integer products ---- */

/* float32 holds a sum of this many products of byte differences exactly: 256 * 255^2 < 2^24. */
enum { EXACT_PRODUCTS = 256 };

static value *centred(graph *g, value *x, value *zero_point) {
  x = op_cast(g, x, WEFT_FLOAT32);
  return zero_point ? op_sub(g, x, op_cast(g, zero_point, WEFT_FLOAT32)) : x;
}

bool translate_matmul_integer_to_reals(graph *g, const node *n, value **out_values) {
  value *a = n->inputs.items[0], *b = n->inputs.items[1], *sum = NULL;
  dim inner = b->shape[b->rank - 2];
  if (!type_is_byte(a->type)) { /* floats cannot hold these, so all the terms are written out */
    value *terms = op_mul(g, op_unsqueeze(g, a, a->rank), op_unsqueeze(g, b, b->rank - 2));
    return replace_with(out_values,
                        op_reduce(g, OP_REDUCE_SUM, terms, INTS(terms->rank - 2), false));
  }
  if (!dim_is_static(inner) || inner == 0 || inner > EXACT_PRODUCTS * MAX_TERMS) return false;
  a = centred(g, a, n->inputs.items[2]);
  b = centred(g, b, n->inputs.items[3]);
  for (dim start = 0; start < inner; start += EXACT_PRODUCTS) {
    dim size = min_i64(inner - start, EXACT_PRODUCTS);
    value *columns = op_slice_axis(g, a, a->rank - 1, start, size);
    value *rows = op_slice_axis(g, b, b->rank - 2, start, size);
    sum = add_term(g, sum, op_cast(g, op_matmul(g, columns, rows), WEFT_INT32));
  }
  return replace_with(out_values, sum);
}

/* The channels `start` to `start` + `size` - 1 of each group. */
static value *slice_groups(graph *g, value *x, dim groups, dim start, dim size) {
  if (groups == 1 || size * groups == x->shape[CHANNELS]) {
    return op_slice_axis(g, x, CHANNELS, start, size * groups);
  }
  dim shape[MAX_RANK];
  memcpy(shape, x->shape, sizeof shape);
  shape[CHANNELS] = groups * size;
  dim area = dim_product(g->dims, x->shape + 2, x->rank - 2);
  value *grouped =
      op_reshape(g, x, INTS(x->shape[BATCH], groups, x->shape[CHANNELS] / groups, area));
  return op_reshape(g, op_slice_axis(g, grouped, 2, start, size), (int_list){x->rank, shape});
}

bool translate_conv_integer_to_reals(graph *g, const node *n, value **out_values) {
  if (translate_to_channels_first(g, n, out_values)) return true;
  value *x = n->inputs.items[0], *filter = n->inputs.items[1], *sum = NULL;
  value *x_zero = n->inputs.items[2], *filter_zero = n->inputs.items[3];
  if (!value_is_static(filter) || !dim_is_static(x->shape[CHANNELS])) return false;
  dim channels = filter->shape[CHANNELS];
  dim step = EXACT_PRODUCTS / dim_product(g->dims, filter->shape + 2, filter->rank - 2);
  if (channels == 0 || channels > step * MAX_TERMS) return false;
  x = centred(g, x, x_zero ? op_reshape(g, x_zero, NO_INTS) : NULL);
  filter = centred(g, filter, filter_zero ? op_along_axis(g, filter_zero, 0, filter->rank) : NULL);
  const conv_options *o = n->options;
  for (dim start = 0; start < channels && !graph_failed(g); start += step) {
    dim size = min_i64(channels - start, step);
    value *part = slice_groups(g, x, o->groups, start, size);
    value *weights = op_slice_axis(g, filter, CHANNELS, start, size);
    value *term = graph_op(g, x->rank == 4 ? OP_CONV2D : OP_CONV3D, VALUES(part, weights), o);
    /* Another implementation's convolution may be a little inexact. */
    sum = add_term(g, sum, op_cast(g, op_round_even(g, term), WEFT_INT32));
  }
  return replace_with(out_values, sum);
}
