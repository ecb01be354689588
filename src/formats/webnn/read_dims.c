/* Sizes: numbers, the inputs' dynamic dimensions, and the expressions that weftnn's notes define.
 */
#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "formats/webnn/reader.h"
#include "formats/webnn/syntax.h"

bool reader_find_dim(const reader *r, const char *name, dim *out_size) {
  const dim *known = map_get(&r->document->dims, name, strlen(name));
  if (known && out_size) *out_size = *known;
  return known != NULL;
}

void reader_bind_dim(reader *r, const char *name, dim size) {
  dim *kept = arena_copy(r->document->scratch, &size, 1, sizeof size);
  if (!kept || !map_put(&r->document->dims, name, strlen(name), kept)) {
    graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
  }
}

dim read_dim(reader *r, const item *size, const char *what) {
  const char *name = item_is(size, ITEM_STRING) ? size->string : item_get_string(size, "name");
  dim found = 1;
  if (name) {
    if (reader_find_dim(r, name, &found)) return found;
    reader_fail(r, size, "%s has '%s', expected an integer or one of the inputs' dimensions", what,
                name);
  } else if (!item_to_int(size, &found)) {
    reader_fail(
        r, size, "%s has %s, expected an integer", what,
        item_is(size, ITEM_NUMBER) ? "a fraction or too large a number" : item_kind_text(size));
  }
  return dim_from_int(found);
}

static dim *new_list(reader *r, const item *sizes, const char *what) {
  if (!reader_expect(r, sizes, ITEM_ARRAY, what)) return NULL;
  dim *items = ARENA_NEW(r->document->scratch, dim, sizes->count);
  if (!items) graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return items;
}

int_list read_dims(reader *r, const item *sizes, const char *what) {
  static const dim none[1];
  dim *items = new_list(r, sizes, what);
  if (!items) return (int_list){0, none};
  int count = 0;
  EACH_ITEM(size, sizes) items[count++] = read_dim(r, size, what);
  return (int_list){count, items};
}

static dim new_input_dim(reader *r, const item *size, const char *name) {
  document_reader *d = r->document;
  const item *bounds = item_first(item_get(item_get(d->notes, "bounds"), name));
  int64_t low = 0, high = -1;
  bool noted = bounds && item_to_int(bounds, &low) && item_to_int(bounds->next, &high);
  if ((!noted && !item_to_int(item_get(size, "maxSize"), &high)) || low < 0 || high < low) {
    reader_fail(r, size, "dimension '%s' has no valid maxSize", name);
    return 1;
  }
  high = min_i64(high, MAX_ELEMENTS);
  low = min_i64(low, high);
  text_format(&d->input_dims, ", %s", name);
  const weft_model_options *options = d->source->options;
  for (size_t i = options->dim_count; i-- > 0;) {
    int64_t fixed = options->dims[i].size;
    if (strcmp(options->dims[i].name, name) != 0) continue;
    if (fixed >= low && fixed <= high) return fixed;
    graph_fail(r->graph, WEFT_TYPE_ERROR,
               "dimension '%s' is set to %" PRId64 ", expected %" PRId64 " to %" PRId64, name,
               fixed, low, high);
  }
  return dim_symbol(r->graph->dims, name, low, high);
}

int_list read_input_shape(reader *r, const item *sizes, bool nested) {
  EACH_ITEM(size, sizes) {
    const char *name = item_get_string(size, "name");
    if (!name || reader_find_dim(r, name, NULL)) continue;
    reader_bind_dim(r, name,
                    nested ? dim_data_symbol(r->graph->dims, "carried", 0, MAX_ELEMENTS)
                           : new_input_dim(r, size, name));
  }
  return read_dims(r, sizes, "shape");
}

static dim read_terms(reader *r, const item *terms) {
  dim_table *t = r->graph->dims;
  dim sum = 0;
  EACH_ITEM(term, terms) {
    int_list factors = read_dims(r, term, "a term");
    sum = dim_add(t, sum, dim_product(t, factors.items, factors.count));
  }
  return sum;
}

static dim read_expression(reader *r, const item *definition) {
  static dim (*const functions[])(dim_table *, dim, dim) = {
      [DIM_SUM] = dim_add,   [DIM_PRODUCT] = dim_mul, [DIM_FLOOR_DIV] = dim_floor_div,
      [DIM_MIN] = dim_min,   [DIM_MAX] = dim_max,     [DIM_BROADCAST] = dim_broadcast,
      [DIM_LESS] = dim_less, [DIM_EQUAL] = dim_equal};
  dim_table *t = r->graph->dims;
  const item *terms = item_get(definition, "terms");
  if (terms) return read_terms(r, terms);
  EACH_ITEM(member, definition) {
    if (member->kind != ITEM_ARRAY) continue;
    int_list x = read_dims(r, member, member->key);
    if (x.count == 3 && !strcmp(member->key, "select"))
      return dim_select(t, x.items[0], x.items[1], x.items[2]);
    if (x.count == 2 && !strcmp(member->key, "mod")) return dim_mod(t, x.items[0], x.items[1]);
    if (x.count == 2 && !strcmp(member->key, "scale") && dim_is_static(x.items[1]))
      return dim_scale(t, x.items[0], dim_scale_from_bits(x.items[1]));
    for (int kind = DIM_SUM; x.count == 2 && kind < COUNT_OF(functions); kind++) {
      if (!strcmp(member->key, dim_operation_names[kind]))
        return functions[kind](t, x.items[0], x.items[1]);
    }
  }
  reader_fail(r, definition, "a size's definition has no operation that weftnn knows");
  return 1;
}

void read_definitions(reader *r, const item *definitions) {
  EACH_ITEM(definition, definitions) {
    const item *name = item_get(definition, "name");
    if (!reader_expect(r, name, ITEM_STRING, "a size's name")) return;
    reader_bind_dim(r, name->string, read_expression(r, definition));
  }
}
