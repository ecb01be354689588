#include "api/size_variants.h"

#include <string.h>

#include "api/arguments.h"
#include "base/stop.h"
#include "base/system.h"
#include "formats/files/read.h"
#include "graph/ops/control.h"
#include "runtime/execute/handover.h"

/* A model of up to so many bytes is kept as a copy. */
enum { SMALL_MODEL_BYTES = 2 << 20 };

/* How far to look into a size's expression for the growth of a state. */
enum { GROWTH_DEPTH = 4 };

/* An input's axis whose name another has too. */
typedef struct {
  int input, axis;
  int first; /* the first of the list with its name */
} shared_axis;

typedef struct {
  int *groups; /* for each shared axis, one of the list that stands for all those of its size */
  graph *graph;
  plan *plan;
} variant;

struct size_variants {
  graph *graph;
  const plan *main_plan;
  weft_model_options options;
  source_files files; /* empty if they could not be kept */
  source_loan *loan;  /* then the way to them, if there is one */
  VECTOR(shared_axis) axes;
  int *cache_groups; /* see find_optional_caches; may be NULL */
  work_turn turn;    /* for `count`, and for adding to `list` */
  int count;
  variant list[MAX_SIZE_PLANS]; /* the first has only the main plan's groups */
};

/* ---- At load ---- */

static dim symbol_of(const graph *g, const shared_axis *a) {
  return g->inputs.items[a->input].value->shape[a->axis];
}

/* `uses` and `firsts` have a zero for each of the graph's expressions. */
static weft_status list_shared_axes(size_variants *v, int *uses, int *firsts) {
  const graph *g = v->graph;
  for (int pass = 0; pass < 2; pass++) {
    for (shared_axis a = {0}; a.input < g->inputs.count; a.input++) {
      for (a.axis = 0; a.axis < g->inputs.items[a.input].value->rank; a.axis++) {
        if (dim_is_static(symbol_of(g, &a))) continue;
        const int symbol = dim_index(symbol_of(g, &a));
        if (pass == 0) uses[symbol]++;
        if (pass == 0 || uses[symbol] < 2) continue;
        if (!firsts[symbol]) firsts[symbol] = v->axes.count + 1;
        a.first = firsts[symbol] - 1;
        TRY_ALLOC(VECTOR_PUSH(&v->axes, a));
      }
    }
  }
  return WEFT_OK;
}

/* Whether only the `then` branch of one If reads the input. The graphs have been pruned. */
static bool is_optional(const graph *g, int input) {
  const value *x = g->inputs.items[input].value;
  for (int i = 0; x->uses == 1 && i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    for (int k = 1; n->op == OP_IF && k < n->inputs.count; k++) {
      const graph *otherwise = ((const if_options *)n->options)->else_branch;
      if (n->inputs.items[k] == x) return otherwise->inputs.items[k - 1].value->uses == 0;
    }
  }
  return false;
}

/* A merged decoder reads its caches in one branch, and is fed empty ones when it takes the other.
 * If a cache shares the name of a length with another input, the first step will need a variant.
 * This gives the groups for it, in which each axis of a cache stands alone. */
static void find_optional_caches(size_variants *v) {
  graph *g = v->graph;
  bool branches = false, is_needed = false;
  for (int i = 0; i < g->nodes.count; i++) {
    if (g->nodes.items[i]->op != OP_IF) continue;
    graph_prune(((const if_options *)g->nodes.items[i]->options)->else_branch);
    branches = true;
  }
  int *groups = branches ? ARENA_NEW(g->memory, int, v->axes.count) : NULL;
  if (!groups) return;
  graph_prune(g);
  for (int i = 0; i < v->axes.count; i++) {
    const shared_axis *a = &v->axes.items[i];
    const bool alone = is_optional(g, a->input);
    groups[i] = alone ? i : a->first;
    is_needed |= alone && a->axis > 0 && !is_optional(g, v->axes.items[a->first].input);
  }
  if (is_needed) v->cache_groups = groups;
}

static weft_status find_shared_axes(size_variants *v) {
  const size_t symbols = (size_t)v->graph->dims->expressions.count;
  if (!v->graph->names_are_hints || symbols == 0) return WEFT_OK;
  int *counts = memory_alloc_zeroed(2 * symbols, sizeof(int));
  TRY_ALLOC(counts);
  const weft_status status = list_shared_axes(v, counts, counts + symbols);
  memory_free(counts);
  return status;
}

weft_status size_variants_are_possible(graph *g, bool *out_possible) {
  size_variants v = {g};
  const weft_status status = find_shared_axes(&v);
  *out_possible = v.axes.count > 0;
  VECTOR_FREE(&v.axes);
  return status;
}

