/* The step of an `if`. Each pair here is indexed by the condition. */
#include "runtime/control/branch.h"

#include "runtime/control/nested.h"

typedef struct {
  plan *plans[2];
} branches;

typedef struct {
  execution *children[2]; /* made on first need */
} branch_state;

static weft_status run_if(step_call *call) {
  bool taken = false;
  TRY(nested_condition(&call->inputs[0], &taken));
  const plan *p = ((const branches *)call->step->compiled)->plans[taken];
  execution **child = &((branch_state *)call->state)->children[taken];
  if (!*child) TRY(execution_create(p, call->execution, child));
  return nested_run(call, p, *child, call->inputs + 1);
}

static void release_if(step *s) {
  branches *compiled = s->compiled;
  plan_destroy(compiled->plans[false]);
  plan_destroy(compiled->plans[true]);
}

static void release_if_state(step_call *call) {
  branch_state *state = call->state;
  execution_destroy(state->children[false]);
  execution_destroy(state->children[true]);
}

/* The condition comes first, and is no input of a branch. */
static int branch_input(const step *s, int input) {
  (void)s;
  return input - 1;
}

static const step_kind if_kind = {.name = "if",
                                  .release = release_if,
                                  .state_size = sizeof(branch_state),
                                  .run = run_if,
                                  .release_state = release_if_state,
                                  .nested_input = branch_input};

void lower_if(lowering *l, const node *n, const plan_options *options) {
  const if_options *o = n->options;
  step *s = lowering_add_dense_step(l, &if_kind, n, sizeof(branches));
  if (!s) return;
  branches *compiled = s->compiled;
  if (graph_try(l->graph, plan_build(o->then_branch, options, &compiled->plans[true]))) {
    graph_try(l->graph, plan_build(o->else_branch, options, &compiled->plans[false]));
  }
}
