/* What makes 16-bit sums of byte products exact, on x86 without VNNI.
 *
 * vpmaddubsw multiplies two inputs by two weights and adds them in a 16-bit lane. A run is several
 * units whose lanes are added up before they are widened. For inputs from 0 to 255, a lane takes
 * at most 65536 values if the magnitudes of its weights add up to 257 or less, and it then fits
 * int16 when it starts from the right number. Weights that would break this, or saturate a single
 * instruction, are moved out of the panel into repairs: extra units, each one vector wide.
 *
 * A guard follows its panel's weights. After the header come:
 *   - with runs, a row that cancels their starts, and then a row of starts for each run;
 *   - the repairs' weights, for one vector of columns after another;
 *   - the number of each repair's unit, as uint32. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INT8_GUARD_H
#define WEFT_BACKENDS_CPU_KERNELS_INT8_GUARD_H

#include "backends/cpu/kernels/int8_units.h"

/* Two weights no larger than this cannot saturate. */
enum { SMALL_WEIGHT = 64 };

/* A run is made of ranges of so many units, each contiguous in the input. */
enum { RUN_MULTIPLE = 4 };

typedef struct {
  int64_t run; /* in units, or 0 to widen after each */
  int64_t repairs[INT8_MOST_VECTORS];
  int64_t repairs_at, units_at, bytes; /* from the header's start */
} int8_guard;
_Static_assert(sizeof(int8_guard) % 64 == 0, "the vectors after the header must be aligned");

/* The room that a guard needs after `units` rows of `row_bytes`. Large weights may need a repair
 * for every unit, and small ones can always do without runs. */
static inline int64_t int8_guard_room(int64_t units, int64_t row_bytes, bool small_weights) {
  int64_t rows = 4 + (small_weights ? units / 3 : units + units / 8);
  return (int64_t)sizeof(int8_guard) + rows * row_bytes;
}

struct int8_guard_kernels {
  /* Changes a packed panel, and writes the fastest guard that fits `room` bytes after it. */
  void (*add)(char *panel, int64_t units, int vectors, bool takes_runs, int64_t room);
};

#endif
