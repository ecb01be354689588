/* What a model's file declares, without importing it. */
#include <inttypes.h>

#include "base/integer.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/operator_table.h"
#include "formats/onnx/stored_tensor.h"

static const char *shape_text(arena *memory, const type_proto *type) {
  if (type->rank == RANK_UNKNOWN) return "";
  text sizes = {0};
  for (int axis = 0; axis < type->rank; axis++) {
    if (axis > 0) text_format(&sizes, ", ");
    if (type->sizes[axis] >= 0) {
      text_format(&sizes, "%" PRId64, type->sizes[axis]);
    } else {
      text_format(&sizes, "%s", *type->names[axis] ? type->names[axis] : "?");
    }
  }
  const char *shape = sizes.exhausted ? NULL : arena_format(memory, "[%s]", text_string(&sizes));
  text_free(&sizes);
  return shape;
}

weft_status onnx_summarize_port(arena *memory, const value_info_proto *info,
                                onnx_port_summary *out_value) {
  const type_proto *type = &info->type;
  out_value->name = info->name;
  TRY_ALLOC(out_value->shape = shape_text(memory, type));
  TRY_ALLOC(out_value->type =
                arena_format(memory, "%s%s%s%s", type->optional ? "optional " : "",
                             type->sequence ? "sequence of " : "", type->key ? "map to " : "",
                             type->other ? "unknown" : onnx_type_code_name(type->element)));
  return WEFT_OK;
}

static weft_status describe_ports(arena *memory, const value_info_proto *ports, int count,
                                  onnx_port_summary **out_infos, int *out_count) {
  onnx_port_summary *infos = ARENA_NEW(memory, onnx_port_summary, count);
  TRY_ALLOC(*out_infos = infos);
  for (int i = 0; i < count; i++) {
    if (!ports[i].has_default) TRY(onnx_summarize_port(memory, &ports[i], &infos[(*out_count)++]));
  }
  return WEFT_OK;
}

static weft_status count_operators(arena *memory, const operator_use *uses, onnx_summary *summary) {
  for (const operator_use *use = uses; use; use = use->next) summary->operator_count++;
  onnx_operator_summary *counts = ARENA_NEW(memory, onnx_operator_summary, summary->operator_count);
  TRY_ALLOC(summary->operators = counts);
  for (const operator_use *use = uses; use; use = use->next) {
    const node_proto *proto = use->first;
    *counts++ =
        (onnx_operator_summary){proto->domain, proto->op_type, (int)use->count, proto->row != NULL};
  }
  return WEFT_OK;
}

weft_status onnx_summarize(const uint8_t *data, size_t size, arena *memory,
                           onnx_summary *out_summary) {
  model_proto model;
  operator_use *uses;
  *out_summary = (onnx_summary){0};
  TRY(model_proto_parse((byte_span){data, size}, memory, &model));
  TRY(onnx_list_operators(&model, memory, &uses));
  out_summary->opset = model.opset;
  const graph_proto *body = model.graph;
  TRY(describe_ports(memory, body->inputs, body->input_count, &out_summary->inputs,
                     &out_summary->input_count));
  TRY(describe_ports(memory, body->outputs, body->output_count, &out_summary->outputs,
                     &out_summary->output_count));
  for (const stored_tensor *stored = model.tensors; stored; stored = stored->next) {
    tensor_proto values;
    if (stored_tensor_parse(stored, &values) != WEFT_OK) continue;
    out_summary->parameters += min_i64(values.count, INT64_MAX - out_summary->parameters);
  }
  return count_operators(memory, uses, out_summary);
}

weft_status onnx_outline(graph *g, source_files *files) {
  const source_file *file = files->model;
  const model_source source = {file->data, file->size, file->storage, file->path, .files = files};
  model_proto model;
  operator_use *uses;
  TRY(model_proto_parse((byte_span){file->data, file->size}, g->memory, &model));
  TRY(onnx_list_operators(&model, g->memory, &uses));
  files->onnx_graph = model.graph;
  return stored_tensors_load_readable(g, &source, &model);
}
