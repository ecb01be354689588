/* Operators that look up categories, and those that take or give maps. */
#include "formats/onnx/operators/ml/common.h"
#include "formats/onnx/values.h"
#include "graph/ops/strings.h"

/* The place of each element among the keys, or their number. Of equal keys the last counts. */
static value *last_places(graph *g, value *x, value *keys) {
  const dim count = size_from_end(keys, 1);
  void *data;
  value *backwards = graph_constant_new(g, keys->type, 1, &count, &data);
  const size_t bytes = type_bytes(keys->type, 1);
  for (size_t i = 0; data && i < (size_t)count; i++) {
    memcpy((char *)data + i * bytes, (const char *)keys->data + ((size_t)count - 1 - i) * bytes,
           bytes);
  }
  value *places =
      op_concat(g, VALUES(index_range(g, count - 1, -1, count), index_range(g, count, 1, 1)), 0);
  return op_gather(g, places, op_lookup(g, x, backwards), 0);
}

/* The item of `values` at each place, where the place after the last has `fallback`. */
static value *item_or(graph *g, value *values, value *places, value *fallback) {
  return op_gather(g, op_concat(g, VALUES(values, op_reshape(g, fallback, INTS(1))), 0), places, 0);
}

/* The default for a mapping to this type. Those for other types cannot change the result. */
static value *read_default(onnx_node *n, data_type type) {
  graph *g = n->graph;
  value *string = onnx_string(n, "default_string", "_Unused");
  value *stored = ml_list(n, "default_tensor", ONNX_TENSOR);
  const attribute_proto *whole = onnx_attribute(n, "default_int64", ONNX_INT);
  const double real = onnx_real(n, "default_float", -0.0);
  if (stored && (stored->type != type || size_from_end(stored, 1) != 1)) {
    return graph_fail(g, WEFT_TYPE_ERROR, "'default_tensor' is not one %s", type_name(type));
  }
  if (stored || type == WEFT_STRING) return stored ? stored : string;
  if (type_is_float(type)) return graph_scalar(g, type, real);
  return op_cast(g, graph_constant(g, WEFT_INT64, 0, NULL, &(int64_t){whole ? whole->integer : -1}),
                 type);
}

/* The one list that is given, of those for strings, int64s, floats and a tensor. Absent names are
 * NULL, and come last. An empty list counts only where no other has items. */
static value *one_list(onnx_node *n, const char *const names[4]) {
  static const attribute_kind kinds[] = {ONNX_STRINGS, ONNX_INTS, ONNX_FLOATS, ONNX_TENSOR};
  value *list = NULL;
  for (int i = 0; i < COUNT_OF(kinds) && names[i]; i++) {
    value *another = ml_list(n, names[i], kinds[i]);
    if (list && another) {
      return graph_fail(n->graph, WEFT_DATA_ERROR, "it has '%s' and another such list", names[i]);
    }
    if (another) list = another;
  }
  if (list) return list;
  static const data_type types[] = {WEFT_STRING, WEFT_INT64, WEFT_FLOAT32};
  for (int i = 0; i < COUNT_OF(types) && names[i]; i++) {
    void *none;
    if (onnx_attribute(n, names[i], kinds[i])) {
      return graph_constant_new(n->graph, types[i], 1, (dim[]){0}, &none);
    }
  }
  return graph_fail(n->graph, WEFT_DATA_ERROR, "it has no '%s', '%s' or such list", names[0],
                    names[1]);
}

#define ONE_LIST(n, ...) one_list(n, (const char *const[4]){__VA_ARGS__})

static void set_mapped(onnx_node *n, value *keys, value *values, bool last_counts) {
  graph *g = n->graph;
  if (!onnx_check_count(n, "the list of values", (int)size_from_end(values, 1),
                        (int)size_from_end(keys, 1))) {
    return;
  }
  value *x = onnx_input(n, 0),
        *places = last_counts ? last_places(g, x, keys) : op_lookup(g, x, keys);
  if (n->opset < 4 && type_is_float(x->type)) { /* NaN is a key only from opset 4 */
    places =
        op_where(g, op_is_nan(g, x), size_scalar(g, WEFT_INT64, size_from_end(keys, 1)), places);
  }
  onnx_set_output(n, 0, item_or(g, values, places, read_default(n, values->type)));
}

/* From strings to integers or back, whichever the input is. */
static void set_mapped_either_way(onnx_node *n, value *strings, value *ints) {
  const bool from_strings = onnx_input(n, 0)->type == WEFT_STRING;
  set_mapped(n, from_strings ? strings : ints, from_strings ? ints : strings, true);
}

static void import_category_mapper(onnx_node *n) {
  value *strings = ml_list(n, "cats_strings", ONNX_STRINGS),
        *ints = ml_list(n, "cats_int64s", ONNX_INTS);
  if (!strings || !ints) {
    graph_fail(n->graph, WEFT_DATA_ERROR, "expected both 'cats_strings' and 'cats_int64s'");
    return;
  }
  set_mapped_either_way(n, strings, ints);
}

/* Of equal keys, the text of opset 4 takes the last, and ONNX Runtime before it the first. */
static void import_label_encoder(onnx_node *n) {
  if (n->opset >= 2) {
    value *keys = ONE_LIST(n, "keys_strings", "keys_int64s", "keys_floats", "keys_tensor");
    value *values =
        ONE_LIST(n, "values_strings", "values_int64s", "values_floats", "values_tensor");
    set_mapped(n, keys, values, n->opset >= 4);
    return;
  }
  value *classes = ml_list(n, "classes_strings", ONNX_STRINGS);
  if (!classes) {
    graph_fail(n->graph, WEFT_DATA_ERROR, "the attribute 'classes_strings' is missing");
    return;
  }
  const dim count = size_from_end(classes, 1);
  void *data;
  value *numbers = graph_constant_new(n->graph, WEFT_INT64, 1, &count, &data);
  for (dim i = 0; data && i < count; i++) element_set_int(WEFT_INT64, data, i, i);
  set_mapped_either_way(n, classes, numbers);
}

