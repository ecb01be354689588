/* Statements: operands and options are matched against the operator's row. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "formats/translation/values.h"
#include "formats/webnn/reader.h"
#include "formats/webnn/syntax.h"
#include "graph/ops/control.h"

static void *scratch_array(reader *r, int count, size_t item_bytes) {
  void *items = arena_alloc(r->document->scratch, (size_t)count, item_bytes);
  if (!items) graph_try(r->graph, WEFT_OUT_OF_MEMORY_ERROR);
  return items;
}

/* ---- Operands ---- */

/* The operand that an option names, or NULL if there is no such option. */
static value *named_operand(const call *c, const char *name) {
  reader *r = c->reader;
  const item *given = call_key(c, name);
  int64_t index;
  if (!item_to_int(given, &index)) return given ? reader_lookup(r, given) : NULL;
  /* Earlier rustnn wrote an index into its own table, and named the operand after it. */
  const char *id = arena_format(c->graph->memory, "operand_%" PRId64, index);
  return reader_lookup(r, &(item){ITEM_STRING, .place = given->place, .string = id ? id : ""});
}

static value_list read_operands(const call *c, const op_def *row) {
  int listed = 0;
  while (row->operands[listed].name) listed++;
  bool variadic = listed > 0 && row->operands[listed - 1].flags & OPERAND_VARIADIC;
  int count = variadic || c->inputs.count > listed ? c->inputs.count : listed;
  value **items = scratch_array(c->reader, count, sizeof *items);
  if (!items) return (value_list){0};
  for (int i = 0; i < count; i++) {
    items[i] = i < c->inputs.count ? c->inputs.items[i] : named_operand(c, row->operands[i].name);
  }
  return (value_list){count, items};
}

/* ---- Options ---- */

static number read_number(reader *r, const item *x, const char *what) {
  if (item_is(x, ITEM_STRING)) {
    if (!strcmp(x->string, "NaN")) return REAL_NUMBER(NAN);
    if (!strcmp(x->string, "Infinity")) return REAL_NUMBER(INFINITY);
    if (!strcmp(x->string, "-Infinity")) return REAL_NUMBER(-INFINITY);
    number integer;
    if (syntax_parse_integer(x->string, &integer)) return integer;
  }
  return reader_expect(r, x, ITEM_NUMBER, what) ? x->number : REAL_NUMBER(0);
}

static real_list read_reals(reader *r, const item *list, const char *what) {
  double *items = scratch_array(r, list->count, sizeof *items);
  if (!items || !reader_expect(r, list, ITEM_ARRAY, what)) return (real_list){0};
  int count = 0;
  EACH_ITEM(x, list) items[count++] = number_real(read_number(r, x, what), 0);
  return (real_list){count, items};
}

static int read_choice(reader *r, const item *name, const option_def *def) {
  if (!reader_expect(r, name, ITEM_STRING, def->name)) return 0;
  for (int i = 0; def->choices[i]; i++) {
    if (!strcasecmp(def->choices[i], name->string)) return i;
  }
  text choices = {0};
  for (int i = 0; def->choices[i]; i++)
    text_format(&choices, "%s%s", i ? ", " : "", def->choices[i]);
  reader_fail(r, name, "%s is \"%s\", expected one of %s", def->name, name->string,
              text_string(&choices));
  text_free(&choices);
  return 0;
}

static int_list read_choices(reader *r, const item *names, const option_def *def) {
  dim *items = scratch_array(r, names->count, sizeof *items);
  if (!items || !reader_expect(r, names, ITEM_ARRAY, def->name)) return (int_list){0};
  int count = 0;
  EACH_ITEM(name, names) items[count++] = read_choice(r, name, def);
  return (int_list){count, items};
}

static dim from_the_end(dim axis, int rank) {
  return axis < 0 && axis >= -rank ? axis + rank : axis;
}

int_list read_axes(reader *r, const item *axes, int rank, const char *what) {
  int_list list = read_dims(r, axes, what);
  for (int i = 0; i < list.count; i++) ((dim *)list.items)[i] = from_the_end(list.items[i], rank);
  return list;
}

/* One size may be -1, or have a name that is new, for whatever keeps the element count. */
static int_list read_new_shape(reader *r, const item *sizes, const value *input) {
  dim_table *t = r->graph->dims;
  const char *unknown = NULL;
  EACH_ITEM(size, sizes) {
    const char *name = item_get_string(size, "name");
    if (unknown || !name || reader_find_dim(r, name, NULL)) continue;
    unknown = name;
    reader_bind_dim(r, name, -1);
  }
  int_list shape = read_dims(r, sizes, "newShape");
  for (int i = 0; i < shape.count; i++) {
    dim *size = (dim *)&shape.items[i];
    if (*size != -1) continue;
    *size = 1;
    if (ints_contain(shape, -1) || ints_contain(shape, 0))
      reader_fail(r, sizes, "newShape has a size to infer, so no other may be -1 or 0");
    *size =
        dim_floor_div(t, value_count(r->graph, input), dim_product(t, shape.items, shape.count));
    if (unknown) reader_bind_dim(r, unknown, *size);
    break;
  }
  return shape;
}

