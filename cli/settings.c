#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "report.h"

/* ---- Values. Each parser stores `text` in `field`, or fails with what it expected. ---- */

typedef bool value_parser(const char *text, void *field);

static bool parse_switch(const char *text, void *field) {
  (void)text;
  *(bool *)field = true;
  return true;
}

static bool parse_switch_off(const char *text, void *field) {
  (void)text;
  *(bool *)field = false;
  return true;
}

static bool parse_text(const char *text, void *field) {
  *(const char **)field = text;
  return text[0] || fail("a name");
}

static bool parse_page(const char *text, void *field) {
  *(const char **)field = text;
  const char *extension = strrchr(text, '.');
  return (extension && strcasecmp(extension, ".html") == 0) || fail("a name that ends in .html");
}

static bool parse_list_item(const char *text, void *field) {
  string_list *list = field;
  return parse_text(text, (void *)&list->items[list->count++]);
}

static bool read_integer(const char *text, int64_t *out_value) {
  char *end;
  errno = 0;
  *out_value = strtoll(text, &end, 10);
  return end != text && !*end && errno == 0;
}

static bool parse_count(const char *text, void *field) {
  enum { LARGEST = 1000000 };
  int64_t count;
  if (!read_integer(text, &count) || count < 1 || count > LARGEST) {
    return fail("a whole number from 1 to %d", LARGEST);
  }
  *(int *)field = (int)count;
  return true;
}

static bool parse_amount(const char *text, void *field) {
  char *end;
  double amount = strtod(text, &end);
  *(double *)field = amount;
  return (end != text && !*end && amount >= 0 && amount <= 1e9) || fail("a number from 0 to 1e9");
}

static bool parse_bytes(const char *text, void *field) {
  static const char UNITS[] = "KMGT";
  char *end;
  double bytes = strtod(text, &end);
  const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
  if (unit) {
    bytes = ldexp(bytes, 10 * (int)(unit - UNITS + 1));
    end++;
  }
  bool ended = !*end || strcasecmp(end, "B") == 0 || (unit && strcasecmp(end, "iB") == 0);
  if (!ended || !(bytes >= 1 && bytes < (double)SIZE_MAX))
    return fail("a size such as 1500M or 2G");
  *(size_t *)field = (size_t)bytes;
  return true;
}

static bool parse_dim(const char *text, void *field) {
  weft_model_options *options = field;
  const char *equals = strrchr(text, '=');
  int64_t size;
  if (!equals || equals == text || !read_integer(equals + 1, &size) || size < 0) {
    return fail("a name and a size, such as batch=1");
  }
  weft_dim_override *dims = (weft_dim_override *)options->dims;
  char *name = format_new("%.*s", (int)(equals - text), text);
  size_t at = 0;
  while (at < options->dim_count && strcmp(dims[at].name, name) != 0) at++;
  if (at == options->dim_count) options->dim_count++;
  free((void *)dims[at].name);
  dims[at] = (weft_dim_override){name, size};
  return true;
}

/* Reads one number or one for each colour, which `terminator` must follow. Gives what follows that,
 * or NULL. */
static const char *read_colours(const char *text, char terminator, double out[COLOUR_COUNT]) {
  for (int i = 0; i < COLOUR_COUNT; i++) {
    char *end;
    out[i] = strtod(text, &end);
    if (end == text || !isfinite(out[i])) return NULL;
    if (i == 0) out[1] = out[2] = out[0];
    if (*end == terminator && i != 1) return end + 1;
    if (*end != ',') return NULL;
    text = end + 1;
  }
  return NULL;
}

static bool parse_normalization(const char *text, void *field) {
  static const char *const PRESETS[][2] = {
      {"unit", "0:1"},
      {"signed", "0.5:0.5"},
      {"imagenet", "0.485,0.456,0.406:0.229,0.224,0.225"},
      {"none", "0:0.00392156862745098"},
  };
  for (size_t i = 0; i < COUNT_OF(PRESETS); i++) {
    if (strcasecmp(text, PRESETS[i][0]) == 0) text = PRESETS[i][1];
  }
  normalization *n = field;
  const char *rest = read_colours(text, ':', n->mean);
  bool valid = rest && read_colours(rest, '\0', n->deviation);
  for (int i = 0; valid && i < COLOUR_COUNT; i++) valid = n->deviation[i] > 0;
  return valid || fail("unit, signed, imagenet, none, or MEAN:STD with 1 or 3 numbers each");
}

static bool parse_quantization(const char *text, void *field) {
  static const char *const NAMES[] = {[WEFT_QUANTIZE_INT8] = "int8",
                                      [WEFT_QUANTIZE_INT4] = "int4",
                                      [WEFT_QUANTIZE_FLOAT16] = "float16"};
  for (size_t i = WEFT_QUANTIZE_INT8; i < COUNT_OF(NAMES); i++) {
    *(weft_quantization *)field = (weft_quantization)i;
    if (strcmp(text, NAMES[i]) == 0) return true;
  }
  return fail("int8, int4 or float16");
}

