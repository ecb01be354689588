/* JSON is parsed by json-c, and its tree copied into items. */
#include <string.h>

#include "base/memory.h"
#include "formats/item.h"

#ifdef WEFT_HAVE_JSON
#include <json-c/json.h>

static item *copy_tree(arena *memory, json_object *from, const char *key);

static const char *copy_string(arena *memory, const char *string) {
  return arena_string(memory, string, strlen(string));
}

static item *copy_integer(arena *memory, json_object *from) {
  int64_t x = json_object_get_int64(from);
  if (x < INT64_MAX) return item_int(memory, x);
  return item_number(memory,
                     (number){NUMBER_UNSIGNED, .integer = (int64_t)json_object_get_uint64(from)});
}

/* NULL unless every member is a whole number that a byte holds. */
static item *pack_bytes(arena *memory, json_object *from) {
  size_t count = json_object_array_length(from);
  uint8_t *data = ARENA_NEW(memory, uint8_t, count);
  for (size_t i = 0; data && i < count; i++) {
    json_object *member = json_object_array_get_idx(from, i);
    int64_t byte = json_object_get_int64(member);
    bool numeric =
        json_object_is_type(member, json_type_int) || json_object_is_type(member, json_type_double);
    if (!numeric || byte < 0 || byte > UINT8_MAX || json_object_get_double(member) != (double)byte)
      return NULL;
    data[i] = (uint8_t)byte;
  }
  return item_bytes(memory, data, count);
}

static item *copy_array(arena *memory, json_object *from, const char *key) {
  item *array = !strcmp(key, "bytes") ? pack_bytes(memory, from) : NULL;
  if (array) return array;
  array = item_new(memory, ITEM_ARRAY);
  for (size_t i = 0; i < json_object_array_length(from); i++) {
    item_append(array, copy_tree(memory, json_object_array_get_idx(from, i), ""));
  }
  return array;
}

static item *copy_tree(arena *memory, json_object *from, const char *key) {
  switch (json_object_get_type(from)) {
  case json_type_boolean:
    return item_bool(memory, json_object_get_boolean(from));
  case json_type_double:
    return item_number(memory, REAL_NUMBER(json_object_get_double(from)));
  case json_type_int:
    return copy_integer(memory, from);
  case json_type_string:
    return item_string(memory, copy_string(memory, json_object_get_string(from)));
  case json_type_array:
    return copy_array(memory, from, key);
  case json_type_object: {
    item *object = item_new(memory, ITEM_OBJECT);
    json_object_object_foreach(from, name, member) {
      item_set(object, copy_string(memory, name), copy_tree(memory, member, name));
    }
    return object;
  }
  default:
    return item_new(memory, ITEM_NULL);
  }
}

static weft_status parse(const char *file, const char *start, const char *end, arena *memory,
                         item **out_item) {
  json_tokener *parser = json_tokener_new_ex(ITEM_MAX_DEPTH);
  if (!parser) return error_set(WEFT_OUT_OF_MEMORY_ERROR, "there is no memory to parse JSON");
  json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
  json_object *tree = json_tokener_parse_ex(parser, start, (int)(end - start));
  enum json_tokener_error problem = json_tokener_get_error(parser);
  const char *place = start + json_tokener_get_parse_end(parser);
  json_tokener_free(parser);
  if (problem != json_tokener_success) {
    error_format("invalid JSON: %s", problem == json_tokener_continue
                                         ? "expected more, found the end of the file"
                                         : json_tokener_error_desc(problem));
    error_prefix_place(file, place);
    return WEFT_DATA_ERROR;
  }
  *out_item = copy_tree(memory, tree, "");
  json_object_put(tree);
  return memory->exhausted ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OK;
}

/* About what json-c's tree takes, which can be 300 times the text's size. */
static size_t tree_bytes(const char *start, const char *end) {
  enum { OBJECT_BYTES = 800, ARRAY_BYTES = 160, MEMBER_BYTES = 100 };
  uint64_t bytes = 0;
  for (const char *c = start; c < end; c++) {
    bytes += *c == '{' ? OBJECT_BYTES : *c == '[' ? ARRAY_BYTES : *c == ',' ? MEMBER_BYTES : 1;
  }
  return memory_bytes(bytes);
}

weft_status item_parse_json(const char *file, const char *start, const char *end, arena *memory,
                            item **out_item) {
  if (end - start > INT32_MAX) {
    return error_set(WEFT_NOT_SUPPORTED_ERROR, "the JSON is longer than 2 GB");
  }
  /* json-c allocates for itself, so an untouched block stands for its tree under the memory cap. */
  void *stand_in = memory_alloc(tree_bytes(start, end));
  TRY_ALLOC(stand_in);
  weft_status status = parse(file, start, end, memory, out_item);
  memory_free(stand_in);
  return status;
}

#else

weft_status item_parse_json(const char *file, const char *start, const char *end, arena *memory,
                            item **out_item) {
  (void)file, (void)start, (void)end, (void)memory, (void)out_item;
  return error_set(WEFT_NOT_SUPPORTED_ERROR,
                   "reading it needs json-c (libjson-c-dev), which this build of weftnn lacks");
}

#endif
