/* gridSample as one gather of all the pixels that the points touch, and their weighted sum. */
#include "graph/decompose.h"
#include "graph/ops/sampling.h"

/* Folds `x` into [low, low + span], as between two mirrors. */
static value *reflect(graph *g, value *x, double low, double span) {
  value *period = scalar_like(g, x, 2 * span), *away = op_abs(g, add_number(g, x, -low));
  value *phase = op_sub(g, away, op_mul(g, op_floor(g, op_div(g, away, period)), period));
  return op_sub(g, scalar_like(g, x, low + span), op_abs(g, add_number(g, phase, -span)));
}

/* A coordinate in pixels, brought inside the image unless the outside is zeros. NaN becomes 0. */
static value *confine(graph *g, const grid_sample_options *o, value *x, double size) {
  if (o->outside == OUTSIDE_ZEROS) return x;
  const double margin = o->units == GRID_EDGES ? 0.5 : 0;
  if (o->outside == OUTSIDE_REFLECTION && size > 1) {
    x = reflect(g, x, -margin, size - 1 + 2 * margin);
  }
  value *zero = scalar_like(g, x, 0);
  return op_where(g, op_greater(g, x, zero), op_clamp(g, x, 0, size - 1), zero);
}

static value *to_pixels(graph *g, grid_units units, value *x, double size) {
  if (units == GRID_PIXELS) return x;
  value *twice = mul_number(g, add_number(g, x, 1), units == GRID_CORNERS ? size - 1 : size);
  return mul_number(g, add_number(g, twice, units == GRID_CORNERS ? 0 : -1), 0.5);
}

/* Keys' kernel, with a coefficient of -0.75, for distances up to 2. */
static value *cubic_weights(graph *g, value *d) {
  value *square = op_mul(g, d, d), *rest = add_number(g, d, -2);
  value *inner = add_number(g, op_mul(g, square, add_number(g, mul_number(g, d, 1.25), -2.25)), 1);
  value *outer = mul_number(g, op_mul(g, add_number(g, d, -1), op_mul(g, rest, rest)), -0.75);
  return op_where(g, op_lesser_or_equal(g, d, scalar_like(g, d, 1)), inner, outer);
}

/* Both are [points, taps]. Nearest sampling has no weights. */
typedef struct {
  value *pixels, *weights;
} taps;

/* `x` is [points, 1]. A pixel outside the image gets the number `size`, where a 0 lies. */
static taps axis_taps(graph *g, const grid_sample_options *o, value *x, double size) {
  taps t = {0};
  if (o->mode == INTERPOLATE_NEAREST) {
    t.pixels = op_round_even(g, confine(g, o, x, size));
  } else {
    const bool cubic = o->mode == INTERPOLATE_CUBIC;
    if (o->outside != OUTSIDE_ZEROS) {
      value *inside = confine(g, o, x, size);
      x = op_where(g, op_is_infinite(g, x), inside, x);
    }
    value *steps = add_number(g, op_iota(g, x->type, cubic ? 4 : 2), cubic ? -1 : 0);
    value *below = op_floor(g, x), *distance = op_abs(g, op_sub(g, op_sub(g, x, below), steps));
    t.pixels = confine(g, o, op_add(g, below, steps), size);
    t.weights = cubic ? cubic_weights(g, distance) : op_sub(g, scalar_like(g, x, 1), distance);
  }
  if (o->outside == OUTSIDE_ZEROS) {
    value *inside = op_equal(g, t.pixels, op_clamp(g, t.pixels, 0, size - 1));
    t.pixels = op_where(g, inside, t.pixels, scalar_like(g, x, size));
    if (t.weights) t.weights = op_where(g, inside, t.weights, scalar_like(g, x, 0));
  }
  t.pixels = op_cast(g, t.pixels, WEFT_INT32);
  return t;
}

/* `op` on each pair of an element of a row of `a` and one of the same row of `b`. */
static value *all_pairs(graph *g, op_id op, value *a, value *b) {
  const dim points = a->shape[0], count = a->shape[1] * b->shape[1];
  a = op_unsqueeze(g, a, 2);
  return op_reshape(g, op_binary(g, op, a, op_unsqueeze(g, b, 1)), INTS(points, count));
}

value *decompose_grid_sample(graph *g, value_list inputs, const void *given) {
  const grid_sample_options *o = given;
  value *x = inputs.items[0], *grid = inputs.items[1];
  const data_type type = x->type, real = grid->type == WEFT_FLOAT64 ? grid->type : WEFT_FLOAT32;
  const int axes = x->rank - 2, rank = grid->rank;
  const dim batch = x->shape[0], channels = x->shape[1];
  const dim each = dim_product(g->dims, grid->shape + 1, rank - 2);
  const dim points = dim_mul(g->dims, batch, each);
  dim shape[MAX_RANK] = {batch, channels}, none[MAX_RANK] = {0}, spare[MAX_RANK] = {0};
  for (int axis = 2; axis < rank; axis++) shape[axis] = grid->shape[axis - 1];
  grid = op_reshape(g, op_cast(g, grid, real), INTS(points, axes));

  taps all = {0};
  dim pixels = 1;
  for (int i = 0; i < axes && !graph_failed(g); i++) {
    const int axis = axes + 1 - i;
    const double size = (double)x->shape[axis];
    taps own = axis_taps(g, o, to_pixels(g, o->units, op_slice_axis(g, grid, 1, i, 1), size), size);
    own.pixels = mul_number(g, own.pixels, (double)pixels);
    all.pixels = i ? all_pairs(g, OP_ADD, own.pixels, all.pixels) : own.pixels;
    if (own.weights) all.weights = i ? all_pairs(g, OP_MUL, own.weights, all.weights) : own.weights;
    spare[axis] = o->outside == OUTSIDE_ZEROS;
    pixels *= x->shape[axis] + spare[axis];
  }
  if (graph_failed(g) || !all.pixels) return x;
  if (o->outside == OUTSIDE_ZEROS) {
    x = graph_op(g, OP_PAD, VALUES(x), &(pad_options){{x->rank, none}, {x->rank, spare}});
  }
  x = op_swap_axes(g, op_reshape(g, x, INTS(batch, channels, pixels)), 1, 2);
  x = op_reshape(g, x, INTS(dim_mul(g->dims, batch, pixels), channels));
  value *images = mul_number(g, op_iota(g, WEFT_INT32, batch), (double)pixels);
  value *places = op_reshape(g, all.pixels, INTS(batch, each, all.pixels->shape[1]));
  x = op_gather(g, x, op_add(g, places, op_along_axis(g, images, 0, 3)), 0);
  if (all.weights) {
    value *weights = op_unsqueeze(g, op_reshape(g, all.weights, shape_of(places)), 3);
    x = op_reduce(g, OP_REDUCE_SUM, op_mul(g, op_cast(g, x, real), weights), INTS(2), false);
  }
  x = op_swap_axes(g, op_reshape(g, x, INTS(batch, each, channels)), 1, 2);
  return op_cast(g, op_reshape(g, x, (int_list){rank, shape}), type);
}
