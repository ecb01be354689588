/* The subcommands. Each is one file, and one row of the table in main.c. */
#ifndef WEFT_CLI_COMMAND_H
#define WEFT_CLI_COMMAND_H

#include "settings.h"

enum { ANY_NUMBER = -1 };

typedef struct {
  const char *name;
  const char *operands; /* as the usage line shows them */
  int operand_count;    /* or ANY_NUMBER, for one or more */
  const char *summary;
  flag_set flags;
  const char *examples;
  bool (*run)(const settings *s); /* false after a call to `fail` */
} command;

extern const command bench_command, check_command, convert_command, devices_command,
    inspect_command, kernels_command, run_command, validate_command;

#endif
