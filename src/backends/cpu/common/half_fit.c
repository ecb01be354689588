#include "backends/cpu/common/half_fit.h"

#include "backends/cpu/common/cpu.h"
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

half_format half_format_of(const lowering *l, const constant_rows *rows) {
  static const half_format formats[] = {HALF_BFLOAT16, HALF_FLOAT16, NO_HALF};
  const int64_t part[] = {rows->offset, rows->count, rows->length, rows->stride};
  const uint64_t question = hash_bytes(part, sizeof part);
  int at = weight_log_recall(l->log, rows->constant, question, COUNT_OF(formats));
  if (at >= 0) return formats[at];
  for (at = 0; formats[at] != NO_HALF; at++) {
    if (all_fit(cpu_kernels_of(l->device), rows, formats[at])) break;
  }
  weight_log_note(l->log, rows->constant, question, at);
  return formats[at];
}
