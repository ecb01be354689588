#include "formats/translation/rules.h"

#include "base/integer.h"
#include "graph/decompose.h"

bool rebuild(graph *g, const node *n, value_list inputs, const void *options, value **out_values) {
  value_list results = graph_apply(g, n->op, inputs, options);
  for (int i = 0; i < n->outputs.count; i++) {
    out_values[i] = op_cast(g, graph_result(g, results, i), n->outputs.items[i]->type);
  }
  return true;
}

value_list inputs_of(graph *g, const node *n) {
  value **items = arena_copy(g->memory, n->inputs.items, n->inputs.count, sizeof *items);
  return (value_list){items ? n->inputs.count : 0, items};
}

static bool holds_exactly(data_type wide, data_type type) {
  if (type_is_float(wide)) return type_bits(wide) >= 2 * type_bits(type);
  return !type_is_float(type) && type_lowest(wide) <= type_lowest(type) &&
         type_highest(wide) >= type_highest(type);
}

/* `type` itself if nothing that is allowed can stand for it. */
static data_type wider_type(data_type type, type_set allowed) {
  static const data_type narrowest_first[] = {WEFT_UINT8, WEFT_INT8,   WEFT_INT32,   WEFT_UINT32,
                                              WEFT_INT64, WEFT_UINT64, WEFT_FLOAT32, WEFT_FLOAT64};
  if (allowed & TYPE_BIT(type)) return type;
  for (int i = 0; i < COUNT_OF(narrowest_first); i++) {
    data_type wide = narrowest_first[i];
    if (allowed & TYPE_BIT(wide) && holds_exactly(wide, type)) return wide;
  }
  if (type == WEFT_UINT64 && allowed & TYPE_BIT(WEFT_INT64)) return WEFT_INT64;
  return allowed & TYPE_BIT(WEFT_FLOAT64) ? WEFT_FLOAT64 : type;
}

bool rebuild_wider(graph *g, const node *n, int first, type_set allowed, value **out_values) {
  data_type type = n->inputs.items[first]->type, wide = wider_type(type, allowed);
  if (wide == type) return false;
  value_list inputs = inputs_of(g, n);
  for (int i = first; i < inputs.count; i++) {
    value *v = inputs.items[i];
    if (v && v->type == type) inputs.items[i] = op_cast(g, v, wide);
  }
  return rebuild(g, n, inputs, n->options, out_values);
}

bool option_is_default(const option_def *def, const void *options) {
  switch (def->kind) {
  case OPTION_BOOL:
    return *OPTION_FIELD(bool, options, def) == (def->initial != 0);
  case OPTION_INT:
    return *OPTION_FIELD(dim, options, def) == (dim)def->initial;
  case OPTION_REAL:
    return *OPTION_FIELD(double, options, def) == def->initial;
  case OPTION_NUMBER:
    return OPTION_FIELD(number, options, def)->kind == NUMBER_ABSENT;
  case OPTION_ENUM:
  case OPTION_TYPE:
    return *OPTION_FIELD(int, options, def) == (int)def->initial;
  case OPTION_INTS:
  case OPTION_ENUMS:
    return !OPTION_FIELD(int_list, options, def)->items;
  case OPTION_REALS:
    return !OPTION_FIELD(real_list, options, def)->items;
  default:
    return !*OPTION_FIELD(void *, options, def);
  }
}

bool all_equal(int_list list, dim x) {
  for (int i = 0; i < list.count; i++) {
    if (list.items[i] != x) return false;
  }
  return true;
}

void axes_to_end(int rank, int_list axes, dim *out_permutation, dim *out_inverse) {
  unsigned moved = 0;
  int count = 0;
  for (int i = 0; i < axes.count; i++) moved |= 1U << axes.items[i];
  for (int axis = 0; axis < rank; axis++) {
    if (!(moved >> axis & 1)) out_permutation[count++] = axis;
  }
  for (int i = 0; i < axes.count; i++) out_permutation[count++] = axes.items[i];
  for (int axis = 0; axis < rank; axis++) out_inverse[out_permutation[axis]] = axis;
}

bool translate_composite(graph *g, const node *n, value **out_values) {
  return op_is_composite(n->op) &&
         replace_with(out_values, decompose(g, n->op, n->inputs, n->options));
}

bool translate_constant_reshape(graph *g, const node *n, value **out_values) {
  const value *x = n->inputs.items[0], *result = n->outputs.items[0];
  if (!x->data || !value_is_static(result)) return false;
  return replace_with(out_values, constant_reshaped(g, x, shape_of(result)));
}

value *mod_from_remainder(graph *g, value *rest, value *divisor) {
  if (!type_is_signed(rest->type)) return rest;
  value *zero = scalar_like(g, rest, 0);
  value *opposed = op_lesser(g, op_mul(g, op_sign(g, rest), op_sign(g, divisor)), zero);
  return op_where(g, opposed, op_add(g, rest, divisor), rest);
}

static int64_t padded_index(pad_mode mode, int64_t index, int64_t size) {
  int64_t period = mode == PAD_WRAP ? size : max_i64(2 * size - 2, 1);
  int64_t place = index - floor_div(index, period) * period;
  return place < size ? place : period - place;
}

static value *pad_axis_by_gather(graph *g, value *x, int axis, const pad_options *o) {
  dim before = o->beginning.items[axis], size = x->shape[axis];
  dim count = before + size + o->ending.items[axis];
  void *data;
  value *indices = graph_constant_new(g, WEFT_INT32, 1, &count, &data);
  for (int64_t i = 0; data && i < count; i++) {
    element_set_int(WEFT_INT32, data, i, padded_index(o->mode, i - before, size));
  }
  return op_gather(g, x, indices, axis);
}

bool translate_repeating_pad(graph *g, const node *n, value **out_values) {
  const pad_options *o = n->options;
  value *x = n->inputs.items[0];
  if (o->mode != PAD_WRAP && o->mode != PAD_REFLECTION) return false;
  if (!dims_are_static(o->beginning) || !dims_are_static(o->ending)) return false;
  dim widest[MAX_RANK];
  bool repeats = o->mode == PAD_WRAP;
  int rank = x->rank;
  for (int axis = 0; axis < rank; axis++) {
    widest[axis] = max_i64(o->beginning.items[axis], o->ending.items[axis]);
    if (widest[axis] == 0) continue;
    if (!dim_is_static(x->shape[axis])) return false;
    repeats |= widest[axis] >= x->shape[axis];
  }
  for (int axis = 0; repeats && axis < rank && !graph_failed(g); axis++) {
    if (widest[axis] > 0) x = pad_axis_by_gather(g, x, axis, o);
  }
  return repeats && replace_with(out_values, x);
}
