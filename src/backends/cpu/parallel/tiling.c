#include "backends/cpu/parallel/tiling.h"

#include "backends/cpu/parallel/tasks.h"
#include "base/integer.h"

/* Adds an axis to the grid that takes `size` elements of the operands' `axis` at a time. */
static void add_axis(tiling *t, const tensor *operands, int axis, int64_t size) {
  t->shape[t->rank] = axis < 0 ? 1 : ceil_div(operands[0].shape[axis], size);
  for (int i = 0; i < t->operand_count; i++) {
    t->steps[t->rank][i] =
        axis < 0 ? 0 : operands[i].strides[axis] * size * item_size(&operands[i]);
  }
  t->rank++;
}

void tiling_init(tiling *t, const tensor *operands, int count, int row_axis, int64_t most_items,
                 int64_t most_columns) {
  int last = operands[0].rank - 1;
  t->operand_count = count;
  t->rank = 0;
  t->rows = row_axis < 0 ? 1 : operands[0].shape[row_axis];
  t->columns = operands[0].shape[last];
  t->tile_columns = min_i64(t->columns, most_columns);
  t->tile_rows = min_i64(t->rows, most_items / t->tile_columns);
  for (int i = 0; i < count; i++) {
    const tensor *o = &operands[i];
    t->origins[i] = (raw_plane){o->data, row_axis < 0 ? 0 : o->strides[row_axis], o->strides[last]};
  }
  for (int axis = 0; axis < last; axis++) {
    if (axis != row_axis) add_axis(t, operands, axis, 1);
  }
  add_axis(t, operands, row_axis, t->tile_rows);
  add_axis(t, operands, last, t->tile_columns);
}

static void move(const tiling *t, raw_plane *operands, int axis, int64_t distance) {
  for (int i = 0; i < t->operand_count; i++) operands[i].data += distance * t->steps[axis][i];
}

void tiling_visit(const tiling *t, int64_t task, int64_t tasks, tile_function *function,
                  void *context) {
  int64_t tiles = 1, index[MAX_RANK + 1] = {0};
  for (int axis = 0; axis < t->rank; axis++) tiles *= t->shape[axis];
  int64_t begin = cpu_task_start(tiles, tasks, task), end = cpu_task_start(tiles, tasks, task + 1);
  raw_plane operands[TILING_OPERANDS];
  for (int i = 0; i < t->operand_count; i++) operands[i] = t->origins[i];
  int64_t rest = begin;
  for (int axis = t->rank - 1; axis >= 0 && rest > 0; axis--) {
    index[axis] = rest % t->shape[axis];
    rest /= t->shape[axis];
    move(t, operands, axis, index[axis]);
  }
  for (int64_t tile = begin; tile < end; tile++) {
    if ((tile - begin) % 32 == 31 && stop_requested()) return;
    function(context, operands, min_i64(t->tile_rows, t->rows - index[t->rank - 2] * t->tile_rows),
             min_i64(t->tile_columns, t->columns - index[t->rank - 1] * t->tile_columns));
    for (int axis = t->rank - 1; axis >= 0; axis--) {
      int64_t distance = index[axis] + 1 < t->shape[axis] ? 1 : -index[axis];
      index[axis] += distance;
      move(t, operands, axis, distance);
      if (distance == 1) break;
    }
  }
}

typedef struct {
  const tiling *tiles;
  int64_t tasks;
  tile_function *function;
  void *context;
} tiling_job;

static void visit_share(void *context, int64_t task, int thread) {
  (void)thread;
  const tiling_job *job = context;
  tiling_visit(job->tiles, task, job->tasks, job->function, job->context);
}

void tiling_run(const tiling *t, const team *threads, int64_t tasks, tile_function *function,
                void *context) {
  team_run(threads, tasks, visit_share, &(tiling_job){t, tasks, function, context});
}
