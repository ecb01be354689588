#include "graph/ops/indexing.h"

#include <inttypes.h>

#include "graph/compose.h"
#include "graph/decompose.h"
#include "graph/ops/rules.h"

/* Room for two operands' axes, before the rank is checked. */
typedef struct {
  int rank;
  dim sizes[2 * MAX_RANK];
} joined_shape;

static void append_axes(joined_shape *shape, const value *v, dim begin, dim end) {
  for (dim i = begin; i < end; i++) shape->sizes[shape->rank++] = v->shape[i];
}

static void add_gathered_output(graph *g, node *n, const joined_shape *shape) {
  if (rule_range(g, "the output's rank", shape->rank, 0, MAX_RANK))
    node_add_output(g, n, n->inputs.items[0]->type, shape->rank, shape->sizes);
}

/* An index is clamped into its axis, so an empty axis can take none. */
static void require_indexable(graph *g, const node *n, dim axis) {
  dim size = n->inputs.items[0]->shape[axis];
  if (dim_low(g->dims, size) >= 1) return;
  graph_require_at_least(g, size, dim_min(g->dims, value_count(g, n->inputs.items[1]), 1),
                         "the size of an indexed axis");
}

static void infer_gather(graph *g, node *n) {
  const value *input = n->inputs.items[0], *indices = n->inputs.items[1];
  dim axis = ((const axis_options *)n->options)->axis;
  if (!rule_axis(g, axis, input->rank)) return;
  require_indexable(g, n, axis);
  joined_shape shape = {0};
  append_axes(&shape, input, 0, axis);
  append_axes(&shape, indices, 0, indices->rank);
  append_axes(&shape, input, axis + 1, input->rank);
  add_gathered_output(g, n, &shape);
}

static bool check_element_indices(graph *g, const node *n, dim axis) {
  const value *input = n->inputs.items[0], *indices = n->inputs.items[1];
  if (indices->rank != input->rank)
    graph_fail(g, WEFT_TYPE_ERROR, "indices has rank %d, expected %d", indices->rank, input->rank);
  if (!rule_axis(g, axis, input->rank)) return false;
  require_indexable(g, n, axis);
  for (int i = 0; i < input->rank; i++)
    if (i != axis)
      graph_require_at_least(g, input->shape[i], indices->shape[i],
                             "the input's size off the axis");
  return !graph_failed(g);
}

static void infer_gather_elements(graph *g, node *n) {
  const value *indices = n->inputs.items[1];
  if (check_element_indices(g, n, ((const axis_options *)n->options)->axis))
    node_add_output(g, n, n->inputs.items[0]->type, indices->rank, indices->shape);
}

static void add_scattered_output(graph *g, node *n) {
  if (n->inputs.items[0]->type == WEFT_STRING &&
      ((const scatter_options *)n->options)->reduction != SCATTER_REPLACE) {
    graph_fail(g, WEFT_TYPE_ERROR, "input has type string, which cannot be reduced");
  }
  rule_same_as_input(g, n);
}

static void infer_scatter_elements(graph *g, node *n) {
  if (check_element_indices(g, n, ((const scatter_options *)n->options)->axis) &&
      rule_shape(g, n, 2, shape_of(n->inputs.items[1])))
    add_scattered_output(g, n);
}

static void require_whole_axes(graph *g, const node *n, dim axis) {
  joined_shape expected = {0};
  append_axes(&expected, n->inputs.items[0], 0, n->inputs.items[0]->rank);
  expected.sizes[axis] = n->inputs.items[1]->shape[axis];
  rule_shape(g, n, 1, (int_list){expected.rank, expected.sizes});
}

static void check_gather_elements(graph *g, const node *n) {
  require_whole_axes(g, n, ((const axis_options *)n->options)->axis);
}

static void check_scatter_elements(graph *g, const node *n) {
  require_whole_axes(g, n, ((const scatter_options *)n->options)->axis);
}

