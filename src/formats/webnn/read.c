/* Recognising the two forms, and reading a file in either. */
#include <string.h>

#include "formats/webnn/reader.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/webnn.h"

static const char *first_token(const uint8_t *data, size_t size) {
  const char *start = (const char *)data;
  return syntax_skip_space(skip_byte_order_mark(start, start + size), start + size);
}

bool webnn_recognize(const uint8_t *data, size_t size) {
  const char *at = first_token(data, size);
  size_t left = size - (size_t)(at - (const char *)data), length = strlen(TEXT_FORM_KEYWORD);
  if (left > 0 && *at == '{') return memmem(at, left, GRAPH_JSON_FORMAT, strlen(GRAPH_JSON_FORMAT));
  return left >= length && !memcmp(at, TEXT_FORM_KEYWORD, length);
}

bool document_is_json(const model_source *source) {
  return *first_token(source->data, source->size) == '{';
}

weft_status document_parse(const model_source *source, arena *memory, item **out_document) {
  const char *file = (const char *)source->data, *end = file + source->size;
  if (!document_is_json(source)) return syntax_parse(file, end, memory, out_document);
  return item_parse_json(file, first_token(source->data, source->size), end, memory, out_document);
}

weft_status webnn_read(graph *g, const model_source *source) {
  arena scratch = {0};
  item *document;
  weft_status status = document_parse(source, &scratch, &document);
  if (status == WEFT_OK) status = reader_read(g, source, document, &scratch, false);
  arena_free(&scratch);
  return status;
}
