/* A tie: an output of one run is an input of the next, by way of a state. The input is called the
 * past, and the output the present.
 *
 * - Extended: the one step that reads the past makes it longer, and the present's readers can
 *   follow wider strides. Both lie in the state's block, and that step writes only the new rows.
 * - Handed down: a step that runs a nested plan has both to itself. Its child execution is tied to
 *   the same state instead.
 * - Swapped: the present is written to the state's spare block, and the two blocks change places.
 */
#ifndef WEFT_RUNTIME_TIES_TIE_H
#define WEFT_RUNTIME_TIES_TIE_H

#include "runtime/compile/plan_types.h"
#include "runtime/ties/state.h"

typedef struct {
  int step, operand;
} operand_place;

typedef struct {
  const plan *plan;
  tied_state *state; /* `own_state`, or that of the tie that was handed down to this one */
  int input, output;
  bool blank;   /* the state is zeros, whose shape follows the other inputs */
  bool is_read; /* false in a branch that has no use for the past */
  enum { TIE_SWAPPED, TIE_EXTENDED, TIE_HANDED_DOWN } kind;
  operand_place past, present; /* unless swapped: in the step that takes one to the other */
  /* If extended: */
  int axis;
  VECTOR(operand_place) readers; /* of the present */
  int copiers;                   /* how many of those write something as large as all of it */
  bool read_whole; /* each reads whole rows from the first, so they fit at any length */
  dim past_rows, present_rows;
  int64_t capacity;             /* in rows, as bound; 0 if this binding has to swap after all */
  int64_t row_size;             /* in elements */
  int64_t dense_run, roomy_run; /* the elements from `axis` on, without and with the spare rows */
  tied_state own_state;
} tie;

/* With no `shared` state, the tie has a blank one of its own. */
weft_status tie_create(const plan *p, int output, int input, tied_state *shared, tie **out_tie);
void tie_destroy(tie *t);

/* Makes a blank state's zeros, in the shape that the other inputs' symbols call for. */
weft_status tie_fill_blank(tie *t, const int64_t *binding);

/* Before a run's steps. This may move the state's block. */
weft_status tie_begin_run(tie *t);

/* Where the run writes the present. NULL if memory ran out. */
void *tie_output_memory(tie *t, size_t bytes);

/* Once the present is complete. */
void tie_stage(tie *t, const tensor *present);

/* For a tie with a state of its own: makes the present the past, or else undoes the run. Gives the
 * bytes of state that the run copied. */
size_t tie_end_run(tie *t, bool succeeded);

#endif
