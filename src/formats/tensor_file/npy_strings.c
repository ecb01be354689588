#include "formats/tensor_file/npy_strings.h"

#include <inttypes.h>

#include "formats/onnx/tensor_proto.h"
#include "graph/strings.h"

static uint32_t character_at(const uint8_t *stored, size_t index, const npy_string_layout *layout) {
  if (layout->character_bytes == 1) return stored[index];
  const uint32_t c = (uint32_t)element_int(WEFT_UINT32, stored, (int64_t)index);
  return layout->swapped ? __builtin_bswap32(c) : c;
}

weft_status npy_string_read(const uint8_t *stored, int64_t index, const npy_string_layout *layout,
                            arena *memory, const char **out_string) {
  size_t length = layout->characters;
  stored += (size_t)index * length * layout->character_bytes;
  while (length > 0 && character_at(stored, length - 1, layout) == 0) length--;
  if (layout->character_bytes == 1) {
    TRY_ALLOC(*out_string = onnx_copy_text(memory, (byte_span){stored, length}));
  } else {
    char *next = arena_alloc(memory, length + 1, UTF8_LONGEST);
    TRY_ALLOC(*out_string = next);
    for (size_t i = 0; i < length; i++) {
      const uint32_t c = character_at(stored, i, layout);
      if (c > LAST_CHARACTER) {
        return error_set(WEFT_DATA_ERROR, "string %" PRId64 " has 0x%X, which is no character",
                         index, c);
      }
      next += utf8_put(c, next);
    }
  }
  return utf8_check(*out_string, index) == WEFT_OK ? WEFT_OK : WEFT_DATA_ERROR;
}

size_t npy_strings_width(const tensor *t) {
  size_t width = 1;
  for (int64_t i = tensor_count(t); i-- > 0;) {
    size_t length = 0;
    for (const char *at = element_string(t->data, i); *at; utf8_next(&at)) length++;
    if (length > width) width = length;
  }
  return width;
}

void npy_strings_write(const tensor *t, size_t width, output_file *file) {
  const int64_t count = tensor_count(t);
  for (int64_t i = 0; i < count; i++) {
    const char *at = element_string(t->data, i);
    for (size_t k = 0; k < width; k++) {
      const uint32_t c = *at ? utf8_next(&at) : 0;
      output_file_write(file, &c, sizeof c);
    }
  }
}
