/* Writing a graph to a tape. graph_read.c has a reader for each function here. */
#include <string.h>

#include "api/cache/graph_tape.h"
#include "graph/ops/control.h"

typedef struct {
  const graph *owner;
  int number;
} value_place;

typedef struct {
  text *out;
  constant_writer *write_constant;
  void *context;
  value_place *places; /* by id */
  bool fits;
} writer;

/* The graph that is being written, and how many of its values have been. */
typedef struct {
  const graph *graph;
  int count;
} scope;

static void write_graph(writer *w, const graph *g);

static void write_expression(text *out, const dim_expression *e) {
  tape_put(out, e->kind);
  tape_put(out, e->low);
  tape_put(out, e->high);
  if (e->kind == DIM_SYMBOL) {
    tape_put_string(out, e->name);
    tape_put(out, e->from_data);
  }
  for (int i = 0; i < COUNT_OF(e->operands); i++) tape_put(out, e->operands[i]);
  tape_put(out, e->term_count);
  for (const dim_term *term = e->terms; term && term < e->terms + e->term_count; term++) {
    int count = 0;
    while (count < DIM_MAX_FACTORS && term->factors[count]) count++;
    tape_put(out, term->coefficient);
    tape_put(out, count);
    for (int i = 0; i < count; i++) tape_put(out, term->factors[i]);
  }
}

static void write_value(writer *w, scope *s, const value *v) {
  w->places[v->id] = (value_place){s->graph, s->count++};
  tape_put(w->out, v->type);
  tape_put(w->out, v->rank);
  for (int axis = 0; axis < v->rank; axis++) tape_put(w->out, v->shape[axis]);
  tape_put_string(w->out, v->name);
}

static void write_operand(writer *w, scope *s, const value *v) {
  if (!v) {
    tape_put(w->out, OPERAND_ABSENT);
  } else if (w->places[v->id].owner == s->graph) {
    tape_put(w->out, FIRST_KNOWN_OPERAND + w->places[v->id].number);
  } else if (value_has_numbers(v)) {
    tape_put(w->out, OPERAND_NEW_CONSTANT);
    write_value(w, s, v);
    if (w->fits) w->write_constant(w->context, v);
  } else {
    w->fits = false;
  }
}

/* Reals go as their bits. */
static void write_words(text *out, int count, const void *items) {
  for (int i = 0; i < count; i++) {
    int64_t word;
    memcpy(&word, (const char *)items + i * sizeof word, sizeof word);
    tape_put(out, word);
  }
}

static void write_list(text *out, int count, const void *items) {
  tape_put(out, items != NULL);
  if (!items) return;
  tape_put(out, count);
  write_words(out, count, items);
}

static void write_option(writer *w, const option_def *def, const void *field) {
  switch (def->kind) {
  case OPTION_BOOL:
    tape_put(w->out, *(const bool *)field);
    break;
  case OPTION_INT:
  case OPTION_REAL:
    write_words(w->out, 1, field);
    break;
  case OPTION_NUMBER:
    tape_put(w->out, ((const number *)field)->kind);
    tape_put(w->out, ((const number *)field)->integer);
    break;
  case OPTION_ENUM:
  case OPTION_TYPE:
    tape_put(w->out, *(const int *)field);
    break;
  case OPTION_INTS:
  case OPTION_ENUMS:
    write_list(w->out, ((const int_list *)field)->count, ((const int_list *)field)->items);
    break;
  case OPTION_REALS:
    write_list(w->out, ((const real_list *)field)->count, ((const real_list *)field)->items);
    break;
  case OPTION_GRAPH:
    write_graph(w, *(graph *const *)field);
    break;
  case OPTION_POINTER: /* the results of an `if` or a loop, which its outputs give again */
    break;
  }
}

static void write_stages(writer *w, const loop_stages *stages) {
  const graph *graphs[] = {stages->before, stages->ahead};
  for (int i = 0; i < COUNT_OF(graphs); i++) {
    tape_put(w->out, graphs[i] != NULL);
    if (graphs[i]) write_graph(w, graphs[i]);
  }
  tape_put(w->out, stages->row_size);
}

static void write_node(writer *w, scope *s, const node *n) {
  const op_def *row = op_get(n->op);
  w->fits &= !op_needs_preparing(row);
  tape_put(w->out, n->op);
  tape_put_string(w->out, n->label);
  tape_put(w->out, n->inputs.count);
  for (int i = 0; i < n->inputs.count; i++) write_operand(w, s, n->inputs.items[i]);
  for (const option_def *def = row->options; def && def->name; def++) {
    write_option(w, def, OPTION_FIELD(void, n->options, def));
  }
  if (n->op == OP_LOOP) write_stages(w, &((const loop_options *)n->options)->stages);
  tape_put(w->out, n->outputs.count);
  for (int i = 0; i < n->outputs.count; i++) write_value(w, s, n->outputs.items[i]);
}

static void write_check(text *out, const dim_check *check) {
  tape_put(out, check->kind);
  tape_put(out, check->found);
  tape_put(out, check->expected);
  tape_put_string(out, check->what);
  tape_put(out, check->op);
  tape_put_string(out, check->label);
}

static void write_graph(writer *w, const graph *g) {
  scope s = {g};
  w->fits &= g->second_inputs == 0 && g->second_outputs == 0;
  tape_put_string(w->out, g->name);
  tape_put(w->out, g->checks.count);
  for (int i = 0; i < g->checks.count; i++) write_check(w->out, &g->checks.items[i]);
  tape_put(w->out, g->inputs.count);
  for (int i = 0; i < g->inputs.count; i++) {
    tape_put_string(w->out, g->inputs.items[i].name);
    write_value(w, &s, g->inputs.items[i].value);
  }
  tape_put(w->out, g->nodes.count);
  for (int i = 0; i < g->nodes.count && w->fits; i++) write_node(w, &s, g->nodes.items[i]);
  tape_put(w->out, g->outputs.count);
  for (int i = 0; i < g->outputs.count; i++) {
    tape_put_string(w->out, g->outputs.items[i].name);
    write_operand(w, &s, g->outputs.items[i].value);
  }
}

bool graph_tape_write(const graph *g, text *out, constant_writer *write_constant, void *context) {
  writer w = {out, write_constant, context, .fits = true};
  w.places = memory_alloc_zeroed((size_t)graph_value_count(g), sizeof *w.places);
  if (!w.places) return false;
  tape_put(out, g->default_count);
  tape_put(out, g->names_are_hints);
  tape_put(out, g->metadata.count);
  for (int i = 0; i < g->metadata.count; i++) {
    tape_put_string(out, g->metadata.items[i].key);
    tape_put_string(out, g->metadata.items[i].text);
    tape_put(out, g->metadata.items[i].is_field);
  }
  const dim_table *dims = g->dims;
  tape_put(out, dims->expressions.count);
  for (int i = 0; i < dims->expressions.count; i++)
    write_expression(out, &dims->expressions.items[i]);
  write_graph(&w, g);
  memory_free(w.places);
  return w.fits;
}
