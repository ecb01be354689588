/* Max, average and L2 pooling, with vectors across the channels. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "reference/window.h"

enum { WIDTH_AXIS = SPATIAL_AXES - 1 };

typedef struct {
  combine_kind kind;
  int size; /* of an element */
  bool counts_padding, is_global;
  int64_t images, channels; /* with channels first, each channel is an image of its own */
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES], in[SPATIAL_AXES], out[SPATIAL_AXES];
  int64_t strides[SPATIAL_AXES]; /* of the input */
  index_range inside;            /* the columns whose windows hold no padding */
} pooling_state;

static axis_split global_shape(const pooling_state *p) {
  return (axis_split){p->images, p->in[0] * p->in[1] * p->in[2], p->channels};
}

static weft_status bind_pooling(step_call *call) {
  pooling_state *p = call->state;
  const pool_options *options = call->options;
  op_id op = call->step->node->op;
  tensor in = image_as_volume(&call->inputs[0], options->layout);
  tensor out = image_as_volume(&call->outputs[0], options->layout);
  p->kind = op == OP_MAX_POOL2D || op == OP_MAX_POOL3D ? COMBINE_MAX : COMBINE_SUM;
  if (op == OP_L2_POOL2D) p->kind = COMBINE_SQUARE;
  p->counts_padding = options->count_padding;
  p->channels = options->layout == LAYOUT_NHWC ? in.shape[1] : 1;
  p->images = in.shape[0] * in.shape[1] / p->channels;
  p->size = type_bits(in.type) / 8;
  p->is_global = in.type == WEFT_FLOAT32 && tensor_count(&in) > 0;
  window_axes(options->padding, options->strides, options->dilations, p->axes);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    int listed = axis - (SPATIAL_AXES - options->window.count);
    p->window[axis] = listed < 0 ? 1 : options->window.items[listed];
    p->in[axis] = in.shape[2 + axis];
    p->out[axis] = out.shape[2 + axis];
    p->strides[axis] = in.strides[2 + axis];
    p->is_global &= p->out[axis] == 1 && p->window[axis] == p->in[axis] &&
                    p->axes[axis].before == 0 && p->axes[axis].dilation == 1;
  }
  const window_axis *a = &p->axes[WIDTH_AXIS];
  index_range origins = {0, p->in[WIDTH_AXIS] - (p->window[WIDTH_AXIS] - 1) * a->dilation};
  p->inside = indices_within((index_range){0, p->out[WIDTH_AXIS]}, -a->before, a->stride, origins);
  if (p->is_global) call->scratch_bytes = combine_partial_count(global_shape(p)) * sizeof(float);
  return WEFT_OK;
}

/* Sets one axis of `f`'s window for output `index`. Gives how many taps an average counts. */
static int64_t place_window(const pooling_state *p, int axis, int64_t index,
                            column_combination *f) {
  const window_axis *a = &p->axes[axis];
  int64_t origin = index * a->stride - a->before;
  index_range all = {0, p->window[axis]}, taps = all, counted = all;
  if (origin < 0 || origin + (all.end - 1) * a->dilation >= p->in[axis]) {
    taps = counted = indices_within(all, origin, a->dilation, (index_range){0, p->in[axis]});
    index_range padded = {-a->before, p->in[axis] + a->after};
    if (p->counts_padding) counted = indices_within(all, origin, a->dilation, padded);
  }
  f->counts[axis] = max_i64(taps.end - taps.begin, 0);
  f->strides[axis] = f->counts[axis] > 1 ? p->strides[axis] * a->dilation : 0;
  if (f->counts[axis] > 0) {
    f->x = (const char *)f->x + (origin + taps.begin * a->dilation) * p->strides[axis] * p->size;
  }
  return counted.end - counted.begin;
}

