/* WebNN's contexts, tensors and graphs. */
#include <string.h>

#include "binding.h"

FUNCTION(create_context) {
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  int power, accelerated, reference, allow_tf32;
  weft_context *context;
  weft_status status;
  if (!PyArg_ParseTuple(args, "ipzippp", &power, &accelerated, &options.device, &options.threads,
                        &reference, &allow_tf32, &options.plain_sums)) {
    return NULL;
  }
  options.power_preference = (weft_power_preference)power;
  options.accelerated = accelerated;
  options.reference = reference;
  options.allow_tf32 = allow_tf32;
  WITHOUT_GIL(status, weft_context_create(&options, &context));
  return succeeded(status) ? wrap_context(context) : NULL;
}

FUNCTION(describe_context) {
  weft_context *context;
  if (!PyArg_ParseTuple(args, "O&", to_context, &context)) return NULL;
  const weft_context_options *options = weft_context_describe(context);
  return Py_BuildValue("sNN", options->device, PyBool_FromLong(options->accelerated),
                       make_text(weft_context_lost(context)));
}

#define DEFINE_DESTROY(kind)                                            \
  FUNCTION(destroy_##kind) {                                            \
    weft_##kind *handle;                                                \
    if (!PyArg_ParseTuple(args, "O&", to_##kind, &handle)) return NULL; \
    PyThreadState *thread = PyEval_SaveThread();                        \
    weft_##kind##_destroy(handle);                                      \
    PyEval_RestoreThread(thread);                                       \
    Py_RETURN_NONE;                                                     \
  }

DEFINE_DESTROY(context)
DEFINE_DESTROY(tensor)
DEFINE_DESTROY(graph)

KEEPING_FUNCTION(create_tensor) {
  weft_context *context;
  weft_data_type type;
  PyObject *sizes;
  int readable, writable;
  weft_ints shape;
  weft_tensor *tensor;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&O&Opp", to_context, &context, to_data_type, &type, &sizes,
                        &readable, &writable) ||
      !read_ints(kept, sizes, &shape)) {
    return NULL;
  }
  unsigned usage = (readable ? WEFT_TENSOR_READABLE : 0) | (writable ? WEFT_TENSOR_WRITABLE : 0);
  WITHOUT_GIL(status, weft_tensor_create(context, type, shape, usage, &tensor));
  return succeeded(status) ? wrap_tensor(tensor) : NULL;
}

KEEPING_FUNCTION(create_constant_tensor) {
  weft_context *context;
  weft_data_type type;
  PyObject *sizes;
  Py_buffer data;
  weft_ints shape;
  weft_tensor *tensor;
  if (!PyArg_ParseTuple(args, "O&O&Oy*", to_context, &context, to_data_type, &type, &sizes, &data))
    return NULL;
  bool created = read_ints(kept, sizes, &shape) &&
                 succeeded(weft_tensor_create_constant(context, type, shape, data.buf,
                                                       (size_t)data.len, &tensor));
  PyBuffer_Release(&data);
  return created ? wrap_tensor(tensor) : NULL;
}

FUNCTION(describe_tensor) {
  weft_tensor *tensor;
  if (!PyArg_ParseTuple(args, "O&", to_tensor, &tensor)) return NULL;
  const weft_tensor_info *info = weft_tensor_describe(tensor);
  return Py_BuildValue("NNNNN", make_type_name(info->type),
                       make_ints(info->shape.items, info->shape.count),
                       PyBool_FromLong(info->readable), PyBool_FromLong(info->writable),
                       PyBool_FromLong(info->constant));
}

FUNCTION(write_tensor) {
  weft_context *context;
  weft_tensor *tensor;
  Py_buffer data;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&O&y*", to_context, &context, to_tensor, &tensor, &data))
    return NULL;
  WITHOUT_GIL(status, weft_context_write_tensor(context, tensor, data.buf, (size_t)data.len));
  PyObject *result = none_or_raise(status);
  PyBuffer_Release(&data);
  return result;
}

