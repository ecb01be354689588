#include "support/instruction_sets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/cpu.h"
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

int trial_pick(trial *t, int_list choices) {
  return (int)choices.items[random_int(&t->random, 0, choices.count - 1)];
}

int64_t trial_size(trial *t, int64_t most) {
  int64_t tile = TRIAL_PICK(t, 2, 2, 4, 8, 16, 32, 64, 96, 256, 512, 2048);
  int64_t size = tile + random_int(&t->random, -1, 1);
  return size <= most ? size : random_int(&t->random, 1, max_i64(most, 1));
}

int_list trial_permutation(trial *t, int count, dim *out_order) {
  for (int i = 0; i < count; i++) {
    int64_t other = random_int(&t->random, 0, i);
    out_order[i] = i;
    out_order[i] = out_order[other];
    out_order[other] = i;
  }
  return (int_list){count, out_order};
}

int_list trial_shape(trial *t, int rank, int64_t most_items, dim *out_shape) {
  dim order[MAX_RANK];
  trial_permutation(t, rank, order);
  for (int i = 0; i < rank; i++) {
    out_shape[order[i]] = trial_size(t, most_items >> (rank - 1 - i));
    most_items /= out_shape[order[i]];
  }
  return (int_list){rank, out_shape};
}

int_list trial_axes(trial *t, int rank, dim *out_axes) {
  trial_permutation(t, rank, out_axes);
  return (int_list){(int)random_int(&t->random, 0, rank), out_axes};
}
