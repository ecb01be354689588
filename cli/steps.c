#include "steps.h"

#include <string.h>

#include "phrases.h"
#include "report.h"

static bool is_on_cpu(const weft_step_info *step) {
  return strcmp(step->device, "cpu") == 0;
}

step_counts steps_count(const weft_model *model) {
  step_counts counts = {weft_model_step_count(model)};
  for (size_t i = 0; i < counts.all; i++) {
    counts.on_cpu += is_on_cpu(weft_model_step(model, i));
    counts.on_reference += weft_model_step(model, i)->reference;
  }
  return counts;
}

const char *step_place(const weft_step_info *step) {
  return step->reference ? "reference" : step->device;
}

void steps_print_split(const weft_model *model) {
  step_counts counts = steps_count(model);
  print("%zu step%s: ", counts.all, plural(counts.all));
  for (size_t i = 0; i < counts.all; i++) {
    const weft_step_info *step = weft_model_step(model, i);
    if (is_on_cpu(step)) continue;
    print("%zu on %s, ", counts.all - counts.on_cpu, step->device);
    break;
  }
  print("%zu on the CPU", counts.on_cpu);
  if (counts.on_reference) print(", %zu of them on the reference evaluator", counts.on_reference);
  print("\n");
}
