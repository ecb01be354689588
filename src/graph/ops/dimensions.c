#include "graph/ops/dimensions.h"

#include <inttypes.h>

static void infer_dims(graph *g, node *n) {
  const dims_options *o = n->options;
  node_add_output(g, n, o->type, o->shape.count, o->shape.items);
  if (graph_failed(g)) return;
  graph_require_equal(g, o->elements.count, value_count(g, n->outputs.items[0]),
                      "the number of elements");
}

static void infer_range(graph *g, node *n) {
  const range_options *o = n->options;
  node_add_output(g, n, o->type, 1, &o->count);
}

static void infer_read_dims(graph *g, node *n) {
  const read_dims_options *o = n->options;
  graph_require_equal(g, o->symbols.count, value_count(g, n->inputs.items[0]),
                      "the number of symbols");
}

static const operand_def no_operands[] = {{0}};
static const operand_def read_dims_operands[] = {{"input", TYPES_INTEGER, 0, MAX_RANK}, {0}};
static const operand_def any_result[] = {{"output", TYPES_ANY, 0, MAX_RANK}, {0}};

static const option_def dims_fields[] = {
    {"dataType", OPTION_TYPE, offsetof(dims_options, type), 0, WEFT_INT64},
    {"shape", OPTION_INTS, offsetof(dims_options, shape)},
    {"elements", OPTION_INTS, offsetof(dims_options, elements), OPTION_SYMBOLIC | OPTION_SIGNED},
    {0}};

static const option_def range_fields[] = {
    {"dataType", OPTION_TYPE, offsetof(range_options, type), 0, WEFT_INT64},
    {"start", OPTION_INT, offsetof(range_options, start), OPTION_SYMBOLIC | OPTION_SIGNED},
    {"step", OPTION_INT, offsetof(range_options, step), OPTION_SYMBOLIC | OPTION_SIGNED, 1},
    {"count", OPTION_INT, offsetof(range_options, count), OPTION_SYMBOLIC},
    {0}};

static const option_def read_dims_fields[] = {
    {"symbols", OPTION_INTS, offsetof(read_dims_options, symbols), OPTION_SYMBOLIC}, {0}};

const op_def dimension_ops[] = {
    {OP_DIMS, "dims", no_operands, dims_fields, sizeof(dims_options), infer_dims, 0, any_result},
    {OP_RANGE, "range", no_operands, range_fields, sizeof(range_options), infer_range, 0,
     any_result},
    {OP_READ_DIMS, "readDims", read_dims_operands, read_dims_fields, sizeof(read_dims_options),
     infer_read_dims, OP_DEFINES_DIMS, no_operands},
    {0}};

value *op_dims(graph *g, data_type type, int_list shape, const dim *elements) {
  int64_t count = 0;
  if (graph_failed(g) || !graph_try(g, shape_count(shape.count, shape.items, &count))) count = 0;
  int_list list = {(int)count, elements};
  if (!dims_are_static(list)) {
    return graph_op(g, OP_DIMS, (value_list){0}, &(dims_options){type, shape, list});
  }
  void *data;
  value *v = graph_constant_new(g, type, shape.count, shape.items, &data);
  for (int i = 0; data && i < count; i++) element_set_int(type, data, i, elements[i]);
  return v;
}

int_list op_read_dims(graph *g, value *v) {
  int_list known = {0};
  if (graph_failed(g) || value_ints(g, v, &known)) return known;
  dim count = value_count(g, v);
  if (type_is_float(v->type) || !value_is_static(v) || count > MAX_KNOWN_INTS) {
    graph_fail(g, WEFT_TYPE_ERROR, "sizes are given as %s%s, expected at most %d integers",
               type_name(v->type), graph_shape_text(g, v->rank, v->shape), MAX_KNOWN_INTS);
    return known;
  }
  dim *symbols = ARENA_NEW(g->memory, dim, count);
  /* A uint64 is read as its bits, so it can come out negative. */
  data_type range = v->type == WEFT_UINT64 ? WEFT_INT64 : v->type;
  for (int i = 0; symbols && i < count; i++) {
    symbols[i] = dim_data_symbol(g->dims, "read", type_lowest(range), (int64_t)type_highest(range));
  }
  read_dims_options options = {{(int)count, symbols}};
  if (count > 0) graph_apply(g, OP_READ_DIMS, VALUES(v), &options);
  return graph_failed(g) ? known : options.symbols;
}
