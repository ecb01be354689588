/* The interface of a back end: a device that claims the nodes it can run. */
#ifndef WEFT_BACKENDS_DEVICE_H
#define WEFT_BACKENDS_DEVICE_H

#include "backends/lowering.h"
#include "graph/target.h"

/* A device's own memory. Work goes through a queue in order, and may be put off until `download`
 * or `finish`. One thread uses a queue at a time. Once the device is lost, every call that can fail
 * gives WEFT_INVALID_STATE_ERROR. */
typedef struct {
  weft_status (*allocate)(device *d, size_t bytes, void **out_block);
  void (*free)(device *d, void *block);
  weft_status (*create_queue)(device *d, device_queue **out_queue);
  void (*destroy_queue)(device_queue *queue);
  /* These two are done with the host's memory when they return. `threads` may be NULL. */
  weft_status (*upload)(device_queue *queue, device_address to, const void *from, size_t bytes,
                        const team *threads);
  weft_status (*download)(device_queue *queue, void *to, device_address from, size_t bytes,
                          const team *threads);
  weft_status (*copy)(device_queue *queue, device_address to, device_address from, size_t bytes);
  weft_status (*finish)(device_queue *queue);
  bool (*is_lost)(const device *d);
} device_memory_ops;

/* A value in device memory starts at a multiple of this, and owns the bytes up to the next. */
enum { DEVICE_ALIGNMENT = 256 };

typedef struct {
  /* Adds the steps that compute `n`'s outputs and gives true, or gives false having added none. */
  bool (*lower)(lowering *l, const node *n);
  /* Optional. */
  void (*close)(device *d);
  /* NULL if its steps work in the host's memory. Otherwise their operands are whole values. */
  const device_memory_ops *memory;
  /* Optional: the nodes that it takes even where the CPU could fuse them into a later step. */
  bool (*insists_on)(const node *n);
  /* Optional: once all nodes are lowered, joins its own steps where they run better together. */
  void (*schedule)(lowering *l);
  /* What the graph is optimised for. The CPU gets the nodes that `lower` declines, and has tuned
   * kernels only for channels-last images and float32 arithmetic. A device that merely takes a few
   * nodes from a graph that is in the CPU's form leaves this NULL. */
  const graph_target *target;
} device_ops;

/* A back end's own struct begins with this. */
struct device {
  const device_ops *ops;
  const char *type; /* such as "cpu" */
};

/* `d` may be NULL. */
static inline const device_memory_ops *device_memory(const device *d) {
  return d ? d->ops->memory : NULL;
}

#endif
