/* One run of a session, on an execution from its pool. */
#include "interrupt.h"
#include "ports.h"

/* The fields of a Pool, in _model.py. */
enum { POOL_HANDLE, POOL_INPUTS, POOL_OUTPUTS, POOL_EMPTY, POOL_DTYPES, POOL_SKIPS, POOL_FIELDS };

typedef struct {
  weft_session *session;
  size_t feed_count, chosen_count;
  port *inputs;  /* by feed */
  port *outputs; /* by the session's index */
  weft_feed *feeds;
  size_t *chosen;
  bool feeds_default;
} call;

/* Looks a name up in one of the pool's dicts. */
static bool find(PyObject *indices, const char *kind, PyObject *name, size_t *out_index) {
  PyObject *index = PyUnicode_Check(name) ? PyDict_GetItem(indices, name) : NULL;
  if (index) {
    *out_index = PyLong_AsSize_t(index);
  } else {
    Py_XDECREF(call_array_helper("refuse_name", Py_BuildValue("sOO", kind, name, indices)));
  }
  return index != NULL;
}

static bool read_feeds(call *c, PyObject *pool, PyObject *feed) {
  PyObject *indices = PyTuple_GetItem(pool, POOL_INPUTS);
  PyObject *name, *object;
  size_t count = 0;
  /* Converting a value may run code that changes the dict. */
  for (Py_ssize_t at = 0; count < c->feed_count && PyDict_Next(feed, &at, &name, &object);) {
    if (object == Py_None && PyTuple_GetItem(pool, POOL_SKIPS) == Py_True) continue;
    weft_feed *f = &c->feeds[count];
    if (!find(indices, "input", name, &f->input)) return false;
    c->feeds_default |= f->input >= weft_session_input_count(c->session);
    Py_INCREF(object);
    const bool read = read_input(&c->inputs[count++], weft_session_input(c->session, f->input),
                                 object, &f->value);
    Py_DECREF(object);
    if (!read) return false;
  }
  c->feed_count = count;
  return true;
}

static bool choose_outputs(call *c, PyObject *indices, PyObject *names) {
  for (size_t i = 0; i < c->chosen_count; i++) {
    c->chosen[i] = i;
    if (names != Py_None &&
        !find(indices, "output", PyTuple_GetItem(names, (Py_ssize_t)i), &c->chosen[i])) {
      return false;
    }
  }
  return true;
}

typedef struct {
  const call *call;
  weft_execution **out_execution;
} loan_request;

static weft_status take(void *request) {
  const loan_request *r = request;
  const call *c = r->call;
  return weft_session_take(c->session, c->feeds, c->feed_count, c->chosen, c->chosen_count,
                           r->out_execution);
}

static bool overwrites_an_input(const call *c) {
  for (size_t i = 0; i < c->chosen_count; i++) {
    const port *output = &c->outputs[c->chosen[i]];
    for (size_t k = 0; output->target && k < c->feed_count; k++) {
      const weft_value *value = &c->feeds[k].value;
      size_t bytes;
      if (value->kind != WEFT_VALUE_TENSOR || weft_array_byte_size(value->arrays, &bytes)) continue;
      const uintptr_t read = (uintptr_t)value->arrays->data, written = (uintptr_t)output->view.buf;
      if (read < written + (size_t)output->view.len && written < read + bytes) return true;
    }
  }
  return false;
}

static bool execute(const call *c, weft_execution *execution) {
  if (!overwrites_an_input(c)) return run_interruptibly(execution, &(bool){false});
  /* It could not start again after a signal, so the signal waits. */
  weft_status status;
  WITHOUT_GIL(status, weft_execution_run(execution));
  return succeeded(status);
}