static int_list equal_parts(const call *c, const item *count, const value *input) {
  enum { MAX_PARTS = 1 << 16 };
  reader *r = c->reader;
  const item *given_axis = call_option(c, "axis");
  dim parts = read_dim(r, count, "splits");
  dim axis = given_axis ? from_the_end(read_dim(r, given_axis, "axis"), input->rank) : 0;
  if (parts < 1 || parts > MAX_PARTS)
    reader_fail(r, count, "splits is %" PRId64 ", expected 1 to %d", parts, MAX_PARTS);
  dim *sizes = graph_failed(c->graph) ? NULL : scratch_array(r, (int)parts, sizeof *sizes);
  /* The shape rule refuses a wrong axis, and sizes that do not add up. */
  dim total = axis >= 0 && axis < input->rank ? input->shape[axis] : 0;
  if (sizes && dim_is_static(total) && total % parts != 0)
    reader_fail(r, count, "splits is %" PRId64 ", expected a divisor of %" PRId64, parts, total);
  for (int i = 0; sizes && i < parts; i++) sizes[i] = dim_floor_div(c->graph->dims, total, parts);
  return (int_list){sizes ? (int)parts : 0, sizes};
}

static int_list read_ints(const call *c, op_id op, const option_def *def, const item *given,
                          const value *input) {
  if (input && !strcmp(def->name, "axes"))
    return read_axes(c->reader, given, input->rank, def->name);
  if (input && op == OP_RESHAPE) return read_new_shape(c->reader, given, input);
  if (input && op == OP_SPLIT && given->kind == ITEM_NUMBER) return equal_parts(c, given, input);
  return read_dims(c->reader, given, def->name);
}

static graph *read_nested(reader *outer, const item *description) {
  reader r = {outer->document, graph_create_nested(outer->graph)};
  if (!r.graph) return NULL;
  EACH_ITEM(input, item_get(description, "inputs")) {
    const item *id = item_get(input, "id"), *sizes = item_get(input, "shape");
    if (!reader_expect(&r, id, ITEM_STRING, "an input's id")) break;
    int_list shape = sizes ? read_input_shape(&r, sizes, true) : (int_list){RANK_UNKNOWN};
    data_type type = read_type(&r, item_get(input, "dataType"));
    reader_bind(&r, id->string, graph_input(r.graph, id->string, type, shape.count, shape.items));
  }
  read_statements(&r, item_get(description, "nodes"));
  EACH_ITEM(output, item_get(description, "outputs"))
  graph_output(r.graph, "", reader_lookup(&r, output));
  map_free(&r.values);
  return r.graph;
}

/* Writers spell out a default as "" for a choice, and as [] for a list. Only for axes does that
 * mean none. */
static bool means_default(op_id op, const option_def *def, const item *given) {
  if (item_is(given, ITEM_STRING) && !*given->string)
    return def->kind == OPTION_ENUM || def->kind == OPTION_TYPE;
  if (!item_is(given, ITEM_ARRAY) || given->count > 0 || def->flags & OPTION_POSITIONAL)
    return !given;
  return op == OP_RESAMPLE2D || (strcmp(def->name, "axes") != 0 && !op_is_extension(op));
}

static void read_option(const call *c, op_id op, const option_def *def, const value *input,
                        void *options) {
  reader *r = c->reader;
  const item *given = call_option(c, def->name);
  if (means_default(op, def, given)) {
    if (def->flags & OPTION_POSITIONAL || def->kind == OPTION_GRAPH) {
      reader_fail(r, NULL, "%s needs the option %s", c->op, op == OP_CAST ? "to" : def->name);
    }
    return;
  }
  void *field = OPTION_FIELD(char, options, def);
  switch (def->kind) {
  case OPTION_BOOL:
    *(bool *)field = reader_expect(r, given, ITEM_BOOL, def->name) && given->flag;
    break;
  case OPTION_INT:
    *(dim *)field = read_dim(r, given, def->name);
    if (input && !strcmp(def->name, "axis"))
      *(dim *)field = from_the_end(*(dim *)field, input->rank);
    break;
  case OPTION_REAL:
    *(double *)field = number_real(read_number(r, given, def->name), 0);
    break;
  case OPTION_NUMBER:
    *(number *)field = read_number(r, given, def->name);
    break;
  case OPTION_ENUM:
    *(int *)field = read_choice(r, given, def);
    break;
  case OPTION_TYPE:
    *(data_type *)field = read_type(r, given);
    break;
  case OPTION_INTS:
    *(int_list *)field = read_ints(c, op, def, given, input);
    break;
  case OPTION_REALS:
    *(real_list *)field = read_reals(r, given, def->name);
    break;
  case OPTION_ENUMS:
    *(int_list *)field = read_choices(r, given, def);
    break;
  case OPTION_GRAPH:
    *(graph **)field = read_nested(r, given);
    break;
  case OPTION_POINTER:
    break;
  }
}

