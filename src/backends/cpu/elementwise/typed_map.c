#include "backends/cpu/elementwise/typed_map.h"

#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "base/integer.h"

enum { SLOT_BYTES = TYPED_TILE * sizeof(int64_t), BYTES_PER_CYCLE = 8 };

typedef struct {
  const step_call *call;
  tiling tiling;
  int sizes[TILING_OPERANDS];
  int64_t tasks;
  typed_function *function;
  const void *context;
} typed_job;

/* An operand that is not dense in a tile is copied to its slot, unless that still holds it. */
typedef struct {
  const typed_job *job;
  typed_run run;
  char *slots;
  struct {
    const char *source;
    int64_t rows, columns;
  } held[TILING_OPERANDS];
} typed_worker;

weft_status typed_map_bind(step_call *call) {
  call->thread_scratch_bytes =
      (uint64_t)(TILING_OPERANDS + TYPED_TEMPORARIES) * SLOT_BYTES + TYPED_SPARE_BYTES;
  return WEFT_OK;
}

/* Runs the elements after the last whole run, in copies that are padded with zeros. */
static void run_rest(typed_worker *w, int64_t done, int64_t count) {
  const typed_job *job = w->job;
  _Alignas(int64_t) char copies[TILING_OPERANDS][ELEMENT_RUN * sizeof(int64_t)];
  for (int i = 1; i < job->tiling.operand_count; i++) {
    const size_t size = (size_t)job->sizes[i];
    memset(copies[i], 0, ELEMENT_RUN * size);
    memcpy(copies[i], (const char *)w->run.in[i - 1] + done * size, count * size);
    w->run.in[i - 1] = copies[i];
  }
  char *out = (char *)w->run.out + done * job->sizes[0];
  w->run.out = copies[0];
  w->run.count = ELEMENT_RUN;
  job->function(&w->run);
  memcpy(out, copies[0], (size_t)(count * job->sizes[0]));
}

static void run_tile(void *context, const raw_plane *operands, int64_t rows, int64_t columns) {
  typed_worker *w = context;
  const typed_job *job = w->job;
  w->run.uniform = 0;
  for (int i = 1; i < job->tiling.operand_count; i++) {
    const raw_plane *p = &operands[i];
    raw_plane slot = {w->slots + i * SLOT_BYTES, columns, 1};
    bool direct = p->column_stride == 1 && (rows == 1 || p->row_stride == columns);
    w->run.in[i - 1] = direct ? p->data : slot.data;
    bool uniform = p->column_stride == 0 && (rows == 1 || p->row_stride == 0);
    w->run.uniform |= (unsigned)uniform << (i - 1);
    if (direct ||
        (w->held[i].source == p->data && w->held[i].rows >= rows &&
         (w->held[i].columns == columns || (rows == 1 && w->held[i].columns > columns)))) {
      continue;
    }
    w->run.kernels->copy->block(&slot, p, rows, columns, job->sizes[i]);
    w->held[i].source = p->data;
    w->held[i].rows = rows;
    w->held[i].columns = columns;
  }
  const int64_t rest = rows * columns % ELEMENT_RUN;
  w->run.out = operands[0].data;
  w->run.count = rows * columns - rest;
  if (w->run.count) job->function(&w->run);
  if (rest) run_rest(w, w->run.count, rest);
}

static void run_task(void *context, int64_t task, int thread) {
  const typed_job *job = context;
  typed_worker w = {job,
                    {cpu_kernels_of(job->call->step->device), job->context},
                    step_thread_scratch(job->call, thread)};
  for (int i = 0; i < TYPED_TEMPORARIES; i++) {
    w.run.temporaries[i] = w.slots + (TILING_OPERANDS + i) * SLOT_BYTES;
  }
  w.run.spare = w.slots + (size_t)(TILING_OPERANDS + TYPED_TEMPORARIES) * SLOT_BYTES;
  tiling_visit(&job->tiling, task, job->tasks, run_tile, &w);
}

void typed_map(const step_call *call, tensor *operands, int count, typed_function *function,
               const void *context) {
  typed_map_costing(call, operands, count, function, context, 0);
}

void typed_map_costing(const step_call *call, tensor *operands, int count, typed_function *function,
                       const void *context, double cycles) {
  int64_t items = tensor_count(operands);
  if (items == 0) return;
  typed_job job = {call, .function = function, .context = context};
  double bytes = 0;
  for (int i = 0; i < count; i++) {
    if (i > 0) operands[i] = tensor_broadcast(&operands[i], operands->rank, operands->shape);
    bytes += job.sizes[i] = item_size(&operands[i]);
  }
  tensors_coalesce(operands, count);
  tiling_init(&job.tiling, operands, count, operands->rank - 2, TYPED_TILE, TYPED_TILE);
  job.tasks = cpu_task_count(call, items, cycles + bytes / BYTES_PER_CYCLE);
  team_run(call->threads, job.tasks, run_task, &job);
}

step *typed_map_add_step(lowering *l, const step_kind *kind, const node *n, size_t compiled_bytes) {
  step *s = lowering_add_dense_step(l, kind, n, compiled_bytes);
  for (int i = 0; s && i < s->input_count; i++) {
    const value *v = n->inputs.items[i];
    if (v && type_bits(v->type) >= 8) s->inputs[i] = view_strided(l->graph, v);
  }
  return s;
}
