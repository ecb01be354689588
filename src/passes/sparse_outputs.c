#include "passes/sparse_outputs.h"

#include <string.h>

#include "passes/fold.h"
#include "passes/match.h"

/* A smaller constant is copied within the cache. One element in SPARSITY may be other than zero. */
enum { LEAST_BYTES = 1 << 19, SPARSITY = 32 };

/* Counts the elements that are not zero, as far as `most`. It lists them if there is a list. */
static int64_t find_elements(const value *v, int64_t most, int64_t *out_places,
                             char *out_elements) {
  static const int64_t zero = 0;
  const size_t size = type_bytes(v->type, 1);
  int64_t found = 0;
  for (int64_t i = 0, count = static_count(v); i < count && found < most; i++) {
    const char *element = (const char *)v->data + i * size;
    if (memcmp(element, &zero, size) == 0) continue;
    if (out_places) {
      out_places[found] = i;
      memcpy(out_elements + found * size, element, size);
    }
    found++;
  }
  return found;
}

static value *scattered(graph *g, value *v) {
  if (!value_has_numbers(v) || type_bits(v->type) < 8) return v;
  const int64_t count = static_count(v);
  if (type_bytes(v->type, count) < LEAST_BYTES) return v;
  const dim found = find_elements(v, count / SPARSITY, NULL, NULL);
  if (found == count / SPARSITY) return v;
  void *places, *elements;
  const value_list operands = VALUES(op_expand(g, graph_scalar(g, v->type, 0), INTS(count)),
                                     graph_constant_new(g, WEFT_INT64, 1, &found, &places),
                                     graph_constant_new(g, v->type, 1, &found, &elements));
  if (graph_failed(g)) return v;
  find_elements(v, found, places, elements);
  return op_reshape(g, graph_op(g, OP_SCATTER_ELEMENTS, operands, NULL), shape_of(v));
}

void scatter_sparse_outputs(graph *g) {
  for (int i = 0; i < g->outputs.count && !graph_failed(g); i++) {
    g->outputs.items[i].value = scattered(g, g->outputs.items[i].value);
  }
}
