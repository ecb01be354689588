/* A builder's state, and the operands that it hands out.
 *
 * An operand's id is the builder's serial number above a position in `entries`, counted from 1.
 * Position 0 stands for a failure that there was no memory to record. */
#ifndef WEFT_API_WEBNN_BUILDER_H
#define WEFT_API_WEBNN_BUILDER_H

#include "api/webnn/context.h"

typedef struct {
  weft_status status;
  const char *message;         /* if the status is a failure */
  value *value;                /* otherwise; it dangles once the builder is spent */
  const weft_value_info *info; /* otherwise */
} operand_entry;

struct weft_builder {
  atomic_int references;
  weft_context *context; /* may be NULL */
  uint32_t serial;
  mutex lock;   /* held by each public call, and needed by all of the functions below */
  graph *graph; /* NULL once the builder is spent */
  VECTOR(operand_entry) entries;
  map input_names;
  arena memory; /* for what outlives the graph */
};

/* The specification's "can build". */
weft_status builder_check(weft_builder *b);

/* The entry of one of the builder's operands, which may be a failure; else NULL. */
const operand_entry *builder_entry(const weft_builder *b, weft_operand operand);

/* The value of an operand that a caller passed as `name`, or the failure that it stands for. */
weft_status builder_value(const weft_builder *b, const char *name, weft_operand operand,
                          value **out_value);

/* Makes operands of `values` or, if `status` is a failure, one that keeps it with the thread's
 * message. */
weft_results builder_record(weft_builder *b, weft_status status, value_list values);

/* Records a failure, and takes the lock itself. `b` may be NULL, which is then the failure. */
weft_results builder_refuse(weft_builder *b, weft_status status);

#endif
