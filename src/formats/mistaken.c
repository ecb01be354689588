#include "formats/mistaken.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "formats/item.h"
#include "formats/onnx/protobuf.h"

typedef struct {
  size_t offset, length;
  const char *bytes, *description;
} signature;

#define SIGNATURE(offset, bytes, description) \
  { offset, sizeof(bytes) - 1, bytes, description }

static const char WEB_PAGE[] =
    "an HTML page; the download probably fetched an error page or the page about the file, not "
    "the file itself";
static const char ONE_WAY[] =
    "a page, module or Graphviz file, which weftnn writes but cannot load; only .onnx, .webnn and "
    ".json can be run";
static const char TAR_ARCHIVE[] = "a tar archive; unpack it first";

static const signature BINARY_SIGNATURES[] = {
    SIGNATURE(0, "PK\x03\x04",
              "a zip archive, as PyTorch checkpoints, .keras and .npz files are; unpack it, or "
              "export its content"),
    SIGNATURE(0, "\x80\x02\x8a\x0a", "a PyTorch checkpoint; export it with torch.onnx.export"),
    SIGNATURE(0, "\x80\x04\x95", "a Python pickle"),
    SIGNATURE(0, "\x80\x05\x95", "a Python pickle"),
    SIGNATURE(0, "\x1f\x8b\x08", "gzip-compressed data; unpack it first"),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "zstd-compressed data; unpack it first"),
    SIGNATURE(0, "\3757zXZ", "xz-compressed data; unpack it first"),
    SIGNATURE(257, "ustar\0", TAR_ARCHIVE),
    SIGNATURE(257, "ustar  \0", TAR_ARCHIVE),
    SIGNATURE(0, "\x89HDF\r\n", "an HDF5 file, such as a Keras model; export it to ONNX"),
    SIGNATURE(0, "GGUF", "a GGUF file; use the model's ONNX export"),
    /* A FlatBuffer begins with the small offset of its root table, and then its identifier. */
    SIGNATURE(2, "\0\0TFL3", "a TensorFlow Lite model; convert it to ONNX"),
    SIGNATURE(2, "\0\0ORTM",
              "a model in ONNX Runtime's own .ort format; use the .onnx it came from"),
    SIGNATURE(4, "\0\0\0\0{\"", "a SafeTensors file, which holds weights but no graph"),
    SIGNATURE(0, "\x93NUMPY", "a NumPy array"),
    SIGNATURE(0, "\x89PNG\r\n", "a PNG picture"),
    SIGNATURE(0, "\xff\xd8\xff", "a JPEG picture"),
    SIGNATURE(0, "GIF8", "a GIF picture"),
    SIGNATURE(8, "WEBPVP8", "a WebP picture"),
    SIGNATURE(4, "ftypheic", "a HEIC picture"),
    SIGNATURE(8, "WAVEfmt", "a WAV recording"),
    SIGNATURE(0, "\xff\xfe", "UTF-16 text; save it as UTF-8"),
};

/* These are matched in any case, after any white space. */
static const signature TEXT_SIGNATURES[] = {
    SIGNATURE(0, "version https://git-lfs",
              "a Git LFS pointer; run `git lfs pull` to fetch the real file"),
    SIGNATURE(0, "/annex/objects/", "a git-annex pointer; run `git annex get` to fetch the file"),
    SIGNATURE(0, "<!doctype html>\n<html lang=\"en\">\n<title>weftnn<", ONE_WAY),
    SIGNATURE(0, "// Written by weftnn", ONE_WAY),
    SIGNATURE(0, "digraph \"", ONE_WAY),
    SIGNATURE(0, "<!doctype html", WEB_PAGE),
    SIGNATURE(0, "<html", WEB_PAGE),
    SIGNATURE(0, "<head", WEB_PAGE),
    SIGNATURE(0, "<body", WEB_PAGE),
    SIGNATURE(0, "<?xml", "an XML document, such as a server's error page or an OpenVINO model"),
    SIGNATURE(0, "ir_version:", "an ONNX model in protobuf's text format; save it as binary"),
};

enum { EXCERPT_BYTES = 60, EXCERPT_HEX_BYTES = 8 };

/* The length of the byte order mark and white space before a text's content. */
static size_t lead_in(const uint8_t *data, size_t size) {
  const char *start = (const char *)data;
  size_t at = (size_t)(skip_byte_order_mark(start, start + size) - start);
  while (at < size && data[at] && strchr(" \t\r\n", data[at])) at++;
  return at;
}

static const char *describe(const uint8_t *data, size_t size) {
  if (size == 0) return "an empty file";
  for (int i = 0; i < COUNT_OF(BINARY_SIGNATURES); i++) {
    const signature *s = &BINARY_SIGNATURES[i];
    if (size >= s->offset + s->length && memcmp(data + s->offset, s->bytes, s->length) == 0) {
      /* Past a file's start, the bytes may be a name or data inside an ONNX model or tensor. */
      if (s->offset == 0 || protobuf_check((byte_span){data, size}) != WEFT_OK)
        return s->description;
    }
  }
  size_t at = lead_in(data, size);
  for (int i = 0; i < COUNT_OF(TEXT_SIGNATURES); i++) {
    const signature *s = &TEXT_SIGNATURES[i];
    if (size - at >= s->length && strncasecmp((const char *)data + at, s->bytes, s->length) == 0) {
      return s->description;
    }
  }
  return NULL;
}

bool mistaken_file_is_known(const uint8_t *data, size_t size) {
  return describe(data, size) != NULL;
}

/* Copies the start of a file of plain text, as one line. False if it is not text. */
static bool text_excerpt(const uint8_t *data, size_t size, char out[EXCERPT_BYTES + 1]) {
  size_t length = 0;
  for (size_t at = lead_in(data, size); at < size && length < EXCERPT_BYTES; at++) {
    bool space = data[at] == '\t' || data[at] == '\r' || data[at] == '\n';
    if (!space && (data[at] < ' ' || data[at] > '~')) return false;
    out[length++] = space ? ' ' : (char)data[at];
  }
  while (length > 0 && out[length - 1] == ' ') length--;
  out[length] = '\0';
  return length > 0;
}

weft_status mistaken_file_error(const uint8_t *data, size_t size, const char *expected) {
  const char *found = describe(data, size);
  if (found) return error_set(WEFT_DATA_ERROR, "expected %s, found %s", expected, found);

  char excerpt[EXCERPT_BYTES + 1];
  if (text_excerpt(data, size, excerpt)) {
    return error_set(WEFT_DATA_ERROR, "expected %s, found text that begins \"%s\"", expected,
                     excerpt);
  }
  for (size_t i = 0; i < size && i < EXCERPT_HEX_BYTES; i++) {
    snprintf(excerpt + 3 * i, 4, " %02x", data[i]);
  }
  return error_set(WEFT_DATA_ERROR, "expected %s, found %zu bytes of unknown data that begin%s",
                   expected, size, excerpt);
}
