#include "backends/cpu/device.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/product/target.h"
#include "backends/cpu/schedule/schedule.h"
#include "base/integer.h"
#include "base/processor.h"

/* Handing a task to another core takes about a third of this. */
enum { LEAST_TASK_CYCLES = 6000 };

static bool lower(lowering *l, const node *n) {
  static cpu_lower_function *const families[] = {
      cpu_lower_quantized_comparison,
      cpu_lower_quantized_attention,
      cpu_lower_product,
      cpu_lower_byte_table,
      cpu_lower_rotation,
      cpu_lower_quantized_sum,
      cpu_lower_quantized_mean,
      cpu_lower_log_softmax,
      cpu_lower_dynamic_range,
      cpu_lower_typed_chain,
      cpu_lower_elementwise,
      cpu_lower_float64_rows,
      cpu_lower_arg,
      cpu_lower_attention,
      cpu_lower_linear_attention,
      cpu_lower_experts,
      cpu_lower_recurrent,
      cpu_lower_check,
      cpu_lower_col2im,
      cpu_lower_dimensions,
      cpu_lower_elimination,
      cpu_lower_fourier,
      cpu_lower_gather,
      cpu_lower_scatter,
      cpu_lower_int8_matmul,
      cpu_lower_lookup,
      cpu_lower_movement,
      cpu_lower_normalization,
      cpu_lower_planar,
      cpu_lower_pooling,
      cpu_lower_pool_indices,
      cpu_lower_quantization,
      cpu_lower_random,
      cpu_lower_reduction,
      cpu_lower_resize,
      cpu_lower_grid_sample,
      cpu_lower_regions,
      cpu_lower_scan,
      cpu_lower_trees,
      cpu_lower_typed_matmul,
      cpu_lower_slide_cache,
      cpu_lower_top_k,
      cpu_lower_unique,
      cpu_lower_non_zero,
      cpu_lower_suppression,
  };
  if (n->outputs.count > 0 && n->outputs.items[0]->type == WEFT_STRING) {
    return cpu_lower_gather(l, n);
  }
  for (int i = 0; i < COUNT_OF(families); i++) {
    if (families[i](l, n)) return true;
  }
  return false;
}

static const device_ops ops = {lower, .schedule = cpu_schedule, .target = &cpu_target};

static cpu_device devices[] = {
    {{&ops, "cpu"}, &cpu_kernels_portable, LEAST_TASK_CYCLES},
#if defined(ONLY_KERNELS) /* kernels.h makes the first device that set, and it is the only one */
#elif defined(__x86_64__)
    {{&ops, "cpu"}, &cpu_kernels_avx2, LEAST_TASK_CYCLES},
    {{&ops, "cpu"}, &cpu_kernels_avx512, LEAST_TASK_CYCLES},
#elif defined(__aarch64__)
    {{&ops, "cpu"}, &cpu_kernels_neon, LEAST_TASK_CYCLES},
#endif
};

static int usable_count(void) {
#if defined(ONLY_KERNELS)
  const char *isa = devices[0].kernels->isa;
  if (!strcmp(isa, "avx2") && !processor_get()->avx2) return 0;
  if (!strcmp(isa, "avx512") && !processor_get()->avx512) return 0;
#elif defined(__x86_64__)
  if (!processor_get()->avx2) return 1;
  if (!processor_get()->avx512) return 2;
#endif
  return COUNT_OF(devices);
}

device *cpu_device_at(int index) {
  return index < usable_count() ? &devices[index].base : NULL;
}

weft_status cpu_device_open(device **out_device) {
  if (usable_count() == 0) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR,
                     "this build of weftnn has kernels only for %s, which this CPU lacks",
                     devices[0].kernels->isa);
  }
  const char *cap = getenv("WEFT_ISA");
  int index = COUNT_OF(devices) - 1;
  while (cap && *cap && index >= 0 && strcasecmp(cap, devices[index].kernels->isa) != 0) index--;
  if (index >= 0) {
    *out_device = &devices[min_i64(index, usable_count() - 1)].base;
    return WEFT_OK;
  }
  text names = {0};
  for (int i = 0; i < COUNT_OF(devices); i++) {
    text_format(&names, "%s%s", i ? ", " : "", devices[i].kernels->isa);
  }
  error_format("WEFT_ISA is '%s', expected one of %s", cap, text_string(&names));
  text_free(&names);
  return WEFT_TYPE_ERROR;
}
