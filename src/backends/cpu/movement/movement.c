/* Steps that only move elements: views made dense, concat, writeCache, pad, tile and triangular. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "base/integer.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"

/* The `size` elements of `t` from `start` on `axis`. */
static tensor part_of(const tensor *t, int axis, int64_t start, int64_t size) {
  tensor part = *t;
  part.shape[axis] = size;
  part.data = (char *)t->data + start * t->strides[axis] * item_size(t);
  return part;
}

static weft_status run_copy(step_call *call) {
  cpu_copy(call, &call->outputs[0], &call->inputs[0]);
  return WEFT_OK;
}

enum { CONCAT_TASK_BYTES = 128 * 1024, LEAST_SHARE_BYTES = 16 * 1024 };

typedef struct {
  const step_call *call;
  int axis;
  int64_t tasks;
} concat_job;

/* Where an input belongs, which is at `*start` on the axis; false if it lies there already, or
 * adds nothing, when its other sizes may be any. */
static bool needs_copy(const concat_job *job, int input, int64_t *start, tensor *out_place) {
  const tensor *from = &job->call->inputs[input];
  *out_place = part_of(&job->call->outputs[0], job->axis, *start, from->shape[job->axis]);
  *start += from->shape[job->axis];
  return from->shape[job->axis] > 0 && out_place->data != from->data;
}

/* A task takes its share of every input, so that it writes whole rows of the output. */
static void concat_task(void *context, int64_t task, int thread) {
  (void)thread;
  const concat_job *job = context;
  const step_call *call = job->call;
  int64_t start = 0;
  for (int i = 0; i < call->step->input_count; i++) {
    tensor to;
    if (!needs_copy(job, i, &start, &to)) continue;
    cpu_copy_share(cpu_kernels_of(call->step->device), &to, &call->inputs[i], task, job->tasks);
  }
}

static weft_status run_concat(step_call *call) {
  concat_job job = {call, (int)((const axis_options *)call->options)->axis};
  tensor written = call->outputs[0], place;
  int64_t start = 0;
  for (int i = 0; i < call->step->input_count; i++) {
    if (!needs_copy(&job, i, &start, &place)) written.shape[job.axis] -= place.shape[job.axis];
  }
  job.tasks = cpu_copy_task_count(call, &written);
  /* The rows that a task shares between the inputs should stay in the cache until they are full. */
  if (tensor_span(&written, 0, job.axis) > 1) {
    const int64_t pieces = (int64_t)tensor_bytes(&written) /
                           max_i64(CONCAT_TASK_BYTES, call->step->input_count * LEAST_SHARE_BYTES);
    job.tasks = max_i64(job.tasks, pieces);
  }
  team_run(call->threads, job.tasks, concat_task, &job);
  return WEFT_OK;
}

static void copy_rows(const step_call *call, const tensor *to, int64_t start, const tensor *from,
                      int64_t batch, int64_t count) {
  tensor target = part_of(to, CACHE_AXIS, start, count), source = part_of(from, 0, batch, 1);
  source.shape[CACHE_AXIS] = count;
  cpu_copy(call, &target, &source);
}

static void clear_rows(const step_call *call, const tensor *to, int64_t begin, int64_t end) {
  if (begin == end) return;
  tensor rows = part_of(to, CACHE_AXIS, begin, end - begin);
  cpu_fill(call, &rows, 0);
}

/* Where the new rows of one item of the batch go. */
static int64_t cache_start(const step_call *call, int64_t batch) {
  const tensor *starts = &call->inputs[CACHE_STARTS];
  int64_t last = call->outputs[0].shape[CACHE_AXIS] - call->inputs[CACHE_ROWS].shape[CACHE_AXIS];
  return clamp_i64(element_int(starts->type, starts->data, batch * starts->strides[0]), 0, last);
}

static int64_t first_cache_row_written(const step_call *call) {
  int64_t first = call->outputs[0].shape[CACHE_AXIS];
  for (int64_t batch = 0; batch < call->inputs[CACHE_STARTS].shape[0]; batch++) {
    first = min_i64(first, cache_start(call, batch));
  }
  return first;
}

