#include "backends/cpu/product/constant_product.h"

#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/product/gemm.h"
#include "base/stop.h"

enum { BLOCK_ROWS = 96 };

weft_status cpu_multiply_constants(const device *cpu, const tensor *a, const tensor *b,
                                   float *out) {
  const int64_t rows = a->shape[0], depth = b->shape[0], columns = b->shape[1];
  const weight_layout w = weight_layout_of(cpu_kernels_of(cpu), depth, columns, 0);
  const tensor matrix = weights_matrix(b->data, depth, columns, columns, 1);
  /* The panels, a bias of zeros, and an aligned copy of a block's rows. */
  const int64_t floats = weights_size(&w) + w.padded_columns + min_i64(rows, BLOCK_ROWS) * depth;
  float *packed = memory_alloc_zeroed((size_t)floats, sizeof(float));
  TRY_ALLOC(packed);
  float *bias = packed + weights_size(&w), *copy = bias + w.padded_columns;
  for (int64_t part = 0; part < weights_part_count(&w, &matrix) && !stop_requested(); part++) {
    weights_pack_part(&w, &matrix, NULL, part, packed);
  }
  const float *starts[BLOCK_ROWS];
  for (int64_t row = 0; row < rows && !stop_requested(); row += BLOCK_ROWS) {
    const int64_t count = min_i64(BLOCK_ROWS, rows - row);
    memcpy(copy, (const char *)a->data + type_bytes(WEFT_FLOAT32, row * depth),
           type_bytes(WEFT_FLOAT32, count * depth));
    for (int64_t i = 0; i < count; i++) starts[i] = copy + i * depth;
    gemm_run_block(&(gemm_block){&w, packed, bias, 0, w.panels, starts, count, 1,
                                 out + row * columns, columns});
  }
  memory_free(packed);
  return stop_check();
}
