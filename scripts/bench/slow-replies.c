// This library delays every reply of a FUSE server that preloads it. Such a server sends each reply to the kernel with
// one call of writev.

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

ssize_t writev(int fd, const struct iovec *parts, int count) {
  usleep(DELAY_US);
  return syscall(SYS_writev, fd, parts, count);
}
