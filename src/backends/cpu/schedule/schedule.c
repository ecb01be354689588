#include "backends/cpu/schedule/schedule.h"
#include "backends/cpu/schedule/bands.h"
#include "backends/cpu/schedule/concat_parts.h"
#include "backends/cpu/schedule/rings.h"

void cpu_schedule(lowering *l) {
  step_links links = {l};
  if (step_links_find(&links)) {
    /* A ring can be a stage of bands, and either can write into a concatenation. */
    rings_join(&links);
    concat_parts_place(&links);
    bands_join(&links);
  }
  step_links_finish(&links);
}
