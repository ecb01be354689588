/* Which sizes each step and buffer depends on, so that binding can pass over those whose sizes are
 * as they were. A decoder's token changes only those that touch its cache or its mask. */
#ifndef WEFT_RUNTIME_COMPILE_DEPENDENCE_H
#define WEFT_RUNTIME_COMPILE_DEPENDENCE_H

#include "runtime/compile/operand.h"

/* A set of expressions. Where there are many, several share a bit. */
typedef uint64_t size_set;

/* One bit stands for anything at all, and is in every set of changes. */
enum { SIZE_BITS = 63 };
#define ANY_SIZE ((size_set)1 << SIZE_BITS)

/* The expressions that a plan uses. Item i has bit i % SIZE_BITS. */
typedef struct {
  VECTOR(dim) dims;
  int *places; /* while compiling: by dim_index, the item plus 1 */
} size_list;

weft_status sizes_of_operands(size_list *list, const step *s, int begin, int end,
                              size_set *out_set);
weft_status sizes_of_step(size_list *list, const step *s, size_set *out_set);
weft_status sizes_of_value(size_list *list, const value *v, size_set *out_set);

/* What an execution has seen of those expressions. */
typedef struct {
  int64_t *values;                /* for each item */
  uint64_t clock;                 /* counts the calls of sizes_changed */
  uint64_t changed_at[SIZE_BITS]; /* for each bit, the first such call to see its last change */
} size_history;

/* These note the values that one item, or each, has now. */
void sizes_observe(const size_list *list, int item, const int64_t *binding, size_history *history);
void sizes_observe_all(const size_list *list, const int64_t *binding, size_history *history);

/* Moves the clock on, and gives those that were seen to change since it was `then`. */
size_set sizes_changed(size_history *history, uint64_t then);

#endif