static void pool_line(const step_call *call, int64_t line) {
  const pooling_state *p = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  int64_t width = p->out[WIDTH_AXIS], slice = line / p->out[1], image = slice / p->out[0];
  int64_t pixel_bytes = p->channels * p->size;
  void *out = (char *)call->outputs[0].data + line * width * pixel_bytes;
  column_combination f = {
      .x = (char *)call->inputs[0].data + image * global_shape(p).count * pixel_bytes,
      .width = p->channels,
      .out_step = p->channels};
  double taps = (double)place_window(p, 0, slice % p->out[0], &f);
  taps *= (double)place_window(p, 1, line % p->out[1], &f);
  const void *row = f.x;
  for (int64_t column = 0; column < width; column += f.repeats) {
    f.x = row;
    f.out = (char *)out + column * pixel_bytes;
    f.repeats = column == p->inside.begin ? max_i64(p->inside.end - column, 1) : 1;
    f.x_step = f.repeats > 1 ? p->axes[WIDTH_AXIS].stride * p->channels : 0;
    double counted = taps * (double)place_window(p, WIDTH_AXIS, column, &f);
    if (f.counts[0] == 0 || f.counts[1] == 0 || f.counts[2] == 0) {
      memset(f.out, 0, (size_t)(f.repeats * pixel_bytes));
    } else if (p->size == 1) {
      kernels->bytes->maxima(&f, flip_of(call->inputs[0].type));
    } else {
      f.factor = p->kind == COMBINE_SUM ? (float)(1 / counted) : 1;
      combine_window(kernels->combine, p->kind, &f);
    }
  }
  if (p->kind == COMBINE_SQUARE) kernels->combine->square_roots(out, width * p->channels);
}

static void pool_lines(void *call, int64_t begin, int64_t end, int thread) {
  (void)thread;
  for (int64_t line = begin; line < end; line++) pool_line(call, line);
}

static void pool_globally(const step_call *call) {
  const pooling_state *p = call->state;
  axis_split s = global_shape(p);
  float *out = call->outputs[0].data;
  int64_t count = s.outer * s.inner;
  cpu_combine(call,
              &(axis_combination){p->kind, s, call->inputs[0].data, NULL, out, call->scratch});
  if (p->kind == COMBINE_SQUARE)
    cpu_kernels_of(call->step->device)->combine->square_roots(out, count);
  for (int64_t i = 0; p->kind == COMBINE_SUM && i < count; i++) out[i] /= (float)s.count;
}

static weft_status run_pooling(step_call *call) {
  const pooling_state *p = call->state;
  if (tensor_count(&call->inputs[0]) == 0) {
    memset(call->outputs[0].data, 0, tensor_bytes(&call->outputs[0]));
  } else if (p->is_global) {
    pool_globally(call);
  } else {
    double cycles = (double)(p->out[WIDTH_AXIS] * ceil_div(p->channels, 8));
    for (int axis = 0; axis < SPATIAL_AXES; axis++) cycles *= (double)p->window[axis];
    cpu_for_ranges(call, p->images * p->out[0] * p->out[1], 200 + cycles, pool_lines, call);
  }
  return WEFT_OK;
}

static bool reach(const step *s, band_reach *out_reach) {
  const pool_options *o = s->node->options;
  const value *input = s->node->inputs.items[0];
  *out_reach = (band_reach){window_span(o->window.items[0], o->dilations.items[0]),
                            o->strides.items[0], o->padding.items[0]};
  return o->layout == LAYOUT_NHWC && dims_are_static((int_list){3, input->shape + 1}) &&
         input->shape[1] * input->shape[2] > 0;
}

static const step_joining joining = {reach, .run_lines = pool_lines};

static const step_kind pooling_kind = {.name = "pool",
                                       .state_size = sizeof(pooling_state),
                                       .bind = bind_pooling,
                                       .run = run_pooling,
                                       .joining = &joining};

bool cpu_lower_pooling(lowering *l, const node *n) {
  bool is_pool = n->op == OP_AVERAGE_POOL2D || n->op == OP_MAX_POOL2D || n->op == OP_L2_POOL2D ||
                 n->op == OP_AVERAGE_POOL3D || n->op == OP_MAX_POOL3D;
  if (!is_pool) return false;
  data_type type = n->inputs.items[0]->type;
  bool takes_bytes = n->op == OP_MAX_POOL2D && type_is_byte(type);
  if (type != WEFT_FLOAT32 && !takes_bytes) return false;
  lowering_add_dense_step(l, &pooling_kind, n, 0);
  return true;
}
