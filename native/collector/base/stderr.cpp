#include "base/stderr.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/lock.h"

namespace collector {
namespace {

struct stat real_stderr;

bool stderr_is_real() {
  struct stat now;
  if (fstat(STDERR_FILENO, &now) != 0) return false;
  return (now.st_dev == real_stderr.st_dev && now.st_ino == real_stderr.st_ino) ||
         isatty(STDERR_FILENO);
}

}  // namespace

void remember_stderr() {
  Lock lock;
  // A real stderr is inherited or put in place by dup2, and neither leaves it close-on-exec. A
  // descriptor with that flag is some other file that happened to get number 2.
  if (fcntl(STDERR_FILENO, F_GETFD) == 0) fstat(STDERR_FILENO, &real_stderr);
}

void say(const std::string& message) {
  std::string line = "pyittbind: " + message;
  for (char& letter : line)
    if (static_cast<unsigned char>(letter) < ' ') letter = '?';
  if (stderr_is_real()) write_all(STDERR_FILENO, line + "\n");
}

}  // namespace collector
