/* The list of back ends. */
#ifndef WEFT_API_DEVICES_H
#define WEFT_API_DEVICES_H

#include "backends/device.h"
#include "weftnn/device.h"

/* Opens `options->device`, such as "cuda:1". Gives NULL for the CPU, which needs no opening. */
weft_status devices_open(const weft_model_options *options, device **out_device);

/* NULL is fine. */
void devices_close(device *opened);

/* The device for a WebNN context that asks for acceleration and names none: real hardware, on a
 * back end that has been verified on hardware. The CPU if there is none. */
void devices_choose(bool low_power, weft_device_type *out_type, int *out_index);

#endif