FUNCTION(read_tensor) {
  weft_context *context;
  weft_tensor *tensor;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&O&", to_context, &context, to_tensor, &tensor)) return NULL;
  size_t bytes = weft_tensor_describe(tensor)->bytes;
  PyObject *result = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes);
  if (!result) return NULL;
  char *data = PyByteArray_AsString(result);
  WITHOUT_GIL(status, weft_context_read_tensor(context, tensor, data, bytes));
  if (!succeeded(status)) Py_CLEAR(result);
  return result;
}

static bool read_named_tensor(PyObject *Py_UNUSED(kept), PyObject *pair, void *out_named) {
  weft_named_tensor *named = out_named;
  return PyArg_ParseTuple(pair, "sO&", &named->name, to_tensor, &named->tensor);
}

KEEPING_FUNCTION(dispatch) {
  weft_context *context;
  weft_graph *graph;
  PyObject *pairs[2];
  const weft_named_tensor *tensors[2];
  size_t counts[2];
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&O&OO", to_context, &context, to_graph, &graph, &pairs[0],
                        &pairs[1])) {
    return NULL;
  }
  for (int i = 0; i < 2; i++) {
    tensors[i] = read_list(kept, pairs[i], sizeof *tensors[i], read_named_tensor, &counts[i]);
    if (!tensors[i]) return NULL;
  }
  WITHOUT_GIL(status,
              weft_context_dispatch(context, graph, tensors[0], counts[0], tensors[1], counts[1]));
  return none_or_raise(status);
}

FUNCTION(graph_model) {
  weft_graph *graph;
  weft_model *model;
  if (!PyArg_ParseTuple(args, "O&", to_graph, &graph)) return NULL;
  return succeeded(weft_graph_model(graph, &model)) ? wrap_model(model) : NULL;
}

static bool read_named_shape(PyObject *kept, PyObject *pair, void *out_named) {
  weft_named_shape *named = out_named;
  PyObject *sizes;
  weft_ints shape;
  if (!PyArg_ParseTuple(pair, "sO", &named->name, &sizes) || !read_ints(kept, sizes, &shape) ||
      !check_rank(shape.count)) {
    return false;
  }
  named->rank = shape.count;
  memcpy(named->sizes, shape.items, shape.count * sizeof *shape.items);
  return true;
}

static PyObject *make_named_shape(const void *shapes, size_t index) {
  const weft_named_shape *named = (const weft_named_shape *)shapes + index;
  return Py_BuildValue("sN", named->name, make_ints(named->sizes, named->rank));
}

KEEPING_FUNCTION(compute_shapes) {
  weft_graph *graph;
  PyObject *pairs[2];
  weft_named_shape *shapes[2];
  size_t counts[2];
  if (!PyArg_ParseTuple(args, "O&OO", to_graph, &graph, &pairs[0], &pairs[1])) return NULL;
  for (int i = 0; i < 2; i++) {
    shapes[i] = read_list(kept, pairs[i], sizeof *shapes[i], read_named_shape, &counts[i]);
    if (!shapes[i]) return NULL;
  }
  weft_status status = weft_graph_compute_shapes(graph, shapes[0], counts[0], shapes[1], counts[1]);
  return succeeded(status) ? make_tuple(shapes[1], counts[1], make_named_shape) : NULL;
}

PyMethodDef context_functions[] = {
    ENTRY(create_context),
    ENTRY(describe_context),
    ENTRY(destroy_context),
    ENTRY(create_tensor),
    ENTRY(create_constant_tensor),
    ENTRY(describe_tensor),
    ENTRY(destroy_tensor),
    ENTRY(write_tensor),
    ENTRY(read_tensor),
    ENTRY(dispatch),
    ENTRY(graph_model),
    ENTRY(compute_shapes),
    ENTRY(destroy_graph),
    {NULL},
};
