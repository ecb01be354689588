/* Dims as int64 tensors, computed from the shapes and elements that define their symbols. */
#include "formats/onnx_export/writer.h"

static const char *static_vector(onnx_writer *w, int_list dims) {
  return name_of(w, graph_constant(w->graph, WEFT_INT64, 1, (dim[]){dims.count}, dims.items));
}

/* A tensor of shape [1]. */
static const char *element(onnx_writer *w, dim d) {
  return dim_is_static(d) ? static_vector(w, INTS(d)) : dim_names_get(&w->dims, d);
}

static const char *combine(onnx_writer *w, const char *op_type, const char *a, const char *b) {
  return emit(w, op_type, NAMES(a, b), NO_ATTRIBUTES);
}

static const char *read_symbol(onnx_writer *w, dim d) {
  symbol_source source = w->symbols[dim_index(d)];
  if (!source.tensor) {
    graph_fail(w->graph, WEFT_NOT_SUPPORTED_ERROR, "no input's shape has the dimension '%s'",
               graph_dim_text(w->graph, d));
    return "";
  }
  if (source.is_element) return combine(w, "Gather", source.tensor, element(w, source.index));
  return emit(
      w, "Shape", NAMES(source.tensor),
      ATTRIBUTES(INT_ATTRIBUTE("start", source.index), INT_ATTRIBUTE("end", source.index + 1)));
}

static const char *compute_term(onnx_writer *w, const dim_term *term) {
  bool bare = term->coefficient == 1 && term->factors[0];
  const char *product = element(w, bare ? term->factors[0] : term->coefficient);
  for (int i = bare; i < DIM_MAX_FACTORS && term->factors[i]; i++) {
    product = combine(w, "Mul", product, element(w, term->factors[i]));
  }
  return product;
}

static const char *compute_polynomial(onnx_writer *w, const dim_expression *e) {
  const char *sum = compute_term(w, &e->terms[0]);
  for (int i = 1; i < e->term_count; i++)
    sum = combine(w, "Add", sum, compute_term(w, &e->terms[i]));
  return sum;
}

static const char *compute_scaled(onnx_writer *w, const dim_expression *e) {
  const char *size = emit_cast(w, element(w, e->operands[0]), WEFT_INT64, WEFT_FLOAT32);
  number scale = REAL_NUMBER(dim_scale_from_bits(e->operands[1]));
  const char *product = combine(w, "Mul", size, number_scalar(w, WEFT_FLOAT32, scale));
  return emit_cast(w, emit(w, "Floor", NAMES(product), NO_ATTRIBUTES), WEFT_FLOAT32, WEFT_INT64);
}

/* `a` if `test` equals `x`, else `b`. */
static const char *choose(onnx_writer *w, const char *test, dim x, const char *a, const char *b) {
  return emit(w, "Where", NAMES(combine(w, "Equal", test, element(w, x)), a, b), NO_ATTRIBUTES);
}

const char *define_dim(void *writer, dim d) {
  static const char *const op_types[] = {
      [DIM_SUM] = "Add", [DIM_PRODUCT] = "Mul", [DIM_FLOOR_DIV] = "Div", [DIM_MIN] = "Min",
      [DIM_MAX] = "Max", [DIM_LESS] = "Less",   [DIM_EQUAL] = "Equal"};
  onnx_writer *w = writer;
  const dim_table *t = w->graph->dims;
  dim_expression e = *dim_lookup(t, d);
  if (e.kind == DIM_SYMBOL) return read_symbol(w, d);
  if (e.kind == DIM_POLYNOMIAL) return compute_polynomial(w, &e);
  if (e.kind == DIM_SCALE) return compute_scaled(w, &e);
  const char *a = element(w, e.operands[0]), *b = element(w, e.operands[1]);
  if (e.kind == DIM_BROADCAST) return choose(w, a, 1, b, a);
  if (e.kind == DIM_SELECT) return choose(w, a, 0, element(w, e.operands[2]), b);
  /* Div rounds toward 0, so it is given an exact multiple unless that is the same as down. */
  if (e.kind == DIM_FLOOR_DIV && (dim_low(t, e.operands[0]) < 0 || dim_low(t, e.operands[1]) < 0)) {
    a = combine(w, "Sub", a, combine(w, "Mod", a, b));
  }
  bool compares = e.kind == DIM_LESS || e.kind == DIM_EQUAL;
  const char *result = combine(w, op_types[e.kind], a, b);
  return compares ? emit_cast(w, result, WEFT_BOOL, WEFT_INT64) : result;
}

const char *dims_vector(onnx_writer *w, int_list dims) {
  if (dims_are_static(dims)) return static_vector(w, dims);
  name_list parts = {0, ARENA_NEW(w->graph->memory, const char *, dims.count)};
  if (!parts.items) return "";
  for (int begin = 0, end = 0; begin < dims.count; begin = end) {
    while (end < dims.count && dim_is_static(dims.items[end])) end++;
    parts.items[parts.count++] = end > begin
                                     ? static_vector(w, (int_list){end - begin, dims.items + begin})
                                     : element(w, dims.items[end++]);
  }
  if (parts.count == 1) return parts.items[0];
  return emit(w, "Concat", parts, ATTRIBUTES(INT_ATTRIBUTE("axis", 0)));
}

const char *dim_scalar(onnx_writer *w, dim d) {
  if (dim_is_static(d)) return number_scalar(w, WEFT_INT64, SIGNED_NUMBER(d));
  return combine(w, "Squeeze", element(w, d), element(w, 0));
}

void offer_symbols(onnx_writer *w, const value *v) {
  for (int axis = 0; axis < v->rank; axis++) {
    dim d = v->shape[axis];
    if (!dim_is_symbol(w->graph->dims, d) || w->symbols[dim_index(d)].tensor) continue;
    w->symbols[dim_index(d)] = (symbol_source){name_of(w, v), axis};
  }
}
