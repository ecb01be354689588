/* Which step writes each value and how often it is read, while steps are being joined. */
#ifndef WEFT_BACKENDS_CPU_SCHEDULE_LINKS_H
#define WEFT_BACKENDS_CPU_SCHEDULE_LINKS_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/joining.h"

/* Set `lowering`, and zero the rest. A step is known by its place in the lowering's list, where
 * later steps come first. One that has been joined into another leaves NULL there. */
typedef struct {
  lowering *lowering;
  map by_id;
  arena memory;
} step_links;

/* False, with the failure left in the graph, if memory ran out. */
bool step_links_find(step_links *links);

/* Closes the gaps in the list, and frees the links. */
void step_links_finish(step_links *links);

/* The abilities of the step at a place. It has none if it is gone, or is another device's. */
const step_joining *step_abilities(const step_links *links, int place);

/* The place of the step whose only output is this input, whole, if nothing else reads it; or -1. */
int step_private_source(const step_links *links, const view *input);

/* The place of the step whose only output is all of `v`, or -1; and then how often `v` is read. */
int step_source(const step_links *links, const value *v, int *out_readings);

/* A step with `model`'s node and output, and zeroed `compiled` data. Its kind is a copy of
 * `kind_bytes` at `kind`, named after both steps. NULL after a failure. */
step *step_joined(step_links *links, const step *earlier, const step *model, const void *kind,
                  size_t kind_bytes, int input_count, size_t compiled_bytes);

#endif
