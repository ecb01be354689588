#include "passes/passes.h"
#include "passes/rewrite.h"

#define REWRITE(g, ...) rewrite_graph(g, (const rule *const[]){__VA_ARGS__, NULL})

weft_status passes_optimize(graph *g) {
  /* Patterns count uses, so equal nodes are merged before any is looked for. */
  REWRITE(g, simplify_rules, view_rules);
  /* Composites are found in the model's own types and layout, where their parts are together. */
  REWRITE(g, simplify_rules, view_rules, activation_rules, normalization_rules, attention_rules);
  REWRITE(g, widen_rules);
  REWRITE(g, simplify_rules, view_rules, lower_rules, convolution_rules, sink_rules, weight_rules);
  return graph_take_status(g);
}
