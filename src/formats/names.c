#include "formats/names.h"

#include <string.h>

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static bool is_allowed(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static bool begins_badly(const char *name) {
  return !*name || is_digit(*name) || !strncmp(name, "true", 4) || !strncmp(name, "false", 5) ||
         !strncmp(name, "null", 4);
}

bool identifier_is_valid(const char *name) {
  const char *end = name;
  while (is_allowed(*end)) end++;
  return !*end && !begins_badly(name);
}

const char *identifier_sanitize(arena *memory, const char *name) {
  if (identifier_is_valid(name)) return name;
  char *result = ARENA_NEW(memory, char, strlen(name) + 2), *end = result;
  if (!result) return NULL;
  if (begins_badly(name)) *end++ = '_';
  for (const char *c = name; *c; c++) {
    bool continues_character = (*c & 0xC0) == 0x80 && c > name && (c[-1] & 0x80);
    if (!continues_character) *end++ = is_allowed(*c) ? *c : '_';
  }
  return result;
}

const char *name_pool_take(name_pool *pool, const char *wanted) {
  int *last_suffix = map_get(&pool->taken, wanted, strlen(wanted));
  const char *name;
  do {
    name = last_suffix ? arena_format(pool->memory, "%s_%d", wanted, ++*last_suffix)
                       : arena_string(pool->memory, wanted, strlen(wanted));
  } while (name && map_get(&pool->taken, name, strlen(name)));
  int *own_suffix = ARENA_NEW(pool->memory, int, 1);
  if (name && own_suffix && map_put(&pool->taken, name, strlen(name), own_suffix)) return name;
  pool->memory->exhausted = true;
  return "";
}

const char *name_pool_take_identifier(name_pool *pool, const char *wanted) {
  const char *valid = identifier_sanitize(pool->memory, wanted);
  return valid ? name_pool_take(pool, valid) : "";
}

void name_pool_free(name_pool *pool) {
  map_free(&pool->taken);
}
