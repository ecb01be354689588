/* Reading what graph_write.c wrote. */
#include <string.h>

#include "api/cache/graph_tape.h"
#include "graph/ops/control.h"
#include "graph/ops/dimensions.h"
#include "graph/polynomial.h"

enum { MAX_DEPTH = 64 };

typedef struct {
  tape *tape;
  graph *root;
  constant_reader *read_constant;
  void *context;
  arena scratch;
  int depth;
} reader;

/* The graph that is being read, and its values so far. */
typedef struct {
  graph *graph;
  VECTOR(value *) values;
} scope;

static void read_graph(reader *r, graph *g);

static bool is_sound(reader *r) {
  if (r->scratch.exhausted) graph_try(r->root, WEFT_OUT_OF_MEMORY_ERROR);
  return tape_require(r->tape, !r->tape->failed && !graph_failed(r->root));
}

/* Zeroed; NULL after a failure. */
static void *new_list(reader *r, arena *memory, int count, size_t item_bytes) {
  void *items = arena_alloc(memory, (size_t)count, item_bytes);
  return is_sound(r) ? items : NULL;
}

/* ---- Sizes ---- */

static dim read_dim(reader *r) {
  const dim d = tape_get(r->tape);
  const bool exists = dim_is_static(d) || (uint32_t)d < (uint32_t)r->root->dims->expressions.count;
  return tape_require(r->tape, exists) ? d : 0;
}

static void read_term(reader *r, dim_term *out_term) {
  *out_term = (dim_term){tape_get(r->tape)};
  const int64_t count = tape_get_in(r->tape, 0, DIM_MAX_FACTORS);
  for (int i = 0; i < count; i++) out_term->factors[i] = read_dim(r);
}

static void read_expression(reader *r) {
  tape *t = r->tape;
  dim_term terms[POLYNOMIAL_MAX_TERMS];
  dim_expression e = {(dim_kind)tape_get_in(t, 0, DIM_SCALE), .terms = terms};
  e.low = tape_get(t);
  e.high = tape_get(t);
  if (e.kind == DIM_SYMBOL) {
    e.name = tape_get_string(t);
    e.from_data = tape_get(t) != 0;
  }
  for (int i = 0; i < COUNT_OF(e.operands); i++) e.operands[i] = read_dim(r);
  e.term_count = (int)tape_get_in(t, 0, POLYNOMIAL_MAX_TERMS);
  for (int i = 0; i < e.term_count; i++) read_term(r, &terms[i]);
  if (is_sound(r)) tape_require(t, dim_append_again(r->root->dims, &e));
}

static void read_check(reader *r, graph *g) {
  dim_check check = {(int)tape_get_in(r->tape, 0, CHECK_INDEX)};
  check.found = read_dim(r);
  check.expected = read_dim(r);
  check.what = tape_get_string(r->tape);
  check.op = (op_id)tape_get_in(r->tape, 0, OP_COUNT);
  check.label = tape_get_string(r->tape);
  if (is_sound(r)) graph_add_check(g, check);
}

/* ---- Values ---- */

static const char *read_value(reader *r, result_type *out_form) {
  out_form->type = (data_type)tape_get_in(r->tape, 0, DATA_TYPE_COUNT - 1);
  out_form->rank = (int)tape_get_in(r->tape, RANK_UNKNOWN, MAX_RANK);
  for (int axis = 0; axis < out_form->rank; axis++) out_form->shape[axis] = read_dim(r);
  return tape_get_optional_string(r->tape);
}

static void add_value(scope *s, value *v, const char *name) {
  v->name = name;
  if (!VECTOR_PUSH(&s->values, v)) graph_try(s->graph, WEFT_OUT_OF_MEMORY_ERROR);
}

