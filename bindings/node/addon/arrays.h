/* A model's inputs and outputs, which lib/values.cjs has as lists of arrays. */
#ifndef WEFTNN_NODE_ARRAYS_H
#define WEFTNN_NODE_ARRAYS_H

#include "call.h"

/* From {index, kind, arrays}. */
weft_feed read_feed(call *c, napi_value input);

/* {dataType, shape, elements}, and {kind, arrays} of those. */
napi_value copy_array(call *c, const weft_array *array);
napi_value copy_value(call *c, const weft_value *value);

#endif
