/* Where a tensor's elements live. Nothing else in the WebNN API touches them. */
#ifndef WEFT_API_WEBNN_TENSOR_STORE_H
#define WEFT_API_WEBNN_TENSOR_STORE_H

#include "backends/device.h"
#include "weftnn/webnn.h"

/* The device memory that a context's tensors may move to. Zeroed, there is none. */
typedef struct {
  device *device;
  device_queue *queue; /* for whoever holds the context's timeline */
} tensor_home;

weft_status tensor_home_open(const char *device_name, tensor_home *out_home);
bool tensor_home_is_lost(const tensor_home *home);
void tensor_home_close(tensor_home *home);

/* The elements stay on the side that last wrote them, until the other side needs them. */
typedef struct {
  const weft_tensor_info *info;
  const tensor_home *home;
  void *host;
  void *block; /* on the device, from its first use there */
  bool on_host, on_device;
} tensor_store;

/* A store of zeros. `info` and `home` outlive the store. */
weft_status tensor_store_create(tensor_store *store, const weft_tensor_info *info,
                                const tensor_home *home);
void tensor_store_free(tensor_store *store);

weft_status tensor_store_write(tensor_store *store, const void *data);
weft_status tensor_store_read(tensor_store *store, void *out_data);

/* These make the store an input or an output of the execution's next run. */
weft_status tensor_store_set_input(tensor_store *store, weft_execution *e, size_t index);
weft_status tensor_store_set_output(tensor_store *store, weft_execution *e, size_t index);

#endif