static value *read_operand(reader *r, scope *s) {
  const int64_t which = tape_get_in(r->tape, 0, FIRST_KNOWN_OPERAND + s->values.count - 1);
  if (which == OPERAND_ABSENT) return NULL;
  if (which >= FIRST_KNOWN_OPERAND) return s->values.items[which - FIRST_KNOWN_OPERAND];
  result_type form;
  const char *name = read_value(r, &form);
  tape_require(r->tape, form.type != WEFT_STRING);
  value *v = graph_constant_in(s->graph, form.type, form.rank, form.shape, NULL, NULL);
  if (!is_sound(r)) return NULL;
  add_value(s, v, name);
  r->read_constant(r->context, v);
  return v;
}

/* ---- Nodes ---- */

static void read_words(tape *t, int count, void *out_items) {
  for (int i = 0; i < count; i++) {
    const int64_t word = tape_get(t);
    memcpy((char *)out_items + i * sizeof word, &word, sizeof word);
  }
}

static const void *read_list(reader *r, int *out_count) {
  if (!tape_get(r->tape)) return NULL;
  const int count = tape_get_count(r->tape);
  void *items = new_list(r, &r->scratch, count, sizeof(int64_t));
  if (items) read_words(r->tape, *out_count = count, items);
  return items;
}

static graph *read_nested(reader *r) {
  graph *g = tape_require(r->tape, r->depth < MAX_DEPTH) ? graph_create_nested(r->root) : NULL;
  r->depth++;
  if (g) read_graph(r, g);
  r->depth--;
  return g;
}

static void read_option(reader *r, const option_def *def, void *field) {
  tape *t = r->tape;
  switch (def->kind) {
  case OPTION_BOOL:
    *(bool *)field = tape_get(t) != 0;
    break;
  case OPTION_INT:
  case OPTION_REAL:
    read_words(t, 1, field);
    break;
  case OPTION_NUMBER:
    ((number *)field)->kind = (int)tape_get_in(t, 0, NUMBER_UNSIGNED);
    ((number *)field)->integer = tape_get(t);
    break;
  case OPTION_ENUM:
  case OPTION_TYPE:
    *(int *)field = (int)tape_get_in(t, 0, INT32_MAX);
    break;
  case OPTION_INTS:
  case OPTION_ENUMS:
    ((int_list *)field)->items = read_list(r, &((int_list *)field)->count);
    break;
  case OPTION_REALS:
    ((real_list *)field)->items = read_list(r, &((real_list *)field)->count);
    break;
  case OPTION_GRAPH:
    *(graph **)field = read_nested(r);
    break;
  case OPTION_POINTER:
    break;
  }
}

static void read_stages(reader *r, loop_stages *out_stages) {
  out_stages->before = tape_get(r->tape) ? read_nested(r) : NULL;
  out_stages->ahead = tape_get(r->tape) ? read_nested(r) : NULL;
  out_stages->row_size = read_dim(r);
}

/* A shape rule may word a size differently now that the table is complete. The first wording is the
 * one that later nodes were made for. */
static void take_shape(reader *r, graph *g, value *v, const result_type *form) {
  if (!tape_require(r->tape, v->type == form->type && v->rank == form->rank)) return;
  for (int axis = 0; axis < v->rank; axis++) {
    if (v->shape[axis] == form->shape[axis]) continue;
    graph_require_equal(g, v->shape[axis], form->shape[axis], "a size in the model cache");
    v->shape[axis] = form->shape[axis];
  }
}

static bool gives(const graph *g, int first, const result_type *results, int count) {
  bool holds = g->outputs.count == first + count;
  for (int i = 0; holds && i < count; i++)
    holds = g->outputs.items[first + i].value->type == results[i].type;
  return holds;
}

static bool are_data_symbols(const dim_table *dims, int_list list) {
  for (int i = 0; i < list.count; i++) {
    const dim d = list.items[i];
    if (dim_is_static(d) || (uint32_t)d >= (uint32_t)dims->expressions.count ||
        !dim_lookup(dims, d)->from_data) {
      return false;
    }
  }
  return true;
}

/* Completes and checks the options that shape rules take on trust. */
static bool finish_options(const graph *g, op_id op, void *options, const result_type *results,
                           int count) {
  if (op == OP_IF) {
    if_options *o = options;
    o->results = results;
    return gives(o->then_branch, 0, results, count) && gives(o->else_branch, 0, results, count);
  }
  if (op == OP_LOOP) {
    loop_options *o = options;
    o->results = results;
    return gives(o->body, 1, results, count);
  }
  return op != OP_READ_DIMS || are_data_symbols(g->dims, ((read_dims_options *)options)->symbols);
}

