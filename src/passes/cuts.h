/* The part of a value that a slice or gather reads, and which part of each operand it takes to
 * compute only that. */
#ifndef WEFT_PASSES_CUTS_H
#define WEFT_PASSES_CUTS_H

#include "passes/rewrite.h"

/* `count` out of `length` rows: those at `indices` or, if that is NULL, every `stride`th of the
 * `extent` from `start` on. It has no padding, so its bytes can be a key. */
typedef struct {
  dim length, count;
  dim start, extent, stride;
  value *indices;
} row_choice;

/* The rows are the middle factor of an axis whose size is outer * length * inner, as they are once
 * a reshape has merged the tokens with the batch. With no `rows`, it stands for the whole value. */
typedef struct {
  const row_choice *rows;
  int axis;
  dim outer, inner;
  /* The rows are numbered through all axes up to `axis`, as when each item of a batch picks a token
   * of its own. `outer` and `inner` are 1, and the cut has size 1 on the earlier axes. */
  bool spans_batch;
} cut;

/* Whether `n` only picks rows of its first input, and no more of them than there are. */
bool match_row_choice(graph *g, const node *n, row_choice *out_rows, int *out_axis);

/* False for an operand that may, or may not, be broadcast along the cut axis. */
bool cut_fits(graph *g, const value *v, cut c);

/* Whether that cut of the node's one result can be computed from cuts of its operands. */
bool cut_passes(graph *g, const node *n, cut c);

/* For such a node: the cut of an operand that it then reads. */
cut cut_of_operand(graph *g, const node *n, cut c, int index);

/* For such a node: that cut of its result. `inputs` is a copy of the node's, in which those that
 * exist as their cuts already have been replaced. The slices or gathers of the others take the
 * graph's label, which an error for a bad index names. */
value *cut_compute(graph *g, const node *n, cut c, value_list inputs);

#endif
