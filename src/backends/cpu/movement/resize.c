/* resize, one axis at a time: nearest on any type, linear and cubic on floats and bytes. Bytes
 * are floats between the first pass and the last, so they are rounded once. */
#include "backends/cpu/kernels/resize.h"

#include <math.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "backends/cpu/reduce/combine.h"
#include "base/integer.h"
#include "base/memory.h"
#include "reference/resampling.h"

/* Bytes in shorter rows than this are made floats before the first pass. The last pass rounds so
 * many floats at a time. */
enum { LEAST_BYTE_ROW = 64, PIECE = 2048 };

/* A thread takes about so many bytes of planes through all passes, if no plane is far larger. */
enum { GROUP_BYTES = 32 * 1024, MOST_PLANE_BYTES = 512 * 1024, LEAST_PLANES = 8 };

enum { LEAST_SPACED_CHANNELS = 16 };

typedef struct {
  resize_axis axis;
  axis_split shape; /* of its input */
  int64_t planes;   /* along the axes before its own, in the step's input */
  /* Offsets in bytes for nearest; else the kernel's `starts`, with `taps`. */
  int64_t *table;
  weighted_row *taps;
  bool repeats; /* it gives each element a whole number of times, as nearest does when it doubles */
  resize_tap *found; /* room for one output's taps, while the table is made */
} resize_pass;

typedef struct {
  int pass_count;
  resize_pass passes[MAX_RANK];
  bool blends_bytes, widens_first;
  uint64_t buffer_bytes[2]; /* pass i reads buffer i % 2, unless it reads the input */
  /* Along the axes before all that change. With a `group`, the buffers are each thread's own, and
   * hold so many planes. */
  int64_t planes, group;
  void *tables[MAX_RANK];   /* for each axis */
  resize_settings settings; /* of this run, if operands give the scales or the region */
} resize_state;

static bool is_nearest(const resize_axis *a) {
  return a->options->mode == INTERPOLATE_NEAREST;
}

static bool changes(const resize_axis *a) {
  real_list scales = a->options->scales;
  double scale = a->axis < scales.count ? scales.items[a->axis] : 0;
  return a->input_size != a->output_size || (scale != 0 && scale != 1) ||
         a->options->coordinates == COORDINATES_TF_CROP_AND_RESIZE;
}

/* The table is followed by a flag for each output that is extrapolated. */
static int64_t *outside_flags(const resize_pass *p) {
  return p->table + p->axis.output_size + 1;
}

static weft_status reserve_table(resize_pass *p, void **block, int64_t tap_limit) {
  const uint64_t count = (uint64_t)p->axis.output_size, limit = (uint64_t)tap_limit;
  const uint64_t tap_bytes = is_nearest(&p->axis) ? 0 : count * limit * sizeof *p->taps;
  TRY_ALLOC(p->found = memory_reserve(
                block, limit * sizeof *p->found + (2 * count + 1) * sizeof *p->table + tap_bytes));
  p->table = (int64_t *)(p->found + limit);
  p->taps = (weighted_row *)(outside_flags(p) + count);
  return WEFT_OK;
}

/* An output with no taps is later overwritten by the extrapolation value; it reads element 0. */
static void fill_table(resize_pass *p, int64_t size) {
  int64_t count = p->axis.output_size, used = 0, *outside = outside_flags(p);
  resize_tap *found = p->found;
  const int64_t times = count / p->axis.input_size;
  p->repeats = is_nearest(&p->axis) && p->shape.inner == 1 && times * p->axis.input_size == count;
  for (int64_t i = 0; i < count; i++) {
    int64_t tap_count = resize_taps(&p->axis, i, found);
    outside[i] = tap_count == 0;
    if (outside[i]) found[tap_count++] = (resize_tap){0, 1};
    p->repeats = p->repeats && found->index == i / times;
    p->table[i] = is_nearest(&p->axis) ? found->index * p->shape.inner * size : used;
    for (int64_t k = 0; !is_nearest(&p->axis) && k < tap_count; k++) {
      p->taps[used++] = (weighted_row){found[k].index * p->shape.inner, (float)found[k].weight};
    }
  }
  p->table[count] = used;
}

/* Lists a pass for each axis that changes, with its table. Shrinking starts with the outermost axis
 * and growing ends with it, so that the passes along short rows, which are the slowest, see the
 * least data. With `only_room`, this takes the memory that any scales could need, but fills no
 * table. */
