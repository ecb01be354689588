/* Running a model on Python's arrays, in place. */
#include <string.h>

#include "interrupt.h"

static const char RUNNER[] = "weftnn.runner";

/* An execution, with the buffers that it borrows during a run. */
typedef struct {
  weft_model *model; /* kept alive by the execution */
  weft_execution *execution;
  PyObject *input_names; /* a tuple */
  PyObject *empty;       /* numpy.empty */
  PyObject *dtypes;      /* a tuple with each output's dtype, or None where NumPy has none */
  size_t input_count, output_count;
  bool busy;
  Py_buffer views[]; /* the inputs', then the outputs'; `obj` is NULL where there is none */
} runner;

static void free_runner(PyObject *capsule) {
  runner *r = PyCapsule_GetPointer(capsule, RUNNER);
  weft_execution_release(r->execution);
  Py_XDECREF(r->input_names);
  Py_XDECREF(r->empty);
  Py_XDECREF(r->dtypes);
  PyMem_Free(r);
}

FUNCTION(create_runner) {
  weft_model *model;
  PyObject *names, *empty, *dtypes;
  if (!PyArg_ParseTuple(args, "O&OOO", to_model, &model, &names, &empty, &dtypes)) return NULL;
  size_t inputs = weft_model_input_count(model), outputs = weft_model_output_count(model);
  runner *r = PyMem_Calloc(1, sizeof *r + (inputs + outputs) * sizeof(Py_buffer));
  if (!r) return PyErr_NoMemory();
  PyObject *capsule = PyCapsule_New(r, RUNNER, free_runner);
  if (!capsule) {
    PyMem_Free(r);
    return NULL;
  }
  *r =
      (runner){model, NULL, Py_NewRef(names), Py_NewRef(empty), Py_NewRef(dtypes), inputs, outputs};
  if (!succeeded(weft_execution_create(model, &r->execution))) Py_CLEAR(capsule);
  return capsule;
}

/* Whether a buffer's format, in the struct module's notation, is `type` in native byte order. */
static bool has_type(const Py_buffer *view, weft_data_type type) {
  static const struct {
    const char *codes;
    Py_ssize_t size;
  } formats[WEFT_BFLOAT16 + 1] = {
      [WEFT_FLOAT32] = {"f", 4}, [WEFT_FLOAT16] = {"e", 2}, [WEFT_FLOAT64] = {"d", 8},
      [WEFT_INT8] = {"b", 1},    [WEFT_UINT8] = {"B", 1},   [WEFT_INT16] = {"h", 2},
      [WEFT_UINT16] = {"H", 2},  [WEFT_INT32] = {"il", 4},  [WEFT_UINT32] = {"IL", 4},
      [WEFT_INT64] = {"lq", 8},  [WEFT_UINT64] = {"LQ", 8}, [WEFT_BOOL] = {"?", 1},
  };
  return formats[type].codes && view->format && strlen(view->format) == 1 &&
         view->itemsize == formats[type].size && strchr(formats[type].codes, view->format[0]);
}

/* Borrows a value's memory if the engine can read it as it is. It leaves no exception set. */
static bool borrow(PyObject *value, weft_data_type type, Py_buffer *view) {
  if (PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
    PyErr_Clear();
    view->obj = NULL;
    return false;
  }
  if (has_type(view, type) && (uintptr_t)view->buf % (size_t)view->itemsize == 0) return true;
  PyBuffer_Release(view);
  return false;
}

static bool set_converted_input(runner *r, size_t index, PyObject *value) {
  const weft_value_info *info = weft_model_input(r->model, index);
  PyObject *arguments = Py_BuildValue("ONN", value, make_type_name(info->type),
                                      PyUnicode_FromFormat("input '%s'", info->name));
  PyObject *dense = call_array_helper("to_dense", arguments);
  PyObject *kept = dense ? PyList_New(0) : NULL, *sizes;
  weft_ints shape;
  bool set = kept && PyArg_ParseTuple(dense, "Oy*", &sizes, &r->views[index]) &&
             read_ints(kept, sizes, &shape);
  if (set) {
    weft_array array = {info->type, shape.count, shape.items, r->views[index].buf};
    set = succeeded(weft_execution_set_input(r->execution, index, &array));
  }
  Py_XDECREF(kept);
  Py_XDECREF(dense);
  return set;
}

