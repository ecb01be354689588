/* Finding GPUs and opening them. */
#include "backends/gpu/gpu.h"

#include <stdio.h>

#include "backends/gpu/generator/target.h"

static mutex setup_lock = MUTEX_INIT;

static void search(const gpu_driver *driver) {
  gpu_list *list = driver->list;
  weft_status status = driver->search(driver, list);
  /* Only a lack of memory may pass. */
  list->searched = status != WEFT_OUT_OF_MEMORY_ERROR;
  if (status != WEFT_OK) list->count = 0;
  (void)snprintf(list->failure, sizeof list->failure, "%s",
                 status == WEFT_OK ? "its driver lists no device" : weft_error_message());
  int usable = 0;
  for (int i = 0; i < list->count; i++) usable += !*list->gpus[i].obstacle;
  if (list->count > 0 && usable == 0) {
    (void)snprintf(list->failure, sizeof list->failure, "%s", list->gpus[0].obstacle);
    list->count = 0;
  }
  for (int i = 0; i < list->count; i++) {
    gpu *g = &list->gpus[i];
    g->driver = driver;
    mutex_init(&g->context_lock);
    mutex_init(&g->program_lock);
    list->infos[i] = (weft_device_info){g->name, g->accelerator};
  }
}

weft_status gpu_list_devices(const backend *self, const weft_device_info **out_devices,
                             int *out_count) {
  const gpu_driver *driver = (const gpu_driver *)self;
  mutex_lock(&setup_lock);
  if (!driver->list->searched) search(driver);
  *out_devices = driver->list->infos;
  *out_count = driver->list->count;
  if (*out_count == 0) error_format("%s", driver->list->failure);
  mutex_unlock(&setup_lock);
  return *out_count > 0 ? WEFT_OK : WEFT_NOT_SUPPORTED_ERROR;
}

weft_status gpu_check_device(const backend *self, int index) {
  const char *obstacle = ((const gpu_driver *)self)->list->gpus[index].obstacle;
  return *obstacle ? error_set(WEFT_NOT_SUPPORTED_ERROR, "%s", obstacle) : WEFT_OK;
}

static weft_status check_not_lost(const gpu *g) {
  if (!g->lost) return WEFT_OK;
  return error_set(WEFT_INVALID_STATE_ERROR, "the device '%s' is lost", g->name);
}

weft_status gpu_enter(gpu *g) {
  TRY(check_not_lost(g));
  return g->driver->enter(g);
}

weft_status gpu_leave(gpu *g, weft_status status) {
  g->driver->leave(g);
  if (status != WEFT_INVALID_STATE_ERROR) return status;
  g->lost = true;
  return error_context(status, "the device '%s' is lost", g->name);
}

static void close_device(device *d) {
  memory_free(d);
}

static const device_ops gpu_ops = {gpu_lower, close_device, &gpu_memory_ops,
                                   .target = &generator_target};
static const device_ops tf32_ops = {gpu_lower, close_device, &gpu_memory_ops,
                                    .target = &generator_target_for_tf32};

weft_status gpu_open(const backend *self, int index, const weft_model_options *options,
                     device **out_device) {
  const gpu_driver *driver = (const gpu_driver *)self;
  gpu *g = &driver->list->gpus[index];
  mutex_lock(&setup_lock);
  weft_status status = g->connected ? check_not_lost(g) : driver->connect(g);
  g->connected |= status == WEFT_OK;
  mutex_unlock(&setup_lock);
  TRY(status);
  gpu_device *d = memory_alloc(sizeof *d);
  TRY_ALLOC(d);
  bool tf32 = options->allow_tf32;
  *d = (gpu_device){{tf32 && g->target.has_product_library ? &tf32_ops : &gpu_ops, driver->type},
                    g,
                    g->target,
                    tf32,
                    .least_library_work = tf32 ? 2e8 : 4e9,
                    .least_library_depth = tf32 ? 128 : 1024};
  *out_device = &d->device;
  return WEFT_OK;
}
