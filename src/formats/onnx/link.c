/* Who defines and who reads each name of a graph, and so the order of its nodes, and which of its
 * nodes and initializers no output needs. Those are dropped, so that they cannot refuse a model. */
#include <string.h>

#include "formats/onnx/model_proto.h"

/* A node during the depth-first sort. */
typedef struct visit {
  node_proto *proto;
  enum { UNSEEN, OPEN, PLACED } state;
  bool is_needed;
  int next_read;
  struct visit *reader; /* the open node that waits for this one */
} visit;

typedef struct {
  map definitions; /* of visit */
  visit given;     /* stands for inputs, initializers and outer names */
  visit read;      /* takes its place for those that something needs */
  VECTOR(const char *) outer_names;
} linker;

static visit *definition(const linker *link, const char *name) {
  return map_get(&link->definitions, name, strlen(name));
}

static weft_status define(linker *link, const char *name, visit *by) {
  TRY_ALLOC(map_put(&link->definitions, name, strlen(name), by));
  return WEFT_OK;
}

/* A name that the graph does not define must come from around it. */
static weft_status note_use(linker *link, const char *name) {
  const visit *source = definition(link, name);
  if (source && source != &link->given) return WEFT_OK;
  if (!source) TRY_ALLOC(VECTOR_PUSH(&link->outer_names, name));
  return define(link, name, &link->read);
}

static weft_status list_reads(node_proto *proto, arena *memory) {
  size_t count = proto->inputs.count;
  for (int i = 0; i < proto->attribute_count; i++) {
    const attribute_proto *attribute = &proto->attributes[i];
    if (attribute->kind == ONNX_GRAPH) count += attribute->graph->outer_names.count;
  }
  name_list *reads = &proto->reads;
  TRY_ALLOC(reads->items = ARENA_NEW(memory, const char *, count));
  for (int i = 0; i < proto->inputs.count; i++) {
    if (*proto->inputs.items[i]) reads->items[reads->count++] = proto->inputs.items[i];
  }
  for (int i = 0; i < proto->attribute_count; i++) {
    if (proto->attributes[i].kind != ONNX_GRAPH) continue;
    name_list outer = proto->attributes[i].graph->outer_names;
    for (int k = 0; k < outer.count; k++) reads->items[reads->count++] = outer.items[k];
  }
  return WEFT_OK;
}

static weft_status define_names(linker *link, graph_proto *body, visit *visits) {
  for (int i = 0; i < body->initializer_count; i++) {
    TRY(define(link, body->initializers[i]->name, &link->given));
  }
  for (int i = 0; i < body->input_count; i++) {
    body->inputs[i].has_default = definition(link, body->inputs[i].name) != NULL;
  }
  for (int i = 0; i < body->input_count; i++) {
    const value_info_proto *input = &body->inputs[i];
    if (*input->name && !input->has_default && definition(link, input->name)) {
      return error_set(WEFT_DATA_ERROR, "two inputs are named '%s'", input->name);
    }
    TRY(define(link, input->name, &link->given));
  }
  for (int i = 0; i < body->node_count; i++) {
    visits[i].proto = body->nodes[i];
    name_list outputs = body->nodes[i]->outputs;
    for (int k = 0; k < outputs.count; k++) {
      if (!*outputs.items[k]) continue;
      if (definition(link, outputs.items[k])) {
        return error_set(WEFT_DATA_ERROR, "node '%s' defines '%s', which is already defined",
                         body->nodes[i]->label, outputs.items[k]);
      }
      TRY(define(link, outputs.items[k], &visits[i]));
    }
  }
  return WEFT_OK;
}

/* Appends `current` to the graph's nodes, after all that it depends on. */
static weft_status place(linker *link, visit *current, graph_proto *body) {
  while (current && current->state != PLACED) {
    current->state = OPEN;
    if (current->next_read == current->proto->reads.count) {
      current->state = PLACED;
      body->nodes[body->node_count++] = current->proto;
      current = current->reader;
      continue;
    }
    const char *name = current->proto->reads.items[current->next_read++];
    TRY(note_use(link, name));
    visit *source = definition(link, name);
    if (source->state == OPEN) {
      return error_set(WEFT_DATA_ERROR, "the graph has a cycle: '%s' depends on itself", name);
    }
    if (source->state == UNSEEN) {
      source->reader = current;
      current = source;
    }
  }
  return WEFT_OK;
}

static void need(const linker *link, const char *name, visit **stack) {
  visit *source = definition(link, name);
  if (!source || !source->proto || source->is_needed) return;
  source->is_needed = true;
  source->reader = *stack;
  *stack = source;
}

static void mark_needed_nodes(const linker *link, const graph_proto *body) {
  visit *stack = NULL;
  for (int i = 0; i < body->output_count; i++) need(link, body->outputs[i].name, &stack);
  while (stack) {
    visit *top = stack;
    stack = top->reader;
    top->reader = NULL;
    for (int i = 0; i < top->proto->reads.count; i++)
      need(link, top->proto->reads.items[i], &stack);
  }
}

static void drop_unread_initializers(const linker *link, graph_proto *body) {
  int kept = 0;
  for (int i = 0; i < body->initializer_count; i++) {
    stored_tensor *stored = body->initializers[i];
    if (definition(link, stored->name) == &link->read) body->initializers[kept++] = stored;
  }
  body->initializer_count = kept;
}

static weft_status link_graph(linker *link, graph_proto *body, visit *visits, arena *memory) {
  int count = body->node_count;
  for (int i = 0; i < count; i++) TRY(list_reads(body->nodes[i], memory));
  TRY(define_names(link, body, visits));
  TRY_ALLOC(body->nodes = ARENA_NEW(memory, node_proto *, count));
  body->node_count = 0;
  mark_needed_nodes(link, body);
  for (int i = 0; i < count; i++) {
    if (visits[i].is_needed) TRY(place(link, &visits[i], body));
  }
  for (int i = 0; i < body->output_count; i++) TRY(note_use(link, body->outputs[i].name));
  drop_unread_initializers(link, body);
  name_list *outer = &body->outer_names;
  outer->count = link->outer_names.count;
  TRY_ALLOC(outer->items =
                arena_copy(memory, link->outer_names.items, outer->count, sizeof(const char *)));
  return WEFT_OK;
}

weft_status graph_proto_link(graph_proto *body, arena *memory) {
  visit *visits = memory_alloc_zeroed(body->node_count, sizeof(visit));
  TRY_ALLOC(visits);
  linker link = {.given.state = PLACED, .read.state = PLACED};
  weft_status status = link_graph(&link, body, visits, memory);
  map_free(&link.definitions);
  VECTOR_FREE(&link.outer_names);
  memory_free(visits);
  return status;
}
