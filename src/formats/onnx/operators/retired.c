/* Operators of the default domain that ONNX Runtime runs and the standard lacks. Most left it at
 * opset 10, and old model-zoo files still hold them. */
#include "formats/onnx/operators/compose.h"

static double required_real(onnx_node *n, const char *name) {
  onnx_require_attribute(n, name);
  return onnx_real(n, name, 1);
}

static void import_affine(onnx_node *n) {
  value *scaled = mul_number(n->graph, onnx_input(n, 0), onnx_real(n, "alpha", 1));
  onnx_set_output(n, 0, add_number(n->graph, scaled, onnx_real(n, "beta", 0)));
}

/* alpha * f(beta * x), where f is the variant */
static void import_scaled_activation(onnx_node *n) {
  graph *g = n->graph;
  value *x = mul_number(g, onnx_input(n, 0), required_real(n, "beta"));
  onnx_set_output(n, 0,
                  mul_number(g, op_unary(g, (op_id)n->variant, x), required_real(n, "alpha")));
}

static void import_scale(onnx_node *n) {
  onnx_set_output(n, 0, mul_number(n->graph, onnx_input(n, 0), onnx_real(n, "scale", 1)));
}

static void import_image_scaler(onnx_node *n) {
  graph *g = n->graph;
  value *y = mul_number(g, onnx_ranked_input(n, 0, 4, 4), onnx_real(n, "scale", 1));
  real_list bias = onnx_reals(n, "bias");
  if (bias.count) {
    graph_require_equal(g, bias.count, y->shape[1], "the length of bias");
    y = op_add(g, y, op_along_axis(g, real_vector(g, y->type, bias), 1, 4));
  }
  onnx_set_output(n, 0, y);
}

/* `border` is left, top, right and bottom. `scale` is the result's height and width, and overrides
 * the last two. */
static void import_crop(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_ranked_input(n, 0, 4, 4);
  int_list border = onnx_ints(n, "border"), sizes = onnx_ints(n, "scale");
  if (sizes.count) onnx_check_count(n, "scale", sizes.count, 2);
  if (!onnx_check_count(n, "border", border.count, 4)) return;
  for (int i = 0; i < 2; i++) {
    dim before = checked_size(g, border.items[1 - i], "a border");
    dim after = checked_size(g, border.items[3 - i], "a border");
    dim inside = dim_sub(g->dims, x->shape[2 + i], dim_add(g->dims, before, after));
    dim size = checked_size(g, sizes.count ? sizes.items[i] : inside, "a size after cropping");
    x = op_slice_axis(g, x, 2 + i, before, size);
  }
  onnx_set_output(n, 0, x);
}

static void import_dynamic_slice(onnx_node *n) {
  onnx_import_as(n, "Slice", 10);
}

/* ONNX Runtime's copies between devices, in a file that it saved for a GPU. */
static void import_copy(onnx_node *n) {
  onnx_set_output(n, 0, onnx_input(n, 0));
}

const onnx_operator onnx_retired_operators[] = {
    {"Affine", import_affine, 1, .widen = true},
    {"Crop", import_crop, 1},
    {"DynamicSlice", import_dynamic_slice, 1},
    {"ImageScaler", import_image_scaler, 1, .widen = true},
    {"MemcpyFromHost", import_copy, 1},
    {"MemcpyToHost", import_copy, 1},
    {"ParametricSoftplus", import_scaled_activation, 1, OP_SOFTPLUS, .widen = true},
    {"Scale", import_scale, 1},
    {"ScaledTanh", import_scaled_activation, 1, OP_TANH, .widen = true},
    {0},
};
