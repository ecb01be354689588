/* Reading a file in either form. */
#include "formats/webnn/reader.h"
#include "formats/webnn/syntax.h"
#include "formats/webnn/webnn.h"

bool document_is_json(const model_source *source) {
  return *syntax_first_token(source->data, source->size) == '{';
}

weft_status document_parse(const model_source *source, arena *memory, item **out_document) {
  const char *file = (const char *)source->data, *end = file + source->size;
  if (!document_is_json(source)) return syntax_parse(file, end, memory, out_document);
  return item_parse_json(file, syntax_first_token(source->data, source->size), end, memory,
                         out_document);
}

weft_status webnn_read(graph *g, const model_source *source) {
  arena scratch = {0};
  item *document;
  weft_status status = document_parse(source, &scratch, &document);
  if (status == WEFT_OK) status = reader_read(g, source, document, &scratch, false);
  arena_free(&scratch);
  return status;
}
