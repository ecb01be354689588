#include "backends/cpu/common/half_fit.h"

#include "base/stop.h"

enum { RESIDENT_BYTES = 4 << 20 };

static bool all_fit(const cpu_kernels *kernels, const constant_rows *rows, half_format format) {
  const char *resident = (const char *)rows->constant->data + rows->offset * sizeof(float);
  const char *first = resident;
  bool fits = true;
  for (int64_t i = 0; i < rows->count && fits; i++) {
    const char *row = first + i * rows->stride * sizeof(float);
    const char *end = row + rows->length * sizeof(float);
    fits = kernels->halves->fit(row, rows->length, format);
    if (fits && i + 1 < rows->count && end - resident < RESIDENT_BYTES) continue;
    value_evict(rows->constant, resident, (size_t)(end - resident));
    resident = end;
    fits &= !stop_requested();
  }
  return fits;
}

half_format half_format_of(const cpu_kernels *kernels, const constant_rows *rows) {
  if (all_fit(kernels, rows, HALF_BFLOAT16)) return HALF_BFLOAT16;
  return all_fit(kernels, rows, HALF_FLOAT16) ? HALF_FLOAT16 : NO_HALF;
}
