#include "backends/cpu/cpu.h"

static bool lower(lowering *l, const node *n) {
  (void)l;
  (void)n;
  return false;
}

weft_status cpu_device_open(device **out_device) {
  static const device_ops ops = {lower};
  static device cpu = {&ops, "cpu"};
  *out_device = &cpu;
  return WEFT_OK;
}
