/* The arithmetic of quantising: from a weight's floats to the parts of its new form. */
#ifndef WEFT_FORMATS_QUANTIZE_ROUNDING_H
#define WEFT_FORMATS_QUANTIZE_ROUNDING_H

#include "base/thread_pool.h"
#include "formats/quantize/weights.h"

/* ONNX Runtime's kernels take powers of two in this range. */
enum { LEAST_BLOCK = 16, MOST_BLOCK = 256 };

/* All of these read `w->stored.raw`. */

/* The largest magnitude; not finite if any element is not. */
float weight_largest(const weight *w);
/* The smallest magnitude but 0. */
float weight_smallest(const weight *w);
bool weight_is_whole(const weight *w);
bool weight_fits_float16(const weight *w);

/* Adds the squares of a matrix's elements to the sum for their depth. */
void weight_add_squares(const weight *w, double *sums);

/* Fills the zeroed parts of `w`, whose elements are finite. In blocks of 4 bits, errors count as
 * much as `importance` says of their depth; it has whole blocks. */
void weight_round(const weight *w, const float *importance, const team *threads);

#endif
