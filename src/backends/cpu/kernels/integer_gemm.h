/* Exact products of 8-bit matrices. The depth is cut into units of four bytes. A panel of weights
 * has, for each unit, one for each of its columns. Sums wrap at 32 bits. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INTEGER_GEMM_H
#define WEFT_BACKENDS_CPU_KERNELS_INTEGER_GEMM_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  UNIT_PAIRS, /* two int16 on each side, each of at most 9 bits */
  /* Four uint8 against four int8. The first form adds neighbours' products in 16 bits, so it is
   * exact only for weights no larger than SMALL_WEIGHT. */
  UNIT_SMALL_QUADS,
  UNIT_QUADS,
  UNIT_FORMS
} unit_form;

enum { UNIT_BYTES = 4, SMALL_WEIGHT = 64, INTEGER_MOST_VECTORS = 4, INTEGER_MOST_COLUMNS = 64 };

typedef struct {
  const uint8_t *const *a; /* where each row starts */
  int64_t rows;
  const int64_t *segments; /* where each stretch of `units` starts in a row */
  int64_t segment_count, units;
  const char *b;
  const int32_t *initial; /* one sum for each column */
  int32_t *sums;          /* rows as wide as the panel, with room for a multiple of `tile_rows` */
  /* Each unit of each tile prefetches here, and moves on by `prefetch_step` bytes. */
  uintptr_t prefetch, prefetch_step;
} integer_panel;

typedef void integer_panel_function(const integer_panel *panel);

struct integer_gemm_kernels {
  int vectors, tile_rows;                                           /* of the widest tile */
  integer_panel_function *panels[UNIT_FORMS][INTEGER_MOST_VECTORS]; /* by vectors, from 1 */
  bool (*has_form)(unit_form form);                                 /* on this CPU */
};

#endif
