#include "backends/weight_store.h"

#include <string.h>

#include "base/integer.h"
#include "base/stop.h"
#include "base/system.h"
#include "base/text.h"

typedef struct weight_block weight_block;

/* Smaller weights are not worth comparing. */
enum { LEAST_COMPARED_BYTES = 4096, SAMPLES = 16, SAMPLE_BYTES = 64 };

/* One request's weights. */
typedef struct weight_entry {
  text key;            /* empty if they are not shared */
  uint64_t content[2]; /* a second key: their size, and a hash of a sample. 0 if they have none. */
  size_t offset;
  const char *replayed; /* if set, its bytes are there, and not in the block */
  weight_block *block;
  const struct weight_entry *twin; /* if set, it has the same bytes, and this one has none */
} weight_entry;

/* The weights that one set was the first to ask for. */
struct weight_block {
  int references; /* under brief_lock */
  char *packed;
  size_t bytes;
  int count;
  weight_entry entries[];
};

typedef struct wanted_weights {
  weight_request request;
  text key;
  uint64_t signature;
  const weight_entry *entry;
  bool is_new;
} wanted_weights;

static void append_numbers(text *key, const int64_t *numbers, int count) {
  text_append(key, (const char *)&count, sizeof count);
  if (count > 0) text_append(key, (const char *)numbers, (size_t)count * sizeof *numbers);
}

/* A small constant has no storage to be known by, so it is known by its content. */
static void append_source(text *key, const value *v) {
  if (!v) {
    append_numbers(key, NULL, 0);
    return;
  }
  const int64_t identity[] = {v->type, (int64_t)value_bytes(v),
                              v->storage ? (int64_t)v->storage->serial : 0,
                              v->storage ? (intptr_t)v->data : 0};
  append_numbers(key, identity, COUNT_OF(identity));
  if (!v->storage) text_append(key, v->data, value_bytes(v));
}

static text key_of(const char *features, const weight_request *r) {
  text key = {0};
  if (!r->method) return key;
  text_format(&key, "%s/%s/%zu/", features, r->method, r->bytes);
  for (int i = 0; i < WEIGHT_SOURCES; i++) append_source(&key, r->sources[i]);
  append_numbers(&key, r->settings.items, r->settings.count);
  if (!r->region) return key;
  append_numbers(&key, &(int64_t){(char *)r->region->data - (const char *)r->sources[0]->data}, 1);
  append_numbers(&key, r->region->shape, r->region->rank);
  append_numbers(&key, r->region->strides, r->region->rank);
  return key;
}

static uint64_t hash_of_numbers(const int64_t *numbers, int count) {
  return hash_bytes(numbers, (size_t)count * sizeof *numbers);
}

/* The part of the key that is the same in every process. */
static uint64_t signature_of(const weight_request *r) {
  const tensor *region = r->region;
  const uint64_t parts[] = {r->method ? hash_bytes(r->method, strlen(r->method)) : 0,
                            hash_of_numbers(r->settings.items, r->settings.count),
                            region ? hash_of_numbers(region->shape, region->rank) : 0,
                            region ? hash_of_numbers(region->strides, region->rank) : 0};
  return hash_bytes(parts, sizeof parts);
}

void weight_set_add(weight_set *set, graph *g, const char *features,
                    const weight_request *request) {
  wanted_weights wanted = {*request, key_of(features, request), signature_of(request)};
  if (!wanted.key.exhausted && VECTOR_PUSH(&set->wanted, wanted)) return;
  text_free(&wanted.key);
  graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
}

static weft_status hold(weight_set *set, weight_block *block) {
  if (set->blocks.count > 0 && set->blocks.items[set->blocks.count - 1] == block) return WEFT_OK;
  TRY_ALLOC(VECTOR_PUSH(&set->blocks, block));
  block->references++;
  return WEFT_OK;
}

static weft_status find_stored(weight_set *set, const weight_store *store) {
  for (int i = 0; i < set->wanted.count; i++) {
    wanted_weights *w = &set->wanted.items[i];
    w->entry = w->key.length ? map_get(&store->entries, w->key.bytes, w->key.length) : NULL;
    if (w->entry) TRY(hold(set, w->entry->block));
  }
  return WEFT_OK;
}

/* Gives each request that the store could not meet an entry in `block`. `seen` has those so far. */
static weft_status add_entries(weight_set *set, weight_block *block, map *seen) {
  for (int i = set->wanted.count - 1; i >= 0; i--) {
    wanted_weights *w = &set->wanted.items[i];
    if (!w->entry && w->key.length) w->entry = map_get(seen, w->key.bytes, w->key.length);
    if (w->entry) continue;
    weight_entry *entry = &block->entries[block->count++];
    *entry = (weight_entry){w->key, .offset = block->bytes, .block = block};
    block->bytes =
        memory_bytes(block->bytes + round_up((int64_t)w->request.bytes, MEMORY_ALIGNMENT));
    *w = (wanted_weights){w->request, .signature = w->signature, .entry = entry, .is_new = true};
    if (entry->key.length) TRY_ALLOC(map_put(seen, entry->key.bytes, entry->key.length, entry));
  }
  return WEFT_OK;
}

