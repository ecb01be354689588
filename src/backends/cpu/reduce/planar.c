/* A task copies a band of its input with the padding, and with each line dealt out into as many as
 * the stride. Every tap of a line of outputs is then a run of neighbouring floats. */
#include "backends/cpu/reduce/planar.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/planes.h"
#include "backends/cpu/parallel/tasks.h"
#include "reference/window.h"

enum { AXIS_Z, AXIS_Y, AXIS_X };

/* A band's copy aims at the first-level cache. The other limits bound its size. */
enum { BAND_FLOATS = 6144, MOST_LINES = 64, RUN_PIXELS = 1024, VECTOR = 16 };
enum { MOST_STRIDE = 4, MOST_SPAN = 64, MOST_SLICES = 24, MOST_TAPS = 1024 };

/* With no more channels than these, vectors along the channels would be mostly empty; and with
 * shorter lines than this, those along a line would. */
enum { FEW_INPUTS = 8, FEW_OUTPUTS = 4, LEAST_WIDTH = 12 };

typedef struct {
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES];
  int64_t inputs; /* channels that an output reads */
  int64_t taps;
} planar_window;

typedef struct {
  planar_window w;
  tensor in, out;          /* as volumes */
  int64_t groups, outputs; /* the latter for each group */
  int64_t run_length, runs, band_lines, bands;
  /* The copy is [inputs, window's depth, rows, stride, pitch]. */
  int64_t rows, pitch, row_floats, slice_floats, copy_floats;
  bool rows_first;  /* a pool combines along each row of the copy, and then the rows */
  bool has_factors; /* as an average has, and a maximum with an empty window */
} planar_state;

static bool is_pool(op_id op) {
  return !op_is_float_conv(op);
}

static bool is_maximum(op_id op) {
  return op == OP_MAX_POOL2D || op == OP_MAX_POOL3D;
}

/* False for a node that is not of this kind. Only the padding may be symbolic. */
static bool read_window(const node *n, const void *options, planar_window *out_window) {
  planar_window *w = out_window;
  int_list sizes;
  if (op_is_float_conv(n->op)) {
    const conv_options *o = options;
    const value *filter = n->inputs.items[1];
    if (o->layout != LAYOUT_NCHW || o->filter_layout != FILTER_OIHW) return false;
    window_axes(o->padding, o->strides, o->dilations, w->axes);
    sizes = (int_list){filter->rank - 2, filter->shape + 2};
    w->inputs = filter->shape[1];
  } else if (is_maximum(n->op) || n->op == OP_AVERAGE_POOL2D || n->op == OP_AVERAGE_POOL3D) {
    const pool_options *o = options;
    if (o->layout != LAYOUT_NCHW) return false;
    window_axes(o->padding, o->strides, o->dilations, w->axes);
    sizes = o->window;
    w->inputs = 1;
  } else {
    return false;
  }
  if (n->inputs.items[0]->type != WEFT_FLOAT32 || w->inputs < 1 || w->inputs > FEW_INPUTS)
    return false;
  w->taps = w->inputs;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const int listed = axis - (SPATIAL_AXES - sizes.count);
    const int64_t size = w->window[axis] = listed < 0 ? 1 : sizes.items[listed];
    if (size > MOST_SPAN || window_span(size, w->axes[axis].dilation) > MOST_SPAN ||
        w->axes[axis].stride > MOST_STRIDE) {
      return false;
    }
    w->taps *= size;
  }
  return w->taps <= MOST_TAPS && w->inputs * w->window[AXIS_Z] <= MOST_SLICES;
}

bool planar_is_faster(const node *n, bool input_lies_last) {
  planar_window w;
  if (!read_window(n, n->options, &w)) return false;
  const value *out = n->outputs.items[0];
  const dim channels = out->shape[1], width = out->shape[out->rank - 1];
  if (!is_pool(n->op) && !n->inputs.items[1]->data) return false;
  if (input_lies_last && w.taps == w.inputs) return false;
  if (channels <= (is_pool(n->op) ? 1 : FEW_OUTPUTS) && (channels == 1 || width >= LEAST_WIDTH))
    return true;
  /* Otherwise this only saves turning the image round, which may have to be done later anyway. */
  if (input_lies_last || width < LEAST_WIDTH) return false;
  return is_pool(n->op) || (w.inputs == 1 && dim_is_static(width) &&
                            channels == ((const conv_options *)n->options)->groups);
}

