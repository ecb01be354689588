#include "formats/onnx/operators/control/repeat.h"

#include "formats/onnx/operators/control/iterate.h"

static bool is_present(const repetition *loop, int place) {
  return place >= loop->carried.count || loop->carried.items[place];
}

static value *compose_iteration(const void *context, const onnx_iteration *iteration,
                                onnx_item *out_results) {
  const repetition *loop = context;
  value *state[REPEAT_MOST_VALUES] = {0}, *captured[REPEAT_MOST_VALUES] = {0};
  for (int i = 0, next = 0; i < loop->carried.count; i++) {
    if (is_present(loop, i)) state[i] = iteration->carried.items[next++].tensor;
  }
  for (int i = 0, next = 0; i < loop->captured.count; i++) {
    if (loop->captured.items[i]) captured[i] = iteration->captured.items[next++];
  }
  loop->body(iteration->scope->graph, loop->context, iteration->index, captured, state);
  for (int i = 0; i < loop->carried.count + loop->scan_count; i++) {
    if (is_present(loop, i)) *out_results++ = (onnx_item){state[i]};
  }
  return NULL;
}

void onnx_repeat(onnx_node *n, const repetition *loop, value **out_state) {
  graph *g = n->graph;
  onnx_item carried[REPEAT_MOST_VALUES], results[REPEAT_MOST_VALUES] = {0};
  value *captured[REPEAT_MOST_VALUES];
  onnx_loop built = {n->scope,
                     loop->limit,
                     NULL,
                     {0, carried},
                     loop->scan_count,
                     .captured = {0, captured},
                     compose_iteration,
                     loop};
  for (int i = 0; i < loop->carried.count; i++) {
    if (is_present(loop, i)) carried[built.carried.count++] = (onnx_item){loop->carried.items[i]};
  }
  for (int i = 0; i < loop->captured.count; i++) {
    if (loop->captured.items[i]) captured[built.captured.count++] = loop->captured.items[i];
  }
  if (!graph_failed(g)) onnx_build_loop(&built, results);
  for (int i = 0, next = 0; i < loop->carried.count + loop->scan_count; i++) {
    out_state[i] = is_present(loop, i) ? results[next++].tensor : NULL;
    if (graph_failed(g)) out_state[i] = graph_result(g, (value_list){0}, 0);
  }
}
