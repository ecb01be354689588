/* Writing the two forms, once it is settled what becomes of the parts that WebNN lacks. */
#include "formats/webnn/write.h"

#include <string.h>

#include "formats/translation/copy.h"
#include "formats/translation/known_sizes.h"
#include "formats/translation/strict.h"
#include "formats/translation/webnn.h"
#include "formats/webnn/describe.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/webnn.h"

typedef struct {
  const char *text;
  const char *reason; /* of the first; may be NULL */
  const char *first;  /* the label or name of the first thing that it concerns */
  const char *last;   /* and of the latest, since one node of the user's may have become several */
  int count;
} objection;

/* A model that has more kinds than this has enough to deal with. */
enum { MAX_OBJECTIONS = 24 };

typedef struct {
  graph *graph;
  const model_target *target;
  bool sizes_are_known;
  bool has_fixed_inputs;
  bool has_data_sizes; /* a node so far learns sizes from data */
  bool has_long_forms; /* which --strict would write */
  objection items[MAX_OBJECTIONS];
  int count;
} objection_list;

static void note(objection_list *list, const char *found, const char *reason, const char *label) {
  int i = 0;
  if (!found) return;
  while (i < list->count && strcmp(list->items[i].text, found) != 0) i++;
  if (i == MAX_OBJECTIONS) return;
  if (i == list->count) list->items[list->count++] = (objection){found, reason, label};
  list->items[i].count += !*label || label != list->items[i].last;
  list->items[i].last = label;
}

/* The objection to a node, with its operator named as in the user's file; or NULL. */
static const char *objection_to(const objection_list *list, const node *n) {
  const char *found = webnn_node_objection(list->graph, n, list->sizes_are_known);
  if (!found || !target_origin(list->target, n)) return found;
  arena *memory = list->graph->memory;
  const char *name = target_operator_name(list->target, n);
  return op_is_extension(n->op) ? arena_format(memory, "the operator %s", name)
                                : arena_format(memory, "%s in the %s", found, name);
}

static void note_nodes(objection_list *list, const graph *g) {
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (n->op == OP_DEFERRED) {
      graph_fail(list->graph, WEFT_NOT_SUPPORTED_ERROR,
                 "WebNN cannot express: the operator %s at '%s', as a rank or an axis depends on "
                 "data. --dim may help if the inputs' sizes decide it, with --strict if an If does",
                 target_operator_name(list->target, n), n->label);
    }
    /* Sizes from data are the fault of the node that learns them, not of those that use them. */
    const bool learns = op_get(n->op)->flags & OP_DEFINES_DIMS && !is_control_flow(n);
    const bool follows =
        list->has_fixed_inputs && list->has_data_sizes && !learns && !has_fixed_sizes(n);
    list->has_data_sizes |= learns;
    const char *found = follows ? NULL : objection_to(list, n);
    const char *reason = found ? strict_obstacle(list->graph, n) : NULL;
    list->has_long_forms |= !follows && !reason && (strict_rule(n) || is_control_flow(n));
    note(list, found, reason, n->label);
    for (int k = 0; node_nested_graph(n, k); k++) note_nodes(list, node_nested_graph(n, k));
  }
}

static void note_ports(objection_list *list, const port *ports, int count) {
  for (int i = 0; i < count; i++) {
    if (ports[i].value->producer) continue;
    if (ports[i].value->rank == RANK_UNKNOWN) {
      graph_fail(list->graph, WEFT_NOT_SUPPORTED_ERROR,
                 "'%s' has no fixed rank, which WebNN cannot express", ports[i].name);
    }
    note(list, webnn_value_objection(list->graph, ports[i].value), NULL, ports[i].name);
  }
}

static void describe_objection(const objection *o, text *out) {
  text_format(out, "%s", o->text);
  if (*o->first) text_format(out, " at '%s'", o->first);
  if (o->count > 1) text_format(out, " (%d places in all)", o->count);
  if (o->reason) text_format(out, ", as %s", o->reason);
}

static void suggest_options(const objection_list *list, text *out) {
  if (list->has_long_forms) text_format(out, ". --strict writes more in WebNN's own operators");
  if (!list->has_fixed_inputs) text_format(out, ". " FIXING_HELPS);
}

/* A builder's graph lacks the inputs that no node reads, and a caller must not pass them. Empty
 * ones, such as a decoder's cache before the first token, cannot even be declared. */
static void leave_out_unread_inputs(const model_target *target, bool is_module) {
  graph *g = target->graph;
  const char *first = NULL;
  int kept = 0, count = 0;
  for (int i = 0; i < g->inputs.count; i++) {
    const port input = g->inputs.items[i];
    const bool is_unread = input.value->uses == 0;
    const bool goes = is_unread && value_is_static(input.value) && value_count(g, input.value) == 0;
    if (!goes) g->inputs.items[kept++] = input;
    if ((goes || (is_unread && is_module)) && count++ == 0) first = input.name;
  }
  g->inputs.count = kept;
  if (count == 0) return;
  error_format(count == 1 ? "no node reads the input '%s', so do not pass it"
                          : "no node reads the input '%s' and %d more, so do not pass them",
               first, count - 1);
  target_warn(target);
}

weft_status check_within_webnn(const model_target *target, bool refuse, bool sizes_are_known) {
  graph *g = target->graph;
  objection_list list = {g, target, sizes_are_known, .has_fixed_inputs = true};
  for (int i = 0; i < g->inputs.count; i++) {
    list.has_fixed_inputs &= value_is_static(g->inputs.items[i].value);
  }
  if (refuse) leave_out_unread_inputs(target, sizes_are_known);
  note_ports(&list, g->inputs.items, g->inputs.count);
  note_nodes(&list, g);
  note_ports(&list, g->outputs.items, g->outputs.count);
  TRY(graph_take_status(g));
  if (list.count == 0) return WEFT_OK;
  text listing = {0};
  for (int i = 0; i < list.count; i++) {
    if (i > 0) text_format(&listing, "; ");
    describe_objection(&list.items[i], &listing);
  }
  list.has_long_forms &= !refuse; /* They have been tried. */
  suggest_options(&list, &listing);
  error_format(
      "%s: %s",
      refuse ? "WebNN cannot express" : "other readers may not run the file, as WebNN lacks",
      text_string(&listing));
  text_free(&listing);
  if (refuse) return WEFT_NOT_SUPPORTED_ERROR;
  target_warn(target);
  return WEFT_OK;
}

static weft_status write_document(model_target *target, item_syntax syntax) {
  TRY(check_within_webnn(target, target->options->strict, false));
  describer d;
  item *document;
  weft_status status = describe_graph(target->graph, &d, &document);
  text out = {0};
  if (status == WEFT_OK) {
    syntax == SYNTAX_JSON ? item_print(document, syntax, 2, &out) : syntax_print(document, &out);
    text_format(&out, "\n");
    status = target_write_text(&target->files.files[0], &out);
  }
  if (status == WEFT_OK) status = weights_write(target, &d.weights);
  text_free(&out);
  describer_free(&d);
  return status;
}

weft_status webnn_write_text(model_target *target) {
  return write_document(target, SYNTAX_WEBNN);
}

weft_status webnn_write_json(model_target *target) {
  return write_document(target, SYNTAX_JSON);
}
