/* What the parts of weftnn._native share. The module is a set of functions over capsules, and
 * _native.pyi gives their signatures. The classes that users see are in Python. */
#ifndef WEFT_PYTHON_BINDING_H
#define WEFT_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "weftnn/session.h"
#include "weftnn/weftnn.h"

extern PyMethodDef model_functions[], session_functions[], run_functions[], state_functions[],
    context_functions[], builder_functions[], network_functions[], memory_functions[],
    dlpack_functions[];

/* An entry of those tables, and the function that it names. */
#define ENTRY(name) \
  { #name, name, METH_VARARGS, NULL }
#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)

/* Sets `status` to the result of a call that may block, and lets other threads run meanwhile. */
#define WITHOUT_GIL(status, call)                \
  do {                                           \
    PyThreadState *thread = PyEval_SaveThread(); \
    (status) = (call);                           \
    PyEval_RestoreThread(thread);                \
  } while (0)

/* The exception for a failure, borrowed. */
PyObject *error_class(weft_status status);

/* Whether `status` is WEFT_OK. If it is not, this raises the engine's last error. */
bool succeeded(weft_status status);

/* None, or NULL with the engine's last error raised. */
PyObject *none_or_raise(weft_status status);

/* Whether arrays of this size, which the engine does not allocate, fit under its memory limit. The
 * first needs no GIL, and the second raises if they do not. */
bool has_room_for_outputs(size_t bytes);
bool check_room_for_outputs(size_t bytes);

/* Calls a function of _arrays.py. It takes over `arguments`, a tuple that may be NULL. */
PyObject *call_array_helper(const char *name, PyObject *arguments);

/* ---- Handles ----
 *
 * `wrap_KIND` makes a capsule that takes over a reference. `to_KIND` is an "O&" converter. */
#define DECLARE_HANDLE(kind)                  \
  PyObject *wrap_##kind(weft_##kind *handle); \
  int to_##kind(PyObject *capsule, void *out_handle)

DECLARE_HANDLE(model);
DECLARE_HANDLE(network);
DECLARE_HANDLE(context);
DECLARE_HANDLE(tensor);
DECLARE_HANDLE(builder);
DECLARE_HANDLE(graph);
DECLARE_HANDLE(session);
DECLARE_HANDLE(stop);

/* ---- From Python ----
 *
 * `kept` is a list that holds whatever the results point into. Failure sets an exception. */
typedef bool item_reader(PyObject *kept, PyObject *item, void *out_item);

/* Hands a new reference, which may be NULL, to `kept`, and gives it back borrowed. */
PyObject *keep(PyObject *kept, PyObject *object);

/* Reads each item of a sequence into a new array, which is not NULL even if it is empty. */
void *read_list(PyObject *kept, PyObject *sequence, size_t item_size, item_reader *read,
                size_t *out_count);
bool read_ints(PyObject *kept, PyObject *sequence, weft_ints *out_ints);
bool read_texts(PyObject *kept, PyObject *sequence, weft_texts *out_texts);

/* Whether a shape of this rank fits in the API's structs. */
bool check_rank(size_t rank);

/* From (name, size) pairs. */
const weft_dim_override *read_dims(PyObject *kept, PyObject *pairs, size_t *out_count);

/* From a LoadOptions. */
bool read_model_options(PyObject *kept, PyObject *fields, weft_model_options *out_options);

/* From (name, kind, value) triples. */
const weft_argument *read_arguments(PyObject *kept, PyObject *triples, size_t *out_count);

/* "O&" converters, from a type's name and from an int or a float. */
int to_data_type(PyObject *name, void *out_type);
int to_number(PyObject *number, void *out_number);

/* Defines a function whose body has `kept` as well as `args`. */
PyObject *call_keeping(PyObject *(*body)(PyObject *kept, PyObject *args), PyObject *args);
#define KEEPING_FUNCTION(name)                                  \
  static PyObject *name##_body(PyObject *kept, PyObject *args); \
  FUNCTION(name) {                                              \
    return call_keeping(name##_body, args);                     \
  }                                                             \
  static PyObject *name##_body(PyObject *kept, PyObject *args)

/* ---- To Python ---- */

typedef PyObject *item_maker(const void *source, size_t index);
PyObject *make_tuple(const void *source, size_t count, item_maker *make);

/* A file may hold any bytes, so those that are not UTF-8 are replaced. */
PyObject *make_text(const char *text);
PyObject *make_type_name(weft_data_type type);
PyObject *make_ints(const int64_t *items, size_t count);

/* A tuple with each size, or the name of one that is dynamic, or None if that has no name. */
PyObject *make_shape(const int64_t *sizes, const char *const *names, size_t rank);

/* The fields of a ValueInfo or, unless it is a plain tensor, of a ContainerInfo. */
PyObject *make_value_info(const weft_value_info *info);

/* ---- Values of any kind ---- */

/* From (type, shape, elements), where those are a list of str or else bytes. */
bool read_array(PyObject *kept, PyObject *triple, void *out_array);

/* From whatever a caller may pass for this input. */
bool convert_input(PyObject *kept, const weft_value_info *info, PyObject *object,
                   weft_value *out_value);

/* (elements, type, shape), where those are a tuple of str or else a bytearray. */
PyObject *copy_packed(const weft_array *array);

/* A NumPy array; or that, a list, a dict or None. */
PyObject *copy_array(const weft_array *array);
PyObject *copy_value(const weft_value *value);

/* As malloc, for an array's elements. It needs no GIL. */
void *allocate_block(size_t bytes);

/* A NumPy array that takes over `array->data`, which is such a block, even if this fails. */
PyObject *adopt_array(const weft_array *array);

/* An unfilled NumPy array of this type and shape, whose memory is kept for later ones once it is
 * freed. It is only for the sizes that are worth that. */
bool is_worth_reusing(size_t bytes);
PyObject *reusable_array(weft_array array, size_t bytes);

#endif
