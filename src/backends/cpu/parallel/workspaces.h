/* Ranges of items whose tasks need much scratch memory. Where there are fewer tasks than threads,
 * only the tasks get any. */
#ifndef WEFT_BACKENDS_CPU_PARALLEL_WORKSPACES_H
#define WEFT_BACKENDS_CPU_PARALLEL_WORKSPACES_H

#include "backends/cpu/common/cpu.h"

typedef struct {
  int64_t items, tasks;
  int64_t longest; /* the most items in one call */
  uint64_t offset,
      bytes; /* where the first workspace is in the call's scratch, and each one's size */
} workspaces;

/* For `bind`, with an item costing about `cycles`. Adds to the call's scratch. */
workspaces workspaces_reserve(step_call *call, int64_t items, double cycles, uint64_t bytes);

typedef void workspace_function(void *context, int64_t begin, int64_t end, void *workspace);

/* A single task runs outside the pool, so `function` may then use the call's threads itself.
 * Fails after a stop, which leaves some ranges out. */
weft_status workspaces_run(const step_call *call, const workspaces *w, workspace_function *function,
                           void *context);

#endif
