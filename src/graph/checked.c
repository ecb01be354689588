#include "graph/checked.h"

/* A proof looks back through at most so many values. */
enum { MAX_VISITS = 32 };

typedef struct {
  graph *graph;
  const element_check *options;
  int visits_left;
} proof;

/* Whether `x` passes as element `at`. */
static bool passes(const proof *p, dim x, int64_t at) {
  dim_table *t = p->graph->dims;
  const element_check *o = p->options;
  if (o->need == NEEDS_DIVISOR) return dim_low(t, x) > 0 || dim_high(t, x) < 0;
  const dim size = o->sizes.items[at % o->sizes.count];
  /* A size that comes from data may have no known lower bound. */
  const int64_t least = dim_low(t, size);
  if (dim_low(t, x) < (o->need == NEEDS_INDEX && least > 0 ? -least : 0)) return false;
  if (dim_high(t, x) < least + (o->need == NEEDS_LENGTH)) return true;
  if (dim_is_static(x)) return false;
  return o->need == NEEDS_LENGTH ? dim_less(t, size, x) == 0 : dim_less(t, x, size) == 1;
}

static bool constant_passes(const proof *p, const value *v) {
  if (!value_has_numbers(v)) return false;
  const int64_t count = value_count(p->graph, v);
  for (int64_t i = 0; i < count; i++) {
    int64_t x = element_int(v->type, v->data, i);
    if (x < 0 && !type_is_signed(v->type)) x = INT64_MAX;
    if (!passes(p, dim_from_int(x), i)) return false;
  }
  return true;
}

static bool dims_pass(const proof *p, int_list elements) {
  for (int i = 0; i < elements.count; i++) {
    if (!passes(p, elements.items[i], i)) return false;
  }
  return true;
}

/* Whether every number from 0 to `count` - 1 passes. */
static bool first_numbers_pass(const proof *p, dim count) {
  const element_check *o = p->options;
  return o->need != NEEDS_DIVISOR && dim_less(p->graph->dims, o->sizes.items[0], count) == 0;
}

static bool implies(const element_check *earlier, const element_check *later) {
  bool as_strict = earlier->need == later->need ||
                   (earlier->need == NEEDS_POSITION && later->need != NEEDS_DIVISOR);
  return as_strict && ints_equal(earlier->sizes, later->sizes);
}

static bool keeps_every_integer(data_type from, data_type to) {
  return !type_is_float(from) && type_lowest(to) <= type_lowest(from) &&
         type_highest(to) >= type_highest(from);
}

/* Whether `v` is made by adding and multiplying counts and sizes, as a flattened index is. Its
 * elements, if it has any, then lie between 0 and `*out_most`. */
static bool find_most(proof *p, const value *v, dim *out_most) {
  dim_table *t = p->graph->dims;
  const node *n = v->producer;
  if (v->type != WEFT_INT64 || !n || p->visits_left-- <= 0) return false;
  if (n->op == OP_RESHAPE) return find_most(p, n->inputs.items[0], out_most);
  if (n->op == OP_RANGE) {
    const range_options *range = n->options;
    *out_most = dim_sub(t, range->count, 1);
    return range->start == 0 && range->step == 1;
  }
  if (n->op == OP_DIMS) {
    const int_list elements = ((const dims_options *)n->options)->elements;
    return elements.count == 1 && dim_low(t, *out_most = elements.items[0]) >= 0;
  }
  dim a, b;
  if ((n->op != OP_ADD && n->op != OP_MUL) || !find_most(p, n->inputs.items[0], &a) ||
      !find_most(p, n->inputs.items[1], &b)) {
    return false;
  }
  *out_most = n->op == OP_ADD ? dim_add(t, a, b) : dim_mul(t, a, b);
  return true;
}

static bool prove(proof *p, const value *v);

/* For a node whose elements all meet the same size. */
static bool prove_from_node(proof *p, const node *n) {
  const value *input = n->inputs.count > 0 ? n->inputs.items[0] : NULL;
  if (n->op == OP_RANGE) {
    const range_options *range = n->options;
    return range->start == 0 && range->step == 1 && first_numbers_pass(p, range->count);
  }
  if (!input) return false;
  if (n->op == OP_ARG_MAX || n->op == OP_ARG_MIN) {
    return first_numbers_pass(p, input->shape[((const arg_options *)n->options)->axis]);
  }
  if (n->op == OP_ADD) {
    dim most;
    return find_most(p, n->outputs.items[0], &most) &&
           first_numbers_pass(p, dim_add(p->graph->dims, most, 1));
  }
  if (!(op_get(n->op)->flags & OP_MOVES_DATA)) return false;
  const int moved = op_get(n->op)->operands[0].flags & OPERAND_VARIADIC ? n->inputs.count : 1;
  for (int i = 0; i < moved; i++) {
    if (!prove(p, n->inputs.items[i])) return false;
  }
  return true;
}

static bool prove(proof *p, const value *v) {
  if (v->data) return constant_passes(p, v);
  const node *n = v->producer;
  if (!n || p->visits_left-- <= 0) return false;
  if (n->op == OP_DIMS) return dims_pass(p, ((const dims_options *)n->options)->elements);
  if (n->op == OP_CHECK) return implies(n->options, p->options) || prove(p, n->inputs.items[0]);
  if (n->op == OP_CAST) {
    return keeps_every_integer(n->inputs.items[0]->type, v->type) && prove(p, n->inputs.items[0]);
  }
  return p->options->sizes.count <= 1 && prove_from_node(p, n);
}

bool check_is_proved(graph *g, const value *v, const element_check *options) {
  return prove(&(proof){g, options, MAX_VISITS}, v);
}

value *op_checked(graph *g, value *v, element_need need, int_list sizes) {
  const element_check options = {need, sizes};
  bool is_integer = !type_is_float(v->type) && type_bits(v->type) >= 8;
  if (graph_failed(g) || !is_integer || (need != NEEDS_DIVISOR && sizes.count == 0)) return v;
  return check_is_proved(g, v, &options) ? v : graph_op(g, OP_CHECK, VALUES(v), &options);
}
