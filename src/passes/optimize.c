/* Which lists of rules run together, and in what order. */
#include "passes/loops.h"
#include "passes/narrow.h"
#include "passes/passes.h"
#include "passes/quantization.h"
#include "passes/sparse_outputs.h"

enum { MAX_ROUNDS = 4 };

#define REWRITE(g, ...) rewrite_graph(g, (const rule *const[]){__VA_ARGS__, NULL})

/* Composites are found in the model's own types and layout, where their parts are together. */
static void recognize_composites(graph *g, const rule *check_rules) {
  /* Patterns count uses, so equal nodes are merged before any is looked for. */
  REWRITE(g, check_rules, simplify_rules, view_rules);
  REWRITE(g, simplify_rules, view_rules, activation_rules, normalization_rules, attention_rules,
          causal_rules);
}

weft_status passes_simplify(graph *g) {
  recognize_composites(g, proved_check_rules);
  REWRITE(g, proved_check_rules, simplify_rules, view_rules, convolution_rules, weight_rules);
  return graph_take_status(g);
}

void passes_prepare_body(graph *g) {
  recognize_composites(g, bound_check_rules);
  REWRITE(g, simplify_rules, view_rules, replacement_rules);
}

static void fit_to_target(graph *g) {
  static const rule no_rules[] = {{0}};
  const rule *image_rules = g->target->channels_last ? channels_last_rules : no_rules;
  /* Whether weights stay narrow depends on their consumers' final form. Those that do not are then
   * constants, which more can be folded into. */
  int round = 0;
  do {
    REWRITE(g, bound_check_rules, simplify_rules, view_rules, replacement_rules, convolution_rules,
            quantization_rules, global_pool_rules, image_rules, sink_rules, sink_axis_rules,
            weight_rules);
  } while (++round < MAX_ROUNDS && convert_weights(g));
}

weft_status passes_optimize(graph *g, const graph_target *target) {
  g->target = target;
  loops_simplify_carried(g);
  recognize_composites(g, bound_check_rules);
  REWRITE(g, widen_rules);
  fit_to_target(g);
  if (narrow_to_read_rows(g)) fit_to_target(g);
  scatter_sparse_outputs(g);
  /* Earlier, the rules for convolutions would fold the lowered channels back in. */
  REWRITE(g, byte_view_rules, subnormal_rules);
  g->target = NULL;
  return graph_take_status(g);
}
