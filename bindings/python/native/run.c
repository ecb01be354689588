/* Running a model on Python's arrays, in place. */
#include <string.h>

#include "interrupt.h"

static const char RUNNER[] = "weftnn.runner";

/* An execution, with the buffers that it borrows during a run. */
typedef struct {
  weft_model *model; /* kept alive by the execution */
  weft_execution *execution;
  PyObject *input_names; /* a tuple, with None for a tied input */
  PyObject *empty;       /* numpy.empty */
  PyObject *dtypes; /* a tuple, by output: None where NumPy has no dtype, False if it is tied */
  size_t input_count, output_count;
  bool busy, late_signal;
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
  const weft_value_info *info = weft_model_input(r->model, index);
  if (is_copied(info)) return set_copied_input(r->execution, index, info, value);
  const weft_data_type type = info->type;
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
    if (name == Py_None) continue;
    PyObject *value = name ? PyObject_GetItem(feed, name) : NULL;
    if (!value && PyErr_ExceptionMatches(PyExc_KeyError) &&
        weft_model_input(r->model, i)->optional) {
      PyErr_Clear();
      value = Py_NewRef(Py_None);
    }
    bool set = value && set_input(r, i, value);
    Py_XDECREF(value);
    if (!set) return false;
  }
  return true;
}

/* `total_bytes` sums the arrays made for this run. */
static PyObject *new_output(const runner *r, const weft_array *array, PyObject *dtype,
                            size_t *total_bytes) {
  size_t bytes;
  if (!succeeded(weft_array_byte_size(array, &bytes))) return NULL;
  *total_bytes += bytes;
  if (!check_room_for_outputs(*total_bytes)) return NULL;
  PyObject *shape = make_ints(array->shape, array->rank);
  PyObject *result = shape ? PyObject_CallFunctionObjArgs(r->empty, shape, dtype, NULL) : NULL;
  Py_XDECREF(shape);
  if (result || !PyErr_ExceptionMatches(PyExc_MemoryError)) return result;
  return PyErr_Format(error_class(WEFT_OUT_OF_MEMORY_ERROR),
                      "out of memory: cannot allocate %zu bytes for an output", bytes);
}

/* Has the engine write an output straight into a new array, if its shape is known by now. */
static bool prepare_output(runner *r, size_t index, size_t *total_bytes) {
  Py_buffer *view = &r->views[r->input_count + index];
  PyObject *dtype = PyTuple_GetItem(r->dtypes, (Py_ssize_t)index);
  if (!dtype) return false;
  if (dtype == Py_False || is_copied(weft_model_output(r->model, index))) return true;
  weft_array array;
  weft_status status = weft_execution_output_shape(r->execution, index, &array);
  if (status == WEFT_INVALID_STATE_ERROR || dtype == Py_None) {
    return succeeded(weft_execution_set_output(r->execution, index, NULL, 0));
  }
  PyObject *result = succeeded(status) ? new_output(r, &array, dtype, total_bytes) : NULL;
  bool borrowed = result && PyObject_GetBuffer(result, view, PyBUF_WRITABLE) == 0;
  Py_XDECREF(result);
  return borrowed &&
         succeeded(weft_execution_set_output(r->execution, index, view->buf, (size_t)view->len));
}

static PyObject *take_output(const runner *r, size_t index) {
  PyObject *prepared = r->views[r->input_count + index].obj;
  if (prepared) return Py_NewRef(prepared);
  if (PyTuple_GetItem(r->dtypes, (Py_ssize_t)index) == Py_False) Py_RETURN_NONE;
  weft_value value;
  return succeeded(weft_execution_output_value(r->execution, index, &value)) ? copy_value(&value)
                                                                             : NULL;
}

static PyObject *run_on(runner *r, PyObject *feed) {
  if (!set_inputs(r, feed)) return NULL;
  for (size_t i = 0, total_bytes = 0; i < r->output_count; i++) {
    if (!prepare_output(r, i, &total_bytes)) return NULL;
  }
  if (!run_interruptibly(r->execution, &r->late_signal)) return NULL;
  PyObject *outputs = PyList_New((Py_ssize_t)r->output_count);
  for (size_t i = 0; outputs && i < r->output_count; i++) {
    PyObject *output = take_output(r, i);
    if (!output || PyList_SetItem(outputs, (Py_ssize_t)i, output) < 0) Py_CLEAR(outputs);
  }
  return outputs;
}

/* An "O&" converter. */
static int to_idle_runner(PyObject *capsule, void *out_runner) {
  runner *r = *(runner **)out_runner = PyCapsule_GetPointer(capsule, RUNNER);
  if (r && r->busy)
    PyErr_SetString(error_class(WEFT_INVALID_STATE_ERROR), "another run is in progress");
  return r && !r->busy;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count != 2) return PyErr_Format(PyExc_TypeError, "run takes 2 arguments, not %zd", count);
  runner *r;
  if (!to_idle_runner(args[0], &r)) return NULL;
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

FUNCTION(tie) {
  runner *r;
  Py_ssize_t output, input;
  if (!PyArg_ParseTuple(args, "O&nn", to_idle_runner, &r, &output, &input)) return NULL;
  return none_or_raise(weft_execution_tie(r->execution, (size_t)output, (size_t)input));
}

FUNCTION(read_state) {
  runner *r;
  Py_ssize_t input;
  weft_array array;
  if (!PyArg_ParseTuple(args, "O&n", to_idle_runner, &r, &input)) return NULL;
  if (!succeeded(weft_execution_state(r->execution, (size_t)input, &array))) return NULL;
  return copy_array(&array);
}

/* `input` is tied. */
FUNCTION(write_state) {
  runner *r;
  Py_ssize_t input;
  PyObject *value;
  if (!PyArg_ParseTuple(args, "O&nO", to_idle_runner, &r, &input, &value)) return NULL;
  r->busy = true;
  bool set = set_input(r, (size_t)input, value);
  PyBuffer_Release(&r->views[input]);
  r->busy = false;
  return set ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(reset_state) {
  runner *r;
  if (!PyArg_ParseTuple(args, "O&", to_idle_runner, &r)) return NULL;
  weft_execution_reset_state(r->execution);
  Py_RETURN_NONE;
}

FUNCTION(state_bytes_copied) {
  runner *r;
  if (!PyArg_ParseTuple(args, "O&", to_idle_runner, &r)) return NULL;
  return PyLong_FromSize_t(weft_execution_state_bytes_copied(r->execution));
}

FUNCTION(set_profiling) {
  runner *r;
  int enabled;
  if (!PyArg_ParseTuple(args, "O&p", to_idle_runner, &r, &enabled)) return NULL;
  weft_execution_set_profiling(r->execution, enabled);
  Py_RETURN_NONE;
}

FUNCTION(binding_seconds) {
  runner *r;
  if (!PyArg_ParseTuple(args, "O&", to_idle_runner, &r)) return NULL;
  return PyFloat_FromDouble(weft_execution_binding_seconds(r->execution));
}

PyMethodDef run_functions[] = {
    ENTRY(tie),
    ENTRY(read_state),
    ENTRY(write_state),
    ENTRY(reset_state),
    ENTRY(state_bytes_copied),
    ENTRY(set_profiling),
    ENTRY(binding_seconds),
    ENTRY(create_runner),
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {"cancel", cancel, METH_O, NULL},
    {NULL},
};