static weft_status plan_passes(step_call *call, const resize_options *options, bool only_room) {
  /* Sizes are rounded, so the scale's filter can be a little wider than that of their ratio. */
  enum { SPARE_TAPS = 2 };
  resize_state *state = call->state;
  tensor current = call->inputs[0];
  state->pass_count = 0;
  state->buffer_bytes[0] = state->buffer_bytes[1] = 0;
  state->blends_bytes = options->mode != INTERPOLATE_NEAREST && type_is_byte(current.type);
  if (state->blends_bytes) current.type = WEFT_FLOAT32;
  for (int turn = 0; turn < 2 * current.rank; turn++) {
    bool shrinking = turn < current.rank;
    int axis = shrinking ? turn : 2 * current.rank - 1 - turn;
    resize_axis a = {options, axis, current.rank, call->inputs[0].shape[axis],
                     call->outputs[0].shape[axis]};
    if ((!only_room && !changes(&a)) || (a.output_size < a.input_size) != shrinking) continue;
    if (state->pass_count == 0) {
      const int64_t row = tensor_span(&current, axis + 1, current.rank);
      state->widens_first = state->blends_bytes && row < LEAST_BYTE_ROW;
    }
    /* Exact even if no block could be so large, since group_planes divides it. */
    const uint64_t bytes =
        (uint64_t)round_up(tensor_count(&current) * item_size(&current), MEMORY_ALIGNMENT);
    for (int i = 0; i < 2; i++) {
      const bool is_read =
          state->pass_count % 2 == i && (state->pass_count > 0 || state->widens_first);
      if ((is_read || only_room) && bytes > state->buffer_bytes[i]) state->buffer_bytes[i] = bytes;
    }
    resize_pass *p = &state->passes[state->pass_count++];
    *p = (resize_pass){a, split_at(&current, axis, axis + 1),
                       tensor_span(&call->inputs[0], 0, axis)};
    TRY(reserve_table(p, &state->tables[axis],
                      resize_tap_limit(&a) + (only_room ? SPARE_TAPS : 0)));
    if (!only_room) fill_table(p, item_size(&current));
    current.shape[axis] = a.output_size;
  }
  return WEFT_OK;
}

static void group_planes(resize_state *state) {
  int64_t planes = INT64_MAX;
  for (int i = 0; i < state->pass_count; i++) planes = min_i64(planes, state->passes[i].planes);
  const int64_t bytes = (int64_t)(state->buffer_bytes[0] + state->buffer_bytes[1]) / planes;
  if (planes < LEAST_PLANES || bytes > MOST_PLANE_BYTES) return;
  state->planes = planes;
  state->group = max_i64(GROUP_BYTES / max_i64(bytes, 1), 1);
  for (int i = 0; i < 2; i++) {
    const int64_t own = (int64_t)state->buffer_bytes[i] / state->planes * state->group;
    state->buffer_bytes[i] = (uint64_t)round_up(own, MEMORY_ALIGNMENT);
  }
}

static weft_status bind_resize(step_call *call) {
  resize_state *state = call->state;
  if (tensor_count(&call->inputs[0]) == 0) {
    return error_set(WEFT_TYPE_ERROR, "cannot enlarge an empty input");
  }
  const bool takes_data = resize_takes_data(call->step->node);
  TRY(plan_passes(call, call->options, takes_data));
  state->planes = 1;
  state->group = 0;
  if (!takes_data && state->pass_count > 1) group_planes(state);
  *(state->group ? &call->thread_scratch_bytes : &call->scratch_bytes) =
      state->buffer_bytes[0] + state->buffer_bytes[1];
  return WEFT_OK;
}

typedef struct {
  const cpu_kernels *kernels;
  const resize_pass *pass;
  int64_t from_size, to_size; /* of an element */
  uint8_t flip;
  const char *from;
  char *to;
  int64_t channels, pixel_pitch; /* of the result, if its pixels lie apart; else 0 */
} pass_job;

static void widen_bytes(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pass_job *job = context;
  job->kernels->resize->blend_bytes((const uint8_t *)job->from + begin, (float *)job->to + begin,
                                    end - begin, &(weighted_row){0, 1}, 1, job->flip);
}

