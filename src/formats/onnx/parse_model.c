/* ModelProto, GraphProto and NodeProto, with the model's functions expanded in place. */
#include <string.h>

#include "base/integer.h"
#include "base/stop.h"
#include "formats/onnx/parser.h"

/* What a node costs of the budget, besides its bytes: about 2 million fit. */
enum { NODE_COST = 128, NAME_BYTES_PER_COST = 8, EXPANSION_BUDGET = 1 << 28 };

typedef VECTOR(node_proto *) node_vector;

weft_status parse_string(model_parser *parser, byte_span bytes, const char **out_string) {
  *out_string = "";
  if (bytes.size == 0) return WEFT_OK;
  if (memchr(bytes.data, 0, bytes.size)) {
    return error_set(WEFT_DATA_ERROR, "the name '%.*s' goes on past a NUL byte", SPAN_TEXT(bytes));
  }
  TRY_ALLOC(*out_string = arena_string(parser->memory, (const char *)bytes.data, bytes.size));
  return WEFT_OK;
}

weft_status parse_charge(model_parser *parser, size_t bytes) {
  parser->budget -= (int64_t)bytes;
  if (parser->budget >= 0) return WEFT_OK;
  return error_set(WEFT_NOT_SUPPORTED_ERROR, "the model's functions expand to too many nodes");
}

static weft_status descend(model_parser *parser) {
  if (++parser->depth <= ONNX_MAX_DEPTH) return WEFT_OK;
  return error_set(WEFT_DATA_ERROR,
                   "graphs and function calls nest more than %d deep, or a function calls itself",
                   ONNX_MAX_DEPTH);
}

static weft_status parse_domain(model_parser *parser, byte_span bytes, const char **out_domain) {
  *out_domain = ONNX_DEFAULT_DOMAIN;
  return bytes.size ? parse_string(parser, bytes, out_domain) : WEFT_OK;
}

/* A value's name, as the graph that the frame expands into knows it. */
static weft_status parse_name(const parse_frame *frame, byte_span bytes, const char **out_name) {
  TRY(parse_string(frame->parser, bytes, out_name));
  if (!frame->caller || bytes.size == 0) return WEFT_OK;
  const char *argument = map_get(&frame->parameters, bytes.data, bytes.size);
  *out_name =
      argument ? argument : arena_format(frame->parser->memory, "%s%s", frame->prefix, *out_name);
  TRY_ALLOC(*out_name);
  /* A short parameter may stand for a long name, which each use then hashes. */
  return parse_charge(frame->parser, strlen(*out_name) / NAME_BYTES_PER_COST);
}

static weft_status parse_names(const parse_frame *frame, byte_span message, uint32_t field_number,
                               name_list *out_names) {
  size_t count = protobuf_count(message, field_number);
  TRY_ALLOC(out_names->items = ARENA_NEW(frame->parser->memory, const char *, count));
  protobuf_reader reader = {message};
  for (byte_span name; protobuf_next_bytes(&reader, field_number, &name);) {
    TRY(parse_name(frame, name, &out_names->items[out_names->count++]));
  }
  return reader.status;
}

static weft_status parse_opsets(parse_frame *frame, byte_span message, uint32_t field_number) {
  protobuf_reader reader = {message};
  for (byte_span opset; protobuf_next_bytes(&reader, field_number, &opset);) {
    const char *domain;
    TRY(parse_domain(frame->parser, protobuf_find(opset, OPSET_DOMAIN).bytes, &domain));
    /* Of several imports of one domain, the highest binds. */
    int *version = map_get(&frame->opsets, domain, strlen(domain));
    if (!version) version = ARENA_NEW(frame->parser->memory, int, 1);
    TRY_ALLOC(version && map_put(&frame->opsets, domain, strlen(domain), version));
    *version =
        (int)clamp_i64((int64_t)protobuf_find(opset, OPSET_VERSION).bits, *version, INT32_MAX);
  }
  return reader.status;
}

static int opset_of(const parse_frame *frame, const char *domain) {
  for (; frame; frame = frame->caller) {
    const int *version = map_get(&frame->opsets, domain, strlen(domain));
    if (version) return *version;
  }
  return 0;
}

