#include "ports.h"

#include <stdlib.h>
#include <string.h>

void release_ports(port *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    PyBuffer_Release(&ports[i].view);
    Py_XDECREF(ports[i].kept);
    free(ports[i].block);
  }
}

/* ---- Inputs ---- */

/* Whether a buffer's format, in the struct module's notation, is `type` in native byte order. */
static bool has_type(const Py_buffer *view, weft_data_type type) {
  static const struct {
    const char *codes;
    Py_ssize_t size;
  } formats[] = {
      [WEFT_FLOAT32] = {"f", 4}, [WEFT_FLOAT16] = {"e", 2}, [WEFT_FLOAT64] = {"d", 8},
      [WEFT_INT8] = {"b", 1},    [WEFT_UINT8] = {"B", 1},   [WEFT_INT16] = {"h", 2},
      [WEFT_UINT16] = {"H", 2},  [WEFT_INT32] = {"il", 4},  [WEFT_UINT32] = {"IL", 4},
      [WEFT_INT64] = {"lq", 8},  [WEFT_UINT64] = {"LQ", 8}, [WEFT_BOOL] = {"?", 1},
  };
  return type < sizeof formats / sizeof *formats && formats[type].codes && view->format &&
         strlen(view->format) == 1 && view->itemsize == formats[type].size &&
         strchr(formats[type].codes, view->format[0]);
}

/* Borrows a value's memory if the engine can read it as it is. It leaves no exception set. */
static bool borrow(PyObject *value, weft_data_type type, Py_buffer *view) {
  if (PyObject_GetBuffer(value, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
    PyErr_Clear();
    view->obj = NULL;
    return false;
  }
  if (view->ndim <= WEFT_MAX_RANK && has_type(view, type) &&
      (uintptr_t)view->buf % (size_t)view->itemsize == 0) {
    return true;
  }
  PyBuffer_Release(view);
  return false;
}

bool read_input(port *p, const weft_value_info *info, PyObject *object, weft_value *out_value) {
  if (info->kind != WEFT_VALUE_TENSOR || !borrow(object, info->type, &p->view)) {
    p->kept = PyList_New(0);
    return p->kept && convert_input(p->kept, info, object, out_value);
  }
  for (int axis = 0; axis < p->view.ndim; axis++) p->shape[axis] = p->view.shape[axis];
  p->array = (weft_array){info->type, (size_t)p->view.ndim, p->shape, p->view.buf};
  *out_value = (weft_value){WEFT_VALUE_TENSOR, 1, &p->array};
  return true;
}

/* ---- Outputs ---- */

static bool are_alike(const weft_array *a, const weft_array *b) {
  return a->type == b->type && a->rank == b->rank &&
         (!a->rank || !memcmp(a->shape, b->shape, a->rank * sizeof *a->shape));
}

static bool check_fit(const port *p, const weft_array *output, const char *name) {
  if (are_alike(&p->array, output)) return true;
  Py_XDECREF(call_array_helper("refuse_target",
                               Py_BuildValue("NNNO", make_text(name), make_type_name(output->type),
                                             make_ints(output->shape, output->rank), p->target)));
  return false;
}

static bool read_target(port *p, PyObject *target, int *out_is_required) {
  PyObject *sizes;
  if (!PyArg_ParseTuple(target, "O&O!w*p", to_data_type, &p->array.type, &PyTuple_Type, &sizes,
                        &p->view, out_is_required)) {
    return false;
  }
  p->target = target;
  p->array.rank = (size_t)PyTuple_Size(sizes);
  p->array.shape = p->shape;
  if (!check_rank(p->array.rank)) return false;
  for (size_t axis = 0; axis < p->array.rank; axis++) {
    p->shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(sizes, (Py_ssize_t)axis));
  }
  return !PyErr_Occurred();
}

static PyObject *empty_array(const run_outputs *outputs, const weft_array *array, PyObject *dtype) {
  PyObject *shape = make_ints(array->shape, array->rank);
  PyObject *made = shape ? PyObject_CallFunctionObjArgs(outputs->empty, shape, dtype, NULL) : NULL;
  Py_XDECREF(shape);
  return made;
}

static bool borrow_new_array(run_outputs *outputs, port *p, const weft_array *array,
                             PyObject *dtype) {
  size_t bytes;
  if (!succeeded(weft_array_byte_size(array, &bytes))) return false;
  outputs->new_bytes += bytes;
  if (!check_room_for_outputs(outputs->new_bytes)) return false;
  PyObject *made = outputs->are_several && is_worth_reusing(bytes)
                       ? reusable_array(*array, bytes)
                       : empty_array(outputs, array, dtype);
  if (!made && PyErr_ExceptionMatches(PyExc_MemoryError)) {
    PyErr_Format(error_class(WEFT_OUT_OF_MEMORY_ERROR),
                 "out of memory: cannot allocate %zu bytes for an output", bytes);
  }
  const bool borrowed = made && PyObject_GetBuffer(made, &p->view, PyBUF_WRITABLE) == 0;
  Py_XDECREF(made);
  return borrowed;
}

/* Whether an output is a sequence or an optional whose items NumPy can view where they lie. */
static bool has_items(const run_outputs *outputs, size_t index, const weft_value_info *info) {
  return (info->kind == WEFT_VALUE_SEQUENCE ||
          (info->kind == WEFT_VALUE_TENSOR && info->optional)) &&
         !outputs->packed && PyTuple_GetItem(outputs->dtypes, (Py_ssize_t)index) != Py_None;
}

