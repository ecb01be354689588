/* timeWarping, by dynamic programming */
#include "reference/family.h"

/* Where the best path to a cell came from. */
enum { FROM_ABOVE = 1, FROM_LEFT = 2, FROM_CORNER = FROM_ABOVE | FROM_LEFT };

/* `totals` has room for a row's least costs. Sums round as the costs' type does, up to float32,
 * since that decides ties. */
static void find_moves(const tensor *costs, double *totals, uint8_t *out_moves) {
  const int64_t rows = costs->shape[0], columns = costs->shape[1];
  const bool is_wide = costs->type == WEFT_FLOAT64;
  for (int64_t column = 0; column < columns; column++) totals[column] = INFINITY;
  for (int64_t row = 0, at = 0; row < rows && !stop_requested(); row++) {
    double corner = row == 0 ? 0 : INFINITY, left = INFINITY;
    for (int64_t column = 0; column < columns; column++, at++) {
      const double above = totals[column];
      const int move = corner < above && corner < left  ? FROM_CORNER
                       : above < corner && above < left ? FROM_ABOVE
                                                        : FROM_LEFT;
      const double least = move == FROM_CORNER ? corner : move == FROM_ABOVE ? above : left;
      const double total = least + real_at(costs, at);
      totals[column] = left = is_wide ? total : (float)total;
      corner = above;
      /* Along an edge there is one way back, whatever the costs. */
      out_moves[at] = (uint8_t)(row == 0 ? FROM_LEFT : column == 0 ? FROM_ABOVE : move);
    }
  }
}

static int64_t cell_before(const uint8_t *moves, int64_t columns, int64_t at) {
  return at - (moves[at] & FROM_ABOVE ? columns : 0) - (moves[at] & FROM_LEFT ? 1 : 0);
}

static weft_status evaluate_warping(reference_call *call) {
  const tensor *costs = call->inputs;
  const int64_t columns = costs->shape[1], cells = tensor_count(costs);
  double *totals = reference_scratch(call, columns * (int64_t)sizeof *totals + cells, 1);
  TRY_ALLOC(totals);
  uint8_t *moves = (uint8_t *)(totals + columns);
  find_moves(costs, totals, moves);
  TRY(stop_check());
  int64_t length = 0;
  for (int64_t at = cells - 1; at >= 0; at = cell_before(moves, columns, at)) length++;
  TRY(call->size_output(call, 0, 2, (int64_t[]){2, length}));
  for (int64_t at = cells - 1, i = length; at >= 0; at = cell_before(moves, columns, at)) {
    set_int(call->outputs, --i, at / columns);
    set_int(call->outputs, length + i, at % columns);
  }
  return WEFT_OK;
}

evaluator *warping_evaluator(op_id op) {
  return op == OP_TIME_WARPING ? evaluate_warping : NULL;
}
