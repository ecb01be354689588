/* Execution providers, which name weftnn's devices. The first that is appended runs the model. */
#include <pthread.h>
#include <stdio.h>

#include "options.h"

enum { MOST_PROVIDERS = 8 };

/* `absent` is ONNX Runtime's code for a provider that it lacks, which depends on the entry. */
static OrtStatus *append(OrtSessionOptions *options, const char *name,
                         const OrtKeyValuePairs *pairs, OrtErrorCode absent) {
  weft_setting *settings = pairs_as_settings(pairs);
  if (!settings) return no_memory();
  weft_provider provider;
  const weft_status status = weft_provider_choose(name, settings, pairs->count, &provider);
  free(settings);
  if (status == WEFT_NOT_FOUND_ERROR) return fail(absent, "%s", weft_error_message());
  if (!status && !*options->provider.device) options->provider = provider;
  return engine_status(status);
}

static OrtStatus *append_device(OrtSessionOptions *options, const char *name, int device_id,
                                bool own_stream) {
  OrtKeyValuePairs pairs = {0};
  OrtStatus *status = device_id ? pairs_set_number(&pairs, "device_id", device_id) : NULL;
  if (!status && own_stream) status = pairs_set(&pairs, "user_compute_stream", "1");
  if (!status) status = append(options, name, &pairs, ORT_FAIL);
  pairs_clear(&pairs);
  return status;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider(OrtSessionOptions *options, const char *name,
                                                     const char *const *keys,
                                                     const char *const *values, size_t count) {
  REQUIRE(options, name);
  OrtKeyValuePairs pairs = {0};
  OrtStatus *status = pairs_set_each(&pairs, keys, values, count);
  if (!status) status = append(options, name, &pairs, ORT_INVALID_ARGUMENT);
  pairs_clear(&pairs);
  return status;
}

/* The number is a device's, or for the CPU's providers a hint to use an arena. */
#define EXPORTED_PROVIDER(name, device_id)                                               \
  OrtStatus *OrtSessionOptionsAppendExecutionProvider_##name(OrtSessionOptions *options, \
                                                             int number) {               \
    (void)number;                                                                        \
    REQUIRE(options);                                                                    \
    return append_device(options, #name, device_id, false);                              \
  }

EXPORTED_PROVIDER(CPU, 0)
EXPORTED_PROVIDER(Dnnl, 0)
EXPORTED_PROVIDER(CUDA, number)
EXPORTED_PROVIDER(ROCM, number)
EXPORTED_PROVIDER(MIGraphX, number)
EXPORTED_PROVIDER(Tensorrt, number)

OrtStatus *ort_SessionOptionsAppendExecutionProvider_CUDA(OrtSessionOptions *options,
                                                          const OrtCUDAProviderOptions *cuda) {
  REQUIRE(options, cuda);
  return append_device(options, "CUDA", cuda->device_id, cuda->has_user_compute_stream);
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_ROCM(OrtSessionOptions *options,
                                                          const OrtROCMProviderOptions *rocm) {
  REQUIRE(options, rocm);
  return append_device(options, "ROCM", rocm->device_id, rocm->has_user_compute_stream);
}

/* ---- Options as text ---- */

struct OrtCUDAProviderOptionsV2 {
  OrtKeyValuePairs pairs;
};

OrtStatus *ort_CreateCUDAProviderOptions(OrtCUDAProviderOptionsV2 **out) {
  REQUIRE(out);
  *out = calloc(1, sizeof **out);
  return *out ? NULL : no_memory();
}

void ort_ReleaseCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda) {
  if (cuda) pairs_clear(&cuda->pairs);
  free(cuda);
}

OrtStatus *ort_UpdateCUDAProviderOptions(OrtCUDAProviderOptionsV2 *cuda, const char *const *keys,
                                         const char *const *values, size_t count) {
  REQUIRE(cuda);
  TRY(pairs_set_each(&cuda->pairs, keys, values, count));
  /* It is here that programs find out whether there is a GPU. */
  return append(&(OrtSessionOptions)SESSION_OPTIONS_INIT, "CUDA", &cuda->pairs, ORT_FAIL);
}

OrtStatus *ort_GetCUDAProviderOptionsAsString(const OrtCUDAProviderOptionsV2 *cuda,
                                              OrtAllocator *allocator, char **out) {
  REQUIRE(cuda, allocator, out);
  const OrtKeyValuePairs *pairs = &cuda->pairs;
  size_t size = 1, end = 0;
  for (size_t i = 0; i < pairs->count; i++)
    size += strlen(pairs->keys[i]) + strlen(pairs->values[i]) + 2;
  void *block;
  TRY(ort_AllocatorAlloc(allocator, size, &block));
  *out = block;
  **out = '\0';
  for (size_t i = 0; i < pairs->count; i++) {
    end += (size_t)snprintf(*out + end, size - end, "%s%s=%s", i ? ";" : "", pairs->keys[i],
                            pairs->values[i]);
  }
  return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_CUDA_V2(OrtSessionOptions *options,
                                                             const OrtCUDAProviderOptionsV2 *cuda) {
  REQUIRE(options, cuda);
  return append(options, "CUDA", &cuda->pairs, ORT_FAIL);
}

/* oneDNN's options are all hints. */
struct OrtDnnlProviderOptions {
  char unused;
};

OrtStatus *ort_CreateDnnlProviderOptions(OrtDnnlProviderOptions **out) {
  static OrtDnnlProviderOptions dnnl;
  REQUIRE(out);
  *out = &dnnl;
  return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_Dnnl(OrtSessionOptions *options,
                                                          const OrtDnnlProviderOptions *dnnl) {
  REQUIRE(options, dnnl);
  return append_device(options, "Dnnl", 0, false);
}

/* ---- What this machine has: one device for each provider ---- */

struct OrtHardwareDevice {
  OrtHardwareDeviceType type;
  const char *vendor;
  uint32_t vendor_id;
};

struct OrtEpDevice {
  const char *provider;
  OrtHardwareDevice hardware;
};

static struct {
  OrtEpDevice devices[MOST_PROVIDERS];
  const OrtEpDevice *list[MOST_PROVIDERS];
  const char *names[MOST_PROVIDERS];
  size_t count;
} machine;

static void list_devices(void) {
  const char *name;
  for (size_t i = 0; i < MOST_PROVIDERS && (name = weft_provider_name(i)); machine.count = ++i) {
    OrtHardwareDevice hardware = {OrtHardwareDeviceType_CPU, ""};
    if (!strcmp(name, "CUDAExecutionProvider"))
      hardware = (OrtHardwareDevice){OrtHardwareDeviceType_GPU, "NVIDIA", VENDOR_NVIDIA};
    if (!strcmp(name, "ROCMExecutionProvider"))
      hardware = (OrtHardwareDevice){OrtHardwareDeviceType_GPU, "AMD", VENDOR_AMD};
    machine.devices[i] = (OrtEpDevice){name, hardware};
    machine.list[i] = &machine.devices[i];
    machine.names[i] = name;
  }
}

static void survey_machine(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, list_devices);
}

weft_provider provider_of(const OrtSessionOptions *options) {
  if (*options->provider.device) return options->provider;
  weft_provider provider;
  if (options->policy == OrtExecutionProviderDevicePolicy_PREFER_GPU ||
      options->policy == OrtExecutionProviderDevicePolicy_MAX_PERFORMANCE) {
    survey_machine();
    for (size_t i = 0; i < machine.count; i++) {
      if (machine.devices[i].hardware.type == OrtHardwareDeviceType_GPU &&
          !weft_provider_choose(machine.names[i], NULL, 0, &provider)) {
        return provider;
      }
    }
  }
  return (weft_provider){"cpu"};
}

/* The list lives as long as the process, so releasing it does nothing. */
OrtStatus *ort_GetAvailableProviders(char ***out_names, int *out_count) {
  REQUIRE(out_names, out_count);
  survey_machine();
  *out_names = (char **)machine.names;
  *out_count = (int)machine.count;
  return NULL;
}

OrtStatus *ort_GetEpDevices(const OrtEnv *env, const OrtEpDevice *const **out_devices,
                            size_t *out_count) {
  REQUIRE(env, out_devices, out_count);
  survey_machine();
  *out_devices = machine.list;
  *out_count = machine.count;
  return NULL;
}

OrtStatus *ort_SessionOptionsAppendExecutionProvider_V2(OrtSessionOptions *options, OrtEnv *env,
                                                        const OrtEpDevice *const *devices,
                                                        size_t device_count,
                                                        const char *const *keys,
                                                        const char *const *values, size_t count) {
  REQUIRE(options, env);
  REQUIRE_EACH(devices, device_count);
  if (!device_count) return fail(ORT_INVALID_ARGUMENT, "the list of devices is empty");
  for (size_t i = 1; i < device_count; i++)
    if (devices[i] != devices[0])
      return fail(ORT_INVALID_ARGUMENT, "the devices' providers differ");
  return ort_SessionOptionsAppendExecutionProvider(options, devices[0]->provider, keys, values,
                                                   count);
}

static const OrtKeyValuePairs no_pairs;

/* Defines an entry that reads a device, and has no status for NULL. */
#define DEVICE_GETTER(name, object_type, result_type, expression) \
  result_type ort_##name(const object_type *self) {               \
    return self ? (expression) : 0;                               \
  }

DEVICE_GETTER(EpDevice_EpName, OrtEpDevice, const char *, self->provider)
DEVICE_GETTER(EpDevice_EpVendor, OrtEpDevice, const char *, "weftnn")
DEVICE_GETTER(EpDevice_EpMetadata, OrtEpDevice, const OrtKeyValuePairs *, &no_pairs)
DEVICE_GETTER(EpDevice_EpOptions, OrtEpDevice, const OrtKeyValuePairs *, &no_pairs)
DEVICE_GETTER(EpDevice_Device, OrtEpDevice, const OrtHardwareDevice *, &self->hardware)
DEVICE_GETTER(HardwareDevice_Type, OrtHardwareDevice, OrtHardwareDeviceType, self->type)
DEVICE_GETTER(HardwareDevice_Vendor, OrtHardwareDevice, const char *, self->vendor)
DEVICE_GETTER(HardwareDevice_VendorId, OrtHardwareDevice, uint32_t, self->vendor_id)
DEVICE_GETTER(HardwareDevice_Metadata, OrtHardwareDevice, const OrtKeyValuePairs *, &no_pairs)

const OrtMemoryInfo *ort_EpDevice_MemoryInfo(const OrtEpDevice *device,
                                             OrtDeviceMemoryType access) {
  return device && access == OrtDeviceMemoryType_DEFAULT ? &host_memory : NULL;
}
