/* An operator's options are a C struct of its own, which its table row describes field by field.
 * Anything that handles options in general walks that description. */
#ifndef WEFT_GRAPH_OPTION_H
#define WEFT_GRAPH_OPTION_H

#include "base/arena.h"
#include "base/text.h"
#include "graph/data_type.h"
#include "graph/dim.h"

/* A list whose `items` is NULL is absent, which differs from being empty. */
typedef struct {
  int count;
  const dim *items;
} int_list;

typedef struct {
  int count;
  const double *items;
} real_list;

#define INTS(...) \
  ((int_list){(int)(sizeof((dim[]){__VA_ARGS__}) / sizeof(dim)), (const dim[]){__VA_ARGS__}})
#define NO_INTS ((int_list){0, (const dim[]){0}})

/* As with dims, true is a proof, and false is none where there are expressions. */
bool ints_equal(int_list a, int_list b);
bool ints_contain(int_list list, dim item);

typedef enum {
  OPTION_BOOL,    /* bool */
  OPTION_INT,     /* dim */
  OPTION_REAL,    /* double */
  OPTION_NUMBER,  /* number */
  OPTION_ENUM,    /* an enum, or int: an index into `choices` */
  OPTION_TYPE,    /* data_type */
  OPTION_INTS,    /* int_list */
  OPTION_REALS,   /* real_list */
  OPTION_ENUMS,   /* int_list of indices into `choices` */
  OPTION_GRAPH,   /* graph *, nested in the node's graph */
  OPTION_POINTER, /* const void *, which outlives the graph and has no text form */
} option_kind;

enum {
  OPTION_POSITIONAL = 1, /* a required parameter of the WebNN method, after the operands */
  OPTION_EXTENSION = 2,  /* not in WebNN; its default keeps WebNN's meaning */
  OPTION_SIGNED = 4,     /* an IDL `long`, where the other integers are `unsigned long` */
  OPTION_SYMBOLIC = 8,   /* may hold expressions; the graph refuses them in other options */
};

typedef struct {
  const char *name; /* WebNN's spelling; NULL ends a row's list */
  option_kind kind;
  size_t offset;
  unsigned flags;
  double initial;             /* the default of a scalar kind; lists and numbers start absent */
  const char *const *choices; /* ends with NULL */
  int webnn_choices;          /* if not 0, only that many of the choices are WebNN's */
} option_def;

/* The field that `def` describes. */
#define OPTION_FIELD(type, options, def) ((type *)((char *)(options) + (def)->offset))

/* The integers of an option of any kind: none, one or a list. */
int_list option_dims(const option_def *def, const void *options);

bool dims_are_static(int_list dims);

/* Sets the defaults in zeroed `options`. `defs` may be NULL in all of these. */
void options_set_defaults(const option_def *defs, void *options);

/* Replaces each list in `options` with a copy in `memory`. False if memory ran out. */
bool options_copy_lists(const option_def *defs, void *options, arena *memory);

bool options_are_static(const option_def *defs, const void *options);

/* Writes `options` with each expression's value into `out_options`, a copy that has its own lists.
 * False if one is unbound. */
bool options_evaluate(const option_def *defs, const void *options, const int64_t *binding,
                      void *out_options);

/* Appends bytes that are the same just when the options are. */
void options_fingerprint(const option_def *defs, const void *options, text *out);

#endif
