/* Builders. An operand crosses as a BigInt. */
#include "handle.h"
#include "values.h"

static weft_builder *read_builder(call *c) {
  return read_handle(c, c->args[0], HANDLE_BUILDER);
}

static weft_operand read_operand(call *c, napi_value value) {
  return (weft_operand){read_number(c, value).value.uint64};
}

/* Gives {id, dataType, shape}, or fails as the call that made `operand` did. */
static napi_value make_operand(call *c, weft_builder *builder, weft_operand operand) {
  const weft_value_info *info;
  if (!call_engine(c, weft_operand_describe(builder, operand, &info))) return NULL;
  napi_value id = NULL, result = make_descriptor(c, info->type, (size_t)info->rank, info->shape);
  call_napi(c, napi_create_bigint_uint64(c->env, operand.id, &id));
  set_field(c, result, "id", id);
  return result;
}

static napi_value create_builder(call *c) {
  weft_context *context = read_handle(c, c->args[0], HANDLE_CONTEXT);
  weft_builder *builder = NULL;
  call_engine(c, weft_builder_create(context, &builder));
  return make_handle(c, HANDLE_BUILDER, builder);
}

static napi_value input(call *c) {
  weft_builder *builder = read_builder(c);
  weft_data_type type = read_data_type(c, c->args[1]);
  weft_ints shape = read_ints(c, c->args[2]);
  const char *name = read_text(c, c->args[3]);
  if (c->status) return NULL;
  return make_operand(c, builder, weft_builder_input(builder, name, type, shape));
}

static napi_value constant(call *c) {
  weft_builder *builder = read_builder(c);
  weft_data_type type = read_data_type(c, c->args[1]);
  weft_ints shape = read_ints(c, c->args[2]);
  bytes data = read_bytes(c, c->args[3]);
  if (c->status) return NULL;
  return make_operand(c, builder,
                      weft_builder_constant(builder, type, shape, data.data, data.size));
}

static napi_value scalar(call *c) {
  weft_builder *builder = read_builder(c);
  weft_data_type type = read_data_type(c, c->args[1]);
  weft_number value = read_number(c, c->args[2]);
  if (c->status) return NULL;
  return make_operand(c, builder, weft_builder_scalar(builder, type, value));
}

static napi_value constant_tensor(call *c) {
  weft_builder *builder = read_builder(c);
  weft_tensor *tensor = read_handle(c, c->args[1], HANDLE_TENSOR);
  if (c->status) return NULL;
  return make_operand(c, builder, weft_builder_constant_tensor(builder, tensor));
}

static weft_operands read_operands(call *c, napi_value list) {
  size_t count = read_length(c, list);
  weft_operand *items = CALL_NEW(c, weft_operand, count);
  for (size_t i = 0; items && i < count; i++) items[i] = read_operand(c, read_item(c, list, i));
  return (weft_operands){count, items};
}

static weft_reals read_reals(call *c, napi_value list) {
  size_t count = read_length(c, list);
  double *items = CALL_NEW(c, double, count);
  for (size_t i = 0; items && i < count; i++) items[i] = read_real(c, read_item(c, list, i));
  return (weft_reals){count, items};
}

static weft_texts read_texts(call *c, napi_value list) {
  size_t count = read_length(c, list);
  const char **items = CALL_NEW(c, const char *, count);
  for (size_t i = 0; items && i < count; i++) items[i] = read_text(c, read_item(c, list, i));
  return (weft_texts){count, items};
}

static weft_argument read_argument(call *c, const weft_parameter_info *p, napi_value value) {
  const char *name = p->name;
  switch (p->kind) {
  case WEFT_PARAMETER_OPERAND:
    return (weft_argument){name, WEFT_ARGUMENT_OPERAND, {.operand = read_operand(c, value)}};
  case WEFT_PARAMETER_OPERANDS:
    return (weft_argument){name, WEFT_ARGUMENT_OPERANDS, {.operands = read_operands(c, value)}};
  case WEFT_PARAMETER_BOOL:
    return (weft_argument){name, WEFT_ARGUMENT_BOOL, {.flag = read_bool(c, value)}};
  case WEFT_PARAMETER_CHOICE:
  case WEFT_PARAMETER_DATA_TYPE:
  case WEFT_PARAMETER_TEXT:
    return (weft_argument){name, WEFT_ARGUMENT_TEXT, {.text = read_text(c, value)}};
  case WEFT_PARAMETER_REALS:
    return (weft_argument){name, WEFT_ARGUMENT_REALS, {.reals = read_reals(c, value)}};
  case WEFT_PARAMETER_CHOICES:
    return (weft_argument){name, WEFT_ARGUMENT_TEXTS, {.texts = read_texts(c, value)}};
  default:
    if (has_type(c, value, napi_object))
      return (weft_argument){name, WEFT_ARGUMENT_INTS, {.ints = read_ints(c, value)}};
    return (weft_argument){name, WEFT_ARGUMENT_NUMBER, {.number = read_number(c, value)}};
  }
}

static napi_value apply(call *c) {
  weft_builder *builder = read_builder(c);
  int op = (int)read_int(c, c->args[1]);
  const weft_operator_info *info;
  if (!call_engine(c, weft_operator_describe(op, &info))) return NULL;
  weft_argument *arguments = CALL_NEW(c, weft_argument, info->parameter_count);
  size_t count = 0;
  for (size_t i = 0; !c->status && i < info->parameter_count; i++) {
    napi_value value = read_item(c, c->args[2], i);
    if (!has_type(c, value, napi_undefined))
      arguments[count++] = read_argument(c, info->parameters[i], value);
  }
  if (c->status) return NULL;
  weft_results results = weft_builder_apply(builder, op, arguments, count);
  if (!call_engine(c, weft_operand_status(builder, results.first))) return NULL;
  napi_value list = make_list(c);
  for (size_t i = 0; i < results.count; i++)
    set_item(c, list, i, make_operand(c, builder, weft_result(results, i)));
  return list;
}

typedef struct {
  weft_builder *builder;
  weft_named_operand *outputs;
  size_t count;
  weft_graph *graph;
} build_job;

static weft_status do_build(void *state) {
  build_job *job = state;
  return weft_builder_build(job->builder, job->outputs, job->count, &job->graph);
}

static napi_value finish_build(call *c, void *state) {
  return make_handle(c, HANDLE_GRAPH, ((build_job *)state)->graph);
}

static napi_value build(call *c) {
  build_job *job = CALL_NEW(c, build_job, 1);
  if (!job) return NULL;
  job->builder = read_builder(c);
  job->count = read_length(c, c->args[1]);
  job->outputs = CALL_NEW(c, weft_named_operand, job->count);
  for (size_t i = 0; job->outputs && i < job->count; i++) {
    napi_value entry = read_item(c, c->args[1], i);
    job->outputs[i].name = read_text(c, read_item(c, entry, 0));
    job->outputs[i].operand = read_operand(c, read_item(c, entry, 1));
  }
  return call_later(c, do_build, finish_build, job);
}

const function builder_functions[] = {
    {"createBuilder", create_builder},
    {"input", input},
    {"constant", constant},
    {"scalar", scalar},
    {"constantTensor", constant_tensor},
    {"apply", apply},
    {"build", build},
    {0},
};