static bool set_input(runner *r, size_t index, PyObject *value) {
  weft_data_type type = weft_model_input(r->model, index)->type;
  Py_buffer *view = &r->views[index];
  if (!borrow(value, type, view)) return set_converted_input(r, index, value);
  int64_t shape[PyBUF_MAX_NDIM];
  for (int axis = 0; axis < view->ndim; axis++) shape[axis] = view->shape[axis];
  weft_array array = {type, (size_t)view->ndim, shape, view->buf};
  return succeeded(weft_execution_set_input(r->execution, index, &array));
}

static bool set_inputs(runner *r, PyObject *feed) {
  for (size_t i = 0; i < r->input_count; i++) {
    PyObject *name = PyTuple_GetItem(r->input_names, (Py_ssize_t)i);
    PyObject *value = name ? PyObject_GetItem(feed, name) : NULL;
    bool set = value && set_input(r, i, value);
    Py_XDECREF(value);
    if (!set) return false;
  }
  return true;
}

/* Has the engine write an output straight into a new array, if its shape is known by now. */
static bool prepare_output(runner *r, size_t index) {
  Py_buffer *view = &r->views[r->input_count + index];
  PyObject *dtype = PyTuple_GetItem(r->dtypes, (Py_ssize_t)index);
  if (!dtype) return false;
  weft_array array;
  weft_status status = weft_execution_output_shape(r->execution, index, &array);
  if (status == WEFT_INVALID_STATE_ERROR || dtype == Py_None) {
    return succeeded(weft_execution_set_output(r->execution, index, NULL, 0));
  }
  PyObject *shape = succeeded(status) ? make_ints(array.shape, array.rank) : NULL;
  PyObject *result = shape ? PyObject_CallFunctionObjArgs(r->empty, shape, dtype, NULL) : NULL;
  bool borrowed = result && PyObject_GetBuffer(result, view, PyBUF_WRITABLE) == 0;
  Py_XDECREF(result);
  Py_XDECREF(shape);
  return borrowed &&
         succeeded(weft_execution_set_output(r->execution, index, view->buf, (size_t)view->len));
}

static PyObject *take_output(const runner *r, size_t index) {
  PyObject *prepared = r->views[r->input_count + index].obj;
  if (prepared) return Py_NewRef(prepared);
  weft_array array;
  size_t bytes;
  if (!succeeded(weft_execution_output(r->execution, index, &array))) return NULL;
  if (!succeeded(weft_array_byte_size(&array, &bytes))) return NULL;
  if (bytes > 0 && !array.data) Py_RETURN_NONE; /* an optional output that is absent */
  PyObject *data = PyByteArray_FromStringAndSize(array.data, (Py_ssize_t)bytes);
  return call_array_helper("from_dense", Py_BuildValue("NNN", data, make_type_name(array.type),
                                                       make_ints(array.shape, array.rank)));
}

static PyObject *run_on(runner *r, PyObject *feed) {
  if (!set_inputs(r, feed)) return NULL;
  for (size_t i = 0; i < r->output_count; i++) {
    if (!prepare_output(r, i)) return NULL;
  }
  if (!run_interruptibly(r->execution)) return NULL;
  PyObject *outputs = PyList_New((Py_ssize_t)r->output_count);
  for (size_t i = 0; outputs && i < r->output_count; i++) {
    PyObject *output = take_output(r, i);
    if (!output || PyList_SetItem(outputs, (Py_ssize_t)i, output) < 0) Py_CLEAR(outputs);
  }
  return outputs;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "run takes 2 arguments, not %zd", count);
  runner *r = PyCapsule_GetPointer(args[0], RUNNER);
  if (!r) return NULL;
  if (r->busy) return PyErr_Format(PyExc_RuntimeError, "the runner is in use");
  r->busy = true;
  PyObject *outputs = run_on(r, args[1]);
  for (size_t i = 0; i < r->input_count + r->output_count; i++) PyBuffer_Release(&r->views[i]);
  r->busy = false;
  return outputs;
}

static PyObject *cancel(PyObject *Py_UNUSED(module), PyObject *capsule) {
  runner *r = PyCapsule_GetPointer(capsule, RUNNER);
  if (!r) return NULL;
  weft_execution_cancel(r->execution);
  Py_RETURN_NONE;
}

PyMethodDef run_functions[] = {
    ENTRY(create_runner),
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {"cancel", cancel, METH_O, NULL},
    {NULL},
};
