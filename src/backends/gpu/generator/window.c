/* Convolution and pooling, channels last. */
#include "backends/gpu/generator/product.h"
#include "backends/gpu/generator/target.h"

/* Groups with fewer output channels than this would leave most of a tile unused. */
enum { FEWEST_TILED_CHANNELS = 8 };

void window_declare(kernel *k, const sliding_window *w) {
  kernel_size(k, "height", w->image.shape[1]);
  kernel_size(k, "width", w->image.shape[2]);
  kernel_size(k, "stride_y", w->strides.items[0]);
  kernel_size(k, "stride_x", w->strides.items[1]);
  kernel_size(k, "dilation_y", w->dilations.items[0]);
  kernel_size(k, "dilation_x", w->dilations.items[1]);
  kernel_size(k, "top", w->padding.items[0]);
  kernel_size(k, "left", w->padding.items[2]);
  kernel_size(k, "out_height", w->output.shape[1]);
  kernel_size(k, "out_width", w->output.shape[2]);
  kernel_size(k, "image_step", w->image.strides[0]);
  kernel_size(k, "row_step", w->image.strides[1]);
  kernel_size(k, "pixel_step", w->image.strides[2]);
  /* Coordinates run over the padded plane, and the last window may start a stride beyond it. */
  dim_table *dims = k->graph->dims;
  const view *plane = w->transposed ? &w->output : &w->image;
  for (int i = 0; i < 2 && !k->declined; i++) {
    dim margins = dim_add(dims, w->padding.items[2 * i], w->padding.items[2 * i + 1]);
    dim padded = dim_add(dims, plane->shape[1 + i], margins);
    kernel_require_int(k, dim_add(dims, padded, w->strides.items[i]));
  }
}

void window_locate(kernel *k, const sliding_window *w) {
  kernel_code(k,
              "int out_row = to_int(to_uint(pixel) / to_uint(out_width));\n"
              "int picture = to_int(to_uint(out_row) / to_uint(out_height));\n"
              "int y = out_row - picture * out_height, x = pixel - out_row * out_width;\n");
  kernel_code(k, "%s",
              w->transposed
                  ? "y += top - ky * dilation_y;\nx += left - kx * dilation_x;\n"
                    "bool inside = y >= 0 && x >= 0 && y % stride_y == 0 && x % stride_x == 0;\n"
                    "y /= stride_y;\nx /= stride_x;\n"
                  : "y = y * stride_y - top + ky * dilation_y;\n"
                    "x = x * stride_x - left + kx * dilation_x;\n"
                    "bool inside = y >= 0 && x >= 0;\n");
  kernel_code(k,
              "inside = inside && y < height && x < width;\n"
              "int place = picture * image_step + y * row_step + x * pixel_step;\n");
}

/* Gives a thread `width` channels from `channel` of an output pixel, starts its `result`, and opens
 * the loops over the window. */
static void begin_taps(kernel *k, const sliding_window *w, const dim *window, int width,
                       const char *initial) {
  kernel_for_result(k, width);
  kernel_count_turns(k, dim_product(k->graph->dims, window, 2), 1, 1);
  window_declare(k, w);
  kernel_size(k, "channels", w->output.shape[3]);
  kernel_size(k, "window_height", window[0]);
  kernel_size(k, "window_width", window[1]);
  kernel_code(k,
              "int pixel = to_int(to_uint(at) / to_uint(channels));\n"
              "int channel = at - pixel * channels, taken = 0;\n"
              "%s result[%d];\n"
              "for (int e = 0; e < %d; e++) result[e] = %s;\n"
              "for (int ky = 0; ky < window_height; ky++) {\n"
              "for (int kx = 0; kx < window_width; kx++) {\n",
              kernel_type(k, w->image.base->type), width, width, initial);
  window_locate(k, w);
}

static const char *channel_offset(kernel *k, const view *image, const char *channel) {
  return kernel_text(k, "place + %s", kernel_offset(k, image, 3, 4, channel));
}

static bool covers_image(const sliding_window *w, const dim *window) {
  bool covers = true;
  for (int i = 0; i < 2; i++) {
    covers &= window[i] == w->image.shape[1 + i] && w->output.shape[1 + i] == 1 &&
              w->dilations.items[i] == 1;
  }
  for (int i = 0; i < 4; i++) covers &= w->padding.items[i] == 0;
  return covers;
}