static weft_status function_key(model_parser *parser, byte_span message, const uint32_t numbers[3],
                                const char **out_key) {
  const char *domain, *name, *overload;
  TRY(parse_domain(parser, protobuf_find(message, numbers[0]).bytes, &domain));
  TRY(parse_string(parser, protobuf_find(message, numbers[1]).bytes, &name));
  TRY(parse_string(parser, protobuf_find(message, numbers[2]).bytes, &overload));
  TRY_ALLOC(*out_key = arena_format(parser->memory, "%s\n%s\n%s", domain, name, overload));
  return WEFT_OK;
}

static weft_status add_node(const parse_frame *frame, node_proto *proto, node_vector *nodes) {
  proto->opset = opset_of(frame, proto->domain);
  TRY_ALLOC(VECTOR_PUSH(nodes, proto));
  return WEFT_OK;
}

/* For a function's output that is also its input, or another of its outputs. */
static weft_status add_identity(const parse_frame *frame, const char *from, const char **to,
                                node_vector *nodes) {
  TRY(parse_charge(frame->parser, NODE_COST));
  arena *memory = frame->parser->memory;
  node_proto *proto = ARENA_NEW(memory, node_proto, 1);
  const char **inputs = arena_copy(memory, &from, 1, sizeof from);
  TRY_ALLOC(proto && inputs);
  *proto = (node_proto){ONNX_DEFAULT_DOMAIN, "Identity", 0, *to, {1, inputs}, {1, to}};
  return add_node(frame, proto, nodes);
}

static weft_status bind_parameters(parse_frame *frame, const node_proto *call, node_vector *nodes) {
  int inputs = 0, outputs = 0;
  protobuf_reader reader = {frame->function};
  for (byte_span name; protobuf_next_bytes(&reader, FUNCTION_INPUT, &name); inputs++) {
    const char *argument = inputs < call->inputs.count ? call->inputs.items[inputs] : "";
    if (name.size) TRY_ALLOC(map_put(&frame->parameters, name.data, name.size, (void *)argument));
  }
  reader = (protobuf_reader){frame->function};
  for (byte_span name; protobuf_next_bytes(&reader, FUNCTION_OUTPUT, &name); outputs++) {
    if (outputs >= call->outputs.count || !*call->outputs.items[outputs] || !name.size) continue;
    const char **result = &call->outputs.items[outputs];
    const char *taken = map_get(&frame->parameters, name.data, name.size);
    if (taken) {
      TRY(add_identity(frame, taken, result, nodes));
    } else {
      TRY_ALLOC(map_put(&frame->parameters, name.data, name.size, (void *)*result));
    }
  }
  if (inputs >= call->inputs.count && outputs >= call->outputs.count) return reader.status;
  return error_set(
      WEFT_DATA_ERROR, "node '%s' has %d inputs and %d outputs, but the function %s has %d and %d",
      call->label, call->inputs.count, call->outputs.count, call->op_type, inputs, outputs);
}

static weft_status parse_nodes(const parse_frame *frame, byte_span message, uint32_t field_number,
                               node_vector *nodes);

static weft_status expand_call(parse_frame *frame, const node_proto *call, node_vector *nodes) {
  model_parser *parser = frame->parser;
  TRY(descend(parser));
  TRY(parse_charge(parser, frame->function.size));
  frame->prefix = arena_format(parser->memory, "%.100s#%d/", call->op_type, ++parser->calls);
  TRY_ALLOC(frame->prefix);
  TRY(parse_opsets(frame, frame->function, FUNCTION_OPSET_IMPORT));
  TRY(bind_parameters(frame, call, nodes));
  TRY(parse_nodes(frame, frame->function, FUNCTION_NODE, nodes));
  parser->depth--;
  return WEFT_OK;
}

static weft_status find_function(model_parser *parser, byte_span call,
                                 const byte_span **out_function) {
  const char *key;
  *out_function = NULL;
  if (parser->functions.count == 0) return WEFT_OK;
  TRY(function_key(parser, call, (uint32_t[]){NODE_DOMAIN, NODE_OP_TYPE, NODE_OVERLOAD}, &key));
  *out_function = map_get(&parser->functions, key, strlen(key));
  return WEFT_OK;
}

