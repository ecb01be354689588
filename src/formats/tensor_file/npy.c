#include "formats/tensor_file/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "base/text.h"
#include "formats/tensor_file/npy_strings.h"

static const char MAGIC[] = "\x93NUMPY";
enum {
  MAGIC_BYTES = sizeof MAGIC - 1,
  LENGTH_AT = MAGIC_BYTES + 2, /* after the major and minor version */
  DATA_ALIGNMENT = 64,
  WORD_SIZE = 32,
};

/* NumPy's kind and item size. The types that it lacks have none. */
static const char TYPE_CODES[DATA_TYPE_COUNT][3] = {
    [WEFT_FLOAT16] = "f2", [WEFT_FLOAT32] = "f4", [WEFT_FLOAT64] = "f8", [WEFT_BOOL] = "b1",
    [WEFT_INT8] = "i1",    [WEFT_INT16] = "i2",   [WEFT_INT32] = "i4",   [WEFT_INT64] = "i8",
    [WEFT_UINT8] = "u1",   [WEFT_UINT16] = "u2",  [WEFT_UINT32] = "u4",  [WEFT_UINT64] = "u8",
};

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

bool npy_recognize(const uint8_t *data, size_t size) {
  return size > 0 && memcmp(data, MAGIC, size < MAGIC_BYTES ? size : MAGIC_BYTES) == 0;
}

/* ---- The header, a Python dictionary ---- */

typedef struct {
  const char *at, *end;
} cursor;

typedef struct {
  char descr[WORD_SIZE];
  bool fortran_order;
  int rank;
  int64_t shape[MAX_RANK];
} header;

/* Passes white space, and then `token` if it comes next. */
static bool accept(cursor *c, const char *token) {
  while (c->at < c->end && (*c->at == ' ' || *c->at == '\n' || *c->at == '\t')) c->at++;
  size_t length = strlen(token);
  if ((size_t)(c->end - c->at) < length || memcmp(c->at, token, length) != 0) return false;
  c->at += length;
  return true;
}

static bool read_word(cursor *c, char out[WORD_SIZE]) {
  if (!accept(c, "'") && !accept(c, "\"")) return false;
  char quote = c->at[-1];
  for (int length = 0; length < WORD_SIZE && c->at < c->end; length++) {
    char next = *c->at++;
    if (next < ' ' || next > '~') return false;
    out[length] = next == quote ? '\0' : next;
    if (next == quote) return true;
  }
  return false;
}

static bool read_size(cursor *c, int64_t *out_size) {
  accept(c, "");
  const char *start = c->at;
  *out_size = 0;
  for (; c->at < c->end && *c->at >= '0' && *c->at <= '9'; c->at++) {
    if (!checked_mul(*out_size, 10, out_size)) return false;
    if (!checked_add(*out_size, *c->at - '0', out_size)) return false;
  }
  if (c->at == start) return false;
  accept(c, "L"); /* Python 2 marks long integers. */
  return true;
}

static weft_status malformed(const char *expected) {
  return error_set(WEFT_DATA_ERROR, "the .npy header is damaged: expected %s", expected);
}

static weft_status read_shape(cursor *c, header *h) {
  if (!accept(c, "(")) return malformed("a tuple as the shape");
  for (h->rank = 0; !accept(c, ")"); h->rank++) {
    if (h->rank == MAX_RANK) {
      return error_set(WEFT_NOT_SUPPORTED_ERROR, "the array has more than %d axes", MAX_RANK);
    }
    if (!read_size(c, &h->shape[h->rank])) return malformed("a size in the shape");
    accept(c, ",");
  }
  return WEFT_OK;
}

static weft_status read_header(cursor *c, header *h) {
  *h = (header){.rank = RANK_UNKNOWN};
  bool has_order = false;
  if (!accept(c, "{")) return malformed("a dictionary");
  while (!accept(c, "}")) {
    char key[WORD_SIZE];
    if (!read_word(c, key) || !accept(c, ":")) return malformed("a key");
    if (strcmp(key, "shape") == 0) {
      TRY(read_shape(c, h));
    } else if (strcmp(key, "fortran_order") == 0) {
      has_order = true;
      h->fortran_order = accept(c, "True");
      if (!h->fortran_order && !accept(c, "False")) return malformed("True or False");
    } else if (strcmp(key, "descr") != 0) {
      return malformed("the key descr, fortran_order or shape");
    } else if (accept(c, "[")) {
      return error_set(WEFT_NOT_SUPPORTED_ERROR, "the array holds records, expected numbers");
    } else if (!read_word(c, h->descr)) {
      return malformed("a string as descr");
    }
    accept(c, ",");
  }
  if (h->descr[0] && has_order && h->rank != RANK_UNKNOWN) return WEFT_OK;
  return malformed("the keys descr, fortran_order and shape");
}

