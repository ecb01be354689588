/* Ties: an output of one run is an input of the next, by way of a state.
 *
 * Where the one step that reads the input extends it to the output, and the output's readers can
 * follow wider strides, both lie in the state's block and that step writes only the new rows. Where
 * an `if` or a `deferred` has them to itself, its child is tied to the same state instead. Any
 * other output is written to the state's spare block, and the two blocks change places. */
#ifndef WEFT_RUNTIME_TIES_TIE_H
#define WEFT_RUNTIME_TIES_TIE_H

#include "runtime/execute/execution.h"
#include "runtime/ties/state.h"

typedef struct {
  int step, operand;
} operand_place;

typedef struct {
  tied_state *state; /* the root's own */
  int input, output;
  bool blank;   /* the state is zeros, whose shape follows the other inputs */
  bool is_read; /* false in a branch that has no use for the past */
  enum { TIE_SWAPPED, TIE_EXTENDED, TIE_HANDED_DOWN } kind;
  operand_place past, present; /* unless swapped: in the step that takes one to the other */
  /* If extended: */
  int axis;
  VECTOR(operand_place) readers; /* of the output */
  int copiers;     /* how many of those are not attention, and so make something of all of it */
  bool read_whole; /* by all of them, so that they fit at any length */
  dim past_rows, present_rows;
  int64_t capacity;             /* in rows, as bound; 0 if this binding has to swap after all */
  int64_t row_size;             /* in elements */
  int64_t dense_run, roomy_run; /* the elements from `axis` on, without and with the spare rows */
} tie;

void ties_destroy(execution *e);

/* Gives the blank states their shapes, once the other inputs' symbols have values. */
weft_status ties_shape_blanks(execution *e);

/* Before the step that extends `t` is bound. */
void tie_bind(execution *e, tie *t);

/* Instead of binding that step again, if only the lengths have changed and there is room. */
bool tie_lengthen(execution *e, tie *t, size_set changed);

/* Takes a bound view of the output, and its offset in bytes, to where the state has it. */
void tie_widen(const tie *t, tensor *seen, int64_t *offset);

/* Before a run's steps, and before the one that extends `t`. */
weft_status ties_begin_run(execution *e);
weft_status tie_begin_step(execution *e, tie *t);

/* Where the run writes the output. NULL if memory ran out. */
void *tie_output_memory(tie *t, size_t bytes);

/* Once the output is complete. Fails if the input could not take it. */
weft_status tie_stage(execution *e, tie *t);

/* For the root. */
void ties_end_run(execution *e, bool succeeded);

#endif
