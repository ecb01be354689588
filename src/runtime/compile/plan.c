/* Compiling: nodes to steps, values to buffers, and weights to their packed form. */
#include "runtime/compile/plan.h"

#include "base/integer.h"
#include "base/stop.h"
#include "passes/passes.h"
#include "runtime/compile/buffers.h"
#include "runtime/compile/transfer.h"

bool plan_step_is_reference(const step *s) {
  return s->kind == &reference_step_kind;
}

static bool offer(lowering *l, device *d, const node *n) {
  l->device = d;
  return d && d->ops->lower(l, n);
}

/* Strings are addresses in the host's memory, which only the CPU can move. */
static bool gives_strings(const node *n) {
  return n->outputs.count > 0 && n->outputs.items[0]->type == WEFT_STRING;
}

static void lower_node(lowering *l, const node *n, const plan_options *options) {
  l->device = NULL;
  if (options->lower_control(l, n, options)) return;
  if ((!gives_strings(n) && offer(l, options->device, n)) || offer(l, options->cpu, n)) return;
  l->device = NULL;
  lowering_add_reference_step(l, n);
}

static bool is_wanted(const node *n, value_notes *notes) {
  for (int i = 0; i < n->outputs.count; i++) {
    if (note_of(notes, n->outputs.items[i])->wanted) return true;
  }
  return op_get(n->op)->flags & OP_DEFINES_DIMS;
}

/* A reshape keeps every element, even where its sizes do not prove that. */
static bool only_reshapes(const value *v, const value *base) {
  while (v != base && value_made_by(v, OP_RESHAPE)) v = v->producer->inputs.items[0];
  return v == base;
}

static void lower_nodes(plan *p, lowering *l, value_notes *notes) {
  graph *g = p->graph;
  for (int i = 0; i < g->outputs.count; i++) {
    const value *v = g->outputs.items[i].value;
    view *w = &p->outputs[i].view;
    *w = view_dense(g, v);
    /* Only a view of all of its base can be written where the output belongs. */
    if (!p->options.cpu || !(view_covers_base(g, w) || only_reshapes(v, w->base)))
      *w = view_whole(g, v);
    note_of(notes, w->base)->wanted = true;
  }
  for (int i = g->nodes.count - 1; i >= 0 && !graph_failed(g); i--) {
    const node *n = g->nodes.items[i];
    if (!is_wanted(n, notes) || !graph_try(g, stop_check())) continue;
    /* A device may join the new step with the one before. */
    int before = (int)max_i64(l->steps.count - 1, 0);
    lower_node(l, n, &p->options);
    for (int k = before; k < l->steps.count; k++) {
      const step *s = l->steps.items[k];
      for (int j = 0; j < s->input_count; j++) {
        const value *base = s->inputs[j].base;
        if (base && base->producer) note_of(notes, base)->wanted = true;
      }
    }
  }
}

static void release_step(step *s) {
  if (s->kind->release) s->kind->release(s);
}