/* The input rows that so many output lines read. */
static int64_t rows_for(const planar_window *w, int64_t lines) {
  const window_axis *a = &w->axes[AXIS_Y];
  return (lines - 1) * a->stride + window_span(w->window[AXIS_Y], a->dilation);
}

/* A thread's scratch memory. The copy follows, and then its combined rows. */
typedef struct {
  int32_t offsets[MOST_TAPS], row_offsets[MOST_TAPS];
  float line_factors[MOST_LINES], column_factors[RUN_PIXELS];
} planar_tables;

/* How many taps of output `index`'s window lie in `bounds` of an axis. */
static int64_t taps_within(const planar_window *w, int axis, int64_t index, index_range bounds) {
  const window_axis *a = &w->axes[axis];
  const index_range taps = indices_within((index_range){0, w->window[axis]},
                                          index * a->stride - a->before, a->dilation, bounds);
  return max_i64(taps.end - taps.begin, 0);
}

/* A pool's factors for `count` outputs of an axis from `first` on: 0 for an empty window. */
static void list_factors(const step_call *call, int axis, int64_t first, int64_t count,
                         float *out_factors) {
  const planar_state *s = call->state;
  const window_axis *a = &s->w.axes[axis];
  const bool averages = !is_maximum(call->step->node->op);
  const int64_t size = s->in.shape[2 + axis], span = window_span(s->w.window[axis], a->dilation);
  const index_range whole = indices_within((index_range){first, first + count}, -a->before,
                                           a->stride, (index_range){0, size - span + 1});
  cpu_kernels_of(call->step->device)
      ->planes->fill(out_factors, count, averages ? 1 / (float)s->w.window[axis] : 1);
  for (int64_t i = first; i < first + count; i++) {
    if (i == whole.begin && whole.end > i) {
      i = whole.end - 1;
      continue;
    }
    int64_t taps = taps_within(&s->w, axis, i, (index_range){0, size});
    if (taps > 0 && ((const pool_options *)call->options)->count_padding) {
      taps = taps_within(&s->w, axis, i, (index_range){-a->before, size + a->after});
    }
    out_factors[i - first] = taps == 0 ? 0 : averages ? 1 / (float)taps : 1;
  }
}

static bool may_have_empty_window(const planar_state *s) {
  bool may = false;
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const index_range input = {0, s->in.shape[2 + axis]};
    may |= s->w.axes[axis].dilation > 1 || taps_within(&s->w, axis, 0, input) == 0 ||
           taps_within(&s->w, axis, s->out.shape[2 + axis] - 1, input) == 0;
  }
  return may;
}

static weft_status bind(step_call *call) {
  planar_state *s = call->state;
  const node *n = call->step->node;
  const planar_window *w = &s->w;
  read_window(n, call->options, &s->w);
  s->in = image_as_volume(&call->inputs[0], LAYOUT_NCHW);
  s->out = image_as_volume(&call->outputs[0], LAYOUT_NCHW);
  s->groups = s->in.shape[1] / w->inputs;
  s->outputs = s->out.shape[1] / s->groups;
  const window_axis *across = &w->axes[AXIS_X];
  const int64_t height = s->out.shape[3], width = s->out.shape[4],
                slices = w->inputs * w->window[AXIS_Z];
  s->run_length = min_i64(round_up(width, VECTOR), RUN_PIXELS);
  s->runs = ceil_div(width, s->run_length);
  const int64_t overhang = (w->window[AXIS_X] - 1) * across->dilation / across->stride;
  s->pitch = round_up(min_i64(width, s->run_length) + overhang, VECTOR);
  s->row_floats = s->pitch * across->stride;
  const int64_t fit = BAND_FLOATS / (slices * s->row_floats * w->axes[AXIS_Y].stride);
  s->bands = ceil_div(height, min_i64(max_i64(fit, 2 * rows_for(w, 1)), MOST_LINES));
  s->band_lines = ceil_div(height, s->bands);
  s->bands = ceil_div(height, s->band_lines);
  s->rows = rows_for(w, s->band_lines);
  s->slice_floats = s->rows * s->row_floats;
  /* A line's last vector may reach past its pitch. */
  s->copy_floats = slices * s->slice_floats + VECTOR;
  s->rows_first = is_pool(n->op) && slices * s->rows * (w->window[AXIS_X] + 3) <
                                        s->band_lines * (w->taps - slices * w->window[AXIS_Y]);
  s->has_factors = is_maximum(n->op) ? may_have_empty_window(s) : is_pool(n->op);
  const int64_t combined = s->rows_first ? slices * s->rows * s->run_length : 0;
  call->thread_scratch_bytes =
      sizeof(planar_tables) + (uint64_t)(s->copy_floats + combined) * sizeof(float);
  if (!is_pool(n->op)) call->flops = 2.0 * (double)tensor_count(&s->out) * (double)w->taps;
  return WEFT_OK;
}

