/* The families of evaluators, one in each file. */
#ifndef WEFT_REFERENCE_FAMILY_H
#define WEFT_REFERENCE_FAMILY_H

#include "reference/access.h"
#include "reference/reference.h"

/* Not called if every output is empty, unless the operator is OP_DEFINES_DIMS. */
typedef weft_status evaluator(reference_call *call);

/* The evaluator of `op`, or NULL if `op` is of another family. */
typedef evaluator *evaluator_family(op_id op);

evaluator_family classical_evaluator, conversion_evaluator, convolution_evaluator,
    decoder_evaluator, dimensions_evaluator, elementwise_evaluator, indexing_evaluator,
    movement_evaluator, normalization_evaluator, pooling_evaluator, product_evaluator,
    recurrent_evaluator, reduction_evaluator, resampling_evaluator, elimination_evaluator,
    fourier_evaluator, hash_evaluator, random_evaluator, sampling_evaluator, selection_evaluator,
    string_evaluator, split_evaluator, ngram_evaluator, warping_evaluator;

/* Zeroed memory that lasts until the next request, or NULL with the error message set. */
void *reference_scratch(reference_call *call, int64_t count, size_t item_bytes);

/* An optional operand, or NULL if it is absent. */
static inline const tensor *optional_input(const reference_call *call, int index) {
  return index < call->input_count && tensor_present(&call->inputs[index]) ? &call->inputs[index]
                                                                           : NULL;
}

#endif
