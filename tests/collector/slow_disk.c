/* Holds up every pwrite outside the main thread, until the file "go" exists. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  if (gettid() != getpid()) {
    close(creat("stalled", 0644));
    while (access("go", F_OK) != 0) usleep(1000);
  }
  return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}
