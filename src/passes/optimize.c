#include "passes/passes.h"
#include "passes/rewrite.h"

#define REWRITE(g, ...) rewrite_graph(g, (const rule *const[]){__VA_ARGS__, NULL})

/* Composites are found in the model's own types and layout, where their parts are together. */
static void recognize_composites(graph *g) {
  /* Patterns count uses, so equal nodes are merged before any is looked for. */
  REWRITE(g, simplify_rules, view_rules);
  REWRITE(g, simplify_rules, view_rules, activation_rules, normalization_rules, attention_rules);
}

weft_status passes_simplify(graph *g) {
  recognize_composites(g);
  REWRITE(g, simplify_rules, view_rules, convolution_rules, weight_rules);
  return graph_take_status(g);
}

weft_status passes_optimize(graph *g) {
  recognize_composites(g);
  REWRITE(g, widen_rules);
  REWRITE(g, simplify_rules, view_rules, lower_rules, convolution_rules, layout_rules, sink_rules,
          sink_axis_rules, conversion_rules, weight_rules);
  return graph_take_status(g);
}
