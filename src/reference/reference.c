#include "reference/reference.h"

#include <string.h>

#include "base/stop.h"
#include "reference/family.h"

static evaluator_family *const families[] = {
    elementwise_evaluator, movement_evaluator,      conversion_evaluator, dimensions_evaluator,
    indexing_evaluator,    reduction_evaluator,     product_evaluator,    convolution_evaluator,
    pooling_evaluator,     normalization_evaluator, recurrent_evaluator,  resampling_evaluator,
    sampling_evaluator,    selection_evaluator,     fourier_evaluator,    hash_evaluator,
    elimination_evaluator, warping_evaluator,       random_evaluator,     classical_evaluator,
    string_evaluator,      split_evaluator,         ngram_evaluator,      decoder_evaluator,
};

static evaluator *find_evaluator(op_id op) {
  for (int i = 0; i < COUNT_OF(families); i++) {
    evaluator *found = families[i](op);
    if (found) return found;
  }
  return NULL;
}

bool reference_supports(op_id op) {
  return find_evaluator(op) != NULL;
}

void *reference_scratch(reference_call *call, int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes)) bytes = SIZE_MAX;
  return memory_reserve(call->scratch, bytes) ? memset(*call->scratch, 0, bytes) : NULL;
}

static bool outputs_are_empty(const reference_call *call) {
  for (int i = 0; i < call->output_count; i++) {
    if (tensor_count(&call->outputs[i]) > 0) return false;
  }
  return true;
}

weft_status reference_run(reference_call *call) {
  const op_def *def = op_get(call->op);
  evaluator *evaluate = find_evaluator(call->op);
  if (!evaluate) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "%s has no reference evaluator", def->name);
  }
  if (!(def->flags & OP_DEFINES_DIMS) && outputs_are_empty(call)) return WEFT_OK;
  TRY(evaluate(call));
  return stop_check();
}