/* A float is cut to an integer, and NaN is of no category. */
static void import_one_hot_encoder(onnx_node *n) {
  graph *g = n->graph;
  value *x = onnx_input(n, 0), *categories = ONE_LIST(n, "cats_strings", "cats_int64s");
  const dim count = size_from_end(categories, 1);
  value *places =
      last_places(g, x->type == WEFT_STRING ? x : op_cast(g, x, WEFT_INT64), categories);
  if (type_is_float(x->type)) {
    places = op_where(g, op_is_nan(g, x), size_scalar(g, WEFT_INT64, count), places);
  }
  if (!onnx_flag(n, "zeros", true)) places = op_checked(g, places, NEEDS_CATEGORY, INTS(count));
  places = op_unsqueeze(g, places, x->rank);
  dim_list shape = list_from(shape_of(x));
  list_add(&shape, count);
  value *y = op_fill(g, WEFT_FLOAT32, LIST(shape), 0);
  /* An element of no category writes a 0 over the last. */
  value *last = size_scalar(g, WEFT_INT64, count - 1);
  value *marks = op_cast(g, op_lesser_or_equal(g, places, last), WEFT_FLOAT32);
  value_list operands = VALUES(y, op_min(g, places, last), marks);
  if (count > 0) y = graph_op(g, OP_SCATTER_ELEMENTS, operands, &(scatter_options){x->rank});
  onnx_set_output(n, 0, y);
}

static void import_zip_map(onnx_node *n) {
  graph *g = n->graph;
  value *scores = ml_rows(n, WEFT_FLOAT32), *labels = ml_labels(n, "classlabels_int64s");
  graph_require_equal(g, size_from_end(scores, 1), size_from_end(labels, 1),
                      "the number of scores");
  if (!graph_failed(g)) onnx_set_output_item(n, 0, onnx_map_sequence(g, labels, scores));
}

/* `width` elements of `blank`, with `values` at `places`. A place of `width` is dropped. */
static value *scattered(graph *g, value *values, value *places, dim width, value *blank) {
  const dim count = size_from_end(values, 1);
  value *sources = op_expand(g, size_scalar(g, WEFT_INT64, count), INTS(width + 1));
  sources = graph_op(g, OP_SCATTER_ELEMENTS, VALUES(sources, places, op_iota(g, WEFT_INT64, count)),
                     NULL);
  return item_or(g, values, op_slice_axis(g, sources, 0, 0, width), blank);
}

/* Keys outside the vocabulary are dropped. A word that it lists twice gets its value twice. */
static void import_dict_vectorizer(onnx_node *n) {
  graph *g = n->graph;
  const onnx_map x = onnx_map_input(n, 0);
  value *words = ONE_LIST(n, "string_vocabulary", "int64_vocabulary");
  if (graph_failed(g)) return;
  value *blank = graph_constant(g, x.values->type, 0, NULL, &(int64_t){0}); /* "" as a string */
  value *y = scattered(g, x.values, op_lookup(g, x.keys, words), words->shape[0], blank);
  onnx_set_output(n, 0, op_unsqueeze(g, op_gather(g, y, op_lookup(g, words, words), 0), 0));
}

/* In the sparse form, a key is a position. One past the end is dropped, as in ONNX Runtime. */
static void import_cast_map(onnx_node *n) {
  graph *g = n->graph;
  static const data_type types[] = {WEFT_FLOAT32, WEFT_STRING, WEFT_INT64};
  const data_type type =
      types[onnx_choice(n, "cast_to", CHOICES("TO_FLOAT", "TO_STRING", "TO_INT64"), 0)];
  const bool sparse = onnx_choice(n, "map_form", CHOICES("DENSE", "SPARSE"), 0);
  const dim width = onnx_int_in(n, "max_map", 1, sparse ? 1 : INT32_MIN, INT32_MAX);
  const onnx_map x = onnx_map_input(n, 0);
  if (x.keys->type != WEFT_INT64) graph_fail(g, WEFT_TYPE_ERROR, "the map's keys are not int64");
  value *y = type == WEFT_STRING && x.values->type != type
                 ? graph_op(g, OP_FORMAT_NUMBER, VALUES(x.values), &(format_options){true})
                 : onnx_cast(g, x.values, type);
  if (sparse) {
    value *places = op_min(g, x.keys, size_scalar(g, WEFT_INT64, width));
    value *blank = type == WEFT_STRING ? graph_constant(g, type, 0, NULL, &(const char *){"0.f"})
                                       : graph_scalar(g, type, 0);
    y = scattered(g, y, op_checked(g, places, NEEDS_LENGTH, INTS(width)), width, blank);
  }
  onnx_set_output(n, 0, op_unsqueeze(g, y, 0));
}

const onnx_operator ml_category_operators[] = {
    {"CastMap", import_cast_map, 1},
    {"CategoryMapper", import_category_mapper, 1},
    {"DictVectorizer", import_dict_vectorizer, 1},
    {"LabelEncoder", import_label_encoder, 1},
    {"OneHotEncoder", import_one_hot_encoder, 1},
    {"ZipMap", import_zip_map, 1},
    {0},
};
