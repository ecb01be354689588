#include "graph/lookup.h"

#include <math.h>

#include "base/integer.h"
#include "graph/ops/strings.h"
#include "graph/strings.h"

typedef struct {
  uint64_t code;    /* a number's bits, or a string's hash */
  int64_t position; /* the key's, plus 1; 0 where the slot is free */
} key_slot;

struct key_table {
  data_type type;
  int64_t count;
  const void *keys;
  int slot_bits;
  key_slot *slots;
};

/* Bits that are the same just when two numbers count as equal. */
static uint64_t number_bits(data_type type, const void *data, int64_t index) {
  if (!type_is_float(type)) return (uint64_t)element_int(type, data, index);
  const double x = element_real(type, data, index);
  uint64_t bits = 0;
  if (x != 0) memcpy(&bits, &x, sizeof x);
  return isnan(x) ? UINT64_MAX : bits;
}

static uint64_t code_of(data_type type, const void *data, int64_t index) {
  if (type != WEFT_STRING) return number_bits(type, data, index);
  uint64_t hash = 0;
  for (const char *c = element_string(data, index); *c; c++) hash = hash * 263 + (uint8_t)*c;
  return hash;
}

/* The slot that has the element, or the free one where it belongs. Only a string is given. */
static inline key_slot *find_slot(const key_table *t, uint64_t code, const char *string) {
  const uint64_t mask = ((uint64_t)1 << t->slot_bits) - 1;
  for (uint64_t at = code * 0x9E3779B97F4A7C15u >> (64 - t->slot_bits);; at = (at + 1) & mask) {
    key_slot *slot = &t->slots[at];
    if (!slot->position) return slot;
    if (slot->code != code) continue;
    if (!string || !strcmp(string, element_string(t->keys, slot->position - 1))) return slot;
  }
}

static key_slot *slot_of(const key_table *t, uint64_t code, const void *data, int64_t index) {
  return find_slot(t, code, t->type == WEFT_STRING ? element_string(data, index) : NULL);
}

const key_table *key_table_create(graph *g, const value *keys) {
  if (!keys->data) graph_fail(g, WEFT_TYPE_ERROR, "the keys are not constant");
  if (graph_failed(g)) return NULL;
  const int64_t count = value_count(g, keys);
  int slot_bits = 1;
  while ((int64_t)1 << slot_bits <= 2 * count) slot_bits++;
  key_table table = {keys->type, count,
                     arena_copy(g->memory, keys->data, type_bytes(keys->type, count), 1), slot_bits,
                     ARENA_NEW(g->memory, key_slot, (int64_t)1 << slot_bits)};
  if (graph_failed(g)) return NULL;
  for (int64_t i = count; i-- > 0;) {
    const uint64_t code = code_of(table.type, table.keys, i);
    *slot_of(&table, code, table.keys, i) = (key_slot){code, i + 1};
  }
  return arena_copy(g->memory, &table, 1, sizeof table);
}

static inline int64_t position_in(const key_table *table, const key_slot *slot) {
  return slot->position ? slot->position - 1 : table->count;
}

int64_t key_table_find(const key_table *table, const void *data, int64_t index) {
  return position_in(table, slot_of(table, code_of(table->type, data, index), data, index));
}

void key_table_find_range(const key_table *table, const void *data, int64_t begin, int64_t end,
                          int64_t *out_positions) {
  const key_table t = *table;
  for (int64_t i = begin; i < end; i++) {
    out_positions[i] = t.type == WEFT_INT64
                           ? position_in(&t, find_slot(&t, ((const uint64_t *)data)[i], NULL))
                           : key_table_find(table, data, i);
  }
}

int64_t key_table_count(const key_table *table) {
  return table->count;
}

tensor key_table_keys(const key_table *table) {
  return tensor_dense(table->type, 1, &table->count, (void *)table->keys);
}

value *op_lookup(graph *g, value *x, const value *keys) {
  if (x->type != keys->type) {
    return graph_fail(g, WEFT_TYPE_ERROR, "the input has type %s, but the keys have type %s",
                      type_name(x->type), type_name(keys->type));
  }
  return graph_op(g, OP_LOOKUP, VALUES(x), &(prepared_options){key_table_create(g, keys)});
}

int keys_compare(const tensor *keys, int64_t a, int64_t b) {
  if (keys->type == WEFT_STRING) {
    return strcmp(element_string(keys->data, a), element_string(keys->data, b));
  }
  const int64_t x = element_int(keys->type, keys->data, a);
  const int64_t y = element_int(keys->type, keys->data, b);
  return (x > y) - (x < y);
}

void keys_sort(const tensor *keys, int64_t *out_order, int64_t *spare) {
  const int64_t count = tensor_count(keys);
  for (int64_t i = 0; i < count; i++) out_order[i] = i;
  int64_t sorted = 1;
  while (sorted < count && keys_compare(keys, sorted - 1, sorted) <= 0) sorted++;
  for (int64_t width = 1; sorted < count && width < count; width *= 2) {
    memcpy(spare, out_order, (size_t)count * sizeof *spare);
    for (int64_t start = 0; start < count; start += 2 * width) {
      const int64_t middle = min_i64(start + width, count), end = min_i64(middle + width, count);
      for (int64_t i = start, a = start, b = middle; i < end; i++) {
        const bool first = b == end || (a < middle && keys_compare(keys, spare[a], spare[b]) <= 0);
        out_order[i] = spare[first ? a++ : b++];
      }
    }
  }
}
