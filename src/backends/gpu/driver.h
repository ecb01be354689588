/* What a GPU API has to provide. All else is shared by the GPU back ends. */
#ifndef WEFT_BACKENDS_GPU_DRIVER_H
#define WEFT_BACKENDS_GPU_DRIVER_H

#include <stdatomic.h>

#include "backends/backend.h"
#include "backends/gpu/generator/kernel.h"
#include "base/system.h"

enum { MAX_GPUS = 16, GPU_TEXT_SIZE = 256 };

typedef struct gpu_driver gpu_driver;
typedef struct gpu_program gpu_program;

/* One device. It lives as long as the process, and all models share it. */
typedef struct {
  const gpu_driver *driver;
  char name[GPU_TEXT_SIZE];
  bool accelerator;
  void *native;                 /* the driver's own */
  char obstacle[GPU_TEXT_SIZE]; /* why it cannot be used, or ""; it keeps its index either way */

  /* Set by `connect`. */
  gpu_target target;
  char compiler[GPU_TEXT_SIZE]; /* all that a compiled kernel depends on, besides source and name */

  bool connected;
  atomic_bool lost;
  mutex context_lock; /* for the driver's use */
  mutex program_lock; /* guards these two, and is held while programs are built */
  map programs;       /* by their code */
  VECTOR(gpu_program *) wanted;
} gpu;

/* The devices of one driver, found once. */
typedef struct {
  bool searched;
  char failure[ERROR_MESSAGE_SIZE];
  int count;
  gpu gpus[MAX_GPUS];
  weft_device_info infos[MAX_GPUS];
} gpu_list;

typedef struct {
  device_address address;
  size_t bytes;
} gpu_buffer;

/* A kernel, or if `function` is NULL the library's product of the first two buffers into the third.
 * A product's parameters are its rows, columns and depth, and whether it may use TF32. */
typedef struct {
  void *function;
  int groups, threads;
  int buffer_count, parameter_count;
} gpu_launch;

/* A function that finds the device lost gives WEFT_INVALID_STATE_ERROR. */
struct gpu_driver {
  backend backend;
  const char *type;
  gpu_list *list;

  /* Loads the API, and fills in `count`, and each device's name, `accelerator` and `native`. */
  weft_status (*search)(const gpu_driver *self, gpu_list *list);
  weft_status (*connect)(gpu *g);

  /* These two may run on several threads at once. `build` also gives a binary for `load`, unless
   * the driver cannot make one. */
  weft_status (*build)(gpu *g, const char *source, const char *name, void **out_function,
                       text *out_binary);
  weft_status (*load)(gpu *g, const text *binary, const char *name, void **out_function);

  /* The rest are called between these two. */
  weft_status (*enter)(gpu *g);
  void (*leave)(gpu *g);

  weft_status (*allocate)(gpu *g, size_t bytes, void **out_block);
  void (*free)(gpu *g, void *block);
  /* Optional; without them, all work on the device is in one order and `stream` is NULL. */
  weft_status (*create_stream)(gpu *g, void **out_stream);
  void (*destroy_stream)(gpu *g, void *stream);
  /* These two wait for the copy, unless the host's memory is pinned. */
  weft_status (*write)(gpu *g, void *stream, device_address to, const void *from, size_t bytes);
  weft_status (*read)(gpu *g, void *stream, void *to, device_address from, size_t bytes);
  weft_status (*copy)(gpu *g, void *stream, device_address to, device_address from, size_t bytes);
  weft_status (*launch)(gpu *g, void *stream, const gpu_launch *launch, const gpu_buffer *buffers,
                        const int32_t *parameters);
  weft_status (*finish)(gpu *g, void *stream);

  /* Optional: host memory that the device can copy by itself. */
  weft_status (*allocate_pinned)(gpu *g, size_t bytes, void **out_memory);
  void (*free_pinned)(gpu *g, void *memory);

  /* Optional: launches between the first two are not run, but kept to be replayed as one. */
  weft_status (*begin_recording)(gpu *g, void *stream);
  weft_status (*end_recording)(gpu *g, void *stream, void **out_recording);
  weft_status (*replay)(gpu *g, void *stream, void *recording);
  void (*free_recording)(gpu *g, void *recording);

  /* If the target `has_product_library`: loads it on first use, and says whether it is there. */
  bool (*load_product_library)(gpu *g);
};

/* Every driver's `backend`. Only one that sets `obstacle` needs gpu_check_device. */
weft_status gpu_list_devices(const backend *self, const weft_device_info **out_devices,
                             int *out_count);
weft_status gpu_check_device(const backend *self, int index);
weft_status gpu_open(const backend *self, int index, const weft_model_options *options,
                     device **out_device);

extern const gpu_driver cuda_driver, hip_driver, opencl_driver, fpga_driver, opengl_driver;

#endif
