/* If: the branch itself where the condition is known, else two nested graphs. Where those cannot be
 * made, or differ too much, the node waits for the run to tell the condition. */
#include "formats/onnx/control.h"
#include "formats/onnx/operator_table.h"
#include "graph/ops/control.h"

typedef struct {
  const graph_proto *body;
  onnx_nest nest;
  onnx_item *results;
  weft_status status;
  bool blocked; /* it failed only for want of a value */
} branch;

static void import_branch(onnx_node *n, branch *b, value *condition) {
  graph *g = n->graph;
  b->results = ARENA_NEW(g->memory, onnx_item, b->body->output_count);
  if (onnx_nest_open(&b->nest, n->scope)) {
    /* The node's first operand, which is no input of the branches. */
    if (!VECTOR_PUSH(&b->nest.operands, condition)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
    onnx_nest_capture_names(&b->nest, n->scope, n->proto->reads);
    b->blocked = onnx_call_body(&b->nest.scope, b->body, (item_list){0}, NULL, b->results);
  }
  b->status = graph_take_status(g);
}

/* Makes two results alike, and the branches' next outputs. False if they cannot be. */
static bool unify(branch *yes, branch *no, int index) {
  onnx_item *a = &yes->results[index], *b = &no->results[index];
  onnx_form form = onnx_form_of(*a);
  if (onnx_form_of(*b).kind == form_optional(form.kind)) form.kind = form_optional(form.kind);
  *a = onnx_conform(yes->nest.scope.graph, *a, form);
  *b = onnx_conform(no->nest.scope.graph, *b, form);
  onnx_output_parts(yes->nest.scope.graph, yes->body->outputs[index].name, *a);
  onnx_output_parts(no->nest.scope.graph, no->body->outputs[index].name, *b);
  return !graph_failed(no->nest.scope.graph) &&
         (a->container || a->tensor->rank == b->tensor->rank);
}

static void add_node(onnx_node *n, const branch *yes, const branch *no) {
  graph *g = n->graph;
  value_list operands = {yes->nest.operands.count, yes->nest.operands.items};
  if_options options = {yes->nest.scope.graph, no->nest.scope.graph};
  value **next = graph_apply(g, OP_IF, operands, &options).items;
  for (int i = 0; i < yes->body->output_count && !graph_failed(g); i++) {
    onnx_item like = yes->results[i];
    onnx_container either;
    if (like.container) {
      either = *like.container;
      either.rank = onnx_common_rank(either.rank, no->results[i].container->rank);
      like.container = &either;
    }
    onnx_set_output_item(n, i, onnx_with_parts(g, like, next));
    next += onnx_parts(&like).count;
  }
}

/* A branch that cannot be imported may be one that these inputs never take, so the node fails at
 * load only if both are at fault. */
static void import_both(onnx_node *n, branch *yes, branch *no, value *condition) {
  graph *g = n->graph;
  import_branch(n, yes, condition);
  if (yes->status == WEFT_OUT_OF_MEMORY_ERROR) {
    graph_try(g, yes->status);
    return;
  }
  import_branch(n, no, condition);
  weft_status status = no->status;
  bool alike = yes->status == WEFT_OK && status == WEFT_OK;
  bool hopeless = yes->status != WEFT_OK && status != WEFT_OK && !yes->blocked && !no->blocked;
  for (int i = 0; alike && i < yes->body->output_count; i++) {
    alike = unify(yes, no, i);
    status = graph_take_status(g);
  }
  if (hopeless || status == WEFT_OUT_OF_MEMORY_ERROR) {
    graph_try(g, status);
  } else if (alike) {
    add_node(n, yes, no);
  } else {
    onnx_need_value(n, 0);
  }
}

static void import_if(onnx_node *n) {
  graph *g = n->graph;
  branch yes = {onnx_body(n, "then_branch")}, no = {onnx_body(n, "else_branch")};
  value *condition = onnx_input(n, 0);
  graph_require_equal(g, value_count(g, condition), 1, "the condition's number of elements");
  onnx_check_count(n, "the then branch's output list", yes.body->output_count,
                   n->proto->outputs.count);
  onnx_check_count(n, "the else branch's output list", no.body->output_count,
                   n->proto->outputs.count);
  if (!onnx_check_arguments(g, yes.body, 0) || !onnx_check_arguments(g, no.body, 0)) return;
  double known = 0;
  if (value_scalar(condition, &known)) {
    n->inlined = known != 0 ? yes.body : no.body;
    return;
  }
  import_both(n, &yes, &no, condition);
  onnx_nest_close(&yes.nest);
  onnx_nest_close(&no.nest);
}

const onnx_operator onnx_if_operators[] = {{"If", import_if, 1}, {0}};
