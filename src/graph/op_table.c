/* The list of operator families, and finding a row in it. */
#include <strings.h>

#include "base/system.h"
#include "graph/op.h"

extern const op_def classical_ops[], control_ops[], decoder_ops[], dimension_ops[],
    elementwise_ops[], indexing_ops[], movement_ops[], normalization_ops[], numerical_ops[],
    product_ops[], recurrent_ops[], reduction_ops[], resampling_ops[], sampling_ops[],
    selection_ops[], string_ops[], window_ops[];

static const op_def *const families[] = {
    classical_ops,  control_ops,       decoder_ops,   dimension_ops, elementwise_ops, indexing_ops,
    movement_ops,   normalization_ops, numerical_ops, product_ops,   recurrent_ops,   reduction_ops,
    resampling_ops, sampling_ops,      selection_ops, string_ops,    window_ops,
};

static const op_def *rows_by_id[OP_COUNT];
static once rows_indexed = ONCE_INIT;

static void index_rows(void) {
  for (int i = 0; i < COUNT_OF(families); i++)
    for (const op_def *row = families[i]; row->name; row++) rows_by_id[row->id] = row;
}

const op_def *op_get(op_id id) {
  once_run(&rows_indexed, index_rows);
  return (unsigned)id < OP_COUNT ? rows_by_id[id] : NULL;
}

bool op_needs_preparing(const op_def *row) {
  bool has_pointer = false;
  for (const option_def *def = row->options; def && def->name; def++) {
    if (def->kind == OPTION_GRAPH) return false;
    has_pointer |= def->kind == OPTION_POINTER;
  }
  return has_pointer;
}

const op_def *op_find(const char *name) {
  for (int id = 0; id < OP_COUNT; id++) {
    const op_def *row = op_get((op_id)id);
    if (row && strcasecmp(row->name, name) == 0) return row;
  }
  return NULL;
}