static weft_status run_write_cache(step_call *call) {
  const tensor *past = &call->inputs[CACHE_PAST], *rows = &call->inputs[CACHE_ROWS];
  const tensor *starts = &call->inputs[CACHE_STARTS];
  int64_t count = rows->shape[CACHE_AXIS], length = call->outputs[0].shape[CACHE_AXIS];
  /* A caller's buffer may be far longer than the text. Only the rows that attention reads, which
   * may include padding, have to be cleared. */
  if (call->updates_in_place) {
    length = clamp_i64(((const write_cache_options *)call->options)->length + count, 0, length);
  }
  for (int64_t batch = 0; batch < starts->shape[0]; batch++) {
    tensor out = part_of(&call->outputs[0], 0, batch, 1);
    int64_t start = cache_start(call, batch);
    int64_t kept = min_i64(start, past->shape[CACHE_AXIS]);
    if (past->data != call->outputs[0].data) copy_rows(call, &out, 0, past, batch, kept);
    clear_rows(call, &out, kept, start);
    copy_rows(call, &out, start, rows, batch, count);
    clear_rows(call, &out, start + count, max_i64(start + count, length));
  }
  return WEFT_OK;
}

/* Writes `count` slices beyond the last that `filled` has on `axis`. */
static void extend(const step_call *call, tensor filled, int axis, int64_t count) {
  const pad_options *options = call->options;
  int64_t size = filled.shape[axis], element = 0;
  pad_mode mode = options->mode != PAD_CONSTANT && size == 1 ? PAD_EDGE : options->mode;
  int64_t period = mode == PAD_WRAP ? size : (mode == PAD_REFLECTION ? size - 1 : count);
  element_set_number(filled.type, &element, 0, options->value);
  for (int64_t done = 0; done < count; done += period) {
    int64_t end = size + done, length = min_i64(period, count - done);
    tensor to = part_of(&filled, axis, end, length), from = to;
    if (mode == PAD_CONSTANT) {
      cpu_fill(call, &to, element);
      continue;
    }
    if (mode == PAD_WRAP) {
      from = part_of(&filled, axis, end - size, length);
    } else {
      from = part_of(&filled, axis, end - (mode == PAD_EDGE ? 1 : 2), length);
      from.strides[axis] *= mode == PAD_EDGE ? 0 : -1;
    }
    cpu_copy(call, &to, &from);
  }
}

static weft_status run_pad(step_call *call) {
  const pad_options *options = call->options;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  if (tensor_count(in) == 0) {
    if (options->mode != PAD_CONSTANT) {
      return error_set(WEFT_TYPE_ERROR, "the input is empty, so only a constant can pad it");
    }
    extend(call, part_of(out, 0, 0, 0), 0, out->shape[0]);
    return WEFT_OK;
  }
  tensor filled = *out;
  for (int axis = 0; axis < out->rank; axis++) {
    filled = part_of(&filled, axis, options->beginning.items[axis], in->shape[axis]);
  }
  cpu_copy(call, &filled, in);
  for (int axis = out->rank - 1; axis >= 0; axis--) {
    tensor backwards = part_of(&filled, axis, in->shape[axis] - 1, in->shape[axis]);
    backwards.strides[axis] *= -1;
    extend(call, backwards, axis, options->beginning.items[axis]);
    extend(call, filled, axis, options->ending.items[axis]);
    filled = part_of(&filled, axis, -options->beginning.items[axis], out->shape[axis]);
  }
  return WEFT_OK;
}

/* Repeats the input along one axis after another, inside the output. */
static weft_status run_tile(step_call *call) {
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  tensor filled = *out;
  memcpy(filled.shape, in->shape, sizeof filled.shape);
  cpu_copy(call, &filled, in);
  for (int axis = out->rank - 1; axis >= 0; axis--) {
    for (int64_t done = in->shape[axis]; done < out->shape[axis]; done *= 2) {
      int64_t length = min_i64(done, out->shape[axis] - done);
      tensor to = part_of(&filled, axis, done, length), from = part_of(&filled, axis, 0, length);
      cpu_copy(call, &to, &from);
    }
    filled.shape[axis] = out->shape[axis];
  }
  return WEFT_OK;
}