/* The first of `offsets` are also those along one row. */
static void list_offsets(const planar_state *s, planar_tables *t) {
  const planar_window *w = &s->w;
  const window_axis *across = &w->axes[AXIS_X];
  for (int64_t i = 0, tap = 0; tap < w->taps; i++) {
    const int64_t row =
        i / w->window[AXIS_Y] * s->rows + i % w->window[AXIS_Y] * w->axes[AXIS_Y].dilation;
    t->row_offsets[i] = (int32_t)(row * s->run_length);
    for (int64_t k = 0; k < w->window[AXIS_X]; k++) {
      const int64_t x = k * across->dilation;
      t->offsets[tap++] =
          (int32_t)(row * s->row_floats + x % across->stride * s->pitch + x / across->stride);
    }
  }
}

typedef struct {
  int64_t image, group, z, y, x, lines, width;
} band;

/* Gives whether it holds a NaN. */
static bool copy_band(const step_call *call, const band *b, float *copy) {
  const planar_state *s = call->state;
  const struct planes_kernels *kernels = cpu_kernels_of(call->step->device)->planes;
  const window_axis *axes = s->w.axes;
  const int64_t *size = s->in.shape, *stride = s->in.strides, apart = axes[AXIS_X].stride;
  const int64_t top = b->y * axes[AXIS_Y].stride - axes[AXIS_Y].before;
  const int64_t first_row = max_i64(top, 0),
                end_row = min_i64(top + rows_for(&s->w, b->lines), size[3]);
  bool has_nan = false;
  kernels->fill(copy, s->copy_floats, is_maximum(call->step->node->op) ? -INFINITY : 0);
  for (int64_t phase = 0; phase < apart && first_row < end_row; phase++) {
    const int64_t left = b->x * apart - axes[AXIS_X].before + phase;
    const index_range inside =
        indices_within((index_range){0, s->pitch}, left, apart, (index_range){0, size[4]});
    if (inside.end <= inside.begin) continue;
    const int64_t corner =
        b->image * stride[0] + first_row * stride[3] + (left + inside.begin * apart) * stride[4];
    float *to = copy + (first_row - top) * s->row_floats + phase * s->pitch + inside.begin;
    for (int64_t c = b->group * s->w.inputs; c < (b->group + 1) * s->w.inputs; c++) {
      for (int64_t kz = 0; kz < s->w.window[AXIS_Z]; kz++, to += s->slice_floats) {
        const int64_t z =
            b->z * axes[AXIS_Z].stride + kz * axes[AXIS_Z].dilation - axes[AXIS_Z].before;
        if (z < 0 || z >= size[2]) continue;
        has_nan |= kernels->copy_lines(&(line_move){
            (const float *)call->inputs[0].data + corner + c * stride[1] + z * stride[2], to,
            end_row - first_row, inside.end - inside.begin, stride[3], s->row_floats,
            apart * stride[4]});
      }
    }
  }
  return has_nan;
}

