/* A value that lasts from one run to the next. A run prepares its successor, which takes its place
 * only if the whole run succeeds.
 *
 * The value lies as if one of its axes were longer than it is, so that it can grow along that axis
 * without moving. A slice across that axis is called a row. */
#ifndef WEFT_RUNTIME_TIES_STATE_H
#define WEFT_RUNTIME_TIES_STATE_H

#include "graph/tensor.h"

typedef struct {
  tensor now;
  tensor next; /* set during a run: in `block` if it grew in place, else dense in `spare` */
  int axis;
  int64_t spare_rows;
  void *block, *spare;
  int64_t saved_rows; /* the last so many of `now` are in `spare`, as the run overwrites them */
  size_t copied;      /* bytes, since the owner last cleared it */
} tied_state;

void state_free(tied_state *s);

/* Between runs, as memory_trim. */
void state_trim(tied_state *s);

/* Makes the value a copy of a dense tensor, or zeros if that has no data. */
weft_status state_assign(tied_state *s, const tensor *source);

/* Copies the value to `dense`. */
void state_read(const tied_state *s, void *dense);

/* How many rows to have room for on `axis`, when `needed` are. */
int64_t state_capacity_for(const tied_state *s, int axis, int64_t needed);

/* These move the value, unless it already lies so. */
weft_status state_make_dense(tied_state *s);
weft_status state_make_room(tied_state *s, int axis, int64_t capacity);

/* Lets the run overwrite the rows from `first` on. */
weft_status state_save_rows(tied_state *s, int64_t first);

/* After a run, if it succeeded and if it failed. */
void state_commit(tied_state *s);
void state_roll_back(tied_state *s);

#endif