/* Without room under the limit, the engine's own attempt raises the error. */
void *allocate_output(void *context, size_t index, size_t bytes) {
  run_outputs *outputs = context;
  port *p = &outputs->ports[index];
  if (!p->takes_block) return NULL;
  free(p->block); /* A run starts again after a signal. */
  p->block = has_room_for_outputs(outputs->new_bytes + bytes) ? allocate_block(bytes) : NULL;
  if (p->block) outputs->new_bytes += bytes;
  return p->block;
}

/* An output that is asked for twice is copied the second time, out of the first one's array. */
static PyObject *take_array(port *p, const weft_array *array) {
  if (!p->block || p->block != array->data) return copy_array(array);
  p->block = NULL;
  return adopt_array(array);
}

static Py_ssize_t element_count(const weft_array *array) {
  Py_ssize_t count = 1;
  for (size_t axis = 0; axis < array->rank; axis++) count *= (Py_ssize_t)array->shape[axis];
  return count;
}

/* Appends `count` views like `item`, of the elements of `all` from `start` on. */
static bool append_views(PyObject *list, PyObject *all, Py_ssize_t start, const weft_array *item,
                         Py_ssize_t count) {
  int64_t shape[WEFT_MAX_RANK + 1] = {count};
  for (size_t axis = 0; axis < item->rank; axis++) shape[1 + axis] = item->shape[axis];
  PyObject *part = PySequence_GetSlice(all, start, start + count * element_count(item));
  PyObject *sizes = count > 1 ? make_ints(shape, item->rank + 1) : make_ints(shape + 1, item->rank);
  PyObject *rows = part && sizes ? PyObject_CallMethod(part, "reshape", "(O)", sizes) : NULL;
  const bool appended =
      rows && (count > 1 ? PyList_SetSlice(list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, rows)
                         : PyList_Append(list, rows)) == 0;
  Py_XDECREF(part);
  Py_XDECREF(sizes);
  Py_XDECREF(rows);
  return appended;
}

/* The items are views of one array. Those of one shape are cut from it in one go, except scalars,
 * which NumPy would not give as arrays. */
static PyObject *take_items(port *p, const weft_value *value) {
  const weft_array *items = value->arrays, *end = items + value->count;
  int64_t total = 0;
  for (const weft_array *item = items; item < end; item++) total += element_count(item);
  PyObject *all = take_array(p, &(weft_array){items->type, 1, &total, items->data});
  PyObject *list = all ? PyList_New(0) : NULL;
  for (Py_ssize_t start = 0, count; list && items < end; items += count) {
    count = 1;
    while (items->rank > 0 && items + count < end && are_alike(items, items + count)) count++;
    if (!append_views(list, all, start, items, count)) Py_CLEAR(list);
    start += count * element_count(items);
  }
  Py_XDECREF(all);
  if (!list || value->kind == WEFT_VALUE_SEQUENCE) return list;
  PyObject *only = PySequence_GetItem(list, 0);
  Py_DECREF(list);
  return only;
}

bool prepare_output(run_outputs *outputs, port *p, size_t index, const weft_value_info *info,
                    PyObject *target) {
  if (p->view.obj) return true; /* It was asked for twice. */
  p->takes_block = has_items(outputs, index, info);
  if (info->kind != WEFT_VALUE_TENSOR || info->optional || info->type == WEFT_STRING) return true;
  weft_array array;
  const weft_status status = weft_execution_output_shape(outputs->execution, index, &array);
  const bool is_known = status != WEFT_INVALID_STATE_ERROR;
  if (is_known && !succeeded(status)) return false;
  if (target != Py_None) {
    int is_required;
    if (!read_target(p, target, &is_required)) return false;
    if (is_required && is_known && !check_fit(p, &array, info->name)) return false;
    if (!is_required && !(is_known && are_alike(&p->array, &array))) {
      PyBuffer_Release(&p->view);
      p->target = NULL;
    }
  }
  PyObject *dtype = PyTuple_GetItem(outputs->dtypes, (Py_ssize_t)index);
  if (!dtype) return false;
  /* 4-bit elements are unpacked into another array, which would not keep the block alive. */
  p->takes_block = !outputs->packed && info->type != WEFT_INT4 && info->type != WEFT_UINT4;
  if (!p->target && is_known && dtype != Py_None && !borrow_new_array(outputs, p, &array, dtype)) {
    return false;
  }
  return succeeded(weft_execution_set_output(outputs->execution, index,
                                             p->view.obj ? p->view.buf : NULL,
                                             p->view.obj ? (size_t)p->view.len : 0));
}

PyObject *take_output(const run_outputs *outputs, port *p, size_t index,
                      const weft_value_info *info) {
  if (p->view.obj && !p->target) return Py_NewRef(p->view.obj);
  weft_value value;
  if (!succeeded(weft_execution_output_value(outputs->execution, index, &value))) return NULL;
  if (has_items(outputs, index, info) && value.count > 0) return take_items(p, &value);
  if (p->target) return check_fit(p, value.arrays, info->name) ? Py_NewRef(p->target) : NULL;
  if (value.kind != WEFT_VALUE_TENSOR) return copy_value(&value);
  return outputs->packed ? copy_packed(value.arrays) : take_array(p, value.arrays);
}
