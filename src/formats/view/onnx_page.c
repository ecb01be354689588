/* The page of an ONNX file in its own operators, which need not be ones that we can import. */
#include <inttypes.h>
#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/parser.h"
#include "formats/view/page.h"
#include "formats/view/view.h"

/* The most members of an attribute's list that are shown. */
enum { SHOWN_MEMBERS = 64 };

/* One graph's names, each with the index of its value in the page. */
typedef struct scope {
  const page *page;
  const struct scope *outer;
  map indices;
} scope;

const char *view_onnx_name(arena *memory, const node_proto *proto) {
  if (!strcmp(proto->domain, ONNX_DEFAULT_DOMAIN)) return proto->op_type;
  return arena_format(memory, "%s.%s", proto->domain, proto->op_type);
}

static int define(scope *s, const char *name, int index) {
  arena *memory = s->page->memory;
  int *kept = arena_copy(memory, &index, 1, sizeof index);
  memory->exhausted |= !kept || !map_put(&s->indices, name, strlen(name), kept);
  return index;
}

static int find(scope *s, const char *name) {
  for (const scope *in = s; in; in = in->outer) {
    const int *index = map_get(&in->indices, name, strlen(name));
    if (index) return *index;
  }
  return define(s, name, page_add_named(s->page, name, "", ""));
}

static void declare(scope *s, const value_info_proto *info) {
  if (map_get(&s->indices, info->name, strlen(info->name))) return;
  onnx_port_summary said;
  if (graph_try(s->page->graph, onnx_summarize_port(s->page->memory, info, &said)))
    define(s, info->name, page_add_named(s->page, info->name, said.type, said.shape));
}

static int add_stored(const page *p, const char *name, const stored_tensor *stored) {
  return stored->constant ? page_add_value(p, name, stored->constant)
                          : page_add_named(p, name, "a tensor that cannot be read", "");
}

/* A Constant's tensor is shown at the nodes that read it, like an initializer. */
static bool define_constant(scope *s, const node_proto *proto) {
  const attribute_proto *a = node_proto_attribute(proto, "value");
  if (!proto->row || strcmp(proto->op_type, "Constant") != 0 || !a || a->kind != ONNX_TENSOR ||
      !a->tensor->constant || proto->outputs.count != 1)
    return false;
  define(s, proto->outputs.items[0], add_stored(s->page, proto->outputs.items[0], a->tensor));
  return true;
}

static void print_attribute(const attribute_proto *a, text *out) {
  if (a->kind == ONNX_FLOAT) page_print_number(REAL_NUMBER(a->real), out);
  if (a->kind == ONNX_INT) text_format(out, "%" PRId64, a->integer);
  if (a->kind == ONNX_STRING) text_format(out, "%s", a->string);
  const int count = a->kind == ONNX_FLOATS    ? a->reals.count
                    : a->kind == ONNX_INTS    ? a->ints.count
                    : a->kind == ONNX_STRINGS ? a->strings.count
                                              : 0;
  for (int i = 0; i < count && i < SHOWN_MEMBERS; i++) {
    if (a->kind == ONNX_FLOATS) page_print_number(REAL_NUMBER(a->reals.items[i]), out);
    if (a->kind == ONNX_INTS) text_format(out, "%" PRId64, a->ints.items[i]);
    if (a->kind == ONNX_STRINGS) text_format(out, "\"%s\"", a->strings.items[i]);
    if (i + 1 < count) text_format(out, i + 1 < SHOWN_MEMBERS ? ", " : ", ...");
  }
}

static void use_names(scope *s, item *uses, const char *role, name_list names) {
  for (int i = 0; i < names.count; i++) {
    if (*names.items[i]) page_add_use(s->page, uses, role, find(s, names.items[i]));
  }
}

/* What a node's graphs read from around it, and it does not list itself. */
static void use_captured(scope *s, item *inputs, const node_proto *proto) {
  map seen = {0};
  int listed = 0;
  for (int i = 0; i < proto->inputs.count; i++) listed += *proto->inputs.items[i] != '\0';
  for (int i = 0; i < proto->reads.count; i++) {
    const char *name = proto->reads.items[i];
    if (map_get(&seen, name, strlen(name))) continue;
    s->page->memory->exhausted |= !map_put(&seen, name, strlen(name), s);
    if (i >= listed) page_add_use(s->page, inputs, "captured", find(s, name));
  }
  map_free(&seen);
}

