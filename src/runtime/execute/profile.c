#include "runtime/execute/profile.h"

#include "runtime/execute/execution_state.h"

weft_status profile_run_step(execution *e, int index) {
  execution *root = e->root;
  bound_step *bound = &e->steps[index];
  step_call *call = &bound->call;
  step_timing *timing = &bound->timing;
  job_record *outer_job = root->threads.longest_job;
  const double start = system_seconds();
  if (timing->run != root->profiled_runs) {
    *timing = (step_timing){root->profiled_runs, .start = start, .longest_job = {.tasks = 1}};
  }
  root->threads.longest_job = &timing->longest_job;
  weft_status status = bound->idle ? WEFT_OK : call->step->kind->run(call);
  if (call->places && status == WEFT_OK)
    status = call->step->device->ops->memory->finish(call->queue);
  root->threads.longest_job = outer_job;
  timing->count++;
  timing->flops += call->flops;
  timing->seconds += system_seconds() - start;
  return status;
}

static bool has_run(const execution *e, int index) {
  return e->steps[index].timing.count > 0 && e->steps[index].timing.run == e->root->profiled_runs;
}

step_cost profile_of_step(const execution *e, int index) {
  const bound_step *bound = &e->steps[index];
  const step_timing *t = &bound->timing;
  step_cost cost = {&bound->call, index,    0,          t->count, t->longest_job.tasks,
                    t->seconds,   t->flops, t->seconds, t->start};
  for (const execution *child = bound->children; child; child = child->sibling) {
    for (int i = 0; i < child->plan->steps.count; i++) {
      if (has_run(child, i)) cost.own_seconds -= child->steps[i].timing.seconds;
    }
  }
  if (cost.own_seconds < 0) cost.own_seconds = 0;
  return cost;
}

/* Gives where the last step ends. The readers bound how deeply graphs nest. */
static double visit_steps(const execution *e, int depth, double start, step_cost_visitor *visit,
                          void *context) {
  for (int i = 0; i < e->plan->steps.count; i++) {
    if (!has_run(e, i)) continue;
    step_cost cost = profile_of_step(e, i);
    cost.depth = depth;
    if (depth > 0) cost.start = start;
    visit(context, &cost);
    start = cost.start;
    for (const execution *child = e->steps[i].children; child; child = child->sibling) {
      start = visit_steps(child, depth + 1, start, visit, context);
    }
    start = cost.start + cost.seconds;
  }
  return start;
}

void profile_visit(const execution *e, step_cost_visitor *visit, void *context) {
  visit_steps(e, 0, 0, visit, context);
}
