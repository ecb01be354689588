/* The viewer's page: its fixed parts around the graph as JSON. viewer.js describes that JSON. */
#include <inttypes.h>
#include <string.h>

#include "formats/paths.h"
#include "formats/translation/copy.h"
#include "formats/translation/rules.h"
#include "formats/view/view.h"
#include "graph/strings.h"
#include "viewer_files.h"

/* The most elements of a constant that are shown. */
enum { PREVIEW_ELEMENTS = 12 };

typedef struct {
  graph *graph;
  arena *memory;
  item *values, *graphs;
  int *places; /* by value id: 1 more than its index in `values`, or 0 */
} page;

static item *keep_text(page *p, text *t) {
  item *kept = item_string(p->memory, arena_string(p->memory, text_string(t), t->length));
  p->memory->exhausted |= t->exhausted;
  text_free(t);
  return kept;
}

static void print_number(number x, text *out) {
  if (x.kind == NUMBER_REAL) {
    text_format(out, "%.6g", x.real);
  } else {
    text_format(out, x.kind == NUMBER_UNSIGNED ? "%" PRIu64 : "%" PRId64, x.integer);
  }
}

static item *preview(page *p, const value *constant) {
  text out = {0};
  int64_t count = value_count(p->graph, constant);
  for (int i = 0; i < count && i < PREVIEW_ELEMENTS; i++) {
    if (value_has_numbers(constant)) {
      print_number(element_number(constant->type, constant->data, i), &out);
    } else {
      text_format(&out, "\"%s\"", element_string(constant->data, i));
    }
    if (i + 1 < count) text_format(&out, i + 1 < PREVIEW_ELEMENTS ? ", " : ", ...");
  }
  return keep_text(p, &out);
}

/* Gives an object that says which value plays the part `role`. */
static item *use_value(page *p, const char *role, const value *v) {
  if (!p->places[v->id]) {
    item *entry = item_append(p->values, item_new(p->memory, ITEM_OBJECT));
    item_set(entry, "name", item_string(p->memory, v->name ? v->name : ""));
    item_set(entry, "type", item_string(p->memory, type_name(v->type)));
    item_set(entry, "shape", item_string(p->memory, graph_shape_text(p->graph, v->rank, v->shape)));
    if (v->data) item_set(entry, "elements", preview(p, v));
    p->places[v->id] = p->values->count;
  }
  item *use = item_new(p->memory, ITEM_OBJECT);
  item_set(use, "role", item_string(p->memory, role));
  item_set(use, "value", item_int(p->memory, p->places[v->id] - 1));
  return use;
}

static void print_option(const graph *g, const option_def *def, const void *options, text *out) {
  int_list ints = option_dims(def, options);
  if (def->kind == OPTION_BOOL)
    text_format(out, *OPTION_FIELD(bool, options, def) ? "true" : "false");
  if (def->kind == OPTION_INT) dim_format(g->dims, ints.items[0], out);
  if (def->kind == OPTION_INTS) dim_format_shape(g->dims, ints.count, ints.items, out);
  if (def->kind == OPTION_REAL) print_number(REAL_NUMBER(*OPTION_FIELD(double, options, def)), out);
  if (def->kind == OPTION_NUMBER) print_number(*OPTION_FIELD(number, options, def), out);
  if (def->kind == OPTION_ENUM)
    text_format(out, "%s", def->choices[*OPTION_FIELD(int, options, def)]);
  if (def->kind == OPTION_TYPE)
    text_format(out, "%s", type_name(*OPTION_FIELD(data_type, options, def)));
  for (int i = 0; def->kind == OPTION_ENUMS && i < ints.count; i++) {
    text_format(out, "%s%s", i ? ", " : "", def->choices[ints.items[i]]);
  }
  const real_list *reals = def->kind == OPTION_REALS ? OPTION_FIELD(real_list, options, def) : NULL;
  for (int i = 0; reals && i < reals->count; i++)
    text_format(out, "%s%.6g", i ? ", " : "", reals->items[i]);
}

