/* The allocator on a kernel whose pages are 64 KB, which this program's mmap and munmap play. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/testing.h"

enum { PAGE = 64 << 10 };

static int64_t mapped_bytes;

/* The sanitizers have their own mmap, and then every block comes from malloc. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static size_t whole_pages(size_t bytes) {
  return (bytes + PAGE - 1) / PAGE * PAGE;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
  long start = syscall(SYS_mmap, addr, whole_pages(len) + PAGE, prot, flags, fd, offset);
  if (start == -1) return MAP_FAILED;
  mapped_bytes += (int64_t)whole_pages(len);
  return (void *)whole_pages((size_t)start); /* NOLINT(performance-no-int-to-ptr) */
}

int munmap(void *addr, size_t len) {
  errno = EINVAL;
  if ((uintptr_t)addr % PAGE != 0 || len == 0) return -1;
  mapped_bytes -= (int64_t)whole_pages(len);
  return (int)syscall(SYS_munmap, addr, whole_pages(len));
}
#endif

static void a_large_block_is_whole_and_all_given_back(void **state) {
  (void)state;
  for (size_t bytes = 4 << 20; bytes < 9 << 20; bytes += 777777) {
    const int64_t before = mapped_bytes;
    char *block = memory_alloc(bytes);
    assert_non_null(block);
    block[0] = block[bytes - 1] = 1;
    if (mapped_bytes == before) {
      memory_free(block);
      skip();
    }
    memory_free(block);
    assert_int_equal(mapped_bytes, before);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_large_block_is_whole_and_all_given_back)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
