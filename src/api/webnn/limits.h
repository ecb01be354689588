/* WebNN's limits on what a caller may pass, which are narrower than the graph's. */
#ifndef WEFT_API_WEBNN_LIMITS_H
#define WEFT_API_WEBNN_LIMITS_H

#include "api/arguments.h"
#include "graph/ops/movement.h"
#include "weftnn/webnn.h"

/* The specification's "valid dimension". */
enum { MAX_DIMENSION = INT32_MAX };

/* The type under which WebNN shows a value: it has no bool. */
static inline data_type shown_type(data_type type) {
  return type == WEFT_BOOL ? WEFT_UINT8 : type;
}

weft_status limits_check_type(const char *name, data_type type, type_set allowed);

/* The specification's "check dimensions". If `dims` is not NULL, sizes may be its expressions. */
weft_status limits_check_shape(const dim_table *dims, weft_ints shape);

/* The same for an input, constant or tensor, with its type. */
weft_status limits_check_descriptor(const dim_table *dims, data_type type, weft_ints shape);

/* The bytes of a static descriptor that has passed. */
size_t limits_byte_length(data_type type, weft_ints shape);

weft_status limits_check_buffer(const void *data, size_t bytes, size_t expected);

/* Whether a caller's integer is the token of one of the table's expressions. */
bool limits_is_token(const dim_table *dims, int64_t size);

#endif