weft_status size_variants_create(graph *g, const weft_model_options *options,
                                 size_variants **out_variants) {
  *out_variants = NULL;
  size_variants *v = ARENA_NEW(g->memory, size_variants, 1);
  TRY_ALLOC(v);
  v->graph = g;
  const weft_status status = find_shared_axes(v);
  if (v->axes.count > 0) *out_variants = v;
  if (status != WEFT_OK || !*out_variants) return status;
  int *groups = v->list[v->count++].groups = ARENA_NEW(g->memory, int, v->axes.count);
  for (int i = 0; groups && i < v->axes.count; i++) groups[i] = v->axes.items[i].first;
  TRY(api_copy_model_options(options, g->memory, &v->options));
  find_optional_caches(v);
  return graph_take_status(g);
}

/* ---- Compiling a variant ---- */

static void release(variant *made) {
  plan_destroy(made->plan);
  graph_destroy(made->graph);
}

static weft_status compile(const size_variants *v, const source_files *files, const int *groups,
                           variant *made) {
  TRY(graph_create(&made->graph));
  graph *g = made->graph;
  int *splits = ARENA_NEW(g->memory, int, (size_t)v->graph->inputs.count *MAX_RANK);
  made->groups = arena_copy(g->memory, groups, v->axes.count, sizeof *groups);
  TRY(graph_take_status(g));
  for (int i = 0; i < v->axes.count; i++) {
    const shared_axis *a = &v->axes.items[i];
    splits[a->input * MAX_RANK + a->axis] = groups[i] - a->first;
  }
  g->fold = v->graph->fold;
  g->name_splits = splits;
  graph_share_copies(g, v->graph);
  source_files again = {.earlier = files};
  TRY(source_files_reopen_model(&again, g));
  TRY(source_read(g, &again, &v->options));
  plan_options options = v->main_plan->options;
  options.copy_weights |= !v->files.model;
  TRY(plan_build(g, &options, &made->plan));
  graph_trim(g);
  return WEFT_OK;
}

static weft_status add_variant(size_variants *v, const source_files *files, const int *groups,
                               bool is_after_load) {
  variant made = {0};
  weft_status status = compile(v, files, groups, &made);
  /* A write that came while compiling would have mixed two models. */
  if (status == WEFT_OK && is_after_load) status = source_files_check_unchanged(files);
  if (status == WEFT_OK) {
    v->list[v->count++] = made;
  } else {
    release(&made);
  }
  return status;
}

weft_status size_variants_prepare(size_variants *v, const plan *main_plan,
                                  const source_files *files, source_loan *loan) {
  v->main_plan = main_plan;
  const bool is_small = source_files_bytes(files) <= SMALL_MODEL_BYTES;
  TRY(source_files_keep(files, v->graph, is_small, &v->files));
  if (!v->files.model) v->loan = loan;
  if (is_small || !v->cache_groups) return WEFT_OK;
  /* Compiled now, so that it does not depend on the files. Any other failure is a run's to meet. */
  const weft_status status = add_variant(v, files, v->cache_groups, false);
  return status == WEFT_OUT_OF_MEMORY_ERROR ? status : stop_check();
}

void size_variants_destroy(size_variants *v) {
  if (!v) return;
  for (int i = 1; i < v->count; i++) release(&v->list[i]);
  source_files_release(&v->files);
  VECTOR_FREE(&v->axes);
}

/* ---- Choosing one ---- */

int size_variants_scratch_count(const size_variants *v) {
  return v->axes.count;
}

/* Whether `size` is `symbol` plus something, perhaps within limits, as a sliding window has. */
static bool adds_to(const dim_table *t, dim size, dim symbol, int depth) {
  const dim_expression *e = dim_lookup(t, size);
  if (!e || depth == 0) return false;
  if (e->kind == DIM_MIN || e->kind == DIM_MAX) {
    return adds_to(t, e->operands[0], symbol, depth - 1) ||
           adds_to(t, e->operands[1], symbol, depth - 1);
  }
  bool has_symbol = false, has_more = false;
  for (int i = 0; i < e->term_count; i++) {
    const dim_term *term = &e->terms[i];
    if (term->coefficient <= 0) continue;
    const bool is_symbol = term->factors[0] == symbol && !term->factors[1];
    const bool is_sum = term->factors[0] && adds_to(t, term->factors[0], symbol, depth - 1);
    has_symbol |= is_symbol || is_sum;
    has_more |= !is_symbol || term->coefficient > 1;
  }
  return has_symbol && has_more;
}