/* The shape of the slices that the coordinates in `indices` select. */
static bool slices_shape(graph *g, const node *n, dim batch_axes, joined_shape *out_shape) {
  const value *input = n->inputs.items[0], *indices = n->inputs.items[1];
  dim coordinates = indices->shape[indices->rank - 1];
  if (!dim_is_static(coordinates))
    graph_fail(g, WEFT_TYPE_ERROR, "the last size of indices is %s, expected a fixed one",
               graph_dim_text(g, coordinates));
  if (!rule_range(g, "batchDimensions", batch_axes, 0, indices->rank - 1) ||
      !rule_range(g, "the last size of indices", coordinates, 1, input->rank - batch_axes))
    return false;
  for (int i = 0; i < batch_axes; i++)
    graph_require_equal(g, indices->shape[i], input->shape[i], "a batch size of indices");
  for (int i = 0; i < coordinates; i++) require_indexable(g, n, batch_axes + i);
  append_axes(out_shape, indices, 0, indices->rank - 1);
  append_axes(out_shape, input, batch_axes + coordinates, input->rank);
  return !graph_failed(g);
}

static void infer_gather_nd(graph *g, node *n) {
  joined_shape shape = {0};
  if (slices_shape(g, n, ((const gather_nd_options *)n->options)->batch_dimensions, &shape))
    add_gathered_output(g, n, &shape);
}

static void infer_scatter_nd(graph *g, node *n) {
  joined_shape shape = {0};
  if (slices_shape(g, n, 0, &shape) && rule_shape(g, n, 2, (int_list){shape.rank, shape.sizes}))
    add_scattered_output(g, n);
}

static void infer_check(graph *g, node *n) {
  const element_check *options = n->options;
  const value *input = n->inputs.items[0];
  int count = options->sizes.count;
  if (options->need != NEEDS_DIVISOR && count != 1) {
    rule_range(g, "the number of sizes", count, 1, input->rank > 0 ? MAX_RANK : 1);
    if (graph_failed(g)) return;
    graph_require_equal(g, input->shape[input->rank - 1], count, "the last size");
  }
  for (int i = 0; i < count; i++) {
    dim size = options->sizes.items[i];
    if (dim_is_static(size)) rule_range(g, "a size", size, 0, MAX_ELEMENTS);
  }
  rule_same_as_input(g, n);
}

weft_status check_failure(element_need need, number element, int64_t size) {
  if (need == NEEDS_DIVISOR) return error_set(WEFT_TYPE_ERROR, "an integer is divided by 0");
  if (need == NEEDS_CATEGORY)
    return error_set(WEFT_TYPE_ERROR, "an element is of no known category");
  if (need == NEEDS_NUMBER) return error_set(WEFT_TYPE_ERROR, "an element is NaN");
  bool negative = element.kind == NUMBER_SIGNED && element.integer < 0;
  uint64_t magnitude = negative ? -(uint64_t)element.integer : (uint64_t)element.integer;
  return error_set(WEFT_TYPE_ERROR,
                   "the %s %s%" PRIu64 " is out of range for an axis of size %" PRId64,
                   need == NEEDS_LENGTH ? "length" : "index", negative ? "-" : "", magnitude, size);
}

static void infer_write_cache(graph *g, node *n) {
  const value *cache = n->inputs.items[CACHE_PAST], *rows = n->inputs.items[CACHE_ROWS];
  dim shape[4];
  for (int axis = 0; axis < 4; axis++) {
    if (axis == CACHE_AXIS) continue;
    shape[axis] = graph_require_equal(g, cache->shape[axis], rows->shape[axis], "a size of cache");
  }
  dim length = ((const write_cache_options *)n->options)->length;
  shape[CACHE_AXIS] = dim_max(g->dims, cache->shape[CACHE_AXIS], length);
  graph_require_at_least(g, shape[CACHE_AXIS], rows->shape[CACHE_AXIS], "the cache's length");
  if (rule_type(g, n, CACHE_STARTS, WEFT_INT64) && rule_shape(g, n, CACHE_STARTS, INTS(shape[0])))
    node_add_output(g, n, cache->type, 4, shape);
}

