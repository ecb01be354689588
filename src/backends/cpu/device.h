/* The CPU back end. */
#ifndef WEFT_BACKENDS_CPU_DEVICE_H
#define WEFT_BACKENDS_CPU_DEVICE_H

#include "backends/cpu/common/cpu.h"

/* The device for the best instruction set that this CPU has, capped by WEFT_ISA. Never closed. */
weft_status cpu_device_open(device **out_device);

/* Those for each set that this CPU has, from the portable one up; NULL past the last. */
device *cpu_device_at(int index);

#endif
