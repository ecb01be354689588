/* The parts of the shared GPU back end, as they see each other. */
#ifndef WEFT_BACKENDS_GPU_GPU_H
#define WEFT_BACKENDS_GPU_GPU_H

#include "backends/gpu/driver.h"
#include "backends/gpu/generator/generator.h"

/* One model's use of a GPU. */
typedef struct {
  device device;
  gpu *gpu;
  gpu_target target;
  bool allow_tf32;
  /* Below either, a fused kernel beats the library's product and a second pass over its result. */
  double least_library_work; /* in multiply-adds */
  int least_library_depth;
} gpu_device;

/* A kernel that some step may run. It stays with its GPU, for later models to share. */
struct gpu_program {
  void *_Atomic function; /* NULL until it is built */
  bool wanted;
  char name[KERNEL_NAME_SIZE];
  char code[];
};

/* The GPU's program with this code, or NULL if memory ran out. */
gpu_program *program_intern(gpu *g, const kernel_variant *variant);

/* Has the next program_build include it. */
weft_status program_want(gpu *g, gpu_program *program);

/* Builds `program` if need be, and with it all that are wanted, side by side. */
weft_status program_build(gpu *g, gpu_program *program, const team *threads);

/* Brackets calls of the driver. gpu_leave notes whether `status` says that the device is lost, and
 * passes it on. */
weft_status gpu_enter(gpu *g);
weft_status gpu_leave(gpu *g, weft_status status);

extern const device_memory_ops gpu_memory_ops;

/* Adds a launch to those that the queue will start together. */
weft_status queue_launch(device_queue *queue, const gpu_launch *launch, const gpu_buffer *buffers,
                         const int32_t *parameters);

/* A device's `lower`. */
bool gpu_lower(lowering *l, const node *n);

#endif