static int add_graph(const page *p, const scope *outer, const graph_proto *body, byte_span message);

static void add_node(scope *s, item *nodes, const node_proto *proto) {
  const page *p = s->page;
  item *entry = page_append(p, nodes);
  page_set_string(p, entry, "op", view_onnx_name(p->memory, proto));
  page_set_string(p, entry, "label", proto->label);
  if (!proto->row) item_set(entry, "unsupported", item_bool(p->memory, true));
  item *inputs = page_set_list(p, entry, "inputs");
  use_names(s, inputs, "input", proto->inputs);
  use_captured(s, inputs, proto);
  use_names(s, page_set_list(p, entry, "outputs"), "output", proto->outputs);
  item *options = item_set(entry, "options", item_new(p->memory, ITEM_OBJECT));
  for (int i = 0; i < proto->attribute_count; i++) {
    const attribute_proto *a = &proto->attributes[i];
    if (a->kind == ONNX_GRAPH) {
      item_set(options, a->name, item_int(p->memory, add_graph(p, s, a->graph, (byte_span){0})));
    } else if (a->kind == ONNX_TENSOR || a->kind == ONNX_SPARSE_TENSOR) {
      page_add_use(p, inputs, a->name, add_stored(p, a->tensor->name, a->tensor));
    } else {
      text out = {0};
      print_attribute(a, &out);
      page_set_text(p, options, a->name, &out);
    }
  }
}

/* The types that the file notes for inner values. No import needs them, so they are parsed here,
 * and one that is damaged is passed over. */
static void declare_inner_values(scope *s, byte_span message) {
  model_parser parser = {.memory = s->page->memory};
  protobuf_reader reader = {message};
  for (byte_span noted; protobuf_next_bytes(&reader, GRAPH_VALUE_INFO, &noted);) {
    value_info_proto info;
    if (parse_string(&parser, protobuf_find(noted, VALUE_INFO_NAME).bytes, &info.name) == WEFT_OK &&
        parse_type(&parser, protobuf_find(noted, VALUE_INFO_TYPE).bytes, &info.type) == WEFT_OK)
      declare(s, &info);
  }
}

static void use_ports(scope *s, item *uses, const value_info_proto *ports, int count) {
  for (int i = 0; i < count; i++) {
    if (!ports[i].has_default) page_add_use(s->page, uses, ports[i].name, find(s, ports[i].name));
  }
}

/* `message` is the graph's own, or empty. */
static int add_graph(const page *p, const scope *outer, const graph_proto *body,
                     byte_span message) {
  scope s = {p, outer};
  const int index = p->graphs->count;
  item *entry = page_append(p, p->graphs), *inputs = page_set_list(p, entry, "inputs");
  for (int i = 0; i < body->initializer_count; i++) {
    const stored_tensor *stored = body->initializers[i];
    define(&s, stored->name, add_stored(p, stored->name, stored));
  }
  for (int i = 0; i < body->input_count; i++) declare(&s, &body->inputs[i]);
  use_ports(&s, inputs, body->inputs, body->input_count);
  for (int i = 0; outer && i < body->outer_names.count; i++) {
    const char *name = body->outer_names.items[i];
    page_add_use(p, inputs, name, define(&s, name, find(&s, name)));
  }
  for (int i = 0; i < body->output_count; i++) declare(&s, &body->outputs[i]);
  declare_inner_values(&s, message);
  item *nodes = page_set_list(p, entry, "nodes");
  for (int i = 0; i < body->node_count; i++) {
    if (!define_constant(&s, body->nodes[i])) add_node(&s, nodes, body->nodes[i]);
  }
  use_ports(&s, page_set_list(p, entry, "outputs"), body->outputs, body->output_count);
  map_free(&s.indices);
  return index;
}

weft_status view_write_onnx_page(model_target *target) {
  const page p = page_begin(target);
  const byte_span file = {target->source->model->data, target->source->model->size};
  item_set(p.model, "isOnnx", item_bool(p.memory, true));
  if (!graph_failed(p.graph))
    add_graph(&p, NULL, target->source->onnx_graph, protobuf_find(file, MODEL_GRAPH).bytes);
  return page_write(&p, target);
}
