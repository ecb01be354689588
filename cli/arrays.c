#include "arrays.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "report.h"

static const char *const EXTENSIONS[] = {"pb", "npy"};

bool held_array_create(weft_data_type type, size_t rank, const int64_t *shape, held_array *out) {
  *out = (held_array){{type, rank, shape}};
  size_t bytes;
  if (!succeeded(weft_array_byte_size(&out->array, &bytes))) return false;
  out->array.shape = out->shape = allocate(rank, sizeof *shape);
  if (rank > 0) memcpy(out->shape, shape, rank * sizeof *shape);
  out->array.data = out->data = allocate(bytes, 1);
  return true;
}

bool held_array_convert(const weft_array *array, weft_data_type type, held_array *out) {
  size_t bytes;
  return held_array_create(type, array->rank, array->shape, out) &&
         succeeded(weft_array_byte_size(&out->array, &bytes)) &&
         succeeded(weft_array_convert(array, type, out->data, bytes));
}

static bool stands_for(weft_data_type stored, weft_data_type wanted) {
  return (wanted == WEFT_BFLOAT16 && stored == WEFT_FLOAT32) ||
         (wanted == WEFT_INT4 && stored == WEFT_INT8) ||
         (wanted == WEFT_UINT4 && stored == WEFT_UINT8);
}

static bool same_content(const weft_array *a, const weft_array *b) {
  size_t bytes;
  return a->type == b->type && arrays_same_shape(a, b) &&
         weft_array_byte_size(a, &bytes) == WEFT_OK && memcmp(a->data, b->data, bytes) == 0;
}

bool held_array_narrow(const weft_array *array, weft_data_type type, held_array *out) {
  if (!held_array_convert(array, type, out)) return false;
  if (is_float(type)) return true;
  held_array restored;
  bool intact = held_array_convert(&out->array, array->type, &restored) &&
                (same_content(array, &restored.array) ||
                 fail("some values are outside the range of %s", type_text(type)));
  held_array_free(&restored);
  return intact;
}

bool held_array_load(const char *path, weft_data_type wanted, held_array *out) {
  *out = (held_array){0};
  weft_tensor_file *file;
  if (!succeeded(weft_tensor_file_load(path, &file))) return false;
  const weft_array *stored = weft_tensor_file_array(file);
  if (!stands_for(stored->type, wanted)) {
    *out = (held_array){*stored, file};
    return true;
  }
  bool ok = held_array_narrow(stored, wanted, out) || fail("%s: %s", path, failure());
  weft_tensor_file_release(file);
  return ok;
}

void held_array_free(held_array *held) {
  weft_tensor_file_release(held->file);
  free(held->shape);
  free(held->data);
  *held = (held_array){0};
}

size_t element_count(const weft_array *array) {
  size_t count = 1;
  for (size_t axis = 0; axis < array->rank; axis++) count *= (size_t)array->shape[axis];
  return count;
}

bool is_float(weft_data_type type) {
  return type == WEFT_FLOAT32 || type == WEFT_FLOAT16 || type == WEFT_FLOAT64 ||
         type == WEFT_BFLOAT16;
}

bool arrays_same_shape(const weft_array *a, const weft_array *b) {
  return a->rank == b->rank &&
         (a->rank == 0 || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0);
}

bool is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* The path of a numbered file, for `free`, or NULL if there is none. */
static char *find_numbered(const char *folder, const char *stem, size_t index,
                           const char *extension) {
  char *path = format_new("%s/%s_%zu.%s", folder, stem, index, extension);
  struct stat status;
  if (lstat(path, &status) == 0) return path;
  free(path);
  return NULL;
}

bool numbered_file_exists(const char *folder, const char *stem, size_t index) {
  for (size_t i = 0; i < COUNT_OF(EXTENSIONS); i++) {
    char *path = find_numbered(folder, stem, index, EXTENSIONS[i]);
    if (!path) continue;
    free(path);
    return true;
  }
  return false;
}

bool numbered_file_load(const char *folder, const char *stem, size_t index, weft_data_type wanted,
                        held_array *out) {
  *out = (held_array){0};
  char *proto = find_numbered(folder, stem, index, EXTENSIONS[0]);
  char *numpy = find_numbered(folder, stem, index, EXTENSIONS[1]);
  bool ok = proto || numpy
                ? held_array_load(proto ? proto : numpy, wanted, out)
                : fail("%s has no %s_%zu.pb or %s_%zu.npy", folder, stem, index, stem, index);
  if (ok && proto && numpy) {
    held_array other;
    ok = held_array_load(numpy, wanted, &other) &&
         (same_content(&out->array, &other.array) ||
          fail("%s and %s differ; remove one of them", proto, numpy));
    held_array_free(&other);
  }
  free(proto);
  free(numpy);
  return ok;
}
