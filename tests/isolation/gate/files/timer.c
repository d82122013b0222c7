/* Runs in a guest. Times a fixed walk through memory by the guest's own clocks, COUNT times.
 * Each line has the walk's length in ticks, and the ticks, uptime and calendar at its start. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <x86intrin.h>

static volatile uint8_t memory[1 << 20];

static long long read_clock(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void walk(long steps)
{
    for (size_t i = 0; i < (size_t)steps; i++)
        memory[i * 4160 % sizeof memory]++;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: timer COUNT STEPS\n", stderr);
        return EXIT_FAILURE;
    }
    walk(sizeof memory / 256);
    for (long count = strtol(argv[1], NULL, 10); count; count--) {
        long long uptime = read_clock(CLOCK_MONOTONIC), calendar = read_clock(CLOCK_REALTIME);
        unsigned long long start = __rdtsc();

        walk(strtol(argv[2], NULL, 10));
        printf("%llu %llu %lld %lld\n", __rdtsc() - start, start, uptime, calendar);
    }
    return EXIT_SUCCESS;
}
