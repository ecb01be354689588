/* The command line: every flag of every subcommand, and what they set. */
#ifndef WEFT_CLI_SETTINGS_H
#define WEFT_CLI_SETTINGS_H

#include "weftnn/save.h"

/* In the order that help lists them. */
typedef enum {
  FLAG_INPUT,
  FLAG_INPUTS,
  FLAG_OUTPUT,
  FLAG_NORMALIZE,
  FLAG_CROP,
  FLAG_BGR,
  FLAG_TOP,
  FLAG_LABELS,
  FLAG_SHAPES,
  FLAG_PROFILE,
  FLAG_PAGE,
  FLAG_JSON,
  FLAG_SECONDS,
  FLAG_RUNS,
  FLAG_RTOL,
  FLAG_ATOL,
  FLAG_QUANTIZE,
  FLAG_BLOCK_SIZE,
  FLAG_KEEP,
  FLAG_OPTIMIZE,
  FLAG_STRICT,
  FLAG_RAW_WEIGHTS,
  FLAG_EXTERNAL_DATA,
  FLAG_DIM,
  FLAG_DEVICE,
  FLAG_THREADS,
  FLAG_TF32,
  FLAG_PLAIN_SUMS,
  FLAG_REFERENCE,
  FLAG_MAP_WEIGHTS,
  FLAG_CACHE,
  FLAG_TIMEOUT,
  FLAG_MAX_MEMORY,
  FLAG_HELP,
  FLAG_COUNT
} flag_id;

typedef uint64_t flag_set;
#define FLAG(name) ((flag_set)1 << FLAG_##name)
#define LOADING_FLAGS (FLAG(DIM) | FLAG(TIMEOUT) | FLAG(MAX_MEMORY))
#define RUNNING_FLAGS                                                             \
  (LOADING_FLAGS | FLAG(DEVICE) | FLAG(THREADS) | FLAG(TF32) | FLAG(PLAIN_SUMS) | \
   FLAG(REFERENCE) | FLAG(MAP_WEIGHTS) | FLAG(CACHE))

typedef struct {
  const char **items;
  size_t count;
} string_list;

/* A picture's value v, from 0 to 1, becomes (v - mean) / deviation. */
enum { COLOUR_COUNT = 3 };
typedef struct {
  double mean[COLOUR_COUNT], deviation[COLOUR_COUNT];
} normalization;

/* A setting whose flag was not given is zero. */
typedef struct {
  flag_set given;
  string_list operands;
  weft_model_options model;
  weft_save_options save;
  string_list keep;
  string_list inputs; /* a file or values, after NAME= or alone */
  const char *input_folder, *output_folder;
  normalization normalize;
  bool crop, bgr;
  int top;
  const char *labels, *page;
  bool shapes, profile, json, help;
  double seconds;
  int runs;
  double rtol, atol;
  double timeout;
  size_t max_memory;
} settings;

/* Reads the arguments after argv[0]. Call settings_free even after a failure. */
bool settings_parse(int argc, char **argv, flag_set allowed, settings *out_settings);
void settings_free(settings *s);
void settings_print_flags(flag_set flags);

#endif
