#include "ports.h"

#include <string.h>

void release_ports(port *ports, size_t count) {
  for (size_t i = 0; i < count; i++) {
    PyBuffer_Release(&ports[i].view);
    Py_XDECREF(ports[i].kept);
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

static bool borrow_new_array(run_outputs *outputs, port *p, const weft_array *array,
                             PyObject *dtype) {
  size_t bytes;
  if (!succeeded(weft_array_byte_size(array, &bytes))) return false;
  outputs->new_bytes += bytes;
  if (!check_room_for_outputs(outputs->new_bytes)) return false;
  PyObject *shape = make_ints(array->shape, array->rank);
  PyObject *made = shape ? PyObject_CallFunctionObjArgs(outputs->empty, shape, dtype, NULL) : NULL;
  Py_XDECREF(shape);
  if (!made && PyErr_ExceptionMatches(PyExc_MemoryError)) {
    PyErr_Format(error_class(WEFT_OUT_OF_MEMORY_ERROR),
                 "out of memory: cannot allocate %zu bytes for an output", bytes);
  }
  const bool borrowed = made && PyObject_GetBuffer(made, &p->view, PyBUF_WRITABLE) == 0;
  Py_XDECREF(made);
  return borrowed;
}

bool prepare_output(run_outputs *outputs, port *p, size_t index, const weft_value_info *info,
                    PyObject *target) {
  /* The engine keeps these in its own memory. */
  if (info->kind != WEFT_VALUE_TENSOR || info->optional || info->type == WEFT_STRING) return true;
  if (p->view.obj) return true; /* It was asked for twice. */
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
  if (!p->target && is_known && dtype != Py_None && !borrow_new_array(outputs, p, &array, dtype)) {
    return false;
  }
  return succeeded(weft_execution_set_output(outputs->execution, index,
                                             p->view.obj ? p->view.buf : NULL,
                                             p->view.obj ? (size_t)p->view.len : 0));
}

PyObject *take_output(const run_outputs *outputs, const port *p, size_t index,
                      const weft_value_info *info) {
  if (p->view.obj && !p->target) return Py_NewRef(p->view.obj);
  weft_value value;
  if (!succeeded(weft_execution_output_value(outputs->execution, index, &value))) return NULL;
  if (p->target) return check_fit(p, value.arrays, info->name) ? Py_NewRef(p->target) : NULL;
  const bool packs = outputs->packed && value.kind == WEFT_VALUE_TENSOR;
  return packs ? copy_packed(value.arrays) : copy_value(&value);
}
