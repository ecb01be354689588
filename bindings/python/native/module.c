/* The module itself, its errors and its handles. */
#include "binding.h"

static PyObject *error_classes; /* by weft_status */
static PyObject *array_helpers;

PyObject *error_class(weft_status status) {
  return PyTuple_GetItem(error_classes, status);
}

bool succeeded(weft_status status) {
  if (status == WEFT_OK) return true;
  PyObject *class = error_class(status);
  PyObject *message = class ? make_text(weft_error_message()) : NULL;
  if (message) PyErr_SetObject(class, message);
  Py_XDECREF(message);
  return false;
}

PyObject *none_or_raise(weft_status status) {
  return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *call_array_helper(const char *name, PyObject *arguments) {
  /* Python's attribute cache would keep a new copy of the name from each call. */
  PyObject *key = arguments ? PyUnicode_InternFromString(name) : NULL;
  PyObject *function = key ? PyObject_GetAttr(array_helpers, key) : NULL;
  Py_XDECREF(key);
  PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
  Py_XDECREF(function);
  Py_XDECREF(arguments);
  return result;
}

#define DEFINE_HANDLE(kind)                                                    \
  static void free_##kind(PyObject *capsule) {                                 \
    weft_##kind##_release(PyCapsule_GetPointer(capsule, "weftnn." #kind));     \
  }                                                                            \
  PyObject *wrap_##kind(weft_##kind *handle) {                                 \
    PyObject *capsule = PyCapsule_New(handle, "weftnn." #kind, free_##kind);   \
    if (!capsule) weft_##kind##_release(handle);                               \
    return capsule;                                                            \
  }                                                                            \
  int to_##kind(PyObject *capsule, void *out_handle) {                         \
    weft_##kind *handle = PyCapsule_GetPointer(capsule, "weftnn." #kind);      \
    *(weft_##kind **)out_handle = handle;                                      \
    if (!handle) PyErr_Format(PyExc_TypeError, "expected a weftnn %s", #kind); \
    return handle != NULL;                                                     \
  }

DEFINE_HANDLE(model)
DEFINE_HANDLE(network)
DEFINE_HANDLE(context)
DEFINE_HANDLE(tensor)
DEFINE_HANDLE(builder)
DEFINE_HANDLE(graph)
DEFINE_HANDLE(session)
DEFINE_HANDLE(stop)

/* A module of the package that holds this one, which is named weftnn or onnxruntime. */
static PyObject *import_sibling(PyObject *module, const char *name) {
  return PyImport_ImportModuleLevel(name, PyModule_GetDict(module), NULL, NULL, 1);
}

static int set_up(PyObject *module) {
  PyObject *errors = import_sibling(module, "_errors");
  error_classes = errors ? PyObject_GetAttrString(errors, "BY_STATUS") : NULL;
  Py_XDECREF(errors);
  array_helpers = error_classes ? import_sibling(module, "_arrays") : NULL;
  if (!array_helpers) return -1;
  PyMethodDef *tables[] = {
      model_functions,   session_functions, run_functions,    state_functions,  context_functions,
      builder_functions, network_functions, memory_functions, dlpack_functions, NULL};
  for (PyMethodDef **table = tables; *table; table++) {
    if (PyModule_AddFunctions(module, *table) < 0) return -1;
  }
  return PyModule_AddStringConstant(module, "VERSION", weft_version());
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef_Slot slots[] = {{Py_mod_exec, __extension__(void *) set_up}, {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", .m_slots = slots};
  return PyModuleDef_Init(&definition);
}