static const char *describe_kind(char kind) {
  switch (kind) {
  case 'O':
    return "pickled Python objects, of which strings can be saved after astype(str)";
  case 'c':
    return "complex numbers";
  case 'V':
    return "raw bytes, as NumPy saves bfloat16";
  default:
    return "an unsupported type";
  }
}

static weft_status read_type(const char *descr, data_type *out_type, bool *out_swapped) {
  bool has_order = strchr("<>|=", descr[0]) != NULL;
  *out_swapped = (descr[0] == '<' || descr[0] == '>') && descr[0] != NATIVE_ORDER;
  const char *code = descr + has_order;
  *out_type = WEFT_STRING;
  const size_t digits = code[0] ? strspn(code + 1, "0123456789") : 0;
  if ((code[0] == 'U' || code[0] == 'S') && digits > 0 && digits < 10 && !code[digits + 1])
    return WEFT_OK;
  for (int type = 0; code[0] && type < DATA_TYPE_COUNT; type++) {
    *out_type = type;
    if (strcmp(code, TYPE_CODES[type]) == 0) return WEFT_OK;
  }
  return error_set(
      WEFT_NOT_SUPPORTED_ERROR,
      "the array holds %s ('%s'), expected bools, integers or floats of up to 64 bits, or strings",
      describe_kind(code[0]), descr);
}

/* ---- Reading ---- */

static weft_status cut_off(size_t size, uint64_t needed) {
  return error_set(WEFT_DATA_ERROR,
                   "the .npy file is cut off: it has %zu bytes, expected at least %" PRIu64, size,
                   needed);
}

static weft_status find_header(const uint8_t *data, size_t size, cursor *out_header) {
  if (size < LENGTH_AT) return cut_off(size, LENGTH_AT);
  int major = data[MAGIC_BYTES], minor = data[MAGIC_BYTES + 1];
  if (major < 1 || major > 3) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "the .npy version is %d.%d, expected 1.0 to 3.0",
                     major, minor);
  }
  size_t start = LENGTH_AT + (major == 1 ? 2 : 4);
  if (size < start) return cut_off(size, start);
  uint64_t length = 0;
  for (size_t at = start; at > LENGTH_AT; at--) length = length << 8 | data[at - 1];
  if (size - start < length) return cut_off(size, start + length);
  *out_header = (cursor){(const char *)data + start, (const char *)data + start + length};
  return WEFT_OK;
}

/* Fills the dense tensor `t` from elements stored with the first axis varying fastest. */
static void copy_from_fortran_order(const tensor *t, const uint8_t *stored) {
  tensor source = *t;
  for (int axis = 0; axis < t->rank; axis++) source.strides[axis] = tensor_span(t, 0, axis);
  size_t width = type_bytes(t->type, 1);
  int64_t count = tensor_count(t);
  for (int64_t i = 0; i < count; i++) {
    memcpy((uint8_t *)t->data + i * width, stored + tensor_offset(&source, 0, t->rank, i) * width,
           width);
  }
}

