#include "runtime/execute/propagation.h"

enum { WORD_BITS = 64, SUMMARY_ITEMS = WORD_BITS * WORD_BITS };

typedef void use_visitor(propagation *work, int used, int user);

static void visit_dims(propagation *work, int_list used, int user, use_visitor *visit) {
  for (int i = 0; i < used.count; i++) {
    if (!dim_is_static(used.items[i])) visit(work, dim_index(used.items[i]), user);
  }
}

static void visit_uses(propagation *work, use_visitor *visit) {
  const graph *g = work->plan->graph;
  for (int i = 0; i < work->first_check; i++) {
    const dim_expression *e = &g->dims->expressions.items[i];
    visit_dims(work, (int_list){COUNT_OF(e->operands), e->operands}, i, visit);
    for (int k = 0; k < e->term_count; k++) {
      visit_dims(work, (int_list){DIM_MAX_FACTORS, e->terms[k].factors}, i, visit);
    }
  }
  for (int i = work->first_check; i < work->first_size; i++) {
    const dim_check *check = &g->checks.items[i - work->first_check];
    visit_dims(work, INTS(check->found, check->expected), i, visit);
  }
  for (int i = work->first_size; i < work->end; i++) {
    visit_dims(work, INTS(work->plan->sizes.dims.items[i - work->first_size]), i, visit);
  }
}

static void count_use(propagation *work, int used, int user) {
  (void)user;
  work->starts[used]++;
}

/* Each list is filled from its end, which leaves `starts` at its beginning. */
static void list_use(propagation *work, int used, int user) {
  work->users[--work->starts[used]] = user;
}

static int summary_words(const propagation *work) {
  return work->end / SUMMARY_ITEMS + 1;
}

weft_status propagation_create(const plan *p, arena *memory, propagation *out_propagation) {
  propagation work = {p, p->graph->dims->expressions.count};
  work.first_size = work.first_check + p->graph->checks.count;
  work.end = work.first_size + p->sizes.dims.count;
  work.starts = ARENA_NEW(memory, int, work.first_check + 1);
  work.pending = ARENA_NEW(memory, uint64_t, work.end / WORD_BITS + 1);
  work.summary = ARENA_NEW(memory, uint64_t, summary_words(&work));
  TRY_ALLOC(!memory->exhausted);
  visit_uses(&work, count_use);
  for (int i = 0; i < work.first_check; i++) work.starts[i + 1] += work.starts[i];
  TRY_ALLOC(work.users = ARENA_NEW(memory, int, work.starts[work.first_check]));
  visit_uses(&work, list_use);
  *out_propagation = work;
  return WEFT_OK;
}

static void wake_users(propagation *work, int index) {
  for (int i = work->starts[index]; i < work->starts[index + 1]; i++) {
    int user = work->users[i], word = user / WORD_BITS;
    work->pending[word] |= UINT64_C(1) << user % WORD_BITS;
    work->summary[word / WORD_BITS] |= UINT64_C(1) << word % WORD_BITS;
  }
}

void propagation_set(propagation *work, int64_t *binding, int index, int64_t x) {
  if (binding[index] == x) return;
  binding[index] = x;
  wake_users(work, index);
}

static void evaluate(propagation *work, int64_t *binding, int index) {
  const dim_table *dims = work->plan->graph->dims;
  propagation_set(work, binding, index, dim_evaluate_one(&dims->expressions.items[index], binding));
  /* One that overflows is as unbound as while it waited for a symbol, but now fails its checks. */
  if (dim_is_incomputable(dims, binding, DIM_UNBOUND + index)) wake_users(work, index);
}

/* Takes the first pending item of those that a word of the summary covers. There is one. */
static int take_item(propagation *work, int group) {
  int word = group * WORD_BITS + __builtin_ctzll(work->summary[group]);
  int item = word * WORD_BITS + __builtin_ctzll(work->pending[word]);
  work->pending[word] &= work->pending[word] - 1;
  if (work->pending[word] == 0) work->summary[group] &= work->summary[group] - 1;
  return item;
}

weft_status propagation_run(propagation *work, int64_t *binding, size_history *history) {
  const graph *g = work->plan->graph;
  for (int group = 0; group < summary_words(work); group++) {
    while (work->summary[group]) {
      int item = take_item(work, group);
      if (item < work->first_check) {
        evaluate(work, binding, item);
      } else if (item < work->first_size) {
        TRY(graph_run_check(g, &g->checks.items[item - work->first_check], binding));
      } else {
        sizes_observe(&work->plan->sizes, item - work->first_size, binding, history);
      }
    }
  }
  return WEFT_OK;
}
