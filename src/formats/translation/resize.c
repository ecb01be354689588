/* Any resize is separable: on each axis, an output is a weighted sum of a few inputs. */
#include "base/integer.h"
#include "formats/translation/rules.h"
#include "reference/resampling.h"

bool resize_changes_axis(const node *n, int axis) {
  const resize_options *o = n->options;
  const value *x = n->inputs.items[0];
  if (o->sizes.items[axis] != x->shape[axis]) return true;
  if (o->scales.items && o->scales.items[axis] != 0 && o->scales.items[axis] != 1) return true;
  return o->coordinates == COORDINATES_TF_CROP_AND_RESIZE &&
         (o->region.items[axis] != 0 || o->region.items[x->rank + axis] != 1);
}

typedef struct {
  value *indices, *weights; /* [taps, outputs] */
  value *inside;            /* [outputs]: 0 where an output is extrapolated; NULL if none is */
} axis_filter;

static axis_filter make_filter(graph *g, const resize_axis *a, data_type type) {
  dim shape[] = {resize_tap_limit(a), a->output_size};
  void *indices, *weights, *inside;
  axis_filter filter = {graph_constant_new(g, WEFT_INT32, 2, shape, &indices),
                        graph_constant_new(g, type, 2, shape, &weights),
                        graph_constant_new(g, WEFT_UINT8, 1, &shape[1], &inside)};
  resize_tap *taps = ARENA_NEW(g->memory, resize_tap, shape[0]);
  bool extrapolates = false;
  for (int64_t i = 0; i < a->output_size && !graph_failed(g); i++) {
    int64_t count = resize_taps(a, i, taps);
    element_set_int(WEFT_UINT8, inside, i, count > 0);
    extrapolates |= count == 0;
    for (int64_t k = 0; count > 0 && k < shape[0]; k++) {
      element_set_int(WEFT_INT32, indices, k * shape[1] + i, taps[min_i64(k, count - 1)].index);
      element_set_real(type, weights, k * shape[1] + i, k < count ? taps[k].weight : 0);
    }
  }
  if (!extrapolates) filter.inside = NULL;
  return filter;
}

static value *resize_along(graph *g, value *x, const resize_axis *a) {
  axis_filter filter = make_filter(g, a, x->type);
  if (a->options->mode == INTERPOLATE_NEAREST) {
    x = op_gather(g, x, op_squeeze(g, filter.indices, 0), a->axis);
  } else {
    for (int axis = a->axis + 1; axis < a->rank; axis++) {
      filter.weights = op_unsqueeze(g, filter.weights, filter.weights->rank);
    }
    value *terms = op_mul(g, op_gather(g, x, filter.indices, a->axis), filter.weights);
    x = op_reduce(g, OP_REDUCE_SUM, terms, INTS(a->axis), false);
  }
  if (!filter.inside) return x;
  return op_where(g, op_along_axis(g, filter.inside, a->axis, a->rank), x,
                  scalar_like(g, x, a->options->extrapolation));
}

bool translate_resize_to_gathers(graph *g, const node *n, value **out_values) {
  const resize_options *o = n->options;
  value *input = n->inputs.items[0];
  if (resize_takes_data(n)) return false;
  for (int axis = 0; axis < input->rank; axis++) {
    int_list sizes = INTS(input->shape[axis], o->sizes.items[axis]);
    if (resize_changes_axis(n, axis) && (!dims_are_static(sizes) || sizes.items[0] == 0)) {
      return false;
    }
  }
  bool rounds = !type_is_float(input->type) && o->mode != INTERPOLATE_NEAREST;
  value *x = rounds ? op_cast(g, input, WEFT_FLOAT32) : input;
  for (int axis = 0; axis < input->rank; axis++) {
    if (!resize_changes_axis(n, axis)) continue;
    resize_axis a = {o, axis, input->rank, input->shape[axis], o->sizes.items[axis]};
    x = resize_along(g, x, &a);
  }
  if (rounds) {
    x = op_clamp(g, op_round_even(g, x), (double)type_lowest(input->type),
                 (double)type_highest(input->type));
  }
  return replace_with(out_values, op_cast(g, x, input->type));
}
