#include "backends/cpu/kernels/int8_guard.h"

#include "backends/cpu/kernels/simd_bytes.h"

#if defined(HAS_BYTE_PRODUCTS)

enum { RUN_BUDGET = UINT16_MAX / UINT8_MAX };

/* About the instructions for one vector and one row. The first repair costs a pass over the sums.
 */
enum { WIDENED_UNIT_COST = 3, RUN_UNIT_COST = 2, RUN_COST = 2, REPAIR_COST = 4, PASS_COST = 6 };

/* A walk down one vector of a panel's columns. It only counts, unless it has a guard to fill. */
typedef struct {
  char *weights;
  int64_t units, row_bytes, run;
  int64_t repairs; /* so far, in the whole panel */
  int8_guard *guard;
} walk;

INLINE vshort sum_of_magnitudes(vshort pairs) {
#if defined(X86)
  return v_byte_products((vbyte)X86(abs_epi8)((native)pairs), (vbyte){0} + 1);
#else
  return (vshort)wasm_u16x8_extadd_pairwise_u8x16(wasm_i8x16_abs((v128_t)pairs));
#endif
}

INLINE vshort signed_sums(vshort pairs) {
  return v_byte_products((vbyte){0} + 1, (vbyte)pairs);
}

/* Moves the bits of `mask` into a repair of `unit`, if there are any, and gives what is left. */
INLINE vshort move_to_repair(walk *w, int64_t unit, vshort pairs, vshort mask) {
  if (!v_any((vint)mask != 0)) return pairs;
  if (w->guard) {
    char *start = (char *)w->guard;
    v_store(start + w->guard->repairs_at + w->repairs * VECTOR_BYTES, (vfloat)(pairs & mask));
    ((uint32_t *)(start + w->guard->units_at))[w->repairs] = (uint32_t)unit;
  }
  w->repairs++;
  return pairs & ~mask;
}

/* Gives the 16-bit sums that the run from unit `first` must start from. */
INLINE vshort walk_run(walk *w, int64_t first, int64_t end) {
  vshort magnitudes = {0}, total = {0};
  for (int64_t unit = first; unit < end; unit++) {
    char *place = w->weights + unit * w->row_bytes;
    vshort pairs = (vshort)v_load(place);
    vshort saturates = (vushort)(signed_sums(pairs) + 2 * SMALL_WEIGHT) > 4 * SMALL_WEIGHT;
    pairs = move_to_repair(w, unit, pairs, saturates & UINT8_MAX);
    vshort added = sum_of_magnitudes(pairs);
    vshort overflows = magnitudes + added > RUN_BUDGET;
    pairs = move_to_repair(w, unit, pairs, overflows);
    magnitudes += added & ~overflows;
    total += signed_sums(pairs);
    if (w->guard) v_store(place, (vfloat)pairs);
  }
  /* The least sum, which has every negative weight at full input, becomes INT16_MIN. */
  return (vshort)((vushort)(magnitudes - total) / 2 * UINT8_MAX + 0x8000);
}

static void walk_vector(walk *w, int64_t offset) {
  const int64_t length = w->run ? w->run : 1;
  char *cancelling = w->guard && w->run ? (char *)(w->guard + 1) + offset : NULL;
  vuint cancel = {0};
  for (int64_t first = 0, row = 1; first < w->units; first += length, row++) {
    vshort starts = walk_run(w, first, first + length < w->units ? first + length : w->units);
    if (!cancelling) continue;
    v_store(cancelling + row * w->row_bytes, (vfloat)starts);
    cancel -= v_sum_pairs(starts);
  }
  if (cancelling) v_store(cancelling, (vfloat)cancel);
}

/* The header for runs of length `run`, and their cost. With a `guard`, which must have that very
 * header, the panel is changed too. */
static int8_guard walk_panel(char *panel, int64_t units, int vectors, int64_t run,
                             int8_guard *guard, int64_t *out_cost) {
  int8_guard header = {run};
  walk w = {panel, units, (int64_t)vectors * VECTOR_BYTES, run, 0, guard};
  for (int64_t v = 0; v < vectors; v++, w.weights += VECTOR_BYTES) {
    int64_t before = w.repairs;
    walk_vector(&w, v * VECTOR_BYTES);
    header.repairs[v] = w.repairs - before;
  }
  int64_t runs = run ? (units + run - 1) / run : 0;
  header.repairs_at = (int64_t)sizeof header + (run ? 1 + runs : 0) * w.row_bytes;
  header.units_at = header.repairs_at + w.repairs * VECTOR_BYTES;
  header.bytes = header.units_at + w.repairs * (int64_t)sizeof(uint32_t);
  *out_cost = vectors * (units * (run ? RUN_UNIT_COST : WIDENED_UNIT_COST) + runs * RUN_COST) +
              w.repairs * REPAIR_COST + (w.repairs ? vectors * PASS_COST : 0);
  return header;
}

static void add(char *panel, int64_t units, int vectors, bool takes_runs, int64_t room) {
  static const int64_t lengths[] = {4, 8, 12, 16, 32};
  int64_t least, cost;
  int8_guard best = walk_panel(panel, units, vectors, 0, NULL, &least);
  for (size_t i = 0; takes_runs && i < sizeof lengths / sizeof *lengths; i++) {
    int8_guard header = walk_panel(panel, units, vectors, lengths[i], NULL, &cost);
    if (cost > least || header.bytes > room) break;
    best = header;
    least = cost;
  }
  int8_guard *guard = (int8_guard *)(panel + units * vectors * VECTOR_BYTES);
  *guard = best;
  walk_panel(panel, units, vectors, best.run, guard, &cost);
}

const struct int8_guard_kernels ISA_NAME(int8_guard_kernels) = {add};
#else
const struct int8_guard_kernels ISA_NAME(int8_guard_kernels) = {NULL};
#endif
