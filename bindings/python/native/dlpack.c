/* The element type in a DLPack capsule. NumPy makes and reads the capsules, but only for its own
 * types, so others such as bfloat16 pass through it as unsigned integers. */
#include "binding.h"

/* The leading fields of DLPack's DLTensor and DLManagedTensorVersioned. */
typedef struct {
  void *data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
} dlpack_tensor;

typedef struct {
  uint32_t major, minor;
  void *context;
  void (*deleter)(void *);
  uint64_t flags;
  dlpack_tensor tensor;
} dlpack_versioned;

/* An "O&" converter. */
static int to_dlpack_tensor(PyObject *capsule, void *out_tensor) {
  dlpack_tensor *tensor = NULL;
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    tensor = PyCapsule_GetPointer(capsule, "dltensor");
  } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (versioned->major == 1) tensor = &versioned->tensor;
  }
  if (!tensor) {
    PyErr_SetString(error_class(WEFT_TYPE_ERROR), "expected a DLPack capsule that is not used up");
  }
  *(dlpack_tensor **)out_tensor = tensor;
  return tensor != NULL;
}

FUNCTION(dlpack_code) {
  dlpack_tensor *tensor;
  if (!PyArg_ParseTuple(args, "O&", to_dlpack_tensor, &tensor)) return NULL;
  return PyLong_FromLong(tensor->code);
}

FUNCTION(set_dlpack_code) {
  dlpack_tensor *tensor;
  unsigned char code;
  if (!PyArg_ParseTuple(args, "O&b", to_dlpack_tensor, &tensor, &code)) return NULL;
  tensor->code = code;
  Py_RETURN_NONE;
}

PyMethodDef dlpack_functions[] = {ENTRY(dlpack_code), ENTRY(set_dlpack_code), {NULL}};
