/* Following a symbol's new value to the expressions, checks and sizes that depend on it. Going over
 * all of them after each step that defines a symbol would take quadratic time. */
#ifndef WEFT_RUNTIME_EXECUTE_PROPAGATION_H
#define WEFT_RUNTIME_EXECUTE_PROPAGATION_H

#include "runtime/compile/plan_types.h"

/* The items are the expressions, then the graph's checks, then the plan's sizes. So each comes
 * after those that it uses. */
typedef struct {
  const plan *plan;
  int first_check, first_size, end;
  int *users, *starts; /* expression i is used by users[starts[i]] to users[starts[i + 1] - 1] */
  uint64_t *pending;   /* a bit for each item */
  uint64_t *summary;   /* a bit for each word of `pending` that is not 0 */
} propagation;

weft_status propagation_create(const plan *p, arena *memory, propagation *out_propagation);

/* Gives an entry of `binding` a value. What depends on it is out of date until propagation_run. */
void propagation_set(propagation *work, int64_t *binding, int index, int64_t x);

/* Brings `binding` and `history` up to date. Fails at the first check that no longer holds. */
weft_status propagation_run(propagation *work, int64_t *binding, size_history *history);

#endif
