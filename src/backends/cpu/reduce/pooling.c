/* Max, average and L2 pooling, with vectors across the channels or, where those are few, along a
 * line; and the indices of maxima. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/planes.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/reduce/combine.h"
#include "reference/window.h"

enum { WIDTH_AXIS = SPATIAL_AXES - 1 };

typedef struct {
  void *reference_scratch; /* for reference_step_run */
  combine_kind kind;
  int size; /* of an element */
  bool counts_padding, is_global;
  bool rows_first; /* a window's lines are combined into one, in a thread's scratch memory */
  bool along_line; /* vectors run along that, and so also make the columns that a stride skips */
  int64_t images, channels; /* with channels first, each channel is an image of its own */
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES], in[SPATIAL_AXES], out[SPATIAL_AXES];
  int64_t strides[SPATIAL_AXES]; /* of the input */
  index_range inside;            /* the columns whose windows hold no padding */
} pooling_state;

static axis_split global_shape(const pooling_state *p) {
  return (axis_split){p->images, p->in[0] * p->in[1] * p->in[2], p->channels};
}

static int64_t line_bytes(const pooling_state *p) {
  return round_up(p->in[WIDTH_AXIS] * p->channels * p->size, MEMORY_ALIGNMENT);
}

static void choose_method(step_call *call, pooling_state *p) {
  const int64_t lanes = p->size == 1 ? 32 : cpu_kernels_of(call->step->device)->lanes;
  const double rows = (double)p->window[0] * (double)p->window[1];
  const double columns = (double)p->window[WIDTH_AXIS], stride = (double)p->axes[WIDTH_AXIS].stride;
  const bool is_narrow = 2 * p->channels <= lanes;
  p->along_line = is_narrow && p->axes[WIDTH_AXIS].stride * p->channels < lanes;
  p->rows_first = is_narrow || rows * columns > 2 * (rows * stride + columns);
  if (p->rows_first && !p->is_global) call->thread_scratch_bytes = 2 * (uint64_t)line_bytes(p);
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
  p->is_global = op != OP_MAX_POOL_INDICES && in.type == WEFT_FLOAT32 && tensor_count(&in) > 0;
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
  if (op != OP_MAX_POOL_INDICES) choose_method(call, p);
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

/* Sets the depth and height of `f`'s window for an output line, and gives how many taps an average
 * counts in them. */
static double place_lines(const step_call *call, int64_t line, column_combination *f) {
  const pooling_state *p = call->state;
  const int64_t slice = line / p->out[1], image = slice / p->out[0];
  f->x = (char *)call->inputs[0].data + image * global_shape(p).count * p->channels * p->size;
  const double taps = (double)place_window(p, 0, slice % p->out[0], f);
  return taps * (double)place_window(p, 1, line % p->out[1], f);
}

static void combine(const step_call *call, combine_kind kind, const column_combination *f) {
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  if (((const pooling_state *)call->state)->size == 1) {
    kernels->bytes->maxima(f, flip_of(call->inputs[0].type));
  } else {
    combine_window(kernels->combine, kind, f);
  }
}

/* Makes `f`'s repeats as one long row, in `spare` if some of its pixels are not wanted. */
static void combine_along_line(const step_call *call, combine_kind kind, column_combination f,
                               char *spare) {
  const pooling_state *p = call->state;
  const int64_t pixels = f.repeats, apart = f.x_step;
  char *out = f.out;
  f.width = (pixels - 1) * apart + p->channels;
  f.repeats = 1;
  if (apart > p->channels) f.out = spare;
  combine(call, kind, &f);
  for (int64_t c = 0; apart > p->channels && c < p->channels; c++) {
    cpu_kernels_of(call->step->device)
        ->copy->block(&(raw_plane){out + c * p->size, 0, p->channels},
                      &(raw_plane){spare + c * p->size, 0, apart}, 1, pixels, p->size);
  }
}

static void pool_line(const step_call *call, int64_t line, char *scratch) {
  const pooling_state *p = call->state;
  const int64_t width = p->out[WIDTH_AXIS], pixel_bytes = p->channels * p->size;
  void *out = (char *)call->outputs[0].data + line * width * pixel_bytes;
  column_combination f = {.width = p->channels, .out_step = p->channels};
  const double taps = place_lines(call, line, &f);
  combine_kind kind = p->kind;
  if (p->rows_first && f.counts[0] * f.counts[1] > 1) {
    combine(call, kind,
            &(column_combination){f.x,
                                  NULL,
                                  scratch,
                                  p->in[WIDTH_AXIS] * p->channels,
                                  {1, f.counts[0], f.counts[1]},
                                  {0, f.strides[0], f.strides[1]},
                                  .repeats = 1,
                                  .factor = 1});
    f.x = scratch;
    f.counts[0] = f.counts[1] = 1;
    kind = combine_of_parts(kind);
  }
  const void *row = f.x;
  for (int64_t column = 0; column < width; column += f.repeats) {
    f.x = row;
    f.out = (char *)out + column * pixel_bytes;
    f.repeats = column == p->inside.begin ? max_i64(p->inside.end - column, 1) : 1;
    f.x_step = f.repeats > 1 ? p->axes[WIDTH_AXIS].stride * p->channels : 0;
    const double counted = taps * (double)place_window(p, WIDTH_AXIS, column, &f);
    if (f.counts[0] == 0 || f.counts[1] == 0 || f.counts[2] == 0) {
      memset(f.out, 0, (size_t)(f.repeats * pixel_bytes));
      continue;
    }
    f.factor = p->kind == COMBINE_SUM ? (float)(1 / counted) : 1;
    if (p->along_line && f.repeats > 1) {
      combine_along_line(call, kind, f, scratch + line_bytes(p));
    } else {
      combine(call, kind, &f);
    }
  }
  if (p->kind != COMBINE_SQUARE) return;
  cpu_kernels_of(call->step->device)->combine->square_roots(out, width * p->channels);
}

static void pool_lines(void *call, int64_t begin, int64_t end, int thread) {
  const bool has_scratch = ((const pooling_state *)((step_call *)call)->state)->rows_first;
  char *scratch = has_scratch ? step_thread_scratch(call, thread) : NULL;
  for (int64_t line = begin; line < end; line++) pool_line(call, line, scratch);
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

static void for_lines(step_call *call, range_function *function) {
  const pooling_state *p = call->state;
  double cycles = (double)ceil_div(p->out[WIDTH_AXIS] * p->channels, 8);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) cycles *= (double)p->window[axis];
  cpu_for_ranges(call, p->images * p->out[0] * p->out[1], 200 + cycles, function, call);
}

static weft_status run_pooling(step_call *call) {
  const pooling_state *p = call->state;
  if (tensor_count(&call->inputs[0]) == 0) {
    memset(call->outputs[0].data, 0, tensor_bytes(&call->outputs[0]));
  } else if (p->is_global) {
    pool_globally(call);
  } else {
    for_lines(call, pool_lines);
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
  bool takes_bytes = (n->op == OP_MAX_POOL2D || n->op == OP_MAX_POOL3D) && type_is_byte(type);
  if (type != WEFT_FLOAT32 && !takes_bytes) return false;
  lowering_add_dense_step(l, &pooling_kind, n, 0);
  return true;
}

/* ---- maxPoolIndices ---- */

static void search_lines(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const pooling_state *p = call->state;
  const window_axis *a = &p->axes[WIDTH_AXIS];
  for (int64_t line = begin; line < end; line++) {
    column_combination f;
    place_lines(call, line, &f);
    cpu_kernels_of(call->step->device)
        ->planes->find_maxima(
            &(maxima_search){f.x,
                             {f.counts[0], f.counts[1]},
                             {f.strides[0], f.strides[1]},
                             p->in[WIDTH_AXIS],
                             p->window[WIDTH_AXIS],
                             a->stride,
                             a->dilation,
                             a->before,
                             (const float *)f.x - (const float *)call->inputs[0].data,
                             (int64_t *)call->outputs[0].data + line * p->out[WIDTH_AXIS],
                             p->out[WIDTH_AXIS]});
  }
}

static weft_status run_search(step_call *call) {
  const pooling_state *p = call->state;
  const window_axis *a = &p->axes[WIDTH_AXIS];
  const int64_t places = global_shape(p).count + a->before + p->window[WIDTH_AXIS] * a->dilation +
                         (p->out[WIDTH_AXIS] + 16) * a->stride;
  if (places > INT32_MAX || global_shape(p).count == 0) return reference_step_run(call);
  for_lines(call, search_lines);
  return WEFT_OK;
}

static const step_kind search_kind = {.name = "poolIndices",
                                      .state_size = sizeof(pooling_state),
                                      .bind = bind_pooling,
                                      .run = run_search,
                                      .release_state = reference_step_release};

bool cpu_lower_pool_indices(lowering *l, const node *n) {
  if (n->op != OP_MAX_POOL_INDICES || n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, &search_kind, n, 0);
  return true;
}
