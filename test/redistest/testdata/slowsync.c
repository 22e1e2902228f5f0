// Preloaded into Redis, this makes each sync take SYNC_MS longer. If SLOW_WHILE names a file, only while that exists.
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int fd) {
  const char *condition = getenv("SLOW_WHILE");
  if (!condition || access(condition, F_OK) == 0) usleep(atoi(getenv("SYNC_MS")) * 1000);
  return syscall(SYS_fdatasync, fd);
}
