/* The blocks that the conversion utilities hand out. */
#ifndef WEFT_API_CONVERSION_RESULT_H
#define WEFT_API_CONVERSION_RESULT_H

#include "api/arguments.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/names.h"
#include "weftnn/conversion.h"

typedef struct {
  union { /* first, so that the caller's pointer leads back here */
    weft_bytes bytes;
    weft_onnx_attribute attribute;
    weft_onnx_tensor tensor;
    weft_shapes shapes;
  };
  arena memory;
  name_pool names;
} conversion_result;

/* Declares `result`, empty. Returns from the calling function if memory ran out. */
#define BEGIN_RESULT()                                                \
  conversion_result *result = memory_alloc_zeroed(1, sizeof *result); \
  TRY_ALLOC(result)

/* Stores the result in the pointer at `out`, or releases it if `status` is a failure. */
weft_status result_finish(conversion_result *result, weft_status status, void *out);

/* Moves `content` into the result's `bytes`. */
weft_status result_take_text(conversion_result *result, text *content);

#endif
