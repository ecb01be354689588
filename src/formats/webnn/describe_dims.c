/* An expression is named by its own text, with the parts that commute in alphabetical order. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "formats/webnn/describe.h"
#include "formats/webnn/syntax.h"
#include "graph/polynomial.h"

/* A longer name is replaced by its hash. */
enum { MAX_NAME_LENGTH = 80 };

static int64_t written_maximum(const dim_expression *symbol) {
  return symbol->high < INT32_MAX ? symbol->high : max_i64(DEFAULT_MAX_SIZE, symbol->low);
}

static void bind_largest(describer *d) {
  const dim_table *t = d->graph->dims;
  d->largest = ARENA_NEW(d->memory, int64_t, t->expressions.count);
  d->depths = ARENA_NEW(d->memory, int, t->expressions.count);
  if (!d->largest) return;
  for (int i = 0; i < t->expressions.count; i++)
    d->largest[i] = written_maximum(&t->expressions.items[i]);
  dim_evaluate(t, d->largest);
}

const char *name_new_symbol(describer *d, dim size) {
  if (!dim_is_symbol(d->graph->dims, size) || dim_names_find(&d->dims, size)) return NULL;
  const dim_expression *e = dim_lookup(d->graph->dims, size);
  const char *name = name_pool_take(&d->dim_pool, e->from_data ? "size" : e->name);
  dim_names_set(&d->dims, size, name);
  return name;
}

item *describe_input_symbols(describer *d) {
  const graph *g = d->graph;
  item *bounds = item_new(d->memory, ITEM_OBJECT);
  bind_largest(d);
  for (int i = 0; i < g->inputs.count; i++) {
    const value *input = g->inputs.items[i].value;
    for (int axis = 0; axis < input->rank; axis++) {
      const char *name = name_new_symbol(d, input->shape[axis]);
      const dim_expression *e = dim_lookup(g->dims, input->shape[axis]);
      if (!name || (e->low == 0 && e->high == written_maximum(e))) continue;
      item_set(bounds, name, item_ints(d->memory, (int_list){2, (int64_t[]){e->low, e->high}}));
    }
  }
  return bounds;
}

item *describe_dim(describer *d, dim size) {
  if (dim_is_static(size)) return item_int(d->memory, size);
  if (graph_failed(d->graph)) return NULL;
  item *object = item_new(d->memory, ITEM_OBJECT);
  item_set(object, "name", item_string(d->memory, dim_names_get(&d->dims, size)));
  item_set(object, "maxSize",
           item_int(d->memory, clamp_i64(d->largest[dim_index(size)], 1, INT32_MAX)));
  return object;
}

item *describe_dims(describer *d, int_list sizes) {
  item *array = item_new(d->memory, ITEM_ARRAY);
  for (int i = 0; i < sizes.count; i++) item_append(array, describe_dim(d, sizes.items[i]));
  return array;
}

/* A part of an expression: its text, and how a definition refers to it. */
typedef struct {
  const char *text;
  item *item;
  int depth;
} part;

static int alphabetically(const void *left, const void *right) {
  return strcmp(((const part *)left)->text, ((const part *)right)->text);
}

static const char *or_empty(const char *string) {
  return string ? string : "";
}

static part describe_part(describer *d, dim size) {
  if (dim_is_static(size)) {
    return (part){or_empty(arena_format(d->memory, "%" PRId64, size)), item_int(d->memory, size)};
  }
  const char *name = dim_names_get(&d->dims, size);
  return (part){name, item_string(d->memory, name), d->depths[dim_index(size)]};
}

static part join(describer *d, const part *parts, int count, const char *separator) {
  part whole = {"", item_new(d->memory, ITEM_ARRAY)};
  for (int i = 0; i < count; i++) {
    whole.text =
        or_empty(arena_format(d->memory, "%s%s%s", whole.text, i ? separator : "", parts[i].text));
    whole.depth = (int)max_i64(whole.depth, parts[i].depth);
    item_append(whole.item, parts[i].item);
  }
  return whole;
}

static part describe_term(describer *d, const dim_term *term) {
  part factors[1 + DIM_MAX_FACTORS];
  int count = 0;
  if (term->coefficient != 1 || !term->factors[0])
    factors[count++] = describe_part(d, term->coefficient);
  int first = count;
  for (int i = 0; i < DIM_MAX_FACTORS && term->factors[i]; i++) {
    factors[count++] = describe_part(d, term->factors[i]);
  }
  qsort(factors + first, (size_t)(count - first), sizeof *factors, alphabetically);
  return join(d, factors, count, "*");
}

