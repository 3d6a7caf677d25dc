/* Preloaded into a process, this lists its writes below two folders, and fails one of them.
 *
 *   kill  SIGKILL before the write     full  ENOSPC for the write and all later ones
 *   torn  SIGKILL halfway through it   once  ENOSPC for the write alone
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTOR 512 /* The least that is written whole. */
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *home, *workspace, *fault, *ending;
static int target, trace;
static _Atomic int count, struck;

/* Each write is listed on `trace_fd`. Of those to a path with this ending, the nth fails. */
void arm(const char *home_, const char *workspace_, const char *fault_, const char *ending_,
         int nth, int trace_fd) {
    target = nth, trace = trace_fd, ending = strdup(ending_);
    home = strdup(home_), workspace = strdup(workspace_), fault = strdup(fault_);
}

static int is(const char *name) { return !strcmp(fault, name); }

static int below(const char *path, const char *top) {
    size_t length = strlen(top);
    return !strncmp(path, top, length) && (!path[length] || path[length] == '/');
}

static int due(const char *call, const char *path, size_t bytes) {
    if (!fault || !(below(path, home) || below(path, workspace))) return 0;
    dprintf(trace, "%s %zu %s\n", call, bytes, path);
    if (struck) return !is("once");
    int counts = !strcmp(path + strlen(path) - strlen(ending), ending);
    return counts && ++count == target && (struck = 1);
}

static int due_at(const char *call, int fd, size_t bytes) {
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fault && readlink(link, path, sizeof path - 1) > 0 && due(call, path, bytes);
}

static int strike(void) {
    if (is("kill") || is("torn")) raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

#define WRITE(name, parameters, ...)                                                   \
    ssize_t name parameters {                                                          \
        if (!due_at(#name, fd, size)) return REAL(name)(__VA_ARGS__);                  \
        if (is("torn") && (size = size / 2 / SECTOR * SECTOR)) REAL(name)(__VA_ARGS__); \
        return strike();                                                               \
    }
#define ON_FD(name, parameters, ...) \
    int name parameters { return due_at(#name, fd, 0) ? strike() : REAL(name)(__VA_ARGS__); }
#define ON_PATH(name, parameters, ...) \
    int name parameters { return due(#name, path, 0) ? strike() : REAL(name)(__VA_ARGS__); }
#define OPEN(name)                                                                   \
    int name(const char *path, int flags, ...) {                                     \
        va_list rest;                                                                \
        va_start(rest, flags);                                                       \
        mode_t mode = va_arg(rest, mode_t);                                          \
        va_end(rest);                                                                \
        int writes = flags & O_TRUNC || (flags & O_CREAT && access(path, F_OK));     \
        return writes && due(#name, path, 0) ? strike() : REAL(name)(path, flags, mode); \
    }

WRITE(write, (int fd, const void *data, size_t size), fd, data, size)
WRITE(pwrite, (int fd, const void *data, size_t size, off_t at), fd, data, size, at)
WRITE(pwrite64, (int fd, const void *data, size_t size, off64_t at), fd, data, size, at)
ON_FD(fsync, (int fd), fd)
ON_FD(fdatasync, (int fd), fd)
ON_FD(ftruncate, (int fd, off_t size), fd, size)
ON_FD(ftruncate64, (int fd, off64_t size), fd, size)
ON_PATH(rename, (const char *from, const char *path), from, path)
ON_PATH(symlink, (const char *to, const char *path), to, path)
ON_PATH(chmod, (const char *path, mode_t mode), path, mode)
ON_PATH(unlink, (const char *path), path)
ON_PATH(rmdir, (const char *path), path)
OPEN(open)
OPEN(open64)

int mkdir(const char *path, mode_t mode) {
    return access(path, F_OK) && due("mkdir", path, 0) ? strike() : REAL(mkdir)(path, mode);
}
