/* WebNN's builder, and the operator table that drives it. An operand is passed as its id. */
#include "binding.h"

static PyObject *make_operand(weft_builder *builder, weft_operand operand) {
  if (!succeeded(weft_operand_status(builder, operand))) return NULL;
  return PyLong_FromUnsignedLongLong(operand.id);
}

FUNCTION(create_builder) {
  weft_context *context = NULL;
  weft_builder *builder;
  if (!PyArg_ParseTuple(args, "|O&", to_context, &context)) return NULL;
  return succeeded(weft_builder_create(context, &builder)) ? wrap_builder(builder) : NULL;
}

KEEPING_FUNCTION(add_input) {
  weft_builder *builder;
  const char *name;
  weft_data_type type;
  PyObject *sizes;
  weft_ints shape;
  if (!PyArg_ParseTuple(args, "O&sO&O", to_builder, &builder, &name, to_data_type, &type, &sizes) ||
      !read_ints(kept, sizes, &shape)) {
    return NULL;
  }
  return make_operand(builder, weft_builder_input(builder, name, type, shape));
}

KEEPING_FUNCTION(add_constant) {
  weft_builder *builder;
  weft_data_type type;
  PyObject *sizes, *result = NULL;
  Py_buffer data;
  weft_ints shape;
  if (!PyArg_ParseTuple(args, "O&O&Oy*", to_builder, &builder, to_data_type, &type, &sizes, &data))
    return NULL;
  if (read_ints(kept, sizes, &shape)) {
    weft_operand operand = weft_builder_constant(builder, type, shape, data.buf, (size_t)data.len);
    result = make_operand(builder, operand);
  }
  PyBuffer_Release(&data);
  return result;
}

FUNCTION(add_constant_tensor) {
  weft_builder *builder;
  weft_tensor *tensor;
  if (!PyArg_ParseTuple(args, "O&O&", to_builder, &builder, to_tensor, &tensor)) return NULL;
  return make_operand(builder, weft_builder_constant_tensor(builder, tensor));
}

FUNCTION(add_scalar) {
  weft_builder *builder;
  weft_data_type type;
  weft_number number;
  if (!PyArg_ParseTuple(args, "O&O&O&", to_builder, &builder, to_data_type, &type, to_number,
                        &number)) {
    return NULL;
  }
  return make_operand(builder, weft_builder_scalar(builder, type, number));
}

static PyObject *make_result(const void *results, size_t index) {
  return PyLong_FromUnsignedLongLong(weft_result(*(const weft_results *)results, index).id);
}

KEEPING_FUNCTION(apply) {
  weft_builder *builder;
  int op;
  PyObject *triples;
  size_t count;
  if (!PyArg_ParseTuple(args, "O&iO", to_builder, &builder, &op, &triples)) return NULL;
  const weft_argument *arguments = read_arguments(kept, triples, &count);
  if (!arguments) return NULL;
  weft_results results = weft_builder_apply(builder, op, arguments, count);
  if (!succeeded(weft_operand_status(builder, results.first))) return NULL;
  return make_tuple(&results, results.count, make_result);
}

FUNCTION(describe_operand) {
  weft_builder *builder;
  weft_operand operand;
  const weft_value_info *info;
  if (!PyArg_ParseTuple(args, "O&K", to_builder, &builder, &operand.id)) return NULL;
  return succeeded(weft_operand_describe(builder, operand, &info)) ? make_value_info(info) : NULL;
}

FUNCTION(named_dim) {
  weft_builder *builder;
  const char *name;
  int64_t max_size, token;
  if (!PyArg_ParseTuple(args, "O&sL", to_builder, &builder, &name, &max_size)) return NULL;
  if (!succeeded(weft_builder_dim(builder, name, max_size, &token))) return NULL;
  return PyLong_FromLongLong(token);
}

FUNCTION(operand_dim) {
  weft_builder *builder;
  weft_operand operand;
  Py_ssize_t axis;
  int64_t token;
  if (!PyArg_ParseTuple(args, "O&Kn", to_builder, &builder, &operand.id, &axis)) return NULL;
  if (!succeeded(weft_operand_dim(builder, operand, (size_t)axis, &token))) return NULL;
  return PyLong_FromLongLong(token);
}

static bool read_named_operand(PyObject *Py_UNUSED(kept), PyObject *pair, void *out_named) {
  weft_named_operand *named = out_named;
  return PyArg_ParseTuple(pair, "sK", &named->name, &named->operand.id);
}

KEEPING_FUNCTION(build) {
  weft_builder *builder;
  PyObject *pairs;
  int compile;
  size_t count;
  weft_graph *graph = NULL;
  weft_network *network = NULL;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&Op", to_builder, &builder, &pairs, &compile)) return NULL;
  weft_named_operand *outputs = read_list(kept, pairs, sizeof *outputs, read_named_operand, &count);
  if (!outputs) return NULL;
  WITHOUT_GIL(status, compile ? weft_builder_build(builder, outputs, count, &graph)
                              : weft_builder_build_network(builder, outputs, count, &network));
  if (!succeeded(status)) return NULL;
  return compile ? wrap_graph(graph) : wrap_network(network);
}

static PyObject *make_limits(weft_tensor_limits limits) {
  PyObject *types = PyList_New(0);
  for (int type = 0; types && limits.types >> type; type++) {
    if (!(limits.types >> type & 1)) continue;
    PyObject *name = make_type_name((weft_data_type)type);
    if (!name || PyList_Append(types, name) < 0) Py_CLEAR(types);
    Py_XDECREF(name);
  }
  return Py_BuildValue("{sNs{sisi}}", "data_types", types, "rank_range", "min", limits.min_rank,
                       "max", limits.max_rank);
}

static PyObject *make_parameter(const void *parameters, size_t index) {
  const weft_parameter_info *p = ((const weft_parameter_info *const *)parameters)[index];
  return Py_BuildValue("siNN", p->name, (int)p->kind, PyBool_FromLong(p->optional),
                       make_limits(p->limits));
}

static PyObject *make_operator(const void *Py_UNUSED(source), size_t op) {
  const weft_operator_info *info;
  if (!succeeded(weft_operator_describe((int)op, &info))) return NULL;
  return Py_BuildValue("sNNN", info->name,
                       make_tuple(info->parameters, info->parameter_count, make_parameter),
                       make_tuple(info->results, info->result_count, make_parameter),
                       PyBool_FromLong(info->returns_list));
}

static PyObject *operator_table(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  const weft_operator_info *info;
  int count = 0;
  while (weft_operator_describe(count, &info) == WEFT_OK) count++;
  return make_tuple(NULL, (size_t)count, make_operator);
}

static PyObject *support_limits(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  const weft_support_limits *limits = weft_op_support_limits();
  return Py_BuildValue("{sssKsNsNsN}", "preferred_input_layout", limits->preferred_input_layout,
                       "max_tensor_byte_length", (unsigned long long)limits->max_tensor_byte_length,
                       "input", make_limits(limits->input), "constant",
                       make_limits(limits->constant), "output", make_limits(limits->output));
}

PyMethodDef builder_functions[] = {
    ENTRY(create_builder),
    ENTRY(add_input),
    ENTRY(add_constant),
    ENTRY(add_constant_tensor),
    ENTRY(add_scalar),
    ENTRY(apply),
    ENTRY(describe_operand),
    ENTRY(named_dim),
    ENTRY(operand_dim),
    ENTRY(build),
    ENTRY(operator_table),
    ENTRY(support_limits),
    {NULL},
};