static void triangular_lines(void *context, int64_t first, int64_t last, int thread) {
  (void)thread;
  const step_call *call = context;
  const triangular_options *options = call->options;
  const tensor *out = &call->outputs[0];
  int64_t rows = out->shape[out->rank - 2], columns = out->shape[out->rank - 1];
  int64_t diagonal = clamp_i64(options->diagonal, -rows, columns), size = item_size(out);
  for (int64_t line = first; line < last; line++) {
    int64_t split = clamp_i64(line % rows + diagonal + !options->upper, 0, columns) * size;
    int64_t bytes = columns * size, kept = options->upper ? split : 0;
    char *to = (char *)out->data + line * bytes;
    const char *from = (const char *)call->inputs[0].data + line * bytes;
    memcpy(to + kept, from + kept, (size_t)(options->upper ? bytes - split : split));
    memset(to + split - kept, 0, (size_t)(options->upper ? split : bytes - split));
  }
}

static weft_status run_triangular(step_call *call) {
  const tensor *out = &call->outputs[0];
  cpu_for_ranges(call, tensor_span(out, 0, out->rank - 1), (double)out->shape[out->rank - 1],
                 triangular_lines, call);
  return WEFT_OK;
}

static int concat_axis(const node *n) {
  return (int)((const axis_options *)n->options)->axis;
}

static int cache_axis(const node *n) {
  (void)n;
  return CACHE_AXIS;
}

static const step_extension concat_extension = {concat_axis};
static const step_extension cache_extension = {cache_axis, first_cache_row_written};

static const step_joining concat_joining = {.skips_placed_parts = true};
static const step_kind copy_kind = {.name = "copy", .run = run_copy, .strided_inputs = 1};
static const step_kind concat_kind = {.name = "concat",
                                      .run = run_concat,
                                      .joining = &concat_joining,
                                      .extends_input = &concat_extension};
static const step_kind write_cache_kind = {.name = "write cache",
                                           .run = run_write_cache,
                                           .extends_input = &cache_extension,
                                           .updates_input = true};
static const step_kind pad_kind = {.name = "pad", .run = run_pad};
static const step_kind tile_kind = {.name = "tile", .run = run_tile};
static const step_kind triangular_kind = {.name = "triangular", .run = run_triangular};

/* A view cannot see through a reshape that merges axes which lie apart. Where the copy transposes
 * such a reshape, it can still read in one go, by keeping those axes apart in its output. */
static void keep_merged_axes_apart(graph *g, step *s) {
  const node *n = s->node;
  const value *merged = n->inputs.items[0];
  if (n->op != OP_TRANSPOSE || !value_made_by(merged, OP_RESHAPE)) return;
  view source = view_strided(g, merged->producer->inputs.items[0]);
  if (source.base == s->inputs[0].base) return;
  int starts[MAX_RANK + 1] = {0}; /* of the axes of `source` in each merged one */
  for (int axis = 0; axis < merged->rank; axis++) {
    int end = starts[axis];
    for (dim size = 1; size != merged->shape[axis]; end++) {
      if (end == source.rank) return;
      size = dim_mul(g->dims, size, source.shape[end]);
    }
    starts[axis + 1] = end;
  }
  if (starts[merged->rank] != source.rank) return;
  const int_list permutation = ((const transpose_options *)n->options)->permutation;
  dim order[MAX_RANK];
  for (int i = 0, count = 0; i < permutation.count; i++) {
    const dim axis = permutation.items[i];
    for (int part = starts[axis]; part < starts[axis + 1]; part++) order[count++] = part;
  }
  view_transpose(&source, (int_list){source.rank, order});
  if (view_reshape(g, &s->outputs[0], (int_list){source.rank, source.shape})) s->inputs[0] = source;
}

bool cpu_lower_movement(lowering *l, const node *n) {
  static const step_kind *const kinds[OP_COUNT] = {[OP_CONCAT] = &concat_kind,
                                                   [OP_PAD] = &pad_kind,
                                                   [OP_TILE] = &tile_kind,
                                                   [OP_TRIANGULAR] = &triangular_kind,
                                                   [OP_WRITE_CACHE] = &write_cache_kind};
  const step_kind *kind = view_sees_through(n) ? &copy_kind : kinds[n->op];
  if (!kind || type_bits(n->outputs.items[0]->type) < 8) return false;
  step *s = lowering_add_dense_step(l, kind, n, 0);
  for (int i = 0; s && kind != &triangular_kind && i < s->input_count; i++) {
    s->inputs[i] =
        view_strided(l->graph, kind == &copy_kind ? n->outputs.items[0] : n->inputs.items[i]);
  }
  if (s && kind == &copy_kind) keep_merged_axes_apart(l->graph, s);
  return true;
}
