#include "harness.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "backends/cpu/device.h"
#include "base/memory.h"

enum { MEMORY_CAP = 4 << 20, MOST_PATHS = 8 };
enum { TICK_MICROSECONDS = 50000, MOST_TICKS = 200 };

rng fuzz_random;
static weft_execution *volatile running;
static volatile sig_atomic_t ticks;
static char folder[PATH_MAX / 2], paths[MOST_PATHS][PATH_MAX];
static int path_count;

bool fuzz_one_in(int count) {
  return random_int(&fuzz_random, 1, count) == 1;
}

void fuzz_require(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "fuzz: expected %s; the last error was: %s\n", what, weft_error_message());
  abort();
}

bool fuzz_ok(weft_status status) {
  fuzz_require(status == WEFT_OK || *weft_error_message(), "a failure to have a message");
  return status == WEFT_OK;
}

weft_status fuzz_run(weft_execution *execution) {
  running = execution;
  weft_status status = weft_execution_run(execution);
  running = NULL;
  return status;
}

/* The ticks count CPU time, so a busy machine finds no more than a quiet one. A small model may
 * rightly ask for hours of arithmetic, so a run is cancelled at the first tick that it meets. */
static void tick(int signal_number) {
  (void)signal_number;
  fuzz_require(++ticks < MOST_TICKS, "an input to take under 10 s");
  if (running) weft_execution_cancel(running);
}

static void set_ticks(long microseconds) {
  ticks = 0;
  setitimer(ITIMER_PROF, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

const char *fuzz_path(const char *name) {
  fuzz_require(path_count < MOST_PATHS, "fewer paths");
  snprintf(paths[path_count], PATH_MAX, "%s/%s", folder, name);
  return paths[path_count++];
}

const char *fuzz_write(const char *name, byte_span content) {
  const char *path = fuzz_path(name);
  FILE *file = fopen(path, "ab");
  fuzz_require(file && fwrite(content.data, 1, content.size, file) == content.size && !fclose(file),
               "to write a scratch file");
  return path;
}

byte_span fuzz_take_part(byte_span *input) {
  byte_span part = {input->data, strnlen((const char *)input->data, input->size)};
  size_t taken = part.size + (part.size < input->size);
  *input = (byte_span){input->data + taken, input->size - taken};
  return part;
}

static void empty_folder(void) {
  DIR *files = opendir(folder);
  for (struct dirent *file; files && (file = readdir(files));) {
    unlinkat(dirfd(files), file->d_name, 0);
  }
  if (files) closedir(files);
  path_count = 0;
}

static void remove_folder(void) {
  rmdir(folder);
}

static void start(void) {
  const char *parent = getenv("TMPDIR");
  snprintf(folder, sizeof folder, "%s/weftnn-fuzz-XXXXXX", parent ? parent : "/tmp");
  fuzz_require(mkdtemp(folder), "to make a scratch folder");
  atexit(remove_folder);
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
  weft_memory_set_limit(MEMORY_CAP);
}

static void choose_instruction_set(void) {
  int count = 0;
  while (cpu_device_at(count)) count++;
  const device *chosen = cpu_device_at((int)random_int(&fuzz_random, 0, count - 1));
  setenv("WEFT_ISA", ((const cpu_device *)chosen)->kernels->isa, true);
}

static void call_target(byte_span input, uint64_t seed) {
  fuzz_random = (rng){seed};
  choose_instruction_set();
  set_ticks(TICK_MICROSECONDS);
  fuzz_target(input);
  set_ticks(0);
  if (path_count > 0) empty_folder();
  fuzz_require(weft_memory_in_use() == 0, "all memory to be freed");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!*folder) start();
  uint64_t seed = 0, first = memory_allocation_count();
  for (size_t i = 0; i < size; i++) seed = seed * 31 + data[i];
  call_target((byte_span){data, size}, seed);

  uint64_t count = memory_allocation_count() - first;
  if (count > 0 && fuzz_one_in(8)) {
    memory_fail_at(first + count + 1 + random_bits(&fuzz_random) % count);
    call_target((byte_span){data, size}, seed);
    memory_fail_at(0);
  }
  return 0;
}
