/* Convolutions and pools with fewer options. */
#include <string.h>

#include "formats/translation/rules.h"

value *pad_image(graph *g, value *x, input_layout layout, int_list padding, double fill) {
  if (all_equal(padding, 0)) return x;
  dim beginning[MAX_RANK] = {0}, ending[MAX_RANK] = {0};
  for (int i = 0; i < padding.count; i++) {
    (i % 2 ? ending : beginning)[spatial_axis(layout, i / 2)] = padding.items[i];
  }
  pad_options options = {{x->rank, beginning}, {x->rank, ending}, PAD_CONSTANT, REAL_NUMBER(fill)};
  return graph_op(g, OP_PAD, VALUES(x), &options);
}

value *crop_like(graph *g, value *x, const value *like) {
  if (value_same_shape(x, like)) return x;
  const dim starts[MAX_RANK] = {0};
  return graph_op(g, OP_SLICE, VALUES(x), &(slice_options){{x->rank, starts}, shape_of(like)});
}

/* `from` and `to` are layouts' names, where "hw" stands for all of the spatial axes. */
static value *change_layout(graph *g, value *x, const char *from, const char *to) {
  int spatial = x->rank - 2, count = 0;
  dim permutation[MAX_RANK];
  for (const char *letter = to; *letter && spatial > 0; letter++) {
    if (*letter == 'w') continue;
    const char *place = strchr(from, *letter);
    dim axis = place - from + (place > strchr(from, 'w') ? spatial - 2 : 0);
    for (int i = 0; i < (*letter == 'h' ? spatial : 1); i++) permutation[count++] = axis + i;
  }
  return op_transpose(g, x, (int_list){count, permutation});
}

bool translate_to_channels_first(graph *g, const node *n, value **out_values) {
  const op_def *row = op_get(n->op);
  void *options = arena_copy(g->memory, n->options, 1, row->options_size);
  value_list inputs = inputs_of(g, n);
  bool changed[2] = {false};
  for (const option_def *def = row->options; def->name && !graph_failed(g); def++) {
    bool is_filter = !strcmp(def->name, "filterLayout");
    if (!is_filter && strcmp(def->name, "inputLayout") != 0 && strcmp(def->name, "layout") != 0) {
      continue;
    }
    int *layout = OPTION_FIELD(int, options, def);
    value **operand = &inputs.items[is_filter];
    *operand = change_layout(g, *operand, def->choices[*layout], def->choices[0]);
    changed[is_filter] = *layout != 0;
    *layout = 0;
  }
  if (!changed[0] && !changed[1]) return false;
  value *result = graph_op(g, n->op, inputs, options);
  return replace_with(out_values, changed[0] ? change_layout(g, result, "nchw", "nhwc") : result);
}

bool translate_counted_padding(graph *g, const node *n, value **out_values) {
  pool_options options = *(const pool_options *)n->options;
  if (!options.count_padding) return false;
  value *x = n->inputs.items[0];
  if (n->op == OP_AVERAGE_POOL2D || n->op == OP_AVERAGE_POOL3D) {
    x = pad_image(g, x, options.layout, options.padding, 0);
    options.padding = (int_list){0};
  }
  options.count_padding = false;
  return rebuild(g, n, VALUES(x), &options, out_values);
}

static bool has_plain_padding(const conv_transpose_options *o) {
  for (int i = 0; i < o->padding.count; i++) {
    if (!dim_is_static(o->padding.items[i]) || o->padding.items[i] < 0) return false;
    if (o->output_padding.items[i / 2] >= o->strides.items[i / 2]) return false;
  }
  return !o->output_sizes.items;
}

bool translate_transposed_padding(graph *g, const node *n, value **out_values) {
  const conv_transpose_options *o = n->options;
  if (has_plain_padding(o)) return false;
  conv_transpose_options plain = *o;
  plain.padding = plain.output_padding = plain.output_sizes = (int_list){0};
  value *x = graph_op(g, n->op, (value_list){2, n->inputs.items}, &plain);
  const value *wanted = n->outputs.items[0];
  for (int i = 0; i < o->strides.count && !graph_failed(g); i++) {
    int axis = spatial_axis(o->layout, i);
    dim before = dim_sub(g->dims, 0, o->padding.items[2 * i]);
    dim after = dim_sub(g->dims, wanted->shape[axis], dim_add(g->dims, x->shape[axis], before));
    x = pad_or_crop(g, x, axis, before, after);
  }
  value *bias = n->inputs.items[2];
  int channels = o->layout == LAYOUT_NCHW ? 1 : wanted->rank - 1;
  if (bias) x = op_add(g, x, op_along_axis(g, bias, channels, wanted->rank));
  return replace_with(out_values, x);
}
