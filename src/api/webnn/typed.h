/* What the generated typed functions are made of: each hands over the addresses of its parameters,
 * which become the generic call's arguments. */
#ifndef WEFT_API_WEBNN_TYPED_H
#define WEFT_API_WEBNN_TYPED_H

#include "weftnn/operators.h"

/* `offsets` locates each of the operator's options, in the signature's order, in `options`. That
 * struct may be NULL, or from another header than the one in which it has `full_size` bytes. */
weft_results typed_apply(weft_builder *b, weft_operator op, const void *const *positional,
                         const void *options, size_t full_size, const size_t *offsets);

#define APPLY(op, offsets, ...)                                                               \
  typed_apply(builder, WEFT_OP_##op, (const void *[]){__VA_ARGS__}, options, sizeof *options, \
              offsets)

#endif