/* ---- Flags ---- */

typedef struct {
  const char *name;
  char letter;
  const char *value; /* its placeholder in help; NULL for a switch */
  value_parser *parse;
  size_t field;
  const char *help;
} flag;

#define AT(field) offsetof(settings, field)

static const flag FLAGS[FLAG_COUNT] = {
    [FLAG_INPUT] = {"input", 'i', "NAME=FILE", parse_list_item, AT(inputs),
                    ".npy, .pb, PNG, JPEG or values (ids=101,7592); a sole input needs no NAME="},
    [FLAG_INPUTS] = {"inputs", 0, "DIR", parse_text, AT(input_folder),
                     "read input_<k>.pb or input_<k>.npy, in graph order"},
    [FLAG_OUTPUT] = {"output", 'o', "DIR", parse_text, AT(output_folder),
                     "write output_<k>.npy, in graph order"},
    [FLAG_NORMALIZE] = {"normalize", 0, "HOW", parse_normalization, AT(normalize),
                        "scale pictures: unit (0 to 1, default), signed, imagenet, none, MEAN:STD"},
    [FLAG_CROP] = {"crop", 0, NULL, parse_switch, AT(crop),
                   "crop pictures to the input's proportions instead of stretching them"},
    [FLAG_BGR] = {"bgr", 0, NULL, parse_switch, AT(bgr),
                  "order pictures' colours blue, green, red"},
    [FLAG_TOP] = {"top", 0, "K", parse_count, AT(top), "print the K classes with the best scores"},
    [FLAG_LABELS] = {"labels", 0, "FILE", parse_text, AT(labels),
                     "the classes' names, one on each line, as a JSON list, or in a config.json"},
    [FLAG_SHAPES] = {"shapes", 0, NULL, parse_switch, AT(shapes),
                     "print every value's inferred shape"},
    [FLAG_PROFILE] = {"profile", 0, NULL, parse_switch, AT(profile),
                      "show each step's time, GFLOP/s and device"},
    [FLAG_PAGE] = {"page", 0, "FILE.html", parse_page, AT(page),
                   "profile, and draw the graph with each node's share of the time"},
    [FLAG_JSON] = {"json", 0, NULL, parse_switch, AT(json), "print one JSON object"},
    [FLAG_SECONDS] = {"seconds", 0, "S", parse_amount, AT(seconds),
                      "time runs for about this long (default: 2)"},
    [FLAG_RUNS] = {"runs", 0, "N", parse_count, AT(runs), "time exactly N runs"},
    [FLAG_RTOL] = {"rtol", 0, "X", parse_amount, AT(rtol),
                   "the error allowed, relative to each expected element (default: 1e-3)"},
    [FLAG_ATOL] = {"atol", 0, "X", parse_amount, AT(atol),
                   "the error allowed on top (default: 1e-4 of the largest expected magnitude)"},
    [FLAG_QUANTIZE] = {"quantize", 0, "TYPE", parse_quantization, AT(save.quantize),
                       "store the weights as int8, int4 or float16"},
    [FLAG_BLOCK_SIZE] = {"block-size", 0, "N", parse_count, AT(save.block_size),
                         "weights for each scale: 16, 32, 64, 128 or 256"},
    [FLAG_KEEP] = {"keep", 0, "TEXT", parse_list_item, AT(keep),
                   "leave in float the weights and nodes whose names contain this"},
    [FLAG_OPTIMIZE] = {"optimize", 0, NULL, parse_switch, AT(save.optimize),
                       "fold constants and recognise composites first"},
    [FLAG_STRICT] = {"strict", 0, NULL, parse_switch, AT(save.strict),
                     "write only WebNN's operators, or refuse"},
    [FLAG_RAW_WEIGHTS] = {"raw-weights", 0, NULL, parse_switch, AT(save.raw_weights),
                          "write a raw blob and a manifest, not SafeTensors"},
    [FLAG_EXTERNAL_DATA] = {"external-data", 0, NULL, parse_switch, AT(save.external_data),
                            "keep ONNX weights in OUT.data, even below 2 GB"},
    [FLAG_DIM] = {"dim", 0, "NAME=N", parse_dim, AT(model), "fix a named dynamic dimension"},
    [FLAG_DEVICE] = {"device", 0, "D", parse_text, AT(model.device),
                     "such as cpu (default) or cuda:1; see `weftnn devices`"},
    [FLAG_THREADS] = {"threads", 0, "N", parse_count, AT(model.threads),
                      "default: the physical cores that this process may use"},
    [FLAG_TF32] = {"tf32", 0, NULL, parse_switch, AT(model.allow_tf32),
                   "let a GPU round the operands of products to 10 mantissa bits"},
    [FLAG_PLAIN_SUMS] = {"plain-sums", 0, NULL, parse_switch, AT(model.plain_sums),
                         "compute products term by term, with no Winograd or the like"},
    [FLAG_REFERENCE] = {"reference", 0, NULL, parse_switch, AT(model.reference),
                        "use the slow reference evaluator, with no rewrites"},
    [FLAG_MAP_WEIGHTS] = {"map-weights", 0, NULL, parse_switch_off, AT(model.copy_weights),
                          "load faster; the model's files must not change meanwhile"},
    [FLAG_CACHE] = {"cache", 0, "DIR", parse_text, AT(model.cache),
                    "keep the compiled model there, and map it on later loads"},
    [FLAG_TIMEOUT] = {"timeout", 0, "SECONDS", parse_amount, AT(timeout),
                      "give up on a model that takes longer"},
    [FLAG_MAX_MEMORY] = {"max-memory", 0, "SIZE", parse_bytes, AT(max_memory),
                         "give up on a model that needs more, such as 1500M"},
    [FLAG_HELP] = {"help", 'h', NULL, parse_switch, AT(help), "print this help"},
};

