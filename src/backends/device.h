/* The interface of a back end: a device that claims the nodes it can run. */
#ifndef WEFT_BACKENDS_DEVICE_H
#define WEFT_BACKENDS_DEVICE_H

#include "backends/lowering.h"

typedef struct {
  /* Adds the steps that compute `n`'s outputs and gives true, or gives false having added none. */
  bool (*lower)(lowering *l, const node *n);
  /* Optional. */
  void (*close)(device *d);
} device_ops;

/* A back end's own struct begins with this. */
struct device {
  const device_ops *ops;
  const char *type; /* such as "cpu" */
};

#endif