static weft_status make_steps(plan *p, value_notes *notes) {
  graph *g = p->graph;
  lowering l = {g,
                .first = p->options.device,
                .weights = &p->weights,
                .copies_weights = p->options.copy_weights,
                .plain_sums = p->options.plain_sums,
                .log = p->options.weights->log};
  lower_nodes(p, &l, notes);
  l.device = p->options.cpu;
  if (l.device && l.device->ops->schedule && !graph_failed(g)) l.device->ops->schedule(&l);
  if (device_memory(p->options.device) && !graph_failed(g)) transfer_add_steps(p, &l);
  for (int i = l.steps.count - 1; i >= 0; i--) {
    step *s = l.steps.items[i];
    int *buffers = ARENA_NEW(g->memory, int, s->input_count + s->output_count);
    if (VECTOR_PUSH(&p->steps, (plan_step){s, buffers})) continue;
    release_step(s);
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  VECTOR_FREE(&l.steps);
  map_free(&l.derived_constants);
  return graph_take_status(g);
}

static weft_status find_sizes(plan *p) {
  for (int i = 0; i < p->steps.count; i++) {
    plan_step *entry = &p->steps.items[i];
    entry->defines_dims = op_get(entry->step->node->op)->flags & OP_DEFINES_DIMS;
    p->defines_dims |= entry->defines_dims;
    TRY(sizes_of_step(&p->sizes, entry->step, &entry->sizes));
    if (!entry->step->kind->extends_input) continue;
    TRY(sizes_of_operands(&p->sizes, entry->step, 1, entry->step->input_count,
                          &entry->added_sizes));
  }
  for (int i = 0; i < p->buffers.count; i++) {
    plan_buffer *b = &p->buffers.items[i];
    b->has_rank = b->value->rank != RANK_UNKNOWN;
    TRY(sizes_of_value(&p->sizes, b->value, &b->sizes));
  }
  return WEFT_OK;
}

static weft_status note_dependence(plan *p) {
  size_t count = (size_t)p->graph->dims->expressions.count;
  TRY_ALLOC(p->sizes.places = memory_alloc_zeroed(count, sizeof *p->sizes.places));
  weft_status status = find_sizes(p);
  memory_free(p->sizes.places);
  p->sizes.places = NULL;
  return status;
}

/* Whether packing is the last to read the constants that no run needs. */
static bool is_last_reader(const plan *p) {
  bool is_last = p->options.trims_graph && !p->options.log && graph_is_outermost(p->graph) &&
                 !p->options.device;
  for (int i = 0; i < p->steps.count; i++) is_last &= !p->steps.items[i].step->kind->prepare;
  return is_last;
}

static weft_status prepare_steps(plan *p, const team *threads) {
  p->weights.frees_sources = is_last_reader(p);
  TRY(weight_set_pack(&p->weights, p->options.weights, threads));
  if (device_memory(p->options.device)) TRY(transfer_constants(p, threads));
  for (int i = 0; i < p->steps.count; i++) {
    step *s = p->steps.items[i].step;
    TRY(stop_check());
    weft_status status = s->kind->prepare ? s->kind->prepare(s, threads) : WEFT_OK;
    if (status == WEFT_OK) continue;
    error_prefix_node(s->node->op, s->node->label);
    return status;
  }
  /* Whatever left off without a word, no plan comes of it. */
  return stop_check();
}

/* Constants are folded on the CPU, whichever device the graph is for. */
static weft_status optimize(graph *g, const device *first, const device *cpu) {
  graph_target target = *(first && first->ops->target ? first : cpu)->ops->target;
  target.multiply = cpu->ops->target->multiply;
  target.device = cpu;
  return passes_optimize(g, &target);
}

static weft_status compile(plan *p) {
  graph *g = p->graph;
  TRY(graph_take_status(g));
  if (p->options.cpu && !p->options.is_optimized)
    TRY(optimize(g, p->options.device, p->options.cpu));
  graph_prune(g);
  p->outputs = ARENA_NEW(g->memory, plan_output, g->outputs.count);
  p->inputs = ARENA_NEW(g->memory, view, g->inputs.count);
  TRY(graph_take_status(g));
  for (int i = 0; i < g->inputs.count; i++) p->inputs[i] = view_whole(g, g->inputs.items[i].value);
  value_notes notes = {g};
  weft_status status = make_steps(p, &notes);
  if (status == WEFT_OK) status = buffers_assign(p, &notes);
  value_notes_free(&notes);
  TRY(status);
  TRY(note_dependence(p));
  team threads = team_acquire(p->options.threads);
  status = prepare_steps(p, &threads);
  team_release(&threads);
  return status;
}

weft_status plan_build(graph *g, const plan_options *options, plan **out_plan) {
  *out_plan = NULL;
  plan *p = memory_alloc_zeroed(1, sizeof *p);
  TRY_ALLOC(p);
  p->graph = g;
  p->options = *options;
  p->options.threads = (int)clamp_i64(options->threads, 1, MAX_THREADS);
  if (!options->weights) p->options.weights = &p->own_store;
  p->own_store.log = options->log;
  weft_status status = compile(p);
  p->own_store.log = p->options.log = NULL;
  p->options.is_optimized = false;
  if (status == WEFT_OK) {
    *out_plan = p;
  } else {
    plan_destroy(p);
  }
  return status;
}

void plan_destroy(plan *p) {
  if (!p) return;
  for (int i = 0; i < p->steps.count; i++) release_step(p->steps.items[i].step);
  VECTOR_FREE(&p->steps);
  VECTOR_FREE(&p->buffers);
  VECTOR_FREE(&p->sizes.dims);
  weight_set_release(&p->weights, p->options.weights);
  device *d = p->options.device;
  if (p->device_constants) d->ops->memory->free(d, p->device_constants);
  memory_free(p);
}
