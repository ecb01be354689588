/* What surrounds an int8 product: moving between bytes, sums and floats. `flip` is 128 for int8
 * and 0 for uint8; an exclusive or with it makes either an unsigned byte, in the same order. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_BYTES_H
#define WEFT_BACKENDS_CPU_KERNELS_BYTES_H

#include "backends/cpu/kernels/combine.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/levels.h"

struct bytes_kernels {
  void (*sums_to_floats)(const row_transfer *t, const rescaling *r);
  void (*sums_to_bytes)(const row_transfer *t, const rescaling *r, affine result);
  void (*floats_to_bytes)(const row_transfer *t, affine result); /* exactly as quantizeLinear */
  void (*bytes_to_floats)(const row_transfer *t, affine source);
  /* `from` has the first operand, and `b` the second with the result's strides. */
  void (*add)(const row_transfer *t, const uint8_t *b, const byte_sum *how);
  /* Each byte becomes its entry in `table`. `to` may be `from`. */
  void (*look_up)(const row_transfer *t, const uint8_t table[BYTE_VALUES]);
  /* One row of int32: the sums of flipped bytes down up to 2^23 rows, in whole vectors. */
  void (*column_sums)(const row_transfer *t, uint8_t flip);
  /* Flipped bytes, as they are or in 16 bits. `count` is a multiple of BYTE_RUN. */
  void (*flip)(uint8_t *x, int64_t count, uint8_t flip);
  void (*widen)(uint16_t *to, const uint8_t *from, int64_t count, uint8_t flip);
  /* The least and the greatest of some flipped bytes. */
  void (*range)(const uint8_t *x, int64_t count, uint8_t flip, int *out_least, int *out_most);
  void (*maxima)(const column_combination *f, uint8_t flip);
  /* sums_to_bytes to `own` levels and then `add`, in one pass. The sums are int32, and `r` rounds
   * once. */
  void (*add_to_sums)(const row_transfer *t, const rescaling *r, affine own, const uint8_t *b,
                      const byte_sum *sum);
  /* bytes_to_floats with a scale and a zero point for each row. The planes are the floats, the
   * bytes, the scales and the zero points. */
  void (*rows_to_floats)(const raw_plane *planes, int64_t rows, int64_t columns, bool is_signed);
};

enum { BYTE_RUN = 32 };

#endif