#define GATHERED(index_rank) \
  OPERANDS({"input", TYPES_MOVABLE, RANK_FROM(1)}, {"indices", TYPES_INDEX, RANK_FROM(index_rank)})
#define SCATTERED(update_rank)                                  \
  OPERANDS({"input", TYPES_ANY, RANK_FROM(1), OPERAND_STRINGS}, \
           {"indices", TYPES_INDEX, RANK_FROM(1)},              \
           {"updates", TYPES_ANY, RANK_FROM(update_rank), OPERAND_SAME_TYPE})
#define REDUCTION                                                                     \
  {                                                                                   \
    "reduction", OPTION_ENUM, offsetof(scatter_options, reduction), OPTION_EXTENSION, \
        SCATTER_REPLACE, CHOICES("none", "add", "mul", "max", "min")                  \
  }

static const option_def gather_axis[] = {{"axis", OPTION_INT, offsetof(axis_options, axis)}, {0}};

const op_def indexing_ops[] = {
    {OP_GATHER, "gather", GATHERED(0), gather_axis, sizeof(axis_options), infer_gather,
     OP_MOVES_DATA, ONE_OUTPUT(TYPES_MOVABLE, ANY_RANK)},
    {OP_GATHER_ELEMENTS, "gatherElements", GATHERED(1), gather_axis, sizeof(axis_options),
     infer_gather_elements, OP_MOVES_DATA, ONE_OUTPUT(TYPES_MOVABLE, RANK_FROM(1)),
     check_gather_elements},
    {OP_GATHER_ND, "gatherND", GATHERED(1),
     OPTIONS({"batchDimensions", OPTION_INT, offsetof(gather_nd_options, batch_dimensions),
              OPTION_EXTENSION}),
     sizeof(gather_nd_options), infer_gather_nd, OP_MOVES_DATA,
     ONE_OUTPUT(TYPES_MOVABLE, ANY_RANK)},
    {OP_SCATTER_ELEMENTS, "scatterElements", SCATTERED(1),
     OPTIONS({"axis", OPTION_INT, offsetof(scatter_options, axis)}, REDUCTION),
     sizeof(scatter_options), infer_scatter_elements, 0, ONE_OUTPUT(TYPES_ANY, RANK_FROM(1)),
     check_scatter_elements},
    {OP_SCATTER_ND, "scatterND", SCATTERED(0), OPTIONS(REDUCTION), sizeof(scatter_options),
     infer_scatter_nd, 0, ONE_OUTPUT(TYPES_ANY, RANK_FROM(1))},
    {OP_CHECK, "check", ONE_INPUT(TYPES_INTEGER, ANY_RANK),
     OPTIONS({"need", OPTION_ENUM, offsetof(element_check, need), 0, NEEDS_INDEX,
              CHOICES("index", "position", "length", "divisor", "category", "number")},
             {"sizes", OPTION_INTS, offsetof(element_check, sizes), OPTION_SYMBOLIC}),
     sizeof(element_check), infer_check, 0, ONE_OUTPUT(TYPES_INTEGER, ANY_RANK)},
    {OP_WRITE_CACHE, "writeCache",
     OPERANDS({"cache", TYPES_FLOAT, RANK(4)}, {"rows", TYPES_FLOAT, RANK(4), OPERAND_SAME_TYPE},
              {"starts", TYPES_INDEX, RANK(1)}),
     OPTIONS({"length", OPTION_INT, offsetof(write_cache_options, length), OPTION_SYMBOLIC}),
     sizeof(write_cache_options), infer_write_cache, 0, ONE_OUTPUT(TYPES_FLOAT, RANK(4)),
     .decompose = decompose_write_cache},
    {0},
};
