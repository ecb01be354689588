/* determinant and inverse. Each thread takes whole matrices, and works on them in float64. */
#include "backends/cpu/kernels/elimination.h"

#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/workspaces.h"

static int64_t size_of(const step_call *call) {
  return call->inputs[0].shape[call->inputs[0].rank - 1];
}

/* A workspace has the matrix, and then a row for the pivots. */
static weft_status bind(step_call *call) {
  const int64_t size = size_of(call), count = tensor_span(call->inputs, 0, call->inputs->rank - 2);
  const double cycles = (double)size * (double)size * (10 + (double)size / 4) + 20;
  const uint64_t bytes =
      (uint64_t)((size + 1) * round_up(size, ELIMINATION_STRIDE)) * sizeof(double);
  *(workspaces *)call->state = workspaces_reserve(call, count, cycles, bytes);
  return WEFT_OK;
}

static inline void store(const tensor *t, int64_t at, double x) {
  if (t->type == WEFT_FLOAT64) {
    ((double *)t->data)[at] = x;
  } else {
    ((float *)t->data)[at] = (float)x;
  }
}

static void eliminate(void *context, int64_t begin, int64_t end, void *workspace) {
  const step_call *call = context;
  const struct elimination_kernels *kernels = cpu_kernels_of(call->step->device)->elimination;
  const tensor in = call->inputs[0], out = call->outputs[0];
  const int64_t size = size_of(call), stride = round_up(size, ELIMINATION_STRIDE);
  double *matrix = workspace, *const last = matrix + size * stride;
  for (int64_t i = begin; i < end; i++) {
    int64_t at = i * size * size;
    for (double *row = matrix; row < last; row += stride) {
      memset(row + stride - ELIMINATION_STRIDE, 0, ELIMINATION_STRIDE * sizeof *row);
      for (int64_t k = 0; k < size; k++, at++) {
        row[k] = in.type == WEFT_FLOAT64 ? ((double *)in.data)[at] : ((float *)in.data)[at];
      }
    }
    if (call->step->node->op == OP_DETERMINANT) {
      store(&out, i, kernels->determinant(matrix, size, stride));
      continue;
    }
    kernels->invert(matrix, size, stride, (int64_t *)last);
    at = i * size * size;
    for (const double *row = matrix; row < last; row += stride) {
      for (int64_t k = 0; k < size; k++) store(&out, at++, row[k]);
    }
  }
}

static weft_status run(step_call *call) {
  return workspaces_run(call, call->state, eliminate, call);
}

static const step_kind elimination_kind = {
    .name = "elimination", .state_size = sizeof(workspaces), .bind = bind, .run = run};

bool cpu_lower_elimination(lowering *l, const node *n) {
  if (n->op != OP_DETERMINANT && n->op != OP_INVERSE) return false;
  const data_type type = n->inputs.items[0]->type;
  if (type != WEFT_FLOAT32 && type != WEFT_FLOAT64) return false;
  lowering_add_dense_step(l, &elimination_kind, n, 0);
  return true;
}
