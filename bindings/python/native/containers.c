/* Strings, sequences, maps and optionals, between Python's objects and the C API's. */
#include <string.h>

#include "binding.h"

/* ---- From Python ---- */

static bool read_string(PyObject *kept, PyObject *item, void *out_string) {
  Py_ssize_t size;
  const char *text = *(const char **)out_string = PyUnicode_AsUTF8AndSize(item, &size);
  if (!text || strlen(text) == (size_t)size) return text != NULL;
  PyObject *storage = keep(kept, PyByteArray_FromStringAndSize(NULL, 2 * size + 1));
  if (!storage) return false;
  weft_string_encode(text, (size_t)size, PyByteArray_AsString(storage));
  *(const char **)out_string = PyByteArray_AsString(storage);
  return true;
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

/* These three take only Python's own type for an element. They fail on any other, and then
 * `to_parts` converts it or says what is wrong. */
static bool read_plain_int(PyObject *Py_UNUSED(kept), PyObject *item, void *out_int) {
  int overflow = !PyLong_CheckExact(item);
  if (!overflow) *(int64_t *)out_int = PyLong_AsLongLongAndOverflow(item, &overflow);
  return !overflow;
}

static bool read_plain_float(PyObject *Py_UNUSED(kept), PyObject *item, void *out_float) {
  if (PyFloat_CheckExact(item)) *(float *)out_float = (float)PyFloat_AsDouble(item);
  return PyFloat_CheckExact(item);
}

static bool read_plain_string(PyObject *kept, PyObject *item, void *out_string) {
  return PyUnicode_CheckExact(item) && read_string(kept, item, out_string);
}

/* The elements of `items`, a new reference that may be NULL; or NULL. */
static void *read_plain_list(PyObject *kept, PyObject *items, weft_data_type type) {
  size_t count;
  if (!keep(kept, items)) return NULL;
  if (type == WEFT_STRING) return read_list(kept, items, sizeof(char *), read_plain_string, &count);
  if (type == WEFT_INT64) return read_list(kept, items, sizeof(int64_t), read_plain_int, &count);
  return type == WEFT_FLOAT32 ? read_list(kept, items, sizeof(float), read_plain_float, &count)
                              : NULL;
}

typedef struct {
  weft_array arrays[2];
  int64_t shape[WEFT_MAX_RANK];
} plain_value;

/* An array of objects, as a tuple that keeps them alive whatever becomes of the array. */
static PyObject *objects_of(PyObject *array, plain_value *out) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return NULL;
  const bool fits = view.ndim <= WEFT_MAX_RANK && view.format && !strcmp(view.format, "O");
  const Py_ssize_t count = fits ? view.len / view.itemsize : 0;
  PyObject *tuple = fits ? PyTuple_New(count) : NULL, **items = (PyObject **)view.buf;
  for (Py_ssize_t i = 0; tuple && i < count; i++) {
    PyTuple_SetItem(tuple, i, Py_NewRef(items[i] ? items[i] : Py_None));
  }
  for (int axis = 0; fits && axis < view.ndim; axis++) out->shape[axis] = view.shape[axis];
  out->arrays->rank = (size_t)view.ndim;
  PyBuffer_Release(&view);
  return tuple;
}

/* The usual forms of maps and of strings, which need no pass through NumPy. It leaves no exception
 * set. */
static bool read_plain_value(PyObject *kept, const weft_value_info *info, PyObject *object,
                             weft_value *out_value) {
  const bool is_map = info->kind == WEFT_VALUE_MAP && PyDict_CheckExact(object);
  if (!is_map && (info->kind != WEFT_VALUE_TENSOR || info->type != WEFT_STRING)) return false;
  PyObject *storage = keep(kept, PyByteArray_FromStringAndSize(NULL, sizeof(plain_value)));
  bool is_read = false;
  if (storage) {
    plain_value *v = (plain_value *)PyByteArray_AsString(storage);
    weft_array *values = &v->arrays[is_map];
    *values = (weft_array){info->type, 1, v->shape};
    /* A copy, which no finalizer can change between the listing of its keys and of its values. */
    PyObject *map = is_map ? keep(kept, PyDict_Copy(object)) : NULL;
    if (map) {
      v->shape[0] = PyDict_Size(map);
      v->arrays[0] = (weft_array){info->key_type, 1, v->shape,
                                  read_plain_list(kept, PyDict_Keys(map), info->key_type)};
      if (v->arrays->data) values->data = read_plain_list(kept, PyDict_Values(map), info->type);
    } else if (!is_map) {
      values->data = read_plain_list(kept, objects_of(object, v), info->type);
    }
    is_read = values->data != NULL;
    *out_value = (weft_value){info->kind, 1 + is_map, v->arrays};
  }
  PyErr_Clear();
  return is_read;
}

bool convert_input(PyObject *kept, const weft_value_info *info, PyObject *object,
                   weft_value *out_value) {
  if (read_plain_value(kept, info, object, out_value)) return true;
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

/* Only a string with the byte C0 can hold U+0000. */
static PyObject *make_string(const char *text) {
  const char *end = strchrnul(text, 0xC0);
  if (!*end) return PyUnicode_DecodeUTF8(text, end - text, NULL);
  char *plain = PyMem_Malloc(strlen(text) + 1);
  if (!plain) return PyErr_NoMemory();
  const size_t length = weft_string_decode(text, plain);
  PyObject *string = PyUnicode_FromStringAndSize(plain, (Py_ssize_t)length);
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

/* A new array of objects holds None everywhere. */
static PyObject *copy_strings(const weft_array *array) {
  PyObject *result = call_array_helper("empty_strings",
                                       Py_BuildValue("(N)", make_ints(array->shape, array->rank)));
  Py_buffer view;
  if (!result || PyObject_GetBuffer(result, &view, PyBUF_WRITABLE) < 0) {
    Py_XDECREF(result);
    return NULL;
  }
  PyObject **items = (PyObject **)view.buf;
  for (size_t i = 0; result && i < (size_t)view.len / sizeof(PyObject *); i++) {
    PyObject *blank = items[i];
    items[i] = make_string(((const char *const *)array->data)[i]);
    Py_XDECREF(blank);
    if (!items[i]) Py_CLEAR(result);
  }
  PyBuffer_Release(&view);
  return result;
}

PyObject *copy_array(const weft_array *array) {
  if (array->type == WEFT_STRING) return copy_strings(array);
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
