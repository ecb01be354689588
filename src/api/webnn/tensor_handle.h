/* What builders and dispatch need of tensors. */
#ifndef WEFT_API_WEBNN_TENSOR_HANDLE_H
#define WEFT_API_WEBNN_TENSOR_HANDLE_H

#include "api/webnn/context.h"
#include "api/webnn/tensor_store.h"

struct weft_tensor {
  resource base;
  weft_tensor_info info;
  int64_t sizes[WEFT_MAX_RANK];
  tensor_store store;
};

/* Pins a tensor that a caller passed. Fails unless it is a live one of `context`. */
weft_status tensor_handle_pin(weft_tensor *t, const weft_context *context);

#endif