static void make_band(const step_call *call, const band *b, planar_tables *t) {
  const planar_state *s = call->state;
  const struct planes_kernels *kernels = cpu_kernels_of(call->step->device)->planes;
  const op_id op = call->step->node->op;
  const int64_t *stride = s->out.strides, down = s->w.axes[AXIS_Y].stride;
  float *copy = (float *)(t + 1);
  const bool has_nan = copy_band(call, b, copy);
  tap_combination c = {copy,
                       t->offsets,
                       s->w.taps,
                       down * s->row_floats,
                       is_maximum(op),
                       !has_nan,
                       .start = is_maximum(op) ? -INFINITY : 0,
                       .width = b->width};
  if (s->rows_first) {
    tap_combination rows = c;
    rows.taps = s->w.window[AXIS_X];
    rows.pitch = s->row_floats;
    c.x = rows.out = copy + s->copy_floats;
    rows.lines = s->w.window[AXIS_Z] * s->rows;
    rows.width = round_up(b->width, VECTOR);
    rows.out_pitch = s->run_length;
    kernels->combine_taps(&rows);
    c.offsets = t->row_offsets;
    c.taps /= rows.taps;
    c.pitch = down * s->run_length;
  }
  if (s->has_factors) {
    c.line_factors = t->line_factors;
    c.column_factors = t->column_factors;
  }
  c.lines = b->lines;
  c.out_pitch = stride[3];
  for (int64_t o = b->group * s->outputs; o < (b->group + 1) * s->outputs; o++) {
    if (!is_pool(op)) {
      c.weights = (const float *)call->inputs[1].data + o * c.taps;
      c.start = tensor_present(&call->inputs[2]) ? ((const float *)call->inputs[2].data)[o] : 0;
    }
    c.out = (float *)call->outputs[0].data + b->image * stride[0] + o * stride[1] +
            b->z * stride[2] + b->y * stride[3] + b->x;
    kernels->combine_taps(&c);
  }
}

/* Makes a pool's factors for `b`, unless those for the band before it, `last`, will do. */
static void update_factors(const step_call *call, const band *b, const band *last,
                           planar_tables *t) {
  if (b->x != last->x) list_factors(call, AXIS_X, b->x, b->width, t->column_factors);
  if (b->z == last->z && b->y == last->y) return;
  float depth[VECTOR];
  list_factors(call, AXIS_Z, b->z, 1, depth);
  list_factors(call, AXIS_Y, b->y, b->lines, t->line_factors);
  for (int64_t i = 0; i < b->lines; i++) t->line_factors[i] *= depth[0];
}

static void make_bands(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const planar_state *s = call->state;
  const int64_t *size = s->out.shape;
  planar_tables *t = step_thread_scratch(call, thread);
  list_offsets(s, t);
  band last = {.y = -1, .x = -1};
  for (int64_t i = begin; i < end; i++) {
    const int64_t in_run = i / s->bands, in_slice = in_run / s->runs, in_group = in_slice / size[2];
    band b = {in_group / s->groups, in_group % s->groups, in_slice % size[2],
              i % s->bands * s->band_lines, in_run % s->runs * s->run_length};
    b.lines = min_i64(s->band_lines, size[3] - b.y);
    b.width = min_i64(s->run_length, size[4] - b.x);
    if (s->has_factors) update_factors(call, &b, &last, t);
    make_band(call, &b, t);
    last = b;
  }
}

static weft_status run(step_call *call) {
  const planar_state *s = call->state;
  const int64_t bands = s->out.shape[0] * s->groups * s->out.shape[2] * s->runs * s->bands;
  const int64_t reads = s->copy_floats + s->outputs * s->w.taps * s->band_lines * s->run_length;
  cpu_for_ranges(call, bands, 200 + (double)reads / 8, make_bands, call);
  return WEFT_OK;
}

static const step_kind kind = {
    .name = "planar", .state_size = sizeof(planar_state), .bind = bind, .run = run};

bool cpu_lower_planar(lowering *l, const node *n) {
  planar_window w;
  if (!read_window(n, n->options, &w)) return false;
  step *s = lowering_add_dense_step(l, &kind, n, 0);
  if (!s) return true;
  const view strided = view_strided(l->graph, n->inputs.items[0]);
  const dim spacing = strided.strides[strided.rank - 1];
  if (spacing >= 0 && spacing <= FEW_INPUTS) s->inputs[0] = strided;
  return true;
}