static void reverse_bytes(uint8_t *data, size_t size, size_t width) {
  for (uint8_t *element = data; element < data + size; element += width) {
    for (size_t low = 0, high = width - 1; low < high; low++, high--) {
      uint8_t byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
  }
}

static weft_status read_strings(const uint8_t *stored, size_t size, const header *h, bool swapped,
                                arena *memory, tensor *out_tensor) {
  const char *kind = strpbrk(h->descr, "US");
  const npy_string_layout layout = {strtoul(kind + 1, NULL, 10), *kind == 'U' ? 4 : 1, swapped};
  const size_t width = layout.characters * layout.character_bytes;
  tensor source = *out_tensor = tensor_dense(WEFT_STRING, h->rank, h->shape, NULL);
  const int64_t count = tensor_count(&source);
  if ((uint64_t)count > (width ? size / width : 0)) {
    return error_set(WEFT_DATA_ERROR,
                     "the .npy file is cut off: it has %zu bytes for %" PRId64 " strings of %zu",
                     size, count, width);
  }
  for (int axis = 0; h->fortran_order && axis < h->rank; axis++)
    source.strides[axis] = tensor_span(&source, 0, axis);
  const char **strings = memory_alloc(tensor_bytes(&source));
  TRY_ALLOC(out_tensor->data = (void *)strings);
  for (int64_t i = 0; i < count; i++) {
    TRY(npy_string_read(stored, tensor_offset(&source, 0, h->rank, i), &layout, memory,
                        &strings[i]));
  }
  return WEFT_OK;
}

weft_status npy_read(const uint8_t *data, size_t size, arena *memory, tensor *out_tensor) {
  cursor c;
  header h;
  data_type type;
  bool swapped;
  int64_t count;
  TRY(find_header(data, size, &c));
  TRY(read_header(&c, &h));
  TRY(read_type(h.descr, &type, &swapped));
  TRY(shape_count(h.rank, h.shape, &count));
  size_t start = (const uint8_t *)c.end - data, bytes = type_bytes(type, count);
  if (type == WEFT_STRING)
    return read_strings(data + start, size - start, &h, swapped, memory, out_tensor);
  if (size - start < bytes) return cut_off(size, start + bytes);

  uint8_t *elements = memory_alloc(bytes);
  TRY_ALLOC(elements);
  *out_tensor = tensor_dense(type, h.rank, h.shape, elements);
  if (h.fortran_order) {
    copy_from_fortran_order(out_tensor, data + start);
  } else {
    memcpy(elements, data + start, bytes);
  }
  if (swapped) reverse_bytes(elements, bytes, type_bytes(type, 1));
  for (size_t i = 0; type == WEFT_BOOL && i < bytes; i++) elements[i] = elements[i] != 0;
  return WEFT_OK;
}

/* ---- Writing ---- */

static data_type stored_type(data_type type) {
  if (TYPE_CODES[type][0] || type == WEFT_STRING) return type;
  return type_is_float(type) ? WEFT_FLOAT32 : type_is_signed(type) ? WEFT_INT8 : WEFT_UINT8;
}

/* Version 1.0, whose 16-bit length is plenty for MAX_RANK sizes. */
static void format_header(const tensor *t, data_type type, text *out) {
  text_append(out, "\x93NUMPY\x01\0\0\0", LENGTH_AT + 2);
  text_format(out, "{'descr': '%c%s", type_bits(type) == 8 ? '|' : NATIVE_ORDER, TYPE_CODES[type]);
  if (type == WEFT_STRING) text_format(out, "U%zu", npy_strings_width(t));
  text_format(out, "', 'fortran_order': False, 'shape': (");
  for (int axis = 0; axis < t->rank; axis++) {
    text_format(out, "%s%" PRId64, axis ? ", " : "", t->shape[axis]);
  }
  text_format(out, "%s), }", t->rank == 1 ? "," : "");
  text_format(out, "%*s\n", (int)(DATA_ALIGNMENT - 1 - out->length % DATA_ALIGNMENT), "");
  if (out->exhausted) return;
  size_t length = out->length - (LENGTH_AT + 2);
  out->bytes[LENGTH_AT] = (char)(length & 0xff);
  out->bytes[LENGTH_AT + 1] = (char)(length >> 8);
}

static void write_widened(output_file *file, const tensor *t, data_type type) {
  float element;
  int64_t count = tensor_count(t);
  for (int64_t i = 0; i < count; i++) {
    element_set_real(type, &element, 0, element_real(t->type, t->data, i));
    output_file_write(file, &element, type_bytes(type, 1));
  }
}

weft_status npy_write(const tensor *t, const char *path) {
  data_type type = stored_type(t->type);
  text head = {0};
  format_header(t, type, &head);
  output_file file;
  weft_status status =
      head.exhausted ? WEFT_OUT_OF_MEMORY_ERROR : output_file_open(path, (file_privacy){0}, &file);
  if (status == WEFT_OK) {
    output_file_write(&file, head.bytes, head.length);
    if (type == WEFT_STRING) {
      npy_strings_write(t, npy_strings_width(t), &file);
    } else if (type == t->type) {
      output_file_write(&file, t->data, tensor_bytes(t));
    } else {
      write_widened(&file, t, type);
    }
    status = output_file_commit(&file);
  }
  text_free(&head);
  return status;
}
