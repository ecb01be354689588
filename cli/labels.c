#include "labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

static bool read_text(const char *path, char **out_text) {
  FILE *file = fopen(path, "rb");
  if (!file) return fail("cannot open '%s': %s", path, strerror(errno));
  size_t capacity = 0;
  ssize_t length = getdelim(out_text, &capacity, '\0', file);
  int error = ferror(file) ? errno : 0;
  fclose(file);
  if (error) return fail("cannot read '%s': %s", path, strerror(error));
  if (length <= 0) return fail("%s is empty, expected a label on each line", path);
  if (strlen(*out_text) != (size_t)length || mbstowcs(NULL, *out_text, 0) == (size_t)-1) {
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
