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

FUNCTION(describe_device) {
  const char *text;
  weft_device_type type;
  int index;
  const weft_device_info *info;
  weft_status status;
  if (!PyArg_ParseTuple(args, "s", &text)) return NULL;
  if (!succeeded(weft_device_parse(text, &type, &index))) return NULL;
  WITHOUT_GIL(status, weft_device_describe(type, index, &info));
  return succeeded(status) ? make_text(info->name) : NULL;
}

static PyMethodDef functions[] = {
    ENTRY(describe_device),
    {NULL},
};

static bool import_helpers(void) {
  PyObject *errors = PyImport_ImportModule("weftnn._errors");
  error_classes = errors ? PyObject_GetAttrString(errors, "BY_STATUS") : NULL;
  Py_XDECREF(errors);
  array_helpers = error_classes ? PyImport_ImportModule("weftnn._arrays") : NULL;
  return array_helpers != NULL;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "weftnn._native", NULL, -1, functions};
  PyMethodDef *tables[] = {
      model_functions,  run_functions, context_functions, builder_functions, network_functions,
      memory_functions, NULL};
  PyObject *module = import_helpers() ? PyModule_Create(&definition) : NULL;
  for (PyMethodDef **table = tables; module && *table; table++) {
    if (PyModule_AddFunctions(module, *table) < 0) Py_CLEAR(module);
  }
  if (module && PyModule_AddStringConstant(module, "VERSION", weft_version()) < 0) Py_CLEAR(module);
  return module;
}
