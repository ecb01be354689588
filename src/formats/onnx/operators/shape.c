/* Operators that change a tensor's shape or the order of its axes. */
#include "base/integer.h"
#include "formats/onnx/operators/compose.h"

/* The size that -1 stands for. Sizes on both sides cancel first, which keeps it simple. */
static dim inferred_size(graph *g, const value *x, dim_list others) {
  dim_list sizes = list_from(shape_of(x));
  for (int i = 0; i < others.count; i++) {
    for (int k = 0; k < sizes.count && others.items[i] != 1; k++) {
      if (sizes.items[k] == others.items[i]) sizes.items[k] = others.items[i] = 1;
    }
  }
  dim total = dim_product(g->dims, sizes.items, sizes.count);
  dim known = dim_product(g->dims, others.items, others.count);
  if (known == 0) {
    graph_fail(g, WEFT_TYPE_ERROR, "a size of -1 cannot be inferred beside a size of 0");
    return 0;
  }
  return dim_floor_div(g->dims, total, known);
}

/* A size of 0 copies the input's. */
static dim copied_size(graph *g, const value *x, int axis, dim size) {
  if (size == 0 && axis >= x->rank) {
    graph_fail(g, WEFT_TYPE_ERROR, "size %d is 0, but the input has only %d axes", axis, x->rank);
  }
  return axis < x->rank ? dim_select(g->dims, size, size, x->shape[axis]) : size;
}

static void import_reshape(onnx_node *n) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *x = onnx_input(n, 0);
  onnx_require_input(n, 1);
  dim_list shape = list_from(onnx_sizes(n, 1)), known = {0};
  bool allow_zero = onnx_flag(n, "allowzero", false);
  dim inferred[COUNT_OF(shape.items)] = {0}, inferred_count = 0;
  for (int i = 0; i < shape.count; i++) {
    dim size = shape.items[i];
    /* Taking these as they are is what the exporter meant, and keeps equal sizes provably equal. */
    if (is_computed_size(t, size)) {
      list_add(&known, checked_size(g, size, "a size"));
      continue;
    }
    graph_require_at_least(g, size, -1, "a size");
    inferred[i] = dim_less(t, size, 0);
    inferred_count = dim_add(t, inferred_count, inferred[i]);
    if (!allow_zero) size = copied_size(g, x, i, size);
    list_add(&known, dim_select(t, inferred[i], 1, dim_max(t, size, 0)));
  }
  if (dim_low(t, inferred_count) > 1) graph_fail(g, WEFT_TYPE_ERROR, "more than one size is -1");
  dim rest = 0;
  if (inferred_count == 1) {
    rest = inferred_size(g, x, known);
  } else if (inferred_count != 0) {
    /* Only a run can tell whether there is a -1, so a size of 0 must not be divided by. */
    dim others = dim_max(t, dim_product(t, known.items, known.count), 1);
    rest = dim_floor_div(t, value_count(g, x), others);
  }
  for (int i = 0; i < shape.count; i++) {
    shape.items[i] = dim_select(t, inferred[i], rest, known.items[i]);
  }
  onnx_set_output(n, 0, op_reshape(g, x, LIST(shape)));
}

static void import_flatten(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  int axis = (int)onnx_int_in(n, "axis", 1, -x->rank, max_i64(x->rank, 1));
  if (axis < 0) axis += x->rank;
  int_list shape = INTS(size_between(g, x, 0, axis), size_between(g, x, axis, x->rank));
  onnx_set_output(n, 0, op_reshape(g, x, shape));
}

static bool lists(int_list axes, int axis) {
  for (int i = 0; i < axes.count; i++) {
    if (axes.items[i] == axis) return true;
  }
  return false;
}

static void import_squeeze(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  int_list axes = onnx_axes(n, onnx_axes_argument(n, 1, 13), x->rank);
  dim_list shape = {0};
  for (int i = 0; i < x->rank; i++) {
    if (axes.count == 0 && !dim_is_static(dim_equal(g->dims, x->shape[i], 1)))
      onnx_need_shape(n, 0);
    if (axes.count ? lists(axes, i) : x->shape[i] == 1) {
      graph_require_equal(g, x->shape[i], 1, "a size to squeeze");
    } else {
      list_add(&shape, x->shape[i]);
    }
  }
  onnx_set_output(n, 0, op_reshape(g, x, LIST(shape)));
}

