#include "labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "report.h"

/* Reads to the end, or a little past a zero byte, and gives the length. `file` may be a pipe. */
static size_t read_all(FILE *file, char **out_text) {
  size_t length = 0;
  for (size_t room = 1 << 16;; room *= 2) {
    char *larger = allocate(room + 1, 1);
    if (length) memcpy(larger, *out_text, length);
    free(*out_text);
    *out_text = larger;
    length += fread(larger + length, 1, room - length, file);
    if (length < room || strlen(larger) < length) return length;
  }
}

static bool is_utf8(const char *string) {
  uint32_t character;
  for (size_t length; *string; string += length) {
    length = utf8_decode(string, &character);
    if (!length) return false;
  }
  return true;
}

static bool read_text(const char *path, char **out_text) {
  FILE *file = os_open_stream(path, false);
  if (!file) return fail("cannot open '%s': %s", path, strerror(errno));
  const size_t length = read_all(file, out_text);
  int error = ferror(file) ? errno : 0;
  fclose(file);
  if (error) return fail("cannot read '%s': %s", path, strerror(error));
  if (length == 0) return fail("%s is empty, expected a label on each line", path);
  if (strlen(*out_text) != length || !is_utf8(*out_text)) {
    return fail("%s is not UTF-8 text; save it as UTF-8, with a label on each line", path);
  }
  return true;
}

static char *trim(char *line) {
  size_t length = strlen(line);
  while (length > 0 && strchr(" \t", line[length - 1])) line[--length] = '\0';
  return line + strspn(line, " \t");
}

bool labels_load(const char *path, labels *out_labels) {
  static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
  labels *l = out_labels;
  *l = (labels){.path = path};
  if (!read_text(path, &l->text)) return false;
  char *next = l->text;
  if (strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) next += strlen(BYTE_ORDER_MARK);
  l->names.items = allocate(strlen(next), sizeof(const char *));
  while (*next) {
    char *line = next, *end = line + strcspn(line, "\r\n");
    next = end + strspn(end, "\r\n");
    *end = '\0';
    line = trim(line);
    if (*line) l->names.items[l->names.count++] = line;
  }
  return true;
}

void labels_free(labels *l) {
  free(l->text);
  free((void *)l->names.items);
}