typedef struct {
  const wanted_weights *wanted;
  int64_t part;
  storage *freed[WEIGHT_SOURCES]; /* of the sources that go after their last task; else NULL */
} pack_task;

static char *address_of(const weight_entry *entry) {
  if (entry->twin) entry = entry->twin;
  return entry->replayed ? (char *)entry->replayed : entry->block->packed + entry->offset;
}

static void run_pack_task(void *tasks, int64_t index, int thread) {
  (void)thread;
  const pack_task *task = (const pack_task *)tasks + index;
  const weight_request *request = &task->wanted->request;
  if (stop_requested()) return;
  request->pack(request->context, task->part, address_of(task->wanted->entry));
  for (int i = 0; i < WEIGHT_SOURCES; i++) {
    storage *home = task->freed[i];
    if (!home || --home->packers > 0) continue;
    memory_free(home->heap);
    home->heap = NULL;
  }
}

static pack_task make_task(bool frees, const wanted_weights *w, int64_t part) {
  pack_task task = {w, part};
  for (int i = 0; frees && i < WEIGHT_SOURCES; i++) {
    storage *home = w->request.sources[i] ? w->request.sources[i]->storage : NULL;
    if (!home || !home->is_computed || home->needed) continue;
    task.freed[i] = home;
    home->packers++;
  }
  return task;
}

static weft_status pack_new(const weight_set *set, const team *threads) {
  int64_t count = 0;
  for (int i = 0; i < set->wanted.count; i++) {
    if (set->wanted.items[i].is_new) count += set->wanted.items[i].request.parts;
  }
  pack_task *tasks = memory_alloc_zeroed((size_t)count, sizeof *tasks), *next = tasks;
  TRY_ALLOC(tasks);
  for (int i = set->wanted.count - 1; i >= 0; i--) {
    const wanted_weights *w = &set->wanted.items[i];
    for (int64_t part = 0; w->is_new && part < w->request.parts; part++) {
      *next++ = make_task(set->frees_sources, w, part);
    }
  }
  team_run(threads, count, run_pack_task, tasks);
  memory_free(tasks);
  return stop_check();
}

static uint64_t hash_of_sample(const char *packed, size_t bytes) {
  char sample[SAMPLES][SAMPLE_BYTES];
  for (size_t i = 0; i < SAMPLES; i++) {
    memcpy(sample[i], packed + (bytes - SAMPLE_BYTES) / (SAMPLES - 1) * i, SAMPLE_BYTES);
  }
  return hash_bytes(sample, sizeof sample);
}

/* Weights that a pass has computed, such as a filter times a normalisation, come from a new
 * constant in each branch and variant. Only their packed bytes show that the store has them
 * already. */
static weft_status find_twin(weight_set *set, const weight_store *store, weight_entry *entry,
                             size_t bytes) {
  if (entry->key.length == 0 || bytes < LEAST_COMPARED_BYTES) return WEFT_OK;
  entry->content[0] = bytes;
  entry->content[1] = hash_of_sample(address_of(entry), bytes);
  brief_lock();
  const weight_entry *other = map_get(&store->entries, entry->content, sizeof entry->content);
  const weft_status status = other ? hold(set, other->block) : WEFT_OK;
  brief_unlock();
  TRY(status);
  if (other && memcmp(address_of(other), address_of(entry), bytes) == 0) entry->twin = other;
  return WEFT_OK;
}

static size_t room_of(const weight_block *block, int index) {
  return (index + 1 < block->count ? block->entries[index + 1].offset : block->bytes) -
         block->entries[index].offset;
}

/* Moves the block's weights into one with no room for those that have a twin. */
static weft_status drop_twins(weight_set *set, const weight_store *store, weight_block *block) {
  size_t kept = 0;
  for (int i = 0; i < block->count; i++) {
    TRY(find_twin(set, store, &block->entries[i], room_of(block, i)));
    if (!block->entries[i].twin) kept += room_of(block, i);
  }
  if (kept == block->bytes) return WEFT_OK;
  char *packed = memory_alloc(kept), *next = packed;
  TRY_ALLOC(packed);
  for (int i = 0; i < block->count; i++) {
    weight_entry *entry = &block->entries[i];
    const size_t room = entry->twin ? 0 : room_of(block, i);
    memcpy(next, block->packed + entry->offset, room);
    entry->offset = (size_t)(next - packed);
    next += room;
  }
  memory_free(block->packed);
  block->packed = packed;
  block->bytes = kept;
  return WEFT_OK;
}

