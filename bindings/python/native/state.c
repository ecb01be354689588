/* A State: an execution of its own, in which outputs are tied to inputs. */
#include "interrupt.h"
#include "ports.h"

static const char STATE[] = "weftnn.state";

typedef struct {
  weft_model *model; /* kept alive by the execution */
  weft_execution *execution;
  PyObject *input_names; /* a tuple, with None for a tied input */
  PyObject *empty;
  PyObject *dtypes; /* as in run_outputs, with False for a tied output */
  bool busy, late_signal;
} state;

static void free_state(PyObject *capsule) {
  state *s = PyCapsule_GetPointer(capsule, STATE);
  weft_execution_release(s->execution);
  Py_XDECREF(s->input_names);
  Py_XDECREF(s->empty);
  Py_XDECREF(s->dtypes);
  PyMem_Free(s);
}

FUNCTION(create_state) {
  weft_model *model;
  PyObject *names, *empty, *dtypes;
  if (!PyArg_ParseTuple(args, "O&OOO", to_model, &model, &names, &empty, &dtypes)) return NULL;
  state *s = PyMem_Malloc(sizeof *s);
  if (!s) return PyErr_NoMemory();
  PyObject *capsule = PyCapsule_New(s, STATE, free_state);
  if (!capsule) {
    PyMem_Free(s);
    return NULL;
  }
  *s = (state){model, NULL, Py_NewRef(names), Py_NewRef(empty), Py_NewRef(dtypes)};
  if (!succeeded(weft_execution_create(model, &s->execution))) Py_CLEAR(capsule);
  return capsule;
}

/* An "O&" converter. */
static int to_idle_state(PyObject *capsule, void *out_state) {
  state *s = *(state **)out_state = PyCapsule_GetPointer(capsule, STATE);
  if (s && s->busy)
    PyErr_SetString(error_class(WEFT_INVALID_STATE_ERROR), "another run is in progress");
  return s && !s->busy;
}

static bool set_input(state *s, port *p, size_t index, PyObject *object) {
  weft_value value;
  return read_input(p, weft_model_input(s->model, index), object, &value) &&
         succeeded(weft_execution_set_input_value(s->execution, index, &value));
}

static bool set_inputs(state *s, port *ports, PyObject *feed) {
  for (size_t i = 0; i < weft_model_input_count(s->model); i++) {
    PyObject *name = PyTuple_GetItem(s->input_names, (Py_ssize_t)i);
    if (name == Py_None) continue;
    PyObject *object = name ? PyObject_GetItem(feed, name) : NULL;
    if (!object && PyErr_ExceptionMatches(PyExc_KeyError) &&
        weft_model_input(s->model, i)->optional) {
      PyErr_Clear();
      object = Py_NewRef(Py_None);
    }
    const bool set = object && set_input(s, &ports[i], i, object);
    Py_XDECREF(object);
    if (!set) return false;
  }
  return true;
}

static bool is_tied(const state *s, size_t output) {
  return PyTuple_GetItem(s->dtypes, (Py_ssize_t)output) == Py_False;
}

/* A list of the outputs that are not tied. */
static PyObject *compute(state *s, port *ports) {
  const size_t count = weft_model_output_count(s->model);
  run_outputs outputs = {s->execution, s->empty, s->dtypes, .ports = ports};
  weft_execution_set_output_allocator(s->execution, allocate_output, &outputs);
  for (size_t i = 0; i < count; i++) {
    const weft_value_info *info = weft_model_output(s->model, i);
    if (!is_tied(s, i) && !prepare_output(&outputs, &ports[i], i, info, Py_None)) return NULL;
  }
  PyObject *list = run_interruptibly(s->execution, &s->late_signal) ? PyList_New(0) : NULL;
  for (size_t i = 0; list && i < count; i++) {
    if (is_tied(s, i)) continue;
    if (!keep(list, take_output(&outputs, &ports[i], i, weft_model_output(s->model, i)))) {
      Py_CLEAR(list);
    }
  }
  return list;
}

FUNCTION(run_state) {
  state *s;
  PyObject *feed;
  if (!PyArg_ParseTuple(args, "O&O", to_idle_state, &s, &feed)) return NULL;
  const size_t inputs = weft_model_input_count(s->model);
  const size_t count = inputs + weft_model_output_count(s->model);
  port *ports = PyMem_Calloc(count, sizeof *ports);
  if (!ports) return PyErr_NoMemory();
  s->busy = true;
  PyObject *list = set_inputs(s, ports, feed) ? compute(s, ports + inputs) : NULL;
  release_ports(ports, count);
  PyMem_Free(ports);
  s->busy = false;
  return list;
}

FUNCTION(tie) {
  state *s;
  Py_ssize_t output, input;
  if (!PyArg_ParseTuple(args, "O&nn", to_idle_state, &s, &output, &input)) return NULL;
  return none_or_raise(weft_execution_tie(s->execution, (size_t)output, (size_t)input));
}

FUNCTION(read_state) {
  state *s;
  Py_ssize_t input;
  weft_array array;
  if (!PyArg_ParseTuple(args, "O&n", to_idle_state, &s, &input)) return NULL;
  if (!succeeded(weft_execution_state(s->execution, (size_t)input, &array))) return NULL;
  return copy_array(&array);
}

/* `input` is tied. */
FUNCTION(write_state) {
  state *s;
  Py_ssize_t input;
  PyObject *object;
  if (!PyArg_ParseTuple(args, "O&nO", to_idle_state, &s, &input, &object)) return NULL;
  port p = {0};
  s->busy = true;
  const bool set = set_input(s, &p, (size_t)input, object);
  release_ports(&p, 1);
  s->busy = false;
  return set ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(reset_state) {
  state *s;
  if (!PyArg_ParseTuple(args, "O&", to_idle_state, &s)) return NULL;
  weft_execution_reset_state(s->execution);
  Py_RETURN_NONE;
}

FUNCTION(state_bytes_copied) {
  state *s;
  if (!PyArg_ParseTuple(args, "O&", to_idle_state, &s)) return NULL;
  return PyLong_FromSize_t(weft_execution_state_bytes_copied(s->execution));
}

FUNCTION(set_profiling) {
  state *s;
  int enabled;
  if (!PyArg_ParseTuple(args, "O&p", to_idle_state, &s, &enabled)) return NULL;
  weft_execution_set_profiling(s->execution, enabled);
  Py_RETURN_NONE;
}

FUNCTION(binding_seconds) {
  state *s;
  if (!PyArg_ParseTuple(args, "O&", to_idle_state, &s)) return NULL;
  return PyFloat_FromDouble(weft_execution_binding_seconds(s->execution));
}

PyMethodDef state_functions[] = {
    ENTRY(tie),
    ENTRY(read_state),
    ENTRY(write_state),
    ENTRY(reset_state),
    ENTRY(state_bytes_copied),
    ENTRY(set_profiling),
    ENTRY(binding_seconds),
    ENTRY(create_state),
    ENTRY(run_state),
    {NULL},
};