static weft_status parse_node(const parse_frame *frame, byte_span message, node_vector *nodes) {
  TRY(stop_check());
  model_parser *parser = frame->parser;
  if (frame->caller) TRY(parse_charge(parser, NODE_COST));
  node_proto *proto = ARENA_NEW(parser->memory, node_proto, 1);
  TRY_ALLOC(proto);
  TRY(parse_names(frame, message, NODE_INPUT, &proto->inputs));
  TRY(parse_names(frame, message, NODE_OUTPUT, &proto->outputs));
  TRY(parse_domain(parser, protobuf_find(message, NODE_DOMAIN).bytes, &proto->domain));
  TRY(parse_string(parser, protobuf_find(message, NODE_OP_TYPE).bytes, &proto->op_type));
  TRY(parse_name(frame, protobuf_find(message, NODE_NAME).bytes, &proto->label));
  for (int i = 0; !*proto->label && i < proto->outputs.count; i++) {
    proto->label = proto->outputs.items[i];
  }
  const byte_span *function;
  TRY(find_function(parser, message, &function));
  if (!function) {
    TRY(add_node(frame, proto, nodes));
    return parse_attributes(frame, message, proto);
  }
  parse_frame inner = {parser, frame, message, *function};
  weft_status status = expand_call(&inner, proto, nodes);
  map_free(&inner.parameters);
  map_free(&inner.opsets);
  return status;
}

static weft_status parse_nodes(const parse_frame *frame, byte_span message, uint32_t field_number,
                               node_vector *nodes) {
  protobuf_reader reader = {message};
  for (byte_span item; protobuf_next_bytes(&reader, field_number, &item);) {
    TRY(parse_node(frame, item, nodes));
  }
  return reader.status;
}

static weft_status parse_ports(const parse_frame *frame, byte_span message, uint32_t field_number,
                               value_info_proto **out_ports, int *out_count) {
  size_t count = protobuf_count(message, field_number);
  TRY_ALLOC(*out_ports = ARENA_NEW(frame->parser->memory, value_info_proto, count));
  protobuf_reader reader = {message};
  for (byte_span item; protobuf_next_bytes(&reader, field_number, &item);) {
    value_info_proto *info = &(*out_ports)[(*out_count)++];
    TRY(parse_name(frame, protobuf_find(item, VALUE_INFO_NAME).bytes, &info->name));
    TRY(parse_type(frame->parser, protobuf_find(item, VALUE_INFO_TYPE).bytes, &info->type));
  }
  return reader.status;
}

weft_status parse_tensor(model_parser *parser, stored_tensor fields, stored_tensor **out_tensor) {
  TRY_ALLOC(*out_tensor = arena_copy(parser->memory, &fields, 1, sizeof fields));
  return WEFT_OK;
}

static weft_status parse_initializers(const parse_frame *frame, byte_span message,
                                      graph_proto *body) {
  size_t count = protobuf_count(message, GRAPH_INITIALIZER) +
                 protobuf_count(message, GRAPH_SPARSE_INITIALIZER);
  TRY_ALLOC(body->initializers = ARENA_NEW(frame->parser->memory, stored_tensor *, count));
  protobuf_reader reader = {message};
  for (protobuf_field field; protobuf_next(&reader, &field);) {
    stored_tensor stored = {NULL, field.bytes, field.number == GRAPH_SPARSE_INITIALIZER, true};
    if (field.number != GRAPH_INITIALIZER && !stored.sparse) continue;
    byte_span named = stored.sparse ? protobuf_find(field.bytes, SPARSE_VALUES).bytes : field.bytes;
    TRY(parse_name(frame, protobuf_find(named, TENSOR_NAME).bytes, &stored.name));
    TRY(parse_tensor(frame->parser, stored, &body->initializers[body->initializer_count++]));
  }
  return reader.status;
}

