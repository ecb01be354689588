#include "exif.h"

#include <stdint.h>
#include <string.h>

enum { MARKER = 0xff, START_OF_IMAGE = 0xd8, APP1 = 0xe1, START_OF_SCAN = 0xda };
enum { ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, ENTRY_VALUE_AT = 8 };

/* By the tag's value, from 1. */
static const orientation ORIENTATIONS[8] = {
    {false, false, false}, {true, false, false}, {true, true, false}, {false, true, false},
    {false, false, true},  {true, false, true},  {true, true, true},  {false, true, true},
};

/* An unsigned field of a TIFF structure, whose first byte gives its byte order; 0 past the end. */
static size_t tiff_field(const uint8_t *tiff, size_t size, size_t at, size_t width) {
  if (at > size || size - at < width) return 0;
  size_t field = 0;
  for (size_t i = 0; i < width; i++) {
    field = field << 8 | tiff[at + (tiff[0] == 'M' ? i : width - 1 - i)];
  }
  return field;
}

static orientation tiff_orientation(const uint8_t *tiff, size_t size) {
  size_t directory = tiff_field(tiff, size, 4, 4);
  for (size_t i = 0, count = tiff_field(tiff, size, directory, 2); i < count; i++) {
    size_t entry = directory + 2 + i * ENTRY_BYTES;
    if (tiff_field(tiff, size, entry, 2) != ORIENTATION_TAG) continue;
    size_t tag = tiff_field(tiff, size, entry + ENTRY_VALUE_AT, 2);
    if (tag >= 1 && tag <= 8) return ORIENTATIONS[tag - 1];
  }
  return ORIENTATIONS[0];
}

orientation exif_orientation(FILE *file) {
  static const char SIGNATURE[] = "Exif\0";
  uint8_t head[4], segment[UINT16_MAX];
  rewind(file);
  bool is_jpeg = fread(head, 2, 1, file) && head[0] == MARKER && head[1] == START_OF_IMAGE;
  if (!is_jpeg) return ORIENTATIONS[0];
  while (fread(head, sizeof head, 1, file) && head[0] == MARKER && head[1] != START_OF_SCAN) {
    size_t length = head[2] << 8 | head[3];
    size_t size = fread(segment, 1, length < 2 ? 0 : length - 2, file);
    if (head[1] == APP1 && size > sizeof SIGNATURE &&
        memcmp(segment, SIGNATURE, sizeof SIGNATURE) == 0) {
      return tiff_orientation(segment + sizeof SIGNATURE, size - sizeof SIGNATURE);
    }
  }
  return ORIENTATIONS[0];
}
