/* Saving or drawing a network, counting its FLOPs, and inferring one operator's shapes. */
#include "binding.h"
#include "weftnn/conversion.h"
#include "weftnn/save.h"

/* The engine calls this without the GIL. */
static void collect_warning(void *list, const char *message) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *text = make_text(message);
  if (!text || PyList_Append(list, text) < 0) PyErr_WriteUnraisable(list);
  Py_XDECREF(text);
  PyGILState_Release(state);
}

/* What the engine's calls gather while it quantises. After a failure, an exception is set. */
typedef struct {
  PyObject *weights, *progress;
  bool failed;
} quantizing;

static void collect_weight(void *context, const weft_weight_info *w) {
  quantizing *q = context;
  if (q->failed) return;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *entry = Py_BuildValue("NNNKKLN", make_text(w->name), make_type_name(w->type),
                                  make_type_name(w->new_type), (unsigned long long)w->bytes,
                                  (unsigned long long)w->new_bytes, (long long)w->block_size,
                                  w->reason ? make_text(w->reason) : Py_NewRef(Py_None));
  q->failed = !entry || PyList_Append(q->weights, entry) < 0;
  Py_XDECREF(entry);
  PyGILState_Release(state);
}

/* Ctrl-C takes effect here too, since the callable runs Python's signal handlers. */
static bool pass_progress(void *context, uint64_t done, uint64_t total) {
  quantizing *q = context;
  if (q->failed) return false;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result =
      PyObject_CallFunction(q->progress, "KK", (unsigned long long)done, (unsigned long long)total);
  q->failed = !result;
  Py_XDECREF(result);
  PyGILState_Release(state);
  return !q->failed;
}

KEEPING_FUNCTION(save_network) {
  weft_network *network;
  const char *path;
  int optimize, strict, raw_weights, external_data;
  int quantize, block_size, threads;
  PyObject *names;
  quantizing q = {0};
  weft_texts unquantized;
  weft_status status;
  if (!PyArg_ParseTuple(args, "O&yppppiiiOOO!", to_network, &network, &path, &optimize, &strict,
                        &raw_weights, &external_data, &quantize, &block_size, &threads, &names,
                        &q.progress, &PyList_Type, &q.weights)) {
    return NULL;
  }
  if (!read_texts(kept, names, &unquantized)) return NULL;
  PyObject *warnings = PyList_New(0);
  if (!warnings) return NULL;
  weft_save_options options = {sizeof options,
                               optimize,
                               strict,
                               raw_weights,
                               external_data,
                               collect_warning,
                               warnings,
                               (weft_quantization)quantize,
                               block_size,
                               threads,
                               unquantized.items,
                               unquantized.count,
                               collect_weight,
                               pass_progress,
                               &q};
  WITHOUT_GIL(status, weft_network_save(network, path, &options));
  if (q.failed || !succeeded(status)) Py_CLEAR(warnings);
  return warnings;
}

FUNCTION(draw_refused) {
  const char *model_path, *page_path;
  weft_save_options options = WEFT_SAVE_OPTIONS_INIT;
  weft_status status;
  if (!PyArg_ParseTuple(args, "yyy", &model_path, &page_path, &options.note)) return NULL;
  PyObject *warnings = PyList_New(0);
  if (!warnings) return NULL;
  options.warn = collect_warning;
  options.warn_context = warnings;
  WITHOUT_GIL(status, weft_draw_onnx(model_path, page_path, &options));
  if (!succeeded(status)) Py_CLEAR(warnings);
  return warnings;
}

FUNCTION(network_file_bytes) {
  weft_network *network;
  if (!PyArg_ParseTuple(args, "O&", to_network, &network)) return NULL;
  return PyLong_FromUnsignedLongLong(weft_network_file_bytes(network));
}

FUNCTION(network_flops) {
  weft_network *network;
  if (!PyArg_ParseTuple(args, "O&", to_network, &network)) return NULL;
  return PyFloat_FromDouble(weft_network_flops(network));
}

typedef struct {
  int64_t number;
  const char *name;
} given_size;

static bool read_size(PyObject *Py_UNUSED(kept), PyObject *item, void *out_size) {
  given_size *size = out_size;
  return PyUnicode_Check(item) ? PyArg_Parse(item, "s", &size->name)
                               : PyArg_Parse(item, "L", &size->number);
}

static bool read_shape(PyObject *kept, PyObject *pair, void *out_shape) {
  weft_shape *shape = out_shape;
  PyObject *items;
  if (!PyArg_ParseTuple(pair, "O&O", to_data_type, &shape->type, &items)) return false;
  const given_size *sizes = read_list(kept, items, sizeof *sizes, read_size, &shape->rank);
  if (!sizes || !check_rank(shape->rank)) return false;
  for (size_t axis = 0; axis < shape->rank; axis++) {
    shape->sizes[axis] = sizes[axis].number;
    shape->names[axis] = sizes[axis].name;
  }
  return true;
}

static PyObject *make_typed_shape(const void *shapes, size_t index) {
  const weft_shape *shape = (const weft_shape *)shapes + index;
  return Py_BuildValue("NN", make_type_name(shape->type),
                       make_shape(shape->sizes, shape->names, shape->rank));
}

KEEPING_FUNCTION(infer_shapes) {
  const char *op;
  PyObject *shapes, *triples, *pairs;
  weft_shapes inputs;
  size_t argument_count, dim_count;
  const weft_shapes *outputs;
  if (!PyArg_ParseTuple(args, "sOOO", &op, &shapes, &triples, &pairs)) return NULL;
  inputs.items = read_list(kept, shapes, sizeof(weft_shape), read_shape, &inputs.count);
  if (!inputs.items) return NULL;
  const weft_argument *arguments = read_arguments(kept, triples, &argument_count);
  const weft_dim_override *dims = arguments ? read_dims(kept, pairs, &dim_count) : NULL;
  if (!dims) return NULL;
  if (!succeeded(
          weft_infer_shapes(op, inputs, arguments, argument_count, dims, dim_count, &outputs)))
    return NULL;
  PyObject *result = make_tuple(outputs->items, outputs->count, make_typed_shape);
  weft_conversion_release(outputs);
  return result;
}

PyMethodDef network_functions[] = {
    ENTRY(save_network),  ENTRY(draw_refused), ENTRY(network_file_bytes),
    ENTRY(network_flops), ENTRY(infer_shapes), {NULL},
};
