/* A back end: how to find and open the devices of one type. */
#ifndef WEFT_BACKENDS_BACKEND_H
#define WEFT_BACKENDS_BACKEND_H

#include "backends/device.h"
#include "weftnn/device.h"
#include "weftnn/model.h"

typedef struct backend backend;

struct backend {
  /* Loads the driver on first use. Gives at least one device, or fails with the reason. The list
   * lives as long as the process. */
  weft_status (*list)(const backend *self, const weft_device_info **out_devices, int *out_count);
  /* Optional. `index` is within the list. The caller closes the device. */
  weft_status (*open)(const backend *self, int index, const weft_model_options *options,
                      device **out_device);
  /* Optional. Fails, with the reason, for a listed device that cannot be used. */
  weft_status (*check)(const backend *self, int index);
};

#endif
