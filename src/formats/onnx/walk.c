#include "formats/onnx/walk.h"

#include "formats/onnx/control.h"
#include "formats/onnx/deferred.h"

enum { MAX_NESTED_NODES = 1 << 19 };

static onnx_frame *push_frame(onnx_walk *walk, const onnx_scope *outer, const graph_proto *body) {
  onnx_frame *frame = &walk->frames[walk->frame_count++];
  *frame = (onnx_frame){{outer->graph, outer->model, outer, .progress = outer->progress}, body};
  return frame;
}

void onnx_walk_begin(onnx_walk *walk, const onnx_scope *outer, const graph_proto *body,
                     const onnx_form *forms) {
  walk->frame_count = 0;
  walk->forms = forms;
  walk->blocked = false;
  push_frame(walk, outer, body);
}

onnx_frame *onnx_walk_enter(onnx_walk *walk, const graph_proto *branch) {
  return push_frame(walk, &walk->frames[walk->frame_count - 1].scope, branch);
}

static onnx_item output_of(const onnx_frame *frame, int index) {
  return onnx_lookup(&frame->scope, frame->body->outputs[index].name);
}

static void leave_branch(onnx_walk *walk) {
  onnx_frame *branch = &walk->frames[--walk->frame_count], *outer = branch - 1;
  name_list outputs = outer->body->nodes[outer->next++]->outputs;
  for (int i = 0; i < outputs.count; i++)
    onnx_bind(&outer->scope, outputs.items[i], output_of(branch, i));
  onnx_scope_free(&branch->scope);
}

static weft_status count_nested_work(const onnx_frame *frame) {
  if (frame->body == frame->scope.model->graph) return WEFT_OK;
  if (frame->scope.progress->nested_nodes++ < MAX_NESTED_NODES) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "nested graphs expand past the limit of %d nodes",
                   MAX_NESTED_NODES);
}

static weft_status import_rest(onnx_walk *walk, onnx_item *out_results) {
  graph *g = walk->frames[0].scope.graph;
  for (;;) {
    onnx_frame *frame = &walk->frames[walk->frame_count - 1];
    TRY(graph_take_status(g));
    TRY(count_nested_work(frame));
    if (frame->next == frame->body->node_count) {
      if (walk->frame_count == 1) break;
      leave_branch(walk);
      continue;
    }
    onnx_node n = {.scope = &frame->scope, .proto = frame->body->nodes[frame->next]};
    onnx_node_import(&n);
    weft_status status = graph_take_status(g);
    if (status != WEFT_OK) {
      bool deferrable = onnx_can_defer(&n);
      walk->blocked = deferrable && !walk->forms;
      return deferrable && walk->forms ? onnx_defer_rest(walk, &n, out_results) : status;
    }
    if (n.inlined) {
      onnx_bind_initializers(&onnx_walk_enter(walk, n.inlined)->scope, n.inlined);
    } else {
      frame->next++;
    }
  }
  for (int i = 0; i < walk->frames[0].body->output_count; i++)
    out_results[i] = output_of(&walk->frames[0], i);
  return WEFT_OK;
}

weft_status onnx_walk_finish(onnx_walk *walk, onnx_item *out_results) {
  graph *g = walk->frames[0].scope.graph;
  const char *label = g->label;
  weft_status status = import_rest(walk, out_results);
  g->label = label;
  while (walk->frame_count > 0) {
    onnx_frame *frame = &walk->frames[--walk->frame_count];
    if (status != WEFT_OK && frame->next < frame->body->node_count) {
      const node_proto *proto = frame->body->nodes[frame->next];
      error_prefix("%s node '%s'", proto->op_type, proto->label);
    }
    onnx_scope_free(&frame->scope);
  }
  return status;
}

weft_status onnx_import_nodes(onnx_scope *scope, const graph_proto *body) {
  graph *g = scope->graph;
  onnx_item *results = ARENA_NEW(g->memory, onnx_item, body->output_count);
  scope->progress = ARENA_NEW(g->memory, struct onnx_progress, 1);
  onnx_walk walk;
  onnx_walk_begin(&walk, scope, body, onnx_declared_forms(g, body));
  TRY(onnx_walk_finish(&walk, results));
  for (int i = 0; i < body->output_count; i++) onnx_bind(scope, body->outputs[i].name, results[i]);
  return graph_take_status(g);
}
