/* col2im. A band of lines of one channel adds up the pieces of columns that reach it. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/planes.h"
#include "backends/cpu/parallel/tasks.h"
#include "reference/window.h"

/* A band's lines are runs as long as so many windows' strides, and it has about so many floats. */
enum { RUN_WINDOWS = 256, BAND_FLOATS = 16384, WIDTH_AXIS = SPATIAL_AXES - 1 };

/* Where windows are further apart than a pixel, their rows are turned round, so that they can be
 * added as vectors: if they have so many taps, and in pieces of so many taps and windows. */
enum { LEAST_TURNED_TAPS = 4, TURNED_TAPS = 64, TURNED_WINDOWS = 32 };

typedef struct {
  window_axis axes[SPATIAL_AXES];
  int64_t window[SPATIAL_AXES], positions[SPATIAL_AXES], size[SPATIAL_AXES];
  int64_t run_length, line_runs, band_lines, bands;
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
  s->band_lines = ceil_div(BAND_FLOATS, min_i64(s->run_length, s->size[WIDTH_AXIS]));
  s->bands = ceil_div(s->size[1], s->band_lines);
  return WEFT_OK;
}

/* The windows whose tap `tap` lies in `pixels` of an axis. The first one's is on `*out_pixel`. */
static index_range windows_in(const col2im_state *s, int axis, int64_t tap, index_range pixels,
                              int64_t *out_pixel) {
  const window_axis *a = &s->axes[axis];
  const int64_t shift = tap * a->dilation - a->before;
  const index_range found =
      indices_within((index_range){0, s->positions[axis]}, shift, a->stride, pixels);
  *out_pixel = found.begin * a->stride + shift;
  return found;
}

/* `move` has the lines, and is at the first tap of a row of the window and at pixel 0. */
static void add_taps(const step_call *call, line_move move, index_range run) {
  const col2im_state *s = call->state;
  move.spacing = s->axes[WIDTH_AXIS].stride;
  for (int64_t tap = 0, x; tap < s->window[WIDTH_AXIS]; tap++) {
    const index_range windows = windows_in(s, WIDTH_AXIS, tap, run, &x);
    if (windows.end <= windows.begin) continue;
    line_move own = move;
    own.from += tap * call->inputs[0].shape[2] + windows.begin;
    own.to += x;
    own.width = windows.end - windows.begin;
    cpu_kernels_of(call->step->device)->planes->add_lines(&own);
  }
}

/* The same for one line and some taps, a window at a time. */
static void add_turned(const step_call *call, const float *from, float *line, index_range taps,
                       index_range run) {
  const col2im_state *s = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const int64_t stride = s->axes[WIDTH_AXIS].stride, width = taps.end - taps.begin;
  const int64_t pitch = call->inputs[0].shape[2];
  _Alignas(MEMORY_ALIGNMENT) float turned[TURNED_WINDOWS * TURNED_TAPS];
  int64_t x;
  const index_range windows =
      windows_in(s, WIDTH_AXIS, taps.begin, (index_range){run.begin - width + 1, run.end}, &x);
  for (int64_t first = windows.begin; first < windows.end; first += TURNED_WINDOWS) {
    const int64_t count = min_i64(TURNED_WINDOWS, windows.end - first);
    kernels->copy->block(&(raw_plane){(char *)turned, width, 1},
                         &(raw_plane){(char *)(from + taps.begin * pitch + first), 1, pitch}, count,
                         width, sizeof *from);
    for (int64_t i = 0, lines; i < count; i += lines, x += lines * stride) {
      const int64_t begin = max_i64(x, run.begin), end = min_i64(x + width, run.end);
      lines = end - begin < width ? 1 : min_i64(count - i, (run.end - end) / stride + 1);
      kernels->planes->add_lines(&(line_move){turned + i * width + (begin - x), line + begin, lines,
                                              end - begin, width, stride, 1});
    }
  }
}

static void add_row_of_taps(const step_call *call, line_move move, index_range run) {
  const col2im_state *s = call->state;
  const int64_t taps = s->window[WIDTH_AXIS];
  if (s->axes[WIDTH_AXIS].stride == 1 || s->axes[WIDTH_AXIS].dilation > 1 ||
      taps < LEAST_TURNED_TAPS) {
    add_taps(call, move, run);
    return;
  }
  for (int64_t i = 0; i < move.lines; i++) {
    for (int64_t tap = 0; tap < taps; tap += TURNED_TAPS) {
      add_turned(call, move.from + i * move.from_pitch, move.to + i * move.to_pitch,
                 (index_range){tap, min_i64(tap + TURNED_TAPS, taps)}, run);
    }
  }
}

static void make_band(const step_call *call, int64_t slice, index_range lines, index_range run) {
  const col2im_state *s = call->state;
  const tensor *in = &call->inputs[0];
  const int64_t image = slice / s->size[0], z = slice % s->size[0], width = s->size[WIDTH_AXIS];
  float *out = (float *)call->outputs[0].data + slice * s->size[1] * width;
  for (int64_t y = lines.begin; y < lines.end; y++) {
    memset(out + y * width + run.begin, 0, (size_t)(run.end - run.begin) * sizeof *out);
  }
  for (int64_t kz = 0, y; kz < s->window[0] && in->shape[2] > 0; kz++) {
    const index_range deep = windows_in(s, 0, kz, (index_range){z, z + 1}, &y);
    for (int64_t ky = 0; deep.end > deep.begin && ky < s->window[1]; ky++) {
      const index_range down = windows_in(s, 1, ky, lines, &y);
      if (down.end <= down.begin) continue;
      const int64_t row = ((image * s->window[0] + kz) * s->window[1] + ky) * s->window[2];
      const int64_t column = (deep.begin * s->positions[1] + down.begin) * s->positions[2];
      add_row_of_taps(
          call,
          (line_move){(const float *)in->data + row * in->shape[2] + column, out + y * width,
                      down.end - down.begin, .from_pitch = s->positions[2],
                      .to_pitch = s->axes[1].stride * width},
          run);
    }
  }
}

static void make_bands(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const col2im_state *s = call->state;
  for (int64_t i = begin; i < end; i++) {
    const int64_t band = i / s->line_runs;
    const int64_t y = band % s->bands * s->band_lines, x = i % s->line_runs * s->run_length;
    make_band(call, band / s->bands, (index_range){y, min_i64(y + s->band_lines, s->size[1])},
              (index_range){x, min_i64(x + s->run_length, s->size[WIDTH_AXIS])});
  }
}

static weft_status run(step_call *call) {
  const col2im_state *s = call->state;
  const int64_t slices = tensor_count(&call->outputs[0]) / (s->size[1] * s->size[WIDTH_AXIS]);
  const int64_t bands = slices * s->bands * s->line_runs;
  cpu_for_ranges(call, bands, 100 + (double)tensor_count(&call->inputs[0]) / (double)(2 * bands),
                 make_bands, call);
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
