/* A rotary embedding in one pass, found from its parts:
 *
 *   concat(re * cosines - im * sines, re * sines + im * cosines) */
#include "backends/cpu/kernels/rotation.h"
#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "graph/ops/movement.h"

enum { TILE_ITEMS = 4096 };

typedef struct {
  const struct rotation_kernels *kernels;
  tiling tiles;
  int64_t tasks;
} rotation_job;

static void rotate_tile(void *context, const raw_plane *operands, int64_t rows, int64_t columns) {
  ((const rotation_job *)context)->kernels->rotate(operands, rows, columns);
}

static void rotate_share(void *context, int64_t task, int thread) {
  (void)thread;
  rotation_job *job = context;
  tiling_visit(&job->tiles, task, job->tasks, rotate_tile, job);
}

static weft_status run(step_call *call) {
  const int axis = (int)((const axis_options *)call->options)->axis;
  tensor operands[ROTATION_OPERANDS], half = call->outputs[0];
  half.shape[axis] /= 2;
  for (int i = 0; i < ROTATED_RE; i++) {
    operands[i] = tensor_broadcast(&call->inputs[i], half.rank, half.shape);
  }
  operands[ROTATED_RE] = operands[ROTATED_IM] = half;
  operands[ROTATED_IM].data = (float *)half.data + half.shape[axis] * half.strides[axis];
  tensors_coalesce(operands, ROTATION_OPERANDS);
  rotation_job job = {cpu_kernels_of(call->step->device)->rotation,
                      .tasks = cpu_task_count(call, tensor_count(&half), 1)};
  tiling_init(&job.tiles, operands, ROTATION_OPERANDS, operands->rank - 2, TILE_ITEMS, TILE_ITEMS);
  team_run(call->threads, job.tasks, rotate_share, &job);
  return WEFT_OK;
}

static const step_kind rotation_kind = {.name = "rotate", .run = run};

/* If `v` is `op` of two products that nothing else reads, stores their four factors. */
static bool match_products(const lowering *l, const value *v, op_id op, const value **out_factors) {
  const node *n = value_made_by(v, op);
  if (!n || v->uses != 1 || lowering_is_taken(l, n)) return false;
  for (int i = 0; i < 2; i++) {
    const node *product = value_made_by(n->inputs.items[i], OP_MUL);
    if (!product || n->inputs.items[i]->uses != 1) return false;
    for (int k = 0; k < 2; k++) *out_factors++ = product->inputs.items[k];
  }
  return true;
}

static bool are_factors(const value *const *pair, const value *a, const value *b) {
  return (pair[0] == a && pair[1] == b) || (pair[0] == b && pair[1] == a);
}

bool cpu_lower_rotation(lowering *l, const node *n) {
  const value *first[4], *second[4], *result = n->outputs.items[0];
  if (n->op != OP_CONCAT || n->inputs.count != 2 || result->type != WEFT_FLOAT32 ||
      !match_products(l, n->inputs.items[0], OP_SUB, first) ||
      !match_products(l, n->inputs.items[1], OP_ADD, second)) {
    return false;
  }
  const value *parts[] = {first[0], first[1], first[2], first[3]};
  bool found = false;
  for (int i = 0; i < 4 && !found; i++) { /* the orders of the second product, and of the sum */
    parts[ROTATION_IM] = first[2 + i % 2];
    parts[ROTATION_SINES] = first[3 - i % 2];
    found = are_factors(second + i / 2 * 2, parts[ROTATION_RE], parts[ROTATION_SINES]) &&
            are_factors(second + 2 - i / 2 * 2, parts[ROTATION_IM], parts[ROTATION_COSINES]);
  }
  /* Vectors run along the last axis, so every operand must be dense there. */
  view views[ROTATED_RE];
  const dim width = n->inputs.items[0]->shape[result->rank - 1];
  for (int i = 0; found && i < ROTATED_RE; i++) {
    const view *w = &views[i];
    views[i] = view_strided(l->graph, parts[i]);
    found = w->rank > 0 && w->shape[w->rank - 1] == width && w->strides[w->rank - 1] == 1;
  }
  if (!found || dim_low(l->graph->dims, width) < 2) return false;
  step *s = lowering_add_step(l, &rotation_kind, n, ROTATED_RE, 1, 0);
  if (!s) return true;
  for (int i = 0; i < ROTATED_RE; i++) s->inputs[i] = views[i];
  s->outputs[0] = view_whole(l->graph, result);
  return true;
}
