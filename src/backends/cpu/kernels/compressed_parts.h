/* What the files behind compressed_kernels share. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PARTS_H
#define WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PARTS_H

#include "backends/cpu/kernels/compressed_panel.h"
#include "backends/cpu/kernels/simd_bytes.h"
#include "backends/cpu/kernels/simd_halves.h"
#include "base/processor.h"

enum { BYTE_ROWS = REGISTERS == 32 ? 6 : 4 };

void ISA_NAME(round_long_groups)(const compressed_panel *panel, const float *row, int64_t depth,
                                 void *groups, bool dot);
compressed_function ISA_NAME(multiply_long_groups), ISA_NAME(dot_long_groups);

/* Some neighbouring vectors of a panel's columns. */
typedef struct {
  int first, vectors;
} panel_part;

INLINE void prefetch_header(const compressed_panel *panel, const char *block) {
  prefetch_weights(block, WIDTH * sizeof(float), panel->stream_end);
  if (!panel->shared_zeros)
    prefetch_weights(block + WIDTH * sizeof(float), WIDTH, panel->stream_end);
}

INLINE void prefetch_levels(const compressed_panel *panel, const char *row, panel_part part) {
  prefetch_weights(row + part.first * sizeof(vfloat), part.vectors * (int)sizeof(vfloat),
                   panel->stream_end);
}

INLINE int64_t header_bytes(const compressed_panel *panel) {
  return WIDTH * block_header_bytes(panel->shared_zeros);
}

INLINE vfloat load_zero_points(const compressed_panel *panel, const char *block, int vector) {
  const uint8_t *zeros =
      panel->shared_zeros ? panel->shared_zeros : (const uint8_t *)block + WIDTH * sizeof(float);
  return __builtin_convertvector(v_load_bytes(zeros + vector * LANES), vfloat);
}

#define EACH_SUM(r, v) \
  UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < part.vectors; v++)

#endif