static part describe_polynomial(describer *d, const dim_expression *e) {
  part terms[POLYNOMIAL_MAX_TERMS];
  for (int i = 0; i < e->term_count; i++) terms[i] = describe_term(d, &e->terms[i]);
  bool has_constant = !e->terms[e->term_count - 1].factors[0];
  qsort(terms, (size_t)(e->term_count - has_constant), sizeof *terms, alphabetically);
  return join(d, terms, e->term_count, " + ");
}

/* dim_mod wraps its polynomial in a sum that has a remainder's bounds. Finds its two operands. */
static bool is_remainder(dim_table *t, dim size, dim *out_operands) {
  dim_expression sum = *dim_lookup(t, size);
  if (sum.kind != DIM_SUM || sum.operands[1] != 0) return false;
  dim_expression rest = *dim_lookup(t, sum.operands[0]);
  for (int i = 0; i < rest.term_count; i++) {
    for (int k = 0; k < DIM_MAX_FACTORS && rest.terms[i].factors[k]; k++) {
      dim_expression quotient = *dim_lookup(t, rest.terms[i].factors[k]);
      if (quotient.kind != DIM_FLOOR_DIV) continue;
      if (dim_mod(t, quotient.operands[0], quotient.operands[1]) != size) continue;
      memcpy(out_operands, quotient.operands, sizeof quotient.operands);
      return true;
    }
  }
  return false;
}

static part describe_call(describer *d, dim_expression e, const char *operation, bool commutes) {
  part operands[3];
  int count = e.kind == DIM_SELECT ? 3 : 2;
  for (int i = 0; i < count; i++) operands[i] = describe_part(d, e.operands[i]);
  if (commutes) qsort(operands, 2, sizeof *operands, alphabetically);
  part call = join(d, operands, count, ", ");
  call.text = or_empty(arena_format(d->memory, "%s(%s)", operation, call.text));
  return call;
}

const char *define_dim_in_notes(void *context, dim size) {
  describer *d = context;
  dim_expression e = *dim_lookup(d->graph->dims, size);
  if (e.kind == DIM_SYMBOL) {
    graph_fail(d->graph, WEFT_NOT_SUPPORTED_ERROR, "no input's shape has the dimension '%s'",
               e.name);
    return "";
  }
  bool remainder = is_remainder(d->graph->dims, size, e.operands);
  bool commutes = !remainder && e.kind != DIM_FLOOR_DIV && e.kind != DIM_LESS &&
                  e.kind != DIM_SELECT && e.kind != DIM_SCALE;
  const char *operation = remainder ? "mod" : dim_operation_names[e.kind];
  part whole = e.kind == DIM_POLYNOMIAL ? describe_polynomial(d, &e)
                                        : describe_call(d, e, operation, commutes);
  size_t length = strlen(whole.text);
  if (length > MAX_NAME_LENGTH) {
    whole.text =
        or_empty(arena_format(d->memory, "size_%016" PRIx64, hash_bytes(whole.text, length)));
  }
  const char *name = name_pool_take(&d->dim_pool, whole.text);
  dim_definition definition = {d->depths[dim_index(size)] = whole.depth + 1,
                               item_new(d->memory, ITEM_OBJECT)};
  item_set(definition.item, "name", item_string(d->memory, name));
  item_set(definition.item, operation, whole.item);
  if (!graph_failed(d->graph) && !VECTOR_PUSH(&d->definitions, definition)) return NULL;
  return name;
}

static int parts_first(const void *left, const void *right) {
  const dim_definition *a = left, *b = right;
  if (a->depth != b->depth) return a->depth - b->depth;
  return strcmp(a->item->first->string, b->item->first->string);
}

item *take_definitions(describer *d) {
  item *array = item_new(d->memory, ITEM_ARRAY);
  if (d->definitions.count == 0) return array;
  qsort(d->definitions.items, (size_t)d->definitions.count, sizeof(dim_definition), parts_first);
  for (int i = 0; i < d->definitions.count; i++) item_append(array, d->definitions.items[i].item);
  d->definitions.count = 0;
  return array;
}
