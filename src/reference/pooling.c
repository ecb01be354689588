/* The pools, maxPoolIndices and col2im. */
#include "reference/family.h"
#include "reference/window.h"

/* The input elements under one window. */
typedef struct {
  tensor elements;
  int64_t base;
  double padded_count; /* with those in the padding */
} footprint;

static footprint footprint_at(const tensor *in, const window_axis *axes, int_list window,
                              const int64_t *index) {
  footprint f = {.elements = axis_range(in, 2, VOLUME_RANK),
                 .base = index[0] * in->strides[0] + index[1] * in->strides[1],
                 .padded_count = 1};
  for (int axis = SPATIAL_AXES - window.count; axis < SPATIAL_AXES; axis++) {
    const window_axis *a = &axes[axis];
    index_range taps = {0, window.items[axis - (SPATIAL_AXES - window.count)]};
    int64_t origin = index[2 + axis] * a->stride - a->before, size = in->shape[2 + axis];
    index_range inside = indices_within(taps, origin, a->dilation, (index_range){0, size});
    index_range padded =
        indices_within(taps, origin, a->dilation, (index_range){-a->before, size + a->after});
    int64_t count = max_i64(inside.end - inside.begin, 0);
    if (count > 0) f.base += (origin + inside.begin * a->dilation) * f.elements.strides[axis];
    if (count > 1) f.elements.strides[axis] *= a->dilation;
    f.elements.shape[axis] = count;
    f.padded_count *= (double)(padded.end - padded.begin);
  }
  return f;
}

static int64_t offset_of_largest(const footprint *f) {
  int64_t best = f->base;
  for (walk w = WALK(&f->elements); !w.done; walk_next(&w)) {
    if (element_exceeds(&f->elements, f->base + w.at[0], best, true)) best = f->base + w.at[0];
  }
  return best;
}

static double sum_of(const footprint *f, bool squared) {
  double sum = 0;
  for (walk w = WALK(&f->elements); !w.done; walk_next(&w)) {
    double x = real_at(&f->elements, f->base + w.at[0]);
    sum += squared ? x * x : x;
  }
  return sum;
}

static weft_status evaluate_pool(reference_call *call) {
  const pool_options *options = call->options;
  tensor in = image_as_volume(&call->inputs[0], options->layout);
  tensor out = image_as_volume(&call->outputs[0], options->layout);
  window_axis axes[SPATIAL_AXES];
  window_axes(options->padding, options->strides, options->dilations, axes);
  for (walk w = WALK(&out); !w.done; walk_next(&w)) {
    footprint f = footprint_at(&in, axes, options->window, w.index);
    double count = (double)tensor_count(&f.elements);
    if (count == 0) {
      set_real(&out, w.at[0], 0);
    } else if (call->op == OP_MAX_POOL_INDICES) {
      set_int(&out, w.at[0], offset_of_largest(&f));
    } else if (call->op == OP_MAX_POOL2D || call->op == OP_MAX_POOL3D) {
      copy_element(&out, w.at[0], &in, offset_of_largest(&f));
    } else if (call->op == OP_L2_POOL2D) {
      set_real(&out, w.at[0], sqrt(sum_of(&f, true)));
    } else {
      set_real(&out, w.at[0],
               sum_of(&f, false) / (options->count_padding ? f.padded_count : count));
    }
  }
  return WEFT_OK;
}

/* Which column holds what a tap gives to the image's element at `index`; -1 for none. */
static int64_t column_of(const pool_options *o, const int64_t *index, const int64_t *tap) {
  int64_t column = 0;
  for (int64_t i = 0; i < o->window.count; i++) {
    const int64_t start = index[i] + o->padding.items[2 * i] - tap[i] * o->dilations.items[i];
    const int64_t stride = o->strides.items[i], count = col2im_positions(o, i);
    if (start < 0 || start % stride != 0 || start / stride >= count) return -1;
    column = column * count + start / stride;
  }
  return column;
}

static weft_status evaluate_col2im(reference_call *call) {
  const pool_options *o = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const tensor taps = tensor_dense(in->type, o->window.count, o->window.items, NULL);
  const bool is_real = type_is_float(in->type), is_empty = tensor_count(in) == 0;
  for (walk w = WALK(out); !w.done; walk_next(&w)) {
    const int64_t first_row = w.index[0] * in->shape[1] + w.index[1] * tensor_count(&taps);
    double real = 0;
    int64_t whole = 0;
    for (walk tap = WALK(&taps); !tap.done && !is_empty; walk_next(&tap)) {
      const int64_t column = column_of(o, w.index + 2, tap.index);
      const int64_t at = (first_row + tap.at[0]) * in->shape[2] + column;
      if (column >= 0 && is_real) real += real_at(in, at);
      if (column >= 0 && !is_real) whole = wrapping_add(whole, int_at(in, at));
    }
    if (is_real) {
      set_real(out, w.at[0], real);
    } else {
      set_int(out, w.at[0], whole);
    }
  }
  return WEFT_OK;
}

evaluator *pooling_evaluator(op_id op) {
  if (op == OP_COL2IM) return evaluate_col2im;
  bool is_pool = op == OP_AVERAGE_POOL2D || op == OP_AVERAGE_POOL3D || op == OP_MAX_POOL2D ||
                 op == OP_MAX_POOL3D || op == OP_L2_POOL2D || op == OP_MAX_POOL_INDICES;
  return is_pool ? evaluate_pool : NULL;
}
