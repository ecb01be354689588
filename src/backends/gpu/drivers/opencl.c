/* OpenCL 1.2, and the accelerators among its devices that take only prebuilt programs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/gpu/drivers/fpga.h"
#include "backends/gpu/drivers/opencl_api.h"
#include "base/integer.h"
#include "base/library.h"

enum { MAX_PLATFORMS = 16, MAX_SHARED_BYTES = 47 << 10 };

typedef struct {
  void *device, *context, *queue;
  const char *options;
  void *prebuilt; /* an FPGA's program */
} opencl_device;

static opencl_api cl;

static weft_status check(int result, const char *call) {
  if (result == 0) return WEFT_OK;
  bool full = result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY ||
              result == CL_INVALID_BUFFER_SIZE;
  bool lost = result == CL_DEVICE_NOT_AVAILABLE || result == CL_INVALID_COMMAND_QUEUE ||
              result == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  return error_set(full   ? WEFT_OUT_OF_MEMORY_ERROR
                   : lost ? WEFT_INVALID_STATE_ERROR
                          : WEFT_OPERATION_ERROR,
                   "%s failed with error %d%s", call, result,
                   full                            ? " (out of memory)"
                   : result == CL_OUT_OF_RESOURCES ? " (out of resources)"
                                                   : "");
}

/* Any of the numeric properties, on a little-endian host. */
static int64_t device_number(void *id, unsigned property) {
  int64_t x = 0;
  (void)cl.device_info(id, property, sizeof x, &x, NULL);
  return x;
}

static bool is_usable(void *id, bool fpga) {
  char version[GPU_TEXT_SIZE] = "";
  (void)cl.device_info(id, CL_DEVICE_VERSION, sizeof version, version, NULL);
  return fpga ||
         (strcmp(version, "OpenCL 1.2") >= 0 && device_number(id, CL_DEVICE_COMPILER_AVAILABLE));
}

static void add_devices(gpu_list *list, opencl_device *natives, void *platform, uint64_t type,
                        bool fpga) {
  void *devices[MAX_GPUS];
  unsigned count = 0;
  if (cl.devices(platform, type, MAX_GPUS, devices, &count) != 0) return;
  for (unsigned i = 0; i < count && i < MAX_GPUS && list->count < MAX_GPUS; i++) {
    if (!is_usable(devices[i], fpga)) continue;
    gpu *g = &list->gpus[list->count];
    natives[list->count].device = devices[i];
    g->native = &natives[list->count++];
    g->accelerator = type != CL_DEVICE_TYPE_CPU;
    (void)cl.device_info(devices[i], CL_DEVICE_NAME, sizeof g->name, g->name, NULL);
  }
}

static weft_status load_api(void) {
#define OPENCL_SYMBOL(result, field, name, ...) {#name, offsetof(opencl_api, field)},
  static const library_symbol symbols[] = {OPENCL_FUNCTIONS(OPENCL_SYMBOL){NULL}};
  static const char *const names[] = {"libOpenCL.so.1", NULL};
  void *library = NULL;
  if (cl.finish) return WEFT_OK;
  TRY(library_open(&(library_search){"WEFT_OPENCL_LIBRARY", names}, &library));
  return library_bind(library, symbols, &cl);
}

/* A CPU may stand in for an FPGA, as the vendors' emulators do. */
static bool emulates_fpga(void) {
  const char *setting = getenv("WEFT_FPGA_EMULATE");
  return setting && *setting && strcmp(setting, "0") != 0;
}

/* Hardware comes first. */
static weft_status search(const gpu_driver *self, gpu_list *list) {
  static opencl_device natives[2][MAX_GPUS];
  static const uint64_t types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                   CL_DEVICE_TYPE_CPU};
  bool fpga = self == &fpga_driver;
  void *platforms[MAX_PLATFORMS];
  unsigned count = 0;
  TRY(load_api());
  if (cl.platforms(MAX_PLATFORMS, platforms, &count) != 0 || count == 0) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "no OpenCL platform is installed");
  }
  for (int t = 0; t < COUNT_OF(types); t++) {
    if (fpga && types[t] == CL_DEVICE_TYPE_GPU) continue;
    if (fpga && types[t] == CL_DEVICE_TYPE_CPU && !emulates_fpga()) continue;
    for (unsigned i = 0; i < count && i < MAX_PLATFORMS; i++) {
      add_devices(list, natives[fpga], platforms[i], types[t], fpga);
    }
  }
  if (list->count > 0) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "no OpenCL platform has %s",
                   fpga ? "an accelerator device" : "a device of version 1.2 with a compiler");
}

