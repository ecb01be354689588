#include "base/seed.h"

#include <stdatomic.h>

#include "base/map.h"
#include "base/os/os.h"

static _Atomic uint64_t chosen, calls;
static atomic_bool is_chosen;

void seed_set(int64_t seed) {
  chosen = (uint64_t)seed;
  is_chosen = true;
}

uint64_t seed_for(int place) {
  const bool repeats = is_chosen;
  const uint64_t parts[] = {repeats ? chosen : os_calendar_nanoseconds(),
                            repeats ? (uint64_t)place : calls++,
                            repeats ? 0 : (uint64_t)os_process_id()};
  return hash_bytes(parts, sizeof parts);
}
