/* The memory of outputs, and arrays over blocks that a run filled without the GIL or NumPy. */
#include "binding.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* As with NumPy's own, a large array gets huge pages, and so fills several times as fast. */
void *allocate_block(size_t bytes) {
  enum { LARGE_BYTES = 4 << 20 };
  char *data = malloc(bytes);
  if (data && bytes >= LARGE_BYTES) {
    const size_t lead = -(uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    madvise(data + lead, bytes - lead, MADV_HUGEPAGE);
  }
  return data;
}

/* glibc keeps free heap up to twice the largest mapped block that was freed; see mallopt(3). It
 * would give the pages of many smaller outputs back after each run, and the next run would fault
 * them in again. Freeing an untouched block of their total size prevents that. */
void keep_heap_for_outputs(size_t bytes) {
  enum { MOST_BYTES = 31 << 20 }; /* glibc learns nothing from a block above 32 MiB */
  static size_t kept = 128 << 10;
  if (bytes <= kept || kept == MOST_BYTES) return;
  kept = bytes < MOST_BYTES / 2 ? 2 * bytes : MOST_BYTES;
  void *volatile untouched = malloc(kept);
  free(untouched);
}

typedef struct {
  PyObject ob_base;
  void *data;
  size_t bytes;
} block;

static int lend_block(PyObject *self, Py_buffer *view, int flags) {
  const block *b = (block *)self;
  return PyBuffer_FillInfo(view, self, b->data, (Py_ssize_t)b->bytes, false, flags);
}

static void free_block(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  free(((block *)self)->data);
  PyObject_Free(self);
  Py_DECREF(type);
}

static block *new_block(void) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, __extension__(void *) lend_block},
                                {Py_tp_dealloc, __extension__(void *) free_block},
                                {0}};
  static PyType_Spec spec = {"weftnn.Block", sizeof(block), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  static PyTypeObject *type;
  if (!type) type = (PyTypeObject *)PyType_FromSpec(&spec);
  return type ? PyObject_New(block, type) : NULL;
}

PyObject *adopt_array(const weft_array *array) {
  size_t bytes;
  block *b = succeeded(weft_array_byte_size(array, &bytes)) ? new_block() : NULL;
  if (!b) {
    free((void *)array->data);
    return NULL;
  }
  b->data = (void *)array->data;
  b->bytes = bytes;
  return call_array_helper("from_dense", Py_BuildValue("NNN", b, make_type_name(array->type),
                                                       make_ints(array->shape, array->rank)));
}
