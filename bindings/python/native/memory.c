/* The memory limit, which covers the outputs of a run as well as what the engine holds. */
#include "binding.h"

#include <stdatomic.h>

static atomic_size_t memory_limit; /* as last given to the engine */

static PyObject *memory_in_use(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return PyLong_FromSize_t(weft_memory_in_use());
}

FUNCTION(set_memory_limit) {
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(args, "n", &bytes)) return NULL;
  if (bytes < 0) {
    return PyErr_Format(error_class(WEFT_TYPE_ERROR), "the limit is %zd, expected at least 0",
                        bytes);
  }
  memory_limit = (size_t)bytes;
  weft_memory_set_limit(memory_limit);
  Py_RETURN_NONE;
}

bool has_room_for_outputs(size_t bytes) {
  const size_t limit = memory_limit;
  return !limit || weft_memory_in_use() + bytes <= limit;
}

bool check_room_for_outputs(size_t bytes) {
  if (has_room_for_outputs(bytes)) return true;
  PyErr_Format(error_class(WEFT_OUT_OF_MEMORY_ERROR),
               "out of memory: %zu bytes of outputs would pass the limit of %zu, with %zu in use",
               bytes, (size_t)memory_limit, weft_memory_in_use());
  return false;
}

PyMethodDef memory_functions[] = {
    {"memory_in_use", memory_in_use, METH_NOARGS, "The bytes that the engine holds now."},
    {"set_memory_limit", set_memory_limit, METH_VARARGS, "Caps them; 0 removes the cap."},
    {NULL},
};
