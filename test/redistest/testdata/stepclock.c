// Preloaded into Redis, this adds the milliseconds in the file clock-offset of its working directory to its wall clock.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long long read_offset_micros(void) {
  char text[32] = {0};
  int file = open("clock-offset", O_RDONLY);
  if (file < 0) return 0;
  ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  return length > 0 ? atoll(text) * 1000 : 0;
}

static long long get_stepped_micros(void) {
  static __thread long long offset, offset_read_at;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  long long micros = now.tv_sec * 1000000LL + now.tv_nsec / 1000;
  if (llabs(micros - offset_read_at) > 10000) {
    offset = read_offset_micros();
    offset_read_at = micros;
  }
  return micros + offset;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone) {
  long long micros = get_stepped_micros();
  result->tv_sec = micros / 1000000;
  result->tv_usec = micros % 1000000;
  return 0;
}

time_t time(time_t *result) {
  time_t seconds = get_stepped_micros() / 1000000;
  if (result) *result = seconds;
  return seconds;
}
