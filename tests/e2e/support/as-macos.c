/* as-macos COMMAND...: runs a command on Linux with /dev/fd and /proc as a Mac has them, and exits as the command does.
 *
 * - Opening /dev/fd/N duplicates descriptor N. The position is shared, O_TRUNC is ignored, and N's access is the most given.
 * - /proc/self and /proc/PID are missing. The files below them stay, because Linux's own libraries read them.
 * - tfguard is told the path that it was started by, with its links unresolved.
 *
 * The calls are caught with seccomp's notifications (Linux 5.14), because LD_PRELOAD does not reach a Go program. */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_readlink /* Arm has only readlinkat. */
#define SYS_readlink -1
#endif
#define WAIT_KILLABLE_RECV (1 << 5)
#define WATCH(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

enum { CANNOT_IMITATE = 125, CANNOT_RUN = 127, PAGE = 4096 };

/* Returns our own copy of a descriptor that another process has, or -1. */
static int copy_descriptor(int thread, int number) {
  char text[512] = "";
  snprintf(text, sizeof text, "/proc/%d/status", thread);
  int status = open(text, O_RDONLY);
  int process = thread;
  if (read(status, text, sizeof text - 1) > 0 && strstr(text, "Tgid:")) process = atoi(strstr(text, "Tgid:") + 5);
  close(status);
  int handle = syscall(SYS_pidfd_open, process, 0);
  int copy = syscall(SYS_pidfd_getfd, handle, number, 0);
  close(handle);
  return copy;
}

/* Reads a string from another process. It is read in two parts, because the next page may not exist. */
static void read_text(int thread, unsigned long at, char *text, unsigned long room) {
  unsigned long first = PAGE - at % PAGE < room - 1 ? PAGE - at % PAGE : room - 1;
  struct iovec to = {text, room - 1};
  struct iovec from[2] = {{(void *)at, first}, {(void *)(at + first), room - 1 - first}};
  process_vm_readv(thread, &to, 1, from, 2, 0);
}

static int is_hidden(const char *path) {
  int pid, end = 0;
  sscanf(path, "/proc/%d%n", &pid, &end);
  return !strcmp(path, "/proc/self") || !strncmp(path, "/proc/thread-self", 17) || (end && !path[end]);
}

/* Answers tfguard's readlink("/proc/self/exe"). Returns the length of the answer, or 0 to leave the call to the kernel. */
static int name_as_started(struct seccomp_notif *call) {
  char file[64], name[1024] = "";
  snprintf(file, sizeof file, "/proc/%d/exe", call->pid);
  if (readlink(file, name, sizeof name - 1) < 0 || strcmp(strrchr(name, '/'), "/tfguard")) return 0;

  unsigned long entry[2] = {0};
  snprintf(file, sizeof file, "/proc/%d/auxv", call->pid);
  int vector = open(file, O_RDONLY);
  while (read(vector, entry, sizeof entry) > 0 && entry[0] != AT_EXECFN) {}
  close(vector);
  read_text(call->pid, entry[1], name, sizeof name);

  struct iovec from = {name, strlen(name)}, to = {(void *)call->data.args[1], strlen(name)};
  if (name[0] != '/' || to.iov_len >= call->data.args[2]) return 0;
  return process_vm_writev(call->pid, &from, 1, &to, 1, 0);
}

/* Answers an open of /dev/fd/NUMBER with a duplicate. Returns 0 if that was done, and otherwise the error. */
static int duplicate(int listener, struct seccomp_notif *call, int number) {
  int copy = copy_descriptor(call->pid, number);
  if (copy < 0) return EBADF;
  int flags = call->data.args[2], access = fcntl(copy, F_GETFL) & O_ACCMODE, error = 0;
  struct seccomp_notif_addfd add = {
      .id = call->id, .flags = SECCOMP_ADDFD_FLAG_SEND, .srcfd = copy, .newfd_flags = flags & O_CLOEXEC};
  if (access != O_RDWR && access != (flags & O_ACCMODE)) {
    error = EACCES;
  } else if (ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &add) < 0) {
    error = errno;
  }
  close(copy);
  return error;
}

static void answer_one_call(int listener) {
  struct seccomp_notif call = {0};
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) return;
  char path[64] = "";
  read_text(call.pid, call.data.args[call.data.nr == SYS_readlink ? 0 : 1], path, sizeof path);
  if (!strcmp(path, "/dev/stdin")) strcpy(path, "/dev/fd/0");

  struct seccomp_notif_resp reply = {.id = call.id};
  int number, end = 0;
  if (is_hidden(path)) {
    reply.error = -ENOENT;
  } else if (call.data.nr == SYS_readlink && !strcmp(path, "/proc/self/exe")) {
    reply.val = name_as_started(&call);
  } else if (call.data.nr == SYS_openat && sscanf(path, "/dev/fd/%d%n", &number, &end) == 1 && !path[end]) {
    reply.error = -duplicate(listener, &call, number);
    if (!reply.error) return;
  }
  if (!reply.error && !reply.val) reply.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

/* Has this process's calls on paths, and those of its descendants, sent to the descriptor that is returned. */
static int watch_own_calls(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      WATCH(SYS_openat), WATCH(SYS_readlink), WATCH(SYS_readlinkat), WATCH(SYS_statx),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV, &filter);
}

int main(int count, char **words) {
  int to_parent[2], to_child[2], listener, status;
  char unused;
  if (count < 2 || pipe2(to_parent, O_CLOEXEC) || pipe2(to_child, O_CLOEXEC)) return CANNOT_IMITATE;
  int is_imitated_already = readlink("/proc/self", &unused, 1) < 0;
  pid_t child = is_imitated_already ? 0 : fork();
  if (!child) {
    if (!is_imitated_already) {
      listener = watch_own_calls();
      if (write(to_parent[1], &listener, sizeof listener) < 0 || listener < 0) _exit(CANNOT_IMITATE);
      if (read(to_child[0], &unused, 1) < 1) _exit(CANNOT_IMITATE);
    }
    execvp(words[1], words + 1);
    _exit(CANNOT_RUN);
  }

  signal(SIGINT, SIG_IGN);
  if (read(to_parent[0], &listener, sizeof listener) < 1 || listener < 0) return CANNOT_IMITATE;
  struct pollfd calls_and_end[2] = {{copy_descriptor(child, listener), POLLIN, 0}, {syscall(SYS_pidfd_open, child, 0), POLLIN, 0}};
  if (calls_and_end[0].fd < 0 || write(to_child[1], "", 1) < 1) {
    kill(child, SIGKILL);
    return CANNOT_IMITATE;
  }
  while (poll(calls_and_end, 2, -1) < 0 || !calls_and_end[1].revents) {
    if (calls_and_end[0].revents & POLLIN) answer_one_call(calls_and_end[0].fd);
  }
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