/* `width` columns of `count` rows from row `first` on. */
static void blend(const pass_job *job, const char *from, float *to, int64_t first, int64_t count,
                  int64_t width) {
  const int64_t *starts = job->pass->table + first;
  const weighted_row *taps = job->pass->taps;
  if (job->from_size > 1) {
    job->kernels->resize->interpolate((const float *)from, to, count, width, taps, starts);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    job->kernels->resize->blend_bytes((const uint8_t *)from, to + i * width, width,
                                      taps + starts[i], starts[i + 1] - starts[i], job->flip);
  }
}

static void blend_to_bytes(const pass_job *job, const char *from, uint8_t *to, int64_t first,
                           int64_t count) {
  const int64_t inner = job->pass->shape.inner, most_rows = max_i64(PIECE / inner, 1);
  _Alignas(MEMORY_ALIGNMENT) float piece[PIECE];
  for (int64_t row = 0; row < count; row += most_rows) {
    for (int64_t column = 0; column < inner; column += PIECE) {
      const int64_t rows = min_i64(most_rows, count - row), width = min_i64(PIECE, inner - column);
      blend(job, from + column * job->from_size, piece, first + row, rows, width);
      job->kernels->resize->round_bytes(piece, to + row * inner + column, rows * width, job->flip);
    }
  }
}

/* Output row `row` of the pass, which is made of whole pixels. */
static void space_pixels(const pass_job *job, const char *from, char *to, int64_t row) {
  const int64_t channels = job->channels, pixels = job->pass->shape.inner / channels;
  if (is_nearest(&job->pass->axis)) {
    job->kernels->copy->block(&(raw_plane){to, job->pixel_pitch, 1},
                              &(raw_plane){(char *)from + job->pass->table[row], channels, 1},
                              pixels, channels, (int)job->to_size);
    return;
  }
  for (int64_t i = 0; i < pixels; i++) {
    blend(job, from + i * channels * job->from_size, (float *)to + i * job->pixel_pitch, row, 1,
          channels);
  }
}

static void resize_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pass_job *job = context;
  const resize_pass *p = job->pass;
  const int64_t size = p->axis.output_size, inner = p->shape.inner;
  for (int64_t block = begin / size, first = begin % size; begin < end; block++, first = 0) {
    int64_t count = min_i64(size - first, end - begin);
    const char *from = job->from + block * p->shape.count * inner * job->from_size;
    char *to = job->to + begin * inner * job->to_size;
    if (job->pixel_pitch) {
      const int64_t row_bytes = inner / job->channels * job->pixel_pitch * job->to_size;
      for (int64_t i = 0; i < count; i++)
        space_pixels(job, from, job->to + (begin + i) * row_bytes, first + i);
    } else if (is_nearest(&p->axis)) {
      job->kernels->copy->gather(to, from, p->table + first, count, inner * job->to_size);
    } else if (job->to_size == 1) {
      blend_to_bytes(job, from, (uint8_t *)to, first, count);
    } else {
      blend(job, from, (float *)to, first, count, inner);
    }
    begin += count;
  }
}

static void repeat_elements(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pass_job *job = context;
  const int64_t times = job->pass->axis.output_size / job->pass->axis.input_size;
  job->kernels->copy->block(&(raw_plane){job->to + begin * times * job->to_size, times, 1},
                            &(raw_plane){(char *)job->from + begin * job->to_size, 1, 0},
                            end - begin, times, (int)job->to_size);
}

static void share_out(const step_call *call, int64_t items, double cycles, range_function *function,
                      pass_job *job) {
  if (((const resize_state *)call->state)->group) {
    function(job, 0, items, 0);
  } else {
    cpu_for_ranges(call, items, cycles, function, job);
  }
}

/* For `count` planes from `first` on. */
static void run_passes(const step_call *call, int64_t first, int64_t count, char *buffers) {
  const resize_state *state = call->state;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const int64_t size = item_size(in),
                size_between = state->blends_bytes ? (int64_t)sizeof(float) : size;
  const int64_t plane_items = tensor_count(in) / state->planes;
  int64_t out_items = tensor_count(out) / state->planes;
  pass_job job = {cpu_kernels_of(call->step->device), .from_size = size,
                  .flip = state->blends_bytes ? flip_of(in->type) : 0,
                  .from = (const char *)in->data + first * plane_items * size, .to = buffers};
  if (state->widens_first) {
    share_out(call, count * plane_items, 0.25, widen_bytes, &job);
    job.from = job.to;
    job.from_size = size_between;
  }
  for (int i = 0; i < state->pass_count; i++, job.from = job.to, job.from_size = job.to_size) {
    const resize_pass *p = job.pass = &state->passes[i];
    const bool is_last = i + 1 == state->pass_count;
    const int64_t outer = p->shape.outer / state->planes * count;
    job.to_size = is_last ? size : size_between;
    if (is_last && call->step->outputs[0].base != call->step->node->outputs.items[0]) {
      job.channels = out->shape[out->rank - 1];
      job.pixel_pitch = out->strides[out->rank - 2];
      out_items = out_items / job.channels * job.pixel_pitch;
    }
    job.to = is_last ? (char *)out->data + first * out_items * size
                     : buffers + (i % 2 ? 0 : state->buffer_bytes[0]);
    if (p->repeats) {
      share_out(call, outer * p->shape.count, 1, repeat_elements, &job);
    } else {
      share_out(call, outer * p->axis.output_size, 3 + (double)(p->shape.inner * size_between) / 4,
                resize_rows, &job);
    }
  }
}

