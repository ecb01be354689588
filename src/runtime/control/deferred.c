/* The step of a `deferred`: it compiles a variant of its graph for the inputs that it meets. The
 * plan caches variants for all executions, and each execution keeps those that it last ran. */
#include "runtime/control/deferred.h"

#include <stdatomic.h>
#include <string.h>

#include "base/system.h"
#include "runtime/compile/constants.h"
#include "runtime/control/nested.h"

enum { CACHED_VARIANTS = 8 };

typedef struct {
  text key;
  graph *graph;
  plan *plan;
  atomic_int references;
} variant;

typedef struct {
  variant *variant; /* NULL in a free slot */
  execution *child; /* only in an execution's list */
} slot;

/* The most recently used comes first. */
typedef struct {
  slot slots[CACHED_VARIANTS];
} recent_list;

typedef struct {
  plan_options options;
  work_turn compiling;
  recent_list recent; /* under brief_lock */
} variant_cache;

typedef struct {
  text key;
  recent_list recent;
} deferred_state;

static const deferred_part *part_of(const step *s) {
  return ((const deferred_options *)s->node->options)->part;
}

static weft_status make_key(const step_call *call, text *key) {
  const knowledge *needs = part_of(call->step)->needs;
  key->length = 0;
  key->exhausted = false;
  for (int i = 0; i < call->step->input_count; i++) {
    const tensor *t = &call->inputs[i];
    text_append(key, (const char *)&t->rank, sizeof t->rank);
    if (needs[i] >= KNOW_SHAPE)
      text_append(key, (const char *)t->shape, (size_t)t->rank * sizeof(int64_t));
    if (needs[i] == KNOW_VALUE) text_append(key, t->data, tensor_bytes(t));
  }
  TRY_ALLOC(!key->exhausted);
  return WEFT_OK;
}

/* The place of the variant with this key, or -1. */
static int position_of(const recent_list *list, const text *key) {
  for (int at = 0; at < CACHED_VARIANTS; at++) {
    const variant *v = list->slots[at].variant;
    if (v && v->key.length == key->length &&
        memcmp(text_string(&v->key), text_string(key), key->length) == 0) {
      return at;
    }
  }
  return -1;
}

/* Moves a slot to the front, and gives it. */
static slot *bring_forward(recent_list *list, int at) {
  slot moved = list->slots[at];
  memmove(&list->slots[1], &list->slots[0], (size_t)at * sizeof(slot));
  list->slots[0] = moved;
  return &list->slots[0];
}

static void vacate(slot *s) {
  variant *v = s->variant;
  execution_destroy(s->child);
  *s = (slot){0};
  if (!v || --v->references > 0) return;
  plan_destroy(v->plan);
  graph_destroy(v->graph);
  text_free(&v->key);
  memory_free(v);
}

static weft_status compile_variant(const step_call *call, const text *key, variant *v) {
  const variant_cache *cache = call->step->compiled;
  const deferred_part *part = part_of(call->step);
  text_append(&v->key, text_string(key), key->length);
  TRY_ALLOC(!v->key.exhausted);
  TRY(graph_create(&v->graph));
  v->graph->fold = part->fold;
  TRY(part->build(part, call->inputs, v->graph));
  TRY(plan_build(v->graph, &cache->options, &v->plan));
  graph_trim(v->graph);
  return WEFT_OK;
}

/* The cached variant for `key` with a new reference, or NULL. */
static variant *find_variant(variant_cache *cache, const text *key) {
  brief_lock();
  int at = position_of(&cache->recent, key);
  variant *found = at < 0 ? NULL : bring_forward(&cache->recent, at)->variant;
  if (found) found->references++;
  brief_unlock();
  return found;
}

static void cache_variant(variant_cache *cache, variant *v) {
  v->references++;
  brief_lock();
  slot *front = bring_forward(&cache->recent, CACHED_VARIANTS - 1), stalest = *front;
  *front = (slot){v};
  brief_unlock();
  vacate(&stalest);
}

/* Puts the variant for `key` in the empty slot `own`. The caller has the turn to compile. */
static weft_status find_or_compile(const step_call *call, const text *key, slot *own) {
  variant_cache *cache = call->step->compiled;
  own->variant = find_variant(cache, key);
  if (own->variant) return WEFT_OK;
  TRY_ALLOC(own->variant = memory_alloc_zeroed(1, sizeof(variant)));
  own->variant->references = 1;
  weft_status status = compile_variant(call, key, own->variant);
  if (status == WEFT_OK) {
    cache_variant(cache, own->variant);
  } else {
    vacate(own);
  }
  return status;
}

static weft_status run_deferred(step_call *call) {
  variant_cache *cache = call->step->compiled;
  deferred_state *state = call->state;
  TRY(make_key(call, &state->key));
  const int at = position_of(&state->recent, &state->key);
  slot *own = bring_forward(&state->recent, at < 0 ? CACHED_VARIANTS - 1 : at);
  if (at < 0) {
    vacate(own);
    work_turn_take(&cache->compiling);
    weft_status status = find_or_compile(call, &state->key, own);
    work_turn_give(&cache->compiling);
    TRY(status);
  }
  if (!own->child) TRY(execution_create(own->variant->plan, call->execution, &own->child));
  return nested_run(call, own->variant->plan, own->child, call->inputs);
}

static void vacate_all(recent_list *list) {
  for (int i = 0; i < CACHED_VARIANTS; i++) vacate(&list->slots[i]);
}

static void release_deferred(step *s) {
  vacate_all(&((variant_cache *)s->compiled)->recent);
}

static void release_deferred_state(step_call *call) {
  deferred_state *state = call->state;
  vacate_all(&state->recent);
  text_free(&state->key);
}

/* A value that selects the variant is read for the key. */
static int variant_input(const step *s, int input) {
  return part_of(s)->needs[input] == KNOW_VALUE ? -1 : input;
}

static const step_kind deferred_kind = {.name = "deferred",
                                        .release = release_deferred,
                                        .state_size = sizeof(deferred_state),
                                        .run = run_deferred,
                                        .release_state = release_deferred_state,
                                        .nested_input = variant_input};

void lower_deferred(lowering *l, const node *n, const plan_options *options) {
  step *s = lowering_add_dense_step(l, &deferred_kind, n, sizeof(variant_cache));
  if (!s) return;
  variant_cache *cache = s->compiled;
  cache->options = *options;
  value_list constants = part_of(s)->constants;
  for (int i = 0; i < constants.count; i++)
    constant_keep_for_later(l->graph, constants.items[i], options);
}
