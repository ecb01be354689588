/* Building the graph of a document. A failure is kept in the graph, with its place in the text. */
#ifndef WEFT_FORMATS_WEBNN_READER_H
#define WEFT_FORMATS_WEBNN_READER_H

#include "formats/source.h"
#include "formats/webnn/weights.h"

/* What a graph shares with those nested in it. */
typedef struct {
  const model_source *source;
  arena *scratch;
  weight_source weights;
  bool skips_weights; /* only shapes are wanted */
  const item *notes;  /* what weftnn noted about the whole graph, or NULL */
  map constants;      /* by identifier */
  map input_names;    /* the true ones, which notes may give */
  map dims;           /* by name */
  text input_dims;    /* ", batch, sequence" */
  const item *place;  /* the declaration or statement being read */
} document_reader;

typedef struct {
  document_reader *document;
  graph *graph;
  map values; /* by identifier */
} reader;

/* One statement. */
typedef struct {
  reader *reader;
  graph *graph;
  const char *op;
  const item *options, *exact_options;
  value_list inputs; /* the positional ones */
} call;

/* Each is for a source that webnn_recognize has accepted. */
bool document_is_json(const model_source *source);
weft_status document_parse(const model_source *source, arena *memory, item **out_document);

weft_status reader_read(graph *g, const model_source *source, const item *document, arena *scratch,
                        bool skips_weights);

/* Fails at `where`, or if that has no place, at the current statement. Gives a placeholder. */
value *reader_fail(reader *r, const item *where, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether `it` has this kind. If not, fails with "<what> is a string, expected ...". */
bool reader_expect(reader *r, const item *it, item_kind kind, const char *what);

/* A copy that lives as long as the graph; "" after a failure. */
const char *reader_keep(reader *r, const char *string);

value *reader_lookup(reader *r, const item *name);
void reader_bind(reader *r, const char *id, value *v);
data_type read_type(reader *r, const item *name);
value *read_byte_list(reader *r, const item *bytes, data_type type, int_list shape);
void read_statements(reader *r, const item *statements);

/* ---- Dims ---- */

/* Whether a dim has this name. `out_size` may be NULL. */
bool reader_find_dim(const reader *r, const char *name, dim *out_size);
void reader_bind_dim(reader *r, const char *name, dim size);

/* A number, or a size that has a name already. */
dim read_dim(reader *r, const item *size, const char *what);

/* The list's items are in the scratch arena, and never NULL. */
int_list read_dims(reader *r, const item *sizes, const char *what);

/* An input's shape, in which a new name makes a symbol. */
int_list read_input_shape(reader *r, const item *sizes, bool nested);

void read_definitions(reader *r, const item *definitions);

/* ---- Calls ---- */

/* The option with this key, in any case and with any underscores, or NULL. */
const item *call_key(const call *c, const char *name);

/* Fails if the call has an option that nothing reads. `row` is NULL if the table has none. */
void check_keys(const call *c, const item *statement, const op_def *row);

/* The option of this name or one of its other spellings, or NULL. */
const item *call_option(const call *c, const char *name);

/* Axes, of which negative ones count back from `rank`. */
int_list read_axes(reader *r, const item *axes, int rank, const char *what);

/* Applies the operator to the call's operands and options. */
value_list call_apply(call *c, const op_def *row);

bool is_foreign_operator(const char *name);

/* The row whose options a foreign operator takes, or NULL. */
const op_def *foreign_row(const char *name);

/* The keys that other writers give this call beyond its row's, up to a NULL. */
const char *const *foreign_keys(const call *c, const op_def *row);

/* Reads the spellings that are not WebNN's. False if the call is to be applied as it is. */
bool read_foreign_call(call *c, value **out_result);

/* Turns the options pads and autoPad into padding. */
bool takes_auto_pad(op_id op);
void complete_padding(const call *c, op_id op, value_list inputs, void *options);

/* Fills in what other writers leave out, once the operands and options have been read. */
void complete_foreign_call(const call *c, op_id op, value_list inputs, void *options);

#endif
