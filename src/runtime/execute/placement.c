#include "runtime/execute/placement.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

size_t placement_add(placement *p, size_t bytes, int first_step, int last_step) {
  int kept = 0;
  for (int i = 0; i < p->count; i++) {
    if (p->live[i].last_step >= first_step) p->live[kept++] = p->live[i];
  }
  if (kept == PLACEMENT_WINDOW) {
    p->floor = p->live[0].end;
    memmove(p->live, p->live + 1, --kept * sizeof *p->live);
  }
  /* The lowest gap that fits: it is the likeliest to be in the cache. */
  bytes = memory_bytes(round_up((int64_t)bytes, MEMORY_ALIGNMENT));
  size_t begin = p->floor;
  int at = 0;
  while (at < kept && p->live[at].begin - begin < bytes) begin = p->live[at++].end;
  size_t end = begin + bytes < begin ? SIZE_MAX : begin + bytes;
  memmove(p->live + at + 1, p->live + at, (kept - at) * sizeof *p->live);
  p->live[at] = (placed_buffer){begin, end, last_step};
  p->count = kept + 1;
  if (end > p->size) p->size = end;
  return begin;
}
