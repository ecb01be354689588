#include "backends/cpu/product/int8/limits.h"

#include <string.h>

#include "backends/cpu/kernels/int8_guard.h"
#include "base/memory.h"

enum { LANE_BUDGET = 256, LONGEST_RUN = 16 };

/* A sum has its top bit set after adding this only if it is over the budget. */
enum { TO_TOP_BIT = 0x8000 - LANE_BUDGET - 1 };

/* The length of the runs is chosen from so many rows. */
enum { SAMPLED_ROWS = 4, SAMPLED_UNITS = 64 };

/* About the instructions for one vector of columns. */
enum { SINGLE_UNIT_COST = 3, RUN_UNIT_COST = 2, RUN_COST = 2, MOVE_COST = 16 };

/* The two lanes of each of RUN_MULTIPLE units. */
typedef uint16_t lanes __attribute__((vector_size(RUN_MULTIPLE * UNIT_BYTES)));
typedef uint64_t words __attribute__((vector_size(sizeof(lanes))));

static inline lanes load_lanes(const uint8_t *from) {
  lanes x;
  memcpy(&x, from, sizeof x);
  return x;
}

static inline lanes pair_sums(lanes x) {
  return (x & UINT8_MAX) + (x >> 8);
}

/* Whether either lane is over the budget, summed over the units. */
static inline bool run_is_over(lanes sums) {
  uint64_t total = ((words)sums)[0] + ((words)sums)[1];
  total += total >> 32;
  return (total + TO_TOP_BIT * 0x10001u) & 0x80008000u;
}

static int64_t choose_run(const uint8_t *const *a, int64_t rows, const int64_t *places,
                          int64_t units) {
  if (rows < INT8_TILE_ROWS) return 0;
  const int64_t sampled = min_i64(units, SAMPLED_UNITS);
  int64_t best = 0, least = SAMPLED_ROWS * sampled * SINGLE_UNIT_COST;
  for (int64_t run = RUN_MULTIPLE; run <= LONGEST_RUN; run *= 2) {
    int64_t cost = SAMPLED_ROWS * sampled * RUN_UNIT_COST;
    for (int64_t i = 0; i < SAMPLED_ROWS; i++) {
      const uint8_t *row = a[rows * (i + 1) / (SAMPLED_ROWS + 1)];
      for (int64_t first = units - sampled; first < units; first += run) {
        lanes sums = {0};
        for (int64_t unit = first; unit < min_i64(first + run, units); unit += RUN_MULTIPLE) {
          sums += pair_sums(load_lanes(row + places[unit]));
        }
        cost += RUN_COST + (run_is_over(sums) ? MOVE_COST : 0);
      }
    }
    if (cost >= least) break;
    best = run;
    least = cost;
  }
  return best;
}

/* Lists the units that do not fit their run, from `moved` on, and gives the list's new end. */
static moved_unit *move_units(uint8_t *copy, int64_t row, int64_t first, int64_t end, bool in_run,
                              moved_unit *moved) {
  int low = 0, high = 0;
  for (int64_t unit = first; unit < end; unit++) {
    uint8_t *x = copy + unit * UNIT_BYTES;
    if (low + x[0] + x[1] > LANE_BUDGET || high + x[2] + x[3] > LANE_BUDGET) {
      *moved++ = (moved_unit){(uint16_t)row, (uint16_t)unit, {x[0], x[1], x[2], x[3]}};
      memset(x, 0, UNIT_BYTES);
    } else if (in_run) {
      low += x[0] + x[1];
      high += x[2] + x[3];
    }
  }
  return moved;
}

/* It looks at `span` units at a time, which are one run or else each their own. */
static inline moved_unit *copy_row(const uint8_t *from, const int64_t *places, int64_t units,
                                   int64_t span, bool in_run, uint8_t *copy, int64_t row,
                                   moved_unit *moved) {
  for (int64_t first = 0; first < units; first += span) {
    const int64_t end = min_i64(first + span, units);
    lanes seen = {0};
    for (int64_t unit = first; unit < end; unit += RUN_MULTIPLE) {
      const lanes x = load_lanes(from + places[unit]);
      memcpy(copy + unit * UNIT_BYTES, &x, sizeof x);
      seen = in_run ? seen + pair_sums(x) : seen | (pair_sums(x) + TO_TOP_BIT);
    }
    const bool is_over =
        in_run ? run_is_over(seen) : (((words)seen)[0] | ((words)seen)[1]) & 0x8000800080008000u;
    if (is_over) moved = move_units(copy, row, first, end, in_run, moved);
  }
  return moved;
}

static size_t header_bytes(int64_t rows) {
  return (size_t)round_up((int64_t)sizeof(limited_rows) + (rows + 1) * (int64_t)sizeof(int32_t),
                          CACHE_LINE);
}

size_t limited_rows_bytes(int64_t rows, int64_t units) {
  return memory_bytes(header_bytes(rows) +
                      (uint64_t)(rows * units) * (UNIT_BYTES + sizeof(moved_unit)));
}

void limit_rows(const uint8_t **a, int64_t rows, const int64_t *places, int64_t units,
                limited_rows *out_rows) {
  const int64_t run = out_rows->run = choose_run(a, rows, places, units);
  uint8_t *copy = (uint8_t *)out_rows + header_bytes(rows);
  moved_unit *moved = out_rows->moved = (moved_unit *)(copy + rows * units * UNIT_BYTES);
  out_rows->starts[0] = 0;
  for (int64_t row = 0; row < rows; row++, copy += units * UNIT_BYTES) {
    moved = run ? copy_row(a[row], places, units, run, true, copy, row, moved)
                : copy_row(a[row], places, units, LONGEST_RUN, false, copy, row, moved);
    out_rows->starts[row + 1] = (int32_t)(moved - out_rows->moved);
    a[row] = copy;
  }
}
