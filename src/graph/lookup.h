/* Finding elements among constant keys, by a hash table that is built at load. */
#ifndef WEFT_GRAPH_LOOKUP_H
#define WEFT_GRAPH_LOOKUP_H

#include "graph/graph.h"

typedef struct key_table key_table;

/* A table of a constant's elements, in the graph's arena. NULL after a failure. */
const key_table *key_table_create(graph *g, const value *keys);

/* The position of the first key that equals element `index` of `data`, which has the keys' type.
 * If none does, the number of keys. NaN equals NaN, and 0 equals -0. */
int64_t key_table_find(const key_table *table, const void *data, int64_t index);

/* The same for elements `begin` to `end` - 1 of aligned `data`, each into its own place. */
void key_table_find_range(const key_table *table, const void *data, int64_t begin, int64_t end,
                          int64_t *out_positions);

int64_t key_table_count(const key_table *table);
tensor key_table_keys(const key_table *table);

/* key_table_find for each element of `x`, as int64. `keys` is a constant of the type of `x`:
 * strings, integers or floats. So a mapping with a default is
 *
 *   op_gather(g, op_concat(g, VALUES(values, fallback), 0), op_lookup(g, x, keys), 0) */
value *op_lookup(graph *g, value *x, const value *keys);

/* Stores the positions of a vector's int64 or string elements in ascending order. Equal ones keep
 * their order. `spare` is scratch memory for as many. */
void keys_sort(const tensor *keys, int64_t *out_order, int64_t *spare);

/* Below, at or above 0, as element `a` of such a vector is to element `b`. */
int keys_compare(const tensor *keys, int64_t a, int64_t b);

#endif