static weft_status add_to_log(const weight_set *set, weight_log *log) {
  for (int i = 0; i < set->wanted.count; i++) {
    const weight_request *r = &set->wanted.items[i].request;
    const weight_entry *entry = set->wanted.items[i].entry;
    TRY_ALLOC(VECTOR_PUSH(
        &log->weights,
        (logged_weights){set->wanted.items[i].signature, address_of(entry), r->bytes,
                         entry->content[1], r->method && !strcmp(r->method, ALIGNING_METHOD)}));
  }
  return WEFT_OK;
}

/* In place of packing the new entries, which are those of `block`. */
static weft_status take_from_log(const weight_set *set, weight_log *log, weight_block *block) {
  for (int i = 0; i < set->wanted.count; i++) {
    const wanted_weights *w = &set->wanted.items[i];
    const logged_weights *x =
        log->taken < log->weights.count ? &log->weights.items[log->taken++] : NULL;
    if (!x || x->bytes != w->request.bytes || x->signature != w->signature)
      return error_set(WEFT_DATA_ERROR, "the weights that were kept are not those of the graph");
    if (!w->is_new) continue;
    const int index = (int)(w->entry - block->entries);
    weight_entry *entry = &block->entries[index];
    entry->replayed = x->packed;
    entry->content[0] = x->sample ? room_of(block, index) : 0;
    entry->content[1] = x->sample;
  }
  return WEFT_OK;
}

static weft_status fill(weight_set *set, weight_store *store, weight_block *block,
                        const team *threads) {
  if (store->log && store->log->is_replayed) return take_from_log(set, store->log, block);
  TRY_ALLOC(block->packed = memory_alloc_zeroed(1, block->bytes));
  TRY(pack_new(set, threads));
  TRY(drop_twins(set, store, block));
  return store->log ? add_to_log(set, store->log) : WEFT_OK;
}

static weft_status publish_key(weight_store *store, weight_entry *entry, const void *key,
                               size_t length) {
  if (!map_get(&store->entries, key, length))
    TRY_ALLOC(map_put(&store->entries, key, length, entry));
  return WEFT_OK;
}

/* Another thread may have packed the same weights meanwhile. The store then keeps that thread's. */
static weft_status publish(weight_store *store, weight_block *block) {
  for (weight_entry *entry = block->entries; entry < block->entries + block->count; entry++) {
    if (entry->key.length == 0 || entry->twin) continue;
    TRY(publish_key(store, entry, entry->key.bytes, entry->key.length));
    if (entry->content[0]) TRY(publish_key(store, entry, entry->content, sizeof entry->content));
  }
  return WEFT_OK;
}

static void forget_requests(weight_set *set) {
  for (int i = 0; i < set->wanted.count; i++) text_free(&set->wanted.items[i].key);
  VECTOR_FREE(&set->wanted);
}

weft_status weight_set_pack(weight_set *set, weight_store *store, const team *threads) {
  if (set->wanted.count == 0) return WEFT_OK;
  brief_lock();
  weft_status status = find_stored(set, store);
  brief_unlock();
  TRY(status);
  weight_block *block =
      memory_alloc_zeroed(1, sizeof *block + (size_t)set->wanted.count * sizeof(weight_entry));
  TRY_ALLOC(block);
  if (hold(set, block) != WEFT_OK) {
    memory_free(block);
    return WEFT_OUT_OF_MEMORY_ERROR;
  }
  map seen = {0};
  status = add_entries(set, block, &seen);
  map_free(&seen);
  TRY(status);
  TRY(fill(set, store, block, threads));
  for (int i = 0; i < set->wanted.count; i++) {
    *set->wanted.items[i].request.out_packed = address_of(set->wanted.items[i].entry);
  }
  forget_requests(set);
  for (int i = 0; i < set->blocks.count; i++) {
    if (set->blocks.items[i]->bytes > set->bytes) set->bytes = set->blocks.items[i]->bytes;
  }
  brief_lock();
  status = publish(store, block);
  brief_unlock();
  return status;
}

static void withdraw_key(weight_store *store, const weight_entry *entry, const void *key,
                         size_t length) {
  if (map_get(&store->entries, key, length) == entry) map_remove(&store->entries, key, length);
}

/* Gives whether the block is now unused, and out of the store. */
static bool let_go(weight_store *store, weight_block *block) {
  if (--block->references > 0) return false;
  for (weight_entry *entry = block->entries; entry < block->entries + block->count; entry++) {
    if (entry->key.length == 0) continue;
    withdraw_key(store, entry, entry->key.bytes, entry->key.length);
    withdraw_key(store, entry, entry->content, sizeof entry->content);
  }
  if (store->entries.count == 0) map_free(&store->entries);
  return true;
}

void weight_set_release(weight_set *set, weight_store *store) {
  forget_requests(set);
  for (int i = 0; i < set->blocks.count; i++) {
    weight_block *block = set->blocks.items[i];
    brief_lock();
    const bool is_unused = let_go(store, block);
    brief_unlock();
    if (!is_unused) continue;
    for (int k = 0; k < block->count; k++) text_free(&block->entries[k].key);
    memory_free(block->packed);
    memory_free(block);
  }
  VECTOR_FREE(&set->blocks);
}