static PyObject *compute(const call *c, run_outputs *outputs, PyObject *targets) {
  for (size_t i = 0; i < c->chosen_count; i++) {
    const size_t index = c->chosen[i];
    PyObject *target = targets == Py_None ? Py_None : PyTuple_GetItem(targets, (Py_ssize_t)i);
    if (!target || !prepare_output(outputs, &c->outputs[index], index,
                                   weft_session_output(c->session, index), target)) {
      return NULL;
    }
  }
  PyObject *list = execute(c, outputs->execution) ? PyList_New((Py_ssize_t)c->chosen_count) : NULL;
  for (size_t i = 0; list && i < c->chosen_count; i++) {
    const size_t index = c->chosen[i];
    PyObject *output =
        take_output(outputs, &c->outputs[index], index, weft_session_output(c->session, index));
    if (!output || PyList_SetItem(list, (Py_ssize_t)i, output) < 0) Py_CLEAR(list);
  }
  return list;
}

static PyObject *run_on_loan(const call *c, PyObject *pool, weft_stop *stop, PyObject *targets) {
  run_outputs outputs = {NULL,
                         PyTuple_GetItem(pool, POOL_EMPTY),
                         PyTuple_GetItem(pool, POOL_DTYPES),
                         .packed = targets != Py_None,
                         .are_several = c->chosen_count > 1,
                         .ports = c->outputs};
  loan_request loan = {c, &outputs.execution};
  /* Feeding a default may compile the model again. */
  if (c->feeds_default ? !load_interruptibly(take, &loan, stop) : !succeeded(take(&loan)))
    return NULL;
  weft_execution_set_output_allocator(outputs.execution, allocate_output, &outputs);
  if (stop) weft_execution_set_stop(outputs.execution, stop);
  PyObject *list = compute(c, &outputs, targets);
  weft_session_give_back(c->session, outputs.execution);
  return list;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count != 5 || PyTuple_Size(args[0]) != POOL_FIELDS || !PyDict_Check(args[2]) ||
      (args[1] != Py_None && !PyTuple_Check(args[1]))) {
    return PyErr_Format(PyExc_TypeError, "run takes a pool, names, a dict, a stop and targets");
  }
  PyObject *pool = args[0], *names = args[1], *feed = args[2];
  call c = {.feed_count = (size_t)PyDict_Size(feed)};
  weft_stop *stop = NULL;
  if (!to_session(PyTuple_GetItem(pool, POOL_HANDLE), &c.session) ||
      (args[3] != Py_None && !to_stop(args[3], &stop))) {
    return NULL;
  }
  const size_t output_count = weft_session_output_count(c.session);
  const size_t port_count = c.feed_count + output_count;
  c.chosen_count = names == Py_None ? output_count : (size_t)PyTuple_Size(names);
  /* The four arrays are one block. */
  c.inputs = PyMem_Calloc(1, port_count * sizeof(port) + c.feed_count * sizeof(weft_feed) +
                                 c.chosen_count * sizeof(size_t));
  if (!c.inputs) return PyErr_NoMemory();
  c.outputs = c.inputs + c.feed_count;
  c.feeds = (weft_feed *)(c.inputs + port_count);
  c.chosen = (size_t *)(c.feeds + c.feed_count);
  const bool is_read =
      choose_outputs(&c, PyTuple_GetItem(pool, POOL_OUTPUTS), names) && read_feeds(&c, pool, feed);
  PyObject *list = is_read ? run_on_loan(&c, pool, stop, args[4]) : NULL;
  release_ports(c.inputs, port_count);
  PyMem_Free(c.inputs);
  return list;
}

FUNCTION(create_stop) {
  weft_stop *stop;
  if (!PyArg_ParseTuple(args, "")) return NULL;
  return succeeded(weft_stop_create(&stop)) ? wrap_stop(stop) : NULL;
}

FUNCTION(set_stop) {
  weft_stop *stop;
  int on;
  if (!PyArg_ParseTuple(args, "O&p", to_stop, &stop, &on)) return NULL;
  weft_stop_set(stop, on);
  Py_RETURN_NONE;
}

PyMethodDef run_functions[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    ENTRY(create_stop),
    ENTRY(set_stop),
    {NULL},
};
