/* CUDA through its driver API and NVRTC, and HIP, which mirrors them. */
#include <stdio.h>

#include "backends/gpu/driver.h"
#include "backends/gpu/drivers/cublas.h"
#include "base/integer.h"
#include "base/library.h"

typedef struct {
  cuda_api api; /* with a compiler that suits this device */
  int device;
  int capability, driver_version; /* as in 61 for sm_61, and 12040 for CUDA 12.4 */
  cuda_context context;
  char architecture[32]; /* the compiler's option; HIP's takes the current device's by itself */
} cuda_device;

typedef struct {
  cuda_stream stream;
  cublas_session *products; /* made on first need */
} cuda_queue;

typedef struct {
  library_search runtime, compiler;
  const library_symbol *runtime_symbols, *compiler_symbols;
  unsigned units_attribute;
} vendor;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CUDA_SYMBOL(field, cuda_name, ...) {#cuda_name, offsetof(cuda_api, field)},
#define HIP_SYMBOL(field, cuda_name, hip_name, ...) {#hip_name, offsetof(cuda_api, field)},

const char *const cuda_folders[] = {"nvidia/*/lib", "lib/python3*/site-packages/nvidia/*/lib",
                                    ".venv/lib/python3*/site-packages/nvidia/*/lib",
                                    "/usr/local/cuda/lib64", NULL};

static const vendor nvidia = {{"WEFT_CUDA_LIBRARY", NAMES("libcuda.so.1")},
                              {"WEFT_NVRTC_LIBRARY", NAMES("libnvrtc.so.13", "libnvrtc.so.12"),
                               cuda_folders, "libnvrtc-builtins.so.*"},
                              (const library_symbol[]){CUDA_FUNCTIONS(CUDA_SYMBOL){NULL}},
                              (const library_symbol[]){NVRTC_FUNCTIONS(CUDA_SYMBOL){NULL}},
                              CUDA_UNITS};

static const vendor amd = {
    {"WEFT_HIP_LIBRARY", NAMES("libamdhip64.so.7", "libamdhip64.so.6"), NAMES("/opt/rocm/lib")},
    {"WEFT_HIPRTC_LIBRARY", NAMES("libhiprtc.so.7", "libhiprtc.so.6"), NAMES("/opt/rocm/lib")},
    (const library_symbol[]){CUDA_FUNCTIONS(HIP_SYMBOL){NULL}},
    (const library_symbol[]){NVRTC_FUNCTIONS(HIP_SYMBOL){NULL}},
    HIP_UNITS};

static const cuda_api *api_of(const gpu *g) {
  return &((const cuda_device *)g->native)->api;
}

static cuda_stream stream_of(void *queue) {
  return ((cuda_queue *)queue)->stream;
}

static cuda_pointer pointer_to(device_address address) {
  return (uintptr_t)address.block + address.offset;
}

static weft_status check(const cuda_api *api, unsigned result, const char *call) {
  if (result == 0) return WEFT_OK;
  const char *reason = NULL;
  if (api->error_text(result, &reason) != 0 || !reason) reason = "unknown error";
  bool faulted = result >= CUDA_ILLEGAL_ADDRESS && result <= CUDA_LAUNCH_FAILED &&
                 result != CUDA_TOO_MANY_RESOURCES;
  bool lost = faulted || result == CUDA_DEINITIALIZED || result == CUDA_BAD_MEMORY ||
              result == CUDA_UNKNOWN;
  return error_set(lost                           ? WEFT_INVALID_STATE_ERROR
                   : result == CUDA_OUT_OF_MEMORY ? WEFT_OUT_OF_MEMORY_ERROR
                                                  : WEFT_OPERATION_ERROR,
                   "the driver's %s failed: %s (%u)", call, reason, result);
}

#define CALL(api, function, ...) check((api), (api)->function(__VA_ARGS__), #function)

/* The newest architecture of the compiler's whose code runs on the device, or 0. */
static int best_architecture(cuda_device *d, void *compiler) {
  enum { MOST_ARCHITECTURES = 128 };
  int known[MOST_ARCHITECTURES], count = 0, best = 0;
  const library_symbol queries[] = {NVRTC_QUERIES(CUDA_SYMBOL){NULL}};
  if (library_bind(compiler, queries, &d->api) != WEFT_OK ||
      d->api.architecture_count(&count) != 0 || count < 1 || count > MOST_ARCHITECTURES ||
      d->api.architectures(known) != 0) {
    return d->capability; /* It does not say, so compiling will tell. */
  }
  for (int i = 0; i < count; i++) {
    if (known[i] / 10 == d->capability / 10 && known[i] <= d->capability && known[i] > best)
      best = known[i];
  }
  return best;
}

/* Each major release of NVRTC drops old devices, and needs a driver of its own release or later. */
static bool nvrtc_suits(void *compiler, void *context) {
  cuda_device *d = context;
  int major = 0, minor = 0;
  const int driver_major = d->driver_version / 1000;
  if (library_bind(compiler, nvidia.compiler_symbols, &d->api) != WEFT_OK) return false;
  (void)d->api.compiler_version(&major, &minor);
  const int architecture = best_architecture(d, compiler);
  (void)snprintf(d->architecture, sizeof d->architecture, "-arch=sm_%d", architecture);
  if (architecture == 0) {
    error_format(
        "NVRTC %d.%d cannot compile for sm_%d; install one that can, such as NVRTC 12 for "
        "Maxwell, Pascal and Volta, or set WEFT_NVRTC_LIBRARY",
        major, minor, d->capability);
    return false;
  }
  if (driver_major == 0 || major <= driver_major) return true;
  error_format(
      "NVRTC %d.%d is too new for the driver, which has CUDA %d; install NVRTC %d, or set "
      "WEFT_NVRTC_LIBRARY",
      major, minor, driver_major, driver_major);
  return false;
}

static weft_status find_compiler(const vendor *v, cuda_device *d) {
  library_search search = v->compiler;
  TRY(CALL(&d->api, driver_version, &d->driver_version));
  if (v == &nvidia) {
    int major = 0, minor = 0;
    TRY(CALL(&d->api, attribute, &major, CUDA_MAJOR, d->device));
    TRY(CALL(&d->api, attribute, &minor, CUDA_MINOR, d->device));
    d->capability = 10 * major + minor;
    search.accepts = nvrtc_suits;
    search.context = d;
  }
  void *library = NULL;
  TRY(library_open(&search, &library));
  return library_bind(library, v->compiler_symbols, &d->api);
}

static weft_status search(const gpu_driver *self, gpu_list *list) {
  static cuda_device devices[2][MAX_GPUS];
  bool hip = self == &hip_driver;
  const vendor *v = hip ? &amd : &nvidia;
  cuda_api api = {0};
  void *library = NULL;
  int count = 0;
  TRY(library_open(&v->runtime, &library));
  TRY(library_bind(library, v->runtime_symbols, &api));
  TRY(CALL(&api, init, 0));
  TRY(CALL(&api, device_count, &count));
  list->count = (int)min_i64(count, MAX_GPUS);
  for (int i = 0; i < list->count; i++) {
    gpu *g = &list->gpus[i];
    cuda_device *d = &devices[hip][i];
    d->api = api;
    g->native = d;
    g->accelerator = true;
    TRY(CALL(&api, device_get, &d->device, i));
    TRY(CALL(&api, device_name, g->name, sizeof g->name, d->device));
    if (find_compiler(v, d) == WEFT_OK) continue;
    (void)snprintf(g->obstacle, sizeof g->obstacle, "%s", weft_error_message());
  }
  return WEFT_OK;
}

static weft_status connect_device(gpu *g) {
  cuda_device *d = g->native;
  bool hip = g->driver == &hip_driver;
  int major = 0;
  int minor = 0;
  g->target = (gpu_target){&dialect_cuda,
                           .max_threads = 1024,
                           .max_buffers = KERNEL_MAX_INPUTS + 1,
                           .shared_bytes = 48 << 10,
                           .max_bytes = INT64_MAX,
                           .has_int64 = true,
                           .has_product_library = !hip,
                           .specialize = true};
  TRY(CALL(&d->api, attribute, &g->target.units, (hip ? &amd : &nvidia)->units_attribute,
           d->device));
  (void)d->api.compiler_version(&major, &minor);
  (void)snprintf(g->compiler, sizeof g->compiler, "driver %d, compiler %d.%d %s", d->driver_version,
                 major, minor, d->architecture);
  return CALL(&d->api, retain_context, &d->context, d->device);
}

static weft_status enter(gpu *g) {
  return CALL(api_of(g), push_context, ((const cuda_device *)g->native)->context);
}

static void leave(gpu *g) {
  cuda_context popped = NULL;
  (void)api_of(g)->pop_context(&popped);
}

static weft_status load(gpu *g, const text *binary, const char *name, void **out_function) {
  cuda_module module = NULL;
  cuda_function function = NULL;
  TRY(enter(g));
  weft_status status = CALL(api_of(g), load_module, &module, binary->bytes);
  if (status == WEFT_OK) status = CALL(api_of(g), find_function, &function, module, name);
  leave(g);
  *out_function = function;
  return status;
}

/* Takes the binary, or if there is none, puts the compiler's log into the error. */
static weft_status compile(const cuda_device *d, cuda_program program, text *out_binary) {
  const char *options[] = {d->architecture};
  bool compiled = d->api.compile(program, *d->architecture ? 1 : 0, options) == 0;
  size_t size = 0;
  (void)(compiled ? d->api.binary_size : d->api.log_size)(program, &size);
  char *bytes = memory_alloc_zeroed(1, size + 1);
  TRY_ALLOC(bytes);
  (void)(compiled ? d->api.binary : d->api.log)(program, bytes);
  if (compiled) text_append(out_binary, bytes, size);
  if (!compiled) error_format("the compiler failed: %s", bytes);
  memory_free(bytes);
  TRY_ALLOC(!out_binary->exhausted);
  return compiled ? WEFT_OK : WEFT_OPERATION_ERROR;
}

static weft_status build(gpu *g, const char *source, const char *name, void **out_function,
                         text *out_binary) {
  const cuda_device *d = g->native;
  cuda_program program = NULL;
  unsigned result = d->api.create_program(&program, source, name, 0, NULL, NULL);
  if (result != 0)
    return error_set(WEFT_OPERATION_ERROR, "the compiler did not start (%u)", result);
  weft_status status = enter(g);
  if (status == WEFT_OK) {
    status = compile(d, program, out_binary);
    leave(g);
  }
  (void)d->api.destroy_program(&program);
  TRY(status);
  return load(g, out_binary, name, out_function);
}

static weft_status allocate(gpu *g, size_t bytes, void **out_block) {
  cuda_pointer pointer = 0;
  TRY(CALL(api_of(g), allocate, &pointer, bytes));
  *out_block = (void *)(uintptr_t)pointer;
  return WEFT_OK;
}

static void free_block(gpu *g, void *block) {
  (void)api_of(g)->free((uintptr_t)block);
}

static weft_status create_stream(gpu *g, void **out_stream) {
  cuda_queue *queue = memory_alloc_zeroed(1, sizeof *queue);
  TRY_ALLOC(queue);
  weft_status status = CALL(api_of(g), create_stream, &queue->stream, CUDA_NON_BLOCKING);
  if (status != WEFT_OK) memory_free(queue);
  *out_stream = status == WEFT_OK ? queue : NULL;
  return status;
}

static void destroy_stream(gpu *g, void *stream) {
  cuda_queue *queue = stream;
  cublas_close(queue->products);
  (void)api_of(g)->destroy_stream(queue->stream);
  memory_free(queue);
}

static weft_status write_block(gpu *g, void *stream, device_address to, const void *from,
                               size_t bytes) {
  return CALL(api_of(g), write, pointer_to(to), from, bytes, stream_of(stream));
}

static weft_status read_block(gpu *g, void *stream, void *to, device_address from, size_t bytes) {
  return CALL(api_of(g), read, to, pointer_to(from), bytes, stream_of(stream));
}

static weft_status copy(gpu *g, void *stream, device_address to, device_address from,
                        size_t bytes) {
  return CALL(api_of(g), copy, pointer_to(to), pointer_to(from), bytes, stream_of(stream));
}

static weft_status launch(gpu *g, void *stream, const gpu_launch *l, const gpu_buffer *buffers,
                          const int32_t *parameters) {
  cuda_queue *queue = stream;
  cuda_pointer pointers[KERNEL_MAX_INPUTS + 1] = {0};
  void *arguments[KERNEL_MAX_INPUTS + 1 + KERNEL_MAX_PARAMETERS];
  for (int i = 0; i < l->buffer_count; i++) {
    pointers[i] = pointer_to(buffers[i].address);
    arguments[i] = &pointers[i];
  }
  if (!l->function) return cublas_multiply(&queue->products, queue->stream, pointers, parameters);
  for (int i = 0; i < l->parameter_count; i++) {
    arguments[l->buffer_count + i] = (void *)&parameters[i];
  }
  return CALL(api_of(g), launch, l->function, (unsigned)l->groups, 1, 1, (unsigned)l->threads, 1, 1,
              0, queue->stream, arguments, NULL);
}

static weft_status finish(gpu *g, void *stream) {
  return CALL(api_of(g), finish, stream_of(stream));
}

static weft_status allocate_pinned(gpu *g, size_t bytes, void **out_memory) {
  return CALL(api_of(g), allocate_pinned, out_memory, bytes, 0);
}

static void free_pinned(gpu *g, void *memory) {
  (void)api_of(g)->free_pinned(memory);
}

static weft_status begin_recording(gpu *g, void *stream) {
  return CALL(api_of(g), begin_capture, stream_of(stream), CUDA_CAPTURE_RELAXED);
}

static weft_status end_recording(gpu *g, void *stream, void **out_recording) {
  cuda_graph captured = NULL;
  cuda_replay recording = NULL;
  TRY(CALL(api_of(g), end_capture, stream_of(stream), &captured));
  weft_status status = CALL(api_of(g), instantiate, &recording, captured, 0);
  (void)api_of(g)->destroy_graph(captured);
  *out_recording = status == WEFT_OK ? recording : NULL;
  return status;
}

static weft_status replay(gpu *g, void *stream, void *recording) {
  return CALL(api_of(g), replay, recording, stream_of(stream));
}

static void free_recording(gpu *g, void *recording) {
  (void)api_of(g)->destroy_replay(recording);
}

static bool load_product_library(gpu *g) {
  (void)g;
  return cublas_load();
}

#define DRIVER(name, devices)                                                                     \
  {                                                                                               \
    {gpu_list_devices, gpu_open, gpu_check_device}, name, devices, search, connect_device, build, \
        load, enter, leave, allocate, free_block, create_stream, destroy_stream, write_block,     \
        read_block, copy, launch, finish, allocate_pinned, free_pinned, begin_recording,          \
        end_recording, replay, free_recording, load_product_library                               \
  }

static gpu_list cuda_devices, hip_devices;
const gpu_driver cuda_driver = DRIVER("cuda", &cuda_devices);
const gpu_driver hip_driver = DRIVER("hip", &hip_devices);
