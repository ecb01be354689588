/* What the files behind compressed_kernels share. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PARTS_H
#define WEFT_BACKENDS_CPU_KERNELS_COMPRESSED_PARTS_H

#include "backends/cpu/kernels/compressed_panel.h"
#include "backends/cpu/kernels/simd_bytes.h"
#include "backends/cpu/kernels/simd_halves.h"
#include "backends/cpu/kernels/stream.h"
#include "base/processor.h"

enum { BYTE_ROWS = REGISTERS == 32 ? 6 : 4 };

/* A panel of compressed weights is so many vectors wide, and is fetched so far ahead. */
enum { VECTORS = REGISTERS / 8, WIDTH = VECTORS * LANES, PREFETCH_BYTES = 4096 };

/* For a kernel that is about to read these bytes of a panel, at most STREAM_RUN. */
INLINE void prefetch_weights(const char *row, int bytes, const char *stream_end) {
  if (LANES > 4 && stream_end) {
    stream_ahead(row, bytes, stream_end);
    return;
  }
  UNROLL for (int i = 0; i < bytes; i += CACHE_LINE) {
    __builtin_prefetch((const void *)((uintptr_t)row + PREFETCH_BYTES + i));
  }
}

/* Stores `sums` plus `addend`, ended as row number `row`. `addend` and `ending` may be NULL. */
void ISA_NAME(store_sums)(const vfloat *sums, const float *addend, const sum_ending *ending,
                          int64_t row, float *c, int64_t columns);

void ISA_NAME(round_long_groups)(const compressed_panel *panel, const float *row, int64_t depth,
                                 void *groups, bool dot);
compressed_function ISA_NAME(multiply_long_groups), ISA_NAME(dot_long_groups);
void ISA_NAME(multiply_halves)(const half_tile *t, stored_form form);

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

INLINE vfloat load_halves(stored_form form, const char *from) {
  return form == STORED_FLOAT16 ? v_load_float16(from) : v_load_bfloat16(from);
}

#define EACH_SUM(r, v) \
  UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < part.vectors; v++)

#endif
