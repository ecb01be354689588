/* The n-gram hashes that NGramHashMapping and its form for packed requests share. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_MICROSOFT_TOKENS_H
#define WEFT_FORMATS_ONNX_OPERATORS_MICROSOFT_TOKENS_H

#include "formats/onnx/operators/compose.h"

/* [batch, length, heads] for `tokens` [batch, length]. `segments` is NULL or has that shape too.
 * past_ids is the input `past_index`, and head_offsets and eos_token_id follow it. `out_history`
 * gets the past tokens and then the new ones. If `places` lists some tokens, by their place in the
 * whole batch, the result is [1, places, heads]. */
value *microsoft_hash_grams(onnx_node *n, value *tokens, value *segments, value *places,
                            int past_index, value **out_history);

#endif
