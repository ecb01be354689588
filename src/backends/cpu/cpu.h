/* The CPU back end. */
#ifndef WEFT_BACKENDS_CPU_CPU_H
#define WEFT_BACKENDS_CPU_CPU_H

#include "backends/device.h"

/* The device for the best instruction set that this CPU has, capped by WEFT_ISA. Never closed. */
weft_status cpu_device_open(device **out_device);

#endif
