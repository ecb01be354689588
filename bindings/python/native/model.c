/* Loading and describing models and networks. */
#include "interrupt.h"

typedef struct {
  const char *path; /* NULL if the model is in `data` */
  const char *data;
  Py_ssize_t size;
  weft_model_options options;
  weft_model *model; /* one of these two is the result */
  weft_network *network;
} load_request;

bool read_model_options(PyObject *kept, PyObject *fields, weft_model_options *out_options) {
  weft_model_options *options = out_options;
  PyObject *dims, *free_inputs, *cache;
  int reference, copy_weights, allow_tf32, plain_sums;
  weft_texts names;
  *options = (weft_model_options)WEFT_MODEL_OPTIONS_INIT;
  if (!PyArg_ParseTuple(fields, "OOzippppO", &dims, &free_inputs, &options->device,
                        &options->threads, &reference, &copy_weights, &allow_tf32, &plain_sums,
                        &cache) ||
      (cache != Py_None && !PyArg_Parse(cache, "y", &options->cache))) {
    return false;
  }
  options->dims = read_dims(kept, dims, &options->dim_count);
  if (!options->dims || !read_texts(kept, free_inputs, &names)) return false;
  options->free_inputs = names.items;
  options->free_input_count = names.count;
  options->reference = reference;
  options->copy_weights = copy_weights;
  options->allow_tf32 = allow_tf32;
  options->plain_sums = plain_sums;
  return true;
}

static bool read_request(PyObject *kept, PyObject *args, load_request *out) {
  PyObject *fields;
  int is_path;
  if (!PyArg_ParseTuple(args, "y#pO", &out->data, &out->size, &is_path, &fields)) return false;
  out->path = NULL;
  if (is_path && !PyArg_Parse(PyTuple_GetItem(args, 0), "y", &out->path)) return false;
  return read_model_options(kept, fields, &out->options);
}

/* Defines load_KIND and describe_KIND, since models and networks have the same functions. */
#define DEFINE_LOADABLE(kind)                                                                    \
  static weft_status read_##kind(void *request) {                                                \
    load_request *r = request;                                                                   \
    return r->path ? weft_##kind##_load(r->path, &r->options, &r->kind)                          \
                   : weft_##kind##_load_memory(r->data, (size_t)r->size, &r->options, &r->kind); \
  }                                                                                              \
  KEEPING_FUNCTION(load_##kind) {                                                                \
    load_request r;                                                                              \
    if (!read_request(kept, args, &r)) return NULL;                                              \
    return load_interruptibly(read_##kind, &r, NULL) ? wrap_##kind(r.kind) : NULL;               \
  }                                                                                              \
  static PyObject *kind##_input(const void *handle, size_t index) {                              \
    return make_value_info(weft_##kind##_input(handle, index));                                  \
  }                                                                                              \
  static PyObject *kind##_output(const void *handle, size_t index) {                             \
    return make_value_info(weft_##kind##_output(handle, index));                                 \
  }                                                                                              \
  static PyObject *kind##_entry(const void *handle, size_t index) {                              \
    const char *key, *value;                                                                     \
    weft_##kind##_metadata(handle, index, &key, &value);                                         \
    return Py_BuildValue("NN", make_text(key), make_text(value));                                \
  }                                                                                              \
  FUNCTION(describe_##kind) {                                                                    \
    weft_##kind *handle;                                                                         \
    const char *key, *value;                                                                     \
    size_t entries = 0;                                                                          \
    if (!PyArg_ParseTuple(args, "O&", to_##kind, &handle)) return NULL;                          \
    while (weft_##kind##_metadata(handle, entries, &key, &value)) entries++;                     \
    return Py_BuildValue("NNN",                                                                  \
                         make_tuple(handle, weft_##kind##_input_count(handle), kind##_input),    \
                         make_tuple(handle, weft_##kind##_output_count(handle), kind##_output),  \
                         make_tuple(handle, entries, kind##_entry));                             \
  }

DEFINE_LOADABLE(model)
DEFINE_LOADABLE(network)

PyMethodDef model_functions[] = {
    ENTRY(load_model), ENTRY(describe_model), ENTRY(load_network), ENTRY(describe_network), {NULL},
};
