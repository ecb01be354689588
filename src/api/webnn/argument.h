/* Turning a caller's tagged argument into a field of an operator's options. */
#ifndef WEFT_API_WEBNN_ARGUMENT_H
#define WEFT_API_WEBNN_ARGUMENT_H

#include "api/webnn/signature.h"

/* Fails unless the argument is of this kind and, if it is a list or text, has its items. */
weft_status argument_expect(const weft_argument *argument, weft_argument_kind kind);

/* A whole number from `low` to `high`. */
weft_status argument_integer(const weft_argument *argument, int64_t low, int64_t high,
                             int64_t *out_integer);

/* Checks the argument as WebNN's IDL would, and stores it. Lists are made in `scratch`. */
weft_status argument_store(const weft_argument *argument, const parameter *p, const dim_table *dims,
                           arena *scratch, void *options);

#endif
