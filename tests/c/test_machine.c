/* What base finds out about the machine, and about others that a folder describes. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/os/linux.h"
#include "base/processor.h"
#include "base/system.h"
#include "support/testing.h"

static char root[64];

static int make_root(void **state) {
  (void)state;
  (void)snprintf(root, sizeof root, "/tmp/weftnn-machine-XXXXXX");
  return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

static int remove_root(void **state) {
  (void)state;
  return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *line) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = strchr(path + strlen(root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, S_IRWXU);
    *slash = '/';
  }
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  (void)fprintf(file, "%s\n", line);
  assert_int_equal(fclose(file), 0);
}

static void put_siblings(int cpu, const char *list) {
  char name[100];
  (void)snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list",
                 cpu);
  put(name, list);
}

/* Of the CPUs whose bits are set. */
static int cores_of(uint64_t cpus) {
  return linux_core_count(root, &(cpu_set){{cpus}});
}

static void siblings_count_as_one_core(void **state) {
  (void)state;
  const char *lists[] = {"0,2", "1,3", "0,2", "1,3", "4-5", "4-5", "6", "7"};
  for (int cpu = 0; cpu < 8; cpu++) put_siblings(cpu, lists[cpu]);
  assert_int_equal(cores_of(0xff), 5);
  assert_int_equal(cores_of(0x05), 1);
  assert_int_equal(cores_of(0x03), 2);
  assert_int_equal(cores_of(0x30), 1);
  assert_int_equal(cores_of(0x2c), 3); /* each core's second CPU alone */
}

static void cpus_with_high_numbers_count(void **state) {
  (void)state;
  cpu_set cpus = {0};
  for (int cpu = 2000; cpu < 2004; cpu++) {
    put_siblings(cpu, cpu < 2002 ? "2000-2001" : "2002-2003");
    cpu_set_add(&cpus, cpu);
  }
  assert_int_equal(linux_core_count(root, &cpus), 2);
}

static void without_a_topology_each_cpu_is_a_core(void **state) {
  (void)state;
  assert_int_equal(cores_of(0xf3), 6);
}

static void the_least_quota_of_a_group_and_its_parents_holds(void **state) {
  (void)state;
  put("proc/self/cgroup", "0::/pod/box");
  put("sys/fs/cgroup/pod/box/cpu.max", "max 100000");
  assert_int_equal(linux_cpu_quota(root), MAX_CPUS);
  put("sys/fs/cgroup/pod/cpu.max", "250000 100000");
  assert_int_equal(linux_cpu_quota(root), 3);
  put("sys/fs/cgroup/pod/box/cpu.max", "10000 100000");
  assert_int_equal(linux_cpu_quota(root), 1);
}

static void a_quota_of_the_first_cgroups_holds(void **state) {
  (void)state;
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  assert_int_equal(linux_cpu_quota(root), MAX_CPUS);
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000");
  assert_int_equal(linux_cpu_quota(root), 4);
}

static void this_machine_has_cores_and_caches(void **state) {
  (void)state;
  cpu_set cpus;
  os_process_cpus(&cpus);
  const int cores = os_core_count(&cpus), quota = os_cpu_quota();
  assert_in_range(cores, 1, cpu_set_count(&cpus));
  for (int i = 0; i < 2; i++) assert_int_equal(system_core_count(), cores < quota ? cores : quota);
  const processor *p = processor_get();
  assert_in_range(p->l1_bytes, 16 << 10, p->l2_bytes);
}

#if defined(__x86_64__)
static void the_features_are_those_that_the_compiler_finds(void **state) {
  (void)state;
  const processor *p = processor_get();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  assert_int_equal(p->avx2, avx2);
  assert_int_equal(p->avx512, avx512);
  assert_int_equal(p->avx512_vnni, avx512 && __builtin_cpu_supports("avx512vnni"));
  assert_int_equal(p->fetches_many_pages, __builtin_cpu_is("intel") != 0);
}
#endif

#define described(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
  const struct CMUnitTest tests[] = {
    described(siblings_count_as_one_core),
    described(cpus_with_high_numbers_count),
    described(without_a_topology_each_cpu_is_a_core),
    described(the_least_quota_of_a_group_and_its_parents_holds),
    described(a_quota_of_the_first_cgroups_holds),
    cmocka_unit_test(this_machine_has_cores_and_caches),
#if defined(__x86_64__)
    cmocka_unit_test(the_features_are_those_that_the_compiler_finds),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