static int add_graph(page *p, const graph *g);

/* A nested graph is its index among the graphs, and any other option is text. */
static item *describe_options(page *p, const node *n) {
  item *options = item_new(p->memory, ITEM_OBJECT);
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++) {
    if (def->kind == OPTION_GRAPH) {
      item_set(options, def->name,
               item_int(p->memory, add_graph(p, *OPTION_FIELD(graph *, n->options, def))));
    } else if (def->kind != OPTION_POINTER &&
               (def->flags & OPTION_POSITIONAL || !option_is_default(def, n->options))) {
      text out = {0};
      print_option(p->graph, def, n->options, &out);
      item_set(options, def->name, keep_text(p, &out));
    }
  }
  return options;
}

static item *describe_node(page *p, const node *n) {
  item *entry = item_new(p->memory, ITEM_OBJECT);
  item_set(entry, "op", item_string(p->memory, op_get(n->op)->name));
  item_set(entry, "label", item_string(p->memory, n->label));
  if (op_get(n->op)->formula) item_set(entry, "kind", item_string(p->memory, "activation"));
  item *inputs = item_set(entry, "inputs", item_new(p->memory, ITEM_ARRAY));
  item *outputs = item_set(entry, "outputs", item_new(p->memory, ITEM_ARRAY));
  const operand_def *def = op_get(n->op)->operands;
  for (int i = 0; i < n->inputs.count; i++) {
    if (n->inputs.items[i]) item_append(inputs, use_value(p, def->name, n->inputs.items[i]));
    if (!(def->flags & OPERAND_VARIADIC)) def++;
  }
  for (int i = 0; i < n->outputs.count; i++)
    item_append(outputs, use_value(p, "output", n->outputs.items[i]));
  item_set(entry, "options", describe_options(p, n));
  return entry;
}

static item *describe_ports(page *p, const port *ports, int count) {
  item *list = item_new(p->memory, ITEM_ARRAY);
  for (int i = 0; i < count; i++) item_append(list, use_value(p, ports[i].name, ports[i].value));
  return list;
}

static int add_graph(page *p, const graph *g) {
  int index = p->graphs->count;
  item *entry = item_append(p->graphs, item_new(p->memory, ITEM_OBJECT));
  item_set(entry, "inputs", describe_ports(p, g->inputs.items, g->inputs.count));
  item *nodes = item_set(entry, "nodes", item_new(p->memory, ITEM_ARRAY));
  for (int i = 0; i < g->nodes.count; i++) item_append(nodes, describe_node(p, g->nodes.items[i]));
  item_set(entry, "outputs", describe_ports(p, g->outputs.items, g->outputs.count));
  return index;
}

static void write_string(output_file *file, const void *string) {
  output_file_write(file, string, strlen(string));
}

weft_status view_write_page(model_target *target) {
  graph *g = target->graph;
  item *model = item_new(g->memory, ITEM_OBJECT);
  page p = {g, g->memory, item_set(model, "values", item_new(g->memory, ITEM_ARRAY)),
            item_set(model, "graphs", item_new(g->memory, ITEM_ARRAY)),
            ARENA_NEW(g->memory, int, graph_value_count(g))};
  item_set(
      model, "title",
      item_string(g->memory, path_with_extension(g->memory, path_file_name(target->path), "")));
  TRY(graph_take_status(g));
  add_graph(&p, g);
  output_file *file = &target->files.files[0];
  write_string(file, page_html);
  write_string(file, "<style>\n");
  write_string(file, style_css);
  write_string(file, "</style>\n<script id=\"model\" type=\"application/json\">\n");
  TRY(target_write_json(file, model, 0));
  write_string(file, "</script>\n<script>\n");
  write_string(file, layout_js);
  write_string(file, viewer_js);
  write_string(file, "</script>\n");
  return WEFT_OK;
}
