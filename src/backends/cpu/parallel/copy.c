#include "backends/cpu/parallel/copy.h"

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "base/integer.h"
#include "base/processor.h"

/* A transposed tile spans whole cache lines in both directions, and stays in the L1 cache. */
enum { TILE_BYTES = 8192, TRANSPOSED_SIDE_BYTES = 128, BYTES_PER_CYCLE = 4, SMALL_PLANE = 256 };

/* A transposition this large comes from memory, and has too many rows for the processor to see
 * what it will read next. A smaller one only loses by being told. */
enum { PREFETCHED_BYTES = 2 << 20 };

enum { LONGEST_COPY = 32 << 20 }; /* bytes */

typedef struct {
  const struct copy_kernels *kernels;
  int size;
  bool prefetches;
} tile_copier;

static void prefetch_runs(const char *start, int64_t count, int64_t stride, int64_t bytes) {
  for (int64_t i = 0; i < count; i++) {
    for (int64_t at = 0; at < bytes; at += CACHE_LINE)
      __builtin_prefetch(start + i * stride + at, 0, 2);
  }
}

static void copy_tile(void *context, const raw_plane *operands, int64_t rows, int64_t columns) {
  const tile_copier *c = context;
  if (c->prefetches) {
    const raw_plane to = operands[0], from = operands[1];
    const int64_t width = columns * c->size, stride = from.column_stride * c->size;
    prefetch_runs(from.data + columns * stride, columns, stride, rows * c->size);
    prefetch_runs(to.data + width, rows, to.row_stride * c->size, width);
  }
  c->kernels->block(&operands[0], &operands[1], rows, columns, c->size);
}

/* The axis along which `from` is contiguous, if reading along the last one would skip, and the two
 * make a plane that is worth a tile; else -1. */
static int transposed_axis(const tensor *from) {
  int64_t stride = from->strides[from->rank - 1];
  for (int axis = from->rank - 2; axis >= 0 && (stride > 1 || stride < -1); axis--) {
    if (from->strides[axis] != 1) continue;
    const bool is_small = from->shape[axis] * from->shape[from->rank - 1] < SMALL_PLANE;
    return is_small && stride == 2 ? -1 : axis;
  }
  return -1;
}

/* Makes one element of a run of 2, 4 or 8 bytes, such as a complex number, on the last axis. */
static void widen_elements(tensor pair[2]) {
  static const data_type types[] = {[2] = WEFT_UINT16, [4] = WEFT_UINT32, [8] = WEFT_UINT64};
  const int last = pair->rank - 1;
  const int64_t run = pair->shape[last], bytes = run * item_size(pair);
  if (last == 0 || (bytes != 2 && bytes != 4 && bytes != 8)) return;
  for (int i = 0; i < 2; i++) {
    if (pair[i].strides[last] != 1) return;
    for (int axis = 0; axis < last; axis++) {
      if (pair[i].strides[axis] % run != 0) return;
    }
  }
  for (int i = 0; i < 2; i++) {
    pair[i].type = types[bytes];
    pair[i].rank = last;
    for (int axis = 0; axis < last; axis++) pair[i].strides[axis] /= run;
  }
}

void cpu_copy_share(const cpu_kernels *kernels, const tensor *to, const tensor *from, int64_t task,
                    int64_t tasks) {
  if (tensor_count(to) == 0) return;
  tensor pair[2] = {*to, *from};
  tensors_coalesce(pair, 2);
  widen_elements(pair);
  tile_copier copier = {kernels->copy, item_size(pair)};
  int64_t items = TILE_BYTES / copier.size, columns = items;
  int row_axis = transposed_axis(&pair[1]);
  if (row_axis >= 0) {
    int64_t side = TRANSPOSED_SIDE_BYTES / copier.size, rows = pair[1].shape[row_axis];
    columns = rows < side ? items / rows / side * side : side;
    columns = max_i64(columns, side);
    copier.prefetches = rows >= side && tensor_bytes(to) >= PREFETCHED_BYTES;
  } else {
    row_axis = pair[0].rank - 2;
    /* One call of memcpy for each task beats many, as long as it is short enough to stop after. */
    const int64_t share = round_up(ceil_div(pair[0].shape[0], tasks), 64);
    if (row_axis < 0)
      items = columns =
          share * copier.size > LONGEST_COPY ? LONGEST_COPY / 32 / copier.size : share;
  }
  tiling t;
  tiling_init(&t, pair, 2, row_axis, items, columns);
  tiling_visit(&t, task, tasks, copy_tile, &copier);
}

int64_t cpu_copy_task_count(const step_call *call, const tensor *to) {
  return cpu_task_count(call, (int64_t)tensor_bytes(to), 1.0 / BYTES_PER_CYCLE);
}

typedef struct {
  const cpu_kernels *kernels;
  const tensor *to, *from;
  int64_t tasks;
} copy_job;

static void copy_task(void *context, int64_t task, int thread) {
  (void)thread;
  const copy_job *job = context;
  cpu_copy_share(job->kernels, job->to, job->from, task, job->tasks);
}

void cpu_copy(const step_call *call, const tensor *to, const tensor *from) {
  copy_job job = {cpu_kernels_of(call->step->device), to, from, cpu_copy_task_count(call, to)};
  team_run(call->threads, job.tasks, copy_task, &job);
}

void cpu_fill(const step_call *call, const tensor *to, int64_t element) {
  tensor from = tensor_broadcast(&(tensor){to->type, .data = &element}, to->rank, to->shape);
  cpu_copy(call, to, &from);
}
