/* The words of the two forms, and telling the forms by their first bytes. A build that cannot read
 * them keeps this file, so that it can name them. */
#include "formats/webnn/syntax.h"

#include <string.h>

#include "formats/webnn/webnn.h"

const char *const webnn_type_spellings[] = {"f32", "f16", "i32", "u32", "i64",
                                            "u64", "i8",  "u8",  "i4",  "u4"};

const char *const dim_operation_names[] = {
    [DIM_SYMBOL] = "symbol", [DIM_POLYNOMIAL] = "terms",    [DIM_SUM] = "add",
    [DIM_PRODUCT] = "mul",   [DIM_FLOOR_DIV] = "floorDiv",  [DIM_MIN] = "min",
    [DIM_MAX] = "max",       [DIM_BROADCAST] = "broadcast", [DIM_LESS] = "less",
    [DIM_EQUAL] = "equal",   [DIM_SELECT] = "select",       [DIM_SCALE] = "scale"};

const char *syntax_skip_space(const char *at, const char *end) {
  for (bool in_comment = false; at < end; at++) {
    in_comment = *at == '#' || (in_comment && *at != '\n' && *at != '\r');
    if (!in_comment && *at != ' ' && *at != '\t' && *at != '\r' && *at != '\n') break;
  }
  return at;
}

uint32_t syntax_odd_space(const char *at, const char *end) {
  const uint8_t *b = (const uint8_t *)at;
  if (end - at >= 2 && b[0] == 0xC2 && b[1] == NO_BREAK_SPACE) return NO_BREAK_SPACE;
  if (end - at < 3 || b[0] >> 4 != 0xE || b[1] >> 6 != 2 || b[2] >> 6 != 2) return 0;
  const uint32_t c = (b[0] & 0xFU) << 12 | (b[1] & 0x3FU) << 6 | (b[2] & 0x3FU);
  const bool is_space = (c >= 0x2000 && c <= 0x200B) || c == 0x2028 || c == 0x2029 || c == 0x202F ||
                        c == 0x205F || c == 0x2060 || c == 0x3000 || c == 0xFEFF;
  return is_space ? c : 0;
}

const char *syntax_first_token(const uint8_t *data, size_t size) {
  const char *start = (const char *)data;
  return syntax_skip_space(skip_byte_order_mark(start, start + size), start + size);
}

bool webnn_recognize(const uint8_t *data, size_t size) {
  const char *at = syntax_first_token(data, size), *end = (const char *)data + size;
  /* The parser says where these are. */
  for (uint32_t c; (c = syntax_odd_space(at, end));)
    at = syntax_skip_space(at + (c == NO_BREAK_SPACE ? 2 : 3), end);
  size_t left = (size_t)(end - at), length = strlen(TEXT_FORM_KEYWORD);
  if (left > 0 && *at == '{') return memmem(at, left, GRAPH_JSON_FORMAT, strlen(GRAPH_JSON_FORMAT));
  return left >= length && !memcmp(at, TEXT_FORM_KEYWORD, length);
}
