/* Conversions between Python's values and the C API's. */
#include <string.h>

#include "binding.h"

PyObject *call_keeping(PyObject *(*body)(PyObject *kept, PyObject *args), PyObject *args) {
  PyObject *kept = PyList_New(0);
  PyObject *result = kept ? body(kept, args) : NULL;
  Py_XDECREF(kept);
  return result;
}

PyObject *keep(PyObject *kept, PyObject *object) {
  bool added = object && PyList_Append(kept, object) == 0;
  Py_XDECREF(object);
  return added ? object : NULL;
}

void *read_list(PyObject *kept, PyObject *sequence, size_t item_size, item_reader *read,
                size_t *out_count) {
  PyObject *items = keep(kept, PySequence_Tuple(sequence));
  if (!items) return NULL;
  Py_ssize_t count = PyTuple_Size(items), size = (Py_ssize_t)item_size;
  PyObject *storage = keep(kept, PyByteArray_FromStringAndSize(NULL, (count + 1) * size));
  if (!storage) return NULL;
  char *array = memset(PyByteArray_AsString(storage), 0, (size_t)count * item_size);
  for (Py_ssize_t i = 0; i < count; i++) {
    if (!read(kept, PyTuple_GetItem(items, i), array + i * size)) return NULL;
  }
  *out_count = (size_t)count;
  return array;
}

static bool read_int(PyObject *Py_UNUSED(kept), PyObject *item, void *out_int) {
  return PyArg_Parse(item, "L", out_int);
}

static bool read_real(PyObject *Py_UNUSED(kept), PyObject *item, void *out_real) {
  return PyArg_Parse(item, "d", out_real);
}

static bool read_text(PyObject *Py_UNUSED(kept), PyObject *item, void *out_text) {
  return PyArg_Parse(item, "s", out_text);
}

static bool read_operand(PyObject *Py_UNUSED(kept), PyObject *item, void *out_operand) {
  return PyArg_Parse(item, "K", &((weft_operand *)out_operand)->id);
}

bool read_ints(PyObject *kept, PyObject *sequence, weft_ints *out_ints) {
  out_ints->items = read_list(kept, sequence, sizeof(int64_t), read_int, &out_ints->count);
  return out_ints->items != NULL;
}

bool read_texts(PyObject *kept, PyObject *sequence, weft_texts *out_texts) {
  out_texts->items = read_list(kept, sequence, sizeof(char *), read_text, &out_texts->count);
  return out_texts->items != NULL;
}

bool check_rank(size_t rank) {
  if (rank <= WEFT_MAX_RANK) return true;
  PyErr_Format(error_class(WEFT_TYPE_ERROR), "a shape has rank %zu, expected at most %d", rank,
               WEFT_MAX_RANK);
  return false;
}

static bool read_dim(PyObject *Py_UNUSED(kept), PyObject *pair, void *out_dim) {
  weft_dim_override *dim = out_dim;
  return PyArg_ParseTuple(pair, "sL", &dim->name, &dim->size);
}

const weft_dim_override *read_dims(PyObject *kept, PyObject *pairs, size_t *out_count) {
  return read_list(kept, pairs, sizeof(weft_dim_override), read_dim, out_count);
}

int to_data_type(PyObject *name, void *out_type) {
  const char *text;
  return PyArg_Parse(name, "s", &text) && succeeded(weft_data_type_parse(text, out_type));
}

int to_number(PyObject *number, void *out_number) {
  weft_number *out = out_number;
  int overflow = 0;
  if (!PyLong_Check(number)) {
    *out = WEFT_REAL(PyFloat_AsDouble(number));
  } else {
    *out = WEFT_INT(PyLong_AsLongLongAndOverflow(number, &overflow));
    if (overflow) *out = WEFT_UINT(PyLong_AsUnsignedLongLong(number));
  }
  return !PyErr_Occurred();
}

static bool read_argument(PyObject *kept, PyObject *triple, void *out_argument) {
  weft_argument *argument = out_argument;
  weft_operands *operands = &argument->value.operands;
  weft_reals *reals = &argument->value.reals;
  PyObject *value;
  int kind;
  if (!PyArg_ParseTuple(triple, "siO", &argument->name, &kind, &value)) return false;
  argument->kind = (weft_argument_kind)kind;
  switch (argument->kind) {
  case WEFT_ARGUMENT_OPERAND:
    return read_operand(kept, value, &argument->value.operand);
  case WEFT_ARGUMENT_OPERANDS:
    operands->items = read_list(kept, value, sizeof(weft_operand), read_operand, &operands->count);
    return operands->items != NULL;
  case WEFT_ARGUMENT_BOOL:
    argument->value.flag = value == Py_True;
    return true;
  case WEFT_ARGUMENT_NUMBER:
    return to_number(value, &argument->value.number);
  case WEFT_ARGUMENT_TEXT:
    return read_text(kept, value, &argument->value.text);
  case WEFT_ARGUMENT_INTS:
    return read_ints(kept, value, &argument->value.ints);
  case WEFT_ARGUMENT_REALS:
    reals->items = read_list(kept, value, sizeof(double), read_real, &reals->count);
    return reals->items != NULL;
  default:
    return read_texts(kept, value, &argument->value.texts);
  }
}

const weft_argument *read_arguments(PyObject *kept, PyObject *triples, size_t *out_count) {
  return read_list(kept, triples, sizeof(weft_argument), read_argument, out_count);
}

PyObject *make_tuple(const void *source, size_t count, item_maker *make) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject *item = make(source, i);
    if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

PyObject *make_text(const char *text) {
  if (!text) Py_RETURN_NONE;
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *make_type_name(weft_data_type type) {
  const char *name;
  return succeeded(weft_data_type_name(type, &name)) ? make_text(name) : NULL;
}

static PyObject *make_int(const void *items, size_t index) {
  return PyLong_FromLongLong(((const int64_t *)items)[index]);
}

PyObject *make_ints(const int64_t *items, size_t count) {
  return make_tuple(items, count, make_int);
}

static PyObject *make_size(const void *source, size_t axis) {
  const weft_value_info *info = source;
  return info->shape[axis] < 0 ? make_text(info->dim_names[axis]) : make_int(info->shape, axis);
}

PyObject *make_shape(const int64_t *sizes, const char *const *names, size_t rank) {
  return make_tuple(&(weft_value_info){.shape = sizes, .dim_names = names}, rank, make_size);
}

PyObject *make_value_info(const weft_value_info *info) {
  PyObject *shape = info->rank < 0 ? Py_NewRef(Py_None)
                                   : make_shape(info->shape, info->dim_names, (size_t)info->rank);
  if (info->kind == WEFT_VALUE_TENSOR && !info->optional) {
    return Py_BuildValue("NNN", make_text(info->name), make_type_name(info->type), shape);
  }
  static const char *const kinds[] = {"tensor", "sequence", "map", "map_sequence"};
  const bool has_keys = info->kind == WEFT_VALUE_MAP || info->kind == WEFT_VALUE_MAP_SEQUENCE;
  return Py_BuildValue("NNNsNN", make_text(info->name), make_type_name(info->type), shape,
                       kinds[info->kind], PyBool_FromLong(info->optional),
                       has_keys ? make_type_name(info->key_type) : Py_NewRef(Py_None));
}
