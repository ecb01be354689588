#include "labels.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/files.h"
#include "report.h"

#ifdef WEFT_HAVE_JSON
#include <json-c/json.h>
#endif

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

/* A label such as [PAD] starts no list. A config.json that has something before its brace would
 * otherwise be read as lines. */
static bool is_json(const char *text) {
  static const char SPACE[] = " \t\r\n";
  text += strspn(text, SPACE);
  if (*text == '{' || *text == '[') {
    const char first = text[1 + strspn(text + 1, SPACE)];
    if (first == '"' || (*text == '[' && first == '{')) return true;
  }
  return strstr(text, "\"id2label\"");
}

#ifdef WEFT_HAVE_JSON
static bool parse_json(const char *text, labels *l) {
  json_tokener *parser = json_tokener_new();
  if (!parser) return fail("there is no memory to parse %s", l->path);
  l->json = json_tokener_parse_ex(parser, text, -1);
  const enum json_tokener_error problem = json_tokener_get_error(parser);
  const size_t end = json_tokener_get_parse_end(parser);
  json_tokener_free(parser);
  if (problem == json_tokener_success) return true;
  size_t line = 1, column = 1;
  for (size_t i = 0; i < end && text[i]; i++) {
    line += text[i] == '\n';
    column = text[i] == '\n' ? 1 : column + ((text[i] & 0xC0) != 0x80);
  }
  return fail("%s: line %zu, column %zu: invalid JSON: %s", l->path, line, column,
              json_tokener_error_desc(problem));
}

static bool read_list(labels *l) {
  const size_t count = json_object_array_length(l->json);
  l->names = (string_list){allocate(count, sizeof(const char *)), count};
  for (size_t i = 0; i < count; i++) {
    json_object *name = json_object_array_get_idx(l->json, i);
    if (!json_object_is_type(name, json_type_string))
      return fail("%s: the name of class %zu is not a string", l->path, i);
    l->names.items[i] = json_object_get_string(name);
  }
  return true;
}

/* The table is a config.json's "id2label", or the whole file. In Keras's, each class has a list
 * that ends in its name. */
static bool read_table(labels *l) {
  json_object *table = json_object_object_get(l->json, "id2label");
  const bool is_bare = !table && json_object_object_get_ex(l->json, "0", NULL);
  if (is_bare) table = l->json;
  if (!json_object_is_type(table, json_type_object))
    return fail("%s has no \"id2label\" table, so it names no classes", l->path);
  const size_t count = (size_t)json_object_object_length(table);
  l->names = (string_list){allocate(count, sizeof(const char *)), count};
  for (size_t i = 0; i < count; i++) {
    char *key = format_new("%zu", i);
    json_object *name = json_object_object_get(table, key);
    free(key);
    if (json_object_is_type(name, json_type_array))
      name = json_object_array_get_idx(name, json_object_array_length(name) - 1);
    l->names.items[i] = json_object_get_string(name);
    if (!name)
      return fail("%s%s has no name for class %zu", l->path, is_bare ? "" : ": \"id2label\"", i);
  }
  return true;
}

static bool read_json(const char *text, labels *l) {
  if (!parse_json(text, l)) return false;
  return json_object_is_type(l->json, json_type_array) ? read_list(l) : read_table(l);
}
#else
static bool read_json(const char *text, labels *l) {
  (void)text;
  return fail("reading %s needs json-c (libjson-c-dev), which this build of weftnn lacks", l->path);
}
#endif

bool labels_load(const char *path, labels *out_labels) {
  static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
  labels *l = out_labels;
  *l = (labels){.path = path};
  if (!read_text(path, &l->text)) return false;
  char *next = l->text;
  if (strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) next += strlen(BYTE_ORDER_MARK);
  if (is_json(next)) return read_json(next, l);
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
#ifdef WEFT_HAVE_JSON
  json_object_put(l->json);
#endif
  free(l->text);
  free((void *)l->names.items);
}
