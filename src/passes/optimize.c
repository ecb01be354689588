#include "passes/passes.h"

weft_status passes_optimize(graph *g) {
  graph_prune(g);
  return graph_take_status(g);
}
