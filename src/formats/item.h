/* Trees of JSON-like values, which the text formats are read into and written from.
 *
 * Items lie in an arena, which notes a failure to allocate one. Every function takes NULL for an
 * item that is absent, so a run of calls is checked once. Keys and strings are not copied. */
#ifndef WEFT_FORMATS_ITEM_H
#define WEFT_FORMATS_ITEM_H

#include "graph/option.h"

typedef enum {
  ITEM_NULL,
  ITEM_BOOL,
  ITEM_NUMBER,
  ITEM_STRING,
  ITEM_BYTES, /* an array of numbers from 0 to 255, packed */
  ITEM_ARRAY,
  ITEM_OBJECT,
} item_kind;

/* Deep enough for the graphs that an ONNX model can nest. */
enum { ITEM_MAX_DEPTH = 300 };

typedef struct item item;
struct item {
  item_kind kind;
  int count;          /* of an array's or object's members */
  item *first, *last; /* likewise */
  item *next;         /* in the array or object that holds it */
  const char *key;    /* in the object that holds it */
  const char *place;  /* in the text that it was parsed from; may be NULL */
  union {
    bool flag;
    number number;
    const char *string;
    struct {
      const uint8_t *data;
      size_t size;
    } bytes;
  };
};

#define EACH_ITEM(member, parent) \
  for (const item *member = item_first(parent); member; member = member->next)

item *item_new(arena *memory, item_kind kind);
item *item_bool(arena *memory, bool flag);
item *item_number(arena *memory, number x);
item *item_int(arena *memory, int64_t x);
item *item_string(arena *memory, const char *string);
item *item_bytes(arena *memory, const void *data, size_t size);
item *item_ints(arena *memory, int_list list);

/* Each adds `member` at the end and gives it. */
item *item_append(item *array, item *member);
item *item_set(item *object, const char *key, item *member);

/* The same, unless `member` has no members of its own. */
void item_set_unless_empty(item *object, const char *key, item *member);

static inline bool item_is(const item *it, item_kind kind) {
  return it && it->kind == kind;
}
static inline const item *item_first(const item *it) {
  return it ? it->first : NULL;
}

/* An object's last member with this key. One that is null counts as absent. */
const item *item_get(const item *object, const char *key);

/* The member, if it is a string; else NULL. */
const char *item_get_string(const item *object, const char *key);

/* Whether it is a number with no fraction that an int64 holds. */
bool item_to_int(const item *it, int64_t *out_x);

/* "a string", "nothing" and so on, for messages. */
const char *item_kind_text(const item *it);

/* ---- Text ---- */

typedef enum {
  SYNTAX_JSON, /* also safe as JavaScript, and inside a <script> element */
  SYNTAX_WEBNN,
} item_syntax;

void item_print_string(const char *string, item_syntax syntax, text *out);

/* Appends it, with one member a line in the outermost `open_levels` levels. */
void item_print(const item *it, item_syntax syntax, int open_levels, text *out);

/* Parses the JSON from `start` to `end`. An error gives the line and column within `file`. */
weft_status item_parse_json(const char *file, const char *start, const char *end, arena *memory,
                            item **out_item);

/* Past the byte-order mark, if the text begins with one. */
const char *skip_byte_order_mark(const char *start, const char *end);

/* Puts "line 3, column 7: " before the thread's error message. */
void error_prefix_place(const char *file, const char *place);

#endif