static weft_status create_queue(opencl_device *d) {
  int result = 0;
  if (!d->context) d->context = cl.create_context(NULL, 1, &d->device, NULL, NULL, &result);
  TRY(check(result, "clCreateContext"));
  if (!d->queue) d->queue = cl.create_queue(d->context, d->device, 0, &result);
  return check(result, "clCreateCommandQueue");
}

static weft_status connect_device(gpu *g) {
  opencl_device *d = g->native;
  bool exact =
      device_number(d->device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  d->options = exact ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  (void)cl.device_info(d->device, CL_DRIVER_VERSION, sizeof g->compiler, g->compiler, NULL);
  g->target = (gpu_target){
      &dialect_opencl,
      .max_threads = (int)min_i64(device_number(d->device, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1024),
      .max_buffers = KERNEL_MAX_INPUTS + 1,
      .shared_bytes =
          (int)min_i64(device_number(d->device, CL_DEVICE_LOCAL_MEM_SIZE), MAX_SHARED_BYTES),
      .units = (int)max_i64(device_number(d->device, CL_DEVICE_MAX_COMPUTE_UNITS), 1),
      .max_bytes = device_number(d->device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .has_int64 = true,
      .specialize = g->accelerator};
  return create_queue(d);
}

/* Releases the program if it cannot be built. */
static weft_status build_program(const opencl_device *d, void *program) {
  int result = cl.build(program, 1, &d->device, d->options, NULL, NULL);
  if (result == 0) return WEFT_OK;
  size_t size = 0;
  (void)cl.build_info(program, d->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = memory_alloc_zeroed(1, size + 1);
  if (log) (void)cl.build_info(program, d->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  error_format("the compiler failed with error %d: %s", result, log ? log : "");
  memory_free(log);
  (void)cl.release_program(program);
  return WEFT_OPERATION_ERROR;
}

static weft_status load_program(const opencl_device *d, const void *binary, size_t size,
                                void **out_program) {
  int result = 0;
  void *program = cl.from_binary(d->context, 1, &d->device, &size, &binary, NULL, &result);
  TRY(check(result, "clCreateProgramWithBinary"));
  TRY(build_program(d, program));
  *out_program = program;
  return WEFT_OK;
}

/* The kernel keeps the program alive. */
static weft_status take_kernel(void *program, const char *name, void **out_function) {
  int result = 0;
  *out_function = cl.create_kernel(program, name, &result);
  (void)cl.release_program(program);
  return check(result, "clCreateKernel");
}

static weft_status load(gpu *g, const text *binary, const char *name, void **out_function) {
  void *program = NULL;
  TRY(load_program(g->native, binary->bytes, binary->length, &program));
  return take_kernel(program, name, out_function);
}

static weft_status build(gpu *g, const char *source, const char *name, void **out_function,
                         text *out_binary) {
  const opencl_device *d = g->native;
  int result = 0;
  void *program = cl.from_source(d->context, 1, &source, NULL, &result);
  TRY(check(result, "clCreateProgramWithSource"));
  TRY(build_program(d, program));
  size_t size = 0;
  (void)cl.program_info(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  char *bytes = memory_alloc(size);
  if (bytes && cl.program_info(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL) == 0) {
    text_append(out_binary, bytes, size);
  }
  memory_free(bytes);
  return take_kernel(program, name, out_function);
}

static weft_status connect_fpga(gpu *g) {
  opencl_device *d = g->native;
  const char *path = getenv("WEFT_FPGA_BINARY");
  if (!path || !*path) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "WEFT_FPGA_BINARY is not set; it names the program that the vendor's compiler "
                     "has built from the output of `weftnn kernels`");
  }
  g->target = FPGA_TARGET;
  mapped_file file = {0};
  TRY(create_queue(d));
  TRY(mapped_file_open(path, &file));
  weft_status status = load_program(d, file.data, file.size, &d->prebuilt);
  mapped_file_close(&file);
  return error_context(status, "'%s' is no program for '%s'", path, g->name);
}

static weft_status find_prebuilt(gpu *g, const char *source, const char *name, void **out_function,
                                 text *out_binary) {
  (void)source;
  (void)out_binary;
  int result = 0;
  *out_function = cl.create_kernel(((const opencl_device *)g->native)->prebuilt, name, &result);
  if (result != CL_INVALID_KERNEL_NAME) return check(result, "clCreateKernel");
  return error_set(
      WEFT_NOT_SUPPORTED_ERROR,
      "WEFT_FPGA_BINARY lacks it; was that built for this model and these dimensions?");
}

/* A kernel's arguments belong to the kernel, so two threads cannot launch at once. */
static weft_status enter(gpu *g) {
  mutex_lock(&g->context_lock);
  return WEFT_OK;
}

static void leave(gpu *g) {
  mutex_unlock(&g->context_lock);
}

static void *queue_of(const gpu *g, const void *stream) {
  (void)stream;
  return ((const opencl_device *)g->native)->queue;
}

static weft_status allocate(gpu *g, size_t bytes, void **out_block) {
  int result = 0;
  *out_block = cl.create_buffer(((const opencl_device *)g->native)->context, CL_MEM_READ_WRITE,
                                bytes, NULL, &result);
  return check(result, "clCreateBuffer");
}

static void free_block(gpu *g, void *block) {
  (void)g;
  (void)cl.release_buffer(block);
}

static weft_status write_block(gpu *g, void *stream, device_address to, const void *from,
                               size_t bytes) {
  return check(cl.write(queue_of(g, stream), to.block, true, to.offset, bytes, from, 0, NULL, NULL),
               "clEnqueueWriteBuffer");
}

static weft_status read_block(gpu *g, void *stream, void *to, device_address from, size_t bytes) {
  return check(
      cl.read(queue_of(g, stream), from.block, true, from.offset, bytes, to, 0, NULL, NULL),
      "clEnqueueReadBuffer");
}

static weft_status copy(gpu *g, void *stream, device_address to, device_address from,
                        size_t bytes) {
  return check(cl.copy(queue_of(g, stream), from.block, to.block, from.offset, to.offset, bytes, 0,
                       NULL, NULL),
               "clEnqueueCopyBuffer");
}

static weft_status launch(gpu *g, void *stream, const gpu_launch *l, const gpu_buffer *buffers,
                          const int32_t *parameters) {
  unsigned argument = 0;
  int result = 0;
  for (int i = 0; i < l->buffer_count && result == 0; i++) {
    uint64_t offset = buffers[i].address.offset;
    result = cl.set_argument(l->function, argument++, sizeof(void *), &buffers[i].address.block);
    if (result == 0) result = cl.set_argument(l->function, argument++, sizeof offset, &offset);
  }
  for (int i = 0; i < l->parameter_count && result == 0; i++) {
    result = cl.set_argument(l->function, argument++, sizeof *parameters, &parameters[i]);
  }
  TRY(check(result, "clSetKernelArg"));
  size_t local = (size_t)l->threads;
  size_t global = local * (size_t)l->groups;
  return check(cl.launch(queue_of(g, stream), l->function, 1, NULL, &global, &local, 0, NULL, NULL),
               "clEnqueueNDRangeKernel");
}

static weft_status finish(gpu *g, void *stream) {
  return check(cl.finish(queue_of(g, stream)), "clFinish");
}

#define SHARED_FUNCTIONS                                                                     \
  .backend = {gpu_list_devices, gpu_open}, .search = search, .enter = enter, .leave = leave, \
  .allocate = allocate, .free = free_block, .write = write_block, .read = read_block,        \
  .copy = copy, .launch = launch, .finish = finish

static gpu_list opencl_devices, fpga_devices;

const gpu_driver opencl_driver = {SHARED_FUNCTIONS,        .type = "opencl",
                                  .list = &opencl_devices, .connect = connect_device,
                                  .build = build,          .load = load};

const gpu_driver fpga_driver = {SHARED_FUNCTIONS, .type = "fpga", .list = &fpga_devices,
                                .connect = connect_fpga, .build = find_prebuilt};