/* Whether `next`, or what either branch of an If gives for it, adds to `symbol` on an axis. */
static bool grows(const dim_table *t, const value *next, int axis, dim symbol) {
  if (axis < next->rank && adds_to(t, next->shape[axis], symbol, GROWTH_DEPTH)) return true;
  const node *n = value_made_by(next, OP_IF);
  for (int k = 0; n && k < n->outputs.count; k++) {
    if (n->outputs.items[k] != next) continue;
    const if_options *options = n->options;
    const graph *branches[] = {options->then_branch, options->else_branch};
    for (int i = 0; i < COUNT_OF(branches); i++) {
      const graph *b = branches[i];
      if (k < b->outputs.count && grows(t, b->outputs.items[k].value, axis, symbol)) return true;
    }
  }
  return false;
}

/* The size on axis `index` of the list, or -1 if it has to stay with the first of its name. A blank
 * state takes its size from there, except on an axis that it grows, where it starts empty. So does
 * a state that keeps the size from run to run, as with its batch: other inputs that differ from it
 * show that the caller forgot to reset it. */
static int64_t size_of(const size_variants *v, const execution *e, int index) {
  const shared_axis *a = &v->axes.items[index];
  const int output = handover_tied_output(e, a->input);
  const value *next = output < 0 ? NULL : v->graph->outputs.items[output].value;
  if (next && a->axis < next->rank && next->shape[a->axis] == symbol_of(v->graph, a)) return -1;
  const tensor *input = handover_input(e, a->input);
  if (!input && next && grows(v->graph->dims, next, a->axis, symbol_of(v->graph, a))) return 0;
  return input && tensor_present(input) ? input->shape[a->axis] : -1;
}

bool size_variants_fits(const size_variants *v, int index, const execution *e, int64_t *scratch) {
  const int *groups = v->list[index].groups;
  memset(scratch, -1, (size_t)v->axes.count * sizeof *scratch);
  for (int i = 0; i < v->axes.count; i++) {
    const int64_t size = size_of(v, e, i);
    if (scratch[groups[i]] < 0) scratch[groups[i]] = size;
    if (size < 0 ? groups[i] != v->axes.items[i].first : size != scratch[groups[i]]) return false;
  }
  return true;
}

/* Axes of one name stay together where their sizes agree, so that the variant keeps the fusions
 * that it can. `sizes` gets that of each group. */
static void group_by_size(const size_variants *v, const execution *e, int64_t *sizes, int *groups) {
  const bool splits_all = v->count == MAX_SIZE_PLANS - 1;
  for (int i = 0; i < v->axes.count; i++) {
    const int first = v->axes.items[i].first;
    const int64_t size = sizes[i] = size_of(v, e, i);
    int k = first;
    if (sizes[first] < 0) {
      sizes[first] = size;
    } else if (size >= 0) {
      while (k < i && (splits_all || v->axes.items[k].first != first || sizes[k] != size)) k++;
    }
    groups[i] = k < i ? groups[k] : i;
  }
}

static weft_status add_variant_for(size_variants *v, const source_files *files, const execution *e,
                                   int64_t *scratch) {
  if (v->count == MAX_SIZE_PLANS) {
    return error_set(WEFT_INVALID_STATE_ERROR, "the tied inputs must be set first");
  }
  if (!files || !files->model) {
    return error_set(WEFT_INVALID_STATE_ERROR,
                     "the model has to be read again, so at its size it must be loaded by path");
  }
  TRY(error_context(source_files_check_unchanged(files), "the model has to be read again"));
  int *groups = memory_alloc_zeroed((size_t)v->axes.count, sizeof *groups);
  TRY_ALLOC(groups);
  group_by_size(v, e, scratch, groups);
  const weft_status status = add_variant(v, files, groups, true);
  memory_free(groups);
  return status;
}

weft_status size_variants_find(size_variants *v, const execution *e, int64_t *scratch,
                               int *out_index, const plan **out_plan) {
  work_turn_take(&v->turn);
  int index = 1;
  while (index < v->count && !size_variants_fits(v, index, e, scratch)) index++;
  weft_status status = WEFT_OK;
  if (index == v->count) {
    status = add_variant_for(v, v->loan ? source_loan_take(v->loan) : &v->files, e, scratch);
    if (v->loan) source_loan_give_back(v->loan);
  }
  *out_index = index;
  *out_plan = status == WEFT_OK ? v->list[index].plan : NULL;
  work_turn_give(&v->turn);
  return status;
}
