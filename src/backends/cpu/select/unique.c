/* unique. A hash table finds the groups of single elements, if they are few. Else a sort does. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/select/ranking.h"
#include "graph/ops/selection.h"

/* The table stays in the second-level cache, and at most a quarter full. */
enum { MOST_SLOT_BITS = 15, SLOTS_FOR_A_GROUP = 4 };

typedef struct {
  int64_t key;
  int32_t first, count;
  int32_t number; /* among the results */
} group;

static int slot_bits(int64_t size) {
  int bits = 2;
  while (bits < MOST_SLOT_BITS && (int64_t)1 << bits < size) bits++;
  return bits;
}

/* Sorting takes two entries for each item. Hashing takes its group's number, and beside the table
 * the groups and two entries for each. */
static weft_status bind(step_call *call) {
  const int64_t size = call->inputs[0].shape[0], slots = (int64_t)1 << slot_bits(size);
  if (size > RANKING_MOST_ITEMS) return WEFT_OK;
  call->scratch_bytes = (uint64_t)size * 2 * sizeof(ranked) + (uint64_t)slots * sizeof(uint16_t) +
                        (uint64_t)slots / SLOTS_FOR_A_GROUP * (sizeof(group) + 2 * sizeof(ranked));
  return WEFT_OK;
}

static weft_status size_outputs(step_call *call, int64_t count) {
  for (int i = 0; i < 3; i++) {
    TRY(call->size_output(call, i, 1, i == 1 ? call->inputs[0].shape : &count));
  }
  return WEFT_OK;
}

/* Finds the groups in order of occurrence, and counts them. It gives up, with -1, if they are too
 * many or collide too often. */
static int64_t hash_items(ranking r, int64_t size, int bits, uint16_t *slots, group *groups,
                          int32_t *out_memberships) {
  const uint64_t last = ((uint64_t)1 << bits) - 1;
  memset(slots, 0, (last + 1) * sizeof *slots);
  int32_t count = 0;
  for (int64_t i = 0, collisions = 0; i < size; i++) {
    const int64_t key = ranking_wide_key(&r, i);
    const uint64_t folded = (uint64_t)key ^ (uint64_t)key >> 32;
    uint64_t slot = folded * 0x9E3779B97F4A7C15u >> (64 - bits);
    for (; slots[slot] && groups[slots[slot] - 1].key != key; slot = (slot + 1) & last) {
      if (++collisions > size) return -1;
    }
    if (!slots[slot]) {
      if ((uint64_t)count * SLOTS_FOR_A_GROUP > last) return -1;
      groups[count] = (group){key, (int32_t)i, 0, count};
      slots[slot] = (uint16_t)++count;
    }
    groups[out_memberships[i] = slots[slot] - 1].count++;
  }
  return count;
}

static weft_status run_by_hashing(step_call *call, const ranking *r, bool *out_done) {
  const int64_t size = call->inputs[0].shape[0];
  const int bits = slot_bits(size);
  const int64_t most = ((int64_t)1 << bits) / SLOTS_FOR_A_GROUP;
  group *groups = call->scratch;
  ranked *sorted = (ranked *)(groups + most);
  int32_t *memberships = (int32_t *)(sorted + 2 * most);
  const int64_t count =
      hash_items(*r, size, bits, (uint16_t *)(memberships + size), groups, memberships);
  *out_done = count >= 0;
  if (!*out_done) return WEFT_OK;
  if (((const unique_options *)call->options)->sorted) {
    for (int64_t i = 0; i < count; i++) sorted[i].place = groups[i].first;
    ranking_sort(r, sorted, sorted + count, count);
    for (int32_t i = 0; i < count; i++) groups[memberships[sorted[i].place]].number = i;
  }
  TRY(size_outputs(call, count));
  for (int64_t i = 0; i < count; i++) {
    ((int64_t *)call->outputs[0].data)[groups[i].number] = groups[i].first;
    ((int64_t *)call->outputs[2].data)[groups[i].number] = groups[i].count;
  }
  int64_t *numbers = call->outputs[1].data;
  for (int64_t i = 0; i < size; i++) numbers[i] = groups[memberships[i]].number;
  return WEFT_OK;
}

static inline bool opens_group(const ranked *sorted, int64_t at) {
  return at == 0 || sorted[at].key != sorted[at - 1].key;
}

/* Gives the item that opens each group the number of groups that open before it in the input. */
static void number_by_occurrence(const ranked *sorted, int64_t size, int32_t *out_numbers) {
  for (int64_t i = 0; i < size; i++) out_numbers[sorted[i].place] = opens_group(sorted, i);
  for (int32_t i = 0, groups = 0; i < size; i++) {
    const int32_t opens = out_numbers[i];
    out_numbers[i] = groups;
    groups += opens;
  }
}

static weft_status run_by_sorting(step_call *call, const ranking *r) {
  const bool keeps_sorted = ((const unique_options *)call->options)->sorted;
  int64_t size = call->inputs[0].shape[0], count = 0;
  ranked *sorted = call->scratch;
  for (int64_t i = 0; i < size; i++) sorted[i].place = (int32_t)i;
  ranking_sort(r, sorted, sorted + size, size);
  for (int64_t i = 0; i < size; i++) count += opens_group(sorted, i);
  TRY(size_outputs(call, count));
  int64_t *firsts = call->outputs[0].data, *groups = call->outputs[1].data;
  int64_t *counts = call->outputs[2].data;
  int32_t *numbers = (int32_t *)(sorted + size);
  if (!keeps_sorted) number_by_occurrence(sorted, size, numbers);
  for (int64_t begin = 0, end = 0, rank = 0; begin < size; begin = end, rank++) {
    const int64_t own = keeps_sorted ? rank : numbers[sorted[begin].place];
    for (; end < size && sorted[end].key == sorted[begin].key; end++) {
      groups[sorted[end].place] = own;
    }
    firsts[own] = sorted[begin].place;
    counts[own] = end - begin;
  }
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const tensor *in = &call->inputs[0];
  if (in->shape[0] > RANKING_MOST_ITEMS) return reference_step_run(call);
  ranking r = ranking_of(call, in, false);
  r.stride = r.length = tensor_span(in, 1, in->rank);
  r.team = call;
  bool done = false;
  if (r.length == 1) TRY(run_by_hashing(call, &r, &done));
  return done ? WEFT_OK : run_by_sorting(call, &r);
}

static const step_kind unique_kind = {.name = "unique",
                                      .state_size = sizeof(void *),
                                      .bind = bind,
                                      .run = run,
                                      .release_state = reference_step_release};

bool cpu_lower_unique(lowering *l, const node *n) {
  if (n->op != OP_UNIQUE || !ranking_takes(n->inputs.items[0]->type)) return false;
  lowering_add_dense_step(l, &unique_kind, n, 0);
  return true;
}
