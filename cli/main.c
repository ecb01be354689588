/* Choosing the subcommand, printing help, and the exit status. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/command.h"
#include "command.h"
#include "report.h"
#include "stopping.h"

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

static const command *const COMMANDS[] = {
    &run_command,   &bench_command,   &inspect_command, &validate_command,
    &check_command, &convert_command, &devices_command, &kernels_command,
};

static const command *find_command(const char *name) {
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
    if (strcmp(COMMANDS[i]->name, name) == 0) return COMMANDS[i];
  }
  return NULL;
}

static void print_overview(FILE *stream) {
  fputs("weftnn runs neural networks.\n\nUsage: weftnn COMMAND [ARGUMENTS]\n\nCommands:\n", stream);
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
    fprintf(stream, "  %-10s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
  }
  fputs(
      "\nExamples:\n"
      "  weftnn inspect model.onnx\n"
      "  weftnn run model.onnx -i input=x.npy -o results\n"
      "  weftnn run resnet.onnx -i cat.jpg --normalize imagenet --top 5 --labels labels.txt\n"
      "  weftnn bench model.onnx --dim batch=8 --threads 2 --profile\n"
      "\n`weftnn COMMAND --help` lists a command's options; `weftnn --version` prints the "
      "version.\n"
      "The exit status is 0 on success, 1 for bad input and 2 for bad usage.\n",
      stream);
}

static void print_usage(FILE *stream, const command *c) {
  fprintf(stream, "Usage: weftnn %s%s%s%s\n", c->name, c->operands[0] ? " " : "", c->operands,
          c->flags ? " [OPTIONS]" : "");
}

static void print_help(const command *c) {
  print_usage(stdout, c);
  printf("\n%s.\n\nOptions:\n", c->summary);
  settings_print_flags(c->flags);
  printf("\nExamples:\n%s", c->examples);
}

static bool check_operands(const command *c, const settings *s) {
  size_t least = c->operand_count == ANY_NUMBER ? 1 : c->operand_count;
  if (s->operands.count < least) return fail("expected %s", c->operands);
  if (s->operands.count > least && c->operand_count != ANY_NUMBER) {
    return fail(
        "unexpected argument '%s'%s", s->operands.items[least],
        s->inputs.count ? "; each input needs its own -i, and quotes if it has spaces" : "");
  }
  return true;
}

static int run(const command *c, int argc, char **argv, settings *s) {
  if (!settings_parse(argc, argv, c->flags, s) || (!s->help && !check_operands(c, s))) {
    print_failure();
    print_usage(stderr, c);
    fprintf(stderr, "Try `weftnn %s --help`.\n", c->name);
    return EXIT_BAD_USAGE;
  }
  if (s->help) {
    print_help(c);
    return EXIT_SUCCESS;
  }
  weft_memory_set_limit(s->max_memory);
  stop_on_interrupt();
  if (c->run(s)) return EXIT_SUCCESS;
  print_failure();
  return EXIT_BAD_INPUT;
}

static int dispatch(int argc, char **argv) {
  if (argc < 2) {
    print_overview(stderr);
    return EXIT_BAD_USAGE;
  }
  const char *name = argv[1];
  if (strcmp(name, "--version") == 0) {
    printf("weftnn %s\n", weft_version());
    return EXIT_SUCCESS;
  }
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    const command *topic = argc > 2 ? find_command(argv[2]) : NULL;
    topic ? print_help(topic) : print_overview(stdout);
    return EXIT_SUCCESS;
  }
  const command *c = find_command(name);
  if (!c) {
    fail("unknown command '%s'; `weftnn --help` lists the commands", name);
    print_failure();
    return EXIT_BAD_USAGE;
  }
  settings s;
  int status = run(c, argc - 1, argv + 1, &s);
  settings_free(&s);
  return status;
}

int main(int argc, char **argv) {
  os_command_start(&argc, &argv);
  int status = dispatch(argc, argv);
  if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
    fail("cannot write to standard output: %s", strerror(errno));
    print_failure();
    return EXIT_BAD_INPUT;
  }
  return status;
}