void emit_pool(kernel *k, int part) {
  (void)part;
  const pool_options *options = k->node->options;
  op_id op = k->node->op;
  sliding_window w = {kernel_view(k, kernel_operand(k, 0)), view_whole(k->graph, kernel_output(k)),
                      options->strides, options->dilations, options->padding};
  data_type type = w.image.base->type;
  k->declined |= options->layout != LAYOUT_NHWC || (op != OP_MAX_POOL2D && !type_is_float(type));
  if (op == OP_AVERAGE_POOL2D && covers_image(&w, options->window.items)) {
    emit_reduction_of(k, OP_REDUCE_MEAN, w.image, INTS(1, 2));
    return;
  }
  int width = kernel_has_quads(k, &w.image, 3, 4) ? 4 : 1;
  begin_taps(k, &w, options->window.items, width,
             op == OP_MAX_POOL2D ? formula_limit(k, type, false) : "0.0f");
  if (options->count_padding && op == OP_AVERAGE_POOL2D) {
    kernel_size(k, "bottom", options->padding.items[1]);
    kernel_size(k, "right", options->padding.items[3]);
    kernel_code(k, "if (!inside && y < height + bottom && x < width + right) taken++;\n");
  }
  kernel_code(k, "if (inside) {\ntaken++;\n");
  const char *offset = channel_offset(k, &w.image, "channel");
  if (width == 4) kernel_load_floats(k, "seen", &w.image, offset, width);
  kernel_code(k, "for (int e = 0; e < %d; e++) {\n%s kept = result[e], met = %s;\n", width,
              kernel_type(k, type), width == 4 ? "seen[e]" : kernel_load(k, &w.image, offset));
  kernel_code(k, "result[e] = %s;\n}\n}\n}\n}\n",
              op == OP_MAX_POOL2D  ? formula_for_op(k, OP_MAX, type, "kept", "met")
              : op == OP_L2_POOL2D ? "kept + met * met"
                                   : "kept + met");
  const char *x = op == OP_MAX_POOL2D  ? "result[e]"
                  : op == OP_L2_POOL2D ? "sqrt(result[e])"
                                       : "result[e] / to_float(taken)";
  kernel_code(k, "for (int e = 0; e < %d; e++) result[e] = taken == 0 ? to_%s(0) : %s;\n", width,
              kernel_type(k, type), kernel_narrow(k, type, x));
  emit_tail(k, width);
}

/* `filter` is [height, width, input channel, group, output channel]. */
static void emit_direct_conv(kernel *k, const sliding_window *w, const view *filter) {
  bool depthwise = filter->shape[2] == 1 && filter->shape[4] == 1;
  bool wide =
      depthwise && kernel_has_quads(k, &w->image, 3, 4) && kernel_has_quads(k, filter, 3, 5);
  int width = wide ? 4 : 1;
  begin_taps(k, w, filter->shape, width, "0.0f");
  kernel_code(k, "if (inside) {\n");
  kernel_size(k, "inputs", filter->shape[2]);
  kernel_count_turns(k, kernel_span(k, filter, 0, 3), 1, 0);
  kernel_code(k, "int first = channel / %s * inputs;\n", kernel_int(k, filter->shape[4]));
  kernel_code(k, "for (int i = 0; i < inputs; i++) {\n");
  kernel_load_floats(k, "seen", &w->image, channel_offset(k, &w->image, "first + i"), width);
  const char *tap = kernel_offset(k, filter, 0, 3, "(ky * window_width + kx) * inputs + i");
  kernel_load_floats(k, "weights", filter,
                     kernel_text(k, "%s + %s", tap, kernel_offset(k, filter, 3, 5, "channel")),
                     width);
  kernel_code(k, "for (int e = 0; e < %d; e++) result[e] += seen[e] * weights[e];\n}\n}\n}\n}\n",
              width);
  emit_bias(k, kernel_operand(k, 2), "channel", width);
  emit_tail(k, width);
}

/* An "ohwi" filter as [height, width, input channel, group, output channel]. The groups are part of
 * a convolution's output channels, and of a transposed one's input channels. */
static view grouped_filter(kernel *k, dim groups, bool transposed) {
  dim_table *dims = k->graph->dims;
  view w = view_of_stored_weights(k->graph, kernel_operand(k, 1));
  int split = transposed ? 3 : 0;
  w.shape[split] = dim_floor_div(dims, w.shape[split], groups);
  w.shape[4] = groups;
  w.strides[4] = dim_mul(dims, w.strides[split], w.shape[split]);
  w.rank = 5;
  view_transpose(&w, INTS(1, 2, 3, 4, 0));
  return kernel_pack(k, w);
}

static bool is_pointwise(const sliding_window *w, const view *filter) {
  bool pointwise = filter->shape[0] == 1 && filter->shape[1] == 1 && filter->shape[3] == 1;
  for (int i = 0; i < 2; i++) {
    pointwise &= w->strides.items[i] == 1 && w->output.shape[1 + i] == w->image.shape[1 + i];
  }
  return pointwise && w->padding.items[0] == 0 && w->padding.items[2] == 0;
}

void emit_conv(kernel *k, int part) {
  (void)part;
  sliding_window w = {kernel_view(k, kernel_operand(k, 0)), view_whole(k->graph, kernel_output(k)),
                      .transposed = k->node->op == OP_CONV_TRANSPOSE2D};
  dim groups = 1;
  if (w.transposed) {
    const conv_transpose_options *o = k->node->options;
    w = (sliding_window){w.image, w.output, o->strides, o->dilations, o->padding, true};
    groups = o->groups;
    k->declined |= o->layout != LAYOUT_NHWC || o->filter_layout != TRANSPOSED_OHWI;
  } else {
    const conv_options *o = k->node->options;
    w = (sliding_window){w.image, w.output, o->strides, o->dilations, o->padding, false};
    groups = o->groups;
    k->declined |= o->layout != LAYOUT_NHWC || o->filter_layout != FILTER_OHWI;
  }
  k->declined |= w.image.base->type != WEFT_FLOAT32;
  if (k->declined) return;

  view filter = grouped_filter(k, groups, w.transposed);
  if (groups > 1 && dim_is_static(filter.shape[4]) && filter.shape[4] < FEWEST_TILED_CHANNELS) {
    emit_direct_conv(k, &w, &filter);
    return;
  }
  product p = {.a = {w.image, 0, 3}, .b = {filter, 1, 4}, .bias = kernel_operand(k, 2)};
  if (!is_pointwise(&w, &filter)) p.window = &w;
  view_transpose(&p.b.view, INTS(3, 0, 1, 2, 4));
  emit_product(k, &p);
}
