/* `weftnn devices`: lists the devices, and why any is unavailable. */
#include "command.h"
#include "report.h"
#include "weftnn/device.h"

static bool print_type(int type) {
  const char *name;
  if (!succeeded(weft_device_type_name(type, false, &name))) return false;
  int count;
  if (weft_device_count(type, &count) != WEFT_OK) {
    print("%-9s unavailable: %s\n", name, weft_error_message());
    return true;
  }
  for (int index = 0; index < count; index++) {
    const weft_device_info *device;
    char spelling[32];
    snprintf(spelling, sizeof spelling, count > 1 ? "%s:%d" : "%s", name, index);
    if (weft_device_describe(type, index, &device) != WEFT_OK) {
      print("%-9s unavailable: %s\n", spelling, weft_error_message());
      continue;
    }
    print("%-9s available: %s%s\n", spelling, device->name,
          device->accelerator || type == WEFT_DEVICE_CPU ? "" : " (computes on the CPU)");
  }
  return true;
}

static bool devices(const settings *s) {
  (void)s;
  for (int type = 0; weft_device_type_is_valid(type); type++) {
    if (!print_type(type)) return false;
  }
  return true;
}

const command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List each kind of device as available, or unavailable with the reason",
    .examples = "  weftnn devices\n",
    .run = devices,
};
