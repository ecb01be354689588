/* Extensions for the layers of text decoders that plainer operators would run slowly. */
#ifndef WEFT_GRAPH_OPS_DECODER_H
#define WEFT_GRAPH_OPS_DECODER_H

#include "graph/ops/indexing.h"

/* linearAttention(query [B, T, Q * D], key [B, T, G * D], value [B, T, H * E], state [B, H, D, E],
 * decay, rate) gives a result [B, T, max(Q, H) * E] and the last state. At each of the T times:
 *
 *   state = exp(decay) * state
 *   state = state + key x (rate * (value - key . state)), or with no `rate`, state + key x value
 *   result = scale * query . state
 *
 * G divides H, and one of Q and H divides the other. Neighbouring heads of the larger number share
 * one of the smaller. `decay` is [B, T, H] or [B, T, H * D], and `rate` is [B, T, H] or [B, T, 1].
 * Both are optional. */
enum { LINEAR_QUERY, LINEAR_KEY, LINEAR_VALUE, LINEAR_STATE, LINEAR_DECAY, LINEAR_RATE };

typedef struct {
  double scale;
  bool gives_states; /* as a third result, [B, T, H, D, E]: the state after each time */
} linear_attention_options;

/* expertMatmul(input [T, 1 or C, K], choices [T, C], weights [E, N, K], bias [E, N], scale,
 * zeroPoint) is [T, C, N]: a token's row times the matrix of each expert that it chose, plus that
 * expert's bias. A choice is clamped to [0, E - 1]. The weights may be 16-bit floats whatever the
 * input's type.
 *
 * With a `scale` [E, N, blocks] the weights are unsigned levels, in equal blocks along K, and
 * `zeroPoint` has their type and the scale's shape or that of one element. */
enum { EXPERT_INPUT, EXPERT_CHOICES, EXPERT_WEIGHTS, EXPERT_BIAS, EXPERT_SCALE, EXPERT_ZERO_POINT };

typedef struct {
  dim accuracy_level; /* as in dequantize_options */
} expert_options;

/* slideCache(cache [B, H, P, D], rows [B, H, M, D], starts [B], drops [B]) is writeCache for a
 * window. Each batch has a run of rows: the cache up to its start, then `rows`, and zeros where
 * neither reaches. The first result is `length` of those, after the batch's item of `drops`. The
 * second is the first `staged` of them. Starts and drops are clamped to [0, P] and [0, P + M]. */
enum { CACHE_DROPS = CACHE_STARTS + 1 };

typedef struct {
  dim length, staged; /* may be symbolic; `length` is at least P */
} slide_cache_options;

#endif
