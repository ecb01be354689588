/* Writing and reading the elements of string tensors. */
#include "value.h"

OrtStatus *string_set(string *s, const char *text, size_t length) {
  char *resized = length < PTRDIFF_MAX ? realloc(s->text, length + 1) : NULL;
  if (!resized) return no_memory();
  if (text) {
    memcpy(resized, text, length);
  } else if (length > s->length) {
    memset(resized + s->length, 0, length - s->length);
  }
  resized[length] = '\0';
  *s = (string){resized, length};
  return NULL;
}

static OrtStatus *check_text(const OrtValue *value) {
  if (value_is_text(value)) return NULL;
  TRY(tensor_check(value));
  return fail(ORT_FAIL, "the tensor holds %s, expected strings", type_name(value->type));
}

static OrtStatus *find_string(const OrtValue *value, size_t index, string **out) {
  TRY(check_text(value));
  if (index >= value->count) {
    return fail(ORT_INVALID_ARGUMENT, "the index is %zu, but the tensor has %zu strings", index,
                value->count);
  }
  *out = (string *)value->data + index;
  return NULL;
}

OrtStatus *ort_FillStringTensor(OrtValue *value, const char *const *texts, size_t count) {
  REQUIRE(value);
  TRY(check_text(value));
  if (count != value->count)
    return fail(ORT_INVALID_ARGUMENT, "there are %zu strings for %zu places", count, value->count);
  REQUIRE_EACH(texts, count);
  for (size_t i = 0; i < count; i++)
    TRY(string_set((string *)value->data + i, texts[i], strlen(texts[i])));
  return NULL;
}

OrtStatus *ort_FillStringTensorElement(OrtValue *value, const char *text, size_t index) {
  REQUIRE(value, text);
  string *s;
  TRY(find_string(value, index, &s));
  return string_set(s, text, strlen(text));
}

OrtStatus *ort_GetResizedStringTensorElementBuffer(OrtValue *value, size_t index, size_t length,
                                                   char **out) {
  REQUIRE(value, out);
  string *s;
  TRY(find_string(value, index, &s));
  TRY(string_set(s, NULL, length));
  *out = s->text;
  return NULL;
}

OrtStatus *ort_GetStringTensorElementLength(const OrtValue *value, size_t index, size_t *out) {
  REQUIRE(value, out);
  string *s;
  TRY(find_string(value, index, &s));
  *out = s->length;
  return NULL;
}

static OrtStatus *check_room(const void *buffer, size_t capacity, size_t needed) {
  if (!buffer) capacity = 0;
  if (capacity >= needed) return NULL;
  return fail(ORT_FAIL, "the buffer has %zu bytes, but the text needs %zu", capacity, needed);
}

OrtStatus *ort_GetStringTensorElement(const OrtValue *value, size_t capacity, size_t index,
                                      void *buffer) {
  REQUIRE(value);
  string *s;
  TRY(find_string(value, index, &s));
  TRY(check_room(buffer, capacity, s->length));
  if (s->length) memcpy(buffer, s->text, s->length);
  return NULL;
}

OrtStatus *ort_GetStringTensorDataLength(const OrtValue *value, size_t *out) {
  REQUIRE(value, out);
  TRY(check_text(value));
  *out = 0;
  for (size_t i = 0; i < value->count; i++) *out += ((const string *)value->data)[i].length;
  return NULL;
}

OrtStatus *ort_GetStringTensorContent(const OrtValue *value, void *buffer, size_t capacity,
                                      size_t *offsets, size_t offset_count) {
  REQUIRE(value);
  if (offset_count) REQUIRE(offsets);
  size_t needed, end = 0;
  TRY(ort_GetStringTensorDataLength(value, &needed));
  if (offset_count != value->count)
    return fail(ORT_FAIL, "there are %zu offsets for %zu strings", offset_count, value->count);
  TRY(check_room(buffer, capacity, needed));
  for (size_t i = 0; i < value->count; i++) {
    const string *s = (const string *)value->data + i;
    if (s->length) memcpy((char *)buffer + end, s->text, s->length);
    offsets[i] = end;
    end += s->length;
  }
  return NULL;
}
