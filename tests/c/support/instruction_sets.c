#include "support/instruction_sets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/device.h"
#include "base/integer.h"

void trial_check_seeds(trial_spec spec, int seeds) {
  char name[64];
  spec.name = name;
  const char *sets = getenv("WEFT_TEST_ISAS"), *most_seeds = getenv("WEFT_TEST_SEEDS");
  if (most_seeds && *most_seeds) seeds = (int)clamp_i64(strtol(most_seeds, NULL, 10), 1, seeds);
  int checked = 0;
  for (int i = 0; (spec.device = cpu_device_at(i)); i++) {
    if (sets && !strstr(sets, cpu_kernels_of(spec.device)->isa)) continue;
    for (int seed = 1; seed <= seeds; seed++, checked++) {
      snprintf(name, sizeof name, "%s, seed %d", cpu_kernels_of(spec.device)->isa, seed);
      spec.seed = (uint64_t)seed;
      trial_check(&spec);
    }
  }
  assert_true(checked > 0);
}
