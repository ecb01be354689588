/* The kinds of device that a model can run on, and which of them this machine has.
 *
 * A device is written as its type's name, in any case, with an optional index: "cuda", "CUDA:1".
 * Drivers are loaded when a device is first asked for. Asking for one that is not available is an
 * error, never a switch to the CPU. */
#ifndef WEFTNN_DEVICE_H
#define WEFTNN_DEVICE_H

#include "weftnn/model.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The values are consecutive from 0, so weft_device_type_is_valid ends a walk over them. */
typedef enum weft_device_type {
  WEFT_DEVICE_CPU = 0,
  WEFT_DEVICE_CUDA = 1,
  WEFT_DEVICE_OPENGL = 2,
  WEFT_DEVICE_OPENCL = 3,
  WEFT_DEVICE_MKLDNN = 4,
  WEFT_DEVICE_IDEEP = 5, /* the same back end as WEFT_DEVICE_MKLDNN */
  WEFT_DEVICE_HIP = 6,
  WEFT_DEVICE_FPGA = 7,
} weft_device_type;

/* Safe for any integer. */
WEFT_API bool weft_device_type_is_valid(int type);

/* The type's name, such as "cuda" or "CUDA". An invalid `type` is a WEFT_TYPE_ERROR. */
WEFT_API weft_status weft_device_type_name(int type, bool upper_case, const char **out_name);

/* Reads "type" or "type:index". A missing index is 0. It does not look for the device. */
WEFT_API weft_status weft_device_parse(const char *text, weft_device_type *out_type,
                                       int *out_index);

/* How many devices of a type there are. If there is none, this fails with
 * WEFT_NOT_SUPPORTED_ERROR, and the error message is the reason. */
WEFT_API weft_status weft_device_count(int type, int *out_count);

/* It lives as long as the process. */
typedef struct weft_device_info {
  const char *name; /* as its driver gives it, such as "NVIDIA H100 80GB HBM3" */
  bool accelerator; /* false for the CPU, and for a driver that computes on the CPU */
} weft_device_info;

/* Describes a device. An index past the count is a WEFT_NOT_SUPPORTED_ERROR, and so is a device
 * that cannot be used, such as a GPU that no installed compiler knows. */
WEFT_API weft_status weft_device_describe(int type, int index, const weft_device_info **out_info);

/* Writes, as one OpenCL source file, the kernels that a model needs on an fpga device, which cannot
 * compile them itself. No device has to be present. `options` may be NULL; its `dims` must be those
 * that the model will be loaded with. */
WEFT_API weft_status weft_device_write_fpga_kernels(const char *model_path,
                                                    const weft_model_options *options,
                                                    const char *source_path, int *out_count);

#ifdef __cplusplus
}
#endif
#endif
