#include "api/devices.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/arguments.h"
#include "backends/backend.h"
#include "backends/gpu/driver.h"
#include "backends/onednn/onednn.h"

static weft_status list_cpu(const backend *self, const weft_device_info **out_devices,
                            int *out_count) {
  (void)self;
  static const weft_device_info host = {.name = "host processor"};
  *out_devices = &host;
  *out_count = 1;
  return WEFT_OK;
}

static const backend cpu_backend = {.list = list_cpu};

#if defined(WEFT_WITHOUT_DEVICES)
#define IF_BUILT(backend) NULL
#else
#define IF_BUILT(backend) &(backend)
#endif

static const struct {
  const char *lower_case, *upper_case;
  const backend *backend;
} types[] = {
    [WEFT_DEVICE_CPU] = {"cpu", "CPU", &cpu_backend},
    [WEFT_DEVICE_CUDA] = {"cuda", "CUDA", IF_BUILT(cuda_driver.backend)},
    [WEFT_DEVICE_OPENGL] = {"opengl", "OPENGL", IF_BUILT(opengl_driver.backend)},
    [WEFT_DEVICE_OPENCL] = {"opencl", "OPENCL", IF_BUILT(opencl_driver.backend)},
    [WEFT_DEVICE_MKLDNN] = {"mkldnn", "MKLDNN", IF_BUILT(mkldnn_backend)},
    [WEFT_DEVICE_IDEEP] = {"ideep", "IDEEP", IF_BUILT(ideep_backend)},
    [WEFT_DEVICE_HIP] = {"hip", "HIP", IF_BUILT(hip_driver.backend)},
    [WEFT_DEVICE_FPGA] = {"fpga", "FPGA", IF_BUILT(fpga_driver.backend)},
};

bool weft_device_type_is_valid(int type) {
  return type >= 0 && type < COUNT_OF(types);
}

static weft_status check_type(int type) {
  if (weft_device_type_is_valid(type)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "device type is %d, expected 0 to %d", type,
                   COUNT_OF(types) - 1);
}

weft_status weft_device_type_name(int type, bool upper_case, const char **out_name) {
  API_REQUIRE(out_name);
  TRY(check_type(type));
  *out_name = upper_case ? types[type].upper_case : types[type].lower_case;
  return WEFT_OK;
}

static weft_status parse_index(const char *device_text, const char *digits, int *out_index) {
  char *end = NULL;
  long long index = strtoll(digits, &end, 10);
  if (*digits < '0' || *digits > '9' || *end || index > INT_MAX) {
    return error_set(WEFT_TYPE_ERROR, "the index in device '%s' is '%s', expected 0, 1, 2, ...",
                     device_text, digits);
  }
  *out_index = (int)index;
  return WEFT_OK;
}

weft_status weft_device_parse(const char *device_text, weft_device_type *out_type, int *out_index) {
  if (!device_text) return error_set(WEFT_TYPE_ERROR, "device is NULL, expected a name");
  API_REQUIRE(out_type);
  API_REQUIRE(out_index);
  size_t length = strcspn(device_text, ":");
  for (int type = 0; type < COUNT_OF(types); type++) {
    const char *name = types[type].lower_case;
    if (strlen(name) != length || strncasecmp(name, device_text, length) != 0) continue;
    *out_type = (weft_device_type)type;
    *out_index = 0;
    if (!device_text[length]) return WEFT_OK;
    return parse_index(device_text, device_text + length + 1, out_index);
  }
  error_format("device is '%s', expected %s", device_text, types[0].lower_case);
  for (int type = 1; type < COUNT_OF(types); type++) {
    error_format("%s%s%s", weft_error_message(), type + 1 < COUNT_OF(types) ? ", " : " or ",
                 types[type].lower_case);
  }
  return WEFT_TYPE_ERROR;
}

static weft_status list_devices(int type, const weft_device_info **out_devices, int *out_count) {
  *out_count = 0;
  TRY(check_type(type));
  const backend *b = types[type].backend;
  if (!b) return error_set(WEFT_NOT_SUPPORTED_ERROR, "this build of weftnn leaves it out");
  return b->list(b, out_devices, out_count);
}

weft_status weft_device_count(int type, int *out_count) {
  API_REQUIRE(out_count);
  const weft_device_info *devices = NULL;
  return list_devices(type, &devices, out_count);
}

weft_status weft_device_describe(int type, int index, const weft_device_info **out_info) {
  API_REQUIRE(out_info);
  TRY(check_type(type));
  const weft_device_info *devices = NULL;
  int count = 0;
  const char *name = types[type].lower_case;
  TRY(error_context(list_devices(type, &devices, &count), "device %s is unavailable", name));
  if (index < 0 || index >= count) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "there is no device %s:%d; the last is %s:%d", name,
                     index, name, count - 1);
  }
  const backend *b = types[type].backend;
  if (b->check) TRY(error_context(b->check(b, index), "device %s:%d is unavailable", name, index));
  *out_info = &devices[index];
  return WEFT_OK;
}

weft_status devices_open(const weft_model_options *options, device **out_device) {
  *out_device = NULL;
  if (!options->device) return WEFT_OK;
  weft_device_type type = WEFT_DEVICE_CPU;
  int index = 0;
  const weft_device_info *info = NULL;
  TRY(weft_device_parse(options->device, &type, &index));
  TRY(weft_device_describe((int)type, index, &info));
  const backend *b = types[type].backend;
  if (!b->open) return WEFT_OK;
  return error_context(b->open(b, index, options, out_device), "device %s", options->device);
}

void devices_close(device *opened) {
  if (opened && opened->ops->close) opened->ops->close(opened);
}

void devices_choose(bool low_power, weft_device_type *out_type, int *out_index) {
  /* The GPU back ends have been verified only on NVIDIA's hardware, where cuda is the best of them.
   * Such a card is not the frugal choice. */
  int count = 0;
  const weft_device_info *info;
  *out_type = WEFT_DEVICE_CUDA;
  if (!low_power) (void)weft_device_count(WEFT_DEVICE_CUDA, &count);
  for (*out_index = 0; *out_index < count; ++*out_index) {
    if (weft_device_describe(WEFT_DEVICE_CUDA, *out_index, &info) == WEFT_OK) return;
  }
  *out_type = WEFT_DEVICE_CPU;
  *out_index = 0;
}
