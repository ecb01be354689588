/* Other ways to give a window's padding. rustnn's `pads` is in ONNX's order. autoPad, which
 * webnn-graph's ONNX converter writes, makes the output the input's size divided by the stride, or
 * for a transposed convolution times it. */
#include <string.h>

#include "formats/webnn/reader.h"
#include "graph/ops/window.h"

/* The parts of a 2-D window's options that padding depends on. */
typedef struct {
  int_list *padding, strides, dilations, sizes;
  input_layout layout;
} window;

bool takes_auto_pad(op_id op) {
  return op == OP_CONV2D || op == OP_CONV_TRANSPOSE2D || op == OP_AVERAGE_POOL2D ||
         op == OP_MAX_POOL2D || op == OP_L2_POOL2D;
}

static window window_of(op_id op, const value *filter, void *options) {
  if (op == OP_CONV2D) {
    conv_options *o = options;
    int height = o->filter_layout == FILTER_OIHW ? 2 : o->filter_layout != FILTER_HWIO;
    return (window){&o->padding, o->strides, o->dilations, {2, filter->shape + height}, o->layout};
  }
  if (op == OP_CONV_TRANSPOSE2D) {
    conv_transpose_options *o = options;
    int height = o->filter_layout == TRANSPOSED_IOHW ? 2 : o->filter_layout != TRANSPOSED_HWOI;
    return (window){&o->padding, o->strides, o->dilations, {2, filter->shape + height}, o->layout};
  }
  pool_options *o = options;
  return (window){&o->padding, o->strides, o->dilations, o->window, o->layout};
}

static dim item_or(int_list list, int index, dim otherwise) {
  return index < list.count ? list.items[index] : otherwise;
}

static dim total_padding(dim_table *t, op_id op, const void *options, const window *w, int axis,
                         dim size) {
  const dim stride = item_or(w->strides, axis, 1),
            last_tap = dim_sub(t, item_or(w->sizes, axis, size), 1);
  const dim span = dim_add(t, dim_mul(t, last_tap, item_or(w->dilations, axis, 1)), 1);
  if (op != OP_CONV_TRANSPOSE2D) {
    const dim last_start = dim_mul(t, dim_sub(t, dim_ceil_div(t, size, stride), 1), stride);
    return dim_max(t, dim_sub(t, dim_add(t, last_start, span), size), 0);
  }
  const conv_transpose_options *o = options;
  const dim spread = dim_add(t, dim_mul(t, dim_sub(t, size, 1), stride), span);
  return dim_sub(t, dim_add(t, spread, item_or(o->output_padding, axis, 0)),
                 item_or(o->output_sizes, axis, dim_mul(t, size, stride)));
}

/* `pads` has both beginnings and then both endings, where `padding` goes axis by axis. */
static void read_pads(const call *c, int_list *padding) {
  const item *given = call_option(c, "pads");
  if (!given) return;
  const int_list pads = read_dims(c->reader, given, "pads");
  dim *sizes = ARENA_NEW(c->graph->memory, dim, 4);
  if (!sizes || pads.count == 0) return;
  if (pads.count != 4) {
    reader_fail(c->reader, given, "pads has %d items, expected 4", pads.count);
    return;
  }
  for (int i = 0; i < 4; i++) sizes[i] = pads.items[i / 2 + i % 2 * 2];
  if (item_first(call_option(c, "padding")) && !ints_equal(*padding, (int_list){4, sizes}))
    reader_fail(c->reader, given, "pads and padding disagree");
  *padding = (int_list){4, sizes};
}

void complete_padding(const call *c, op_id op, value_list inputs, void *options) {
  const value *x = inputs.items[0], *filter = inputs.count > 1 ? inputs.items[1] : x;
  /* The shape rule refuses other operands. */
  if (!x || !filter || x->rank != 4 || filter->rank != 4) return;
  const window w = window_of(op, filter, options);
  read_pads(c, w.padding);
  const item *mode = call_option(c, "autoPad");
  if (!mode || !reader_expect(c->reader, mode, ITEM_STRING, "autoPad") ||
      !strcmp(mode->string, "explicit"))
    return;
  const bool upper = !strcmp(mode->string, "same-upper");
  if (!upper && strcmp(mode->string, "same-lower") != 0) {
    reader_fail(c->reader, mode,
                "autoPad is \"%s\", expected one of explicit, same-upper, same-lower",
                mode->string);
    return;
  }
  dim *padding = ARENA_NEW(c->graph->memory, dim, 4);
  if (!padding) return;
  /* The padding makes the windows come out even. */
  if (op != OP_CONV2D && op != OP_CONV_TRANSPOSE2D)
    ((pool_options *)options)->rounding = ROUNDING_FLOOR;
  dim_table *t = c->graph->dims;
  for (int axis = 0; axis < 2; axis++) {
    dim total =
        total_padding(t, op, options, &w, axis, x->shape[axis + (w.layout == LAYOUT_NCHW ? 2 : 1)]);
    dim smaller = padding[2 * axis + !upper] = dim_floor_div(t, total, 2);
    padding[2 * axis + upper] = dim_sub(t, total, smaller);
  }
  *w.padding = (int_list){4, padding};
}
