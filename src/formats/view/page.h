/* The model as the viewer's page holds it: JSON, which model.js describes. */
#ifndef WEFT_FORMATS_VIEW_PAGE_H
#define WEFT_FORMATS_VIEW_PAGE_H

#include "formats/target.h"

typedef struct {
  graph *graph; /* keeps the first failure */
  arena *memory;
  item *model, *values, *graphs;
} page;

page page_begin(const model_target *target);
weft_status page_write(const page *p, model_target *target);

/* Each adds a member to `object`. The last takes the text, and frees it. */
void page_set_string(const page *p, item *object, const char *key, const char *string);
item *page_set_list(const page *p, item *object, const char *key);
void page_set_text(const page *p, item *object, const char *key, text *t);

/* Adds an empty object to an array. */
item *page_append(const page *p, item *array);

/* Each gives the new value's index. A constant comes with its elements and their statistics. */
int page_add_named(const page *p, const char *name, const char *type, const char *shape);
int page_add_value(const page *p, const char *name, const value *v);

/* Adds to `uses` that the value of this index plays the part `role`. */
void page_add_use(const page *p, item *uses, const char *role, int index);

void page_print_number(number x, text *out);

/* Gives `entry` the range, mean and histogram of a constant's finite elements. */
void page_set_statistics(const page *p, item *entry, const value *constant);

#endif
