/* Documents from text and back. */
#ifndef WEFT_FORMATS_WEBNN_SYNTAX_H
#define WEFT_FORMATS_WEBNN_SYNTAX_H

#include "formats/item.h"

#define GRAPH_JSON_FORMAT "webnn-graph-json"
#define TEXT_FORM_KEYWORD "webnn_graph"

/* What the grammar cannot say is under this key of a node's `metadata` option. */
#define METADATA_KEY "weftnn"

/* What this node's `metadata` option holds for weftnn, or NULL. */
static inline const item *statement_notes(const item *statement) {
  return item_get(item_get(item_get(statement, "options"), "metadata"), METADATA_KEY);
}

/* The spelling of WebNN's types, by data_type, in the text form and in SafeTensors. */
extern const char *const webnn_type_spellings[WEFT_UINT4 + 1];

/* The names of dim operations in metadata, by dim_kind. */
extern const char *const dim_operation_names[DIM_SCALE + 1];

/* Past white space and comments. */
const char *syntax_skip_space(const char *at, const char *end);

/* The same at the start of a file, which may have a byte order mark. */
const char *syntax_first_token(const uint8_t *data, size_t size);

/* The character at `at` if it looks like a space, or like nothing, but is no space to the grammar;
 * else 0. Text that is pasted from a page or a document has them. */
enum { NO_BREAK_SPACE = 0xA0 };
uint32_t syntax_odd_space(const char *at, const char *end);

/* Whether the whole string is a decimal integer that an int64 or a uint64 holds. */
bool syntax_parse_integer(const char *digits, number *out_number);

/* The document's strings are copies, and its places point into `file`. */
weft_status syntax_parse(const char *file, const char *end, arena *memory, item **out_document);

void syntax_print(const item *document, text *out);

#endif
