/* Arrays over memory that is not from NumPy's allocator: what a run filled without the GIL, and
 * what earlier outputs left. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL_BYTES = 64 << 10, LARGE_BYTES = 4 << 20, MOST_SPARE_BYTES = 64 << 20 };

/* As with NumPy's own, a large array gets huge pages, and so fills several times as fast. */
void *allocate_block(size_t bytes) {
  char *data = malloc(bytes);
  if (data && bytes >= LARGE_BYTES) {
    const size_t lead = -(uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    madvise(data + lead, bytes - lead, MADV_HUGEPAGE);
  }
  return data;
}

/* ---- Spare memory ----
 *
 * When several outputs are freed together, malloc gives their pages back to the system, and the
 * next run has to fault them in again. So they are kept here, oldest first, under the GIL. Each is
 * a mapping of its own: in malloc's heap, it would hold on to all the free memory below it. */

typedef struct {
  void *data;
  size_t room;
} spare;

static spare spares[MOST_SPARE_BYTES / SMALL_BYTES];
static size_t spare_count, spare_bytes;

static void *remove_spare(size_t index) {
  const spare taken = spares[index];
  spare_count--;
  spare_bytes -= taken.room;
  memmove(spares + index, spares + index + 1, (spare_count - index) * sizeof *spares);
  return taken.data;
}

static void keep_spare(spare s) {
  while (spare_bytes + s.room > MOST_SPARE_BYTES) {
    const size_t room = spares[0].room;
    munmap(remove_spare(0), room);
  }
  spares[spare_count++] = s;
  spare_bytes += s.room;
}

static void *reuse_or_allocate(size_t room) {
  for (size_t i = spare_count; i-- > 0;) {
    if (spares[i].room == room) return remove_spare(i);
  }
  void *data = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return data == MAP_FAILED ? NULL : data;
}

/* ---- Arrays ---- */

typedef struct {
  PyObject ob_base;
  void *data;
  size_t bytes;
  size_t room; /* 0 unless the memory becomes a spare */
} block;

static int lend_block(PyObject *self, Py_buffer *view, int flags) {
  const block *b = (block *)self;
  return PyBuffer_FillInfo(view, self, b->data, (Py_ssize_t)b->bytes, false, flags);
}

static void release(void *data, size_t room) {
  if (room) {
    keep_spare((spare){data, room});
  } else {
    free(data);
  }
}

static void free_block(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  const block *b = (block *)self;
  release(b->data, b->room);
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

static PyObject *array_over(const weft_array *array, size_t room) {
  size_t bytes;
  block *b = succeeded(weft_array_byte_size(array, &bytes)) ? new_block() : NULL;
  if (!b) {
    release((void *)array->data, room);
    return NULL;
  }
  b->data = (void *)array->data;
  b->bytes = bytes;
  b->room = room;
  return call_array_helper("from_dense", Py_BuildValue("NNN", b, make_type_name(array->type),
                                                       make_ints(array->shape, array->rank)));
}

PyObject *adopt_array(const weft_array *array) {
  return array_over(array, 0);
}

bool is_worth_reusing(size_t bytes) {
  return bytes >= SMALL_BYTES && bytes < LARGE_BYTES;
}

PyObject *reusable_array(weft_array array, size_t bytes) {
  /* Sizes go up in steps, so that a cache that grows by a token mostly finds a spare. */
  size_t room = SMALL_BYTES;
  while (room < bytes) room += room / 4;
  array.data = reuse_or_allocate(room);
  return array.data ? array_over(&array, room) : PyErr_NoMemory();
}