value_list call_apply(call *c, const op_def *row) {
  graph *g = c->graph;
  value_list inputs = read_operands(c, row);
  void *options = scratch_array(c->reader, 1, row->options_size);
  if (graph_failed(g)) return (value_list){0};
  int outer_expressions = g->dims->expressions.count;
  const item *place = c->reader->document->place;
  options_set_defaults(row->options, options);
  for (const option_def *def = row->options; def && def->name && !graph_failed(g); def++) {
    read_option(c, row->id, def, inputs.count > 0 ? inputs.items[0] : NULL, options);
  }
  if (graph_failed(g)) return (value_list){0};
  c->reader->document->place = place;
  if (row->id == OP_LOOP) ((loop_options *)options)->outer_expressions = outer_expressions;
  complete_foreign_call(c, row->id, inputs, options);
  webnn_adapt_bools(g, row->id, inputs);
  return graph_apply(g, row->id, inputs, options);
}

/* ---- Statements ---- */

/* Names the symbols that the node defined: [element] of those it read, or [output, axis]. */
static void name_symbols(reader *r, const item *definitions, int_list read, value_list results) {
  EACH_ITEM(definition, definitions) {
    int_list at = read_dims(r, definition, "a defined size");
    int_list sizes = read;
    if (at.count == 2 && at.items[0] >= 0 && at.items[0] < results.count)
      sizes = shape_of(results.items[at.items[0]]);
    dim index = at.count > 0 ? at.items[at.count - 1] : -1;
    if (definition->key && index >= 0 && index < sizes.count) {
      reader_bind_dim(r, definition->key, sizes.items[index]);
    } else {
      reader_fail(r, definition, "the node has no such size to define");
    }
  }
}

static void name_results(const call *c, const item *statement, value_list results) {
  reader *r = c->reader;
  const item *names = item_get(statement, "outputs"), *id = item_get(statement, "id");
  int count = names ? names->count : 1, index = 0;
  if (count > results.count) {
    reader_fail(r, names, "%s gives %d result%s, but %d are named", c->op, results.count,
                results.count == 1 ? "" : "s", count);
  }
  if (graph_failed(c->graph)) return;
  if (!names && reader_expect(r, id, ITEM_STRING, "id"))
    reader_bind(r, id->string, results.items[0]);
  EACH_ITEM(name, names) {
    if (reader_expect(r, name, ITEM_STRING, "a result's name"))
      reader_bind(r, name->string, results.items[index++]);
  }
}

static const char *label_of(const item *statement) {
  const char *label = item_get_string(item_get(statement, "options"), "label");
  const item *first = item_first(item_get(statement, "outputs"));
  if (label && *label) return label;
  if (item_is(first, ITEM_STRING)) return first->string;
  label = item_get_string(statement, "id");
  return label ? label : "";
}

static void read_statement(reader *r, const item *statement) {
  graph *g = r->graph;
  const item *op = item_get(statement, "op"), *names = item_get(statement, "inputs");
  const item *notes = statement_notes(statement);
  if (!reader_expect(r, op, ITEM_STRING, "op") || !reader_expect(r, names, ITEM_ARRAY, "inputs"))
    return;
  call c = {r,
            g,
            op->string,
            item_get(statement, "options"),
            item_get(notes, "options"),
            {0, scratch_array(r, names->count, sizeof(value *))}};
  if (!c.inputs.items) return;
  EACH_ITEM(name, names) c.inputs.items[c.inputs.count++] = reader_lookup(r, name);
  read_definitions(r, item_get(notes, "dims"));
  g->label = reader_keep(r, label_of(statement));
  if (graph_failed(g)) return;

  const op_def *row = op_find(c.op);
  value *result;
  check_keys(&c, statement, row);
  if (graph_failed(g)) return;
  if (row && row->id == OP_READ_DIMS && c.inputs.count == 1) {
    name_symbols(r, item_get(notes, "defines"), op_read_dims(g, c.inputs.items[0]),
                 (value_list){0});
  } else if (read_foreign_call(&c, &result)) {
    name_results(&c, statement, (value_list){1, &result});
  } else if (!row || op_needs_preparing(row) || row->id == OP_READ_DIMS) {
    if (op->place) r->document->place = op;
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "there is no operator '%s' with %d operand%s", c.op,
               c.inputs.count, c.inputs.count == 1 ? "" : "s");
  } else {
    value_list results = call_apply(&c, row);
    name_symbols(r, item_get(notes, "defines"), (int_list){0}, results);
    name_results(&c, statement, results);
  }
}

void read_statements(reader *r, const item *statements) {
  if (!reader_expect(r, statements, ITEM_ARRAY, "nodes")) return;
  EACH_ITEM(statement, statements) {
    if (graph_failed(r->graph)) return;
    r->document->place = statement;
    read_statement(r, statement);
  }
}
