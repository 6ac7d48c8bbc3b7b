/* Preloaded into a server: makes its disk fail and its wall clock jump, as a mapped file says. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WELL, FULL, FAILING_WRITE, FAILING_SYNC, HUNG };

static const volatile struct {
    int64_t disk, clock_step;
} *orders;

static ssize_t (*real_write)(int, const void *, size_t, off64_t);
static int (*real_sync)(int);
static int (*real_clock)(clockid_t, struct timespec *);

static void set_up(void) {
    if (orders) return;
    real_write = dlsym(RTLD_NEXT, "pwrite64");
    real_sync = dlsym(RTLD_NEXT, "fdatasync");
    real_clock = dlsym(RTLD_NEXT, "clock_gettime");
    int file = open(getenv("FAULT_ORDERS"), O_RDONLY);
    orders = mmap(NULL, sizeof *orders, PROT_READ, MAP_SHARED, file, 0);
    if (orders == MAP_FAILED) abort();
    close(file);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    set_up();
    int64_t disk = orders->disk;
    if (disk != FULL && disk != FAILING_WRITE) return real_write(file, bytes, count, offset);
    /* A disk that fills up takes a part first. */
    if (disk == FULL && count > 100 && real_write(file, bytes, 50, offset) < 0) abort();
    errno = disk == FULL ? ENOSPC : EIO;
    return -1;
}

int fdatasync(int file) {
    set_up();
    while (orders->disk == HUNG) usleep(10000);
    if (orders->disk != FAILING_SYNC) return real_sync(file);
    errno = EIO;
    return -1;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    set_up();
    int outcome = real_clock(clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += orders->clock_step;
    return outcome;
}
