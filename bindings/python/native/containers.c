/* Strings, sequences, maps and optionals, between Python's objects and the C API's. */
#include <string.h>

#include "binding.h"

/* ---- From Python ---- */

/* The engine writes U+0000 as the bytes C0 80. */
static const char *escape_zeros(PyObject *kept, const char *text, Py_ssize_t size) {
  PyObject *storage = keep(kept, PyByteArray_FromStringAndSize(NULL, 2 * size + 1));
  if (!storage) return NULL;
  char *next = PyByteArray_AsString(storage);
  for (Py_ssize_t i = 0; i < size; i++) {
    *next++ = (char)(text[i] ? text[i] : 0xC0);
    if (!text[i]) *next++ = (char)0x80;
  }
  *next = 0;
  return PyByteArray_AsString(storage);
}

static bool read_string(PyObject *kept, PyObject *item, void *out_string) {
  Py_ssize_t size;
  const char *text = PyUnicode_AsUTF8AndSize(item, &size);
  if (text && strlen(text) != (size_t)size) text = escape_zeros(kept, text, size);
  *(const char **)out_string = text;
  return text != NULL;
}

bool read_array(PyObject *kept, PyObject *triple, void *out_array) {
  weft_array *array = out_array;
  PyObject *sizes, *elements;
  weft_ints shape;
  if (!PyArg_ParseTuple(triple, "O&OO", to_data_type, &array->type, &sizes, &elements) ||
      !read_ints(kept, sizes, &shape)) {
    return false;
  }
  array->rank = shape.count;
  array->shape = shape.items;
  if (array->type == WEFT_STRING) {
    array->data = read_list(kept, elements, sizeof(char *), read_string, &(size_t){0});
    return array->data != NULL;
  }
  /* The triple keeps the array, and so its memory, alive. */
  Py_buffer view;
  if (PyObject_GetBuffer(elements, &view, PyBUF_SIMPLE) < 0) return false;
  array->data = view.buf;
  PyBuffer_Release(&view);
  return true;
}

bool convert_input(PyObject *kept, const weft_value_info *info, PyObject *object,
                   weft_value *out_value) {
  PyObject *parts =
      keep(kept, call_array_helper("to_parts", Py_BuildValue("ON", object, make_value_info(info))));
  *out_value = (weft_value){parts == Py_None ? WEFT_VALUE_NONE : info->kind};
  if (parts && parts != Py_None) {
    out_value->arrays = read_list(kept, parts, sizeof(weft_array), read_array, &out_value->count);
  }
  if (PyErr_ExceptionMatches(PyExc_UnicodeError)) {
    PyErr_Format(error_class(WEFT_TYPE_ERROR), "input '%s' has a string that is not valid UTF-8",
                 info->name);
  }
  return !PyErr_Occurred();
}

/* ---- To Python ---- */

static PyObject *make_string(const char *text) {
  if (!strchr(text, 0xC0)) return PyUnicode_FromString(text);
  char *plain = PyMem_Malloc(strlen(text)), *next = plain;
  if (!plain) return PyErr_NoMemory();
  for (; *text; text++) {
    const bool zero = *text == (char)0xC0;
    *next++ = zero ? '\0' : *text;
    text += zero;
  }
  PyObject *string = PyUnicode_FromStringAndSize(plain, next - plain);
  PyMem_Free(plain);
  return string;
}

static PyObject *make_element(const void *source, size_t index) {
  const weft_array *array = source;
  if (array->type == WEFT_STRING) return make_string(((const char *const *)array->data)[index]);
  if (array->type == WEFT_FLOAT32) return PyFloat_FromDouble(((const float *)array->data)[index]);
  if (array->type == WEFT_FLOAT64) return PyFloat_FromDouble(((const double *)array->data)[index]);
  return PyLong_FromLongLong(((const int64_t *)array->data)[index]);
}

PyObject *copy_packed(const weft_array *array) {
  size_t bytes;
  if (!succeeded(weft_array_byte_size(array, &bytes))) return NULL;
  PyObject *data = array->type == WEFT_STRING
                       ? make_tuple(array, bytes / sizeof(char *), make_element)
                       : PyByteArray_FromStringAndSize(array->data, (Py_ssize_t)bytes);
  return Py_BuildValue("NNN", data, make_type_name(array->type),
                       make_ints(array->shape, array->rank));
}

PyObject *copy_array(const weft_array *array) {
  return call_array_helper("from_dense", copy_packed(array));
}

/* `keys` is a tuple, so that all the maps of a sequence share their keys' objects. */
static PyObject *make_map(PyObject *keys, const weft_array *values, size_t row) {
  const Py_ssize_t count = PyTuple_Size(keys);
  PyObject *map = PyDict_New();
  for (Py_ssize_t i = 0; map && i < count; i++) {
    PyObject *item = make_element(values, row * (size_t)count + (size_t)i);
    if (!item || PyDict_SetItem(map, PyTuple_GetItem(keys, i), item) < 0) Py_CLEAR(map);
    Py_XDECREF(item);
  }
  return map;
}

static PyObject *make_list(const weft_value *value, PyObject *keys) {
  const size_t count = keys ? (size_t)value->arrays[1].shape[0] : value->count;
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *item = keys ? make_map(keys, &value->arrays[1], i) : copy_array(&value->arrays[i]);
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
  }
  return list;
}

PyObject *copy_value(const weft_value *value) {
  if (value->kind == WEFT_VALUE_NONE) Py_RETURN_NONE;
  if (value->kind == WEFT_VALUE_TENSOR) return copy_array(value->arrays);
  if (value->kind == WEFT_VALUE_SEQUENCE) return make_list(value, NULL);
  PyObject *keys = make_tuple(value->arrays, (size_t)value->arrays->shape[0], make_element);
  if (!keys) return NULL;
  PyObject *result =
      value->kind == WEFT_VALUE_MAP ? make_map(keys, &value->arrays[1], 0) : make_list(value, keys);
  Py_DECREF(keys);
  return result;
}
