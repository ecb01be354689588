/* Reading the weights that ONNX Runtime packs into bytes, a few bits each. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_MICROSOFT_BLOCKS_H
#define WEFT_FORMATS_ONNX_OPERATORS_MICROSOFT_BLOCKS_H

#include "formats/onnx/operators/compose.h"

/* The numbers of `bits` bits in the bytes along the last axis, the low ones first. Stored nibbles
 * are used in place, as uint4; others become uint8. */
value *unpack_levels(graph *g, value *bytes, int64_t bits);

/* Zero points of the type of `numbers`, for `scale`. Absent ones lie in the middle of the range. */
value *unpack_zero_points(graph *g, value *packed, int64_t bits, const value *numbers,
                          const value *scale);

/* An attribute that is 2, 4 or 8. */
int64_t onnx_level_bits(onnx_node *n, const char *name, int64_t if_absent);

#endif