/* getopt_long's result for an operand, and for a flag that has no letter. */
enum { OPERAND = 1, FIRST_LONG_CODE = 256 };

static int flag_code(int id) {
  return FLAGS[id].letter ? FLAGS[id].letter : FIRST_LONG_CODE + id;
}

static bool has_flag(flag_set flags, int id) {
  return id == FLAG_HELP || (flags >> id & 1);
}

typedef struct {
  char letters[2 * FLAG_COUNT + 3];
  struct option names[FLAG_COUNT + 1];
} getopt_tables;

static getopt_tables make_tables(flag_set allowed) {
  getopt_tables tables = {"-:"};
  size_t letters = strlen(tables.letters), names = 0;
  for (int id = 0; id < FLAG_COUNT; id++) {
    const flag *f = &FLAGS[id];
    if (!has_flag(allowed, id)) continue;
    tables.names[names++] =
        (struct option){f->name, f->value ? required_argument : no_argument, NULL, flag_code(id)};
    if (f->letter) tables.letters[letters++] = f->letter;
    if (f->letter && f->value) tables.letters[letters++] = ':';
  }
  return tables;
}

static bool apply_flag(int code, const char *argument, settings *s) {
  if (code == ':') return fail("%s needs a value", argument);
  for (int id = 0; id < FLAG_COUNT; id++) {
    const flag *f = &FLAGS[id];
    if (flag_code(id) != code) continue;
    s->given |= (flag_set)1 << id;
    return f->parse(optarg, (char *)s + f->field) ||
           fail("--%s is '%s', expected %s", f->name, optarg, failure());
  }
  return fail("unknown option '%s'", argument);
}

bool settings_parse(int argc, char **argv, flag_set allowed, settings *out_settings) {
  settings *s = out_settings;
  *s = (settings){.model = WEFT_MODEL_OPTIONS_INIT};
  /* No list can have more items than there are arguments. */
  s->operands.items = allocate(argc, sizeof(const char *));
  s->inputs.items = allocate(argc, sizeof(const char *));
  s->keep.items = allocate(argc, sizeof(const char *));
  s->model.dims = allocate(argc, sizeof(weft_dim_override));

  getopt_tables tables = make_tables(allowed);
  for (;;) {
    const char *argument = argv[optind];
    int code = getopt_long(argc, argv, tables.letters, tables.names, NULL);
    if (code == -1) break;
    if (code == OPERAND) {
      s->operands.items[s->operands.count++] = optarg;
    } else if (!apply_flag(code, argument, s)) {
      return false;
    }
  }
  while (optind < argc) s->operands.items[s->operands.count++] = argv[optind++];
  return true;
}

void settings_free(settings *s) {
  for (size_t i = 0; i < s->model.dim_count; i++) free((void *)s->model.dims[i].name);
  free((void *)s->model.dims);
  free((void *)s->inputs.items);
  free((void *)s->keep.items);
  free((void *)s->operands.items);
}

void settings_print_flags(flag_set flags) {
  for (int id = 0; id < FLAG_COUNT; id++) {
    const flag *f = &FLAGS[id];
    if (!has_flag(flags, id)) continue;
    char *spelling = format_new("--%s %s", f->name, f->value ? f->value : "");
    f->letter ? printf("  -%c, ", f->letter) : printf("      ");
    printf("%-18s %s\n", spelling, f->help);
    free(spelling);
  }
}
