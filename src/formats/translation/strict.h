/* What WebNN can express only at length. A file that must be within WebNN gets the long form, and
 * any other keeps the extension, which weftnn runs faster. */
#ifndef WEFT_FORMATS_TRANSLATION_STRICT_H
#define WEFT_FORMATS_TRANSLATION_STRICT_H

#include "formats/target.h"
#include "formats/translation/rules.h"

/* So many nodes may the long forms add to a graph, counting those that fold away. */
enum { MAX_ADDED_NODES = 100000 };

#define FIXING_HELPS "--dim NAME=N fixes a dynamic dimension"

/* Makes a copy with the long forms and with no control flow, or gives NULL if `source` has nothing
 * of the kind. It fails on control flow that must stay. `fold` computes constants, such as a
 * loop's condition. The copy points into `source`, and warnings go to `target`. */
weft_status graph_flatten(const graph *source, fold_function *fold, const model_target *target,
                          graph **out_flat);

/* The rule that gives a node's long form, or NULL if its operator has none or it needs none. */
fold_function *strict_rule(const node *n);

static inline bool is_control_flow(const node *n) {
  return n->op == OP_IF || n->op == OP_LOOP || n->op == OP_DEFERRED;
}

/* Why that rule cannot be used, or why an extension has none, as a clause; else NULL. */
const char *strict_obstacle(graph *g, const node *n);

/* ---- The long forms by file, with the tests of whether a node needs one ---- */

fold_function translate_top_k, translate_scatter;
fold_function translate_linear_attention, translate_slide_cache;
fold_function translate_regions;

fold_function translate_masked_fill;
bool fills_mask(const node *n);

fold_function translate_steps;
bool needs_steps(const node *n);

fold_function translate_nibbles, translate_quantize, translate_dequantize;
bool moves_nibbles(const node *n);
bool has_nonpositive_scale(const node *n);
bool is_other_dequantize(const node *n);

#endif
