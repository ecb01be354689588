#include "api/webnn/tensor_store.h"

#include <string.h>

#include "api/devices.h"
#include "api/model_handle.h"

weft_status tensor_home_open(const char *device_name, tensor_home *out_home) {
  weft_model_options options = WEFT_MODEL_OPTIONS_INIT;
  options.device = device_name;
  TRY(devices_open(&options, &out_home->device));
  const device_memory_ops *memory = device_memory(out_home->device);
  return memory ? memory->create_queue(out_home->device, &out_home->queue) : WEFT_OK;
}

bool tensor_home_is_lost(const tensor_home *home) {
  return home->queue && device_memory(home->device)->is_lost(home->device);
}

void tensor_home_close(tensor_home *home) {
  if (home->queue) device_memory(home->device)->destroy_queue(home->queue);
  devices_close(home->device);
}

weft_status tensor_store_create(tensor_store *store, const weft_tensor_info *info,
                                const tensor_home *home) {
  *store = (tensor_store){info, home, memory_alloc_zeroed(1, info->bytes), .on_host = true};
  TRY_ALLOC(store->host);
  return WEFT_OK;
}

void tensor_store_free(tensor_store *store) {
  if (store->block) device_memory(store->home->device)->free(store->home->device, store->block);
  memory_free(store->host);
  store->host = store->block = NULL;
}

static device_address place_of(const tensor_store *store) {
  return (device_address){store->block, 0};
}

static weft_status download(const tensor_store *store, void *to) {
  const tensor_home *home = store->home;
  return device_memory(home->device)
      ->download(home->queue, to, place_of(store), store->info->bytes, NULL);
}

static weft_status move_to_host(tensor_store *store) {
  if (!store->on_host) TRY(download(store, store->host));
  store->on_host = true;
  return WEFT_OK;
}

static weft_status move_to_device(tensor_store *store) {
  const tensor_home *home = store->home;
  const device_memory_ops *memory = device_memory(home->device);
  if (store->on_device) return WEFT_OK;
  if (!store->block) TRY(memory->allocate(home->device, store->info->bytes, &store->block));
  TRY(memory->upload(home->queue, place_of(store), store->host, store->info->bytes, NULL));
  /* Executions have queues of their own. */
  TRY(memory->finish(home->queue));
  store->on_device = true;
  return WEFT_OK;
}

weft_status tensor_store_write(tensor_store *store, const void *data) {
  memcpy(store->host, data, store->info->bytes);
  store->on_host = true;
  store->on_device = false;
  return WEFT_OK;
}

weft_status tensor_store_read(tensor_store *store, void *out_data) {
  if (!store->on_host) return download(store, out_data);
  memcpy(out_data, store->host, store->info->bytes);
  return WEFT_OK;
}

weft_status tensor_store_set_input(tensor_store *store, weft_execution *e, size_t index) {
  const weft_tensor_info *info = store->info;
  weft_array array = {info->type, info->shape.count, info->shape.items, store->host};
  TRY(weft_execution_set_input(e, index, &array));
  execution *inner = execution_from_handle(e);
  if (info->bytes == 0 || !execution_input_can_stay(inner, (int)index)) return move_to_host(store);
  TRY(move_to_device(store));
  execution_place_input(inner, (int)index, place_of(store));
  return WEFT_OK;
}

/* The old elements are moved first, so that a run that fails leaves them in place. */
weft_status tensor_store_set_output(tensor_store *store, weft_execution *e, size_t index) {
  TRY(weft_execution_set_output(e, index, store->host, store->info->bytes));
  execution *inner = execution_from_handle(e);
  bool stays = store->info->bytes > 0 && execution_output_can_stay(inner, (int)index);
  TRY(stays ? move_to_device(store) : move_to_host(store));
  store->on_device = stays;
  store->on_host = !stays;
  if (stays) execution_place_output(inner, (int)index, place_of(store));
  return WEFT_OK;
}
