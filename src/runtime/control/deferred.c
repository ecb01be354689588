/* The step of a `deferred`: it compiles a variant of its graph for the inputs that it meets. The
 * plan caches variants for all executions, and each execution keeps those that it last ran. */
#include <string.h>

#include "base/system.h"
#include "runtime/control/nested.h"

enum { CACHED_VARIANTS = 8 };

typedef struct {
  text key;
  graph *graph;
  plan *plan;
  int references; /* under the cache's lock */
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
  mutex lock;
  recent_list recent;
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

/* Brings the slot with this key to the front and gives true; or else the least recently used. */
static bool bring_forward(recent_list *list, const text *key) {
  bool found = false;
  int at = -1;
  while (!found && at < CACHED_VARIANTS - 1) {
    const variant *v = list->slots[++at].variant;
    found = v && v->key.length == key->length &&
            memcmp(text_string(&v->key), text_string(key), key->length) == 0;
  }
  slot moved = list->slots[at];
  memmove(&list->slots[1], &list->slots[0], (size_t)at * sizeof(slot));
  list->slots[0] = moved;
  return found;
}

/* The caller holds the lock. */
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
  TRY(plan_compile(v->graph, &cache->options, &v->plan));
  graph_trim(v->graph);
  return WEFT_OK;
}

/* Puts the variant for `key` in `own`. The caller holds the lock, so it is compiled only once. */
static weft_status fetch_variant(const step_call *call, const text *key, slot *own) {
  variant_cache *cache = call->step->compiled;
  slot *shared = &cache->recent.slots[0];
  vacate(own);
  if (!bring_forward(&cache->recent, key)) {
    vacate(shared);
    TRY_ALLOC(shared->variant = memory_alloc_zeroed(1, sizeof(variant)));
    shared->variant->references = 1;
    weft_status status = compile_variant(call, key, shared->variant);
    if (status != WEFT_OK) {
      vacate(shared);
      return status;
    }
  }
  own->variant = shared->variant;
  own->variant->references++;
  return WEFT_OK;
}

static weft_status run_deferred(step_call *call) {
  variant_cache *cache = call->step->compiled;
  deferred_state *state = call->state;
  slot *own = &state->recent.slots[0];
  TRY(make_key(call, &state->key));
  if (!bring_forward(&state->recent, &state->key)) {
    mutex_lock(&cache->lock);
    weft_status status = fetch_variant(call, &state->key, own);
    mutex_unlock(&cache->lock);
    TRY(status);
  }
  if (!own->child) TRY(execution_create(own->variant->plan, call->execution, &own->child));
  return nested_run(call, own->variant->plan, own->child, call->inputs);
}

static void vacate_all(variant_cache *cache, recent_list *list) {
  mutex_lock(&cache->lock);
  for (int i = 0; i < CACHED_VARIANTS; i++) vacate(&list->slots[i]);
  mutex_unlock(&cache->lock);
}

static void release_deferred(step *s) {
  variant_cache *cache = s->compiled;
  vacate_all(cache, &cache->recent);
  mutex_destroy(&cache->lock);
}

static void release_deferred_state(step_call *call) {
  deferred_state *state = call->state;
  vacate_all(call->step->compiled, &state->recent);
  text_free(&state->key);
}

static const step_kind deferred_kind = {.name = "deferred",
                                        .release = release_deferred,
                                        .state_size = sizeof(deferred_state),
                                        .run = run_deferred,
                                        .release_state = release_deferred_state};

/* A constant that was kept before is not written to, as other threads may be reading it. */
static void keep_constant(graph *g, value *v, bool copy_weights) {
  if (v->storage && !v->storage->heap && copy_weights) {
    size_t bytes = type_bytes(v->type, value_count(g, v));
    storage *copy = graph_allocate(g, bytes);
    if (!copy) return;
    v->data = memcpy(copy->heap, v->data, bytes);
    v->storage = copy;
  }
  if (v->storage && !v->storage->needed) v->storage->needed = true;
}

void lower_deferred(lowering *l, const node *n, const plan_options *options) {
  step *s = lowering_add_dense_step(l, &deferred_kind, n, sizeof(variant_cache));
  if (!s) return;
  variant_cache *cache = s->compiled;
  cache->options = *options;
  mutex_init(&cache->lock);
  value_list constants = part_of(s)->constants;
  for (int i = 0; i < constants.count; i++)
    keep_constant(l->graph, constants.items[i], options->copy_weights);
}