static void read_node(reader *r, scope *s) {
  graph *g = s->graph;
  tape *t = r->tape;
  const op_def *row = op_get((op_id)tape_get_in(t, 0, OP_COUNT - 1));
  if (!tape_require(t, row && !op_needs_preparing(row))) return;
  const char *label = tape_get_string(t);
  value_list inputs = {tape_get_count(t)};
  inputs.items = (value **)new_list(r, &r->scratch, inputs.count, sizeof(value *));
  void *options = new_list(r, &r->scratch, 1, row->options_size);
  if (!options) return;
  for (int i = 0; i < inputs.count; i++) inputs.items[i] = read_operand(r, s);
  for (const option_def *def = row->options; def && def->name; def++) {
    read_option(r, def, OPTION_FIELD(void, options, def));
  }
  if (row->id == OP_LOOP) read_stages(r, &((loop_options *)options)->stages);
  const int count = tape_get_count(t);
  arena *home = row->flags & OP_DEFINES_DIMS ? g->memory : &r->scratch;
  const char **names = (const char **)new_list(r, &r->scratch, count, sizeof *names);
  result_type *results = new_list(r, home, count, sizeof *results);
  for (int i = 0; results && i < count; i++) names[i] = read_value(r, &results[i]);
  if (!is_sound(r) || !tape_require(t, finish_options(g, row->id, options, results, count))) return;
  g->label = label;
  const value_list outputs = graph_apply(g, row->id, inputs, options);
  for (int i = 0; tape_require(t, outputs.count == count) && i < count; i++) {
    take_shape(r, g, outputs.items[i], &results[i]);
    add_value(s, outputs.items[i], names[i]);
  }
  g->label = "";
}

/* ---- Graphs ---- */

static void read_input(reader *r, scope *s) {
  result_type form;
  const char *name = tape_get_string(r->tape), *own_name = read_value(r, &form);
  value *v = graph_input(s->graph, name, form.type, form.rank, form.shape);
  if (is_sound(r)) add_value(s, v, own_name);
}

static void read_output(reader *r, scope *s) {
  const char *name = tape_get_string(r->tape);
  value *v = read_operand(r, s);
  if (tape_require(r->tape, v != NULL)) graph_output(s->graph, name, v);
}

static void read_graph(reader *r, graph *g) {
  scope s = {g};
  g->name = tape_get_string(r->tape);
  for (int left = tape_get_count(r->tape); left > 0 && is_sound(r); left--) read_check(r, g);
  for (int left = tape_get_count(r->tape); left > 0 && is_sound(r); left--) read_input(r, &s);
  for (int left = tape_get_count(r->tape); left > 0 && is_sound(r); left--) read_node(r, &s);
  for (int left = tape_get_count(r->tape); left > 0 && is_sound(r); left--) read_output(r, &s);
  VECTOR_FREE(&s.values);
}

weft_status graph_tape_read(graph *g, tape *t, constant_reader *read_constant, void *context) {
  reader r = {t, g, read_constant, context};
  g->default_count = (int)tape_get_in(t, 0, INT32_MAX);
  g->names_are_hints = tape_get(t) != 0;
  for (int left = tape_get_count(t); left > 0 && is_sound(&r); left--) {
    metadata_entry entry = {tape_get_string(t)};
    entry.text = tape_get_string(t);
    entry.is_field = tape_get(t) != 0;
    if (!VECTOR_PUSH(&g->metadata, entry)) graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  for (int left = tape_get_count(t); left > 0 && is_sound(&r); left--) read_expression(&r);
  /* Nothing is folded: what is left is what the passes left. */
  fold_function *fold = g->fold;
  g->fold = NULL;
  read_graph(&r, g);
  g->fold = fold;
  arena_free(&r.scratch);
  return graph_take_status(g);
}
