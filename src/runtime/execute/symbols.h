/* The values of a plan's symbols: from the inputs' shapes, and from the steps that define them. */
#ifndef WEFT_RUNTIME_EXECUTE_SYMBOLS_H
#define WEFT_RUNTIME_EXECUTE_SYMBOLS_H

#include "runtime/execute/propagation.h"

typedef struct {
  const plan *plan;
  int64_t *binding; /* for dim_value */
  size_history sizes;
  propagation propagation; /* if the plan defines dimensions */
  int *defined_by;         /* for each symbol from data, the step that defined it plus 1 */
  uint64_t version;        /* counts changes to `binding` */
  uint64_t outer_version;  /* that of the outer symbols, when these started from them */
} symbol_values;

weft_status symbols_create(const plan *p, arena *memory, symbol_values *out_symbols);

/* For new shapes, call these in turn. The first forgets all values but those of `outer`, which may
 * be NULL. The second gives an input's sizes to its symbols that have no value yet. The third
 * evaluates every expression, and fails unless all `inputs` fit. */
void symbols_reset(symbol_values *s, const symbol_values *outer);
void symbols_take_input(symbol_values *s, int index, const tensor *input);
weft_status symbols_settle(symbol_values *s, const tensor *inputs);

/* Whether `d` is a symbol whose value is up to this step. */
bool symbols_may_define(const symbol_values *s, dim d, int step_index);

/* Gives whether the value has changed. */
bool symbols_define(symbol_values *s, dim symbol, int64_t size, int step_index);

/* Unbinds the symbols that later steps defined. */
void symbols_forget_after(symbol_values *s, int step_index);

/* Evaluates and checks what depends on the symbols that those two have changed. */
weft_status symbols_propagate(symbol_values *s);

#endif