static void resize_planes(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const int64_t group = ((const resize_state *)call->state)->group;
  for (; begin < end; begin += group) {
    run_passes(call, begin, min_i64(group, end - begin), step_thread_scratch(call, thread));
  }
}

static void extrapolate(const step_call *call, const resize_pass *p) {
  const int64_t *outside = outside_flags(p);
  tensor slice = call->outputs[0];
  double x = p->axis.options->extrapolation;
  int64_t element = 0, pitch = slice.strides[p->axis.axis] * item_size(&slice);
  element_set_real(slice.type, &element, 0, type_is_float(slice.type) ? x : nearbyint(x));
  slice.shape[p->axis.axis] = 1;
  for (int64_t i = 0; i < p->axis.output_size; i++) {
    slice.data = (char *)call->outputs[0].data + i * pitch;
    if (outside[i]) cpu_fill(call, &slice, element);
  }
}

static weft_status run_resize(step_call *call) {
  resize_state *state = call->state;
  const tensor *out = &call->outputs[0];
  /* Different scales can give the same sizes, so binding cannot make these tables. */
  if (resize_takes_data(call->step->node)) {
    TRY(resize_read_settings(call->options, call->inputs, out, &state->settings));
    TRY(plan_passes(call, &state->settings.options, false));
  }
  if (state->pass_count == 0) {
    cpu_copy(call, out, &call->inputs[0]);
    return WEFT_OK;
  }
  if (state->group) {
    const size_t bytes = tensor_bytes(&call->inputs[0]) + tensor_bytes(out);
    cpu_for_ranges(call, state->planes, 20 + (double)bytes / 4 / (double)state->planes,
                   resize_planes, call);
  } else {
    run_passes(call, 0, 1, call->scratch);
  }
  bool crops =
      ((const resize_options *)call->options)->coordinates == COORDINATES_TF_CROP_AND_RESIZE;
  for (int i = 0; crops && i < state->pass_count; i++) extrapolate(call, &state->passes[i]);
  return WEFT_OK;
}

static void release_tables(step_call *call) {
  resize_state *state = call->state;
  for (int i = 0; i < MAX_RANK; i++) memory_free(state->tables[i]);
}

/* The passes must move whole pixels, and those must be long enough to be worth a call each. */
static bool spaces_pixels(const step *s) {
  const resize_options *o = s->node->options;
  const view *in = &s->inputs[0];
  const int last = in->rank - 1;
  const resize_axis channels = {o, last, in->rank, in->shape[last], s->outputs[0].shape[last]};
  return !resize_takes_data(s->node) && !changes(&channels) &&
         channels.output_size >= LEAST_SPACED_CHANNELS &&
         (o->mode == INTERPOLATE_NEAREST || in->base->type == WEFT_FLOAT32);
}

static const step_joining joining = {.spaces_pixels = spaces_pixels};

static const step_kind resize_kind = {.name = "resize",
                                      .state_size = sizeof(resize_state),
                                      .bind = bind_resize,
                                      .run = run_resize,
                                      .release_state = release_tables,
                                      .joining = &joining};

bool cpu_lower_resize(lowering *l, const node *n) {
  if (n->op != OP_RESIZE) return false;
  bool nearest = ((const resize_options *)n->options)->mode == INTERPOLATE_NEAREST;
  const data_type type = n->inputs.items[0]->type;
  if (!nearest && type != WEFT_FLOAT32 && !type_is_byte(type)) return false;
  lowering_add_dense_step(l, &resize_kind, n, 0);
  return true;
}
