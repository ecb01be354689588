/* The parts of attention that the standard operators and ONNX Runtime's share. */
#ifndef WEFT_FORMATS_ONNX_OPERATORS_ATTENTION_H
#define WEFT_FORMATS_ONNX_OPERATORS_ATTENTION_H

#include "formats/onnx/operators/compose.h"

/* OP_ATTENTION's operands and options. */
typedef struct {
  value *query, *key, *value; /* [batch, heads, length, depth] */
  value *bias, *keep, *sink;  /* may be NULL */
  attention_options options;
} attention;

/* The scores as they are worked out, each [batch, heads, query length, key length]. */
typedef enum { SCORES_RAW, SCORES_CAPPED, SCORES_MASKED, SCORES_WEIGHTS, SCORES_COUNT } score_stage;

/* [batch, length, heads * depth] to [batch, heads, length, depth], and back. */
value *split_heads(graph *g, value *x, dim heads);
value *join_heads(graph *g, value *x);

/* Keys or values with each head repeated for the query heads that share it. */
value *repeat_heads(graph *g, value *x, dim heads);

/* The node's attribute "scale"; absent or 0, it is 1 / sqrt(depth). If only a run can tell that,
 * `*query` is scaled instead, and this gives 1. */
double onnx_query_scale(onnx_node *n, value **query, dim depth);
/* Sets that scale, and the score of a hidden key. */
void attention_read_scale(onnx_node *n, attention *a);

/* Puts past keys and values before the new ones: these, or the inputs `first` and `first` + 1 if
 * they are present. */
void attention_prepend(graph *g, attention *a, value *keys, value *values);
void attention_read_past(onnx_node *n, attention *a, int first);

/* Also masks out the scores where the bool `keep` is false. */
void attention_restrict(graph *g, attention *a, value *keep);

/* Whether each key's place is below its batch's item of `lengths`, as [batch, 1, 1, keys]. */
value *keys_below(graph *g, const attention *a, value *lengths);

/* The result, [batch, heads, length, depth]. `out_scores` is NULL, or gets SCORES_COUNT values. */
value *attention_apply(graph *g, const attention *a, value **out_scores);

/* Sets the outputs of a node with the attributes of com.microsoft's Attention, from the queries,
 * keys and values side by side. The indices are those of its optional inputs. */
void microsoft_attend(onnx_node *n, value *packed, int mask_index, int past_index, int bias_index);
/* The heads of a node with num_heads and kv_num_heads, from its first three inputs or, if it has
 * only the first, from side by side in that. */
attention microsoft_read_groups(onnx_node *n);

/* Rotates pairs among the first elements of each head of `x` [batch, heads, length, depth].
 * `cosines` and `sines` broadcast to [batch, length, pairs]. */
value *rotate_pairs(graph *g, value *x, value *cosines, value *sines, bool interleaved);

/* Sets the output of a node with RotaryEmbedding's attributes, whose input 0 is `x`. `positions`
 * selects rows of the tables, or is NULL if they have been selected already. */
void onnx_set_rotated(onnx_node *n, value *x, value *cosines, value *sines, value *positions,
                      dim default_heads);

#endif
