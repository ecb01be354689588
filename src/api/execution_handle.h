/* What a caller's execution holds. */
#ifndef WEFT_API_EXECUTION_HANDLE_H
#define WEFT_API_EXECUTION_HANDLE_H

#include <stdatomic.h>

#include "api/held_values.h"
#include "api/variant_choice.h"
#include "weftnn/session.h"

struct weft_execution {
  atomic_int references;
  weft_model *model;
  variant_choice plans;
  unsigned runs;
  held_values *held;   /* NULL if the model has only tensors of numbers */
  weft_array *tensors; /* for each output, what weft_execution_output_value last gave */
  VECTOR(weft_profile_entry) profile; /* what weft_execution_profile last gave */
  weft_stop *stop;
  output_allocator allocator; /* the caller's */
  /* These are for one that a session lends out. */
  struct pool_seat *seat;
  struct trace *trace;
  bool ran_out_of_memory; /* in its last run */
};

#endif
