#include "api/webnn/tensor_store.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"

weft_status tensor_store_create(tensor_store *store, const weft_tensor_info *info) {
  *store = (tensor_store){info, memory_alloc_zeroed(1, info->bytes)};
  TRY_ALLOC(store->host);
  return WEFT_OK;
}

void tensor_store_free(tensor_store *store) {
  memory_free(store->host);
  store->host = NULL;
}

weft_status tensor_store_write(tensor_store *store, const void *data) {
  memcpy(store->host, data, store->info->bytes);
  return WEFT_OK;
}

weft_status tensor_store_read(tensor_store *store, void *out_data) {
  memcpy(out_data, store->host, store->info->bytes);
  return WEFT_OK;
}

weft_status tensor_store_set_input(tensor_store *store, weft_execution *e, size_t index) {
  const weft_tensor_info *info = store->info;
  weft_array array = {info->type, info->shape.count, info->shape.items, store->host};
  return weft_execution_set_input(e, index, &array);
}

weft_status tensor_store_set_output(tensor_store *store, weft_execution *e, size_t index) {
  return weft_execution_set_output(e, index, store->host, store->info->bytes);
}
