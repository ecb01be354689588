#include "graph/lookup.h"

#include <math.h>

#include "base/integer.h"
#include "graph/ops/strings.h"
#include "graph/strings.h"

struct key_table {
  data_type type;
  int64_t count;
  const void *keys;
  uint64_t mask;
  int64_t *slots; /* a key's position plus 1, or 0 where free */
};

/* Bits that are the same just when two numbers count as equal. */
static uint64_t number_bits(data_type type, const void *data, int64_t index) {
  if (!type_is_float(type)) return (uint64_t)element_int(type, data, index);
  const double x = element_real(type, data, index);
  uint64_t bits = 0;
  if (x != 0) memcpy(&bits, &x, sizeof x);
  return isnan(x) ? UINT64_MAX : bits;
}

/* The slot that has the element, or the free one where it belongs. */
static int64_t *find_slot(const key_table *t, const void *data, int64_t index) {
  const char *string = t->type == WEFT_STRING ? element_string(data, index) : NULL;
  const uint64_t bits = string ? 0 : number_bits(t->type, data, index);
  for (uint64_t at = string ? hash_bytes(string, strlen(string)) : hash_bytes(&bits, 8);; at++) {
    int64_t *slot = &t->slots[at & t->mask];
    if (!*slot || (string ? !strcmp(string, element_string(t->keys, *slot - 1))
                          : bits == number_bits(t->type, t->keys, *slot - 1))) {
      return slot;
    }
  }
}

const key_table *key_table_create(graph *g, const value *keys) {
  if (!keys->data) graph_fail(g, WEFT_TYPE_ERROR, "the keys are not constant");
  if (graph_failed(g)) return NULL;
  const int64_t count = value_count(g, keys);
  int64_t capacity = 1;
  while (capacity <= 2 * count) capacity *= 2;
  key_table table = {keys->type, count,
                     arena_copy(g->memory, keys->data, type_bytes(keys->type, count), 1),
                     (uint64_t)capacity - 1, ARENA_NEW(g->memory, int64_t, capacity)};
  if (graph_failed(g)) return NULL;
  for (int64_t i = count; i-- > 0;) *find_slot(&table, table.keys, i) = i + 1;
  return arena_copy(g->memory, &table, 1, sizeof table);
}

int64_t key_table_find(const key_table *table, const void *data, int64_t index) {
  const int64_t slot = *find_slot(table, data, index);
  return slot ? slot - 1 : table->count;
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
  for (int64_t width = 1; width < count; width *= 2) {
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
