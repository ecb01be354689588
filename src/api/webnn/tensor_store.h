/* Where a tensor's elements live. Nothing else in the WebNN API touches them. */
#ifndef WEFT_API_WEBNN_TENSOR_STORE_H
#define WEFT_API_WEBNN_TENSOR_STORE_H

#include "weftnn/webnn.h"

typedef struct {
  const weft_tensor_info *info;
  void *host;
} tensor_store;

/* A store of zeros. `info` outlives the store. */
weft_status tensor_store_create(tensor_store *store, const weft_tensor_info *info);
void tensor_store_free(tensor_store *store);

weft_status tensor_store_write(tensor_store *store, const void *data);
weft_status tensor_store_read(tensor_store *store, void *out_data);

/* These make the store an input or an output of the execution's next run. */
weft_status tensor_store_set_input(tensor_store *store, weft_execution *e, size_t index);
weft_status tensor_store_set_output(tensor_store *store, weft_execution *e, size_t index);

#endif