weft_status parse_graph(const parse_frame *frame, byte_span message, graph_proto **out_graph) {
  model_parser *parser = frame->parser;
  TRY(descend(parser));
  graph_proto *body = *out_graph = ARENA_NEW(parser->memory, graph_proto, 1);
  TRY_ALLOC(body);
  TRY(parse_string(parser, protobuf_find(message, GRAPH_NAME).bytes, &body->name));
  TRY(parse_ports(frame, message, GRAPH_INPUT, &body->inputs, &body->input_count));
  TRY(parse_ports(frame, message, GRAPH_OUTPUT, &body->outputs, &body->output_count));
  TRY(parse_initializers(frame, message, body));
  node_vector nodes = {0};
  weft_status status = parse_nodes(frame, message, GRAPH_NODE, &nodes);
  if (status == WEFT_OK) {
    body->nodes = nodes.items;
    body->node_count = nodes.count;
    status = graph_proto_link(body, parser->memory);
  }
  VECTOR_FREE(&nodes);
  parser->depth--;
  return status;
}

static weft_status parse_functions(model_parser *parser, byte_span file) {
  static const uint32_t key_fields[] = {FUNCTION_DOMAIN, FUNCTION_NAME, FUNCTION_OVERLOAD};
  protobuf_reader reader = {file};
  for (byte_span function; protobuf_next_bytes(&reader, MODEL_FUNCTION, &function);) {
    const char *key;
    TRY(function_key(parser, function, key_fields, &key));
    byte_span *kept = arena_copy(parser->memory, &function, 1, sizeof function);
    TRY_ALLOC(kept && map_put(&parser->functions, key, strlen(key), kept));
  }
  return reader.status;
}

static void list_tensor(model_parser *parser, stored_tensor *stored) {
  *parser->last_tensor = stored;
  parser->last_tensor = &stored->next;
}

/* Links what is left of a graph, and of those in it, into the model's lists. */
static void list_contents(model_parser *parser, const graph_proto *body) {
  for (int i = 0; i < body->initializer_count; i++) list_tensor(parser, body->initializers[i]);
  for (int i = 0; i < body->node_count; i++) {
    node_proto *proto = *parser->last_node = body->nodes[i];
    parser->last_node = &proto->next;
    for (int k = 0; k < proto->attribute_count; k++) {
      const attribute_proto *a = &proto->attributes[k];
      if (a->kind == ONNX_GRAPH) list_contents(parser, a->graph);
      if (a->kind == ONNX_TENSOR || a->kind == ONNX_SPARSE_TENSOR) list_tensor(parser, a->tensor);
    }
  }
}

static weft_status parse_model(parse_frame *frame, byte_span file, model_proto *model) {
  TRY(parse_opsets(frame, file, MODEL_OPSET_IMPORT));
  protobuf_field body = protobuf_find(file, MODEL_GRAPH);
  if (body.wire != WIRE_BYTES || frame->opsets.count == 0) {
    return error_set(WEFT_DATA_ERROR, "the file is cut off or is not an ONNX model: it has no %s",
                     body.wire != WIRE_BYTES ? "graph" : "opset");
  }
  model->opset = opset_of(frame, ONNX_DEFAULT_DOMAIN);
  TRY(parse_functions(frame->parser, file));
  TRY(parse_graph(frame, body.bytes, &model->graph));
  list_contents(frame->parser, model->graph);
  if (model->graph->outer_names.count == 0) return WEFT_OK;
  return error_set(WEFT_DATA_ERROR, "'%s' is used, but is no input, initializer or node's output",
                   model->graph->outer_names.items[0]);
}

weft_status model_proto_parse(byte_span file, arena *memory, model_proto *out_model) {
  *out_model = (model_proto){0};
  /* Protobuf's own limit, which lets every count be an int. */
  if (file.size > INT32_MAX) {
    return error_set(WEFT_DATA_ERROR,
                     "the file has %zu bytes, but ONNX needs external data to pass 2 GB",
                     file.size);
  }
  model_parser parser = {memory, &out_model->nodes, &out_model->tensors,
                         .budget = EXPANSION_BUDGET + (int64_t)file.size};
  parse_frame frame = {&parser};
  weft_status status = parse_model(&frame, file, out_model);
  map_free(&frame.opsets);
  map_free(&parser.functions);
  return status;
}