static void import_unsqueeze(onnx_node *n) {
  value *x = onnx_input(n, 0);
  if (n->opset >= 13) onnx_require_input(n, 1);
  if (n->opset < 13) onnx_require_attribute(n, "axes");
  int_list axes = onnx_axes_argument(n, 1, 13);
  axes = onnx_axes(n, axes, x->rank + (int)min_i64(axes.count, MAX_KNOWN_INTS));
  dim_list shape = {0};
  for (int i = 0, kept = 0; i < x->rank + axes.count; i++) {
    list_add(&shape, lists(axes, i) ? 1 : x->shape[kept++]);
  }
  onnx_set_output(n, 0, op_reshape(n->graph, x, LIST(shape)));
}

static void import_transpose(onnx_node *n) {
  value *x = onnx_input(n, 0);
  int_list given = onnx_axes(n, onnx_ints(n, "perm"), x->rank);
  dim_list reversed = {0};
  for (int i = x->rank; i-- > 0;) list_add(&reversed, i);
  int_list permutation = given.items ? given : LIST(reversed);
  if (!onnx_check_count(n, "perm", permutation.count, x->rank)) return;
  onnx_set_output(n, 0, op_transpose(n->graph, x, permutation));
}

static void import_expand(onnx_node *n) {
  value *x = onnx_input(n, 0);
  dim_list shape = onnx_shape_input(n, 1);
  onnx_set_output(n, 0, broadcast_with(n->graph, x, LIST(shape)));
}

static void import_tile(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0);
  dim_list repeats = onnx_shape_input(n, 1), shape = {0};
  if (!onnx_check_count(n, "repeats", repeats.count, x->rank)) return;
  bool broadcasts = true;
  for (int i = 0; i < x->rank; i++) {
    broadcasts = broadcasts && (x->shape[i] == 1 || repeats.items[i] == 1);
    list_add(&shape, dim_mul(g->dims, x->shape[i], repeats.items[i]));
  }
  onnx_set_output(n, 0,
                  broadcasts ? op_expand(g, x, LIST(shape))
                             : graph_op(g, OP_TILE, VALUES(x), &(tile_options){LIST(repeats)}));
}

static void import_depth_to_space(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 4, 4);
  dim block = onnx_int_in(n, "blocksize", 0, 1, INT32_MAX);
  dim depth = dim_floor_div(g->dims, x->shape[1], block * block);
  value *y = onnx_choice(n, "mode", CHOICES("DCR", "CRD"), 0) == 0
                 ? op_transpose(g, reshape_axes(g, x, 1, 2, INTS(block, block, depth)),
                                INTS(0, 3, 4, 1, 5, 2))
                 : op_transpose(g, reshape_axes(g, x, 1, 2, INTS(depth, block, block)),
                                INTS(0, 1, 4, 2, 5, 3));
  int_list image = INTS(size_between(g, y, 2, 4), size_between(g, y, 4, 6));
  onnx_set_output(n, 0, reshape_axes(g, y, 2, 6, image));
}

static void import_space_to_depth(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 4, 4);
  dim block = onnx_int_in(n, "blocksize", 0, 1, INT32_MAX);
  dim height = dim_floor_div(g->dims, x->shape[2], block);
  dim width = dim_floor_div(g->dims, x->shape[3], block);
  value *blocks = reshape_axes(g, x, 2, 4, INTS(height, block, width, block));
  bool depth_first = n->opset >= 28 && onnx_choice(n, "mode", CHOICES("DCR", "CRD"), 0) == 1;
  int_list order = depth_first ? INTS(0, 1, 3, 5, 2, 4) : INTS(0, 3, 5, 1, 2, 4);
  onnx_set_output(n, 0, merge_axes(g, op_transpose(g, blocks, order), 1, 4));
}

const onnx_operator onnx_shape_operators[] = {
    {"DepthToSpace", import_depth_to_space, 1},
    {"Expand", import_expand, 8},
    {"Flatten", import_flatten, 1},
    {"Reshape", import_reshape, 5},
    {"SpaceToDepth", import_space_to_depth, 1},
    {"Squeeze", import_squeeze, 1},
    {"Tile", import_tile, 6},
    {"Transpose", import_transpose, 1},
    {"Unsqueeze", import_unsqueeze, 1},
    {0},
};
