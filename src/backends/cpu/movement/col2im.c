/* col2im. A run of an output line adds up the pieces of columns that reach it. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/planes.h"
#include "backends/cpu/parallel/tasks.h"
#include "reference/window.h"

/* A run is as long as so many windows' strides. */
enum { RUN_WINDOWS = 256, WIDTH_AXIS = SPATIAL_AXES - 1 };

typedef struct {
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES], positions[SPATIAL_AXES], size[SPATIAL_AXES];
  int64_t run_length, line_runs;
} col2im_state;

static weft_status bind(step_call *call) {
  col2im_state *s = call->state;
  const pool_options *o = call->options;
  window_axes(o->padding, o->strides, o->dilations, s->axes);
  for (int axis = 0; axis < SPATIAL_AXES; axis++) {
    const int listed = axis - (SPATIAL_AXES - o->window.count);
    s->window[axis] = listed < 0 ? 1 : o->window.items[listed];
    s->positions[axis] = listed < 0 ? 1 : col2im_positions(o, listed);
    s->size[axis] = listed < 0 ? 1 : o->output_sizes.items[listed];
  }
  s->run_length = RUN_WINDOWS * s->axes[WIDTH_AXIS].stride;
  s->line_runs = ceil_div(s->size[WIDTH_AXIS], s->run_length);
  return WEFT_OK;
}

/* The window whose tap lies on `index` of an axis; -1 for none. */
static int64_t position_of(const col2im_state *s, int axis, int64_t index, int64_t tap) {
  const window_axis *a = &s->axes[axis];
  const int64_t start = index + a->before - tap * a->dilation;
  if (start < 0 || start > (s->positions[axis] - 1) * a->stride) return -1;
  return a->stride == 1 ? start : start % a->stride == 0 ? start / a->stride : -1;
}

/* `columns` is at the first tap of a row of the window, and at the first window of a line. */
static void add_taps(const step_call *call, const float *columns, float *line, index_range run) {
  const col2im_state *s = call->state;
  const window_axis *a = &s->axes[WIDTH_AXIS];
  const index_range all = {0, s->positions[WIDTH_AXIS]};
  for (int64_t tap = 0; tap < s->window[WIDTH_AXIS]; tap++, columns += call->inputs[0].shape[2]) {
    const int64_t shift = tap * a->dilation - a->before;
    const bool is_whole = shift >= run.begin && shift + (all.end - 1) * a->stride < run.end;
    const index_range from = is_whole ? all : indices_within(all, shift, a->stride, run);
    if (from.end <= from.begin) continue;
    cpu_kernels_of(call->step->device)
        ->planes->add_spaced(columns + from.begin, line + (from.begin * a->stride + shift),
                             a->stride, from.end - from.begin);
  }
}

static void make_runs(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const col2im_state *s = call->state;
  const tensor *in = &call->inputs[0];
  for (int64_t i = begin; i < end; i++) {
    const int64_t line = i / s->line_runs, slice = line / s->size[1], image = slice / s->size[0];
    const int64_t x = i % s->line_runs * s->run_length;
    const index_range run = {x, min_i64(x + s->run_length, s->size[WIDTH_AXIS])};
    float *out = (float *)call->outputs[0].data + line * s->size[WIDTH_AXIS];
    memset(out + x, 0, (size_t)(run.end - x) * sizeof *out);
    for (int64_t kz = 0; kz < s->window[0] && in->shape[2] > 0; kz++) {
      const int64_t z = position_of(s, 0, slice % s->size[0], kz);
      for (int64_t ky = 0; z >= 0 && ky < s->window[1]; ky++) {
        const int64_t y = position_of(s, 1, line % s->size[1], ky);
        if (y < 0) continue;
        const int64_t row = ((image * s->window[0] + kz) * s->window[1] + ky) * s->window[2];
        const int64_t column = (z * s->positions[1] + y) * s->positions[2];
        add_taps(call, (const float *)in->data + row * in->shape[2] + column, out, run);
      }
    }
  }
}

static weft_status run(step_call *call) {
  const col2im_state *s = call->state;
  const int64_t runs = tensor_count(&call->outputs[0]) / s->size[WIDTH_AXIS] * s->line_runs;
  cpu_for_ranges(call, runs, 100 + (double)tensor_count(&call->inputs[0]) / (double)runs, make_runs, call);
  return WEFT_OK;
}

static const step_kind kind = {
    .name = "col2im", .state_size = sizeof(col2im_state), .bind = bind, .run = run};

bool cpu_lower_col2im(lowering *l, const node *n) {
  if (n->op != OP_COL2IM) return false;
  const value *image = n->outputs.items[0];
  if (image->type != WEFT_FLOAT32 || image->rank > VOLUME_RANK) return false;
  lowering_add_dense_step(l, &kind, n, 0);
  return true;
}
